"""Zarr, medical, movie and microscope formats."""

import gzip
import json
import multiprocessing
import pickle
import struct
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import av
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
import zarr
from pylibCZIrw import czi

from vivoseg import io
from vivoseg.core.blocks import count_foreground
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Computed, LazyArray
from vivoseg.core.resources import limited
from vivoseg.io.zarr_writer import zarr_in_blocks

NOISE = np.random.default_rng(0).integers(0, 4000, (2, 3, 4, 16, 24), np.uint16)
TURNED = (0, -1, 0, 1, 0, 0, 0, 0, -1)


def image_with(axes, **options):
    pixels = NOISE[tuple(slice(None) if axis in axes else 0 for axis in "TCZ")]
    return Image(
        pixels,
        axes,
        (0.75, 0.5, 0.25)[0 if "Z" in axes else 1 :],
        frame_interval=0.125 if "T" in axes else None,
        channel_names=["GFP", "µ", "DAPI"] if "C" in axes else None,
        **options,
    )


def assert_same(read, image):
    np.testing.assert_array_equal(read, image, strict=True)
    for name in ("axes", "spacing", "unit", "frame_interval", "channel_names", "origin", "direction"):
        assert getattr(read, name) == getattr(image, name), name


@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "CZYX", "TCZYX"])
def test_zarr_round_trip(tmp_path, axes, lazy):
    image = image_with(axes, unit="um")
    io.write(NOISE[0, 0], tmp_path / "a.ome.zarr")
    with limited(block_voxels=5 * 16 * 24):
        io.write(image, tmp_path / "a.ome.zarr")
    read = pickle.loads(pickle.dumps(io.read(tmp_path / "a.ome.zarr")))
    assert_same(read, image)
    assert isinstance(read.data, LazyArray) == lazy
    assert [path.name for path in tmp_path.iterdir()] == ["a.ome.zarr"]


def test_zarr_from_several_processes_appears_only_when_whole(tmp_path):
    mask, path = image_with("TZYX", unit="um").volume > 2000, tmp_path / "a.zarr"
    pool = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
    with pool, zarr_in_blocks(path, image_with("TZYX"), bool) as target:
        blocks = [slice(0, 3), slice(3, 8), slice(0, 3)]
        list(pool.map(target.__setitem__, blocks, [mask[block] for block in blocks]))
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), zarr_in_blocks(path, image_with("YX"), bool):
        raise KeyboardInterrupt
    np.testing.assert_array_equal(io.read(path).volume, mask * np.uint8(255), strict=True)
    assert list(tmp_path.iterdir()) == [path]


