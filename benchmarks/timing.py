"""What the benchmarks share: a stopwatch, test stacks, and Markdown rows."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

LIGHT_SHEET_SPACING = (0.7, 0.33, 0.33)


def seconds_of(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, after one to warm up."""
    function()
    return min(seconds_of(function) for _ in range(repeats))


def command_cost(*arguments: object) -> tuple[float, float]:
    """Seconds and peak resident gigabytes of one `vivoseg` command."""
    import psutil

    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "vivoseg", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        if process.returncode:
            raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak / 1e9


def vessel_planes(shape: tuple[int, int, int], seed: int = 0) -> Iterator[np.ndarray]:
    """Noisy uint16 planes of winding tubes about 30 pixels wide, where two random fields both vanish."""
    random = np.random.default_rng(seed)
    depth, height, width = shape
    fields = ndimage.gaussian_filter(
        random.normal(size=(2, depth // 4 + 2, height // 8 + 1, width // 8 + 1)), (0, 7, 7, 7)
    )
    closeness = np.exp(-np.square(fields / fields.std()).sum(axis=0) / 0.04).astype(np.float32)
    for z in range(depth):
        coarse = closeness[z // 4] * (1 - z % 4 / 4) + closeness[z // 4 + 1] * (z % 4 / 4)
        signal = 400 + 1500 * ndimage.uniform_filter(coarse.repeat(8, 0).repeat(8, 1)[:height, :width], 8)
        yield np.maximum(
            signal + 3 * np.sqrt(signal) * random.standard_normal(signal.shape, np.float32), 0
        ).astype(np.uint16)


def vessel_stack(shape: tuple[int, int, int], seed: int = 0) -> np.ndarray:
    return np.stack(list(vessel_planes(shape, seed)))


def row(*cells: object) -> None:
    print("|", " | ".join(map(_cell, cells)), "|", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))
