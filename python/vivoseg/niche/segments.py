"""The 2D segments of a stack, and how much each stands out from its neighbours."""

import itertools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vivoseg.core.blocks import in_threads
from vivoseg.core.errors import InputError
from vivoseg.core.lazy import Computed, Volume
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits, require_memory
from vivoseg.core.scratch import allocate
from vivoseg.kernels.compiled import frozen
from vivoseg.kernels.neighbourhoods import sums_within
from vivoseg.kernels.region_merging import BYTES_PER_PIXEL, LONGEST_SIDE, STEPS_PER_LEVEL, Merger, smoothed
from vivoseg.niche.levels import Levels


class Plane(NamedTuple):
    """The segments of one plane."""

    first_pixels: np.ndarray
    """Where each starts, in the flattened plane."""
    areas: np.ndarray
    mdn: np.ndarray
    """The mean difference to neighbours, in grey levels."""


@dataclass
class Segments:
    numbers: Volume
    """Each pixel's segment, counted from 0 in each plane."""
    planes: list[Plane]

    def painted(self, values: Sequence[np.ndarray]) -> Volume:
        """A volume, computed when read, in which each segment has its entry of its plane's `values`."""

        def read(start: int, stop: int) -> np.ndarray:
            return np.stack([values[z].take(self.numbers[z]) for z in range(start, stop)])

        return Computed(self.numbers.shape, values[0].dtype, read)

    def numbered_throughout(self) -> Volume:
        """The segments, counted from 1 through the whole stack."""
        ends = np.cumsum([1, *(len(plane.areas) for plane in self.planes)])
        return self.painted([np.arange(*pair, dtype=np.int32) for pair in itertools.pairwise(ends)])

    def sampled(self, volume: Volume) -> list[np.ndarray]:
        """The reverse of `painted`: the volume's value at the first pixel of each segment."""
        return [volume[z].ravel()[plane.first_pixels] for z, plane in enumerate(self.planes)]


def find_segments(
    levels: Levels, scale: float, shape: float, compactness: float, distance: float
) -> Segments:
    """Smooth and segment each plane, with several planes at work at once."""
    return segments_by_distance(levels, scale, shape, compactness, [distance])[distance]


def segments_by_distance(
    levels: Levels, scale: float, shape: float, compactness: float, distances: Sequence[float]
) -> dict[float, Segments]:
    """The same segments, compared with their neighbours within each of these distances."""
    volume = levels.volume
    if max(volume.shape[1:]) > LONGEST_SIDE or math.prod(volume.shape[1:]) >= 2**29:
        raise InputError(f"Planes of {volume.shape[2]} × {volume.shape[1]} pixels are too large: crop them.")
    pixels = math.prod(volume.shape[1:])
    require_memory(pixels * BYTES_PER_PIXEL, "Segmenting a plane")
    numbers, own = allocate(volume.shape, np.uint32), threading.local()

    def segment(z: int) -> list[Plane]:
        if not hasattr(own, "merger"):
            own.merger = Merger(pixels)
        found = own.merger.segment(smoothed(frozen(volume[z]), levels.table), scale, shape, compactness)
        numbers[z : z + 1] = found[None]
        return [_measured(found, own.merger.regions, own.merger.borders, each) for each in distances]

    workers = min(limits().threads, len(volume), limits().blocks_bytes // (pixels * BYTES_PER_PIXEL))
    planes = in_threads(segment, range(len(volume)), workers)
    by_distance = zip(*tracked(planes, "Segmenting", len(volume)), strict=True)
    return {each: Segments(numbers, list(own)) for each, own in zip(distances, by_distance, strict=True)}


def _measured(numbers: np.ndarray, regions: np.ndarray, borders: np.ndarray, distance: float) -> Plane:
    areas, totals = regions["pixels"].copy(), regions["total"]
    means = totals / areas
    if distance > 0:
        weights, around = sums_within(numbers, regions, max(distance, 1))
        weights, around = weights - areas, around - totals
    else:
        ends, others, lengths = borders[:2].ravel(), borders[1::-1].ravel(), np.tile(borders[2], 2)
        weights = np.bincount(ends, lengths, len(areas))
        around = np.bincount(ends, lengths * means[others], len(areas))
    mdn = means - np.divide(around, weights, out=means.copy(), where=weights > 0)
    return Plane(regions["first"].copy(), areas, (mdn / STEPS_PER_LEVEL).astype(np.float32))
