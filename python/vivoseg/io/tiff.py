"""Reading TIFF: ImageJ, OME, LSM, BigTIFF and plain."""

import math
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPageSeries

from vivoseg.core.errors import InputError
from vivoseg.core.image import AXES, Image
from vivoseg.core.lazy import LazyArray, Pixels, plane_numbers
from vivoseg.core.resources import limits, require_memory
from vivoseg.io.reading import (
    chosen_series,
    image_from,
    is_grey,
    reading,
    require_room,
    size_text,
)
from vivoseg.io.tiff_metadata import is_shifted_int16, metadata_of
from vivoseg.io.tiff_planes import ContiguousPlanes, PagedPlanes, SelectedPlanes, as_planes

_UNNAMED = "IQ"
_AXIS_NAMES = (
    tifffile.TIFF.AXES_NAMES | dict.fromkeys(_UNNAMED, "unnamed") | {"E": "wavelength", "S": "colour"}
)
_TRUNCATED = "the file is truncated or damaged: some of its planes are missing."


def titles(path: Path) -> list[str]:
    with TiffFile(path) as tiff:
        return [parts[0].name for parts in _images_in(tiff)]


def linked_files(path: Path) -> list[Path]:
    """An OME-TIFF may spread its planes over several files, each of which opens the whole."""
    with TiffFile(path) as tiff:
        xml = tiff.ome_metadata if tiff.is_ome else None
    if not xml or "FileName" not in xml:
        return [path]
    root = ElementTree.fromstring(xml)
    names = {
        path.name if link.text == root.get("UUID") else Path(link.attrib["FileName"]).name
        for link in root.iterfind(".//{*}UUID[@FileName]")
    }
    # A file that was renamed, and still calls itself by its old name, stands alone.
    return [path.with_name(name) for name in sorted(names)] if path.name in names else [path]


def stated_steps(path: Path) -> dict[str, tuple[float, str]]:
    """The voxel size in the header. A single plane may state the Z step of the stack that it came from."""
    with TiffFile(path) as tiff:
        return metadata_of(tiff, {}, 0).steps


def read_plain_plane(path: Path, target: np.ndarray) -> bool:
    """Fill `target` if the file is just such a plane, without the cost of reading its metadata."""
    with reading(path), TiffFile(path) as tiff:
        page = tiff.pages.first
        if (page.shape, page.dtype) != (target.shape, target.dtype) or tiff.pages.is_multipage:
            return False
        if "images=" in page.description and "images=1\n" not in page.description:
            return False
        page.asarray(out=target, maxworkers=1)
    return True


def read(path: Path, index: int | None) -> Image:
    with TiffFile(path) as tiff:
        images = _images_in(tiff)
        parts = images[chosen_series([parts[0].name for parts in images], index)]
        first = parts[0]
        require_room(
            (
                sum(part.size for part in parts) // math.prod(first.keyframe.shaped[2:4]),
                *first.keyframe.shaped[2:4],
            ),
            first.dtype,
        )
        _require_complete(tiff, parts)
        page = first.keyframe
        sizes = _stored_axes(parts)
        axes = _our_axes(sizes)
        lengths = dict(zip(axes, (size for _, size in sizes), strict=True))
        metadata = metadata_of(tiff, lengths, tiff.series.index(first))
        if not metadata.bit_depth and isinstance(top := page.tags.valueof("MaxSampleValue"), int):
            # Some programs write the brightest pixel there, not the detector's range.
            metadata.bit_depth = top.bit_length() if top & (top + 1) == 0 else None
        metadata.lossy = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        if [size for _, size in sizes[-2:]] != [page.imagelength, page.imagewidth] or axes[-2:] != "YX":
            # Saved from an array in another order, such as XYZ: its pages are not our planes.
            require_memory(first.nbytes, "Loading it")
            array = first.asarray().reshape([size for axis, size in _axes_of(first)])
            order = [axis for axis, _ in _axes_of(first)]
            return image_from(array, "".join(axes[[a for a, _ in sizes].index(a)] for a in order), metadata)
        at_once = sum(part.nbytes for part in parts) < limits().read_at_once_bytes
        planes = _planes(parts, at_once)
        shifted = is_shifted_int16(tiff)

    numbers = plane_numbers(planes).reshape([size for _, size in sizes[:-2]])
    if "S" in dict(sizes):
        samples = axes.index("C")
        colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        if (
            page.shaped[-1] in (2, 4) and page.extrasamples and page.extrasamples[-1] in (1, 2)
        ):  # transparency
            numbers = np.delete(numbers, -1, samples)
        if numbers.shape[samples] == 1 or (colour and is_grey(_selected(planes, numbers), samples)):
            numbers, axes = numbers.take(0, samples), axes.replace("C", "")
    ordered = "".join(axis for axis in AXES if axis in axes)
    pixels = _selected(planes, numbers.transpose([axes.index(axis) for axis in ordered[:-2]]), shifted)
    return image_from(pixels, ordered, metadata)


