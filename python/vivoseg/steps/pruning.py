"""From a skeleton's voxels to a graph without spurs, in which a junction is one node."""

from dataclasses import dataclass, replace

import numpy as np

from vivoseg.core.progress import check_cancelled
from vivoseg.kernels.bit_grid import BitGrid
from vivoseg.kernels.graph import clearances, contract, trace_paths
from vivoseg.kernels.rays import Vector
from vivoseg.kernels.vessel_ends import to_the_ends
from vivoseg.steps.graph import Graph, norms, spans, starts_for
from vivoseg.steps.skeleton import thinned
from vivoseg.steps.solid import local_radii, to_the_wall

# A branch this many times the pruning limit long is kept, however close to its neighbour it runs.
_LONGEST_SPUR = 2.5
# Forks are one junction if they lie within this many radii of its middle.
_FUSING_REACH = 0.8
# In a vessel whose skeleton lies more voxels deep than this, a passage one voxel wide stands out.
_WIDE_SIDE = 1.5


@dataclass(frozen=True)
class Skeleton(Graph):
    """A graph whose points are voxels."""

    node_radii: np.ndarray
    spreads: np.ndarray
    """For each node, how far away the forks were that it stands for."""


def pruned_skeleton(grid: BitGrid, spacing: Vector, prune: float) -> Skeleton:
    """The graph of the mask, without what stays within `prune` times the radius of its parent vessel."""
    skeleton = _traced(grid, spacing)
    forks = (skeleton.degrees[skeleton.ends] > 2).all(axis=1)
    skeleton = _contracted(skeleton, forks & (skeleton.counts == 2), np.inf)
    while True:
        check_cancelled()
        false = _spurs(skeleton, prune, grid, spacing) | _knots(skeleton, prune, max(spacing))
        if not false.any() and grid.shape[0] > 1:
            false = _contacts(skeleton, grid, spacing)
        if false.any():
            skeleton = skeleton.with_segments(~false).joined()
            continue
        # Where vessels cross, the skeleton forks twice, and the balls that fit at the forks overlap.
        forks = (skeleton.degrees[skeleton.ends] > 2).all(axis=1)
        short = forks & (skeleton.lengths < skeleton.node_radii[skeleton.ends].sum(axis=1))
        fused = _contracted(skeleton, short, _FUSING_REACH) if short.any() else skeleton
        if len(fused.ends) == len(skeleton.ends):
            return skeleton
        skeleton = fused


def _traced(grid: BitGrid, spacing: Vector) -> Skeleton:
    bits, positions = thinned(grid, spacing)
    path, starts = trace_paths(bits, grid.strides, positions, np.zeros(len(bits), np.uint8))
    found, ends = np.unique(np.column_stack([path[starts[:-1]], path[starts[1:] - 1]]), return_inverse=True)
    nodes = grid.voxels(found) * np.array(spacing)
    points = grid.voxels(path) * np.array(spacing)
    return Skeleton(
        points, starts, ends.reshape(-1, 2), nodes, local_radii(grid, spacing, nodes), np.zeros(len(nodes))
    )


def _contracted(skeleton: Skeleton, chosen: np.ndarray, reach: float) -> Skeleton:
    links = np.flatnonzero(chosen)
    links = links[np.argsort(skeleton.lengths[links], kind="stable")]
    nodes, spreads = skeleton.nodes.copy(), skeleton.spreads.copy()
    roots, used = contract(skeleton.ends[links], nodes, skeleton.node_radii, spreads, reach)
    kept = np.ones(len(chosen), bool)
    kept[links[used]] = False
    return (
        replace(skeleton, ends=roots[skeleton.ends], nodes=nodes, spreads=spreads)
        .with_segments(kept)
        .joined()
    )


