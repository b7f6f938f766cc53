import numpy as np
import pytest
from scipy import ndimage

from scenes import blobs
from vivoseg import Image, compare_masks, make_phantom
from vivoseg.core.resources import limited


def test_rates_and_the_error_picture():
    mask, reference = np.zeros((2, 40, 40), bool)
    mask[10:20, 5:25], reference[10:20, 10:35] = True, True
    result = compare_masks(mask, reference=reference)
    scores = [
        result.summary[name] for name in ("jaccard", "over_segmentation_rate", "under_segmentation_rate")
    ]
    assert scores == pytest.approx([15 / 30, 5 / 30, 10 / 30])
    assert result.summary["hausdorff_px"] == 10
    pixels = np.asarray(result.errors.draw())
    extra, missed = ((pixels == colour).all(axis=2).sum() for colour in ((255, 40, 220), (40, 220, 90)))
    assert missed == pytest.approx(2 * extra, rel=0.02)
    assert extra > 0


@pytest.mark.parametrize("shape", [(40, 50), (24, 30, 30)])
@pytest.mark.parametrize("block_voxels", [1800, 10**7])
def test_surface_distances_equal_scipys(shape, block_voxels):
    spacing = (2, 0.5, 0.7)[-len(shape) :]
    mask, reference = blobs(shape, 0, 0.2), blobs(shape, 1, 0.1)
    reference[:12] = False
    edges = [each & ~ndimage.binary_erosion(each) for each in (mask, reference)]
    ways = [ndimage.distance_transform_edt(~b, spacing)[a] for a, b in (edges, edges[::-1])]
    with limited(block_voxels=block_voxels):
        found = compare_masks(Image(mask, spacing=spacing, unit="um"), reference=reference).summary
    assert found["mean_surface_distance_um"] == pytest.approx(np.concatenate(ways).mean())
    assert found["hausdorff_um"] == pytest.approx(np.concatenate(ways).max())
    assert found["hausdorff_95_um"] == pytest.approx(max(np.percentile(way, 95) for way in ways))


def test_centreline_dice_minds_lost_vessels_and_not_width():
    wide, thin = (
        make_phantom(kind="tubes", diameters=(6, 20), shape=(30, 60, 200), volume_scale=scale)
        for scale in (1, 0.5)
    )
    narrowed = compare_masks(thin.mask, reference=wide.mask).summary
    with limited(block_voxels=24_000, in_memory_bytes=1000):
        lost = compare_masks(wide.labels, label=2, reference=wide.mask).summary
    assert narrowed["dice"] < 0.7 and narrowed["centreline_dice"] > 0.98
    assert lost["dice"] > 0.95 and lost["centreline_dice"] == pytest.approx(2 / 3, abs=0.04)


def test_an_empty_mask_scores_zero_and_has_no_distance():
    result = compare_masks(np.zeros((30, 30), bool), reference=blobs((30, 30), 0, 0.3))
    assert (result.summary["centreline_dice"], result.summary["under_segmentation_rate"]) == (0, 1)
    assert np.isnan(result.summary["hausdorff_px"])
    assert result.notes == ["The mask is empty."]


def test_overlap_counts_survive_long_runs_and_any_true_byte():
    mask = np.full((301, 401), 254, np.uint8).view(bool)
    reference = np.arange(mask.size).reshape(mask.shape) < 100_003
    found = compare_masks(mask, reference=reference, overlap_only=True).summary
    assert found["jaccard"] == pytest.approx(100_003 / mask.size, rel=1e-12)
