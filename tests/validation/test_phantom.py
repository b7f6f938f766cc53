import numpy as np
import pytest
from scipy import ndimage

from vivoseg import contrast_to_noise, make_phantom
from vivoseg.core.errors import UsageError

SMALL = {"shape": (20, 96, 96), "diameters": (5, 12)}


def test_the_seed_decides_the_image():
    first, again, other = (np.asarray(make_phantom(seed=seed, **SMALL).image) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("shape", [(48, 160, 160), (400, 400)])
def test_a_network_is_one_tree_that_fills_the_field(shape):
    phantom = make_phantom(shape=shape, seed=3)
    mask, radii = np.asarray(phantom.mask), np.asarray(phantom.radii)
    assert ndimage.label(mask, np.ones((3,) * mask.ndim))[1] == 1
    assert np.percentile(ndimage.distance_transform_edt(~mask, phantom.mask.spacing), 90) < 40
    assert (radii[radii > 0].min(), radii.max()) == pytest.approx((2.5, 12.5))
    assert mask[np.asarray(phantom.centreline)].all()
    assert np.array_equal(np.asarray(phantom.labels) > 0, mask)
    assert len(phantom.truth) == 2 * phantom.summary["true_branch_points"] + 1


def test_tubes_have_the_volume_of_cylinders_on_oblong_voxels():
    phantom = make_phantom(kind="tubes", diameters=(10, 20), shape=(30, 160, 20), spacing=(1.5, 0.5, 0.5))
    volumes = np.bincount(np.ravel(phantom.labels))[1:] * phantom.image.voxel_measure
    assert volumes == pytest.approx(np.pi * np.array([25, 100]) * 10, rel=0.03)


@pytest.mark.parametrize(("profile", "centre"), [("filled", 1), ("blurred", 1), ("hollow", 0), ("mixed", 0)])
def test_profiles_are_at_half_height_on_the_true_edge(profile, centre):
    phantom = make_phantom(
        kind="tubes", profile=profile, diameters=20, shape=(240, 4), spacing=0.25, cnr=1000
    )
    values = np.asarray(phantom.image).mean(axis=1)
    values = (values - values[0]) / np.ptp(values)
    assert values[120] == pytest.approx(centre, abs=0.02)
    assert np.ptp(np.flatnonzero(values > 0.5)) * 0.25 == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize("factor", [0.5, 0.9, 1.2])
def test_scaling_the_volume_changes_nothing_else(factor):
    before, after = (make_phantom(volume_scale=scale, specks=9, skin=0.5, **SMALL) for scale in (1, factor))
    assert after.summary["true_volume_um3"] / before.summary["true_volume_um3"] == pytest.approx(
        factor, abs=0.003
    )
    far = ndimage.distance_transform_edt(~np.asarray(before.mask), before.mask.spacing) > 8
    assert np.array_equal(np.asarray(before.image)[far], np.asarray(after.image)[far])


@pytest.mark.parametrize("profile", ["filled", "hollow"])
@pytest.mark.parametrize("cnr", [1, 10])
def test_it_has_the_contrast_asked_for(profile, cnr):
    phantom = make_phantom(profile=profile, cnr=cnr, **SMALL)
    assert contrast_to_noise(phantom.image, mask=phantom.mask).summary["cnr"] == pytest.approx(cnr, rel=0.04)


def test_light_and_clutter_change_the_image_and_not_the_truth():
    plain, faded, uneven, specked, skinned = (
        make_phantom(cnr=1000, **SMALL, **options)
        for options in ({}, {"fading": 0.8}, {"uneven_light": 0.5}, {"specks": 5}, {"skin": 1})
    )

    def light(phantom):
        return (np.asarray(phantom.image) - 103.0) / (np.asarray(plain.image) - 104.0)

    assert light(faded)[[0, -1]].mean(axis=(1, 2)) == pytest.approx((1, 0.2), abs=0.03)
    assert np.ptp(light(uneven).mean(axis=0)) == pytest.approx(0.5, abs=0.03)
    assert ndimage.label(light(specked) > 1.3)[1] == 5
    assert (light(skinned) > 2).any(axis=0).mean() > 0.9
    assert np.array_equal(skinned.mask, plain.mask)


def test_each_kind_has_its_own_defaults():
    marrow = make_phantom(kind="marrow", shape=(16, 96, 96))
    assert marrow.image.axes == "CZYX"
    assert marrow.chosen["fading"] == 0.8
    assert len(marrow.truth) == np.asarray(marrow.labels).max() > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (8, 20, 20)}, "needs a field"),
        ({"shape": 64}, "two values"),
        ({"spacing": (1, 1)}, "spacing needs"),
        ({"kind": "tubes", "shape": (40, 40)}, "do not fit"),
        ({"kind": "marrow", "profile": "hollow"}, "does not apply"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        make_phantom(**options)


def test_a_network_far_finer_than_its_pixels_is_refused():
    with pytest.raises(UsageError, match="cannot be seen in pixels of 1000 µm"):
        make_phantom(shape=(64, 64), diameters=(4, 10), spacing=1000)
