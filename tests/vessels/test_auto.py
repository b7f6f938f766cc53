import numpy as np
import pytest
from scipy import ndimage

import vivoseg
from scenes import dice, distance_to_line, in_small_blocks, tubes
from vivoseg.core.errors import UsageError
from vivoseg.engines.smoothing import blurred

PROFILES = ["filled", "hollow"]


def phantom(**options):
    return vivoseg.make_phantom(**{"shape": (32, 160, 160), "seed": 7} | options)


def volume(image):
    return vivoseg.segment_vessels(image).summary["vessel_volume_um3"]


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cnr": 2},
        {"fading": 0.7, "uneven_light": 0.5},
        {"blur": (1.5, 0.75, 0.75)},
        {"skin": 1, "specks": 40},
        {"shape": (400, 400), "spacing": (1, 1)},
    ],
    ids=["plain", "noisy", "fading", "blurred", "skin", "2d"],
)
def test_networks_come_out_at_their_true_size(profile, options):
    made = phantom(profile=profile, **options)
    mask = vivoseg.segment_vessels(made.image).mask
    assert dice(mask, made.mask) >= 0.9
    assert np.sum(mask) == pytest.approx(np.sum(made.mask), rel=0.1)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_loss_is_measured_and_brightness_is_not(profile):
    whole = volume(phantom(profile=profile).image)
    assert 0.08 <= 1 - volume(phantom(profile=profile, volume_scale=0.9).image) / whole <= 0.12
    assert volume(phantom(profile=profile, brightness=0.4).image) == pytest.approx(whole, rel=0.02)


@pytest.mark.parametrize(
    ("shape", "direction"), [((50, 90, 90), (1, 2, 3)), ((50, 90, 90), (0, 0, 1)), ((150, 150), (1, 2))]
)
def test_a_single_hollow_tube_is_filled(shape, direction):
    distance = distance_to_line(shape, [1] * len(shape), direction)
    wall = ndimage.gaussian_filter(1.0 * ((distance <= 12) & (distance > 10)), 0.7)
    pixels = 100 + 200 * wall + np.random.default_rng(0).normal(0, 10, shape)
    assert dice(vivoseg.segment_vessels(pixels).mask, distance <= 12) > 0.95


@pytest.mark.parametrize("shape", [(24, 200, 200), (400, 400)])
@pytest.mark.parametrize("trouble", ["shared noise", "vignetting", "padding"])
def test_a_lone_vessel_does_not_make_the_background_vessel(shape, trouble):
    random = np.random.default_rng(3)
    truth = distance_to_line(shape, [1] * len(shape), (0.1, 1, 2)[-len(shape) :]) <= 4
    pixels = 400 + 300 * ndimage.gaussian_filter(1.0 * truth, 0.7)
    if trouble == "vignetting":
        pixels *= np.exp(-(np.hypot(*np.ogrid[-1 : 1 : shape[-2] * 1j, -1 : 1 : shape[-1] * 1j]) ** 2))
    noise = ndimage.gaussian_filter(random.normal(size=shape), 1.5 if trouble == "shared noise" else 0)
    pixels += np.sqrt(pixels) * noise / noise.std()
    if trouble == "padding":
        pixels[..., :60] = truth[..., :60] = 0
    assert dice(vivoseg.segment_vessels(pixels.astype(np.uint16)).mask, truth) > 0.9


def test_the_meshes_of_a_solid_network_stay_open():
    lines = np.arange(200) % 20 < 5
    for grid in (
        lines | lines[:, None],
        (lines | lines[:, None]) & (np.abs(np.arange(15) - 7) < 3)[:, None, None],
    ):
        pixels = (
            100
            + 200 * ndimage.gaussian_filter(1.0 * grid, 0.7)
            + np.random.default_rng(0).normal(0, 10, grid.shape)
        )
        assert dice(vivoseg.segment_vessels(pixels).mask, grid) > 0.9


