"""Reading OME-Zarr, versions 0.3 to 0.5, at full resolution. A plate or container holds several series."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from vivoseg.core.errors import InputError
from vivoseg.core.image import AXES, Image
from vivoseg.core.lazy import LazyArray
from vivoseg.core.resources import limits
from vivoseg.io.reading import (
    Metadata,
    chosen_series,
    image_from,
    reading,
    require_known_axes,
    require_room,
)

_AXIS_OF_TYPE = {"time": "T", "channel": "C"}


class ZarrPlanes(LazyArray):
    """The planes of a Zarr array whose last axes are Y and X, without its other axes of length 1."""

    def __init__(self, path: Path, array: Any) -> None:
        super().__init__(
            [size for size in array.shape[:-2] if size > 1] + list(array.shape[-2:]), array.dtype.name
        )
        self._path = path
        self._array = array

    def read_planes(self, start: int, stop: int) -> np.ndarray:
        with reading(self._path):
            parts = [self._array[key] for key, _ in plane_runs(self._array.shape, start, stop)]
        planes = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return planes.astype(self.dtype, copy=False).reshape(-1, *self.shape[-2:])


def plane_runs(shape: tuple[int, ...], start: int, stop: int) -> list[tuple[tuple, slice]]:
    """Keys that select planes `start` to `stop` of an array, each with its share of those planes."""
    leading = shape[:-2]
    if not leading:
        return [((), slice(0, 1))]
    along = max((axis for axis, size in enumerate(leading) if size > 1), default=0)
    runs, at = [], start
    while at < stop:
        key: list[Any] = [int(index) for index in np.unravel_index(at, leading)]
        count = min(stop - at, leading[along] - key[along])
        key[along] = slice(key[along], key[along] + count)
        runs.append((tuple(key), slice(at - start, at - start + count)))
        at += count
    return runs


def titles(path: Path) -> list[str]:
    return [node.path for node in _images(path)]


def read(path: Path, index: int | None) -> Image:
    images = _images(path)
    node = images[chosen_series([image.path for image in images], index)]
    array: Any
    if isinstance(node, zarr.Array):
        array, metadata = node, Metadata()
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        if not names and node.ndim not in (2, 3, 5):
            raise InputError(f"its {node.ndim} axes have no names; save it as OME-Zarr.")
        axes = [_letter({"name": name}) for name in names or AXES[-node.ndim :]]
    else:
        array, axes, metadata = _multiscale(node)
    sizes = dict(zip(axes, array.shape, strict=True))
    require_known_axes(sizes, {})
    kept = "".join(axis for axis, size in sizes.items() if size > 1 or axis in ("Y", "X"))
    streams = axes[-2:] == ["Y", "X"]
    require_room(array.shape, array.dtype, copies=0 if streams else 1)
    if "T" not in kept:
        metadata.frame_interval = None
    if streams and array.nbytes >= limits().read_at_once_bytes:
        return image_from(ZarrPlanes(path, array), kept, metadata)
    pixels = array[...].astype(array.dtype.name, copy=False)
    return image_from(pixels.reshape([sizes[axis] for axis in kept]), kept, metadata)


def _attributes(node: Any) -> dict[str, Any]:
    return node.attrs.get("ome") or node.attrs.asdict()


def _images(path: Path) -> list[Any]:
    version: Any = 3 if (path / "zarr.json").exists() else 2
    root = zarr.open(
        store=zarr.storage.LocalStore(path.absolute(), read_only=True), mode="r", zarr_format=version
    )
    images = [root] if isinstance(root, zarr.Array) else _images_under(root)
    if not images:
        raise InputError("it holds no OME-Zarr image.")
    return images


def _images_under(group: Any) -> list[Any]:
    if "multiscales" in _attributes(group):
        return [group]
    names = sorted(group.group_keys(), key=lambda name: (len(name), name))
    return [image for name in names for image in _images_under(group[name])]


def _letter(axis: dict[str, Any]) -> str:
    name = str(axis["name"])
    known = {"time": "T", "channel": "C", **{letter.lower(): letter for letter in AXES}}
    return known.get(name.lower()) or _AXIS_OF_TYPE.get(axis.get("type", ""), name)


def _multiscale(group: Any) -> tuple[Any, list[str], Metadata]:
    attributes = _attributes(group)
    multiscale = attributes["multiscales"][0]
    finest = multiscale["datasets"][0]
    array = group[finest["path"]]
    described = [
        axis if isinstance(axis, dict) else {"name": axis}
        for axis in multiscale.get("axes", AXES[-array.ndim :])
    ]
    scales = np.ones(array.ndim)
    for owner in (finest, multiscale):
        for step in owner.get("coordinateTransformations", ()):
            scales *= step.get("scale", 1)
    channels = attributes.get("omero", {}).get("channels", ())
    own = group.attrs.get("vivoseg", {})
    metadata = Metadata(
        channel_names=[channel.get("label", "") for channel in channels],
        origin=own.get("origin"),
        direction=own.get("direction"),
    )
    axes = [_letter(axis) for axis in described]
    for letter, axis, scale in zip(axes, described, scales.tolist(), strict=True):
        if letter == "T" and "unit" in axis:
            metadata.set_interval(scale, axis["unit"])
        metadata.steps[letter] = (scale, axis.get("unit", ""))
    return array, axes, metadata
