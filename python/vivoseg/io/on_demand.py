"""Planes that a format's library gives one at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from vivoseg.core.errors import InputError
from vivoseg.core.lazy import LazyArray, Pixels
from vivoseg.core.resources import limits
from vivoseg.io.reading import reading, require_room

Places = Sequence[tuple[int, ...]]
"""The frame, channel and slice of each of some planes."""
PlaneReader = Callable[[Path, Places], Iterator[np.ndarray]]


@dataclass(frozen=True)
class StampedFile:
    """A file as it was when it was opened."""

    path: Path
    size: int
    modified: int

    @classmethod
    def at(cls, path: str | Path) -> "StampedFile":
        status = Path(path).stat()
        return cls(Path(path).absolute(), status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        if self != self.at(self.path):
            raise InputError("the file has changed since it was opened.")


class _Planes(LazyArray):
    def __init__(self, path: Path, shape: Sequence[int], dtype: DTypeLike, reader: PlaneReader) -> None:
        super().__init__(shape, dtype)
        self._file = StampedFile.at(path)
        self._reader = reader

    def read_planes(self, start: int, stop: int) -> np.ndarray:
        with reading(self._file.path):
            self._file.require_unchanged()
            places = _places(self.shape, start, stop)
            return _gathered(
                self._reader(self._file.path, places), (stop - start, *self.shape[-2:]), self.dtype
            )


def planes_of(
    path: Path,
    shape: Sequence[int],
    dtype: DTypeLike,
    reader: PlaneReader,
    opened: Callable[[Places], Iterator[np.ndarray]] | None = None,
) -> Pixels:
    """TCZYX pixels. A large image is read as it is used, by `reader`, which opens the file each time.

    A small one is read at once, from the file that is already `opened` if there is one.
    """
    require_room(shape, dtype)
    count = math.prod(shape[:-2])
    if math.prod(shape) * np.dtype(dtype).itemsize >= limits().read_at_once_bytes:
        planes = _Planes(path, shape, dtype, reader)
        planes.read_planes(count - 1, count)  # A truncated file fails now, not at the end of a long run.
        return planes
    places = _places(shape, 0, count)
    return _gathered(opened(places) if opened else reader(path, places), shape, dtype)


def _places(shape: Sequence[int], start: int, stop: int) -> Places:
    return list(zip(*(at.tolist() for at in np.unravel_index(range(start, stop), shape[:-2])), strict=True))


def _gathered(planes: Iterator[np.ndarray], shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    pixels = np.empty(shape, dtype)
    for target, plane in zip(pixels.reshape(-1, *shape[-2:]), planes, strict=True):
        target[...] = plane
    return pixels
