"""Intensity profiles along lines, and the width of the vessel in one."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from vivoseg.core.roi import Roi
from vivoseg.steps.extrema import quick_median, turning_points

SAMPLES_PER_PIXEL = 4
# The dimmer wall of a lopsided vessel must reach this share of the brighter one.
_FAINTEST_WALL = 0.15
# An edge has ended where its slope has fallen to this share of the steepest.
_LEVELLED = 0.25


class Profile(NamedTuple):
    positions: np.ndarray
    values: np.ndarray
    noise: float


class Edge(NamedTuple):
    position: float
    level: float


class Width(NamedTuple):
    left: Edge
    right: Edge
    peaks: int

    @property
    def length(self) -> float:
        return self.right.position - self.left.position


def profile_along(plane: np.ndarray, line: Roi, spacing: tuple[float, ...]) -> Profile | None:
    """The mean across the line's width, at positions in real units. None if the line misses the plane."""
    corners = line.outlines[0][:, ::-1] * spacing
    along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))])
    count = round(along[-1] / min(spacing) * SAMPLES_PER_PIXEL) + 1
    positions = np.linspace(0, along[-1], count)
    steps = np.array(spacing)[:, None]
    points = np.array([np.interp(positions, along, axis) for axis in corners.T]) / steps
    within = ((points >= -0.5) & (points <= np.array(plane.shape)[:, None] - 0.5)).all(axis=0)
    if within.sum() < 2 * SAMPLES_PER_PIXEL:
        return None
    lanes = max(round(line.line_width), 1)
    grid = points[:, within, None]
    if lanes > 1:
        # At right angles in the specimen, which with oblong pixels is not so on the screen.
        across = np.gradient(points * steps, axis=1)[::-1] * [[1], [-1]] / steps
        across /= np.linalg.norm(across, axis=0).clip(1e-12)
        grid = grid + across[:, within, None] * (np.arange(lanes) - (lanes - 1) / 2)
    values = ndimage.map_coordinates(plane, grid, output=float, order=1, mode="nearest").mean(axis=1)
    low, high = (grid.min(axis=(1, 2)) - 5).clip(0).astype(int), (grid.max(axis=(1, 2)) + 6).astype(int)
    return Profile(positions[within], values, _noise(plane[tuple(map(slice, low, high))]) / np.sqrt(lanes))


def _noise(patch: np.ndarray) -> float:
    """From second differences along both axes, in which edges and slopes all but cancel."""
    known = np.where(np.isfinite(patch), patch.astype(float), np.nan)
    down = known[2:] - 2 * known[1:-1] + known[:-2]
    differences = down[:, 2:] - 2 * down[:, 1:-1] + down[:, :-2]
    differences = differences[~np.isnan(differences)]
    return quick_median(np.abs(differences)) / (6 * 0.6745) if differences.size else 0.0


def full_width(profile: Profile) -> Width | None:
    """The full width at half maximum of a bright vessel, or None if either edge is missing.

    Each edge is found from its own end of the line, halfway between the background there and the first
    peak or shoulder. So a dark lumen, a dimmer wall and a sloping background do not shift it.
    """
    span = float(np.ptp(profile.values))
    if not span:
        return None
    # In pixels. A clean profile is left as it is, since smoothing widens a thin vessel.
    sigma = min(10 * profile.noise / span, 2.0)
    values = ndimage.gaussian_filter1d(profile.values, max(sigma * SAMPLES_PER_PIXEL, 0.01))
    noise = profile.noise / math.sqrt(1 + 2 * math.sqrt(math.pi) * sigma)
    span = float(values.max() - values.min())
    least = max(_FAINTEST_WALL * span, 5 * noise)
    # The slope over one pixel.
    slope = ndimage.uniform_filter1d(np.gradient(values), SAMPLES_PER_PIXEL + 1) * SAMPLES_PER_PIXEL
    # Beside a clear vessel, a bump of noise must not pass for a dim wall. The first samples say little.
    counts = np.arange(1, len(values) + 1)
    doubt = min(max(0.4 * span, 3.5 * noise), 5.5 * noise) * np.sqrt(1 + 2 * SAMPLES_PER_PIXEL / counts)
    left = _first_edge(profile.positions, values, slope, doubt, noise, least)
    right = _first_edge(profile.positions[::-1], values[::-1], -slope[::-1], doubt, noise, least)
    if not left or not right or left.position >= right.position:
        return None
    turns = values[turning_points(values, least)]
    return Width(left, right, max(int(np.count_nonzero(turns[1:-1] > turns[2:])), 1))


def _first_edge(
    positions: np.ndarray,
    values: np.ndarray,
    slope: np.ndarray,
    doubt: np.ndarray,
    noise: float,
    least: float,
) -> Edge | None:
    lowest = np.minimum.accumulate(values)
    risen = values - lowest > least
    clear = risen & (values - values.cumsum() / np.arange(1, len(values) + 1) > doubt)
    if not clear[onset := int(clear.argmax())]:
        return None
    tolerance = max(4 * noise, 0.05 * least)
    flat = np.flatnonzero(values[:onset] <= lowest[onset] + tolerance)
    background = quick_median(values[flat])

    # The top is where the profile turns down or, after a clear edge, levels off.
    inner, slope = values[onset:], slope[onset:]
    steepest = np.maximum.accumulate(slope)
    turned = np.maximum.accumulate(inner) - inner > tolerance
    levelled = (
        (slope < _LEVELLED * steepest) & (steepest > 4 * noise) & (np.concatenate([slope[1:], [0]]) >= slope)
    )
    ends = np.flatnonzero(turned | levelled)
    if not ends.size:
        return None
    top = onset + int(inner[: ends[0] + 1].argmax())
    starts_on_flank = values[SAMPLES_PER_PIXEL] - values[0] > max(_LEVELLED * steepest[ends[0]], 3 * noise)
    if starts_on_flank and flat[-1] < 2 * SAMPLES_PER_PIXEL:
        return None
    # On a broad top, the highest sample is raised by noise.
    summit = inner[: ends[0] + 1]
    level = (background + summit[summit >= values[top] - 3 * noise].mean()) / 2
    below = int(np.flatnonzero(values[:top] < level)[-1])
    return Edge(
        float(np.interp(level, values[below : below + 2], positions[below : below + 2])), float(level)
    )
