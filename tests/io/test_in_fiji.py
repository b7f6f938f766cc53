"""Our results in the real Fiji, and its Bio-Formats as our reader."""

import ctypes.util

import numpy as np
import pytest

from vivoseg import io
from vivoseg.core.errors import InputError, VivosegError
from vivoseg.core.image import Image
from vivoseg.io import bioformats
from vivoseg.io.rois import rois_from_bytes
from vivoseg.jvm.gateway import java_class
from vivoseg.jvm.images import to_stack

VALUES = np.arange(2 * 3 * 4 * 5 * 6).reshape(2, 3, 4, 5, 6)
PIXELS = {
    "mask": VALUES % 3 == 0,
    "uint16": VALUES.astype(np.uint16),
    "hounsfield": (VALUES - 500).astype(np.int16),
    "labels": (VALUES * 1000).astype(np.uint32),
    "int64 labels": VALUES * 1000,
    "float32": (VALUES / 8).astype(np.float32),
    "float64": VALUES / 8,
}


def hyperstack(pixels):
    return Image(
        pixels, "TCZYX", (2, 0.5, 0.25), "um", frame_interval=0.125, channel_names=["GFP", "µ", "DAPI"]
    )


def require_class(name):
    """A slim Fiji may lack libraries that the full download has."""
    try:
        java_class(name)
    except VivosegError:
        pytest.skip(f"needs a Fiji that has {name}")


@pytest.fixture
def tiff_in_bio_formats(fiji):
    require_class("io.airlift.compress.MalformedInputException")


@pytest.mark.parametrize("kind", PIXELS)
def test_ome_tiff_opens_in_bio_formats(tiff_in_bio_formats, tmp_path, kind):
    io.write(hyperstack(PIXELS[kind]), tmp_path / "a.ome.tif")
    opened = bioformats.read(tmp_path / "a.ome.tif", None)
    np.testing.assert_array_equal(opened, PIXELS[kind] * (255 if kind == "mask" else 1))
    assert (opened.spacing, opened.unit, opened.frame_interval) == ((2, 0.5, 0.25), "um", 0.125)
    assert opened.channel_names == ("GFP", "µ", "DAPI")


@pytest.mark.parametrize("kind", PIXELS)
def test_tiff_opens_in_imagej(fiji, tmp_path, kind):
    io.write(hyperstack(PIXELS[kind]), tmp_path / "a.tif")
    opened = java_class("ij.io.Opener")().openTiff(str(tmp_path), "a.tif")
    assert list(opened.getDimensions()) == [6, 5, 3, 4, 2]
    scale = opened.getCalibration()
    assert (scale.pixelDepth, scale.pixelHeight, scale.pixelWidth, scale.frameInterval) == (
        2,
        0.5,
        0.25,
        0.125,
    )
    assert str(scale.getUnit()) in ("micron", "µm")
    expected = PIXELS[kind] * (255 if kind == "mask" else 1)
    for frame, channel, z in ((0, 1, 2), (1, 2, 0), (1, 0, 3)):
        plane = opened.getStack().getProcessor(opened.getStackIndex(channel + 1, z + 1, frame + 1))
        assert scale.getCValue(float(plane.getf(3, 4))) == expected[frame, channel, z, 4, 3]


def test_ome_zarr_opens_in_fiji(fiji, tmp_path):
    require_class("com.github.luben.zstd.ZstdOutputStream")
    if not ctypes.util.find_library("blosc"):
        pytest.skip("needs the native Blosc library, for Fiji's Zarr reader")
    io.write(hyperstack(PIXELS["uint16"]), tmp_path / "a.ome.zarr")
    reader = java_class("org.janelia.saalfeldlab.n5.zarr.N5ZarrReader")(str(tmp_path / "a.ome.zarr"))
    opened = java_class("org.janelia.saalfeldlab.n5.imglib2.N5Utils").open(reader, "0")
    assert list(opened.dimensionsAsLongArray()) == [6, 5, 4, 3, 2]
    access = opened.randomAccess()
    for axis, at in enumerate((3, 4, 1, 2, 1)):
        access.setPosition(at, axis)
    assert access.get().get() == VALUES[1, 2, 1, 4, 3]


