import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest
import tifffile

from vivoseg import io
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Computed, LazyArray
from vivoseg.core.resources import limited
from vivoseg.io import tiff_writer

LAYOUTS = {
    "plain": {"metadata": None},
    "shaped": {},
    "imagej": {"imagej": True, "metadata": {"axes": "ZYX"}},
    "imagej with one page header": {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
    "imagej compressed": {"imagej": True, "compression": "zlib", "metadata": {"axes": "ZYX"}},
    "ome": {"ome": True, "metadata": {"axes": "ZYX"}},
    "ome compressed": {"ome": True, "compression": "zlib", "metadata": {"axes": "ZYX"}},
    "bigtiff": {"bigtiff": True},
    "big-endian": {"byteorder": ">"},
    "lzw": {"compression": "lzw", "predictor": True, "byteorder": ">", "metadata": None, "rowsperstrip": 8},
    "tiled": {"tile": (16, 16)},
    "tiled in depth": {"tile": (2, 16, 16), "volumetric": True},
}


def noise(*shape, dtype="uint16"):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fish 1.5 µm.tif"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_stack(path, layout, lazy):
    stack = noise(6, 20, 30)
    tifffile.imwrite(path, stack, **LAYOUTS[layout])
    image = io.read(path)
    assert (image.name, image.axes, image.unit, image.dtype) == ("fish 1.5 µm", "ZYX", "px", stack.dtype)
    assert isinstance(image.data, LazyArray) == lazy
    copy = pickle.loads(pickle.dumps(image))
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(copy.data.__getitem__, range(6))), stack)
    np.testing.assert_array_equal(image.data[1:4], stack[1:4])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_truncated_stack_is_refused_or_whole(path, layout, lazy, caplog):
    stack = noise(6, 20, 30)
    tifffile.imwrite(path, stack, **LAYOUTS[layout])
    content = path.read_bytes()
    for length in [0, 4, 8, *range(20, len(content), 211)]:
        path.write_bytes(content[:length])
        try:
            image = io.read(path)
        except InputError as error:
            assert path.name in str(error) and "\n" not in str(error)
        else:
            np.testing.assert_array_equal(image, stack)
    assert not caplog.records


def test_a_corrupt_plane_is_an_input_error(path, lazy):
    tifffile.imwrite(path, noise(6, 20, 30), compression="zlib")
    with tifffile.TiffFile(path) as file:
        offset = file.pages[3].dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(40))
    with pytest.raises(InputError, match="damaged"):
        np.asarray(io.read(path))


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("planes", [1, 2])
def test_a_stack_saved_piece_by_piece(path, lazy, metadata, planes):
    stack = noise(6, 20, 30)
    for piece in stack.reshape(-1, planes, 20, 30):
        tifffile.imwrite(path, piece.squeeze(), append=True, metadata=metadata)
    np.testing.assert_array_equal(io.read(path), stack)


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif"])
@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "CYX", "CZYX", "TCZYX"])
@pytest.mark.parametrize("dtype", ["uint16", "int32"])
def test_round_trip_keeps_axes_and_calibration(tmp_path, suffix, axes, dtype, lazy):
    image = Image(
        noise(*({"T": 2, "C": 3, "Z": 4, "Y": 5, "X": 3}[axis] for axis in axes), dtype=dtype),
        axes,
        (0.7, 0.33, 0.31)[0 if "Z" in axes else 1 :],
        "um",
        frame_interval=0.025 if "T" in axes else None,
        channel_names=["kdrl:GFP", "µ <&>", "DAPI"] if "C" in axes else None,
    )
    with limited(block_voxels=30):
        io.write(image, tmp_path / f"a{suffix}")
    back = io.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(back)), image, strict=True)
    for name in ("axes", "spacing", "unit", "frame_interval", "channel_names"):
        assert getattr(back, name) == getattr(image, name)
    assert (back.name, back.findings.notes) == ("a", [])


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
@pytest.mark.parametrize("unit", ["px", "nm", "mm", "cm", "m"])
def test_round_trip_keeps_the_unit(tmp_path, name, unit):
    io.write(Image(noise(2, 5, 6), spacing=(4, 0.01, 0.01), unit=unit), tmp_path / name)
    back = io.read(tmp_path / name)
    assert (back.spacing, back.unit) == ((4, 0.01, 0.01), unit)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">u2", "i4", "u4", "i8", "u8", "f2", "f4"])
