"""Smooth fields held on a grid of cells, each a block of voxels."""

import functools

import numpy as np
from numpy.polynomial.legendre import legvander

from vivoseg.kernels.compiled import finite_kernel, kernel

F = np.float32
Cell = tuple[int, int, int]


def smoothed_cells(values: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """A Gaussian over the last three axes that weighs only cells inside the grid."""
    *leading, depth, _, width = values.shape
    z, y, x = (
        _weights(n, round(float(sigma), 2)) for n, sigma in zip(values.shape[-3:], sigmas, strict=True)
    )
    values = y @ (values.reshape(-1, width) @ x.T).reshape(values.shape)
    return values if depth == 1 else (z @ values.reshape(*leading, depth, -1)).reshape(values.shape)


def lower_envelope(values: np.ndarray, window: np.ndarray) -> np.ndarray:
    """What lies under everything narrower than `window` cells: an opening, after taking out the lighting.

    An opening alone would cut the top off vignetting. A bent fit of the lighting can dip too low
    elsewhere, so the higher of it and a flat tilt counts.
    """
    from scipy import ndimage

    # Every other cell is enough for something this smooth.
    rows, columns = (_doubling(length) for length in values.shape[1:])
    values, window = smoothed_cells(values, window / 32)[:, ::2, ::2], window / 2
    size = (window // 2).astype(int) * 2 + 1
    # In a small crop, a fit that bends much would follow a vessel.
    bends = int(np.clip(4 * (values.shape[1:] / window[1:]).min(), 1, 4))
    trends = [_lower_trend(values, degree) for degree in {1, bends}]
    opened = [
        trend + smoothed_cells(ndimage.grey_opening(values - trend, size, mode="nearest"), window / 8)
        for trend in trends
    ]
    return rows @ np.max(opened, axis=0) @ columns.T


def _doubling(length: int) -> np.ndarray:
    """The matrix that interpolates an axis from every other value."""
    weights = np.maximum(1 - np.abs(np.arange(length)[:, None] - np.arange(0, length, 2)) / 2, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(F)


def _lower_trend(values: np.ndarray, degree: int) -> np.ndarray:
    """For each layer, a polynomial that follows its lower values."""
    depth, height, width = values.shape
    along_y, along_x = (
        legvander(np.linspace(-1, 1, length), degree).T.astype(F) for length in (height, width)
    )
    terms = np.array(
        [np.outer(along_y[i], along_x[j]).ravel() for i in range(degree + 1) for j in range(degree + 1 - i)]
    )
    flat = values.reshape(depth, -1) - values.mean(axis=(1, 2))[:, None]
    weights, steadying = np.ones_like(flat), np.eye(len(terms), dtype=F) * F(1e-3)
    for _ in range(3):
        weighted = weights[:, None] * terms
        trend = np.linalg.solve(weighted @ terms.T + steadying, weighted @ flat[..., None])[..., 0] @ terms
        weights = np.where(flat <= trend, F(1), F(0.02))
    return trend.reshape(values.shape)


@functools.lru_cache(32)
def _weights(length: int, sigma: float) -> np.ndarray:
    distances = (np.arange(length)[:, None] - np.arange(length)) / max(sigma, 0.01)
    weights = np.where(np.abs(distances) < 5, np.exp(-0.5 * distances**2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(F)


@finite_kernel
def cell_sums(
    samples: np.ndarray,
    cell: Cell,
    base: np.ndarray,
    limit: np.ndarray,
    bright: bool,
    z: int,
    out: np.ndarray,
) -> tuple[float, int]:
    """For layer `z` of the cells, the count and the sum of `samples - base` on one side of `limit`.

    They go to `out[0]` and `out[1]`. `bright` takes the samples above the limit, and sums their
    logarithms. Returns the sum of squares, and how often that side is entered along Y and X.
    """
    _, height, width = samples.shape
    bases, limits = np.empty(width, F), np.empty(width, F)
    cells, across = base.shape[2], np.uintp(cell[2])
    counts, sums, squares = np.zeros(cells * cell[2], F), np.zeros(cells * cell[2], F), np.zeros(width, F)
    cell_of = (np.arange(width) // cell[2]).astype(np.uint32)
    taken, taken_above = np.zeros(width, np.int32), np.zeros(width, np.int32)
    values = np.empty(width, F)
    bits = values.view(np.int32)
    entries = 0
    for y in range(base.shape[1]):
        for x in range(width):
            bases[x], limits[x] = base[z, y, cell_of[x]], limit[z, y, cell_of[x]]
        counts[:] = sums[:] = 0
        for plane in samples[z * cell[0] : (z + 1) * cell[0]]:
            for row in range(y * cell[1], min((y + 1) * cell[1], height)):
                taken, taken_above = taken_above, taken
                for x in range(width):
                    values[x] = plane[row, x] - bases[x]
                    taken[x] = (values[x] > limits[x]) == bright
                if bright:
                    for x in range(width):
                        values[x] = _logarithm(bits[x])
                    for x in range(width - 1):
                        entries += taken[x] ^ taken[x + 1]
                    if row > y * cell[1]:
                        down = 0
                        for x in range(width):
                            down += taken[x] ^ taken_above[x]
                        entries += down * cell[1] // (cell[1] - 1)
                for x in range(width):
                    value = values[x] * F(taken[x])
                    counts[x] += F(taken[x])
                    sums[x] += value
                    squares[x] += value * value
        out[0, z, y], out[1, z, y] = 0, 0
        for offset in range(across):
            for x in range(np.uintp(cells)):
                out[0, z, y, x] += counts[x * across + offset]
                out[1, z, y, x] += sums[x * across + offset]
    return squares.astype(np.float64).sum(), entries


@finite_kernel
def _logarithm(bits: np.int32) -> np.float32:
    """The natural logarithm of a positive float32, to 0.001, from its bits. Unlike `log`, it vectorises."""
    fraction = F(bits & 0x7FFFFF) * F(2.0**-23)
    bend = fraction * (F(1) - fraction) * (F(0.4229) - F(0.1589) * fraction)
    return (F((bits >> 23) - 127) + fraction + bend) * F(0.6931472)


def interpolation(length: int, cells: int, cell: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each voxel of an axis its two nearest cells, and the second one's weight."""
    position = np.clip((np.arange(length) + 0.5) / cell - 0.5, 0, cells - 1)
    first = position.astype(np.uintp)
    return first, np.minimum(first + 1, cells - 1).astype(np.uintp), (position - first).astype(F)


@kernel
def above_field(
    plane: np.ndarray,
    field: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Where a plane exceeds a YX field that is interpolated to its size."""
    height, width = plane.shape
    wide = np.empty((len(field), width), F)
    for node in range(len(field)):
        for x in range(width):
            left = field[node, columns[0][x]]
            wide[node, x] = left + (field[node, columns[1][x]] - left) * columns[2][x]
    for y in range(height):
        above, below, weight = wide[rows[0][y]], wide[rows[1][y]], rows[2][y]
        for x in range(width):
            out[y, x] = plane[y, x] > above[x] + (below[x] - above[x]) * weight
