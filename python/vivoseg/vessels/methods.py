"""From settings to a mask of vessels: one of the methods marks them, and then the mask is cleaned."""

import math
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vivoseg.core.blocks import count_foreground, stored, stored_if_small
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.memo import KEEPS_NOTHING, Memo
from vivoseg.engines import EngineName, engine_named
from vivoseg.engines.interface import Convention, ThresholdMethod
from vivoseg.steps.background import without_background
from vivoseg.steps.intensities import grey_volume, inverted
from vivoseg.steps.threshold import above, automatic_threshold
from vivoseg.steps.tubeness import checked_sigmas, default_sigmas, strongest, tube_response
from vivoseg.vessels.noise import is_only_noise

# A sparser mask may come from a few vessels that the noise check's sample of planes would miss.
_NOISE_MARKS_AT_LEAST = 0.01


class Marking(NamedTuple):
    """These options of `segment_vessels`."""

    method: str
    sigma: tuple[float, ...] | None
    model: Path | None
    threshold_method: ThresholdMethod
    threshold_value: float | None
    smoothing: float | None
    edge_level: float | None
    median_radius: float
    ball_radius: float


class Cleaning(NamedTuple):
    """These options of `segment_vessels`."""

    min_size: int | None
    fill_holes: bool
    keep_largest: int | None


class Found(NamedTuple):
    mask: Volume
    chosen: dict[str, Any]
    specks: int = 0
    """The method's own `min_size`."""
    threshold: float | None = None
    only_noise: bool = False


class VesselFinder:
    """Segments one image. With a `memo`, further settings repeat only the steps that they change."""

    def __init__(
        self,
        image: Image,
        roi: Image | None,
        dark: bool,
        convention: Convention = "physical",
        engine: EngineName = "native",
        memo: Memo = KEEPS_NOTHING,
    ) -> None:
        self._image, self._convention, self._engine, self._memo = image, convention, engine, memo
        self._grey = grey_volume(image)
        self._bright = inverted(self._grey) if dark else self._grey
        self._region = None if roi is None else roi.volume
        self.searched = self._grey.size if self._region is None else count_foreground(self._region)
        """The number of voxels in the region."""
        if not self.searched:
            raise InputError(f"The region to work in covers no pixel of {image.name}.")

    def found(self, marking: Marking, cleaning: Cleaning) -> Found:
        mark = {"auto": self._by_auto, "network": self._by_network}.get(marking.method, self._by_filter)
        mask, chosen, min_size, threshold, only_noise = self._memo(marking, partial(mark, marking))
        if cleaning.min_size is None:
            chosen = chosen | {"min_size": min_size}
        else:
            min_size = cleaning.min_size
        primitives = engine_named(self._engine)
        if marking.method == "auto":
            from vivoseg.vessels.auto import without_specks

            mask = self._within_region(without_specks(self._image, mask, min_size))
        elif min_size > 1:
            mask = primitives.size_opening(mask, min_size, diagonal=True)
        if cleaning.fill_holes:
            mask = self._within_region(primitives.fill_holes(mask))
        if cleaning.keep_largest:
            mask = primitives.keep_largest(mask, cleaning.keep_largest, diagonal=True)
        return Found(stored(mask, "Cleaning"), chosen, min_size, threshold, only_noise)

    def _by_auto(self, marking: Marking) -> Found:
        from vivoseg.vessels import auto

        radii = sorted(checked_sigmas(self._image, marking.sigma)) if marking.sigma else []
        typical, largest = min(radii, default=None), max(radii[1:], default=None)
        given = auto.Choices(marking.smoothing, typical, marking.edge_level, largest)
        mask, found = auto.segment_automatically(self._image, self._bright, given, self._memo)
        chosen = {
            "smoothing": found.smoothing,
            "sigma": found.radius and (found.radius, max(found.radius, found.largest_radius or 0)),
            "edge_level": found.edge_level,
        }
        return Found(mask, chosen, auto.speck_voxels(self._image, found.smoothing or 0))

    def _by_network(self, marking: Marking) -> Found:
        from vivoseg.vessels.learned import network_mask

        mask = network_mask(self._image.like(self._bright), marking.model)
        return self._unless_noise(Found(self._within_region(mask), {}))

    def _by_filter(self, marking: Marking) -> Found:
        sigmas = marking.sigma or default_sigmas(self._image)
        chosen: dict[str, Any] = {"sigma": sigmas}
        if marking.method == "sato":
            responses = (self._tubeness(sigma) for sigma in checked_sigmas(self._image, sigmas))
            enhanced = stored_if_small(strongest(responses), "Tubeness")
        else:
            radii = marking.median_radius, marking.ball_radius
            enhanced = without_background(self._bright, *radii, self._engine, self._memo)
        level = marking.threshold_value
        if level is None:
            level = automatic_threshold(enhanced, marking.threshold_method, self._engine, self._region)
            chosen["threshold"] = level
        steps = self._image.spacing[-self._image.dimensions :]
        cube = round(math.prod(max(min(sigmas) / step, 1) for step in steps))
        chosen["convention"], specks = self._convention, 0 if self._convention == "fiji" else cube
        found = Found(above(enhanced, level, self._region), chosen, specks, level)
        return self._unless_noise(found) if marking.threshold_value is None else found

    def _tubeness(self, sigma: float) -> Volume:
        response = partial(tube_response, self._image, self._bright, [sigma], self._convention, self._engine)
        return self._memo(("tubeness", sigma), response)

    def _unless_noise(self, found: Found) -> Found:
        crowded = count_foreground(found.mask) > _NOISE_MARKS_AT_LEAST * self.searched
        if crowded and self._memo("only noise", partial(is_only_noise, self._grey)):
            return found._replace(mask=mapped(np.zeros_like, bool, found.mask), only_noise=True)
        return found

    def _within_region(self, mask: Volume) -> Volume:
        return mask if self._region is None else mapped(np.logical_and, bool, mask, self._region)