def test_zarr_replaces_no_other_folder(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr/thesis.doc").write_text("mine")
    with pytest.raises(InputError, match="other than a Zarr"):
        io.write(NOISE[0, 0], tmp_path / "a.zarr")


def ome_05(group, axes, pixels):
    group.create_array("s0", data=pixels, chunks=(2,) * (pixels.ndim - 2) + (9, 9))
    scale = [{"type": "scale", "scale": [2] * pixels.ndim}]
    datasets = [{"path": "s0", "coordinateTransformations": scale}]
    group.attrs["ome"] = {
        "version": "0.5",
        "multiscales": [{"axes": axes, "datasets": datasets, "coordinateTransformations": scale}],
    }


def test_a_zarr_plate_of_version_05(tmp_path, lazy):
    root = zarr.open_group(tmp_path / "plate", zarr_format=3)
    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    ome_05(root.create_group("A/1/0"), [{"name": "t", "type": "time"}, *space], NOISE[0, :1])
    ome_05(root.create_group("A/2/0"), [{"name": "angle"}, *space], NOISE[0])
    good, bad = io.sources(tmp_path / "plate")
    assert good.title == "A/1/0"
    assert_same(good.read(), Image(NOISE[0, 0], spacing=(4, 4, 4), unit="nm"))
    with pytest.raises(InputError, match="angle axis of length 3"):
        bad.read()


@pytest.mark.parametrize("name", ["a.tif", "a.ome.zarr"])
def test_a_stack_streams_in_and_out(tmp_path, name):
    stack = Computed((64, 512, 512), np.uint16, lambda a, b: np.ones((b - a, 512, 512), np.uint16))
    with limited(block_voxels=512 * 512, threads=2, read_at_once_bytes=0):
        io.write(stack, tmp_path / name)
        tracemalloc.start()
        io.write(io.read(tmp_path / name), tmp_path / f"copy{name}")
        count = count_foreground(io.read(tmp_path / f"copy{name}").volume)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert count == stack.size
    assert peak < stack.nbytes / 4


@pytest.mark.parametrize("name", ["µ a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("axes", ["ZYX", "TZYX", "YX"])
def test_medical_round_trip(tmp_path, name, axes):
    image = image_with(axes, unit="mm", origin=(1, -2, 3), direction=TURNED)
    io.write(image, tmp_path / name)
    assert_same(io.read(tmp_path / name), image if ".nii" in name else image.replace(frame_interval=None))
    assert sitk.ReadImage(str(tmp_path / name)).GetSpacing()[:2] == (0.25, 0.5)


def test_medical_units(tmp_path):
    io.write(image_with("ZYX", unit="um"), tmp_path / "a.nii")
    assert io.read(tmp_path / "a.nii").spacing == pytest.approx((0.00075, 0.0005, 0.00025))
    io.write(NOISE[0, 0], tmp_path / "a.nii")
    assert not io.read(tmp_path / "a.nii").calibrated
    header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 2 2 2\nencoding: raw\nspace dimension: 3\n"
    header += 'space directions: (2,0,0) (0,2,0) (0,0,5)\nspace units: "microns" "microns" "microns"\n\n'
    (tmp_path / "a.nrrd").write_bytes(header.encode() + bytes(8))
    image = io.read(tmp_path / "a.nrrd")
    assert (image.spacing, image.unit) == ((5, 2, 2), "um")


def test_a_detached_header_has_two_files(tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(NOISE[0, 0]), str(tmp_path / "a.mhd"))
    (source,) = io.sources(tmp_path)
    assert [path.name for path in source.files] == ["a.mhd", "a.raw"]
    np.testing.assert_array_equal(source.read(), NOISE[0, 0])


def save_movie(path, frames, codec, layout):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            codec, 25, height=frames.shape[1], width=frames.shape[2], pix_fmt=layout
        )
        stream.codec_context.bit_rate = 10**7
        for frame in frames:
            rgb = frame if frame.ndim == 3 else np.stack([frame] * 3, -1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
        container.mux(stream.encode())


RAMPS = np.minimum(np.add.outer(np.arange(20), np.tile(np.arange(0, 256, 4), (48, 1))), 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "codec", "layout", "error"),
    [
        ("a.avi", "rawvideo", "bgr24", 0),
        ("a.avi", "mjpeg", "yuvj420p", 4),
        ("a.mp4", "libx264", "yuv420p", 4),
    ],
)
def test_grey_movies(tmp_path, name, codec, layout, error):
    save_movie(tmp_path / name, RAMPS, codec, layout)
    with limited(in_memory_bytes=100):
        image = io.read(tmp_path / name)
    np.testing.assert_allclose(np.asarray(image, int), RAMPS, atol=error)
    assert (image.axes, image.frame_interval, image.playback, image.lossy) == ("TYX", 0.04, True, error > 0)


def test_a_movie_that_turns_coloured(tmp_path):
    frames = np.stack([RAMPS] * 3, -1)
    frames[-1, :, :, 0] = 0
    save_movie(tmp_path / "a.avi", frames, "rawvideo", "bgr24")
    np.testing.assert_array_equal(io.read(tmp_path / "a.avi"), np.moveaxis(frames, -1, 1))


def test_a_playback_rate_never_becomes_a_recorded_one(tmp_path):
    first, *rest = map(PIL.Image.fromarray, RAMPS)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=50)
    image = io.read(tmp_path / "a.gif")
    np.testing.assert_array_equal(image, RAMPS, strict=True)
    for name, interval in (("b.tif", 0.05), ("b.ome.tif", None), ("b.zarr", None), ("b.nii", None)):
        io.write(image, tmp_path / name)
        read = io.read(tmp_path / name)
        assert (read.frame_interval, read.playback) == (interval, interval is not None)
    assert not image.replace(frame_interval=0.01).playback


def save_czi(path, pixels, scenes=1):
    with czi.create_czi(str(path), compression_options="zstd1:") as file:
        for scene, frame, channel, z in np.ndindex(scenes, *pixels.shape[:3]):
            for left in (0, 12):
                tile = pixels[frame, channel, z, :, left : left + 12] + scene
                file.write(tile, (100 * scene + left, 0), {"T": frame, "C": channel, "Z": z}, scene=scene)
        file.write_metadata(
            channel_names=dict(enumerate(["GFP", "µ", "DAPI"])),
            scale_x=0.25e-6,
            scale_y=0.5e-6,
            scale_z=0.75e-6,
        )


def test_czi_scenes_and_tiles(tmp_path, lazy):
    save_czi(tmp_path / "a.czi", NOISE, scenes=2)
    expected = image_with("TCZYX", unit="um").replace(data=NOISE + 1, frame_interval=None)
    assert_same(io.read(tmp_path / "a.czi", series=2), expected)


def test_colour_czi(tmp_path):
    rgb = NOISE[0, :, 0].astype(np.uint8)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.moveaxis(rgb[::-1], 0, -1).copy())
    np.testing.assert_array_equal(io.read(tmp_path / "a.czi"), rgb, strict=True)


