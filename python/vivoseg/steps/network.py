"""The centrelines of a mask, with their radii, to a fraction of a voxel.

The skeleton gives the connections. Each segment is then moved to the centroids of its cross-sections.
Near a junction or an end those say nothing about the segment, so there it is continued straight: to
where the axes meet, or to where the vessel ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vivoseg.core.blocks import even_ranges, parallel_map
from vivoseg.core.lazy import Volume
from vivoseg.kernels.bit_grid import BitGrid
from vivoseg.kernels.curves import SMOOTHING_SIGMA, alongside, leading, resampled, smoothed
from vivoseg.kernels.graph import contract
from vivoseg.kernels.rays import Vector
from vivoseg.kernels.sections import cross_sections
from vivoseg.kernels.vessel_ends import followed, to_the_ends
from vivoseg.steps.graph import Graph, norms, spans, starts_for
from vivoseg.steps.pruning import Skeleton, pruned_skeleton
from vivoseg.steps.solid import POINTS_PER_TASK, bit_grid, local_radii, solid

# Distances from a node, in its radii: sections are never used within the first, and if they are out of
# step with the segment's typical section not within the second.
_JUNCTION_ZONE, _TIP_ZONE, _DOUBTFUL_ZONE = 1.3, 0.8, 2.5
# A vessel that leaves the field at a slant is cut by it over up to this many radii.
_LONGEST_CUT = 12
_LONGEST_RAY = 4
# Arms of a junction spoil each other's sections while they are closer than this times their summed radii.
_TOUCHING, _BRIDGING = 1.2, 0.55
_HEADING_SAMPLES = 4
_STRAIGHT = 0.08
# Keeps a junction where the skeleton had it along any direction that its branches leave open.
_INERTIA = 0.01
# Junctions that are closer than this share of their summed radii are one crossing.
_CROSSING = 0.7
# In radii: how far from the skeleton's fork the axes may meet. They do so three radii before a 40° Y parts.
_FURTHEST_MEETING = 3


@dataclass(frozen=True)
class Network(Graph):
    """Smooth centrelines. Each segment's first and last points are its nodes."""

    radii: np.ndarray
    """The radius at each point."""
    headings: np.ndarray
    """(segments, 2, 3): the unit vector along which a segment leaves each of its nodes."""
    cut: np.ndarray
    """For each node, whether the vessel goes on beyond what is measured."""


class _Sections(NamedTuple):
    centres: np.ndarray
    radii: np.ndarray
    cut: np.ndarray


def trace_network(mask: Volume, spacing: Sequence[float], prune: float = 1.5) -> Network:
    """The network of a ZYX mask. Spurs shorter than `prune` times the local radius are left out."""
    return network_of(solid(bit_grid(mask)), spacing, prune)


def network_of(grid: BitGrid, spacing: Sequence[float], prune: float) -> Network:
    """`trace_network` of a mask that is packed and `solid`."""
    # Rounding settles ties, so they must fall alike in every unit.
    pixel = float(spacing[2])
    step_z, step_y = (round(float(step) / pixel, 9) for step in spacing[:2])
    found = _in_pixel_widths(grid, (step_z if grid.shape[0] > 1 else 1.0, step_y, 1.0), prune)
    return replace(found, points=found.points * pixel, nodes=found.nodes * pixel, radii=found.radii * pixel)


