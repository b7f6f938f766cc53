"""Scores of two masks' shapes. Only surfaces and skeletons are held in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vivoseg.core.blocks import map_ranges, map_slabs, slab_ranges
from vivoseg.core.lazy import Volume
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits
from vivoseg.steps.distance import exposed_voxels
from vivoseg.steps.skeleton import skeleton_voxels


class SurfaceDistances(NamedTuple):
    mean_surface_distance: float
    hausdorff_95: float
    hausdorff: float


def centreline_dice(mask: Volume, reference: Volume, spacing: Sequence[float]) -> float:
    """The harmonic mean of the share of each mask's skeleton that lies in the other mask."""
    shares = [
        _share_within(skeleton_voxels(a, spacing), b) for a, b in ((mask, reference), (reference, mask))
    ]
    if np.isnan(shares).all():
        return np.nan
    precision, recall = np.nan_to_num(shares).tolist()
    return 2 * precision * recall / ((precision + recall) or 1)


def _share_within(voxels: np.ndarray, mask: Volume) -> float:
    hits = 0
    for (start, stop), slab in zip(
        slab_ranges(mask), map_slabs(np.asarray, mask, label="Centrelines"), strict=True
    ):
        own = voxels[(start <= voxels[:, 0]) & (voxels[:, 0] < stop)] - (start, 0, 0)
        hits += int(np.count_nonzero(slab[tuple(own.T)]))
    return hits / len(voxels) if len(voxels) else np.nan


def surface_distances(mask: Volume, reference: Volume, spacing: Sequence[float]) -> SurfaceDistances:
    """From each surface voxel of either mask to the other's surface. NaN if a mask is empty."""
    first, second = _surface(mask), _surface(reference)
    if not sum(map(len, first)) or not sum(map(len, second)):
        return SurfaceDistances(np.nan, np.nan, np.nan)
    ways = [_distances(a, b, np.array(spacing)) for a, b in ((first, second), (second, first))]
    return SurfaceDistances(
        float(sum(way.sum(dtype=float) for way in ways) / sum(map(len, ways))),
        float(max(np.percentile(way, 95) for way in ways)),
        float(max(way.max() for way in ways)),
    )


def _surface(mask: Volume) -> list[np.ndarray]:
    """For each slab, the voxels that share a face with the background or with the edge of the image."""

    def exposed(start: int, stop: int) -> np.ndarray:
        low = max(start - 1, 0)
        voxels = exposed_voxels(mask[low : stop + 1], low, range(start, stop), edges=True)
        return voxels.astype(np.min_scalar_type(max(mask.shape)))

    return list(map_ranges(exposed, mask, label="Finding surfaces"))


def _distances(sources: list[np.ndarray], targets: list[np.ndarray], spacing: np.ndarray) -> np.ndarray:
    """Each voxel looks in its own slab first, and then only in those that are nearer than what it found."""
    best = [np.full(len(voxels), np.inf, np.float32) for voxels in sources]
    slabs = range(len(targets))
    visits = [(at, [at]) for at in slabs] + [(at, [other for other in slabs if other != at]) for at in slabs]
    for at, askers in tracked(visits, "Surface distances", len(visits)):
        if not askers or not len(targets[at]):
            continue
        tree = KDTree(targets[at] * spacing, balanced_tree=False, compact_nodes=False)
        first, last = tree.mins[0], tree.maxes[0]
        for asker in askers:
            voxels, known = sources[asker], best[asker]
            if (
                not len(voxels)
                or max(first - voxels[-1, 0] * spacing[0], voxels[0, 0] * spacing[0] - last) > known.max()
            ):
                continue
            depths = voxels[:, 0] * spacing[0]
            unsure = np.flatnonzero(known > np.maximum(first - depths, depths - last))
            found, _ = tree.query(
                voxels[unsure] * spacing, distance_upper_bound=known.max(), workers=limits().threads
            )
            known[unsure] = np.minimum(known[unsure], found)
    return np.concatenate(best)
