"""Joining the results of an operation that ran on each frame of a time series."""

import dataclasses
import numbers
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from vivoseg.core.blocks import copy_into
from vivoseg.core.findings import Findings
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, rearranged, with_leading_shape
from vivoseg.core.results import Document, Figure
from vivoseg.core.scratch import allocate


class FrameJoiner:
    """Collects one named result from every frame. Pixels are moved at once, so memory stays bounded."""

    def __init__(self, series: Image) -> None:
        self._series = series
        self._values: dict[int, Any] = {}
        self._pixels: Any = None
        self._depths: dict[int, int] = {}

    def add(self, frame: int, value: Any) -> None:
        if isinstance(value, Image):
            self._keep(frame, value)
        elif value is not None and not (self._values and isinstance(value, Figure)):
            self._values[frame] = value

    def _keep(self, frame: int, image: Image) -> None:
        """Frames may differ in depth and in type, as a larger number of objects takes wider labels."""
        depth, *plane = image.volume.shape
        kept, room = self._pixels, max(self._depths.values(), default=0)
        dtype = image.dtype if kept is None else np.promote_types(kept.dtype, image.dtype)
        if depth > room or dtype != kept.dtype:
            wider = max(depth, room)
            self._pixels = allocate((self._series.size_of("T") * wider, *plane), dtype)
            for at, own in self._depths.items():
                copy_into(self._pixels, at * wider, _planes(kept, at * room, own), "Keeping the frame")
        if depth > room:
            self._values, room = {frame: image}, depth
        copy_into(self._pixels, frame * room, image.volume, "Keeping the frame")
        self._depths[frame] = depth

    def joined(self) -> Any:
        """Images gain a T axis, tables a `frame` column, and ROIs their frame. A figure is the first one."""
        first = next(iter(self._values.values()), None)
        if isinstance(first, Image):
            room, *plane = first.volume.shape
            for frame in range(self._series.size_of("T")):
                for z in range(frame * room + self._depths.get(frame, 0), (frame + 1) * room):
                    self._pixels[z : z + 1] = np.zeros((1, *plane), self._pixels.dtype)
            return first.replace(
                data=with_leading_shape(self._pixels, (-1, *first.shape[:-2])),
                axes="T" + first.axes,
                frame_interval=self._series.frame_interval,
            )
        if first is None or isinstance(first, Figure):
            return first
        if isinstance(first, Document):
            return Document(".zip", self._save_documents)
        if isinstance(first, list):
            return [dataclasses.replace(roi, frame=at) for at, rois in self._values.items() for roi in rois]
        import pandas as pd

        # A table without rows has no column types, and would turn the others' numbers into objects.
        filled = {frame + 1: table for frame, table in self._values.items() if len(table)}
        frames = pd.concat(filled or {1: first}, names=["frame"])
        return frames.reset_index("frame").reset_index(drop=True)

    def _save_documents(self, path: Path) -> None:
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
            tempfile.TemporaryDirectory() as folder,
        ):
            for frame, document in self._values.items():
                document.save(part := Path(folder, f"frame{frame + 1}{document.suffix}"))
                archive.write(part, part.name)


def _planes(volume: Volume, first: int, count: int) -> Volume:
    return rearranged(volume, lambda held, _: held[first : first + count])


def joined_findings(per_frame: list[Findings]) -> Findings:
    """The summary is the mean over the frames that have a value; `timepoints` keeps each frame's own."""
    summary: dict[str, Any] = {"frames": len(per_frame)}
    for column in dict.fromkeys(column for findings in per_frame for column in findings.summary):
        values: list[Any] = [findings.summary.get(column) for findings in per_frame]
        # NaN differs from itself.
        known = [value for value in values if value is not None and value == value] or values
        numeric = all(isinstance(value, numbers.Real) for value in known)
        summary[column] = float(np.mean(known)) if numeric else known[0]
    first_frame_of = {
        note: at for at, found in reversed(list(enumerate(per_frame, 1))) for note in found.notes
    }
    return Findings(
        summary=summary,
        chosen={"per_frame": [findings.chosen for findings in per_frame]},
        notes=[
            f"Frame {frame}: {note}" for note, frame in sorted(first_frame_of.items(), key=lambda n: n[1])
        ],
        timepoints=[{"frame": frame} | findings.summary for frame, findings in enumerate(per_frame, 1)],
    )