def test_another_format_goes_through_bio_formats(tiff_in_bio_formats, tmp_path, lazy):
    io.write(hyperstack(PIXELS["uint16"]), tmp_path / "a.ome.tif")
    reader, writer = java_class("loci.formats.ImageReader")(), java_class("loci.formats.ImageWriter")()
    store = java_class("loci.formats.MetadataTools").createOMEXMLMetadata()
    reader.setMetadataStore(store)
    reader.setId(str(tmp_path / "a.ome.tif"))
    writer.setMetadataRetrieve(store)
    writer.setId(str(tmp_path / "b.ics"))
    for plane in range(reader.getImageCount()):
        writer.saveBytes(plane, reader.openBytes(plane))
    writer.close()
    reader.close()
    image = io.sources(tmp_path)[1].read()
    np.testing.assert_array_equal(image, PIXELS["uint16"], strict=True)
    assert (image.name, image.spacing, image.unit) == ("b", (2, 0.5, 0.25), "um")


def test_bio_formats_series_and_refusals(fiji, tmp_path):
    def described(name):
        (path := tmp_path / f"a&{name}.fake").write_text("\n")  # Bio-Formats makes up such an image.
        return path

    assert [source.series for source in io.sources(described("series=3"))] == [1, 2, 3]
    with pytest.raises(InputError, match=r"claims .* GB"):
        io.read(described("sizeX=1000000&sizeY=1000000"))
    (tmp_path / "a.xyz123").write_text("nothing")
    with pytest.raises(InputError, match="no image that VivoSeg or Bio-Formats knows"):
        io.read(tmp_path / "a.xyz123")


def test_without_fiji_the_refusal_says_what_is_needed(tmp_path, monkeypatch):
    monkeypatch.delenv("VIVOSEG_FIJI", raising=False)
    (tmp_path / "a.oib").write_text("anything")
    with pytest.raises(InputError, match=r"needs Fiji's Bio-Formats.*VIVOSEG_FIJI"):
        io.sources(tmp_path)[0].read()


@pytest.mark.parametrize(("name", "series"), [("xyz__multiple_images.czi", 2), ("cluster.nd2", 1)])
def test_our_readers_agree_with_bio_formats(fiji, shared_data, name, series):
    path = shared_data / "reader-formats" / name
    ours, theirs = io.read(path, series), bioformats.read(path, series - 1)
    np.testing.assert_array_equal(ours, theirs, strict=True)
    assert ours.spacing == pytest.approx(theirs.spacing)


@pytest.mark.parametrize(
    ("compression", "error"), [(0, 0), (1196444237, 6), (543649392, 0)], ids=["raw", "jpeg", "png"]
)
def test_a_movie_saved_by_imagej(fiji, tmp_path, compression, error):
    frames = np.add.outer(np.arange(5) * 9, np.add.outer(np.arange(22) * 5, np.arange(30))).astype(np.uint8)
    stack = java_class("ij.ImagePlus")("movie", to_stack(frames))
    stack.getCalibration().fps = 20.0
    java_class("ij.plugin.filter.AVI_Writer")().writeImage(stack, str(tmp_path / "a.avi"), compression, 95)
    image = io.read(tmp_path / "a.avi")
    np.testing.assert_allclose(np.asarray(image, int), frames, atol=error)
    assert (image.axes, image.frame_interval) == ("TYX", 0.05)


def test_clicks_keep_their_slice_and_counter(fiji):
    stack = java_class("ij.IJ").createImage("stack", "8-bit", 20, 20, 6)
    points = java_class("ij.gui.PointRoi")()
    for x, z, counter in ((1, 2, 0), (3, 5, 0), (5, 5, 1), (7, 2, 0)):
        stack.setSlice(z)
        points.setCounter(counter)
        points.addUserPoint(stack, float(x), 9.0)
    rois = rois_from_bytes(bytes(java_class("ij.io.RoiEncoder").saveAsByteArray(points)))
    assert [(roi.name, roi.stack_position, roi.outlines[0][:, 0].tolist()) for roi in rois] == [
        ("counter 0", 1, [1, 7]),
        ("counter 0", 4, [3]),
        ("counter 1", 4, [5]),
    ]
