import numpy as np
import pytest
from scipy import ndimage

import vivoseg
from scenes import dice
from shapes import drawn
from vivoseg.core.errors import UsageError

SPACINGS = [(1.0, 0.5, 0.5), (0.5, 0.5)]


def tubes(spacing, *lines, radius=1.6):
    lines = [np.array([(0, *point) for point in line], float) for line in lines]
    return drawn(lines, radius, spacing, size=np.array([12, 40, 70]))


def refined(mask, spacing, **options):
    return np.asarray(vivoseg.refine_mask(vivoseg.Image(mask, spacing=spacing, unit="mm"), **options))


def pieces(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[1]


@pytest.mark.parametrize("spacing", SPACINGS)
def test_connecting_keeps_the_tree_and_leaves_it_no_fatter(spacing):
    tree = tubes(spacing, [(0, -30), (0, -3)], [(0, 2), (0, 30)], [(5, 10), (17, 10)])
    mask = tree | tubes(spacing, [(-14, -30), (-14, 5)])
    result = refined(mask, spacing, connect=2.5, keep_largest=1)
    assert (pieces(tree), pieces(result)) == (3, 1)
    assert result[tree].all()
    assert (result & ~tree).sum() <= 10
    np.testing.assert_array_equal(refined(mask, spacing, connect=0.9), mask)


@pytest.mark.parametrize("spacing", SPACINGS)
def test_bridging_goes_ahead_at_full_width_and_never_sideways(spacing):
    beside = tubes(spacing, [(-6, -30), (-6, -12)])
    broken = tubes(spacing, [(0, -30), (0, -4)], [(0, 4), (0, 30)])
    result = refined(broken | beside, spacing, bridge=6)
    assert pieces(result) == 2
    gap = tubes(spacing, [(0, -30), (0, 30)]) & ~broken
    assert dice(result & ~broken & ~beside, gap) > 0.6
    assert pieces(refined(broken, spacing, bridge=2)) == 2


@pytest.mark.parametrize("spacing", SPACINGS)
def test_pruning_takes_twigs_and_specks_and_spares_the_parent(spacing):
    tree = tubes(spacing, [(0, -30), (0, 30)], [(0, 10), (17, 10)])
    false = tubes(spacing, [(0, -10), (5.5, -10)], [(-12, 0), (-12, 0.5)], radius=1)
    result = refined(tree | false, spacing, prune_length=8)
    assert result[tree].all()
    assert pieces(result) == 1
    assert result[false & ~tree].mean() < 0.25


@pytest.mark.parametrize("soft", [False, True])
def test_the_crf_moves_edges_to_the_image(soft):
    spacing, random = SPACINGS[0], np.random.default_rng(0)
    true = tubes(spacing, [(-9, -30), (9, 30)], radius=3)
    rough = ndimage.gaussian_filter(true * 1.0, 1) + random.normal(0, 0.17, true.shape)
    given = rough.clip(0.01, 0.99).astype(np.float32) if soft else rough > 0.5
    result = refined(given, spacing, crf=True, image=true * 100 + random.normal(0, 8, true.shape))
    assert 1 - dice(result, true) < (1 - dice(rough > 0.5, true)) / 2


def test_an_empty_mask_stays_empty_and_the_crf_needs_its_image():
    empty = np.zeros((5, 8, 8), np.uint8)
    assert not refined(
        empty, (1, 1, 1), crf=True, image=empty, bridge=2, connect=2, prune_length=2, keep_largest=1
    ).any()
    with pytest.raises(UsageError, match="give image"):
        vivoseg.refine_mask(empty, crf=True)
