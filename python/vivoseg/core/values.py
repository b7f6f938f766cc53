"""Pixel values that no operation can compute with."""

import numpy as np

from vivoseg.core.blocks import map_slabs
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image

# Sums of squares of anything larger overflow float32. Programs write such values for "no data".
_LARGEST = 1e15


def require_finite(image: Image) -> None:
    """Refuse NaN, infinity, and values that are as good as infinite."""
    if image.dtype.kind != "f":
        return
    if unusable := sum(map_slabs(_count_unusable, image.volume, label="Checking")):
        raise InputError(
            f"{image.name} has {unusable:,} NaN or infinite pixels. "
            "Replace them first, for example with Process > Filters > Remove NaNs in Fiji."
        )


def _count_unusable(slab: np.ndarray) -> int:
    if float(slab.min()) > -_LARGEST and float(slab.max()) < _LARGEST:
        return 0
    return slab.size - int(np.count_nonzero(np.abs(slab) < np.float64(_LARGEST)))