def _spurs(skeleton: Skeleton, prune: float, grid: BitGrid, spacing: Vector) -> np.ndarray:
    """Twigs whose tip is close to a longer neighbour, and the lone stubs that blobs thin to."""
    tips = skeleton.degrees[skeleton.ends] == 1
    # The wall is known to half a voxel, and a voxel's size depends on the direction.
    chords = skeleton.nodes[skeleton.ends[:, 0]] - skeleton.nodes[skeleton.ends[:, 1]]
    voxels = norms(chords * spacing) / np.maximum(skeleton.chords, 1e-12)
    limits = prune * (skeleton.node_radii[skeleton.ends] + voxels[:, None] / 2)
    short = skeleton.lengths[:, None] < _LONGEST_SPUR * limits
    unseen = _worn_off(skeleton, tips & short.any(axis=1, keepdims=True), grid, spacing)
    false = tips.all(axis=1) & (skeleton.lengths + unseen.sum(axis=1) < limits.max(axis=1))
    roots = np.flatnonzero(~tips & tips[:, ::-1] & short)
    twigs, node_of = roots // 2, skeleton.ends.ravel()
    tip_points = skeleton.nodes[node_of[roots ^ 1]]
    nearest = norms(tip_points - skeleton.nodes[node_of[roots]])
    owners, others = skeleton.pairs_at_nodes(roots)
    longer = skeleton.lengths[others // 2] > skeleton.lengths[twigs[owners]]
    clearances(
        skeleton.points, skeleton.starts, tip_points, np.column_stack([owners, others // 2])[longer], nearest
    )
    false[twigs] = nearest + unseen.ravel()[roots ^ 1] < limits.ravel()[roots]
    return false


def _worn_off(skeleton: Skeleton, tips: np.ndarray, grid: BitGrid, spacing: Vector) -> np.ndarray:
    """The length that thinning took from these ends: much of a wide branch, little of a spur at the wall."""
    points, roots = skeleton.nodes[skeleton.ends[tips]], skeleton.ends[:, ::-1][tips]
    depths = to_the_wall(grid, spacing, points).min(axis=1)
    # The radius found at a fork can be twice that of its widest arm.
    wide = np.flatnonzero(depths > skeleton.node_radii[roots] / 3)
    further, leaves = to_the_ends(
        grid, spacing, points[wide], (points - skeleton.nodes[roots])[wide], depths[wide]
    )
    lengths = depths / 2
    lengths[wide] = np.where(leaves & (further < 2 * depths[wide]), further, lengths[wide])
    worn = np.zeros(tips.shape)
    worn[tips] = lengths
    return worn


def _knots(skeleton: Skeleton, prune: float, voxel: float) -> np.ndarray:
    """Loops that hardly leave their node: a pinhole, or a bridge on a rough wall."""
    node = skeleton.ends[:, 0]
    far_side = skeleton.points[skeleton.starts[:-1] + skeleton.counts // 2]
    limits = np.maximum(prune * (skeleton.node_radii[node] + voxel), 1.8 * voxel)
    close = norms(far_side - skeleton.nodes[node]) < limits
    return (node == skeleton.ends[:, 1]) & close & (skeleton.lengths < 2 * _LONGEST_SPUR * limits)


def _contacts(skeleton: Skeleton, grid: BitGrid, spacing: Vector) -> np.ndarray:
    """Where vessels graze each other just after parting: the shallowest side of a loop of two or three."""
    node_of, ends = skeleton.ends.ravel(), skeleton.ends
    touching = 2 * skeleton.node_radii[ends].max(axis=1) + max(spacing)
    short = (skeleton.lengths < 2 * touching) & (ends[:, 0] != ends[:, 1])
    close = np.minimum(skeleton.chords, skeleton.lengths) < touching
    rungs = np.flatnonzero(short & close & (skeleton.degrees[ends] > 2).all(axis=1))
    owners, seconds = skeleton.pairs_at_nodes(2 * rungs)
    onwards, thirds = skeleton.pairs_at_nodes(seconds ^ 1)
    # A loop of two is listed with its second side twice.
    onwards, thirds = np.append(onwards, np.arange(len(seconds))), np.append(thirds, seconds)
    sides = np.column_stack([rungs[owners[onwards]], seconds[onwards] // 2, thirds // 2])
    sides = sides[(node_of[thirds ^ 1] == ends[sides[:, 0], 1]) & short[sides].all(axis=1)]
    false = np.zeros(len(ends), bool)
    if len(sides):
        counts = skeleton.counts[sides.ravel()]
        points, firsts = (
            skeleton.points[spans(skeleton.starts[sides.ravel()], counts)],
            starts_for(counts)[:-1],
        )
        depths = to_the_wall(grid, spacing, points).min(axis=1) / min(spacing)
        means = (np.add.reduceat(depths, firsts) / counts).reshape(-1, 3)
        grazing = np.minimum.reduceat(depths, firsts)[::3] < 1
        # Two ways between forks that lie in one ball go round nothing, however deep they are.
        grazing |= (sides[:, 1] == sides[:, 2]) & (2 * skeleton.chords < touching)[sides[:, 0]]
        false[sides[grazing & (means[:, 1:].min(axis=1) > np.maximum(means[:, 0], _WIDE_SIDE)), 0]] = True
    return false
