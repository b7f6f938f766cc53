"""Counting two masks and their overlap in one pass."""

import numpy as np

from vivoseg.kernels.compiled import kernel

# Narrow sums fill the processor's vectors best, and this many voxels cannot overflow them.
_RUN = 2**15


@kernel
def counted(first: np.ndarray, second: np.ndarray) -> tuple[int, int, int]:
    """The non-zero values in each of two flat uint8 arrays, and in both."""
    found = true = both = 0
    for start in range(0, len(first), _RUN):
        ours, theirs = first[start : start + _RUN], second[start : start + _RUN]
        a = b = c = np.uint16(0)
        for at in range(len(ours)):
            a = np.uint16(a + np.uint16(ours[at] != 0))
            b = np.uint16(b + np.uint16(theirs[at] != 0))
            c = np.uint16(c + np.uint16(min(ours[at], theirs[at]) != 0))
        found, true, both = found + int(a), true + int(b), both + int(c)
    return found, true, both