def test_every_type_keeps_its_values(path, dtype, large, monkeypatch):
    if large:
        monkeypatch.setattr(tiff_writer, "CLASSIC_TIFF_BYTES", 0)
    extremes = (np.finfo if dtype[0] == "f" else np.iinfo)(np.dtype(dtype).name)
    stack = noise(3, 4, 5, dtype=dtype)
    stack[1, 1, :2] = extremes.min, extremes.max
    io.write(stack, path)
    np.testing.assert_array_equal(io.read(path), stack)


def test_float64_is_kept_only_by_ome_tiff(tmp_path):
    thirds = noise(3, 4, 5) / 3
    io.write(thirds, tmp_path / "a.tif")
    np.testing.assert_array_equal(io.read(tmp_path / "a.tif"), thirds.astype(np.float32), strict=True)
    with pytest.raises(InputError, match=r"use \.ome\.tif"):
        io.write(thirds * 1e300, tmp_path / "a.tif")
    io.write(thirds * 1e300, tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(io.read(tmp_path / "a.ome.tif"), thirds * 1e300)


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 5), (2, 5, 1), (2, 1, 5), (3, 1, 1)])
def test_narrow_images(path, shape, lazy):
    io.write(noise(*shape), path)
    np.testing.assert_array_equal(io.read(path), noise(*shape), strict=True)


def test_a_mask_is_0_and_255(path):
    mask = noise(3, 4, 5) > 60
    io.write(mask, path)
    np.testing.assert_array_equal(tifffile.imread(path), mask * np.uint8(255), strict=True)


def test_writing_over_the_source_of_a_lazy_image(path):
    tifffile.imwrite(path, noise(6, 20, 30), compression="zlib")
    image = io.read(path, lazy=True)
    io.write(image, path)
    np.testing.assert_array_equal(io.read(path), noise(6, 20, 30))
    with pytest.raises(InputError, match="changed"):
        image.data[0]


def test_an_interrupted_write_leaves_the_old_file(path):
    def planes(start, stop):
        if start > 2:
            raise KeyboardInterrupt
        return noise(stop - start, 4, 5)

    path.write_bytes(b"old")
    with limited(block_voxels=20), pytest.raises(KeyboardInterrupt):
        io.write(Computed((6, 4, 5), "uint16", planes), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"imagej": True}, {"ome": True}])
@pytest.mark.parametrize("samples", [3, 4])
def test_rgb_is_a_channel_axis_unless_grey(path, lazy, options, samples):
    rgb = noise(2, 8, 9, samples, dtype="uint8")
    options = options | {"photometric": "rgb", "metadata": {"axes": "ZYXS"}}
    tifffile.imwrite(path, rgb, **options)
    assert io.read(path).axes == "CZYX"
    np.testing.assert_array_equal(io.read(path), np.moveaxis(rgb, -1, 0)[:3])
    rgb[..., :3] = rgb[..., :1]
    tifffile.imwrite(path, rgb, **options)
    np.testing.assert_array_equal(io.read(path), rgb[..., 0], strict=True)


def test_a_palette_gives_indices(path):
    labels = noise(8, 9, dtype="uint8")
    tifffile.imwrite(path, labels, colormap=noise(3, 256) * 500)
    np.testing.assert_array_equal(io.read(path), labels)


