import hashlib
import pickle

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from vivoseg import io
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import LazyArray

NOISE = np.random.default_rng(0).integers(0, 256, (12, 48, 40), np.uint8)
STACK = ndimage.gaussian_filter(NOISE.astype(np.float32), 2)
SPECIMENS = ndimage.gaussian_filter(NOISE.astype(np.float32), (0, 2, 2))


def save(folder, pattern, planes, numbers=range(1, 99)):
    for number, plane in zip(numbers, planes, strict=False):
        io.write(plane, folder / pattern.format(number))


def names(folder, **options):
    return [source.name for source in io.sources(folder, **options)]


@pytest.mark.parametrize(
    ("pattern", "planes", "axes"),
    [
        ("fish1_z{}.tif", NOISE, "ZYX"),
        ("Slice {}.png", NOISE, "ZYX"),
        ("frame{:03}.png", NOISE, "TYX"),
        ("{}.tif", STACK, "ZYX"),
        ("fish2_t0_{:04}.tif", STACK, "ZYX"),
    ],
)
def test_planes_are_one_input_in_natural_order(tmp_path, pattern, planes, axes):
    save(tmp_path, pattern, planes)
    (tmp_path / "._z1.tif").write_text("hidden")
    (source,) = pickle.loads(pickle.dumps(io.sources(tmp_path)))
    assert (source.name, source.read().axes, len(source.files)) == (tmp_path.name, axes, 12)
    np.testing.assert_array_equal(source.read(), planes, strict=True)
    assert "--planes separate" in source.remark
    assert len(names(tmp_path, planes="separate")) == 12


@pytest.mark.parametrize(
    ("pattern", "planes"), [("fish{}.tif", STACK), ("{}.tif", SPECIMENS), ("img_{}.png", NOISE)]
)
def test_independent_images_stay_separate(tmp_path, pattern, planes):
    save(tmp_path, pattern, planes)
    assert names(tmp_path) == [pattern.format(number)[:-4] for number in range(1, 13)]
    (stack,) = io.sources(tmp_path, planes="stack")
    np.testing.assert_array_equal(stack.read(), planes)
    np.testing.assert_array_equal(io.read(tmp_path), planes)


def test_an_image_sequence_from_fiji_is_a_stack(tmp_path):
    save(tmp_path, "embryo{:04}.tif", STACK, range(12))
    assert names(tmp_path) == [tmp_path.name]


def test_a_doubtful_folder_is_asked_about(tmp_path):
    save(tmp_path, "img{}.tif", STACK[:5])
    with pytest.raises(UsageError, match="--planes stack or --planes separate"):
        io.sources(tmp_path)


def test_numbered_stacks_and_picked_frames_stay_separate(tmp_path):
    save(tmp_path, "t{}.tif", NOISE.reshape(3, 4, 48, 40))
    save(tmp_path, "frame{}.png", NOISE, [3, 40, 41, 97])
    assert len(names(tmp_path)) == 7


@pytest.mark.parametrize("pattern", ["z{}.tif", "{}.tif"])
def test_a_missing_plane_is_named(tmp_path, pattern):
    save(tmp_path, pattern, STACK)
    (tmp_path / pattern.format(7)).unlink()
    with pytest.raises(InputError, match="number 7 is missing"):
        io.sources(tmp_path)[0].read()
    assert io.read(tmp_path, planes="stack").shape[0] == 11


def test_a_plane_of_another_size_is_named(tmp_path):
    save(tmp_path, "z{}.tif", NOISE)
    io.write(NOISE[0, :9], tmp_path / "z4.tif")
    with pytest.raises(InputError, match=r"z4\.tif differs"):
        io.read(tmp_path)


