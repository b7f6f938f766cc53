"""Euclidean distances to a mask, between voxel centres, on voxels of any proportions."""

from collections.abc import Sequence

import numpy as np

from vivoseg.core.blocks import even_ranges, map_ranges, parallel_map, slab_ranges
from vivoseg.core.lazy import Volume
from vivoseg.core.resources import limits, require_memory
from vivoseg.kernels.compiled import frozen
from vivoseg.kernels.distance import spread_along_columns, squared_along_rows


def distance_to(mask: Volume, spacing: Sequence[float]) -> np.ndarray:
    """Each voxel's distance to the nearest voxel of a ZYX mask, as float32; infinite if it is empty."""
    depth, height, width = mask.shape
    step_z, step_y, step_x = map(float, spacing)
    require_memory(4 * mask.size, "The distance map")
    squares = np.empty(mask.shape, np.float32)

    def spread(columns: np.ndarray, step: float) -> None:
        parts = even_ranges(columns.shape[1], -(-columns.shape[1] // limits().threads))
        parallel_map(lambda part: spread_along_columns(columns, *part, step), parts)

    def within_plane(pair: tuple[np.ndarray, np.ndarray]) -> None:
        squared_along_rows(frozen(pair[0], bool), step_x, pair[1])
        spread(pair[1], step_y)

    for start, stop in slab_ranges(mask):
        parallel_map(within_plane, zip(mask[start:stop], squares[start:stop], strict=True))
    if depth > 1:
        spread(squares.reshape(depth, height * width), step_z)
    return np.sqrt(squares, out=squares)


def exposed_voxels(slab: np.ndarray, first: int, planes: range, *, edges: bool) -> np.ndarray:
    """The (n, 3) voxels in `planes` that share a face with the background, or with `edges` with the outside.

    The slab starts at plane `first`, and holds the planes next to `planes` wherever the volume has them.
    """
    buried = slab.copy()
    for axis in range(0 if len(slab) > 1 else 1, 3):
        target, source = np.moveaxis(buried, axis, 0), np.moveaxis(slab, axis, 0)
        target[1:] &= source[:-1]
        target[:-1] &= source[1:]
        if edges:
            target[0] = target[-1] = False
    flat = np.flatnonzero((slab ^ buried)[planes.start - first : planes.stop - first])
    shape = (planes.stop, *slab.shape[1:])
    return np.column_stack(np.unravel_index(flat + planes.start * slab[0].size, shape))


def nearest_voxels(mask: Volume, spacing: Sequence[float], voxels: np.ndarray) -> np.ndarray:
    """For each of these (n, 3) voxels the nearest voxel of the mask, or -1 if it is empty."""
    from scipy.spatial import KDTree

    voxels = np.asarray(voxels, np.intp).reshape(-1, 3)
    outside = np.ones(len(voxels), bool)

    def surface(start: int, stop: int) -> np.ndarray:
        low = max(start - 1, 0)
        slab = np.asarray(mask[low : stop + 1], bool)
        here = np.flatnonzero((start <= voxels[:, 0]) & (voxels[:, 0] < stop))
        outside[here] = ~slab[tuple((voxels[here] - (low, 0, 0)).T)]
        return exposed_voxels(slab, low, range(start, stop), edges=False)

    candidates = np.concatenate(list(map_ranges(surface, mask, label="Measuring distances")))
    nearest = voxels.copy()
    if len(candidates):
        tree = KDTree(candidates * np.asarray(spacing, float), balanced_tree=False, compact_nodes=False)
        nearest[outside] = candidates[tree.query(voxels[outside] * spacing, workers=limits().threads)[1]]
    else:
        nearest[outside] = -1
    return nearest
