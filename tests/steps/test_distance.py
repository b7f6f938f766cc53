import numpy as np
import pytest
from scipy import ndimage

from scenes import blobs
from vivoseg.core.resources import limited
from vivoseg.steps.distance import distance_to, nearest_voxels

SPACING = (2.0, 0.5, 0.7)


@pytest.mark.parametrize("shape", [(12, 30, 41), (1, 50, 37)])
def test_distances_are_those_of_scipy(shape):
    mask = blobs(shape, 1, 0.05)
    expected = ndimage.distance_transform_edt(~mask, SPACING)
    with limited(block_voxels=4000):
        np.testing.assert_allclose(distance_to(mask, SPACING), expected, rtol=1e-6)
        everywhere = np.argwhere(np.ones(shape))
        nearest = nearest_voxels(mask, SPACING, everywhere)
        np.testing.assert_allclose(np.linalg.norm((nearest - everywhere) * SPACING, axis=1), expected.ravel())
        assert mask[tuple(nearest.T)].all()


def test_an_empty_mask_is_infinitely_far_and_a_full_one_is_everywhere():
    empty = np.zeros((3, 4, 5), bool)
    for mask, distance, nearest in ((empty, np.inf, [-1] * 3), (~empty, 0, [1, 2, 3])):
        assert (distance_to(mask, SPACING) == distance).all()
        assert nearest_voxels(mask, SPACING, np.array([(1, 2, 3)])).tolist() == [nearest]
