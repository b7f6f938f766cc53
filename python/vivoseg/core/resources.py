"""How many cores and how much memory a run may use."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from vivoseg.core.errors import InputError

MEGABYTE = 2**20


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Limits(NamedTuple):
    """Settings of the block runner. No result depends on them."""

    threads: int = int(os.environ.get("VIVOSEG_THREADS") or _usable_cores())
    block_voxels: int = 32 * MEGABYTE
    """A slab holds at most this many voxels, or one plane."""
    blocks_bytes: int = 1024 * MEGABYTE
    """Memory for all slabs in flight. Fewer run at once where they would need more."""
    in_memory_bytes: int = 256 * MEGABYTE
    """A result larger than this goes to a scratch file."""
    read_at_once_bytes: int = 64 * MEGABYTE
    """A smaller image is loaded when it is opened, and then no longer depends on its file."""
    run_blocks: Callable[[Callable[[int, int], Any], list[tuple[int, int]]], Iterator[Any] | None] | None = (
        None
    )
    """Has a cluster call `function(start, stop)` for each range. It gives None if that cannot be sent."""
    shared_folder: Path | None = None
    """Where scratch files go that the cluster must read."""


_DEFAULTS = Limits()
_limits: ContextVar[Limits] = ContextVar("limits", default=_DEFAULTS)


def limits() -> Limits:
    """The limits in force."""
    return _limits.get()


@contextmanager
def limited(**changes: Any) -> Iterator[None]:
    """Run with other `Limits`."""
    token = _limits.set(limits()._replace(**changes))
    try:
        yield
    finally:
        _limits.reset(token)


def require_memory(needed_bytes: float, task: str) -> None:
    """Refuse a task that cannot fit, before the system starts to swap."""
    if needed_bytes < 256 * MEGABYTE:
        return
    import psutil

    available = psutil.virtual_memory().available
    if needed_bytes > available:
        raise InputError(
            f"{task} needs {needed_bytes / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available."
        )
