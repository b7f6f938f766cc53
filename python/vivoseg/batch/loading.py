"""Reading the files that a run names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vivoseg import io
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.parameters import Option, Parameter
from vivoseg.core.units import convert_length
from vivoseg.io.sheets import TABLE_SUFFIXES, read_table

VOXEL_SIZE = Parameter(
    "voxel_size",
    "float",
    many=True,
    option=Option(positive=True),
    help="Z,Y,X (or Y,X, or one size for all), to supply or override the file's.",
)
UNIT = Parameter("unit", "text", help="Unit of the voxel size. Default: the file's, or else um.")


@dataclass(frozen=True)
class Calibration:
    """What the user says about a file, whatever the file says. The last four come from sample sheets."""

    voxel_size: Sequence[float] | None = None
    unit: str | None = None
    pixel_size: Sequence[float] | None = None
    z_step: float | None = None
    fps: float | None = None
    channel: int | None = None

    def applied(self, image: Image) -> Image:
        """The image with this voxel size and frame rate. The channel is the operation's to pick."""
        notes = image.findings.notes
        if self.fps:
            image = image.replace(frame_interval=1 / self.fps, playback=False)
        if self.voxel_size or self.pixel_size or self.z_step:
            unit = self.unit or (image.unit if image.calibrated else "um")
            known = image.z_step_known or bool(self.voxel_size or self.z_step)
            image = image.replace(spacing=self._spacing(image, unit), unit=unit, z_step_known=known)
            if self.voxel_size or self.z_step:
                notes = [note for note in notes if "voxel size" not in note and "in pixels" not in note]
        elif self.unit:
            if not image.calibrated and set(image.spacing) == {1.0}:
                raise InputError(f"{image.name} has no voxel size to give a unit to; supply voxel_size too.")
            image = image.replace(unit=self.unit)
        image.findings.notes = notes
        return image

    def _spacing(self, image: Image, unit: str) -> list[float]:
        axes = len(image.spacing)
        sizes: list[Any] = [None] * axes
        if self.voxel_size:
            sizes = list(self.voxel_size) * (axes if len(self.voxel_size) == 1 else 1)
            sizes = sizes[1:] if (axes, len(sizes)) == (2, 3) else sizes
        elif image.calibrated and unit != "px":
            sizes = [convert_length(step, image.unit, unit) for step in image.spacing]
        if self.pixel_size:
            sizes[-2:] = self.pixel_size[0], self.pixel_size[-1]
        if self.z_step and axes == 3:
            sizes[:-2] = [self.z_step]
        if None in sizes:
            raise InputError(f"{image.name} has no voxel size, so it needs both a pixel size and a z step.")
        return sizes


def load(parameter: Parameter, path: Path, image: Image | None = None) -> Any:
    """A file as the data that a parameter takes. Points in a table need their `image` for its units."""
    if parameter.kind == "table":
        return read_table(path)
    if parameter.kind == "points" and path.suffix.lower() in TABLE_SUFFIXES:
        from vivoseg.io.points import read_points

        return read_points(path, image)
    if parameter.kind in ("rois", "points") or path.suffix.lower() in (".roi", ".zip"):
        from vivoseg.io.rois import read_rois

        if parameter.kind == "image":
            raise InputError(f"{path.name} holds ROIs, and an image is needed.")
        return read_rois(path)
    return io.read(path)
