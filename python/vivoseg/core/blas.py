"""Keeping BLAS to one thread. After each product its own threads would spin, on the cores that ours need."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_found: list[list[int]] = []


@functools.cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The setting is the whole process's, so the last to leave restores what the first one found."""
    with _lock:
        _found.append([library.num_threads for library in _libraries()])
        for library in _libraries():
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            for library, threads in zip(_libraries(), _found.pop(), strict=True):
                library.set_num_threads(threads)
