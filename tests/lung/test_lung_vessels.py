import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import vivoseg
from ct_files import save_scan, save_slice
from scenes import dice
from shapes import drawn
from vivoseg.cli.main import main
from vivoseg.lung.measures import calibres, small_vessels


@pytest.mark.parametrize("kind", ["chest", "chest-contrast"])
def test_vessels_of_an_unseen_phantom(kind):
    phantom = vivoseg.make_phantom(kind=kind, seed=7)
    result = vivoseg.segment_lung_vessels(phantom.image)
    scores = vivoseg.compare_masks(result.mask, reference=phantom.mask).summary
    assert scores["dice"] >= 0.88
    assert scores["centreline_dice"] >= 0.9
    # Walls, fissures and the rim would lie apart from the true vessels.
    mask = np.asarray(result.mask)
    assert (mask & ~ndimage.binary_dilation(phantom.mask, iterations=2)).sum() < 0.02 * mask.sum()
    assert result.summary["vessel_volume_ml"] == pytest.approx(
        phantom.summary["true_vessel_volume_mm3"] / 1000, 0.12
    )
    assert result.summary["right_vessel_volume_ml"] == pytest.approx(mask[..., :128].sum() * 0.75**2 / 1000)


def test_volume_by_cross_section():
    radii, spacing = np.array([1.0, 1.55, 2.6]), np.array([0.5, 0.4, 0.4])
    lines = [np.array([(-3, y, -30), (3, y + 2, 30)]) for y in (-9, 0, 9)]
    found = small_vessels(calibres(drawn(lines, radii, spacing), spacing))
    true = np.pi * radii**2 * 60.3 / 1000
    assert (found["bv5_ml"], found["bv10_ml"]) == pytest.approx((true[0], true[:2].sum()), rel=0.1)


def test_an_own_lung_mask_limits_the_search(chest):
    left = np.asarray(vivoseg.segment_lungs(chest.image).lungs) == 2
    result = vivoseg.segment_lung_vessels(chest.image, lungs=left)
    assert (
        dice(np.asarray(result.mask), np.asarray(vivoseg.segment_lung_vessels(chest.image).mask) & left)
        > 0.97
    )
    assert "right_vessel_volume_ml" not in result.summary


def test_shuffled_compressed_dicom_with_a_scout_gives_the_same(chest, tmp_path):
    save_scan(tmp_path / "scan", chest.image, np.random.default_rng(0).permutation(56), compressed=True)
    scout = {
        "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"],
        "ImageOrientationPatient": [1, 0, 0, 0, 0, -1],
    }
    save_slice(tmp_path / "scan/scout.dcm", np.asarray(chest.image)[0], 0, (1, 1), **scout)
    out = tmp_path / "out"
    for command in ("segment-lungs", "segment-lung-vessels"):
        assert main([command, str(tmp_path / "scan"), "--output", str(out)]) == 0
    mask = vivoseg.read(out / "scan_mask.nii.gz")
    np.testing.assert_array_equal(np.asarray(mask) > 0, vivoseg.segment_lung_vessels(chest.image).mask)
    assert (out / "scan_tree.png").exists()
    assert pd.read_csv(out / "scan_calibres.csv")["fraction"].sum() == pytest.approx(1, abs=1e-3)
    assert len(vivoseg.measure_vessels(mask).segments) > 20
