"""Data to and from the Jython runtime. Pixels travel as files of bare planes, in ImageJ's order."""

import base64
import math
import numbers
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vivoseg.core.blocks import slabs_of
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Computed, Pixels, mapped, rearranged, stacked, with_leading_shape
from vivoseg.core.resources import limits
from vivoseg.core.results import Figure, Table
from vivoseg.core.roi import Roi
from vivoseg.io import stem_of
from vivoseg.io.reading import Metadata, image_from, is_grey

Description = dict[str, Any]
Columns = list[tuple[str, list[Any]]]

_IMAGEJ_AXES = "TZCYX"
_JAVA_DOUBLE = ">f8"
_SIGNED_SHIFT = 32768
_WHOLE_IN_FLOAT32 = 2**24


def name_of(title: str) -> str:
    """A window's title without its file extension. `day 2.5` has none."""
    suffix = Path(title).suffix
    is_extension = suffix[1:2].isalpha() and suffix[1:].isalnum() and len(suffix) <= 5
    return stem_of(Path(title.replace("/", "-").replace("\\", "-"))) if is_extension else title


def received_image(sent: Description) -> Image:
    frames, slices, channels, *plane = sent["shape"]
    pixels = _planes(Path(sent["pixels"]), (frames * slices * channels, *plane), sent["type"])
    if sent["line"]:
        pixels = _calibrated(pixels, *sent["line"])
    if sent["type"] == "rgb":
        pixels = _colours(pixels)
        channels = channels * pixels.shape[1]
    sizes = {axis: size for axis, size in zip("TZC", (frames, slices, channels), strict=True) if size > 1}
    pixels = with_leading_shape(pixels, tuple(sizes.values()))
    if pixels.nbytes <= limits().in_memory_bytes and channels == 1:
        pixels = np.asarray(pixels)
    metadata = Metadata({axis: (abs(size), unit) for axis, (size, unit) in sent["steps"].items()})
    metadata.channel_names = sent["labels"] if len(set(sent["labels"])) == channels > 1 else None
    metadata.set_interval(*sent["interval"])
    image = image_from(pixels, "".join(sizes) + "YX", metadata)
    image.name = name_of(sent["title"])
    return image


def _planes(path: Path, shape: Sequence[int], type_name: str) -> Pixels:
    dtype = np.dtype("uint32" if type_name == "rgb" else type_name).newbyteorder("<")
    area = shape[1] * shape[2]

    def read(start: int, stop: int) -> np.ndarray:
        offset = start * area * dtype.itemsize
        return np.fromfile(path, dtype, (stop - start) * area, offset=offset).reshape(-1, *shape[1:])

    return Computed(shape, dtype.name, read)


def _calibrated(pixels: Pixels, offset: float, slope: float) -> Pixels:
    """The values that ImageJ shows for signed and CT images, which it stores as unsigned."""
    dtype = np.int16 if (offset, slope) == (-_SIGNED_SHIFT, 1) else np.float32
    return mapped(lambda slab: (slab * np.float32(slope) + np.float32(offset)).astype(dtype), dtype, pixels)


def _colours(packed: Pixels) -> Pixels:
    """Planes by three colours, or by one if they are all equal."""
    colours = stacked(
        [mapped(lambda slab, by=by: (slab >> by).astype(np.uint8), np.uint8, packed) for by in (16, 8, 0)]
    )
    kept = 1 if is_grey(colours, 0) else 3
    return rearranged(colours, lambda held, _: held[:kept].swapaxes(0, 1))


def received_rois(sent: Description) -> list[Roi]:
    from vivoseg.io.rois import read_rois

    return [roi for path in sent["rois"] for roi in read_rois(path)]


def received_table(sent: Description) -> Table:
    """ImageJ holds every number as a float, so columns of whole numbers become integers again."""
    import pandas as pd

    table = pd.DataFrame({heading: _narrowed(cells) for heading, cells in sent["columns"]})
    table.attrs["name"] = name_of(sent["title"])
    return table


