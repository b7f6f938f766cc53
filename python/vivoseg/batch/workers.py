"""Tasks on this machine: in this process, or for many small inputs in one process for each core."""

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
import types
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from vivoseg.batch.task import Staged, Task, run_task
from vivoseg.core.progress import check_cancelled
from vivoseg.core.resources import MEGABYTE, limited, limits

# Starting processes takes a second or two, which only this many inputs, or this saving, repays.
_MANY_TASKS, _SECONDS_SAVED = 200, 3.0
_WORKER_BYTES = 1024 * MEGABYTE
_LARGE_FILE = 128 * MEGABYTE
_THREAD_SETTINGS = ("VIVOSEG_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Else glibc returns each image's arrays to the system, and clearing them again takes a fifth of the time.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * MEGABYTE), "MALLOC_TRIM_THRESHOLD_": str(256 * MEGABYTE)}

Finished = Generator[tuple[Task, Staged], None, None]


def run_locally(tasks: Sequence[Task], staging: Path | None) -> Finished:
    """Each task with what it gave, as they finish."""
    sizes = [_is_small(task) for task in tasks] if len(tasks) > 2 else [False] * len(tasks)
    small = deque(task for task, is_small in zip(tasks, sizes, strict=True) if is_small)
    here = [task for task, is_small in zip(tasks, sizes, strict=True) if not is_small]
    cores, idle, done = limits().threads, 0.0, 0
    while small:
        # The first task also loads libraries, so it says nothing about the others.
        saving = idle / max(done - 1, 1) * len(small)
        pays = len(small) >= _MANY_TASKS or saving > _SECONDS_SAVED
        if pays and (count := _worker_count(len(small))) > 1:
            yield from in_processes(small, staging, count, here)
            break
        task, wall, busy = small.popleft(), time.perf_counter(), time.process_time()
        staged = run_task(task, staging)
        idle += (time.perf_counter() - wall - (time.process_time() - busy) / cores) * (done > 0)
        done += 1
        yield task, staged
    for task in here:
        yield task, run_task(task, staging)


def _is_small(task: Task) -> bool:
    """Large inputs keep all cores busy by themselves, and a Fiji in each process would not fit."""
    files = [file for each in task.inputs for file in (each.source.files if each.source else [each.path])]
    streamed = any(each.path.suffix.lower() == ".zarr" for each in task.inputs)
    size = sum(file.stat().st_size for file in files if file.is_file())
    return task.options.get("engine") != "fiji" and not streamed and size < _LARGE_FILE


def _worker_count(tasks: int) -> int:
    import psutil

    # Windows waits for at most 63 handles at once.
    return min(limits().threads, tasks, psutil.virtual_memory().available // _WORKER_BYTES, 60)


def in_processes(tasks: deque[Task], staging: Path | None, count: int, too_large: list[Task]) -> Finished:
    """A task whose process dies is tried once more. One that lacks memory is added to `too_large`."""
    shares = limits()._replace(threads=max(limits().threads // count, 1))._asdict()
    busy: dict[Any, tuple[_Worker, Task]] = {}
    workers, retried = [], set()

    def hand_out(worker: _Worker | None) -> None:
        if not tasks:
            return
        if worker is None:
            workers.append(worker := _Worker(staging, shares))
        busy[worker.connection] = (worker, tasks[0])
        worker.give(tasks.popleft())

    try:
        for _ in range(count):
            hand_out(None)
        while busy:
            check_cancelled()
            for connection in wait(list(busy), timeout=0.2):
                worker, task = busy.pop(connection)
                staged = worker.take()
                if staged is None and id(task) not in retried:
                    retried.add(id(task))
                    tasks.append(task)
                    hand_out(None)
                    continue
                hand_out(None if staged is None else worker)
                if staged and re.search("(of|enough) memory", staged.error or ""):
                    too_large.append(task)
                else:
                    yield task, staged or Staged(error=f"The process working on {task.stem} crashed twice.")
    finally:
        for worker in workers:
            worker.end()


class _Worker:
    def __init__(self, staging: Path | None, shares: dict[str, Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, staging, shares), daemon=True)
        with _clean_start(shares["threads"]):
            self._process.start()
        theirs.close()

    def give(self, task: Task) -> None:
        # If the process has died, `take` finds out.
        with suppress(OSError):
            self.connection.send(task)

    def take(self) -> Staged | None:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            return None

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


@contextmanager
def _clean_start(threads: int) -> Iterator[None]:
    """A process started here has its share of BLAS threads, and does not run the user's script again."""
    settings = dict.fromkeys(_THREAD_SETTINGS, str(threads)) | _KEEP_MEMORY
    main, before = sys.modules["__main__"], {name: os.environ.get(name) for name in settings}
    sys.modules["__main__"] = types.ModuleType("__main__")
    os.environ.update(settings)
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _serve(connection: Connection, staging: Path | None, shares: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with limited(**shares), suppress(EOFError, ConnectionError):
        while True:
            connection.send(run_task(connection.recv(), staging))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
