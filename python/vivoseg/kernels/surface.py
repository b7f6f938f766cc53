"""Counts of a mask's voxels, and of the places where lines of the grid cross its wall."""

import numpy as np

from vivoseg.kernels.bit_grid import BitGrid, count_bits, is_set, lowest_bit, word_at
from vivoseg.kernels.compiled import inner_kernel, kernel

_ALL = np.uint64(2**64 - 1)


@kernel
def _lowest(count: int) -> np.uint64:
    """A word with this many low bits set."""
    return _ALL >> np.uint64(64 - min(count, 64)) if count > 0 else np.uint64(0)


@inner_kernel
def _shifted(grid: BitGrid, words: np.ndarray, z: int, y: int, x: int) -> np.uint64:
    """The 64 voxels from this one on. Beyond the field its edge is repeated, so the edge is no wall."""
    depth, height, width = grid.shape
    row = grid.origin + min(max(z, 0), depth - 1) * grid.plane + min(max(y, 0), height - 1) * grid.row
    word = word_at(words, row + x)
    if x < 0:
        word = word | _lowest(-x) if is_set(grid.bits, row) else word & ~_lowest(-x)
    if x + 64 > width:
        word = word | ~_lowest(width - x) if is_set(grid.bits, row + width - 1) else word & _lowest(width - x)
    return word


@kernel
def _add(word: np.uint64, amount: float, labels: np.ndarray, first: int, totals: np.ndarray) -> None:
    while word:
        totals[labels[first + lowest_bit(word)]] += amount
        word &= word - np.uint64(1)


@kernel
def tally(
    grid: BitGrid,
    words: np.ndarray,
    counted: np.ndarray,
    planes: tuple[int, int],
    offsets: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to each label's `totals`: its voxels, its set bits of `counted`, and its share of the wall.

    `words` are those of `grid`. `labels` has the planes' voxels in a row; without any, all is label 1.
    """
    _, height, width = grid.shape
    voxels, wall = totals[1], totals[2]
    for label in labels:
        totals[0, label] += 1
    if not len(labels):
        totals[0, 1] += (planes[1] - planes[0]) * height * width
    for z in range(planes[0], planes[1]):
        for y in range(height):
            for x in range(0, width, 64):
                index = (grid.origin + z * grid.plane + y * grid.row + x) >> 6
                if not words[index]:
                    continue
                first = ((z - planes[0]) * height + y) * width + x
                if len(labels):
                    _add(counted[index], 1.0, labels, first, voxels)
                else:
                    voxels[1] += count_bits(counted[index])
                area = 0.0
                for way in range(len(offsets)):
                    beside = _shifted(
                        grid, words, z + offsets[way, 0], y + offsets[way, 1], x + offsets[way, 2]
                    )
                    if len(labels):
                        _add(words[index] & ~beside, weights[way], labels, first, wall)
                    else:
                        area += weights[way] * count_bits(words[index] & ~beside)
                wall[1] += area
