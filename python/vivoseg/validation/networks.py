"""A branching tree of vessels that fills the field without touching itself."""

import numpy as np

from vivoseg.core.errors import UsageError
from vivoseg.validation.simulation import Phantom, Settings
from vivoseg.validation.vessel_drawing import Vessel
from vivoseg.validation.vessel_imaging import field_of, imaged, vessel_defaults

DEFAULTS = vessel_defaults(shape=(48, 256, 256), spacing=(2.0, 1.0, 1.0), diameters=(5, 25))

# Nodes are this many of the largest diameter apart. In a plane, vessels cannot pass over each other.
_NODE_DISTANCE = {2: 1.7, 3: 1.4}
# How much a short way back to the root counts against a short new branch.
_DIRECTNESS = 0.45
# The cosines of the sharpest turn from a parent, and of the narrowest fork.
_SHARPEST_TURN, _NARROWEST_FORK = -0.1, 0.55
_STEPS_PER_EDGE = 6


def simulate(settings: Settings) -> Phantom:
    assert settings.diameters
    thinnest, thickest = min(settings.diameters), max(settings.diameters)
    random, field = np.random.default_rng(settings.seed), field_of(settings)
    distance = _NODE_DISTANCE[len(field)] * thickest
    if min(field[-2:]) < 1.5 * distance:
        raise UsageError(
            f"A network with vessels of {thickest:g} µm needs a field of {1.5 * distance:.0f} µm or more; "
            "give a larger shape or spacing, or smaller diameters."
        )
    if thickest < (pixel := field[-1] / (settings.shape[-1] - 1)) / 2:
        raise UsageError(
            f"Vessels of {thickest:g} µm cannot be seen in pixels of {pixel:g} µm; "
            "give larger diameters or a smaller spacing."
        )
    nodes = _scattered(field, distance, thickest, random)
    children = _grown(nodes, distance)
    flow = _flows(children, random)
    # As in Murray's law, the diameter is a power of the flow.
    share = np.log(flow / flow.min()) / (np.log(flow.max() / flow.min()) or 1)
    radii = thinnest / 2 * (thickest / thinnest) ** share
    phantom = imaged(_vessels(nodes, children, radii), settings)
    phantom.summary["true_branch_points"] = sum(len(own) == 2 for own in children.values())
    return phantom


def _scattered(
    field: np.ndarray, distance: float, thickest: float, random: np.random.Generator
) -> np.ndarray:
    """Random nodes at least `distance` apart. The first two are the trunk, which enters from the left."""
    from scipy.spatial import KDTree

    margin = np.minimum(0.55 * thickest, field / 2)
    trunk = np.array([field / 2, field / 2])
    trunk[:, -1] = (0, distance)
    count = 40 * int(np.prod(np.ceil(field / distance)))
    points = np.vstack([trunk, random.uniform(margin, field - margin, (count, len(field)))])
    tree, free, kept = KDTree(points), np.ones(len(points), bool), []
    for index, point in enumerate(points):
        if free[index]:
            kept.append(index)
            free[tree.query_ball_point(point, 0.999 * distance)] = False
    return points[kept]


def _grown(nodes: np.ndarray, distance: float) -> dict[int, list[int]]:
    """Each node's children, with parents first. The cheapest branch that is allowed is always added next."""
    import heapq

    from scipy.spatial import KDTree

    tree = KDTree(nodes)
    children: dict[int, list[int]] = {0: []}
    heading: dict[int, np.ndarray] = {}
    offers = [(0.0, distance, 0, 1)]
    middles = np.full(nodes.shape, np.inf)
    while offers:
        _, way, parent, node = heapq.heappop(offers)
        direction, middle = _unit(nodes[node] - nodes[parent]), (nodes[node] + nodes[parent]) / 2
        if node in children or len(children[parent]) == 2:
            continue
        narrow = any(heading[other] @ direction > _NARROWEST_FORK for other in children[parent])
        if narrow or np.linalg.norm(middles - middle, axis=1).min() < 0.45 * distance:
            continue
        children[parent].append(node)
        children[node], heading[node], middles[node] = [], direction, middle
        for other in tree.query_ball_point(nodes[node], 2 * distance):
            step = nodes[other] - nodes[node]
            length = float(np.linalg.norm(step))
            if other in children or _unit(step) @ direction < _SHARPEST_TURN:
                continue
            # Gabriel's rule: no third node in the ball that the branch spans.
            if not tree.query_ball_point(nodes[node] + step / 2, 0.499 * length):
                heapq.heappush(offers, (length + _DIRECTNESS * way, way + length, node, other))
    return children


def _flows(children: dict[int, list[int]], random: np.random.Generator) -> np.ndarray:
    """What each node passes on to the tips beyond it."""
    flow = np.full(max(children) + 1, np.nan)
    for node in reversed(children):
        flow[node] = flow[children[node]].sum() or random.uniform(1, 2)
    return np.nan_to_num(flow, nan=flow[0])


def _vessels(nodes: np.ndarray, children: dict[int, list[int]], radii: np.ndarray) -> list[Vessel]:
    """One smooth curve from each fork to the next fork or tip."""
    from scipy.interpolate import CubicHermiteSpline

    vessels, starts = [], [(0, 1, _unit(nodes[1] - nodes[0]))]
    while starts:
        fork, first, arriving = starts.pop()
        chain = [fork, first]
        while len(children[chain[-1]]) == 1:
            chain += children[chain[-1]]
        steps = np.diff(nodes[chain], axis=0)
        onward = [_unit(nodes[child] - nodes[chain[-1]]) * radii[child] for child in children[chain[-1]]]
        directions = [*map(_unit, steps), _unit(sum(onward, 0.5 * radii[first] * _unit(steps[-1])))]
        # The nearer a branch is to its parent's size, the more it keeps its parent's course.
        before = [0.5 * (radii[first] / radii[fork]) ** 2 * arriving, *directions[:-1]]
        tangents = [_unit(a + b) for a, b in zip(before, directions, strict=True)]
        along = np.concatenate([[0], np.cumsum(np.linalg.norm(steps, axis=1))])
        curve = CubicHermiteSpline(along, nodes[chain], tangents)
        vessels.append(
            Vessel(curve(np.linspace(0, along[-1], _STEPS_PER_EDGE * len(steps) + 1)), radii[first])
        )
        starts += [(chain[-1], child, tangents[-1]) for child in children[chain[-1]]]
    return vessels


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
