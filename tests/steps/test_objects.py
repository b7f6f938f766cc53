import numpy as np
import pandas as pd
import pytest
from skimage import measure

import vivoseg
from scenes import blobs
from vivoseg.core.errors import InputError


def ellipsoid(shape, spacing, radii):
    axes = np.ogrid[tuple(map(slice, shape))]
    parts = zip(axes, shape, spacing, radii, strict=True)
    inside = sum(((at - size / 2 + 0.3) * step / radius) ** 2 for at, size, step, radius in parts) <= 1
    return vivoseg.Image(inside.astype(np.uint8) * 7, spacing=spacing, unit="um")


def features(labels, image=None, **options):
    return vivoseg.measure_objects(labels if image is None else image, labels=labels, **options).features


def scene(shape=(12, 40, 50)):
    labels = measure.label(blobs(shape, 0, 0.15)).astype(np.uint16) * 3
    return labels, np.random.default_rng(0).integers(0, 4000, shape).astype(np.uint16)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 0.5, 0.5)])
def test_a_ball_measures_the_same_at_any_spacing(spacing):
    (ball,) = features(ellipsoid((30, 60, 60), spacing, (12, 12, 12))).itertuples()
    assert ball.label == 7
    assert ball.volume_um3 == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.01)
    assert ball.surface_um2 == pytest.approx(4 * np.pi * 12**2, rel=0.02)
    assert (ball.major_axis_um, ball.minor_axis_um, ball.diameter_um) == pytest.approx((24,) * 3, rel=0.02)
    assert ball.sphericity > 0.98 and ball.lumpiness < 0.05 and not ball.at_border


def test_an_ellipse_is_long_but_not_lumpy():
    (shape,) = features(ellipsoid((70, 200), (0.5, 0.25), (10, 20))).itertuples()
    assert (shape.area_um2, shape.perimeter_um) == pytest.approx((np.pi * 200, 96.88), rel=0.02)
    assert (shape.elongation, shape.ellipse_fill) == pytest.approx((2, 1), rel=0.01)
    assert shape.lumpiness < 0.02 < 0.2 < shape.radius_variation


def test_agrees_with_regionprops():
    labels, grey = scene()
    spacing = (2, 0.5, 0.7)
    ours = features(labels, vivoseg.Image(grey, spacing=spacing, unit="um"))
    names = {
        "label": "label", "area": "volume_um3", "intensity_mean": "mean_intensity",
        "intensity_std": "sd_intensity", "intensity_min": "min_intensity", "intensity_max": "max_intensity",
    }  # fmt: skip
    theirs = measure.regionprops_table(labels, grey, [*names, "centroid"], spacing=spacing)
    assert len(ours) > 5
    for their_name, name in (
        names | {f"centroid-{at}": f"centre_{a}_um" for at, a in enumerate("zyx")}
    ).items():
        np.testing.assert_allclose(ours[name], theirs[their_name], rtol=1e-5)


def test_blocks_and_threads_change_nothing():
    labels, grey = scene((12, 200, 200))
    with vivoseg.limited(threads=1):
        whole = features(labels, grey)
    with vivoseg.limited(block_voxels=6 * 200 * 200, threads=3):
        pd.testing.assert_frame_equal(features(labels, grey), whole, check_exact=True)


def test_texture_tells_a_chequer_from_a_ramp():
    labels = np.repeat([[1, 2]], 16, axis=0).repeat(16, axis=1)
    y, x = np.indices((16, 16))
    chequer, ramp = features(labels, np.hstack([(x + y) % 2 * 20, x]).astype(np.uint8)).itertuples()
    assert (chequer.texture_correlation, chequer.texture_entropy, chequer.texture_contrast) == (-1, 1, 2)
    assert chequer.texture_imbalance == pytest.approx(0) and ramp.texture_imbalance > 0.2
    assert ramp.texture_entropy == 4 and ramp.texture_correlation > 0.95


def test_a_mask_is_numbered_and_huge_labels_are_kept():
    mask = np.zeros((9, 9), np.uint8)
    mask[1, 1] = mask[5:8, 5:8] = 255
    result = vivoseg.measure_objects(mask, labels=mask)
    assert result.features["area_px2"].tolist() == [1, 9] and np.asarray(result.numbered)[6, 6] == 2
    assert np.isfinite(result.features.to_numpy(float)).all()
    assert features(mask.astype(np.uint32) * 10**7)["label"].tolist() == [255 * 10**7]
    assert features(0 * mask).empty


def test_vessel_segments_know_their_vessel_s_width_and_place():
    z, _, x = np.indices((24, 16, 64))
    mask = (np.hypot(z - 12, x - 14) < 10) | (np.hypot(z - 12, x - 50) < 3)
    assert features(mask, pieces="slices")["slice"].value_counts()[[4, 13]].tolist() == [1, 2]
    tiles = features(mask, pieces="tiles", region=np.ones_like(mask))
    assert tiles["voxels"].sum() == mask.sum() and tiles["voxels"].max() == 64
    np.testing.assert_allclose(tiles["width_px"], np.where(tiles["region_x"] < 0, 20, 6), atol=0.5)
    assert features(x + 1, foreground=mask)["voxels"].sum() == mask.sum()


def test_clicks_become_classes():
    labels = np.zeros((3, 8, 8), np.uint8)
    labels[1, 1, 5], labels[2, 5, 1], labels[0, 0, 0] = 1, 2, 3

    def click(name, x, y, z):
        return vivoseg.Roi("points", ([[x, y]],), name, slice=z)

    clicks = [click("round", 5, 1, 1), click("debris", 1.2, 4.8, 2), click("round", 7, 7, 0)]
    result = vivoseg.measure_objects(labels, labels=labels, points=clicks)
    assert result.features["class"].fillna("").tolist() == ["round", "debris", ""]
    assert "1 points lie on no object" in result.notes[0]
    for wrong, message in {
        click("debris", 5, 1, 1): "marked as round and as debris",
        click("0002-0001-0005", 5, 1, 1): "rename",
        click("round", 5, 1, None): "which slice",
        click("round", 9, 1, 1): "outside",
    }.items():
        with pytest.raises(InputError, match=message):
            features(labels, points=[*clicks, wrong])


def test_wrong_labels_are_refused():
    with pytest.raises(InputError, match="no label image"):
        features(np.full((4, 4), 0.5))
    with pytest.raises(InputError, match="1 x 4 x 4"):
        features(np.ones((4, 4)), np.ones((4, 5)))
