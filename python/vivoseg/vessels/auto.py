"""The `auto` method: a local threshold, then lumens filled, sheets dropped, and the edge put right."""

import math
from dataclasses import dataclass, replace

import numpy as np

from vivoseg.core.blocks import count_foreground, stored
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.memo import Memo
from vivoseg.core.units import convert_length
from vivoseg.engines.components import Components
from vivoseg.engines.native import NativeEngine
from vivoseg.vessels.local_threshold import LEAST_SMOOTHING, Levels, Survey
from vivoseg.vessels.lumens import lumens
from vivoseg.vessels.noise import is_only_noise
from vivoseg.vessels.padding import without_padding
from vivoseg.vessels.sheets import without_sheets

# The share of the unsmoothed height at which a vessel's true edge lies. It is the half for a blurred
# step. Seen from above, a round vessel thins out towards its edge; and blur lowers a thin wall's crest.
_EDGE_OF_SOLID, _EDGE_OF_PROJECTION, _EDGE_OF_WALL = 0.56, 0.3, 0.77
_LUMEN_SHARE_OF_HOLLOW = 0.08
_LUMEN_UM, _THICKEST_SHEET_UM = 48, 7


@dataclass(frozen=True)
class Choices:
    """What the method finds from the image, where it is None. Lengths are in the image's unit."""

    smoothing: float | None = None
    radius: float | None = None
    edge_level: float | None = None
    largest_radius: float | None = None


def segment_automatically(image: Image, volume: Volume, given: Choices, memo: Memo) -> tuple[Volume, Choices]:
    """The vessels of a grey volume on the grid of `image`, with specks still among them."""
    pixel = min(image.spacing[-2:])
    per_pixel = pixel / np.array(image.spacing_zyx) * (len(volume) > 1, 1, 1)
    # Without a calibration, take pixels for the micrometres that they roughly are.
    per_um = 1 / convert_length(pixel, image.unit, "um") if image.calibrated else 1.3
    scales = replace(given, edge_level=None)
    survey, levels, measured_radius, chosen = memo(
        scales, lambda: _surveyed(volume, pixel, per_pixel, scales)
    )
    if levels is None:
        empty = mapped(lambda slab: np.zeros(slab.shape, bool), bool, volume)
        return empty, replace(chosen, edge_level=given.edge_level)
    share = min(levels.share, given.edge_level or 1)

    def with_lumens() -> tuple[Volume, int]:
        walls = stored(survey.above(levels.background + levels.limit(share)), "Thresholding")
        inside = lumens(walls, np.clip(_LUMEN_UM * per_um, 48, 127) * per_pixel, measured_radius)
        if not (voxels := count_foreground(inside)):
            return walls, 0
        return stored(mapped(np.logical_or, bool, walls, inside), "Filling lumens"), voxels

    filled, lumen_voxels = memo(("filled", scales, share), with_lumens)

    # Smoothing has widened the vessels, so their rim is judged again at a higher level.
    def rim(pixels: float) -> Volume:
        z, y, x = np.maximum(np.round(pixels * per_pixel), per_pixel > 0).astype(int).tolist()
        return stored(NativeEngine().dilate(mapped(np.logical_not, bool, filled), (z, y, x)), "Finding edges")

    near_edge = rim(1.5 * survey.smoothing)
    level = given.edge_level
    if level is None:
        hollow = min(lumen_voxels / max(count_foreground(filled), 1) / _LUMEN_SHARE_OF_HOLLOW, 1)
        solid = _EDGE_OF_SOLID if image.dimensions == 3 else _EDGE_OF_PROJECTION
        # Smoothing beyond the least dims thin vessels, which would then be given too low a level.
        solid += 0.15 * max(1 - LEAST_SMOOTHING / survey.smoothing, 0)
        level = survey.edge_level(levels, filled, near_edge, solid + hollow * (_EDGE_OF_WALL - solid))
    if level > 1 and image.dimensions == 3:
        # A blurred wall's edge lies near its crest, which is further in.
        near_edge = rim(1.5 * survey.smoothing + 1)
    bright = survey.above(levels.background + np.float32(level) * levels.vessels)
    # Sheets go first, since the higher level would tear them into what looks like tubes.
    if image.dimensions == 3:
        thickest = _THICKEST_SHEET_UM * per_um
        filled = memo(("tubes", scales, share), lambda: without_sheets(filled, per_pixel, thickest))
    mask = mapped(lambda vessel, rim, lit: np.greater(vessel, rim > lit), bool, filled, near_edge, bright)
    return mask, replace(chosen, edge_level=level)


def _surveyed(
    volume: Volume, pixel: float, per_pixel: np.ndarray, given: Choices
) -> tuple[Survey, Levels | None, float, Choices]:
    """With the vessels' radius in pixels. There are no levels if nothing stands out."""
    volume = without_padding(volume)
    survey = Survey(volume, per_pixel, given.smoothing and given.smoothing / pixel)
    # Rounded, so that a run with these choices given repeats this one exactly.
    largest = survey.make_room(given.largest_radius and round(given.largest_radius / pixel, 3))
    measured_radius = round(survey.typical_radius(), 3)
    radius = round(given.radius / pixel, 3) if given.radius else measured_radius
    levels = survey.levels(radius)
    smoothing = given.smoothing or survey.smoothing * pixel
    # A sparser mask may come from a few vessels that the noise check's sample of planes would miss.
    if levels is None or (levels.marked > 0.01 and is_only_noise(volume)):
        return survey, None, measured_radius, replace(given, smoothing=smoothing)
    chosen = Choices(smoothing, given.radius or radius * pixel, None, given.largest_radius or largest * pixel)
    return survey, levels, measured_radius, chosen


def speck_voxels(image: Image, smoothing: float) -> int:
    """The size below which an object is no more than smoothed noise or a point of dirt."""
    depth, height, width = image.spacing_zyx
    return round(
        48 * smoothing**2 / (height * width) * (max(2 * smoothing / depth, 1) if image.dimensions == 3 else 1)
    )


def without_specks(image: Image, mask: Volume, min_size: int) -> Volume:
    """The mask less objects under `min_size`, and less round ones up to 20 times that which stand alone."""
    objects = Components(mask, diagonal=True)
    if not len(objects.sizes):
        return mask
    measure = objects.sizes * image.voxel_measure
    spread_if_round = (
        0.6 * (measure * 3 / (4 * math.pi)) ** (2 / 3) if image.dimensions == 3 else measure / (2 * math.pi)
    )
    keep = objects.sizes >= min_size
    round_ones = objects.spreads(image.spacing_zyx) < 1.2 * spread_if_round
    round_ones &= keep & ~objects.at_border & (objects.sizes < 20 * min_size)
    # In a section across the vessels, the round objects are the vessels.
    across = image.dimensions == 2 and objects.sizes[round_ones].sum() > 0.3 * objects.sizes[keep].sum()
    return objects.painted(keep if across else keep & ~round_ones)
