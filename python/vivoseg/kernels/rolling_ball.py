"""Sternberg's rolling ball, with ImageJ's smoothing, shrinking and trimming of the ball."""

import numpy as np

from vivoseg.kernels.compiled import frozen, kernel
from vivoseg.kernels.taps import WIDE, lowest_below

F = np.float32

# Largest radius, the factor by which the image shrinks, and the percentage cut from the ball's rim.
_SIZES = ((10, 1, 24), (30, 2, 24), (100, 4, 32), (np.inf, 8, 40))


def subtract_rolling_ball(plane: np.ndarray, radius: float, out: np.ndarray) -> None:
    """Write the plane less its background to `out`, which has the same type."""
    shrink, trim = next((shrink, trim) for largest, shrink, trim in _SIZES if radius <= largest)
    plane = frozen(plane)
    minima = _smoothed_minima(plane, shrink)
    # Of an even float plane only rounding errors would be left, which a threshold takes for structure.
    if not np.ptp(minima) and not np.ptp(plane):
        out[:] = 0
        return
    background = _opened(minima, _ball(max(radius / shrink, 1), trim))
    rows, columns = (
        _interpolation(*sizes, shrink) for sizes in zip(plane.shape, background.shape, strict=True)
    )
    ceiling = 0 if plane.dtype.kind == "f" else np.iinfo(plane.dtype).max
    _subtract_enlarged(plane, background, rows, columns, F(ceiling), out)


def _ball(radius: float, trim: int) -> np.ndarray:
    reach = int(radius - int(trim * radius) // 100 + 0.5)
    steps = np.arange(-reach, reach + 1)
    return np.sqrt(np.maximum(radius**2 - steps[:, None] ** 2 - steps**2, 0)).astype(F)


def _opened(image: np.ndarray, ball: np.ndarray) -> np.ndarray:
    """The surface that the ball sweeps from below. Its centre may lie outside the image."""
    reach, (height, width) = len(ball) - 1, image.shape
    # One margin serves as both the end of a row and the start of the next.
    stride = width + reach
    padded = np.full((height + 2 * reach + 1 + 2 * WIDE // stride + 1, stride), np.inf, F)
    padded[reach : reach + height, reach:] = image
    offsets = (np.arange(len(ball))[:, None] * stride + np.arange(len(ball))).ravel()
    centres = np.empty((height + reach) * stride + reach + WIDE, F)
    lowest_below(padded.ravel(), offsets, ball.ravel(), centres)
    surface = np.empty(height * stride + WIDE, F)
    lowest_below(np.negative(centres, out=centres), offsets, ball.ravel(), surface)
    return -surface[: height * stride].reshape(height, stride)[:, :width]


def _interpolation(length: int, nodes: int, shrink: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel its two nodes, and the first one's weight. The outermost pairs extrapolate."""
    pixels = np.arange(length, dtype=np.intp)
    if shrink == 1:
        return pixels.astype(np.uintp), pixels.astype(np.uintp), np.ones(length, F)
    first = np.clip((pixels - shrink // 2) // shrink, 0, max(nodes - 2, 0))
    weights = 1 - (pixels + 0.5 - (first + 0.5) * shrink) / shrink
    return first.astype(np.uintp), np.minimum(first + 1, nodes - 1).astype(np.uintp), weights.astype(F)


@kernel
def _smoothed_minima(plane: np.ndarray, shrink: int) -> np.ndarray:
    """The minimum of the 3 x 3 mean over each `shrink` x `shrink` block."""
    height, width = plane.shape
    across = np.empty((3, width), F)
    minima = np.empty((-(-height // shrink), -(-width // shrink)), F)
    lowest = np.full(minima.shape[1] * shrink, np.inf, F)
    _mean_of_three(plane[0], across[0])
    for y in range(height):
        if y + 1 < height:
            _mean_of_three(plane[y + 1], across[(y + 1) % 3])
        above, here, below = across[max(y - 1, 0) % 3], across[y % 3], across[min(y + 1, height - 1) % 3]
        for x in range(width):
            lowest[x] = min(lowest[x], (above[x] + here[x] + below[x]) * F(1 / 3))
        if y % shrink == shrink - 1 or y == height - 1:
            for block in range(minima.shape[1]):
                least = F(np.inf)
                for x in range(block * shrink, (block + 1) * shrink):
                    least = min(least, lowest[np.uintp(x)])
                minima[y // shrink, block] = least
            lowest[:] = np.inf
    return minima


@kernel
def _mean_of_three(row: np.ndarray, out: np.ndarray) -> None:
    last = len(row) - 1
    for x in range(last - 1):
        out[x + 1] = (F(row[x]) + F(row[x + 1]) + F(row[x + 2])) * F(1 / 3)
    for x in (0, last):
        out[x] = (F(row[max(x - 1, 0)]) + F(row[x]) + F(row[min(x + 1, last)])) * F(1 / 3)


@kernel
def _subtract_enlarged(
    plane: np.ndarray,
    background: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray, np.ndarray],
    ceiling: np.float32,
    out: np.ndarray,
) -> None:
    """Integers are rounded and kept between 0 and `ceiling`; floats have a ceiling of 0."""
    height, width = plane.shape
    left, right, left_weights = columns
    wide = np.empty((len(background), width), F)
    for node in range(len(background)):
        for x in range(width):
            weight = left_weights[x]
            wide[node, x] = background[node, left[x]] * weight + background[node, right[x]] * (F(1) - weight)
    for y in range(height):
        above, below, weight = wide[rows[0][y]], wide[rows[1][y]], rows[2][y]
        for x in range(width):
            value = F(plane[y, x]) - (above[x] * weight + below[x] * (F(1) - weight))
            out[y, x] = min(max(value + F(0.5), F(0)), ceiling) if ceiling else value
