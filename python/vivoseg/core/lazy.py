"""Arrays whose planes are read or computed only when asked for."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vivoseg.core.resources import require_memory


class LazyArray:
    """An array of YX planes, numbered in C order over its leading axes.

    A subclass gives `read_planes`, which several threads may call at once. Indexing with integers
    and slices reads only the planes concerned, and gives a NumPy array.
    """

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape = tuple(int(size) for size in shape)
        self.dtype = np.dtype(dtype)

    def read_planes(self, start: int, stop: int) -> np.ndarray:
        """Planes `start` to `stop` as a (planes, Y, X) array, which the caller must not change."""
        raise NotImplementedError

    @property
    def working_bytes(self) -> int:
        """Memory that one read needs beyond the planes it returns, such as a filter's halo."""
        return 0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(part, int | np.integer | slice) for part in key):
            return np.asarray(self)[key]
        leading = self.ndim - 2
        numbers = np.asarray(plane_numbers(self)[key[:leading]])
        require_memory(numbers.size * math.prod(self.shape[-2:]) * self.dtype.itemsize, "Loading this image")
        planes = read_numbered_planes(self, numbers.ravel())
        return planes.reshape(numbers.shape + self.shape[-2:])[(slice(None),) * numbers.ndim + key[leading:]]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[()], dtype=dtype, copy=copy or None)


Pixels: TypeAlias = np.ndarray | LazyArray
Volume: TypeAlias = Pixels
"""Pixels with exactly the axes ZYX. A 2D image is a volume of one plane."""


def plane_numbers(array: Pixels) -> np.ndarray:
    """The number of each plane, in an array shaped like the leading axes."""
    return np.arange(math.prod(array.shape[:-2])).reshape(array.shape[:-2])


def read_numbered_planes(array: LazyArray, numbers: np.ndarray) -> np.ndarray:
    """The given planes, with each run of consecutive ones read in one call."""
    if numbers.size == 0:
        return np.empty((0, *array.shape[-2:]), array.dtype)
    listed = numbers.tolist()
    firsts = [at for at, number in enumerate(listed) if not at or number != listed[at - 1] + 1]
    runs = itertools.pairwise([*firsts, len(listed)])
    return _joined([array.read_planes(listed[first], listed[end - 1] + 1) for first, end in runs])


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Computed(LazyArray):
    """Planes that `function(start, stop)` makes anew on every read."""

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        function: Callable[[int, int], np.ndarray],
        working_bytes: int = 0,
    ) -> None:
        super().__init__(shape, dtype)
        self._function = function
        self._working_bytes = working_bytes

    @property
    def working_bytes(self) -> int:
        return self._working_bytes

    def read_planes(self, start: int, stop: int) -> np.ndarray:
        return self._function(start, stop)


class Filled(Computed):
    """Planes that `fill(start, stop, out)` writes anew on every read. Storing them takes no copy."""

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        fill: Callable[[int, int, np.ndarray], None],
        working_bytes: int = 0,
    ) -> None:
        super().__init__(shape, dtype, partial(_filled, fill, shape[-2:], dtype), working_bytes)
        self.fill = fill


def _filled(
    fill: Callable[..., None], plane: Sequence[int], dtype: DTypeLike, start: int, stop: int
) -> np.ndarray:
    fill(start, stop, out := np.empty((stop - start, *plane), dtype))
    return out


def working_bytes(*arrays: Pixels) -> int:
    """The extra memory that reading from these arrays takes."""
    return sum(array.working_bytes for array in arrays if isinstance(array, LazyArray))


def rearranged(array: Pixels, arrange: Callable[[np.ndarray, int], np.ndarray]) -> Pixels:
    """Select, reshape or reorder the leading axes without reading any pixels.

    `arrange(array, trailing)` must leave the last `trailing` axes alone.
    """
    if isinstance(array, np.ndarray):
        return arrange(array, 2)
    numbers = np.asarray(arrange(plane_numbers(array), 0))
    order = numbers.ravel()
    return Computed(
        numbers.shape + array.shape[-2:],
        array.dtype,
        lambda start, stop: read_numbered_planes(array, order[start:stop]),
        array.working_bytes,
    )


def with_leading_shape(array: Pixels, leading: Sequence[int]) -> Pixels:
    """The same planes under other leading axes; `(-1,)` gives a volume."""
    if array.shape[:-2] == tuple(leading):
        return array
    return rearranged(
        array, lambda held, trailing: held.reshape((*leading, *held.shape[held.ndim - trailing :]))
    )


def stacked(arrays: Sequence[Pixels]) -> LazyArray:
    """Equally shaped arrays along a new first axis, without copying."""
    volumes = [with_leading_shape(array, (-1,)) for array in arrays]
    depth = len(volumes[0])

    def read(start: int, stop: int) -> np.ndarray:
        edges = [start, *range((start // depth + 1) * depth, stop, depth), stop]
        return _joined(
            [volumes[a // depth][a % depth : a % depth + b - a] for a, b in itertools.pairwise(edges)]
        )

    return Computed((len(arrays), *arrays[0].shape), arrays[0].dtype, read, working_bytes(arrays[0]))


def mapped(
    function: Callable[..., np.ndarray], dtype: DTypeLike, *volumes: Volume, halo: int = 0
) -> LazyArray:
    """`function` of the matching slabs of each volume, computed when read.

    The slabs have up to `halo` further planes on each side, which are cut from the result.
    """
    first = volumes[0]

    def read(start: int, stop: int) -> np.ndarray:
        low, high = max(start - halo, 0), min(stop + halo, len(first))
        return function(*(volume[low:high] for volume in volumes))[start - low : stop - low]

    plane_bytes = math.prod(first.shape[1:]) * (first.dtype.itemsize + np.dtype(dtype).itemsize)
    return Computed(
        first.shape, dtype, read, working_bytes(*volumes) + min(2 * halo, len(first)) * plane_bytes
    )
