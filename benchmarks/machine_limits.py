"""How far tubeness is from this machine's limits of arithmetic and of memory.

The arithmetic limit takes every operation for half a multiply-add at the speed of BLAS's matrix product. No
code reaches it, since the eigenvalues need square roots and divisions, and many steps do not pair up.
"""

import argparse
import math
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import vivoseg
from peers import on_all_cores
from timing import LIGHT_SHEET_SPACING, best_seconds, header, row, vessel_stack
from vivoseg.core.resources import limits
from vivoseg.kernels.gaussian import by_coarse_grid

RESPONSE_OPERATIONS = 116
"""Counted in `kernels.tubeness._tube_response`: 24 for the Hessian, and 92 for its eigenvalues, of which 5
are square roots and 2 are divisions. The 20 that only keep values in range are left out."""
SCALES = {"σ = 2 px": (2.0, (1.0, 1.0, 1.0)), "σ = 5.34 µm, light sheet": (5.34, LIGHT_SHEET_SPACING)}
_Z, _Y, _X = range(3)


def multiply_add_peak(side: int) -> float:
    """Floating-point operations a second in float32, with two for a multiply-add."""
    first, second, product = np.random.default_rng(0).random((3, side, side), np.float32)
    with threadpool_limits(limits().threads):
        return 2 * side**3 / best_seconds(partial(np.matmul, first, second, out=product), 5)


def copy_bandwidth(size: int, fresh: bool) -> float:
    """Bytes read and written a second. The system must first clear `fresh` memory, as for any result."""
    source, used = np.ones((2, limits().threads, size // limits().threads), np.uint8)

    def copy() -> None:
        target = np.empty_like(source) if fresh else used
        on_all_cores(lambda at: np.copyto(target[at], source[at]), range(len(source)))

    return 2 * source.nbytes / best_seconds(copy, 5)


def smoothing_operations(shape: tuple[int, ...], sigmas: list[float]) -> float:
    """For each voxel: two for every tap of every pass, in the engine's order, and no overlap of bands."""
    reductions, expansions = zip(*map(by_coarse_grid, shape, sigmas), strict=True)
    passes = [(axis, each.length, len(each.weights)) for axis in (_Y, _X, _Z) for each in reductions[axis]]
    passes += [(axis, shape[axis], expansions[axis].weights.shape[1]) for axis in (_Z, _X, _Y)]
    sides, total = list(shape), 0
    for axis, length, taps in passes:
        sides[axis] = length
        total += 2 * taps * math.prod(sides)
    return total / math.prod(shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    scale = parser.parse_args().scale
    peak = multiply_add_peak(round(2304 * scale ** (1 / 3)))
    used, fresh = (copy_bandwidth(round(2**29 * scale), fresh) for fresh in (False, True))
    header("Threads", "sgemm, GFLOP/s", "Copy, GB/s", "Copy into new memory, GB/s")
    row(limits().threads, peak / 1e9, used / 1e9, fresh / 1e9)

    stack = vessel_stack(tuple(round(side * scale ** (1 / 3)) for side in (101, 733, 811)))
    least_bytes = stack.itemsize + np.float32().itemsize
    header(
        f"Tubeness on {' × '.join(map(str, stack.shape))}",
        "Mvoxel/s",
        "Operations a voxel (smoothing + response)",
        "Least bytes a voxel",
        *(f"Limit of {what}, Mvoxel/s (share reached)" for what in ("arithmetic", "memory", "new memory")),
    )
    for name, (sigma, spacing) in SCALES.items():
        image = vivoseg.Image(stack, spacing=spacing, unit="um")
        rate = stack.size / best_seconds(lambda: np.asarray(vivoseg.tubeness(image, sigma=sigma)), 5)  # noqa: B023
        smoothing = smoothing_operations(stack.shape, [sigma / step for step in spacing])
        most = peak / (smoothing + RESPONSE_OPERATIONS), used / least_bytes, fresh / least_bytes
        shares = (f"{limit / 1e6:,.0f} ({rate / limit:.0%})" for limit in most)
        row(name, rate / 1e6, f"{smoothing:.0f} + {RESPONSE_OPERATIONS}", least_bytes, *shares)


if __name__ == "__main__":
    main()