@pytest.mark.parametrize("axes", ["XYZ", "ZYXC", "YXC", "ZXY"])
def test_an_array_saved_in_another_order(path, axes, lazy):
    array = noise(*(5, 6, 7, 2)[: len(axes)])
    tifffile.imwrite(path, array, metadata={"axes": axes})
    np.testing.assert_array_equal(io.read(path), Image(array, axes), strict=True)


@pytest.mark.parametrize(
    ("per_unit", "unit", "size"),
    [
        *((dpi, "INCH", None) for dpi in (1, 72, 96, 300, 1200, 2400)),
        *((dots, "CENTIMETER", None) for dots in (1, 28.35, 118, 118.11)),
        (2, "NONE", None),
        (20000, "CENTIMETER", 0.5),
        (50800, "INCH", 0.5),
    ],
)
def test_print_resolution_is_no_calibration(path, per_unit, unit, size):
    tifffile.imwrite(path, noise(8, 9), resolution=(per_unit, per_unit), resolutionunit=unit)
    image = io.read(path)
    assert (image.spacing, image.unit) == (((size, size), "um") if size else ((1, 1), "px"))


@pytest.mark.parametrize(
    ("header", "spacing", "unit", "note"),
    [
        ({"unit": "\\u00B5m", "spacing": 3}, (3, 0.5, 0.5), "um", ""),
        ({"unit": "nm", "spacing": 3, "zunit": "micron"}, (3000, 0.5, 0.5), "nm", ""),
        ({"unit": "micron"}, (1, 0.5, 0.5), "um", "no Z spacing"),
        ({"unit": "furlong", "spacing": 3}, (1, 1, 1), "px", "furlong"),
        ({"unit": "inch"}, (1, 1, 1), "px", ""),
    ],
)
def test_imagej_calibration(path, header, spacing, unit, note):
    tifffile.imwrite(path, noise(5, 8, 9), imagej=True, resolution=(2, 2), metadata=header | {"axes": "ZYX"})
    image = io.read(path)
    assert (image.spacing, image.unit, len(image.findings.notes)) == (spacing, unit, bool(note))
    assert note in "".join(image.findings.notes)


def test_imagej_signed_pixels_and_milliseconds(path, lazy):
    header = {"axes": "TYX", "cf": 0, "c0": -32768.0, "c1": 1.0, "finterval": 20, "tunit": "ms"}
    tifffile.imwrite(path, noise(5, 8, 9) + 32700, imagej=True, metadata=header)
    image = io.read(path)
    np.testing.assert_array_equal(image, noise(5, 8, 9, dtype="int16") - 68, strict=True)
    assert image.frame_interval == 0.02


@pytest.mark.parametrize(("metadata", "named"), [({"axes": "EZYX"}, "wavelength"), ({}, "unnamed")])
def test_a_refused_axis_is_named(path, metadata, named):
    tifffile.imwrite(path, noise(2, 5, 8, 9), metadata=metadata)
    with pytest.raises(InputError, match=f"its {named} axis"):
        io.read(path)


def test_several_images_are_refused_but_a_thumbnail_is_not(path):
    for ome, second in ((False, noise(4, 5)), (True, noise(6, 20, 30))):
        with tifffile.TiffWriter(path, ome=ome) as file:
            file.write(noise(6, 20, 30))
            file.write(second)
        if ome:
            with pytest.raises(InputError, match="2 series"):
                io.read(path)
        else:
            assert io.read(path).shape == (6, 20, 30)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "a.txt"])
def test_files_that_are_no_images(tmp_path, name):
    with pytest.raises(InputError, match=name):
        io.read(tmp_path / name)
    (tmp_path / name).write_bytes(b"")
    with pytest.raises(InputError, match="empty"):
        io.read(tmp_path / name)
    (tmp_path / name).write_text("name,age\nfish,3\n")
    with pytest.raises(InputError, match=name):
        io.read(tmp_path / name)


def test_unwritable_names(tmp_path):
    with pytest.raises(UsageError):
        io.write(noise(4, 5), tmp_path / "a.jpg")
    with pytest.raises(OSError) as caught:
        io.write(noise(4, 5), tmp_path / "missing" / "a.tif")
    assert caught.value.filename == str(tmp_path / "missing" / "a.tif")


