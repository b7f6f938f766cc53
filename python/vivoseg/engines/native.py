"""The default engine: no Java, and volumes of any size."""

import math

import numpy as np

from vivoseg.core.blocks import map_slabs, parallel_map, row_bands
from vivoseg.core.lazy import Filled, Volume, mapped
from vivoseg.engines.components import Components
from vivoseg.engines.interface import Convention, Overlap, Radii, Spacing, ThresholdMethod
from vivoseg.engines.smoothing import smoothed, smoothed_exactly
from vivoseg.kernels import histogram_thresholds
from vivoseg.kernels.bit_rows import dilated
from vivoseg.kernels.compiled import frozen
from vivoseg.kernels.median import disc, median_rows
from vivoseg.kernels.overlap import counted
from vivoseg.kernels.rolling_ball import subtract_rolling_ball
from vivoseg.kernels.tubeness import respond

_BAND_VOXELS = 64 * 1024
_FIJI_SIGMAS_KEPT = 3.0


class NativeEngine:
    """See `interface.Engine` for what each method gives."""

    def tubeness(self, volume: Volume, sigma: float, spacing: Spacing, convention: Convention) -> Volume:
        depth, height, width = volume.shape
        sigmas = tuple(sigma / step for step in spacing)
        as_fiji = convention == "fiji"
        smooth = smoothed_exactly(volume, sigmas, _FIJI_SIGMAS_KEPT) if as_fiji else smoothed(volume, sigmas)
        scale = tuple(map(np.float32, (sigma,) * 3 if as_fiji else sigmas))
        # Every band smooths its neighbours' rows again, so it must be tall beside that overlap.
        overlap = smooth.axes[1].weights.shape[1]
        band_voxels = max(_BAND_VOXELS, 4 * overlap * width)

        def fill(start: int, stop: int, out: np.ndarray) -> None:
            planes, first = smooth.source_planes(start, stop)
            shared = (
                frozen(planes),
                first,
                np.float32(smooth.baseline),
                smooth.axes,
                scale,
                depth == 1,
                start,
            )
            parallel_map(lambda rows: respond(*shared, rows, out), row_bands(height, width, band_voxels))
            if as_fiji:
                out[:, [0, -1]] = out[:, :, [0, -1]] = 0
                out[np.isin(np.arange(start, stop), (0, depth - 1)) & (depth > 1)] = 0

        return Filled(volume.shape, np.float32, fill, smooth.working_bytes)

    def threshold_bin(self, counts: np.ndarray, method: ThresholdMethod) -> int:
        return getattr(histogram_thresholds, method)(counts)

    def median(self, volume: Volume, radius: float) -> Volume:
        footprint = disc(radius)

        def filter_slab(slab: np.ndarray) -> np.ndarray:
            out = np.empty_like(slab, order="C")

            def filter_band(band: tuple[int, int, int]) -> None:
                z, top, bottom = band
                out[z, top:bottom] = median_rows(slab[z], footprint, top, bottom)

            bands = row_bands(slab.shape[1], slab.shape[2], 4 * _BAND_VOXELS)
            parallel_map(filter_band, [(z, *rows) for z in range(len(slab)) for rows in bands])
            return out

        return mapped(filter_slab, volume.dtype, volume)

    def subtract_background(self, volume: Volume, radius: float) -> Volume:
        def filter_slab(slab: np.ndarray) -> np.ndarray:
            out = np.empty_like(slab, order="C")
            parallel_map(lambda z: subtract_rolling_ball(slab[z], radius, out[z]), range(len(slab)))
            return out

        return mapped(filter_slab, volume.dtype, volume)

    def size_opening(self, mask: Volume, min_voxels: int, diagonal: bool) -> Volume:
        components = Components(mask, diagonal)
        return components.painted(components.sizes >= min_voxels)

    def keep_largest(self, mask: Volume, count: int, diagonal: bool) -> Volume:
        components = Components(mask, diagonal)
        keep = np.zeros(len(components.sizes), bool)
        keep[np.argsort(-components.sizes, kind="stable")[:count]] = True
        return components.painted(keep)

    def remove_border_objects(self, mask: Volume, diagonal: bool) -> Volume:
        components = Components(mask, diagonal)
        return components.painted(~components.at_border)

    def fill_holes(self, mask: Volume) -> Volume:
        gaps = Components(mapped(np.logical_not, bool, mask), diagonal=False)
        return mapped(np.logical_or, bool, mask, gaps.painted(~gaps.at_border))

    def dilate(self, mask: Volume, radii: Radii) -> Volume:
        footprint = _ellipsoid(radii)
        return mapped(lambda slab: dilated(slab, footprint), bool, mask, halo=radii[0])

    def close(self, mask: Volume, radii: Radii) -> Volume:
        footprint, margins = _ellipsoid(radii), [(radius, radius) for radius in radii]
        inner = tuple(slice(radius, -radius or None) for radius in radii)

        def close_slab(slab: np.ndarray) -> np.ndarray:
            grown = dilated(np.pad(slab, margins, mode="edge"), footprint)
            return ~dilated(~grown, footprint)[inner]

        return mapped(close_slab, bool, mask, halo=2 * radii[0])

    def overlap(self, mask: Volume, reference: Volume) -> Overlap:
        return overlap_of(*overlap_counts(mask, reference))


def overlap_counts(mask: Volume, reference: Volume) -> tuple[int, int, int]:
    """The voxels in the mask, in the reference, and in both."""

    def count(*slabs: np.ndarray) -> tuple[int, int, int]:
        return counted(*(frozen(slab, bool).ravel().view(np.uint8) for slab in slabs))

    found, true, both = np.sum([*map_slabs(count, mask, reference, label="Comparing")], axis=0).tolist()
    return found, true, both


def overlap_of(found: int, true: int, both: int) -> Overlap:
    return Overlap(
        dice=_ratio(2 * both, found + true),
        jaccard=_ratio(both, found + true - both),
        total_overlap=_ratio(both, true),
        volume_similarity=_ratio(2 * (found - true), found + true),
        false_positive_error=_ratio(found - both, found),
        false_negative_error=1 - _ratio(both, true),
    )


def _ellipsoid(radii: Radii) -> np.ndarray:
    """MorphoLibJ's ellipsoid, summed in its order so that voxels on the surface round alike."""
    grid = np.ogrid[tuple(slice(-radius, radius + 1) for radius in radii)]
    z, y, x = (steps**2 * (1 / max(radius, 1) ** 2) for steps, radius in zip(grid, radii, strict=True))
    return x + y + z <= 1


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan
