"""Label images as users supply them: numbering a mask, cutting it into 2D segments, and clicks on it."""

from collections.abc import Sequence

import numpy as np

from vivoseg.core.blocks import map_slabs, parallel_map, slab_ranges, slabs_of
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.results import Table
from vivoseg.core.roi import Roi
from vivoseg.core.scratch import allocate

_LEAST_SLOPE = 0.6
"""Depth rises with a slope of 1 towards a vessel's axis, and hardly at all along it."""


def require_same_grid(image: Image, other: Image) -> None:
    if [image.size_of(axis) for axis in "ZYX"] != [other.size_of(axis) for axis in "ZYX"]:
        sizes = [" x ".join(str(each.size_of(axis)) for axis in "ZYX") for each in (other, image)]
        raise InputError(f"{other.name} is {sizes[0]} (ZYX), but {image.name} is {sizes[1]}.")


def numbered(labels: Image) -> Image:
    """A label image as it is. In a binary mask, each connected piece gets a number."""
    from vivoseg.engines.components import Components

    if labels.size_of("C") > 1 or labels.size_of("T") > 1:
        raise InputError(f"{labels.name} has several channels or frames; objects are one stack or plane.")

    def survey(slab: np.ndarray) -> tuple[float, bool]:
        top = slab.max()
        fractional = slab.dtype.kind == "f" and not np.array_equal(slab, np.rint(slab))
        if fractional or slab.min() < 0 or float(top) >= 2**32:
            raise InputError(f"{labels.name} is no label image or mask: those hold whole numbers from 0.")
        return float(top), np.count_nonzero(slab) == np.count_nonzero(slab == top) or top == 0

    surveys = list(map_slabs(survey, labels.volume, label="Reading the labels"))
    tops = {top for top, _ in surveys} - {0}
    if not (tops in ({1}, {255}, {65535}) and all(single for _, single in surveys)):
        return labels
    pieces = Components(mapped(lambda slab: slab != 0, bool, labels.volume), diagonal=True)
    count = len(pieces.sizes)
    numbers = np.arange(1, count + 1, dtype=np.uint16 if count < 2**16 else np.int32)
    return labels.like(pieces.painted(numbers))


def segments_by_slice(labels: Image, tile: float | None) -> Image:
    """Each slice's connected pieces, numbered through the stack. A grid of side `tile` cuts them further."""
    from skimage.measure import label

    tiles: np.ndarray | int = 0
    if tile:
        y, x = np.ogrid[: labels.size_of("Y"), : labels.size_of("X")]
        rows, columns = (max(round(tile / step), 1) for step in labels.spacing[-2:])
        tiles = y // rows % 2 * 2 + x // columns % 2

    def segment(plane: np.ndarray) -> np.ndarray:
        return label(np.where(plane > 0, 4 * plane.astype(np.int64) + tiles, 0), connectivity=2)

    segments, count = allocate(labels.volume.shape, np.int32), 0
    for (start, _), slab in zip(slab_ranges(labels.volume), slabs_of(labels.volume, "Cutting"), strict=True):
        for z, pieces in enumerate(parallel_map(segment, slab), start):
            segments[z : z + 1] = np.where(pieces > 0, pieces + count, 0)[None]
            count += int(pieces.max())
    return labels.like(segments)


def local_widths(segments: Image) -> np.ndarray:
    """For segments numbered from 1, the diameter of the structure that each is part of, where it lies.

    From the segment's deepest voxel it climbs to the structure's axis, so that a slice which grazes
    a large vessel still gets that vessel's width.
    """
    from vivoseg.steps.distance import distance_to

    numbers = np.asarray(segments.volume)
    inside = np.flatnonzero(numbers)
    if len(inside) in (0, numbers.size):
        return np.full(numbers.max(), np.nan)
    depth = distance_to(numbers == 0, segments.spacing_zyx)
    owners, depths = numbers.ravel()[inside] - 1, depth.ravel()[inside]
    deepest, starts = np.zeros(numbers.max(), np.float32), np.zeros(numbers.max(), np.intp)
    np.maximum.at(deepest, owners, depths)
    at_top = depths == deepest[owners]
    starts[owners[at_top]] = inside[at_top]

    at, climbing = np.column_stack(np.unravel_index(starts, depth.shape)), np.arange(len(starts))
    steps = np.delete(np.argwhere(np.ones((3, 3, 3))) - 1, 13, axis=0)
    lengths = np.linalg.norm(steps * segments.spacing_zyx, axis=1)
    while len(climbing):
        around = np.clip(at[climbing, None] + steps, 0, np.subtract(depth.shape, 1))
        slopes = (depth[tuple(around.T)].T - depth[tuple(at[climbing].T)][:, None]) / lengths
        steep = np.flatnonzero(slopes.max(axis=1) > _LEAST_SLOPE)
        climbing = climbing[steep]
        at[climbing] = around[steep, slopes[steep].argmax(axis=1)]
    return 2.0 * depth[tuple(at.T)].astype(float)


