"""How kernels are compiled. They release the GIL, and `core.blocks` runs them on threads."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike

_FINITE = {"contract", "nnan", "ninf", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def finite_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel for finite values, which may fuse multiplications with additions."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FINITE)(function)


def row_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `finite_kernel` that allocates nothing and is called for each row, so it counts no references."""
    options: dict[str, Any] = {"fastmath": _FINITE, "_nrt": False}
    return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing and is called per voxel, so it must not count references to arrays."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)


def frozen(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A contiguous read-only view, so that a kernel is compiled once for all arrays of a type."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