def test_frozen_choices_repeat_the_run():
    image = phantom(profile="mixed", cnr=3, spacing=(1.9, 0.7, 0.7)).image
    first = vivoseg.segment_vessels(image)
    np.testing.assert_array_equal(vivoseg.segment_vessels(image, **first.chosen).mask, first.mask)
    with in_small_blocks(3 * 160 * 160), vivoseg.limited(threads=3):
        np.testing.assert_array_equal(vivoseg.segment_vessels(image).mask, first.mask)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (2, 3, 4), (40, 2, 70), (3, 65, 64)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_any_shape_gives_a_mask(shape, dtype):
    assert vivoseg.segment_vessels(tubes(shape, dtype)).mask.shape == shape


def test_a_fixed_threshold_is_not_silently_ignored():
    with pytest.raises(UsageError, match="no single threshold"):
        vivoseg.segment_vessels(tubes((30, 30)), threshold_value=5)


@pytest.mark.parametrize("steps", [(1, 1, 1), (2, 3, 4), (1, 9, 9)])
def test_blurring_matches_scipy(steps):
    pixels, sigmas = tubes((7, 30, 75)).astype(np.int16) - 4000, (0.8, 1.5, 1.1)
    expected = ndimage.gaussian_filter(pixels.astype(float), sigmas, mode="mirror", truncate=3)
    kept = tuple(slice(step // 2, None, step) for step in steps)
    np.testing.assert_allclose(blurred(pixels, sigmas, steps), expected[kept], rtol=1e-5)


def test_real_images(shared_data):
    scores = [
        dice(
            vivoseg.segment_vessels(vivoseg.read(path)).mask,
            vivoseg.read(path.parents[1] / f"labels/{path.stem}.png"),
        )
        for path in (shared_data / "vessmap-2d/images").iterdir()
    ]
    assert np.mean(scores) >= 0.86


@pytest.mark.parametrize(
    "options",
    [
        {"profile": "hollow", "diameters": (8, 70), "shape": (56, 160, 110), "spacing": (2, 1, 1)},
        {"profile": "filled", "diameters": (8, 200), "shape": (800, 500), "spacing": (1, 1)},
        {"profile": "hollow", "shape": (300, 400), "spacing": (1, 1)},
    ],
    ids=["wide lumen", "wide solid", "side by side"],
)
def test_a_wide_range_of_sizes(options):
    made = vivoseg.make_phantom(kind="tubes", **options)
    assert dice(vivoseg.segment_vessels(made.image).mask, made.mask) > 0.97


def test_the_largest_radius_is_found_and_can_be_frozen():
    image = vivoseg.make_phantom(kind="tubes", diameters=(8, 200), shape=(800, 500), spacing=(1, 1)).image
    found = vivoseg.segment_vessels(image)
    assert found.chosen["sigma"][1] == pytest.approx(100, rel=0.1)
    np.testing.assert_array_equal(vivoseg.segment_vessels(image, **found.chosen).mask, found.mask)


def test_skin_around_a_vessel_is_no_lumen():
    distance = distance_to_line((130, 130, 100), [1, 1, 1], (0, 0, 1))
    stained = ndimage.gaussian_filter(1.0 * ((np.abs(distance - 55) < 1.5) | (distance < 6)), 0.7)
    pixels = 100 + 200 * stained + np.random.default_rng(0).normal(0, 10, distance.shape)
    mask = np.asarray(vivoseg.segment_vessels(pixels).mask)
    assert mask[distance < 4].all()
    assert not mask[(distance > 10) & (distance < 50)].any()


def test_bright_tissue_around_a_vessel_is_no_vessel():
    distance = distance_to_line((800, 500), [1, 1], (0, 1))
    stained = ndimage.gaussian_filter(1.0 * (distance < 120) + (distance < 5), 1)
    pixels = 100 + 200 * stained + np.random.default_rng(0).normal(0, 10, distance.shape)
    mask = np.asarray(vivoseg.segment_vessels(pixels).mask)
    assert mask[distance < 4].all()
    assert not mask[(distance > 10) & (distance < 60)].any()


@pytest.mark.parametrize("shape", [(48, 64), (40, 40), (32, 100), (24, 40, 40)])
@pytest.mark.parametrize("cnr", [10, 4])
def test_a_small_crop_of_one_vessel(shape, cnr):
    made = vivoseg.make_phantom(kind="tubes", shape=shape, diameters=10, cnr=cnr)
    assert dice(vivoseg.segment_vessels(made.image).mask, made.mask) > 0.85
