"""The peaks, troughs and median of a short curve."""

import numpy as np


def turning_points(curve: np.ndarray, swing: float) -> list[int]:
    """Alternating maxima and minima that differ by more than `swing`."""
    values, points = curve.tolist(), []
    high = low = direction = 0
    top = bottom = values[0] if values else 0
    for index, value in enumerate(values):
        if value > top:
            high, top = index, value
        elif value < bottom:
            low, bottom = index, value
        if direction >= 0 and value < top - swing:
            points.append(high)
            direction, low, bottom = -1, index, value
        elif direction <= 0 and value > bottom + swing:
            points.append(low)
            direction, high, top = 1, index, value
    return [*points, high if direction > 0 else low] if points else []


def quick_median(values: np.ndarray) -> float:
    """Of a thousand finite values or so, where the checks in NumPy's take longer than sorting."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
