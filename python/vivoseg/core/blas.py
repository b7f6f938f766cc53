"""Keeping BLAS to one thread. After each product its own threads would spin, on the cores that ours need."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock = threading.Lock()
_limiters: list = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The setting is the whole process's, so the last to leave restores what the first one found."""
    with _lock:
        _limiters.append(_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limiters.pop().restore_original_limits()
