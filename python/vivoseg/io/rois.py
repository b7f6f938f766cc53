"""ImageJ's .roi and RoiSet.zip files."""

import os
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from vivoseg.core.atomic import atomic_path
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.roi import Roi
from vivoseg.io import roi_shapes
from vivoseg.io.reading import reading

ROI_SUFFIXES = (".roi", ".zip")
_LINE_TYPES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)


def read_rois(path: str | os.PathLike[str]) -> list[Roi]:
    """The ROIs of a .roi or .zip file. One without a name of its own is called after its file."""
    path = Path(path)
    with reading(path):
        if path.suffix.lower() != ".zip":
            return rois_from_bytes(path.read_bytes(), path.stem)
        with zipfile.ZipFile(path) as archive:
            # The Finder adds a hidden companion for each file that it zips.
            rois = [
                roi
                for entry in archive.infolist()
                if (name := PurePosixPath(entry.filename)).suffix.lower() == ".roi" and name.name[:2] != "._"
                for roi in rois_from_bytes(archive.read(entry), name.stem)
            ]
        if not rois:
            raise InputError("it holds no .roi files.")
        return rois


def write_rois(rois: Iterable[Roi], path: str | os.PathLike[str]) -> None:
    """Save ROIs as a .zip for the ROI Manager, or a single one as .roi."""
    path, rois = Path(path), list(rois)
    single = path.suffix.lower() == ".roi"
    if path.suffix.lower() not in ROI_SUFFIXES or (single and len(rois) != 1):
        raise UsageError(f"Cannot write {path.name}: use .zip, or .roi for exactly one ROI.")
    with atomic_path(path) as temporary:
        if single:
            temporary.write_bytes(roi_to_bytes(rois[0]))
            return
        with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
            # The ROI Manager lists entries by these names, so they must differ and hold no folders.
            taken: set[str] = set()
            for number, roi in enumerate(rois, 1):
                name = roi.name.replace("/", "_").replace("\\", "_").lstrip(".") or f"{number:04}"
                while name in taken:
                    name += f"-{number}"
                taken.add(name)
                archive.writestr(f"{name}.roi", roi_to_bytes(roi))


def rois_from_bytes(data: bytes, default_name: str = "") -> list[Roi]:
    """Decode a .roi file. Points of the multi-point tool become one ROI for each slice and counter."""
    roi = roi_from_bytes(data, default_name)
    if roi.kind != "points" or (stored := ImagejRoi.frombytes(data)).counters is None:
        return [roi]
    marks = np.column_stack([stored.counters, np.asarray(stored.counter_positions)])
    rois = []
    for counter, position in np.unique(marks, axis=0).tolist():
        part = replace(roi, outlines=(roi.outlines[0][(marks == (counter, position)).all(axis=1)],))
        if position:
            part = replace(part, slice=None, frame=None, channel=None, stack_position=position - 1)
        rois.append(replace(part, name=f"counter {counter}") if np.ptp(stored.counters) else part)
    return rois


def roi_from_bytes(data: bytes, default_name: str = "") -> Roi:
    """Decode the content of a .roi file as one ROI."""
    try:
        stored = ImagejRoi.frombytes(data)
        outlines = _outlines(stored)
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"This is not a whole ImageJ ROI ({error}).") from error
    kind: Literal["area", "line", "points"]
    kind = (
        "points" if stored.roitype == ROI_TYPE.POINT else "line" if stored.roitype in _LINE_TYPES else "area"
    )
    z, t, c, plane = (
        number - 1 if number > 0 else None
        for number in (stored.z_position, stored.t_position, stored.c_position, stored.position)
    )
    return Roi(
        kind,
        tuple(outlines),
        stored.name or default_name,
        slice=z,
        frame=t,
        channel=c,
        stack_position=plane if (z, t, c) == (None, None, None) else None,
        line_width=1.0 if kind == "points" else float(stored.float_stroke_width or stored.stroke_width or 1),
    )


def _outlines(stored: ImagejRoi) -> list[np.ndarray]:
    box = (stored.left, stored.top, stored.right, stored.bottom)
    if stored.multi_coordinates is not None:
        return roi_shapes.path_outlines(stored.multi_coordinates)
    if stored.roitype == ROI_TYPE.OVAL:
        return [roi_shapes.oval(*box)]
    if stored.roitype == ROI_TYPE.RECT:
        diameter = stored.rounded_rect_arc_size
        return [roi_shapes.rounded_rectangle(*box, diameter) if diameter else roi_shapes.rectangle(*box)]
    points = np.asarray(stored.coordinates(), float)
    if stored.options & ROI_OPTIONS.SPLINE_FIT and len(points) > 2:
        points = roi_shapes.spline(points, closed=stored.roitype not in _LINE_TYPES)
    return [points]


def roi_to_bytes(roi: Roi) -> bytes:
    """Encode an ROI as the content of a .roi file."""
    points = np.concatenate(roi.outlines)
    stored = ImagejRoi.frompoints(
        points.astype(np.int32) if (points % 1 == 0).all() else points,
        name=roi.name,
        position=roi.stack_position,
        c=roi.channel,
        z=roi.slice,
        t=roi.frame,
    )
    stored.options &= ROI_OPTIONS.SUB_PIXEL_RESOLUTION
    if roi.kind == "points":
        stored.roitype = ROI_TYPE.POINT
    elif roi.kind == "line":
        if len(roi.outlines) > 1:
            raise InputError(f"{roi.title} has several lines; ImageJ needs an ROI for each.")
        stored.roitype = ROI_TYPE.POLYLINE
    elif len(roi.outlines) == 1:
        stored.roitype = ROI_TYPE.POLYGON
    else:
        stored.roitype, stored.options, stored.n_coordinates = ROI_TYPE.RECT, ROI_OPTIONS.NONE, 0
        stored.multi_coordinates = np.concatenate([_path(outline) for outline in roi.outlines])
        stored.shape_roi_size = len(stored.multi_coordinates)
    if roi.line_width != 1 and roi.kind != "points":
        stored.stroke_width, stored.float_stroke_width = round(roi.line_width), roi.line_width
    # roifile counts a name in characters and ImageJ in UTF-16 units, which differ for emoji.
    stored.name = "".join(letter if ord(letter) < 0x10000 else "?" for letter in roi.name)
    return stored.tobytes()


def _path(outline: np.ndarray) -> np.ndarray:
    codes = [roi_shapes.MOVE] + [roi_shapes.LINE] * (len(outline) - 1)
    return np.append(np.column_stack([codes, outline]), roi_shapes.CLOSE).astype(np.float32)
