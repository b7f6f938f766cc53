"""The peaks and troughs of a curve."""

import numpy as np


def turning_points(curve: np.ndarray, swing: float) -> list[int]:
    """Alternating maxima and minima that differ by more than `swing`."""
    values, points = curve.tolist(), []
    high = low = direction = 0
    for index, value in enumerate(values):
        high, low = index if value > values[high] else high, index if value < values[low] else low
        if direction >= 0 and value < values[high] - swing:
            points.append(high)
            direction, low = -1, index
        elif direction <= 0 and value > values[low] + swing:
            points.append(low)
            direction, high = 1, index
    return [*points, high if direction > 0 else low] if points else []