def test_stems():
    assert {io.stem_of(f"x/a.1{end}") for end in (".tif", ".OME.TIFF", ".nii.gz", ".ome.zarr")} == {"a.1"}


def test_importing_loads_no_format_library():
    code = "import sys, vivoseg.io; assert not {'tifffile', 'PIL', 'roifile', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "axes", "shape", "dtype", "spacing"),
    [
        ("reader-formats/xyzc_16bit__spots.tif", "CZYX", (2, 17, 88, 89), "u2", (0.4, 0.094134, 0.094134)),
        ("reader-formats/170918_tn_neutrophil_migration_wave.ome.tif", "YX", (1024, 1024), "u2", (1, 1)),
        ("cellfinder-2photon-2ch/stack.tif", "CZYX", (2, 30, 320, 320), "u2", (5, 2, 2)),
        ("vesselnn-2photon/images/burgess2014_lowerRes_hiSNR.tif", "ZYX", (26, 320, 320), "u1", None),
        ("vesselnn-2photon/labels/santos2015_lowContrastVessels.tif", "ZYX", (15, 512, 512), "u2", None),
        ("vesselexpress-lightsheet/image.tif", "ZYX", (100, 100, 100), "u2", None),
        ("nuclei-3d/nuclei_label.tif", "ZYX", (60, 256, 256), "u4", None),
        ("mouse-echo-clip/echo.tif", "TYX", (125, 128, 128), "u1", None),
    ],
)
def test_real_files(shared_data, lazy, name, axes, shape, dtype, spacing):
    image = io.read(shared_data / name)
    assert (image.axes, image.shape, image.dtype) == (axes, shape, dtype)
    assert image.unit == ("um" if spacing else "px")
    assert image.spacing == pytest.approx(spacing or (1,) * len(image.spacing), rel=1e-5)
    stored = tifffile.imread(shared_data / name)
    np.testing.assert_array_equal(image, stored.swapaxes(0, 1) if axes == "CZYX" else stored)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_lsm(tmp_path, lazy, compression):
    """Zeiss's layout: a header in a private tag, channels as samples, a thumbnail after each slice."""
    header = np.zeros((), np.dtype(tifffile.TIFF.CZ_LSMINFO).newbyteorder("<"))
    fields = {"MagicNumber": 0x400494C, "StructureSize": header.nbytes}
    fields |= {
        "DimensionX": 30,
        "DimensionY": 20,
        "DimensionZ": 5,
        "DimensionChannels": 3,
        "DimensionTime": 1,
    }
    fields |= {"VoxelSizeX": 2e-7, "VoxelSizeY": 2e-7, "VoxelSizeZ": 1.5e-6}
    for name, value in fields.items():
        header[name] = value
    stack = noise(5, 3, 20, 30)
    options = {"metadata": None, "planarconfig": "separate", "photometric": "rgb"}
    with tifffile.TiffWriter(tmp_path / "a.lsm", byteorder="<") as file:
        for index, channels in enumerate(stack):
            tags = [] if index else [(34412, "B", header.nbytes, header.tobytes(), True)]
            file.write(channels, extratags=tags, compression=compression, **options)
            file.write(noise(3, 8, 8, dtype="uint8"), subfiletype=1, **options)
    image = io.read(tmp_path / "a.lsm")
    assert (image.axes, image.spacing, image.unit) == ("CZYX", (1.5, 0.2, 0.2), "um")
    np.testing.assert_array_equal(image, stack.swapaxes(0, 1))


def test_jpeg_pages_with_separate_tables(path, lazy):
    first, *others = map(PIL.Image.fromarray, noise(5, 20, 30, dtype="uint8"))
    first.save(path, save_all=True, append_images=others, compression="jpeg")
    np.testing.assert_array_equal(io.read(path), tifffile.imread(path))
