"""The operation that segments vessels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from vivoseg.core.blocks import count_foreground
from vivoseg.core.citations import KUGLER, OTSU, SATO
from vivoseg.core.errors import UsageError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, LIMIT_TO, Mask, Option
from vivoseg.core.results import Figure, Results
from vivoseg.core.units import size_column
from vivoseg.engines import EngineName
from vivoseg.engines.interface import ThresholdMethod
from vivoseg.steps.background import BALL_RADIUS, MEDIAN_RADIUS, BallRadius, MedianRadius
from vivoseg.steps.clean_mask import KeepLargest, MinSize
from vivoseg.steps.overlay import mask_overlay
from vivoseg.steps.threshold import FixedThreshold
from vivoseg.steps.tubeness import (
    ConventionName,
    Dark,
    Sigmas,
    convention_of,
)
from vivoseg.vessels.methods import Cleaning, Marking, VesselFinder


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
    convention, notes = convention_of(engine, convention), []
    if model and method != "network":
        raise UsageError(f"The {method} method uses no model; choose the method network.")
    if method in ("auto", "network"):
        if threshold_value is not None or threshold_method != "otsu":
            raise UsageError(
                f"The {method} method has no single threshold; choose the method sato or general."
            )
        if convention == "fiji":
            notes.append(f"Fiji has nothing like the {method} method; choose sato to run the paper's.")
    marking = Marking(
        method, tuple(sigma) if sigma else None, model, threshold_method, threshold_value,
        smoothing, edge_level, median_radius, ball_radius,
    )  # fmt: skip
    finder = VesselFinder(image, roi, dark, convention, engine)
    found = finder.found(marking, Cleaning(min_size, fill_holes, keep_largest))

    mask, voxels = image.like(found.mask), count_foreground(found.mask)
    if found.only_noise:
        notes.append("Nothing stands out from the noise, so the mask is empty.")
    if not voxels and not notes:
        notes.append("No vessels were found.")
    size = size_column(image.unit, image.dimensions)
    summary = {
        f"vessel_{size}": voxels * image.voxel_measure,
        f"region_{size}": finder.searched * image.voxel_measure,
        "vessel_density": voxels / finder.searched,
    } | ({} if found.threshold is None else {"threshold": found.threshold})
    return VesselSegmentation(
        mask, mask_overlay(image, mask), summary=summary, chosen=found.chosen, notes=notes
    )
