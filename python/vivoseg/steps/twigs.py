"""Pruning a mask by its skeleton."""

import numpy as np
from scipy.spatial import KDTree

from vivoseg.core.resources import limits
from vivoseg.engines.components import Components
from vivoseg.steps.network import trace_network


def pruned(mask: np.ndarray, spacing: np.ndarray, length: float) -> np.ndarray:
    """Without the end branches and lone pieces that are shorter than `length`. Parents keep their width."""
    network = trace_network(mask, spacing.tolist(), prune=0.5)
    tips = network.degrees[network.ends] == 1
    leaves_field = network.cut[network.ends].any(axis=1)
    false = np.repeat(tips.any(axis=1) & ~leaves_field & (network.lengths < length), network.counts)
    if false.all():
        return np.zeros_like(mask)
    voxels = np.argwhere(mask)
    places, workers = voxels * spacing, limits().threads
    to_kept, nearest = KDTree(network.points[~false], balanced_tree=False).query(places, workers=workers)
    to_twig = KDTree(network.points[false]).query(places, distance_upper_bound=2 * length, workers=workers)[0]
    removed = (to_twig < to_kept) & (to_kept > network.radii[~false][nearest] + spacing.min() / 2)
    result = mask.copy()
    result[tuple(voxels[removed].T)] = False
    # Specks have no centreline at all.
    cores = np.zeros_like(mask)
    cores[tuple(voxels[to_kept <= np.maximum(network.radii[~false][nearest], spacing.max())].T)] = True
    pieces = Components(result, diagonal=True)
    return np.asarray(pieces.painted(pieces.sums(cores) > 0))
