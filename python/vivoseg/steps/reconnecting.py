"""Joining the pieces of a broken vessel tree. No join closes a loop."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.ndimage import maximum_filter
from scipy.spatial import KDTree

from vivoseg.core.blocks import parallel_map
from vivoseg.engines.components import Components
from vivoseg.kernels.bit_rows import dilated
from vivoseg.steps.graph import norms
from vivoseg.steps.network import trace_network

_WIDEST_TURN = np.cos(np.radians(30))


def connected(mask: np.ndarray, spacing: np.ndarray, gap: float) -> np.ndarray:
    """With a thread one voxel thick wherever two pieces are at most `gap` apart."""
    voxels, pieces = _surface(mask)
    near = _near_another_piece(voxels, pieces, np.maximum((gap + spacing.max()) // spacing, 4).astype(int))
    voxels, pieces = voxels[near], pieces[near]
    points = voxels * spacing

    def links_across(bit: int) -> np.ndarray:
        ones, zeros = (np.flatnonzero(pieces >> bit & 1 == value) for value in (1, 0))
        tree = KDTree(points[ones], balanced_tree=False)
        distances, nearest = tree.query(points[zeros], distance_upper_bound=gap + spacing.max())
        close = np.isfinite(distances)
        return np.column_stack([zeros[close], ones[nearest[close]]])

    # Any two pieces differ in some bit of their numbers, so a few searches meet every pair.
    links = parallel_map(links_across, range(int(pieces.max(initial=0)).bit_length()))
    pairs = np.concatenate([np.empty((0, 2), int), *links])
    # The gap lies between the voxels' faces, not their centres.
    steps = voxels[pairs[:, 0]] - voxels[pairs[:, 1]]
    pairs = pairs[norms(steps * spacing) * (1 - 1 / np.abs(steps).max(axis=1)) <= gap * (1 + 1e-6)]
    return _joined(mask, spacing, points[pairs], pieces[pairs], np.zeros(len(pairs)))


def _near_another_piece(voxels: np.ndarray, pieces: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Which voxels have another piece in their own cell of a coarse grid, or in one beside it."""
    cells = tuple((voxels // cell).T)
    bounds = np.full((2, *(axis.max(initial=0) + 1 for axis in cells)), np.iinfo(np.int32).min, np.int32)
    for bound, values in zip(bounds, (pieces, -pieces), strict=True):
        np.maximum.at(bound.ravel(), np.ravel_multi_index(cells, bound.shape), values.astype(np.int32))
    highest, negated_lowest = (maximum_filter(bound, 3)[cells] for bound in bounds)
    return highest > -negated_lowest


def bridged(mask: np.ndarray, spacing: np.ndarray, gap: float) -> np.ndarray:
    """With each loose end continued, at its own radius, to the nearest other piece that it points at."""
    network = trace_network(mask, spacing.tolist())
    voxels, pieces = _surface(mask)
    segments, ends = np.nonzero(network.degrees[network.ends] == 1)
    if not len(segments) or not len(voxels):
        return mask
    tips, points = network.nodes[network.ends[segments, ends]], voxels * spacing
    tree = KDTree(points, balanced_tree=False)
    own = tree.query(tips)[1]
    links, radii = [], []
    for at, (segment, end) in enumerate(zip(segments, ends, strict=True)):
        radius = np.median(network.radii[network.starts[segment] : network.starts[segment + 1]])
        near = np.array(tree.query_ball_point(tips[at], gap + radius + spacing.min()), int)
        near = near[pieces[near] != pieces[own[at]]]
        ways = points[near] - tips[at]
        ahead = -ways @ network.headings[segment, end]
        if (within := ahead > _WIDEST_TURN * norms(ways)).any():
            # Near and straight ahead: each step sideways costs as much as two onwards.
            aside = np.sqrt(np.maximum(norms(ways) ** 2 - ahead**2, 0))
            links.append((own[at], near[within][np.argmin((ahead + 2 * aside)[within])], at))
            radii.append(radius)
    starts, targets, used = np.array(links, int).reshape(-1, 3).T
    paths = np.stack([points[starts], tips[used], points[targets]], axis=1)
    return _joined(mask, spacing, paths, pieces[np.column_stack([starts, targets])], np.array(radii))


def _surface(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mask's outermost voxels, and the number of the piece that each belongs to."""
    components = Components(mask, diagonal=True)
    numbers = np.arange(len(components.sizes), dtype=np.min_scalar_type(len(components.sizes)))
    outer = mask & dilated(~mask, np.ones((3, 3, 3), bool))
    return np.argwhere(outer), np.asarray(components.painted(numbers))[outer].astype(np.int64)


def _joined(
    mask: np.ndarray, spacing: np.ndarray, paths: np.ndarray, pieces: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Draws the shortest paths first, and leaves out those between pieces that are joined by then."""
    order = np.argsort(norms(paths[:, -1] - paths[:, 0]), kind="stable")
    order = order[np.sort(np.unique(np.sort(pieces[order], axis=1), axis=0, return_index=True)[1])]
    trees, result = DisjointSet(np.unique(pieces).tolist()), mask.copy()
    for link in order:
        if trees.merge(*pieces[link].tolist()):
            corners = np.rint(paths[link] / spacing)
            reach = (radii[link] // spacing).astype(int)
            around = np.argwhere(np.ones(2 * reach + 1)) - reach
            around = around[norms(around * spacing) <= radii[link]]
            for leg, (start, end) in enumerate(zip(corners[::-1], corners[-2::-1], strict=False)):
                line = np.rint(np.linspace(start, end, int(np.abs(end - start).max()) + 1)).astype(int)
                # Only the last leg crosses the gap; any other makes sure that it is attached.
                voxels = (line[:, None] + around).reshape(-1, 3) if leg == 0 else line
                result[tuple(voxels.clip(0, np.array(mask.shape) - 1).T)] = True
    return result