def test_a_damaged_zarr_chunk_is_named(tmp_path, lazy):
    io.write(NOISE[0, 0], tmp_path / "a.zarr")
    (tmp_path / "a.zarr/0/2/0/0").write_bytes(bytes(40))
    with pytest.raises(InputError, match=r"a\.zarr: it is damaged"):
        np.asarray(io.read(tmp_path / "a.zarr"))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.avi", "a.mp4", "a.czi"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    if name == "a.czi":
        save_czi(path, NOISE)
    elif name in ("a.avi", "a.mp4"):
        save_movie(path, RAMPS, "mjpeg", "yuvj420p")
    else:
        io.write(NOISE[0, 0], path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        io.read(path)


def test_absurd_headers_are_refused_with_their_size(tmp_path):
    io.write(NOISE[0, 0], tmp_path / "a.nii")
    header = bytearray((tmp_path / "a.nii").read_bytes())
    struct.pack_into("3h", header, 42, 30000, 30000, 30000)
    (tmp_path / "a.nii").write_bytes(header)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header))
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 99999 99999 99999\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 99999 99999 99999\nencoding: raw\n\n0"
    )
    io.write(NOISE[0, 0], tmp_path / "a.zarr")
    description = tmp_path / "a.zarr/0/.zarray"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"shape": [10**12, 16, 24]}))
    for name, compression in (("a.tif", None), ("b.tif", "zlib")):
        tifffile.imwrite(tmp_path / name, NOISE[0, 0, 0], compression=compression, metadata=None)
        with tifffile.TiffFile(tmp_path / name, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength"):
                file.pages.first.tags[tag].overwrite(10**6)
    description = tifffile.imagej_description((10**9, 16, 24), axes="ZYX")
    tifffile.imwrite(tmp_path / "c.tif", NOISE[0, 0, 0], description=description, metadata=None)
    PIL.Image.new("L", (9, 9)).save(tmp_path / "a.bmp")
    header = bytearray((tmp_path / "a.bmp").read_bytes())
    struct.pack_into("<2i", header, 18, 10**6, 10**6)
    (tmp_path / "a.bmp").write_bytes(header)
    found = io.sources(tmp_path)
    assert len(found) == 9
    for source in found:
        with pytest.raises(InputError, match=r"claims .* pixels \([\d,.]{5,} GB\)"):
            source.read()


@pytest.mark.parametrize(
    ("name", "series", "axes", "shape", "dtype", "spacing", "unit"),
    [
        (
            "reader-formats/xyz__multiple_images.czi",
            2,
            "ZYX",
            (2, 251, 251),
            "u2",
            (0.3, 0.195644, 0.195644),
            "um",
        ),
        (
            "reader-formats/xz-example.lif",
            2,
            "CZYX",
            (2, 128, 23, 128),
            "u1",
            (0.14028, 0.229062, 0.14028),
            "um",
        ),
        ("reader-formats/cluster.nd2", 1, "TCZYX", (3, 2, 10, 31, 38), "u2", (0.5, 0.167809, 0.167809), "um"),
        ("reader-formats/emri_small.dcm", 1, "ZYX", (10, 64, 64), "u2", (1, 1, 1), "px"),
        ("reader-formats/example4d.nii.gz", 1, "TZYX", (2, 24, 96, 128), "i2", (2.2, 2, 2), "mm"),
        ("reader-formats/anatomical.nii", 1, "ZYX", (25, 41, 33), "i2", (2, 2, 2), "mm"),
        *(
            (
                f"camus-sequence/patient0001_{view}CH_half_sequence{end}.nii.gz",
                1,
                "ZYX",
                (frames, 389, 549),
                "f4",
                (1, 0.308, 0.308),
                "mm",
            )
            for view, frames in ((2, 18), (4, 20))
            for end in ("", "_gt")
        ),
        ("cta-pulmonary-artery/ct_cropped.nii.gz", 1, "ZYX", (112, 102, 122), "i2", (1.5,) * 3, "mm"),
        ("cta-pulmonary-artery/pulmonary_artery.nii.gz", 1, "ZYX", (112, 102, 122), "u1", (1.5,) * 3, "mm"),
        ("lung-ct-cip/ct-64.nrrd", 1, "ZYX", (79, 64, 64), "i2", (3.987, 4.172, 4.172), "mm"),
        ("lung-ct-cip/wholeLung-64.nrrd", 1, "ZYX", (79, 64, 64), "u2", (3.987, 4.172, 4.172), "mm"),
        ("lung-ct-elastix/3DCT_lung.mha", 1, "ZYX", (129, 157, 115), "i2", (2.5, 1.366, 1.366), "mm"),
        (
            "lung-ct-elastix/3DCT_lung_baseline_mask.mha",
            1,
            "ZYX",
            (129, 157, 115),
            "u1",
            (2.5, 1.366, 1.366),
            "mm",
        ),
        ("mouse-echo-clip/segmentation.mp4", 1, "TYX", (141, 128, 256), "u1", (1, 1), "px"),
        ("mouse-echo-clip/mask_model.tif", 1, "TYX", (125, 128, 128), "u1", (1, 1), "px"),
        ("zebrafish-heart-pyheart4fish/fish_1.gif", 1, "TCYX", (192, 3, 480, 640), "u1", (1, 1), "px"),
    ],
)
def test_real_files(shared_data, name, series, axes, shape, dtype, spacing, unit):
    image = io.read(shared_data / name, series)
    assert (image.axes, image.shape, image.dtype, image.unit) == (axes, shape, dtype, unit)
    assert image.spacing == pytest.approx(spacing, rel=1e-4)
    if name.endswith((".mp4", ".gif")):
        assert (image.frame_interval, image.playback) == (0.1, True)
    if name.endswith(".dcm"):
        assert "slice spacing of 1.2 mm" in image.findings.notes[0]


@pytest.mark.parametrize(
    ("name", "series", "named"),
    [
        *(("LeicaLASX_wavelength-sweep_example.lif", series, "wavelength axis") for series in (1, 2, 3)),
        *(("xz-example.lif", series, "no Y axis") for series in (1, 3)),
    ],
)
def test_real_files_with_other_axes(shared_data, name, series, named):
    with pytest.raises(InputError, match=named):
        io.read(shared_data / "reader-formats" / name, series)


@pytest.mark.parametrize(
    ("name", "series"), [("xyz__multiple_images.czi", 2), ("xz-example.lif", 2), ("cluster.nd2", 1)]
)
def test_microscope_files_stream(shared_data, name, series):
    whole = io.read(shared_data / "reader-formats" / name, series)
    streamed = io.read(shared_data / "reader-formats" / name, series, lazy=True)
    assert isinstance(streamed.data, LazyArray)
    assert_same(streamed, whole)
    assert streamed.bit_depth == {"czi": 16, "lif": 8, "nd2": 12}[name[-3:]]
