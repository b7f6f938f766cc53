"""Bringing an image to a network's grid and scale of values, the same way in training and prediction."""

from collections.abc import Sequence

import numpy as np

from vivoseg.core.blocks import parallel_map
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Computed, Volume, mapped
from vivoseg.core.units import PIXELS, convert_length
from vivoseg.learning.deep.model import Card

_MOST_ENLARGEMENT = 6
_MOST_REDUCTION = 32


def shape_for(card: Card, image: Image) -> tuple[int, ...]:
    """The ZYX shape of the image at the model's pixel size. One that cannot fit the model is refused."""
    count = len(card.axes)
    if count > image.dimensions:
        raise InputError(f"The model is for 3D stacks, and {image.name} is a single plane.")
    if card.unit == PIXELS:
        zoom = 1 / np.array(card.spacing)
    elif image.calibrated:
        zoom = np.array(image.spacing_zyx[-count:]) * convert_length(1, image.unit, card.unit) / card.spacing
    else:
        sizes = " x ".join(f"{step:g}" for step in card.spacing)
        raise InputError(
            f"The model works at {sizes} {card.unit}, and {image.name} has no pixel size; give voxel_size."
        )
    if zoom[-1] > _MOST_ENLARGEMENT or zoom[-1] < 1 / _MOST_REDUCTION:
        raise InputError(
            f"The model has pixels of {card.spacing[-1]:g} {card.unit}, and {image.name} of "
            f"{image.spacing[-1]:g} {image.unit}. Check the voxel size, or train on images like this one."
        )
    zoom = np.concatenate([np.ones(3 - count), np.where(np.abs(zoom - 1) < 0.02, 1, zoom)])
    return tuple(np.maximum(np.round(image.volume.shape * zoom), 1).astype(int).tolist())


def normalised(card: Card, volume: Volume, shape: Sequence[int]) -> Volume:
    """The network's input: float32, of this shape, and lazy."""
    if not card.normalisation:
        return mapped(lambda slab: slab.astype(np.float32), np.float32, resized(volume, shape))
    if "window" in card.normalisation:
        low, high = card.normalisation["window"]
    else:
        low, high = np.percentile(sample_of(volume), card.normalisation["percentiles"]).tolist()
    least, most = (0, 1) if "window" in card.normalisation else (-1, 4)

    def scale(slab: np.ndarray) -> np.ndarray:
        values = np.subtract(slab, low, dtype=np.float32)
        values *= 1 / ((high - low) or 1)
        return values.clip(least, most, out=values)

    return mapped(scale, np.float32, resized(volume, shape))


def sample_of(volume: Volume) -> np.ndarray:
    """About 100,000 values from all over the volume."""
    planes = np.linspace(0, len(volume) - 1, min(len(volume), 24)).round().astype(int).tolist()
    step = max(1, round((len(planes) * volume.size / len(volume) / 1e5) ** 0.5))
    return np.stack([volume[z][::step, ::step] for z in planes], dtype=np.float32).ravel()


def resized(volume: Volume, shape: Sequence[int]) -> Volume:
    """Linear interpolation to another shape over the same extent, which averages where it shrinks."""
    if tuple(shape) == volume.shape:
        return volume
    import PIL.Image

    def resize_plane(plane: np.ndarray) -> np.ndarray:
        picture = PIL.Image.fromarray(plane.astype(np.float32, copy=False))
        return np.asarray(picture.resize((shape[2], shape[1]), PIL.Image.Resampling.BILINEAR))

    ratio = len(volume) / shape[0]

    def read(start: int, stop: int) -> np.ndarray:
        centres = (np.arange(start, stop) + 0.5) * ratio - 0.5
        weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(len(volume))) / max(ratio, 1), 0)
        used = np.flatnonzero(weights.any(axis=0))
        planes = np.stack(parallel_map(lambda z: resize_plane(volume[z]), used.tolist()))
        if ratio == 1:
            return planes
        return np.tensordot(
            (weights[:, used] / weights.sum(axis=1, keepdims=True)).astype(np.float32), planes, 1
        )

    return Computed(shape, np.float32, read)


def context_planes(card: Card, image: Image) -> np.ndarray:
    """For each slice, the slices that a YX network sees, about two pixels' length apart."""
    depth, (thickness, _, width) = image.size_of("Z"), image.spacing_zyx
    stride = max(1, round(2 * width / thickness)) if image.calibrated or thickness != width else 1
    return np.clip(
        np.arange(depth)[:, None] + stride * np.arange(-card.context, card.context + 1), 0, depth - 1
    )
