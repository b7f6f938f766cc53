"""The mean and standard deviation of the values near a centre, without copying them."""

import numba
import numpy as np


# The sums may be taken in any order, so that they run on vectors.
@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def moments_within(values: np.ndarray, centre: float, reach: float) -> tuple[float, float]:
    count, total, squares = 0.0, 0.0, 0.0
    for i in range(len(values)):
        inside = abs(values[i] - centre) <= reach
        count += 1.0 if inside else 0.0
        total += values[i] if inside else 0.0
    mean = total / count
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2 if abs(values[i] - centre) <= reach else 0.0
    return mean, np.sqrt(squares / count)
