"""Vessels given as curves, put on a grid of voxels. The centre of the first voxel is the origin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vivoseg.kernels.capsules import draw_tube
from vivoseg.validation.simulation import Profile

WALL_UM = 2.0
HOLLOW_FROM_UM = 9.0
# The width of a blurred vessel's edge, as a share of its radius.
_SOFTNESS = 0.35


class Vessel(NamedTuple):
    points: np.ndarray
    radius: float

    @property
    def along(self) -> np.ndarray:
        """The length up to each point."""
        return np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(self.points, axis=0), axis=1))])


class Drawing(NamedTuple):
    outside: np.ndarray
    """The distance beyond the nearest vessel's surface; negative inside, and capped far away."""
    nearest: np.ndarray
    """That vessel's number, from 1."""
    radii: np.ndarray
    """The radius for each number."""


def drawn(vessels: Sequence[Vessel], shape: Sequence[int], spacing: Sequence[float]) -> Drawing:
    radii = np.array([0, *(vessel.radius for vessel in vessels)], np.float32)
    outside = np.full(shape, radii.max() + 2 * max(spacing), np.float32)
    nearest = np.zeros(shape, np.min_scalar_type(max(len(vessels), 256)))
    # A plane is drawn as a volume of one slice.
    sides, steps = np.array([1, *shape][-3:]), np.array([1, *spacing][-3:], float)
    for number, (points, radius) in enumerate(vessels, 1):
        places = np.zeros((len(points), 3))
        places[:, -len(shape) :] = points
        boxes = _corners(places[:-1], places[1:], radius + max(radius, 2 * max(spacing)), sides, steps)
        draw_tube(
            places, np.float32(radius), number, boxes, steps, outside.reshape(sides), nearest.reshape(sides)
        )
    return Drawing(outside, nearest, radii)


def _corners(
    start: np.ndarray, end: np.ndarray, reach: float, shape: ArrayLike, spacing: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    low = np.ceil((np.minimum(start, end) - reach) / spacing).clip(0, shape).astype(int)
    return low, np.ceil((np.maximum(start, end) + reach) / spacing).clip(low, shape).astype(int)


def box_around(
    start: np.ndarray, end: np.ndarray, reach: float, shape: Sequence[int], spacing: Sequence[float]
) -> tuple[tuple[slice, ...], list[np.ndarray]]:
    """The voxels within `reach` of two points, and their offsets from the first along each axis."""
    box = tuple(map(slice, *_corners(start, end, reach, shape, spacing)))
    grids = zip(np.ogrid[box], spacing, start, strict=True)
    return box, [(index * step - origin).astype(np.float32) for index, step, origin in grids]


def dye(drawing: Drawing, profile: Profile, spacing: Sequence[float]) -> np.ndarray:
    """How much of each voxel glows, from 0 to 1. Every profile is at half its height on the true edge."""
    from scipy.special import ndtr

    outside, radius = drawing.outside, drawing.radii[drawing.nearest]
    if profile == "blurred":
        return ndtr(-outside / np.maximum(_SOFTNESS * radius, 1e-3))
    # The extent of a voxel across the surface, which is greater where the surface faces along Z.
    extent = np.sqrt(sum(slope**2 for slope in np.gradient(outside))).clip(min(spacing), max(spacing))
    filled = (0.5 - outside / extent).clip(0, 1)
    if profile == "filled":
        return filled
    lumen = (0.5 - (outside + WALL_UM) / extent).clip(0, 1)
    return filled - (lumen if profile == "hollow" else lumen * (2 * radius >= HOLLOW_FROM_UM))


def centreline_radii(vessels: Sequence[Vessel], shape: Sequence[int], spacing: Sequence[float]) -> np.ndarray:
    """The radius in each voxel that a vessel's axis runs through."""
    radii = np.zeros(shape, np.float32)
    for points, radius in sorted(vessels, key=lambda vessel: vessel.radius):
        voxels = _lines_between(np.rint(points / spacing))
        radii[tuple(voxels[((voxels >= 0) & (voxels < shape)).all(axis=1)].T)] = radius
    return radii


def _lines_between(corners: np.ndarray) -> np.ndarray:
    """The voxels on straight lines from each corner to the next."""
    ways = np.diff(corners, axis=0)
    counts = np.abs(ways).max(axis=1).astype(int)
    pieces = np.repeat(np.arange(len(ways)), counts)
    taken = (np.arange(len(pieces)) - (np.cumsum(counts) - counts)[pieces])[:, None]
    between = corners[pieces] + ways[pieces] * taken / counts[pieces, None]
    return np.rint(np.vstack([between, corners[-1]])).astype(int)