def described_by(table: Table, labels: Image, name: str) -> tuple[Image, np.ndarray]:
    """The numbered objects, and the label of each row of their table. A table of others is refused."""
    import pandas as pd

    from vivoseg.io.sheets import column_named
    from vivoseg.kernels.object_sums import COUNT
    from vivoseg.steps.object_sums import ObjectSums

    objects, listed = numbered(labels), pd.to_numeric(table[column_named(table, "label")], errors="coerce")
    if listed.duplicated().any():
        raise InputError(f"{name} lists a label twice; it must describe one stack, at one time.")
    sums = ObjectSums(objects.volume, objects.volume)
    sizes = listed.map(dict(zip(sums.labels.tolist(), sums.first[:, COUNT], strict=True)))
    if sizes.isna().any() or ("voxels" in table and (sizes != table["voxels"]).any()):
        raise InputError(
            f"{name} does not describe the objects of {labels.name}. "
            "If measure-objects gave a `numbered` image, use that."
        )
    return objects, listed.to_numpy(np.int64)


def relabelled(labels: Volume, old: np.ndarray, new: np.ndarray) -> Volume:
    """The volume with each of the labels `old` replaced by its entry of `new`, and the rest by 0."""
    order = np.argsort(old)
    keys, values = np.append(old[order], np.inf), np.append(new[order], 0).astype(new.dtype)

    def replace(slab: np.ndarray) -> np.ndarray:
        result, inside = np.zeros(slab.shape, new.dtype), slab != 0
        places = np.searchsorted(keys, slab[inside])
        result[inside] = np.where(keys[places] == slab[inside], values[places], 0)
        return result

    return mapped(replace, new.dtype, labels)


def clicked_classes(
    labels: Image, points: Sequence[Roi], channels: int = 1
) -> tuple[dict[int, str], list[str]]:
    """The class of each object that has a point on it, and notes. A point's class is its ROI's name."""
    classes: dict[int, str] = {}
    missed = 0
    for roi in points:
        name = roi.name.strip()
        # ImageJ's own names are coordinates, such as 0012-0340-0118.
        if roi.kind != "points" or not name or all(len(p) > 3 and p.isdigit() for p in name.split("-")[:2]):
            raise InputError(
                f"{roi.title} gives no class: click points, and rename them by class in the ROI Manager."
            )
        z = roi.slice if roi.stack_position is None else roi.stack_position // channels
        if z is None and labels.dimensions == 3:
            raise InputError(f"{roi.title} does not say which slice it is on.")
        xs, ys = np.floor(np.concatenate(roi.outlines) + 0.5).astype(int).T
        depth, height, width = labels.volume.shape
        if (z or 0) >= depth or min(xs.min(), ys.min()) < 0 or xs.max() >= width or ys.max() >= height:
            raise InputError(f"{roi.title} lies outside {labels.name}.")
        for label in labels.volume[z or 0][ys, xs].astype(int).tolist():
            if not label:
                missed += 1
            elif classes.setdefault(label, name) != name:
                raise InputError(
                    f"Object {label} of {labels.name} is marked as {classes[label]} and as {name}."
                )
    if missed > len(classes):
        raise InputError(
            f"Most points lie on no object of {labels.name}. Were they clicked on another image?"
        )
    return classes, [f"{missed} points lie on no object of {labels.name}, and were left out."] * bool(missed)
