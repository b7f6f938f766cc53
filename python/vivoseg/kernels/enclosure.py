"""Which background is walled in, found by casting rays through a mask of one bit a voxel."""

import itertools
from collections.abc import Sequence

import numpy as np

from vivoseg.kernels.bit_rows import ONE, TOP, packed
from vivoseg.kernels.compiled import kernel

_CHUNK = 1024


def ray_axes(reach: Sequence[int]) -> list[tuple[int, ...]]:
    """A step along each of the grid's 13 axes, diagonals included, or 4 where the Z reach is 0."""
    steps = itertools.product((0, 1) if reach[0] else (0,), (-1, 0, 1), (-1, 0, 1))
    return [step for step in steps if step > (0, 0, 0)]


def enclosed(tallies: Sequence[np.ndarray], walls: np.ndarray) -> np.ndarray:
    """The background that is open along no more axes than each of these `open_axes` counts to."""
    total, *others = tallies
    for other in others:
        for count in range(total.shape[1] - 1, -1, -1):
            total[:, count] |= other[:, count]
            for own in range(count):
                total[:, count] |= total[:, own] & other[:, count - 1 - own]
    return ~(total[:, -1, :, : walls.shape[2]] | walls)


def open_axes(
    words: np.ndarray,
    width: int,
    reach: Sequence[int],
    most: int,
    planes: slice,
    axes: Sequence[Sequence[int]],
) -> np.ndarray:
    """For `planes`, entry n marks the voxels that are open along more than n of `axes`, up to `most`.

    An axis is closed if its rays end in the mask both ways. A ray goes no further than `reach` voxels
    along any of Z, Y and X. One of the two may leave the volume instead, so that a vessel which the
    border cuts stays closed. `words` is packed as in `bit_rows`.
    """
    depth, height, length = words.shape
    far = np.minimum(reach, (depth, height, width)).tolist()
    # With a ray's length of margin after each row and plane, a step is one shift of the flat bits.
    padded = (height + far[1] + 1, max((width + far[2]) // 64 + 1, length))
    plane, count = padded[0] * padded[1], planes.stop - planes.start
    spare = far[0] * plane + (far[1] + 1) * padded[1] + 2
    rays = np.empty(count * plane + 2 * spare, np.uint64)
    low, high = max(planes.start - far[0], 0), min(planes.stop + far[0], depth)
    nearby = rays[spare - (planes.start - low) * plane :][: (high - low) * plane].reshape(-1, *padded)
    tally = np.zeros((count, most + 1, height * padded[1]), np.uint64)
    for step in axes:
        steps = min(limit for limit, moves in zip(far, step, strict=True) if moves)
        shift = (step[0] * padded[0] + step[1]) * padded[1] * 64 + step[2]
        span = steps * shift // 64 + 1
        # Beyond the volume's last plane there is nothing for a ray to meet. That plane's margin is blank.
        used = rays[spare - span : spare + min(count * plane + span, (high - planes.start) * plane) + 1]
        used[:] = 0
        own = slice(low, high) if step[0] else planes
        nearby[own.start - low : own.stop - low, :height, :length] = words[own]
        for doubling in range(steps.bit_length()):
            _lengthen(used, shift * min(2**doubling, steps + 1 - 2**doubling))
        on, back = (
            _leaving(np.multiply(step, sign * steps).tolist(), (depth, height, width), padded, planes)
            for sign in (1, -1)
        )
        _tally(used, plane, span, 64 * span - steps * shift, *on, *back, tally)
    return tally.reshape(count, most + 1, height, -1)


def _leaving(
    moves: Sequence[int], shape: tuple[int, int, int], padded: tuple[int, int], planes: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Where a move leaves the volume: a word for each plane that it leaves whole, and a flat plane."""
    z, y, x = (
        (np.arange(side) + move) // size != 0
        for side, move, size in zip((*shape[:2], 64 * padded[1] - 1), moves, shape, strict=True)
    )
    full = ~np.uint64(0)
    return z[planes] * full, (y[:, None] * full | packed(x[None, None])[0]).ravel()


@kernel
def _lengthen(rays: np.ndarray, shift: int) -> None:
    """Each ray goes on as the one `shift` bits later. A spare chunk lets the loops vectorise."""
    whole, part = shift // 64, np.uint64(shift % 64)
    rest, count = TOP - part, len(rays) - whole - 1
    far = np.empty(_CHUNK, np.uint64)
    for start in range(0, count, _CHUNK):
        size, own, later = min(_CHUNK, count - start), rays[start:], rays[start + whole :]
        for i in range(size):
            far[i] = later[i] >> part | later[i + 1] << rest << ONE
        for i in range(size):
            own[i] |= far[i]


@kernel
def _tally(
    rays: np.ndarray,
    plane: int,
    first: int,
    back_bits: int,
    planes_on: np.ndarray,
    leaves_on: np.ndarray,
    planes_back: np.ndarray,
    leaves_back: np.ndarray,
    open_along: np.ndarray,
) -> None:
    """A ray backwards covers the same voxels as the ray forwards from its far end, at `back_bits`."""
    part = np.uint64(back_bits % 64)
    rest, miss = TOP - part, np.empty(_CHUNK, np.uint64)
    for z in range(len(open_along)):
        all_on, all_back = planes_on[z], planes_back[z]
        for start in range(0, len(leaves_on), _CHUNK):
            size, at = min(_CHUNK, len(leaves_on) - start), z * plane + start
            forwards, backwards = rays[first + at :], rays[back_bits // 64 + at :]
            out_on, out_back = leaves_on[start:], leaves_back[start:]
            for i in range(size):
                on, back = forwards[i], backwards[i] >> part | backwards[i + 1] << rest << ONE
                miss[i] = ~(on & (back | out_back[i] | all_back) | back & (out_on[i] | all_on))
            for count in range(open_along.shape[1] - 1, 0, -1):
                more, fewer = open_along[z, count, start:], open_along[z, count - 1, start:]
                for i in range(size):
                    more[i] |= fewer[i] & miss[i]
            some = open_along[z, 0, start:]
            for i in range(size):
                some[i] |= miss[i]