def _narrowed(cells: list[Any] | str) -> list[Any] | np.ndarray:
    if isinstance(cells, str):
        values = np.frombuffer(base64.b64decode(cells), _JAVA_DOUBLE).astype(float)
        is_whole = ((values == values.round()) & (np.abs(values) < 2**63)).all()
        return values.astype(np.int64) if is_whole else values
    whole = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
    if any(isinstance(cell, str) for cell in cells):
        return [cell if cell is None else str(cell) for cell in whole]
    return [math.nan if cell is None else cell for cell in whole]


def described(result: Any, path: Path) -> Description:
    """A result for the runtime to show. Pixels are written to `path`."""
    if isinstance(result, Image):
        return _described_image(result, path)
    if isinstance(result, Figure):
        with path.open("wb") as file:
            result.save(file)
        return {"kind": "figure", "path": str(path)}
    if isinstance(result, list) and not any(isinstance(row, dict) for row in result):
        from vivoseg.io.rois import roi_to_bytes

        return {"kind": "rois", "rois": [base64.b64encode(roi_to_bytes(roi)).decode() for roi in result]}
    if isinstance(result, list):
        return {"kind": "table", "columns": columns_of(result)}
    return {"kind": "table", "columns": [(str(name), _column(cells)) for name, cells in result.items()]}


def _column(cells: Any) -> list[Any] | str:
    """Numbers go as one text, since Jython is slow at each cell."""
    if len(cells) and cells.dtype.kind in "biuf":
        return base64.b64encode(
            cells.to_numpy(float, na_value=np.nan).astype(_JAVA_DOUBLE).tobytes()
        ).decode()
    return [*map(_cell, cells.astype(object).where(cells.notna(), None))]


def columns_of(rows: Sequence[dict[str, Any]]) -> Columns:
    headings = dict.fromkeys(heading for row in rows for heading in row)
    return [(heading, [_cell(row.get(heading)) for row in rows]) for heading in headings]


def _cell(value: Any) -> float | str | None:
    if isinstance(value, numbers.Real | np.bool_):
        return None if math.isnan(value) else float(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return " ".join(map(str, value))
    return None if value is None else str(value)


def _described_image(image: Image, path: Path) -> Description:
    order = [image.axes.index(axis) for axis in _IMAGEJ_AXES if axis in image.axes]
    ordered = rearranged(image.data, lambda held, _: held.transpose(order[: held.ndim]))
    planes = with_leading_shape(ordered, (-1,))
    dtype, signed = _imagej_type(image, planes), image.dtype == np.int16
    low, high = math.inf, -math.inf
    with path.open("wb") as file:
        for slab in slabs_of(planes, "Sending to Fiji"):
            for plane in slab:
                if plane.dtype == bool:
                    plane = plane * np.uint8(255)
                elif signed:
                    plane = plane.astype(np.int32) + _SIGNED_SHIFT
                plane = np.ascontiguousarray(plane, dtype.newbyteorder("<"))
                file.write(plane.data)
                low, high = min(low, float(plane.min())), max(high, float(plane.max()))
    shown = [low, high] if math.isfinite(high - low) and low < high else [0, 255]
    return {
        "kind": "image",
        "pixels": str(path),
        "type": dtype.name,
        "signed": bool(signed),
        "shape": [image.size_of(axis) for axis in _IMAGEJ_AXES],
        "spacing": image.spacing_zyx,
        "unit": {"um": "micron", "px": "pixel"}.get(image.unit, image.unit),
        "interval": image.frame_interval,
        "labels": image.channel_names,
        "range": shown,
    }


def _imagej_type(image: Image, planes: Pixels) -> np.dtype:
    """ImageJ has no wide integers, so labels become 16-bit where they fit, and else 32-bit floats."""
    if image.dtype.name in ("bool", "uint8"):
        return np.dtype(np.uint8)
    if image.dtype.name in ("uint16", "int16"):
        return np.dtype(np.uint16)
    if image.dtype.kind == "f":
        return np.dtype(np.float32)
    ends = [int(end) for slab in slabs_of(planes, "Checking") for end in (slab.min(), slab.max())]
    if max(map(abs, ends)) > _WHOLE_IN_FLOAT32:
        raise InputError(f"Fiji cannot hold labels up to {max(ends):,}. Run this through Batch (VivoSeg).")
    return np.dtype(np.uint16 if min(ends) >= 0 and max(ends) < 2**16 else np.float32)
