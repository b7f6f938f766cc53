"""Masks as users supply them, turned into boolean images."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from vivoseg.core.blocks import map_slabs, stored_if_small
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped, stacked, with_leading_shape
from vivoseg.core.roi import Roi, rasterize
from vivoseg.core.values import require_finite


def is_rois(value: Any) -> bool:
    return isinstance(value, Roi) or (isinstance(value, Sequence) and all(isinstance(v, Roi) for v in value))


def binary(mask: Image, label: int | None = None) -> Image:
    """The foreground of a mask, or the class `label` of a label image."""
    if mask.dtype == bool:
        return mask
    require_finite(mask)
    ranges = np.array(list(map_slabs(_foreground_range, mask.volume, label="Reading the mask")), float)
    lowest, highest = ranges[:, 0].min(), ranges[:, 1].max()
    if mask.lossy and lowest < highest:
        return mask.like(stored_if_small(_despite_compression(mask, highest), "Reading the mask"))
    if lowest < highest and label is None:
        raise InputError(
            f"{mask.name} is not a binary mask: it has values from {lowest:g} to {highest:g} beside 0. "
            "Choose a class with label, or threshold it first."
        )
    # A lone 255 is a binary mask's foreground, but a lone 1 or 2 may be one class of several.
    whole = label is None or (lowest == highest and highest >= 254)
    selected = mapped((lambda slab: slab != 0) if whole else (lambda slab: slab == label), bool, mask.volume)
    return mask.like(stored_if_small(selected, "Reading the mask"))


def _despite_compression(mask: Image, highest: float) -> Volume:
    """JPEG blurs a mask's edges and ripples its flat parts, so the foreground is what lies above half."""
    # Ripples overshoot the true value by up to a half, unless 255 cuts them off.
    level = (
        255.0 if 250 <= highest <= 255 else _commonest_above(mask.volume, highest / 2 if highest > 2 else 0)
    )

    def areas(slab: np.ndarray) -> tuple[int, int]:
        grey = (slab > 0.2 * level) & (slab < 0.8 * level)
        rows = grey[:, :-2] & grey[:, 1:-1] & grey[:, 2:]
        flat = rows[..., :-2] & rows[..., 1:-1] & rows[..., 2:]
        return int(np.count_nonzero(flat)), int(np.count_nonzero(slab > level / 2))

    grey, foreground = np.sum(list(map_slabs(areas, mask.volume, label="Reading the mask")), axis=0)
    if grey > 0.02 * foreground:
        raise InputError(
            f"{mask.name} is not a binary mask: it has grey areas. "
            "Lossy compression cannot keep several classes; save it as PNG or TIFF."
        )
    return mapped(lambda slab: slab > level / 2, bool, mask.volume)


def _commonest_above(volume: Volume, floor: float) -> float:
    counts: Counter[float] = Counter()
    for values, found in map_slabs(
        lambda slab: np.unique(slab[slab > floor], return_counts=True), volume, label="Reading the mask"
    ):
        counts.update(dict(zip(values.tolist(), found.tolist(), strict=True)))
    return counts.most_common(1)[0][0]


def _foreground_range(slab: np.ndarray) -> tuple[float, float]:
    if slab.dtype.kind == "u":
        # Subtracting 1 wraps the background round to the top, which is far quicker than selecting.
        return (float((slab - slab.dtype.type(1)).min()) + 1, float(slab.max()))
    values = slab[slab != 0]
    return (values.min(), values.max()) if values.size else (np.inf, -np.inf)


def mask_for(image: Image, given: Image | Roi | Sequence[Roi], label: int | None, spread: bool) -> Image:
    """A boolean mask on the grid of `image`, from ROIs or from a mask image.

    With `spread`, one plane serves for every slice, and one frame for every frame.
    """
    grid = image.take("C", 0)
    frames = grid.size_of("T")
    if not isinstance(given, Image):
        rois = [given] if isinstance(given, Roi) else list(given)
        if "T" not in grid.axes:
            return grid.like(rasterize(rois, image))
        return grid.like(stacked([rasterize(rois, image, frame=frame) for frame in range(frames)]))
    if given.size_of("C") > 1:
        raise InputError(f"The mask {given.name} has {given.size_of('C')} channels; a mask has one.")
    planes = binary(_turned_onto(given, grid), label).volume
    if spread and len(planes) in (1, grid.size_of("Z")) and given.size_of("T") == 1:
        planes = with_leading_shape(stacked([planes] * (len(grid.volume) // len(planes))), (-1,))
    if planes.shape != grid.volume.shape:
        raise InputError(f"The mask {given.name} is {_size(given)}, but {image.name} is {_size(grid)}.")
    return grid.like(planes).replace(name=given.name)


def _turned_onto(mask: Image, image: Image) -> Image:
    """Converters store a scan's mask flipped or transposed. If it covers the very same box, undo that."""
    if not (mask.origin and mask.direction and image.origin and image.direction) or mask.axes != "ZYX":
        return mask
    ours, theirs = (np.reshape(one.direction or (), (3, 3)) * one.spacing_zyx[::-1] for one in (image, mask))
    # From the mask's voxel indices to the image's, both in ZYX order.
    turn = np.linalg.solve(ours, theirs)[::-1, ::-1]
    shift = np.linalg.solve(ours, np.subtract(mask.origin, image.origin))[::-1]
    order = np.abs(turn).argmax(axis=1)
    flipped = turn[range(3), order] < 0
    shape = np.array(mask.shape)[order]
    same_box = (
        np.allclose(np.abs(turn), np.eye(3)[order], atol=0.01)
        and np.allclose(shift, flipped * (shape - 1), atol=0.25)
        and shape.tolist() == [image.size_of(axis) for axis in "ZYX"]
    )
    if not same_box or np.allclose(turn, np.eye(3), atol=0.01):
        return mask
    turned = np.flip(np.asarray(mask).transpose(order), tuple(np.flatnonzero(flipped)))
    return mask.replace(data=np.ascontiguousarray(turned))


def _size(image: Image) -> str:
    return f"{' x '.join(map(str, image.shape))} ({image.axes})"
