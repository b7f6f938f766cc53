"""Writing OME-Zarr 0.4, the version that Fiji's readers know, at one resolution."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc
from numpy.typing import DTypeLike

from vivoseg.core.atomic import atomic_path
from vivoseg.core.blocks import for_each_range
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.io.formats import is_zarr
from vivoseg.io.writing import stored_pixels, stored_type
from vivoseg.io.zarr_reader import plane_runs

_CHUNK_SIDE = 2048
_UNIT_NAMES = {"nm": "nanometer", "um": "micrometer", "mm": "millimeter", "cm": "centimeter", "m": "meter"}
_EXTENSION_VERSION = 1


class ZarrTarget:
    """An OME-Zarr being filled with ``target[start:stop] = planes``, numbered as in `Image.volume`.

    It can be pickled. No chunk spans two planes, so any processes may write any planes, also twice.
    """

    def __init__(self, path: Path, like: Image, dtype: DTypeLike) -> None:
        store = zarr.storage.LocalStore(path.absolute())
        group = zarr.create_group(store, zarr_format=2, attributes=_attributes(like))
        self._array = group.create_array(
            "0",
            shape=like.shape,
            dtype=np.uint8 if np.dtype(dtype) == bool else np.dtype(dtype),
            chunks=(1,) * (like.ndim - 2) + tuple(min(size, _CHUNK_SIDE) for size in like.shape[-2:]),
            compressors=Blosc("lz4", 5, Blosc.SHUFFLE),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            fill_value=0,
        )

    def __setitem__(self, planes: slice, values: np.ndarray) -> None:
        values = stored_pixels(values, self._array.dtype)
        for key, share in plane_runs(self._array.shape, planes.start, planes.stop):
            self._array[key] = values[share] if key else values[0]


@contextmanager
def zarr_in_blocks(path: str | os.PathLike[str], like: Image, dtype: DTypeLike) -> Iterator[ZarrTarget]:
    """A target on the grid of `like`. It appears at `path` only when the block ends without an error."""
    path = Path(path)
    if path.exists() and not is_zarr(path) and (path.is_file() or any(path.iterdir())):
        raise InputError(f"Cannot write {path}: something other than a Zarr image is there.")
    with atomic_path(path) as temporary:
        temporary.mkdir()
        yield ZarrTarget(temporary, like, dtype)


def write(image: Image, path: Path) -> None:
    volume = image.volume
    with zarr_in_blocks(path, image, stored_type(image)) as target:
        for_each_range(
            lambda start, stop: target.__setitem__(slice(start, stop), volume[start:stop]),
            volume,
            label="Writing",
        )


def _attributes(image: Image) -> dict[str, Any]:
    axes, scales = [], []
    for letter in image.axes:
        axis = {"name": letter.lower(), "type": {"T": "time", "C": "channel"}.get(letter, "space")}
        scale = 1.0
        if letter == "T" and image.frame_interval and not image.playback:
            axis["unit"], scale = "second", float(image.frame_interval)
        elif letter in "ZYX":
            scale = image.spacing_zyx["ZYX".index(letter)]
            if image.calibrated:
                axis["unit"] = _UNIT_NAMES[image.unit]
        axes.append(axis)
        scales.append(scale)
    dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scales}]}
    attributes: dict[str, Any] = {
        "multiscales": [{"version": "0.4", "name": image.name, "axes": axes, "datasets": [dataset]}]
    }
    if image.channel_names:
        top = int(np.iinfo(image.dtype).max) if image.dtype.kind in "iu" else 255
        window = {"min": 0, "max": top, "start": 0, "end": top}
        channels = [{"label": name, "color": "FFFFFF", "window": window} for name in image.channel_names]
        attributes["omero"] = {"channels": channels}
    if image.origin:  # OME-Zarr 0.4 has no place for a direction.
        attributes["vivoseg"] = {
            "version": _EXTENSION_VERSION,
            "origin": image.origin,
            "direction": image.direction,
        }
    return attributes
