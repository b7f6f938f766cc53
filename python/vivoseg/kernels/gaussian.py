"""Gaussian smoothing along one axis, directly or by way of a coarser grid.

A wide Gaussian leaves nothing that a coarse grid cannot hold. So the image is reduced with a quintic
B-spline, smoothed there by the variance that is still missing, and expanded with the same spline.
The spline reproduces polynomials exactly, which keeps second derivatives free of grid ripple.
Borders are mirrored without repeating the edge.
"""

import math
from typing import NamedTuple

import numpy as np

from vivoseg.kernels.compiled import frozen, kernel
from vivoseg.kernels.taps import weighted_sum

SIGMAS_KEPT = 4.0
_SPLINE_TAPS = 6
_SPLINE_VARIANCE = _SPLINE_TAPS / 12
_NODES_PER_SIGMA = 2.5
_COLUMNS_AT_ONCE = 2048


class Reduction(NamedTuple):
    """``out[j] = sum(weights[k] * source[indices[j * step + k]])``."""

    step: int
    weights: np.ndarray
    indices: np.ndarray

    @property
    def length(self) -> int:
        return (len(self.indices) - len(self.weights)) // self.step + 1

    def part(self, start: int, stop: int) -> tuple["Reduction", slice]:
        """The reduction that gives only these outputs, and the part of the source that it reads."""
        indices = self.indices[start * self.step : (stop - 1) * self.step + len(self.weights)]
        return self._replace(indices=indices - indices.min()), slice(
            int(indices.min()), int(indices.max()) + 1
        )


class Expansion(NamedTuple):
    """``out[i] = sum(weights[i % step, k] * source[indices[i // step + k]])``.

    Output 0 lies one voxel before the image, and the last one voxel after it, for central differences.
    """

    step: int
    weights: np.ndarray
    indices: np.ndarray

    def source_range(self, start: int, stop: int) -> tuple[int, int]:
        """The part of the source that these outputs read."""
        used = self.indices[start // self.step : (stop - 1) // self.step + self.weights.shape[1]]
        return int(used.min()), int(used.max()) + 1


def mirrored(positions: np.ndarray, length: int) -> np.ndarray:
    """Positions folded back into an axis."""
    period = max(2 * length - 2, 1)
    return np.minimum(positions % period, -positions % period)


def gaussian_weights(sigma: float, sigmas_kept: float = SIGMAS_KEPT) -> np.ndarray:
    radius = max(1, int(sigmas_kept * sigma + 0.5))
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def direct(length: int, sigma: float, sigmas_kept: float = SIGMAS_KEPT) -> Expansion:
    """Smoothing on the image's own grid."""
    weights = gaussian_weights(sigma, sigmas_kept) if length > 1 else np.ones(1, np.float32)
    reach = len(weights) // 2 + 1
    return Expansion(1, weights[None], mirrored(np.arange(-reach, length + reach), length))


def sampled(length: int, sigma: float, step: int = 1) -> Reduction:
    """Light smoothing, kept only at the middle of each `step` voxels."""
    weights = gaussian_weights(sigma, 3) if length > 1 and sigma > 0.25 else np.ones(1, np.float32)
    first, reach = min(step // 2, length - 1), len(weights) // 2
    return Reduction(step, weights, mirrored(np.arange(first - reach, length + reach), length))


def coarse_step(sigma: float) -> int:
    """How many voxels apart the coarse grid's nodes may be."""
    return max(1, int(sigma / _NODES_PER_SIGMA))


def by_coarse_grid(length: int, sigma: float) -> tuple[list[Reduction], Expansion]:
    """The reductions that make the coarse grid, and the expansion back from it."""
    step = coarse_step(sigma)
    if step == 1 or length == 1:
        return [], direct(length, sigma)
    nodes = (length + 1) // step + _SPLINE_TAPS
    missing = gaussian_weights(math.sqrt((sigma / step) ** 2 - 2 * _SPLINE_VARIANCE), SIGMAS_KEPT + 1)
    margin, reach = len(missing) // 2, _SPLINE_TAPS // 2 * step
    first_node = -1 - (_SPLINE_TAPS // 2 - 1 + margin) * step
    last_node = first_node + (nodes + 2 * margin - 1) * step
    down = Reduction(
        step,
        (_spline(np.arange(1 - reach, reach) / step) / step).astype(np.float32),
        mirrored(np.arange(first_node + 1 - reach, last_node + reach), length),
    )
    distances = np.arange(step)[:, None] / step + _SPLINE_TAPS // 2 - 1 - np.arange(_SPLINE_TAPS)
    up = Expansion(step, _spline(distances).astype(np.float32), np.arange(nodes))
    return [down, Reduction(1, missing, np.arange(down.length))], up


def _spline(distance: np.ndarray) -> np.ndarray:
    inner, middle, outer = (np.maximum(knot - np.abs(distance), 0) ** 5 for knot in (1, 2, 3))
    return (outer - 6 * middle + 15 * inner) / 120


def reduce_rows(source: np.ndarray, reduction: Reduction, baseline: float = 0.0) -> np.ndarray:
    """Apply a reduction along the first axis of `source - baseline`."""
    out = np.empty((reduction.length, *source.shape[1:]), np.float32)
    _reduce_rows(frozen(source).ravel(), reduction, np.float32(baseline), out.reshape(len(out), -1))
    return out


@kernel
def _reduce_rows(source: np.ndarray, reduction: Reduction, baseline: np.float32, out: np.ndarray) -> None:
    rows, width = out.shape
    offsets, flat = reduction.indices * width, out.ravel()
    for x in range(0, width, _COLUMNS_AT_ONCE):
        for row in range(rows):
            taps = offsets[row * reduction.step : row * reduction.step + len(reduction.weights)]
            columns = min(_COLUMNS_AT_ONCE, width - x)
            weighted_sum(source, x, taps, reduction.weights, baseline, flat, row * width + x, columns)


@kernel
def reduce_plane_at(
    source: np.ndarray, axes: tuple[Reduction, Reduction, Reduction], z: int, out: np.ndarray
) -> None:
    """Plane `z` of a ZYX source after a reduction along each axis."""
    along_z, along_y, along_x = axes
    _, height, width = source.shape
    zero, y_taps, x_taps = np.float32(0), len(along_y.weights), len(along_x.weights)
    plane = np.empty(height * width, np.float32)
    planes = along_z.indices[z * along_z.step :][: len(along_z.weights)] * len(plane)
    weighted_sum(source.ravel(), 0, planes, along_z.weights, zero, plane, 0, len(plane))
    rows, columns = along_y.indices * width, np.arange(x_taps)
    line = np.empty(width + 2 * x_taps, np.float32)
    smoothed = np.empty(width, np.float32)
    reach = x_taps // 2
    first = width + 2 * reach - len(along_x.indices)
    for y in range(len(out)):
        weighted_sum(plane, 0, rows[y * along_y.step :][:y_taps], along_y.weights, zero, line, reach, width)
        for x in range(reach):
            line[first + x] = line[reach + along_x.indices[x]]
            line[reach + width + x] = line[reach + along_x.indices[x - reach]]
        if along_x.step == 1:
            weighted_sum(line, 0, columns, along_x.weights, zero, out[y], 0, width)
        else:
            weighted_sum(line, first, columns, along_x.weights, zero, smoothed, 0, width - first)
            for x in range(out.shape[1]):
                out[y, x] = smoothed[np.uintp(x * along_x.step)]
