"""The block runner. A block is a slab of whole planes; `lazy.mapped` gives it a halo."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

import numpy as np

from vivoseg.core.lazy import Filled, Volume, working_bytes
from vivoseg.core.progress import check_cancelled, tracked, watched
from vivoseg.core.resources import limited, limits, require_memory
from vivoseg.core.scratch import PackedMask, ScratchVolume, allocate

Item = TypeVar("Item")
Result = TypeVar("Result")

# A float32 slab and what is made from it.
_BYTES_PER_SLAB_VOXEL = 8


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int = 0
) -> Iterator[Result]:
    """`function` of each item, in order. A few results may wait their turn, and `ahead` more.

    The workers share out the cores, so that nested calls do not oversubscribe them.
    """

    def alone(item: Item) -> Result:
        check_cancelled()
        with watched(None):
            return function(item)

    if workers <= 1:
        yield from map(alone, items)
        return
    threads_each = max(1, limits().threads // workers)

    def run(item: Item) -> Result:
        with limited(threads=threads_each):
            return alone(item)

    pool = ThreadPoolExecutor(workers, "vivoseg")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, run, item))
            if len(pending) > workers + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, on all the cores that are free. It must release the GIL to gain."""
    items = list(items)
    workers = min(limits().threads, len(items))
    if workers <= 1:
        return list(in_threads(function, items, 1))
    # Each thread takes the next item itself, since handing over a short task costs as much as doing it.
    waiting, results, errors = iter(enumerate(items)), dict[int, Result](), dict[int, BaseException]()

    def work() -> None:
        with limited(threads=limits().threads // workers), watched(None):
            for at, item in waiting:
                try:
                    check_cancelled()
                    results[at] = function(item)
                except BaseException as error:
                    errors[at] = error
                if errors:
                    return

    helpers = [Thread(target=copy_context().run, args=(work,), name="vivoseg") for _ in range(workers - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[min(errors)]
    return [results[at] for at in range(len(items))]


def even_ranges(length: int, longest: int) -> list[tuple[int, int]]:
    """Nearly equal (start, stop) ranges that cover `length`."""
    count = -(-length // max(longest, 1))
    return [(length * part // count, length * (part + 1) // count) for part in range(count)]


def row_bands(height: int, width: int, voxels: int) -> list[tuple[int, int]]:
    """Ranges of rows of about `voxels` each, for sharing a slab among the cores."""
    rows = max(voxels // width, 16)
    rounds = -(-height // (rows * limits().threads))
    return even_ranges(height, max(16, -(-height // (rounds * limits().threads))))


def slab_ranges(*volumes: Volume) -> list[tuple[int, int]]:
    """The (start, stop) planes of each slab."""
    return even_ranges(len(volumes[0]), limits().block_voxels // math.prod(volumes[0].shape[1:]))


def map_ranges(function: Callable[[int, int], Result], *volumes: Volume, label: str) -> Iterator[Result]:
    """`function(start, stop)` for each slab of these volumes, in order, within the memory limit."""
    ranges = slab_ranges(*volumes)
    slab_voxels = max(stop - start for start, stop in ranges) * math.prod(volumes[0].shape[1:])
    needed = slab_voxels * _BYTES_PER_SLAB_VOXEL + working_bytes(*volumes)
    require_memory(needed, label)
    workers = min(limits().threads, len(ranges), limits().blocks_bytes // needed)
    return tracked(in_threads(lambda planes: function(*planes), ranges, workers), label, len(ranges))


def for_each_range(function: Callable[[int, int], None], *volumes: Volume, label: str) -> None:
    """`map_ranges` for a function that stores its own results."""
    deque(map_ranges(function, *volumes, label=label), maxlen=0)


def map_slabs(function: Callable[..., Result], *volumes: Volume, label: str) -> Iterator[Result]:
    """`function` of the matching slabs of each volume, in order.

    It may run on another machine, so it must return what it finds, and change nothing.
    """

    def on_slabs(start: int, stop: int) -> Result:
        return function(*(volume[start:stop] for volume in volumes))

    ranges, run_blocks = slab_ranges(*volumes), limits().run_blocks
    if run_blocks and len(ranges) > 1 and (results := run_blocks(on_slabs, ranges)):
        return tracked(results, label, len(ranges))
    return map_ranges(on_slabs, *volumes, label=label)


def slabs_of(volume: Volume, label: str) -> Iterator[np.ndarray]:
    """Consecutive slabs, with the next ones being read or computed meanwhile."""
    return map_slabs(lambda slab: slab, volume, label=label)


def copy_into(
    target: np.ndarray | ScratchVolume | PackedMask, first: int, volume: Volume, label: str
) -> None:
    """Write a volume into another, starting at plane `first`."""

    def copy(start: int, stop: int) -> None:
        if isinstance(volume, Filled) and isinstance(target, np.ndarray) and target.dtype == volume.dtype:
            volume.fill(start, stop, target[first + start : first + stop])
        else:
            target[first + start : first + stop] = volume[start:stop]

    if not limits().run_blocks:
        for_each_range(copy, volume, label=label)
        return
    for slab, (start, stop) in zip(slabs_of(volume, label), slab_ranges(volume), strict=True):
        target[first + start : first + stop] = slab


def stored(volume: Volume, label: str) -> Volume:
    """The volume computed once and kept: in memory, or if it is large in a scratch file."""
    if isinstance(volume, np.ndarray | ScratchVolume | PackedMask):
        return volume
    if len(slab_ranges(volume)) == 1 and volume.nbytes <= limits().in_memory_bytes:
        (whole,) = slabs_of(volume, label)
        return whole
    target = allocate(volume.shape, volume.dtype)
    copy_into(target, 0, volume, label)
    return target


def stored_if_small(volume: Volume, label: str) -> Volume:
    """For a volume that is read again, but is quicker to compute anew than to keep on disk."""
    return stored(volume, label) if volume.nbytes <= limits().in_memory_bytes else volume


def count_foreground(mask: Volume) -> int:
    """The number of non-zero voxels."""
    return int(sum(map_slabs(np.count_nonzero, mask, label="Measuring")))
