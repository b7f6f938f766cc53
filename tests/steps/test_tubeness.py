import numpy as np
import pytest
from scipy import ndimage

import vivoseg
from scenes import distance_to_line, exact_tubeness, in_small_blocks, share_within, tubes
from vivoseg.core.errors import InputError, UsageError


@pytest.mark.parametrize(
    ("shape", "spacing", "sigma"),
    [
        ((20, 50, 70), (1, 1, 1), 2),
        ((12, 40, 67), (4, 1, 1), 1.5),
        ((30, 90, 101), (0.7, 0.33, 0.33), 5.34),
        ((9, 80, 64), (5, 1, 0.8), 5.34),
        ((2, 30, 45), (1, 1, 1), 6),
        ((130, 150), (1, 1), 2),
        ((130, 151), (0.5, 0.4), 9),
        ((1, 40), (1, 1), 7),
    ],
)
def test_matches_the_plain_formula(shape, spacing, sigma):
    pixels = tubes(shape)
    found = np.asarray(vivoseg.tubeness(vivoseg.Image(pixels, spacing=spacing, unit="um"), sigma=sigma))
    exact = exact_tubeness(pixels, sigma, spacing)
    # The formula jumps to 0 where two eigenvalues swap places, so single voxels can fall on either side.
    jumped = (found == 0) != (exact == 0)
    assert np.abs(found - exact)[~jumped].max() <= 0.01 * exact.max()
    assert share_within(found, exact, 0.01) >= 0.999


def test_a_gaussian_tube_gives_the_analytic_response():
    width, sigma = 5.0, 4.0
    tube = 1000 * np.exp(-(distance_to_line((61, 61, 61), (1, 1, 1), (1, 2, 3)) ** 2) / (2 * width**2))
    expected = 1000 * width**2 * sigma**2 / (width**2 + sigma**2) ** 2
    assert np.asarray(vivoseg.tubeness(tube, sigma=sigma))[30, 30, 30] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("sigma", [2, 3, 5])
def test_direction_does_not_matter_at_four_to_one(sigma):
    shape, spacing, responses = (31, 121, 121), (2, 0.5, 0.5), []
    for direction in ((1, 0, 0), (0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 1)):
        tube = np.exp(-(distance_to_line(shape, spacing, direction) ** 2) / (2 * sigma**2))
        image = vivoseg.Image(tube, spacing=spacing, unit="um")
        responses.append(np.asarray(vivoseg.tubeness(image, sigma=sigma))[15, 60, 60])
    assert min(responses) > 0.9 * max(responses)


@pytest.mark.parametrize("sigma", [2, 16])
def test_an_offset_changes_nothing(sigma):
    faint = tubes((20, 70, 70), np.uint8).astype(np.uint16) // 8
    np.testing.assert_array_equal(
        vivoseg.tubeness(faint + 50000, sigma=sigma), vivoseg.tubeness(faint, sigma=sigma)
    )


def test_a_flat_sheet_is_no_tube():
    sheet = np.broadcast_to(1000 * np.exp(-((np.arange(40) - 20.0) ** 2) / 50), (9, 9, 40))
    assert np.max(vivoseg.tubeness(sheet, sigma=2)) < 0.2


def test_dark_vessels_and_several_sigmas():
    bright = tubes((12, 40, 40), np.uint8)
    strongest = np.maximum(*(vivoseg.tubeness(bright, sigma=sigma) for sigma in (1, 3)))
    np.testing.assert_allclose(vivoseg.tubeness(255 - bright, sigma=(1, 3), dark=True), strongest, atol=1e-3)


@pytest.mark.parametrize("options", [{"sigma": 1.5}, {"sigma": (2, 8)}, {"sigma": 3, "convention": "fiji"}])
def test_blocks_and_threads_change_nothing(options):
    pixels = tubes((23, 70, 66))
    whole = vivoseg.tubeness(pixels, **options)
    with in_small_blocks(3 * 70 * 66), vivoseg.limited(threads=5):
        np.testing.assert_array_equal(vivoseg.tubeness(pixels, **options), whole)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float64, ">u2"])
def test_other_types_give_the_same(dtype):
    pixels = tubes((8, 30, 30))
    np.testing.assert_allclose(vivoseg.tubeness(pixels.astype(dtype)), vivoseg.tubeness(pixels), atol=1e-3)


def test_the_default_sigma_is_converted():
    pixels = ndimage.zoom(tubes((30, 30)), 2)
    in_mm = vivoseg.tubeness(vivoseg.Image(pixels, spacing=(0.001, 0.001), unit="mm"))
    assert in_mm.findings.chosen["sigma"] == pytest.approx((0.00534,))
    assert vivoseg.tubeness(pixels).findings.chosen["sigma"] == (2,)


def test_bad_input_is_named():
    pixels = tubes((20, 20), np.float32)
    with pytest.raises(UsageError, match="sigma must be greater than 0"):
        vivoseg.tubeness(pixels, sigma=0)
    with pytest.raises(InputError, match="only 20 px across"):
        vivoseg.tubeness(pixels, sigma=500)
    with pytest.raises(UsageError, match="only the fiji convention"):
        vivoseg.tubeness(pixels, engine="fiji", convention="physical")
    pixels[3, 3] = np.nan
    with pytest.raises(InputError, match="1 NaN"):
        vivoseg.tubeness(pixels)


@pytest.mark.parametrize("gain", [1e-24, 1e-12, 1e10])
def test_the_response_is_proportional_to_brightness_over_the_range_of_floats(gain):
    stack = tubes((12, 24, 300)).astype(np.float32)
    expected, found = (np.asarray(vivoseg.tubeness(each, sigma=2)) for each in (stack, stack * gain))
    np.testing.assert_allclose(found / gain, expected, atol=1e-3 * expected.max())
