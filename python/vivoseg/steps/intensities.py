"""Pixel values as the engines take them."""

import numpy as np

from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.values import require_finite


def grey_volume(image: Image) -> Volume:
    """The image as a uint8, uint16 or float32 volume. NaN and infinity are refused."""
    require_finite(image)
    native = image.dtype.newbyteorder("=")
    dtype = native if native in (np.uint8, np.uint16) else np.dtype(np.float32)
    if image.dtype == dtype:
        return image.volume
    return mapped(lambda slab: slab.astype(dtype), dtype, image.volume)


def inverted(volume: Volume) -> Volume:
    """Dark made bright, in the same type."""
    return mapped(np.negative if volume.dtype.kind == "f" else np.invert, volume.dtype, volume)
