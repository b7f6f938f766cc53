"""LIF, through liffile. Each image, and each tile of a tile scan, is a series."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from liffile import LifFile

from vivoseg.core.errors import InputError
from vivoseg.core.image import AXES, Image
from vivoseg.core.resources import limits
from vivoseg.io.on_demand import Places, planes_of
from vivoseg.io.reading import (
    Metadata,
    chosen_series,
    compact_image,
    require_known_axes,
    require_room,
)

_AXIS_NAMES = {
    "λ": "emission wavelength",
    "Λ": "excitation wavelength",
    "A": "rotation",
    "H": "lifetime",
    "L": "loop",
    "N": "XT slice",
    "Q": "T slice",
    "S": "colour",
}
_AXIS_OF_ID = {"1": "X", "2": "Y", "3": "Z", "4": "T"}
_TILE = "M"


def titles(path: Path) -> list[str]:
    with LifFile(path) as file:
        return list(_series(file).values())


def read(path: Path, index: int | None) -> Image:
    with LifFile(path) as file:
        series = _series(file)
        number, tile = list(series)[chosen_series(list(series.values()), index)]
        image = file.images[number]
        colour = "S" in image.sizes and "C" not in image.sizes
        sizes = _sizes(image)
        require_known_axes({axis: size for axis, size in sizes.items() if axis != _TILE}, _AXIS_NAMES)
        if missing := [axis for axis in "YX" if axis not in sizes]:
            scan = "".join(axis for axis in "XYZT" if axis in sizes)
            raise InputError(
                f"it is an {scan} scan, with no {missing[0]} axis; only XY planes can be handled."
            )
        shape = [sizes.get(axis, 1) for axis in AXES]
        require_room(shape, image.dtype)
        if image.nbytes < limits().read_at_once_bytes:
            pixels: Any = _in_our_order(image.asarray(), image, tile)
        else:
            pixels = planes_of(path, shape, image.dtype, partial(_planes, number, tile))
        return compact_image(pixels, _metadata(image), colour)


def _series(file: LifFile) -> dict[tuple[int, int], str]:
    return {
        (number, tile): f"{image.path}, tile {tile + 1}" if _TILE in image.sizes else image.path
        for number, image in enumerate(file.images)
        for tile in range(image.sizes.get(_TILE, 1))
    }


def _sizes(image: Any) -> dict[str, int]:
    return {"C" if axis == "S" and "C" not in image.sizes else axis: n for axis, n in image.sizes.items()}


def _in_our_order(array: np.ndarray, image: Any, tile: int) -> np.ndarray:
    absent = [axis for axis in _TILE + AXES if axis not in _sizes(image)]
    stored = absent + list(_sizes(image))
    return array[(None,) * len(absent)].transpose([stored.index(axis) for axis in _TILE + AXES])[tile]


def _planes(number: int, tile: int, path: Path, places: Places) -> Iterator[np.ndarray]:
    with LifFile(path) as file:
        image = file.images[number]
        mapped = _in_our_order(image.asarray(out="memmap"), image, tile)
        yield from (mapped[place] for place in places)


def _metadata(image: Any) -> Metadata:
    metadata = Metadata()
    description = "Data/Image/ImageDescription"
    for dimension in image.xml_element.iterfind(f"{description}/Dimensions/DimensionDescription"):
        axis, count = _AXIS_OF_ID.get(dimension.get("DimID")), int(dimension.get("NumberOfElements"))
        # The length runs from the first sample to the last.
        step = abs(float(dimension.get("Length") or 0)) / (count - 1) if count > 1 else 0
        if axis == "T":
            metadata.set_interval(step, dimension.get("Unit") or "s")
        elif axis and dimension.get("Unit") == "m":
            metadata.steps[axis] = (step * 1e6, "um")
    channels = image.xml_element.findall(f"{description}/Channels/ChannelDescription")
    metadata.bit_depth = max((int(channel.get("Resolution") or 0) for channel in channels), default=0)
    if "S" not in image.sizes:
        metadata.channel_names = [channel.get("LUTName", "") for channel in channels]
    return metadata
