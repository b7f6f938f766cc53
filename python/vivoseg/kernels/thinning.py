"""Thinning to curves, one layer from one side at a time, without changing the topology.

A voxel may go if it is simple (Bertrand and Malandain, 1994). One that has become a link of a curve, an
isthmus, is anchored for good. That keeps vessels from shortening, and sprouts fewer spurs than keeping
every tip would.
"""

import numpy as np

from vivoseg.kernels.bit_grid import count_bits, flip, is_set, lowest_bit, neighbours, word_at
from vivoseg.kernels.compiled import inner_kernel, kernel

_CUBE = np.indices((3, 3, 3)).reshape(3, -1) - 1


def _cube_bits(chosen: np.ndarray) -> int:
    return sum(1 << int(bit) for bit in np.flatnonzero(chosen))


_FACES = _cube_bits(np.abs(_CUBE).sum(axis=0) == 1)
_FACES_AND_EDGES = _cube_bits(np.isin(np.abs(_CUBE).sum(axis=0), (1, 2)))
_NOT_LEFT, _NOT_RIGHT = _cube_bits(_CUBE[2] > -1), _cube_bits(_CUBE[2] < 1)
_NOT_TOP, _NOT_BOTTOM = _cube_bits(_CUBE[1] > -1), _cube_bits(_CUBE[1] < 1)
_SETTLED, _NEEDED, _SIMPLE, _ISTHMUS = range(4)
_MEMO_BITS = 14


def side_bits(axis: int, sign: int) -> tuple[int, int, int]:
    """The neighbours ahead of a voxel, those behind it, and the one right behind it."""
    behind = _cube_bits(_CUBE[axis] == -sign)
    return _cube_bits(_CUBE[axis] == sign), behind, behind & _FACES


def new_memo() -> np.ndarray:
    """Room for the kinds of neighbourhoods met before. Each entry is one word, so threads can share it."""
    return np.full(1 << _MEMO_BITS, -1, np.int32)


@kernel
def _classify(cube: int) -> int:
    if not cube:
        return _NEEDED
    reached, before = cube & -cube, 0
    while reached != before:
        before = reached
        reached |= (reached & _NOT_RIGHT) << 1 | (reached & _NOT_LEFT) >> 1
        reached |= (reached & _NOT_BOTTOM) << 3 | (reached & _NOT_TOP) >> 3
        reached = (reached | reached << 9 | reached >> 9) & cube
    if reached != cube:
        return _ISTHMUS
    clear, faces = ~cube & _FACES_AND_EDGES, ~cube & _FACES
    reached, before = faces & -faces, 0
    while reached != before:
        before = reached
        reached |= (before & _NOT_RIGHT) << 1 | (before & _NOT_LEFT) >> 1
        reached |= (before & _NOT_BOTTOM) << 3 | (before & _NOT_TOP) >> 3
        reached = (reached | before << 9 | before >> 9) & clear
    return _SIMPLE if faces and reached & faces == faces else _NEEDED


@inner_kernel
def _kind(cube: int, memo: np.ndarray) -> int:
    slot = np.uint64((cube * 2654435761 & 0xFFFFFFFF) >> (32 - _MEMO_BITS))
    entry = np.int64(memo[slot])
    if entry >> 2 != cube:
        entry = cube << 2 | _classify(cube)
        memo[slot] = entry
    return entry & 3  # type: ignore[return-value]


@kernel
def survey(
    bits: np.ndarray,
    anchors: np.ndarray,
    strides: tuple[int, int],
    gaps: np.ndarray,
    step: int,
    side: tuple[int, int, int],
    memo: np.ndarray,
) -> np.ndarray:
    """A verdict for `peel` on the voxel that lies `step` before each of these background voxels."""
    ahead, behind, right_behind = side
    verdicts = np.zeros(len(gaps), np.uint8)
    for index in range(len(gaps)):
        position = gaps[index] - step
        if not is_set(bits, position) or is_set(anchors, position):
            continue
        cube = neighbours(bits, position, strides[0], strides[1])
        kind = _kind(cube, memo)
        if kind == _ISTHMUS:
            verdicts[index] = kind
        elif cube & behind:
            # Only what has a layer behind it may go, or a ribbon would unravel in a single pass.
            backed = (cube & right_behind) != 0 or (cube & ahead) == 0
            verdicts[index] = kind if backed else _NEEDED
    return verdicts


@kernel
def peel(
    bits: np.ndarray,
    anchors: np.ndarray,
    strides: tuple[int, int],
    gaps: np.ndarray,
    step: int,
    verdicts: np.ndarray,
    memo: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Remove one layer. Gives the voxels removed, and the gaps to look at again. Overwrites `gaps`."""
    removed = np.empty(len(gaps), np.int64)
    gone = waiting = 0
    for index in range(len(gaps)):
        verdict, position = verdicts[index], gaps[index] - step
        if verdict == _ISTHMUS:
            flip(anchors, position)
        elif (
            verdict == _SIMPLE and _kind(neighbours(bits, position, strides[0], strides[1]), memo) == _SIMPLE
        ):
            flip(bits, position)
            removed[gone] = position
            gone += 1
        elif verdict != _SETTLED:
            gaps[waiting] = gaps[index]
            waiting += 1
    return removed[:gone].copy(), gaps[:waiting].copy()


@kernel
def remove_corners(
    bits: np.ndarray, strides: tuple[int, int], positions: np.ndarray, memo: np.ndarray
) -> np.ndarray:
    """Of these voxels, remove those that are neither tips nor needed, and give the rest."""
    count, before = len(positions), -1
    while count != before:
        count, before = 0, count
        for index in range(before):
            cube = neighbours(bits, positions[index], strides[0], strides[1])
            if count_bits(np.uint64(cube)) > 1 and _kind(cube, memo) == _SIMPLE:
                flip(bits, positions[index])
            else:
                positions[count] = positions[index]
                count += 1
    return positions[:count]


@kernel
def plug_tunnels(bits: np.ndarray, words: np.ndarray, strides: tuple[int, int], memo: np.ndarray) -> None:
    """In `bits`, a copy of `words`, fill each voxel that closes a tunnel but joins nothing."""
    plane, row = strides
    for index in range((plane + row) // 64 + 1, len(words) - (plane + row) // 64 - 1):
        left, right = word_at(words, 64 * index - 1), word_at(words, 64 * index + 1)
        up, down = words[index - row // 64], words[index + row // 64]
        below, above = words[index - plane // 64], words[index + plane // 64]
        slits = left & right | up & down | below & above
        corners = (left | right) & (up | down) | (left | right | up | down) & (below | above)
        nooks = (slits | corners) & ~words[index]
        while nooks:
            position = 64 * index + lowest_bit(nooks)
            nooks &= nooks - np.uint64(1)
            if _kind(neighbours(bits, position, plane, row), memo) == _NEEDED:
                flip(bits, position)