def _selected(planes: Pixels, numbers: np.ndarray, shifted: bool = False) -> Pixels:
    if isinstance(planes, LazyArray):
        return SelectedPlanes(planes, numbers, shifted)
    in_order = np.array_equal(numbers.ravel(), np.arange(len(planes)))
    pixels = planes.reshape(numbers.shape + planes.shape[1:]) if in_order else planes[numbers]
    return (pixels ^ 0x8000).view(np.int16) if shifted else np.ascontiguousarray(pixels)


def _planes(parts: list[TiffPageSeries], at_once: bool) -> Pixels:
    """Every plane, in the order of the file."""
    first = parts[0]
    if len(parts) == 1 and first.dataoffset is not None:
        planes = ContiguousPlanes(first)
        return planes.read_planes(0, len(planes)) if at_once else planes
    if not at_once:
        return PagedPlanes(parts)
    arrays = [as_planes(part.asarray(maxworkers=limits().threads), first.keyframe.shaped) for part in parts]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _images_in(tiff: TiffFile) -> list[list[TiffPageSeries]]:
    """The parts of each image in the file. A stack that was saved plane by plane comes in several parts."""
    if not tiff.series:
        raise InputError(_TRUNCATED)
    main = max(tiff.series, key=lambda series: series.size)
    parts = [series for series in tiff.series if series is main or not _is_preview(series, main)]
    stackable = not tiff.is_ome and all(
        (part.keyframe.shaped, part.dtype) == (main.keyframe.shaped, main.dtype)
        and all(axis in _UNNAMED + "ZYXS" for axis, _ in _axes_of(part))
        and sum(axis not in "YXS" for axis, _ in _axes_of(part)) <= 1
        for part in parts
    )
    return [parts] if stackable else [[part] for part in parts]


def _is_preview(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    page = series.keyframe
    small = len(series) == 1 and 2 * page.imagewidth <= main.keyframe.imagewidth
    return page.is_reduced or (small and series.kind != "ome")


def _require_complete(tiff: TiffFile, parts: list[TiffPageSeries]) -> None:
    """tifffile gives what is left of a truncated file, or fills it with zeros."""
    file, layout = tiff.filehandle, tiff.tiff
    file.seek(tiff.pages.next_page_offset or 0)
    (next_page,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
    # Past 4 GB, ScanImage and LSM files have offsets that tifffile mends.
    if next_page and not (file.size > 2**31 and (tiff.is_scanimage or tiff.is_lsm)):
        raise InputError(_TRUNCATED)
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    plane = parts[0].keyframe.shaped[2:4]
    if not tiff.is_ome and sum(part.size for part in parts) < promised * math.prod(plane):
        raise InputError(f"{_TRUNCATED} It claims {size_text((promised, *plane), parts[0].dtype)}.")
    for part in parts:
        if part.dataoffset is not None:
            whole = part.dataoffset + part.nbytes <= part.keyframe.parent.filehandle.size
        else:
            whole = len(part) * part.keyframe.size == part.size and all(
                page is not None
                and len(page.dataoffsets) > 0
                and max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
                <= page.parent.filehandle.size
                for page in part
            )
        if not whole:
            raise InputError(f"{_TRUNCATED} It claims {size_text(part.shape, part.dtype)}.")


def _axes_of(series: TiffPageSeries) -> list[tuple[str, int]]:
    return [
        (axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if size > 1 or axis in "YX"
    ]


def _stored_axes(parts: list[TiffPageSeries]) -> list[tuple[str, int]]:
    """tifffile's letter and the length of each axis, with interleaved samples moved before Y and X."""
    sizes = _axes_of(parts[0])
    page = parts[0].keyframe
    if len(parts) > 1:
        depth = sum(part.size for part in parts) // page.size
        sizes = [("Z", depth), *(entry for entry in sizes if entry[0] in "YXS")]
    if page.shaped[-1] > 1 and len(sizes) > 2:
        sizes.insert(-2, sizes.pop())
    return sizes


def _our_axes(sizes: list[tuple[str, int]]) -> str:
    stored = "".join(axis for axis, _ in sizes)
    axes = ""
    for axis, size in sizes:
        ours = "C" if axis == "S" else "Z" if axis in _UNNAMED else axis
        if ours not in AXES or ours in axes or (ours != axis and ours in stored):
            name = _AXIS_NAMES.get(axis, axis)
            raise InputError(
                f"its {name} axis of length {size} (in {stored}) cannot be handled; "
                "save it as a hyperstack of time, channels and slices."
            )
        axes += ours
    return axes
