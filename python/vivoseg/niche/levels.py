"""Pixel values as the 8-bit grey levels in which LH-SEG's settings are given."""

import functools
from typing import NamedTuple

import numpy as np

from vivoseg.core.blocks import map_slabs
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.kernels.compiled import frozen
from vivoseg.kernels.region_merging import STEPS_PER_LEVEL, count_values
from vivoseg.steps.intensities import grey_volume

_USUAL_DEPTHS = (8, 12, 16)
_WHITE_QUANTILE = 0.9999
# More noise than this, in grey levels, would make segments of the noise itself.
_MOST_NOISE = 6.0
_NOISE_PLANES = 8


class Levels(NamedTuple):
    """`table[volume]` is the image in sixteenths of a grey level."""

    volume: Volume
    table: np.ndarray
    to_8_bit: float
    """What one of those grey levels is on the scale of the bit depth."""
    noise: float
    """The standard deviation of a pixel, in those grey levels."""
    bit_depth: int
    notes: list[str]


def grey_levels(image: Image, bit_depth: int | None, *, stretch: bool) -> Levels:
    """The image on the scale of its bit depth or, with `stretch`, on one that fits its contents."""
    volume, step = _whole_numbers(image)
    counts = sum(map_slabs(lambda slab: count_values(frozen(slab.ravel())), volume, label="Histogram"))
    present = np.flatnonzero(counts)
    brightest = int(present[-1] * step)
    stated = image.bit_depth or 0
    stated = stated if image.dtype.kind == "u" and brightest < 2**stated else 0
    depth = bit_depth or stated or next((bits for bits in _USUAL_DEPTHS if brightest < 2**bits), 16)
    if bit_depth and brightest >= 2**bit_depth:
        raise InputError(f"{image.name} has values up to {brightest}, too many for a bit depth of {depth}.")
    per_level = 2.0 ** (depth - 8) / step
    values = np.arange(2**16) / per_level
    # 8-bit data that was saved in more bits gets its own values back, whichever way it was scaled up.
    if step == 1 and depth > 8 and len(np.unique(values[present].astype(int))) == len(present):
        values = np.floor(values)
    values -= values[present[0]]

    notes, unit, noise = [], 1.0, _pixel_noise(volume, values)
    if stretch:
        white = values[np.searchsorted(np.cumsum(counts), _WHITE_QUANTILE * volume.size)]
        unit = max((white or values[present[-1]]) / 255, noise / _MOST_NOISE) or 1.0
    elif not bit_depth and brightest < 2 ** (depth - 4):
        notes.append(
            f"Read as {depth}-bit, the image is very dark: its brightest pixel is {brightest}. "
            "Give a lower bit depth, or have the threshold found automatically."
        )
    elif not (bit_depth or stated) and image.dtype != np.uint8:
        notes.append(
            f"The file does not say how many bits are in use, so it was read as {depth}-bit. "
            "If that is wrong, give the bit depth: the threshold depends on it."
        )
    table = np.clip(np.rint(values * (STEPS_PER_LEVEL / unit)), 0, 2**16 - 1).astype(np.uint16)
    return Levels(volume, table, float(unit), noise / unit, depth, notes)


def _whole_numbers(image: Image) -> tuple[Volume, float]:
    """The image as uint8 or uint16, and what a step of 1 stands for. Values of 0 to 1 count as 16-bit."""
    volume = grey_volume(image)
    if volume.dtype.kind == "u":
        return volume, 1.0

    def survey(slab: np.ndarray) -> tuple[float, float, bool]:
        return float(slab.min()), float(slab.max()), np.array_equal(slab, np.rint(slab))

    lows, highs, whole = zip(*map_slabs(survey, volume, label="Finding the range"), strict=True)
    low = min(*lows, 0.0)
    span = max(highs) - low
    if span <= 1:
        # Values too small for 8 of the 16 bits are stretched, lest rounding erase them.
        step = span if 0 < span < 2**-8 else 1.0
        factor = (2**16 - 1) / step
    elif all(whole) and span < 2**16:
        factor = step = 1.0
    else:
        factor, step = (2**16 - 1) / span, span / (2**16 - 1)
    return mapped(functools.partial(_rounded, low=low, factor=factor), np.uint16, volume), step


def _rounded(slab: np.ndarray, low: float, factor: float) -> np.ndarray:
    return np.rint((slab.astype(np.float64) - low) * factor).astype(np.uint16)


def _pixel_noise(volume: Volume, values: np.ndarray) -> float:
    """The standard deviation of the noise, from second differences along some rows of some planes."""
    if volume.shape[2] < 3:
        return 0.0
    planes = np.unique(np.linspace(0, len(volume) - 1, _NOISE_PLANES).astype(int)).tolist()
    rows = slice(None, None, max(1, volume.shape[1] // 32))
    return float(np.sqrt(np.mean(np.diff([values[volume[z][rows]] for z in planes], 2) ** 2) / 6))
