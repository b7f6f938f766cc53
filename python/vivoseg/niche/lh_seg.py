"""LH-SEG: segmentation by local heterogeneity, for stacks that fade with depth."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from vivoseg.core.blocks import count_foreground, stored
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import mapped
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, LIMIT_TO, Mask, Option
from vivoseg.core.results import Figure, Results, Table
from vivoseg.core.units import size_column
from vivoseg.engines import engine_named
from vivoseg.niche import settings as declared
from vivoseg.steps.clean_mask import MinSize
from vivoseg.steps.overlay import mask_overlay


@dataclass
class LhSegmentation(Results):
    labels: Image
    objects: Table
    overlay: Figure
    segments: Image | None = None
    mdn: Image | None = None


@operation("Niche", citations=declared.CITATIONS)
def lh_seg(
    image: Image,
    *,
    preset: declared.Preset = "none",
    automatic: declared.Automatic = False,
    threshold: declared.Threshold = None,
    distance: declared.Distance = None,
    split: Annotated[bool, Option("Split touching cells")] = False,
    min_size: MinSize = None,
    roi: Annotated[Mask | None, LIMIT_TO] = None,
    scale: declared.Scale = None,
    shape: declared.Shape = declared.SHAPE,
    compactness: declared.Compactness = declared.COMPACTNESS,
    fill_holes: Annotated[bool, ADVANCED] = False,
    bit_depth: declared.BitDepth = None,
    segments: Annotated[bool, Option("Also give the 2D segments", advanced=True)] = False,
    mdn: Annotated[bool, Option("Also give the MDN map", advanced=True)] = False,
) -> LhSegmentation:
    """Segment cells or niche components by how they stand out from their surroundings.

    Each plane is cut into even segments. Those whose mean difference to their neighbours (MDN) reaches
    a threshold are linked into 3D objects.

    Parameters
    ----------
    preset
        Scale, threshold and distance: `hsc` 8, 68, 30; `osteoblast` 10, 8, 30; `bone` 8, 4, 70;
        `vessel` 8, 10, 70. With `none` they are 8, found from the image, and 30. A preset's
        threshold is the same at all depths, and misses what has faded below it.
    automatic
        Take only scale and distance from the preset. The threshold is found from the image, and follows
        its fading with depth.
    threshold
        The least MDN of the foreground, in 8-bit grey levels whatever the file's bit depth.
    distance
        Segments within this many pixels are neighbours; it should exceed the objects' radius. With 0 they
        are those that touch.
    split
        Cut objects at their necks.
    min_size
        Remove objects of fewer voxels than this. Default: 10.
    roi
        Keep only what lies within this ROI or mask. An automatic threshold is that of the region.
    scale
        Segments merge while that costs less than its square; more gives larger segments.
    shape
        How much a segment's shape counts beside its evenness.
    compactness
        How much of that is for being compact rather than smooth.
    fill_holes
        Fill background that is enclosed on all sides.
    bit_depth
        The bits that the camera or detector used, which a fixed threshold depends on. Default: the file's
        own, or else the first of 8, 12 and 16 that holds the brightest pixel.
    segments
        Also give every 2D segment, numbered through the stack.
    mdn
        Also give each segment's MDN, in 8-bit grey levels.
    """
    from vivoseg.niche.levels import grey_levels
    from vivoseg.niche.linking import linked
    from vivoseg.niche.segments import find_segments
    from vivoseg.niche.selection import select
    from vivoseg.steps.object_features import object_features

    settings = declared.settings_of(preset, scale, threshold, distance, automatic)
    min_size = declared.MIN_SIZE if min_size is None else min_size
    region = None if roi is None else roi.volume
    searched = image.volume.size if region is None else count_foreground(region)
    if not searched:
        raise InputError(f"The region to work in covers no pixel of {image.name}.")

    levels = grey_levels(image, bit_depth, stretch=settings.threshold is None)
    found = find_segments(levels, settings.scale, shape, compactness, settings.distance)
    selection = select(found, settings.threshold, levels.noise, region)
    mask = found.painted(selection.chosen)
    if fill_holes:
        mask = engine_named("native").fill_holes(mask)
    if region is not None:
        mask = mapped(np.logical_and, bool, mask, region)
    volume, count = linked(mask, min_size)
    if split and count:
        from vivoseg.niche.splitting import split_touching

        volume, count = split_touching(volume, count, image.spacing_zyx, min_size)
    labels = image.like(volume)
    objects = object_features(labels, image, basic=True)

    voxels = int(objects["voxels"].sum())
    thresholds = np.where(np.isfinite(selection.thresholds), selection.thresholds * levels.to_8_bit, np.nan)
    summary = {
        "objects": count,
        f"objects_{size_column(image.unit, image.dimensions)}": voxels * image.voxel_measure,
        "foreground_fraction": voxels / searched,
        "mdn_threshold": float(np.median(thresholds)),
    }
    chosen: dict[str, Any] = {"scale": settings.scale, "distance": settings.distance, "min_size": min_size}
    if settings.threshold is not None:
        chosen |= {"threshold": settings.threshold, "bit_depth": levels.bit_depth}
    elif np.isfinite(thresholds).all():
        chosen["threshold_by_slice"] = [float(f"{value:.4g}") for value in thresholds]
    notes = levels.notes + ([] if count else ["No objects were found."])

    overlay = mask_overlay(image, image.like(mapped(_parted, bool, volume)))
    result = LhSegmentation(labels, objects, overlay, summary=summary, chosen=chosen, notes=notes)
    if segments:
        result.segments = image.like(stored(found.numbered_throughout(), "Numbering the segments"))
    if mdn:
        painted = found.painted([plane.mdn * levels.to_8_bit for plane in found.planes])
        result.mdn = image.like(stored(painted, "Drawing the MDN"))
    return result


def _parted(labels: np.ndarray) -> np.ndarray:
    """The foreground, with a gap where two objects meet, so that each is outlined."""
    mask = labels > 0
    mask[:, 1:] &= (labels[:, :-1] == labels[:, 1:]) | (labels[:, :-1] == 0)
    mask[..., 1:] &= (labels[..., :-1] == labels[..., 1:]) | (labels[..., :-1] == 0)
    return mask
