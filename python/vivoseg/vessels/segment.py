"""Vessel segmentation: enhance, threshold, clean."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from vivoseg.core.blocks import count_foreground, stored, stored_if_small
from vivoseg.core.citations import KUGLER, OTSU, SATO
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, LIMIT_TO, Mask, Option
from vivoseg.core.results import Figure, Results
from vivoseg.core.units import size_column
from vivoseg.engines import EngineName, engine_named
from vivoseg.engines.interface import ThresholdMethod
from vivoseg.steps.background import BALL_RADIUS, MEDIAN_RADIUS, BallRadius, MedianRadius, without_background
from vivoseg.steps.clean_mask import KeepLargest, MinSize
from vivoseg.steps.intensities import grey_volume, inverted
from vivoseg.steps.overlay import mask_overlay
from vivoseg.steps.threshold import FixedThreshold, above, automatic_threshold
from vivoseg.steps.tubeness import (
    ConventionName,
    Dark,
    Sigmas,
    checked_sigmas,
    convention_of,
    default_sigmas,
    tube_response,
)
from vivoseg.vessels.noise import is_only_noise

# A sparser mask may come from a few vessels that the noise check's sample of planes would miss.
_NOISE_MARKS_AT_LEAST = 0.01


@dataclass
class VesselSegmentation(Results):
    mask: Image
    overlay: Figure


@operation("Vessels", citations=(KUGLER, SATO, OTSU))
def segment_vessels(
    image: Image,
    *,
    method: Literal["auto", "sato", "general", "network"] = "auto",
    sigma: Sigmas = None,
    dark: Dark = False,
    roi: Annotated[Mask | None, LIMIT_TO] = None,
    model: Annotated[Path | None, Option("Trained model", advanced=True)] = None,
    threshold_method: Annotated[ThresholdMethod, ADVANCED] = "otsu",
    threshold_value: Annotated[FixedThreshold, ADVANCED] = None,
    min_size: MinSize = None,
    keep_largest: Annotated[KeepLargest, ADVANCED] = None,
    fill_holes: Annotated[bool, ADVANCED] = False,
    smoothing: Annotated[float | None, Option(positive=True, length="physical", advanced=True)] = None,
    edge_level: Annotated[float | None, Option(positive=True, maximum=2, advanced=True)] = None,
    median_radius: Annotated[MedianRadius, ADVANCED] = MEDIAN_RADIUS,
    ball_radius: Annotated[BallRadius, ADVANCED] = BALL_RADIUS,
    convention: ConventionName = None,
    engine: EngineName = "native",
) -> VesselSegmentation:
    """Segment vessels, and measure their volume and density.

    Parameters
    ----------
    method
        `auto` needs no settings: it follows uneven light, fills hollow vessels and drops skin. `sato`
        thresholds the tubeness, and `general` the image after a median and a rolling ball. `network` is a
        U-Net that was trained on simulated vessels, and needs no settings either.
    sigma
        About the vessels' radius, in the image's unit. `sato` can take several, and `auto` the typical and
        the largest. Default: `auto` finds them, and `sato` takes 5.34 µm, and at least 2 pixels.
    dark
        Look for dark vessels on a bright background.
    roi
        Work only within this ROI or mask. The density is that of the region.
    model
        For `network`: a model from `train`. Default: the one that comes with VivoSeg.
    threshold_method
        For `sato` and `general`: how to find the threshold, from the region alone.
    threshold_value
        For `sato` and `general`: use this threshold on the enhanced image instead.
    min_size
        Remove specks of fewer voxels than this. Default: set by the smoothing or by sigma; with the
        fiji convention none, as in the paper, and for `network` none.
    keep_largest
        Keep only this many of the largest networks.
    fill_holes
        Fill background that is enclosed on all sides.
    smoothing
        For `auto`: the Gaussian against noise, in the image's unit. Default: as little as the noise allows.
    edge_level
        For `auto`: where the edge lies, as a share of the vessels' height above the background. Default:
        found from the image.
    median_radius
        For `general`, in pixels.
    ball_radius
        For `general`, in pixels.
    convention
        For `sato`: `physical` takes derivatives in real units and keeps the border, and `fiji` reproduces
        Fiji's Tubeness. Default: the engine's own.
    engine
        `fiji` runs Fiji's own plugins, to confirm a result of `sato` or `general`.
    """
    convention = convention_of(engine, convention)
    volume = grey_volume(image)
    region = None if roi is None else roi.volume
    searched = volume.size if region is None else count_foreground(region)
    if not searched:
        raise InputError(f"The region to work in covers no pixel of {image.name}.")
    bright, primitives = inverted(volume) if dark else volume, engine_named(engine)
    chosen: dict[str, Any] = {}
    notes = []

    def within_region(mask: Volume) -> Volume:
        return mask if region is None else mapped(np.logical_and, bool, mask, region)

    if model and method != "network":
        raise UsageError(f"The {method} method uses no model; choose the method network.")
    if method in ("auto", "network"):
        if threshold_value is not None or threshold_method != "otsu":
            raise UsageError(
                f"The {method} method has no single threshold; choose the method sato or general."
            )
        if convention == "fiji":
            notes.append(f"Fiji has nothing like the {method} method; choose sato to run the paper's.")
    if method == "auto":
        from vivoseg.vessels import auto

        radii = sorted(checked_sigmas(image, sigma)) if sigma else []
        given = auto.Choices(smoothing, min(radii, default=None), edge_level, max(radii[1:], default=None))
        mask, found = auto.segment_automatically(image, bright, given)
        chosen = {
            "smoothing": found.smoothing,
            "sigma": found.radius and (found.radius, max(found.radius, found.largest_radius or 0)),
            "edge_level": found.edge_level,
        }
        specks, level = auto.speck_voxels(image, found.smoothing or 0), None
    elif method == "network":
        from vivoseg.vessels.learned import network_mask

        mask, specks, level = within_region(network_mask(image.like(bright), model)), 0, None
    else:
        sigma = chosen["sigma"] = sigma or default_sigmas(image)
        if method == "sato":
            enhanced = stored_if_small(tube_response(image, bright, sigma, convention, engine), "Tubeness")
        else:
            enhanced = without_background(bright, median_radius, ball_radius, engine)
        level = threshold_value
        if level is None:
            level = chosen["threshold"] = automatic_threshold(enhanced, threshold_method, engine, region)
        mask = above(enhanced, level, region)
        del enhanced
        specks, chosen["convention"] = (
            0 if convention == "fiji" else _cube_voxels(image, min(sigma)),
            convention,
        )

    if min_size is None:
        min_size = chosen["min_size"] = specks
    if method == "auto":
        mask = within_region(auto.without_specks(image, mask, min_size))
    elif (
        threshold_value is None
        and count_foreground(mask) > _NOISE_MARKS_AT_LEAST * searched
        and is_only_noise(volume)
    ):
        mask = mapped(np.zeros_like, bool, mask)
        notes.append("Nothing stands out from the noise, so the mask is empty.")
    elif min_size > 1:
        mask = primitives.size_opening(mask, min_size, diagonal=True)
    if fill_holes:
        mask = within_region(primitives.fill_holes(mask))
    if keep_largest:
        mask = primitives.keep_largest(mask, keep_largest, diagonal=True)

    result = image.like(stored(mask, "Cleaning"))
    voxels, size = count_foreground(result.volume), size_column(image.unit, image.dimensions)
    if not voxels and not notes:
        notes.append("No vessels were found.")
    summary = {
        f"vessel_{size}": voxels * image.voxel_measure,
        f"region_{size}": searched * image.voxel_measure,
        "vessel_density": voxels / searched,
    } | ({} if level is None else {"threshold": level})
    return VesselSegmentation(
        result, mask_overlay(image, result), summary=summary, chosen=chosen, notes=notes
    )


def _cube_voxels(image: Image, side: float) -> int:
    return round(math.prod(max(side / step, 1) for step in image.spacing[-image.dimensions :]))
