"""A threshold that follows the light: about halfway between the local background and the local vessels.

Both are smooth fields, estimated in turn from a thinned-out sample of the stack. Every step is
relative, so gain and offset change nothing. Lengths are in pixels.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vivoseg.core.blocks import even_ranges, parallel_map, stored, stored_if_small
from vivoseg.core.lazy import Filled, Volume, working_bytes
from vivoseg.core.resources import limits
from vivoseg.engines.smoothing import blurred
from vivoseg.kernels.cells import above_field, cell_sums, interpolation, lower_envelope, smoothed_cells
from vivoseg.kernels.gaussian import sampled
from vivoseg.kernels.histogram import BINS, count_bins
from vivoseg.kernels.histogram_thresholds import otsu
from vivoseg.vessels.noise import pixel_noise
from vivoseg.vessels.widths import depths, plateau_radius

_MOST_SAMPLES = 2**24
LEAST_SMOOTHING, _MOST_SMOOTHING = 0.9, 4.0
_WANTED_CONTRAST_TO_NOISE = 11
_USUAL_WINDOW, _WIDEST_WINDOW = 132, 520
_WINDOW_IN_RADII = 2.8
_ROUNDS = 3
_HALFWAY = 0.48
_GAIN_OF_SHARP_EDGES = 1.4
_FAINTEST_OF_TYPICAL, _FAINTEST_OF_NOISE = 0.2, 3
# Out-of-focus vessels are dim, so slices are judged more apart than distance alone would have it.
_FLATTER = np.array([0.4, 1, 1])


@dataclass(frozen=True)
class Levels:
    """Fields on the grid of cells. `vessels` and `faintest` are heights above the background."""

    background: np.ndarray
    vessels: np.ndarray
    faintest: float
    marked: float
    """The share of the sample that counted as vessel."""
    evenness: float
    """1 for evenly stained vessels, and less as their dim parts call for a lower threshold."""

    @property
    def share(self) -> float:
        return _HALFWAY * self.evenness

    def limit(self, share_at_most: float = 1.0) -> np.ndarray:
        """The height from which a voxel counts as vessel."""
        return np.maximum(min(self.share, share_at_most) * self.vessels, self.faintest)


class Survey:
    """A smoothed, thinned-out copy of a grey volume. `per_pixel` gives the ZYX voxels in a pixel's length."""

    def __init__(self, volume: Volume, per_pixel: np.ndarray, smoothing: float | None) -> None:
        self._volume, self._per_pixel = volume, per_pixel
        step = 1 if volume.size <= 2**19 else 2
        while volume.size / (steps := np.maximum(step * per_pixel, 1).astype(int)).prod() > _MOST_SAMPLES:
            step += 1
        self._steps = steps
        self._cell = np.maximum(4 * step * per_pixel * _FLATTER / steps, (1, 2, 2)).round().astype(int)
        self._pixel_noise = pixel_noise(volume)
        self._sample(smoothing or LEAST_SMOOTHING)
        for _ in range(0 if smoothing else 2):
            if not 0.8 < (needed := self._needed_smoothing()) / self.smoothing < 1.05:
                self._sample(needed)

    def _noise_after(self, smoothing: float) -> float:
        axes = zip(self._volume.shape, smoothing * self._per_pixel, strict=True)
        gains = (np.linalg.norm(sampled(min(length, 2), sigma).weights) for length, sigma in axes)
        return self._pixel_noise * float(math.prod(gains))

    def _needed_smoothing(self) -> float:
        # Noise hides the contrast at first, so go at most twice as far before looking again.
        smoothing, most = LEAST_SMOOTHING, min(_MOST_SMOOTHING, 2 * self.smoothing)
        while smoothing < most and self._noise_after(smoothing) * _WANTED_CONTRAST_TO_NOISE > self._contrast:
            smoothing *= 1.04
        return smoothing

    def _sample(self, smoothing: float) -> None:
        self.smoothing = smoothing = max(round(smoothing, 3), 0.001)
        self._samples = np.asarray(
            stored(blurred(self._volume, smoothing * self._per_pixel, self._steps), "Surveying")
        )
        self._guess(_USUAL_WINDOW)

    def _guess(self, window: float) -> None:
        """A first background, which runs under all that is narrower than `window`, and a first threshold."""
        self._noise = self._noise_after(self.smoothing)
        zeros = np.zeros(-(-np.array(self._samples.shape) // self._cell), np.float32)
        (counts, sums), _, _ = self._sums(zeros, zeros + np.finfo(np.float32).max, bright=False)
        self._means = sums / counts
        self._background = lower_envelope(self._means, self._in_cells(window) * (0, 1, 1))
        axes = zip(zeros.shape, self._cell, self._samples.shape, strict=True)
        middles = (
            np.minimum(np.arange(cells) * cell + cell // 2, length - 1) for cells, cell, length in axes
        )
        heights = (self._samples[np.ix_(*middles)] - self._background).ravel()
        # The envelope runs under the noise. The background's own spread also shows noise that neighbouring
        # pixels share, as after deconvolution, which pixel differences miss.
        level, spread = _background_peak(heights)
        self._background += level
        heights = np.maximum(heights - level, 0)
        self._noise = max(self._noise, spread, 1e-5 * float(np.abs(self._background).max()))
        self._first_limit = max(_otsu(np.sqrt(heights)) ** 2, 4 * self._noise)
        bright = heights > _otsu(heights)
        self._contrast = (
            float(heights[bright].mean() - heights[~bright].mean()) if 0 < bright.mean() < 1 else 0.0
        )

    def make_room(self, largest_radius: float | None) -> float:
        """Let the background pass under the widest vessel, whose radius is found unless it is given."""
        radius = largest_radius or self._largest_radius()
        if _WINDOW_IN_RADII * radius > _USUAL_WINDOW:
            self._guess(_WINDOW_IN_RADII * radius)
        return radius

    def _largest_radius(self) -> float:
        layers = np.unique(np.linspace(0, len(self._means) - 1, 7)[1:-1].round().astype(int))
        cell_size = 1 / self._in_cells(1)[1:]
        if np.ptp(self._background[layers], axis=(1, 2)).max() > 0.3 * self._contrast:
            means = self._means[layers]
            heights = means - lower_envelope(means, self._in_cells(_WIDEST_WINDOW) * (0, 1, 1))
            if radius := plateau_radius(heights, cell_size, _USUAL_WINDOW / _WINDOW_IN_RADII):
                return round(radius, 3)
        planes = self._samples[
            np.minimum(layers * self._cell[0] + self._cell[0] // 2, len(self._samples) - 1)
        ]
        limit = self._background[layers].repeat(self._cell[1], 1).repeat(self._cell[2], 2) + self._first_limit
        marked = planes > limit[:, : planes.shape[1], : planes.shape[2]]
        radius = float(depths(marked, cell_size / self._cell[1:]).max())
        return round(min(radius, _USUAL_WINDOW // _WINDOW_IN_RADII), 3)

    def _in_cells(self, pixels: float) -> np.ndarray:
        return pixels * self._per_pixel / (self._steps * self._cell)

    def _sums(self, base: np.ndarray, limit: np.ndarray, bright: bool) -> tuple[np.ndarray, float, float]:
        out, cell = np.empty((2, *base.shape), np.float32), tuple(self._cell.tolist())

        def add_up(layers: tuple[int, int]) -> list[tuple[float, int]]:
            return [cell_sums(self._samples, cell, base, limit, bright, z, out) for z in range(*layers)]

        totals = parallel_map(add_up, even_ranges(len(base), -(-len(base) // limits().threads)))
        squares, entries = np.concatenate(totals).sum(axis=0).tolist()
        return out, squares, entries

    def _local_mean(self, sums: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
        """The mean nearby, which falls back on ever wider surroundings where samples are few."""
        prior = np.float32(0.02 * self._cell.prod())
        mean = sums[1].sum() / max(sums[0].sum(), 1)
        for widening in (3, 1):
            counts, totals = smoothed_cells(sums, widening * sigmas)
            mean = (totals + prior * mean) / (counts + prior)
        return mean

    def typical_radius(self) -> float:
        """The area of the first guess over its outline, which for a strip is half its width."""
        bright, _, entries = self._sums(
            self._background, np.full_like(self._background, self._first_limit), True
        )
        return max(float(bright[0].sum() / max(entries * math.pi / 4, 1) * self._steps[2]), 1.0)

    def levels(self, radius: float) -> Levels | None:
        """The fields, at scales set by the vessels' typical radius. None if nothing stands out."""
        background, limit = self._background, np.full_like(self._background, self._first_limit)
        for _ in range(_ROUNDS):
            dark, _, _ = self._sums(background, np.maximum(limit / 2, 2 * self._noise), bright=False)
            background = background + self._local_mean(dark, self._in_cells(4 * radius + 4))
            bright, squares, _ = self._sums(background, limit, bright=True)
            count, logarithms = bright.sum(axis=(1, 2, 3), dtype=float)
            if not count:
                return None
            typical = logarithms / count
            # Blurred edges alone spread the logarithms by about 0.3.
            unevenness = np.clip(math.sqrt(max(squares / count - typical**2, 0)) - 0.3, 0, 0.5)
            evenness = math.exp(-unevenness * min(radius / 14, 1))
            vessels = np.exp(self._local_mean(bright, self._in_cells(1.8 * radius) * _FLATTER))
            faintest = max(_FAINTEST_OF_TYPICAL * math.exp(typical), _FAINTEST_OF_NOISE * self._noise)
            levels = Levels(background, vessels, faintest, count / self._samples.size, evenness)
            limit = levels.limit()
        return levels

    def edge_level(self, levels: Levels, vessels: Volume, near_edge: Volume, share: float) -> float:
        """The smoothed height, as a share of the vessels', at which the raw image is at `share` of its own.

        One raw voxel is mostly noise, but a line fitted through all those near the edge is not.
        """
        first = np.minimum(self._steps // 2, np.array(vessels.shape) - 1)
        in_plane = tuple(
            slice(start, None, step) for start, step in zip(first[1:], self._steps[1:], strict=True)
        )

        def sample(z: int) -> tuple[np.ndarray, ...]:
            at: Any = (int(first[0] + z * self._steps[0]), *in_plane)
            y, x = np.nonzero(vessels[at])
            cell = (z // self._cell[0], y // self._cell[1], x // self._cell[2])
            base, height = levels.background[cell], levels.vessels[cell]
            return (
                (self._samples[z, y, x] - base) / height,
                (self._volume[at][y, x] - base) / height,
                near_edge[at][y, x],
            )

        planes = np.linspace(0, len(self._samples) - 1, min(len(self._samples), 24)).round().astype(int)
        smooth, raw, outer = map(np.concatenate, zip(*map(sample, planes), strict=True))
        crest, flank = (smooth > 1) & (smooth < 1.4), outer & (smooth > 0.3) & (smooth < 1)
        if min(crest.sum(), flank.sum()) < 30 or smooth[flank].std() < 0.01:
            return levels.share
        gain, offset = np.polyfit(smooth[flank].astype(float), raw[flank], 1)
        level = (share * levels.evenness**1.7 * raw[crest].mean() - offset) / max(gain, 0.1)
        if len(self._samples) > 1:
            # Where smoothing hardly flattens the edges, the optics have already, and have dimmed the crests.
            level += 0.6 * np.clip(_GAIN_OF_SHARP_EDGES - gain, 0, 0.25) * levels.evenness**4
        return float(np.clip(level, levels.share, 1.1))

    @functools.cached_property
    def _smooth(self) -> Volume:
        return stored_if_small(blurred(self._volume, self.smoothing * self._per_pixel), "Smoothing")

    def above(self, field: np.ndarray) -> Volume:
        """The voxels of the smoothed volume that exceed a field, lazily."""
        smooth = self._smooth
        (upper, lower, weights), rows, columns = map(
            interpolation, smooth.shape, field.shape, self._steps * self._cell
        )

        def fill(start: int, stop: int, out: np.ndarray) -> None:
            planes = smooth[start:stop]

            def compare(z: int) -> None:
                layer = field[upper[z]] + weights[z] * (field[lower[z]] - field[upper[z]])
                above_field(planes[z - start], layer, rows, columns, out[z - start])

            parallel_map(compare, range(start, stop))

        return Filled(smooth.shape, bool, fill, working_bytes(smooth))


def _background_peak(heights: np.ndarray) -> tuple[float, float]:
    """The commonest of the lower values, and the spread of those under it."""
    ordered = np.sort(heights[:: len(heights) // 50_000 + 1])
    fifth = max(len(ordered) // 5, 1)
    starts = np.arange(min(2 * fifth + 1, len(ordered)))
    ends = np.minimum(starts + fifth, len(ordered) - 1)
    middle = int(np.argmin(ordered[ends] - ordered[starts])) + fifth // 2
    level = float(ordered[middle])
    # Half of a normal distribution's lower half lies within 0.67 standard deviations.
    return level, (level - float(ordered[middle // 2])) / 0.67


def _otsu(values: np.ndarray) -> float:
    highest = float(values.max())
    return (otsu(count_bins(values, 0.0, BINS / highest)) + 1) * highest / BINS if highest else 0.0
