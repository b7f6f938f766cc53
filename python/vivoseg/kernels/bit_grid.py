"""A whole mask at one bit a voxel, with a margin of background, addressed by bit number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vivoseg.kernels.compiled import inner_kernel, kernel

_ONE = np.uint64(1)


class BitGrid(NamedTuple):
    """Voxel (z, y, x) is bit `origin + z * plane + y * row + x` of `bits`. Rows start on whole words."""

    bits: np.ndarray
    shape: tuple[int, int, int]
    origin: int
    plane: int
    row: int

    @classmethod
    def empty(cls, shape: Sequence[int]) -> "BitGrid":
        depth, height, width = map(int, shape)
        row = 64 * (width // 64 + 1)
        plane = row * (height + 1)
        origin = plane + row + 64
        bits = np.zeros((2 * origin + depth * plane) // 8, np.uint8)
        return cls(bits, (depth, height, width), origin, plane, row)

    @property
    def words(self) -> np.ndarray:
        return self.bits.view("<u8")

    @property
    def strides(self) -> tuple[int, int]:
        """The plane and the row, as `neighbours` takes them."""
        return (self.plane if self.shape[0] > 1 else 0, self.row)

    def write(self, start: int, planes: np.ndarray) -> None:
        self._bytes(start, start + len(planes))[:] = np.packbits(planes, axis=2, bitorder="little")

    def read(self, start: int, stop: int) -> np.ndarray:
        packed = self._bytes(start, stop)
        return np.unpackbits(packed, axis=2, count=self.shape[2], bitorder="little").view(bool)

    def _bytes(self, start: int, stop: int) -> np.ndarray:
        part = self.bits[(self.origin + start * self.plane) // 8 : (self.origin + stop * self.plane) // 8]
        return part.reshape(stop - start, -1, self.row // 8)[:, :-1, : (self.shape[2] + 7) // 8]

    def voxels(self, positions: np.ndarray) -> np.ndarray:
        """The (n, 3) indices of these bits."""
        z, rest = np.divmod(positions - self.origin, self.plane)
        return np.column_stack([z, *np.divmod(rest, self.row)])

    def holds(self, voxels: np.ndarray) -> np.ndarray:
        """Whether each of these (n, 3) voxels is foreground. Those beyond the field are not."""
        within = voxels.clip(-1, self.shape)
        positions = self.origin + within @ (self.plane, self.row, 1)
        return (self.bits[positions >> 3] >> (positions & 7) & 1).astype(bool)


@kernel
def is_set(bits: np.ndarray, position: int) -> int:
    return int(np.int64(bits[np.uint64(position >> 3)])) >> (position & 7) & 1


@kernel
def flip(bits: np.ndarray, position: int) -> None:
    bits[np.uint64(position >> 3)] ^= 1 << (position & 7)


@inner_kernel
def _square(bits: np.ndarray, centre: int, row: int) -> int:
    byte, shift, found = (centre - row - 1) >> 3, (centre - 1) & 7, 0
    for y in range(3):
        pair = np.int64(bits[np.uint64(byte)]) | np.int64(bits[np.uint64(byte + 1)]) << 8
        found |= (int(pair) >> shift & 7) << 3 * y
        byte += row >> 3
    return found


@inner_kernel
def neighbours(bits: np.ndarray, position: int, plane: int, row: int) -> int:
    """The 26 neighbours, as bit 9 z + 3 y + x of a 3 × 3 × 3 cube. A `plane` of 0 means a 2D image."""
    cube = (_square(bits, position, row) & ~16) << 9
    if plane:
        cube |= _square(bits, position - plane, row) | _square(bits, position + plane, row) << 18
    return cube


@kernel
def word_at(words: np.ndarray, position: int) -> np.uint64:
    """The 64 bits from this position on."""
    index, shift = position >> 6, np.uint64(position & 63)
    return words[index] >> shift | words[index + 1] << _ONE << (np.uint64(63) - shift)


@kernel
def lowest_bit(word: int) -> int:
    return np.int64(trailing_zeros(word))  # type: ignore[call-arg,return-value]


@kernel
def count_bits(word: np.uint64) -> int:
    # The compiler turns this loop into one instruction.
    count = 0
    while word:
        word &= word - _ONE
        count += 1
    return count


@kernel
def exposed(words: np.ndarray, step: int) -> np.ndarray:
    """The set bits, in order, whose neighbour `step` further on is clear. With a step of 0, all of them."""
    positions = np.empty(0, np.int64)
    for filling in range(2):
        count = 0
        for index in range(len(words)):
            word = words[index]
            if word and step:
                word &= ~word_at(words, 64 * index + step)
            if not filling:
                count += count_bits(word)
            while filling and word:
                positions[count] = 64 * index + lowest_bit(word)
                count += 1
                word &= word - _ONE
        if not filling:
            positions = np.empty(count, np.int64)
    return positions
