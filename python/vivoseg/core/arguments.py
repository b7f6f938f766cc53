"""From what a caller passed to what an operation's function expects."""

import os
from collections.abc import Sequence
from typing import Any

from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import AXES, Image
from vivoseg.core.lazy import mapped
from vivoseg.core.masks import binary, is_rois, mask_for
from vivoseg.core.parameters import Parameter
from vivoseg.core.results import Table
from vivoseg.core.roi import Roi
from vivoseg.core.units import convert_length
from vivoseg.core.values import require_finite


def as_image(value: Any) -> Image:
    if isinstance(value, str | os.PathLike):
        raise UsageError(f"Pass an image, not a file name: vivoseg.read({str(value)!r}).")
    return value if isinstance(value, Image) else Image(value)


def as_table(value: Any) -> Table:
    """A data frame whose headings are text, each of them once."""
    import pandas as pd

    if not isinstance(value, pd.DataFrame):
        raise UsageError(f"Pass a table as a pandas DataFrame, not as {type(value).__name__}.")
    as_text = all(isinstance(heading, str) for heading in value.columns.tolist())
    table = value.set_axis(value.columns if as_text else [*map(str, value.columns)], axis=1)
    for heading in () if table.columns.is_unique else table.columns[table.columns.duplicated()]:
        raise InputError(f"The table has several columns called {heading!r}; rename or remove one.")
    return table


def as_list(parameter: Parameter, value: Any) -> Sequence[Any]:
    """Data for a collection, where a single item need not be put in a list."""
    one_set_of_rois = parameter.kind in ("mask", "rois", "points") and is_rois(value) and bool(value)
    return value if isinstance(value, list | tuple) and not one_set_of_rois else [value]


def fitted(image: Image, axes: str, channel: int | None) -> Image:
    """The image with one channel, unless `axes` has C. Where `axes` lacks Z, a plain stack is time."""
    if "C" not in axes:
        channels = image.size_of("C")
        if channel is None and channels > 1:
            names = f" ({', '.join(image.channel_names)})" if image.channel_names else ""
            raise InputError(f"{image.name} has {channels} channels{names}; choose one with channel, from 1.")
        if channel is not None and channel > channels:
            raise InputError(f"{image.name} has no channel {channel}: it has {channels}.")
        image = image.take("C", (channel or 1) - 1)
    if "Z" in axes:
        return image
    if image.size_of("Z") == 1:
        return image.take("Z", 0)
    if image.size_of("T") > 1:
        raise InputError(f"{image.name} has both slices and frames; this operation works on 2D frames.")
    stack = image.take("T", 0)
    return stack.replace(axes=stack.axes.replace("Z", "T"), spacing=stack.spacing[1:])


def prepared_input(
    parameter: Parameter, value: Any, axes: str, channel: int | None, label: int | None
) -> Any:
    """One input of an operation."""
    if parameter.kind == "table":
        return as_table(value)
    if parameter.kind not in ("image", "mask"):
        return value
    image = fitted(as_image(value), axes, channel)
    # An operation that takes all five axes at once describes the image, and measures nothing.
    if image.dimensions == 3 and not image.z_step_known and axes != AXES:
        height, width = image.spacing[-2:]
        raise InputError(
            f"{image.name} has a pixel size but no slice spacing. Give voxel_size as Z,{height:g},{width:g}, "
            f"with the spacing in {image.unit} for Z."
        )
    # A collection may take hours, so its inputs are checked before it starts.
    if parameter.many:
        require_finite(image)
    return binary(image, label) if parameter.kind == "mask" else image


def prepared_companion(
    parameter: Parameter, value: Any, main: Any, axes: str, channel: int | None, label: int | None
) -> Any:
    """Data that goes with the input `main`, such as its ROI or its reference mask."""
    if value is None:
        return None
    if parameter.kind == "table":
        return as_table(value)
    if parameter.kind in ("rois", "points"):
        if not is_rois(value):
            raise InputError(f"{parameter.name} needs ImageJ ROIs.")
        return [value] if isinstance(value, Roi) else list(value)
    if parameter.kind == "image":
        image = as_image(value)
        image = fitted(image, axes, channel if image.size_of("C") > 1 else None)
        require_finite(image)
        return image
    if parameter.option.as_given and is_rois(value):
        return [value] if isinstance(value, Roi) else list(value)
    if parameter.option.as_given:
        return binary(fitted(as_image(value), "TYX", None), label)
    if not isinstance(main, Image):
        return binary(as_image(value), label)
    if parameter.option.classes and label is None and not is_rois(value) and not as_image(value).lossy:
        given = as_image(value)
        require_finite(given)
        # For its checks of shape and channels.
        fitting = mask_for(
            main, given.like(mapped(lambda slab: slab != 0, bool, given.volume)), None, spread=False
        )
        return fitting.like(given.volume)
    # An optional mask is a region to work in, which users draw once; a required one is data to compare.
    return mask_for(main, value if is_rois(value) else as_image(value), label, spread=not parameter.required)


def physical_default(parameter: Parameter, image: Image) -> Any:
    """A length's default in the image's unit, or None if it has none."""
    option = parameter.option
    if option.default_um is None:
        return None
    length = option.default_px * min(image.spacing[-2:])
    if image.calibrated:
        length = max(length, convert_length(option.default_um, "um", image.unit))
    return (length,) if parameter.many else length
