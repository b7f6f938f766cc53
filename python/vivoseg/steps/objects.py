"""Measuring objects."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from vivoseg.core.arguments import fitted
from vivoseg.core.blocks import slabs_of, stored
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import mapped
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Mask, Option, Points
from vivoseg.core.results import Results, Table
from vivoseg.core.units import size_column, with_unit
from vivoseg.steps.object_labels import (
    clicked_classes,
    local_widths,
    numbered,
    require_same_grid,
    segments_by_slice,
)


@dataclass
class ObjectMeasurements(Results):
    features: Table
    numbered: Image | None


@operation("Learning", axes="CZYX")
def measure_objects(
    image: Image,
    *,
    labels: Annotated[Image, Option("Objects (labels or mask)")],
    channel: Annotated[int | None, Option(minimum=1)] = None,
    pieces: Annotated[Literal["whole", "slices", "tiles"], Option("Measure")] = "whole",
    region: Annotated[Mask | None, Option("Position within")] = None,
    points: Annotated[Points | None, Option("Clicked examples")] = None,
    tile_size: Annotated[
        float | None, Option(positive=True, length="physical", default_um=16, default_px=8), ADVANCED
    ] = None,
    foreground: Annotated[Image | None, ADVANCED] = None,
) -> ObjectMeasurements:
    """Measure the shape, intensity, texture and position of each object.

    Parameters
    ----------
    labels
        A label image, or a binary mask whose connected pieces are the objects.
    channel
        The channel to use, counted from 1. Needed if there are several.
    pieces
        `whole` measures each object as it is. For vessels, `slices` measures each slice's connected
        pieces in 2D, and `tiles` also cuts those along a grid, which a connected network needs.
    region
        An ROI or mask, such as the marrow cavity. Adds each object's position within it.
    points
        Points on example objects, each named for its class. Adds a `class` column to train on.
    tile_size
        For `tiles`, in the image's unit. Default: 16 µm, and at least 8 pixels.
    foreground
        Measure only what lies on this mask or label image: with lh-seg's `segments` as the labels,
        give its `labels` here.
    """
    from vivoseg.steps.object_features import object_features

    grey = fitted(image, "ZYX", channel)
    require_same_grid(grey, labels)
    objects = numbered(labels)
    if foreground is not None:
        require_same_grid(grey, foreground)
        kept = mapped(lambda own, on: own * (on != 0), objects.dtype, objects.volume, foreground.volume)
        objects = objects.like(stored(kept, "Selecting objects"))
    renumbered = objects is not labels or pieces != "whole"
    objects = grey.like(objects.volume).replace(name=labels.name)
    if pieces == "whole":
        table = object_features(objects, grey)
    else:
        objects = segments_by_slice(objects, tile_size if pieces == "tiles" else None)
        table = object_features(objects, grey, by_slice=True)
        table[with_unit("width", grey.unit)] = local_widths(objects)
    if region is not None:
        table = table.assign(**_position_within(region, table, grey))
    notes = [] if len(table) else [f"{labels.name} holds no objects."]
    if points is not None:
        classes, missed = clicked_classes(objects, points, image.size_of("C"))
        table.insert(1, "class", table["label"].map(classes))
        notes += missed
    size = size_column(grey.unit, grey.dimensions if pieces == "whole" else 2)
    summary = {"objects": len(table), f"mean_object_{size}": float(table[size].mean())}
    return ObjectMeasurements(table, objects if renumbered else None, summary=summary, notes=notes)


def _position_within(region: Image, table: Table, grid: Image) -> dict[str, np.ndarray]:
    """Each centre's place in the region's bounding box, from -1 to 1 along each axis."""
    shadows = [(slab.any(axis=(1, 2)), slab.any(axis=0)) for slab in slabs_of(region.volume, "Measuring")]
    from_above = np.any([plane for _, plane in shadows], axis=0)
    if not from_above.any():
        raise InputError(f"The region covers no pixel of {grid.name}.")
    covered = {"x": from_above.any(axis=0), "y": from_above.any(axis=1)}
    if grid.dimensions == 3:
        covered["z"] = np.concatenate([planes for planes, _ in shadows])
    columns = {}
    for (axis, along), step in zip(covered.items(), grid.spacing[::-1], strict=False):
        low, high = np.flatnonzero(along)[[0, -1]]
        centres = table[with_unit(f"centre_{axis}", grid.unit)].to_numpy() / step
        columns[f"region_{axis}"] = (2 * centres - low - high) / (high - low + 1)
    x, y = columns["region_x"], columns["region_y"]
    return columns | {"region_off_x": np.abs(x), "region_off_y": np.abs(y), "region_radial": np.hypot(x, y)}