def _in_pixel_widths(grid: BitGrid, steps: Vector, prune: float) -> Network:
    skeleton = pruned_skeleton(grid, steps, prune)
    rings = (skeleton.degrees[skeleton.ends] == 2).all(axis=1)
    girths = local_radii(grid, steps, skeleton.points[skeleton.starts[:-1] + skeleton.counts // 2])
    ray_limits = _LONGEST_RAY * np.maximum(girths, skeleton.node_radii[skeleton.ends].min(axis=1)) + max(
        steps
    )

    def sections(points: np.ndarray, starts: np.ndarray) -> _Sections:
        points, tangents = smoothed(points, starts, rings)
        limits = np.repeat(ray_limits, np.diff(starts))

        def measure(part: tuple[int, int]) -> np.ndarray:
            some = slice(*part)
            return cross_sections(grid, steps, points[some], tangents[some], limits[some], part[0])

        found = np.concatenate(parallel_map(measure, even_ranges(max(len(points), 1), POINTS_PER_TASK)))
        centres, by_area, if_round = found[:, :3].copy(), found[:, 3], found[:, 4]
        radii = by_area + _level(centres, starts, steps) * (if_round - by_area)
        return _Sections(centres, np.maximum(radii, min(steps) / 2), found[:, 5] > 0)

    # The smoothing has to outreach the voxels' steps, and may reach further in a wide vessel.
    pitches = np.maximum(0.7 * girths, max(2 * min(steps), *steps)) / SMOOTHING_SIGMA
    rough, starts = _evenly_spaced(skeleton, pitches, rings)
    if grid.shape[0] > 1:
        # Hops between two slices can treble a skeleton's length, and so crowd its points.
        skeleton = replace(skeleton, points=smoothed(rough, starts, rings)[0], starts=starts)
        rough, starts = _evenly_spaced(skeleton, pitches, rings)
    first = sections(rough, starts)
    firsts, counts, crowded = _trusted(skeleton, starts, rough, first, girths, steps)
    core, starts = spans(firsts, counts), starts_for(counts)

    # A lone point has no tangent of its own, so it keeps its first section.
    second = sections(first.centres.take(core, axis=0), starts)
    short = np.repeat(counts < 3, counts)
    second.centres[short], second.radii[short] = first.centres[core[short]], first.radii[core[short]]
    doubted = np.repeat(crowded, counts)
    second.centres[doubted] = rough[core[doubted]]
    second.radii[doubted] = np.minimum(first.radii[core[doubted]], np.repeat(girths, counts)[doubted])
    inner = Graph(smoothed(second.centres, starts, rings)[0], starts, skeleton.ends, skeleton.nodes)
    # A fork that lies near the wall finds too small a radius.
    junction_radii = skeleton.node_radii.copy()
    np.maximum.at(junction_radii, skeleton.ends, girths[:, None])
    return _completed(
        grid, steps, *_with_crossings_fused(inner, second.radii, junction_radii), junction_radii
    )


def _evenly_spaced(graph: Graph, pitches: np.ndarray, rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """New points along each segment, at most its pitch apart, and their `starts`."""
    starts = starts_for(np.ceil(graph.lengths / pitches).astype(np.int64).clip(np.where(rings, 8, 2)) + 1)
    return resampled(graph.points, graph.starts, graph.lengths, starts), starts


def _level(points: np.ndarray, starts: np.ndarray, spacing: Vector) -> np.ndarray:
    """At each point, from 1 if its segment stays at one depth to 0 if it climbs a whole slice.

    Slices cut a level vessel too large or too small all the way along. On a climbing one that evens out,
    and the area of its sections is right whatever their shape.
    """
    depths, firsts = points[:, np.argmax(spacing)], starts[:-1]
    climbs = (np.maximum.reduceat(depths, firsts) - np.minimum.reduceat(depths, firsts)) / max(spacing)
    return np.repeat((3 * (1 - climbs)).clip(0, 1), np.diff(starts))


def _trusted(
    skeleton: Skeleton,
    starts: np.ndarray,
    points: np.ndarray,
    found: _Sections,
    girths: np.ndarray,
    spacing: Vector,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first and the number of each segment's trusted points, and whether others stand in for them."""
    counts = np.diff(starts)
    degrees, node_radii = skeleton.degrees[skeleton.ends], skeleton.node_radii[skeleton.ends]
    segment = np.repeat(np.arange(len(counts)), counts)
    by_size = np.argsort(segment + found.radii / (1 + found.radii))
    typical = found.radii[by_size[starts[:-1] + (counts - 1) // 2]]
    odd = np.abs(found.radii / typical[segment] - 1) > 0.2
    scales = np.where(degrees > 2, node_radii, typical[:, None])
    # A tip that is much thinner than its vessel has strayed into a corner.
    zones = np.where(degrees > 2, _JUNCTION_ZONE, _TIP_ZONE + 2 * (1 - node_radii / scales).clip(0))
    flags = np.empty((2, len(points)), bool)
    for side in range(2):
        away = norms(points - np.repeat(skeleton.nodes[skeleton.ends[:, side]], counts, axis=0))
        reach = np.where(odd, _DOUBTFUL_ZONE, np.repeat(zones[:, side], counts))
        flags[side] = away < reach * np.repeat(scales[:, side], counts)
    forks = np.flatnonzero(degrees > 2)
    owners, others = skeleton.pairs_at_nodes(forks)
    pairs = np.column_stack([forks[owners], others])
    touching = np.minimum(typical, girths)[pairs // 2].sum(axis=1) * _TOUCHING
    # Voxels bridge a narrow gap, and long ones a wider.
    touching += _BRIDGING * (max(spacing) - min(spacing) / 2)
    fewest = leading(flags, starts) * (degrees != 2)
    skipped = np.maximum(fewest, alongside(points, starts, pairs, touching).reshape(-1, 2))
    clipped = leading(flags | found.cut, starts)
    pitches = skeleton.lengths / (counts - 1)
    leaving = (degrees == 1) & (clipped * pitches[:, None] < _LONGEST_CUT * typical[:, None])
    leaving &= (clipped.sum(axis=1) + 3 <= counts)[:, None]
    skipped = np.where(leaving, np.maximum(clipped, skipped), skipped) * (degrees != 2)

    crowded = skipped.sum(axis=1) >= counts
    skipped[crowded] = fewest[crowded]
    kept = counts - skipped.sum(axis=1)
    # If even then no point is left, take one as far from the junctions as may be.
    weights = np.where(degrees > 2, node_radii, 0.3 * node_radii)
    stand_in = np.rint((counts - 1) * weights[:, 0] / weights.sum(axis=1)).astype(np.int64)
    return starts[:-1] + np.where(kept < 1, stand_in, skipped[:, 0]), np.maximum(kept, 1), crowded


def _outermost(inner: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For both ends of each segment: the last trusted point, one further in, and the heading inwards."""
    outer = np.column_stack([inner.starts[:-1], inner.starts[1:] - 1])
    deeper = outer + np.minimum(inner.counts - 1, _HEADING_SAMPLES)[:, None] * (1, -1)
    # Where the vessel is straight, a longer stretch gives a steadier heading.
    half = np.minimum((inner.counts - 1) // 2, _HEADING_SAMPLES + 2)[:, None] * (1, -1)
    first, middle, last = (inner.points[outer + part * half] for part in range(3))
    straight = norms(first + last - 2 * middle) < _STRAIGHT * norms(last - first)
    deeper = np.where(straight, outer + 2 * half, deeper)
    headings = inner.points[deeper] - first
    short = inner.counts < 3
    headings[short] = inner.nodes[inner.ends[short, ::-1]] - inner.nodes[inner.ends[short]]
    return outer, deeper, headings / np.maximum(norms(headings), 1e-12)[..., None]


def _with_crossings_fused(
    inner: Graph, radii: np.ndarray, node_radii: np.ndarray
) -> tuple[Graph, np.ndarray]:
    """At a slanted crossing the skeleton forks twice, far apart, but all four axes meet in one place."""
    meetings = _meeting_points(inner, node_radii)
    gaps = norms(meetings[inner.ends[:, 0]] - meetings[inner.ends[:, 1]])
    sizes = node_radii[inner.ends].sum(axis=1)
    forks = (inner.degrees[inner.ends] > 2).all(axis=1)
    links = np.flatnonzero(forks & (gaps < _CROSSING * sizes) & (inner.lengths < _FURTHEST_MEETING * sizes))
    links = links[np.argsort(gaps[links], kind="stable")]
    roots, used = contract(inner.ends[links], meetings, node_radii, np.zeros(len(meetings)), _CROSSING)
    kept = np.ones(len(gaps), bool)
    kept[links[used]] = False
    nodes, fused = inner.nodes.copy(), roots[inner.ends[~kept, 0]]
    nodes[fused] = meetings[fused]
    merged = replace(inner, ends=roots[inner.ends], nodes=nodes).with_segments(kept)
    return merged, radii[np.repeat(kept, inner.counts)]


def _completed(
    grid: BitGrid, spacing: Vector, inner: Graph, radii: np.ndarray, node_radii: np.ndarray
) -> Network:
    """The network in which the trusted parts of the segments are continued to their nodes."""
    outer, deeper, headings = _outermost(inner)
    anchors, degrees = inner.points[outer], inner.degrees[inner.ends]
    nodes, cut = _meeting_points(inner, node_radii), np.zeros(len(inner.nodes), bool)
    astray = ~grid.holds(np.rint(nodes / spacing).astype(np.int64))
    nodes[astray] = inner.nodes[astray]
    tips = degrees == 1
    stretch, sums = np.sort([outer[tips], deeper[tips]], axis=0), np.append(0, np.cumsum(radii))
    tip_radii = (sums[stretch[1] + 1] - sums[stretch[0]]) / (stretch[1] + 1 - stretch[0])
    last, onwards = anchors[tips], -headings[tips]
    # A stub's heading and radius are too unsure to steer by.
    long = stretch[1] - stretch[0] >= _HEADING_SAMPLES
    last[long], onwards[long] = followed(grid, spacing, last[long], onwards[long], tip_radii[long])
    further, cut[inner.ends[tips]] = to_the_ends(grid, spacing, last, onwards, tip_radii)
    nodes[inner.ends[tips]] = last + further[:, None] * onwards
    margins = np.minimum(nodes, np.subtract(grid.shape, 1) * spacing - nodes) + np.divide(spacing, 2)
    cut[inner.ends[tips]] |= (
        margins[inner.ends[tips], int(grid.shape[0] == 1) :].min(axis=1) < 0.8 * tip_radii
    )
    nodes[inner.ends[degrees == 2]] = anchors[degrees == 2]

    # A node may have moved past the first points of a segment. A ring keeps them, or it could vanish.
    passed = np.empty((2, len(inner.points)), bool)
    for side in range(2):
        heading, node = headings[:, side], nodes[inner.ends[:, side]]
        along = np.einsum("ij,ij->i", inner.points, np.repeat(heading, inner.counts, axis=0))
        passed[side] = along < np.repeat(np.einsum("ij,ij->i", node, heading), inner.counts)
    skipped = np.minimum(leading(passed, inner.starts), inner.counts[:, None] - 1)
    skipped[inner.ends[:, 0] == inner.ends[:, 1]] = 0
    counts = np.maximum(inner.counts - skipped.sum(axis=1), 0) + 2
    starts, firsts = starts_for(counts), inner.starts[:-1] + skipped[:, 0]
    source = spans(firsts - 1, counts)
    source[starts[:-1]], source[starts[1:] - 1] = firsts, inner.starts[1:] - 1 - skipped[:, 1]
    points = inner.points.take(source, axis=0)
    points[starts[:-1]], points[starts[1:] - 1] = nodes[inner.ends[:, 0]], nodes[inner.ends[:, 1]]

    used = inner.degrees > 0
    ends = (np.cumsum(used) - 1)[inner.ends]
    return Network(points, starts, ends, nodes[used], radii[source], headings, cut[used])


def _meeting_points(inner: Graph, node_radii: np.ndarray) -> np.ndarray:
    """The nodes, with each junction at the point nearest to the axes of its branches, by least squares."""
    outer, _, headings = _outermost(inner)
    forks, junctions = inner.degrees[inner.ends] > 2, inner.degrees > 2
    node_of, headings = inner.ends[forks], headings[forks]
    weights = np.where(inner.counts < 3, 0.1, 1.0)[np.nonzero(forks)[0]]
    across = weights[:, None, None] * (np.eye(3) - headings[:, :, None] * headings[:, None, :])
    pulls = np.einsum("nij,nj->ni", across, inner.points[outer[forks]] - inner.nodes[node_of])
    terms = np.column_stack([across.reshape(-1, 9), pulls])
    sums = np.column_stack([np.bincount(node_of, term, len(junctions)) for term in terms.T])[junctions]
    shifts = np.linalg.solve(sums[:, :9].reshape(-1, 3, 3) + _INERTIA * np.eye(3), sums[:, 9:, None])[..., 0]
    nodes = inner.nodes.copy()
    nodes[junctions] += (
        shifts / np.maximum(norms(shifts) / (_FURTHEST_MEETING * node_radii[junctions]), 1)[:, None]
    )
    return nodes