def test_several_stacks_with_channels(tmp_path, lazy):
    for fish in (1, 2):
        for channel, z in np.ndindex(2, 6):
            tifffile.imwrite(
                tmp_path / f"fish{fish}_z{z:02}_ch{channel}.tif",
                NOISE[6 * channel + z] // fish,
                imagej=True,
                resolution=(2, 2),
                metadata={"unit": "um", "spacing": 3},
            )
    assert names(tmp_path) == [f"{tmp_path.name}_fish1", f"{tmp_path.name}_fish2"]
    image = io.read(tmp_path, series=2)
    assert (image.axes, image.spacing, isinstance(image.data, LazyArray)) == ("CZYX", (3, 0.5, 0.5), lazy)
    np.testing.assert_array_equal(image, NOISE.reshape(2, 6, 48, 40) // 2)


def test_each_series_is_an_input(tmp_path):
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as file:
        for well, size in (("A1", 0.5), ("B2", 2)):
            file.write(NOISE, metadata={"Name": well, "axes": "ZYX", "PhysicalSizeX": size})
    found = io.sources(tmp_path)
    assert [(s.name, s.series, s.title) for s in found] == [
        ("plate_series1", 1, "A1"),
        ("plate_series2", 2, "B2"),
    ]
    assert found[1].read().spacing[-1] == 2
    for series in (0, 3):
        with pytest.raises(InputError, match=f"no series {series}"):
            io.sources(tmp_path, series=series)[0].read()


def test_an_ome_tiff_in_several_files_is_one_input(tmp_path):
    links = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="a_z{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(3)
    )
    for z in range(3):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{z}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" '
            'SizeX="40" SizeY="48" '
            f'SizeZ="3" SizeC="1" SizeT="1"><Channel ID="Channel:0:0"/>{links}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"a_z{z}.ome.tif", NOISE[z], description=xml, metadata=None, ome=False)
    (source,) = io.sources(tmp_path)
    assert len(source.files) == 3
    np.testing.assert_array_equal(io.read(tmp_path), NOISE[:3])


def test_a_mixed_folder(tmp_path):
    for name in ("a.tif", "a.nii.gz", "b.ome.zarr", "a_mask.tif"):
        io.write(Image(NOISE), tmp_path / name)
    (tmp_path / "broken.czi").write_text("nothing")
    (tmp_path / "sheet.csv").write_text("name")
    *good, broken = io.sources(tmp_path, keep=lambda path: "mask" not in path.name)
    assert [source.name for source in good] == ["a_nii_gz", "a_tif", "b"]
    assert all(np.array_equal(source.read(), NOISE) for source in good)
    with pytest.raises(InputError, match=r"broken\.czi"):
        broken.read()
    assert io.fingerprint(good[1]) == hashlib.sha256((tmp_path / "a.tif").read_bytes()).hexdigest()
    before = io.fingerprint(good[2])
    (tmp_path / "b.ome.zarr/0/3/0/0").unlink()
    assert io.fingerprint(good[2]) != before


@pytest.mark.parametrize(
    ("folder", "count"),
    [
        ("vessmap-2d/images", 67),
        ("vessmap-2d/labels", 67),
        ("camus-4ch-frames/images", 696),
        ("camus-4ch-frames/masks", 696),
        ("larvae-two-class/normal", 66),
        ("larvae-two-class/abnormal", 47),
        ("larvae-two-class/outline_masks", 113),
        ("larvae-wells-outlines/images", 36),
        ("larvae-wells-outlines/masks", 36),
        ("vesselnn-2photon/images", 6),
        ("vesselnn-2photon/labels", 6),
    ],
)
def test_real_collections_stay_separate_and_open(shared_data, folder, count):
    assert len([source.read().shape for source in io.sources(shared_data / folder)]) == count


@pytest.mark.parametrize(
    "name",
    [
        "nuclei-3d/nuclei.tif",
        "vesselexpress-lightsheet/label.tif",
        "vesselnn-2photon/images/poon2015_BBB_noLeakage.tif",
    ],
)
def test_real_stacks_are_recognised_by_their_pixels(shared_data, tmp_path, name):
    stack = np.asarray(io.read(shared_data / name))
    save(tmp_path, "img{}.tif", stack, range(len(stack)))
    (source,) = io.sources(tmp_path)
    np.testing.assert_array_equal(source.read(), stack)
