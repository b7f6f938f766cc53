"""NIfTI, NRRD and MetaImage, through SimpleITK. Voxels keep the file's order."""

import gzip
import locale
import math
import re
import struct
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from vivoseg.core.blocks import slabs_of
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.units import convert_length
from vivoseg.io.reading import Metadata, compact_image, require_room, size_text
from vivoseg.io.writing import stored_pixels, stored_type

_NIFTI, _NRRD, _META = "NiftiImageIO", "NrrdImageIO", "MetaImageIO"
_TEXT_HEADER_BYTES = 2**16
# Byte offsets in a NIfTI-1 header, and its codes for units.
_NIFTI_SIZES, _NIFTI_UNITS, _NIFTI_DATA = 42, 123, 352
_MILLIMETRES, _SECONDS, _TIME_BITS = 2, 8, 0x38
_NIFTI_LONGEST = 32767

if sys.platform == "win32":
    # ITK hands UTF-8 paths to the C runtime, which otherwise finds no file with an accent in its path.
    locale.setlocale(locale.LC_CTYPE, ".UTF8")


def read(path: Path) -> Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(_kind(path))
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        if not 2 <= len(size) <= 4:
            raise InputError(f"its axes number {len(size)}, and only X, Y, Z and time can be handled.")
        components = reader.GetNumberOfComponents()
        dtype = sitk.GetArrayViewFromImage(voxel := sitk.Image([1, 1], reader.GetPixelID())).dtype
        del voxel
        shape = (*(1,) * (4 - len(size)), *reversed(size))
        require_room((components,) * (components > 1) + size[::-1], dtype, copies=2)
        if _kind(path) == _NIFTI:
            _require_whole_nifti(path, reader, dtype)
        pixels = np.asarray(_Voxels(reader.Execute())).reshape(*shape, components)
    except RuntimeError as error:
        raise InputError("it is damaged, truncated or not what its name says.") from error
    return compact_image(
        np.ascontiguousarray(np.moveaxis(pixels, -1, 1)), _metadata(path, reader), components == 3
    )


class _Voxels:
    """Lends an ITK image's memory to NumPy for as long as the array lives, which saves a copy."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def linked_files(path: Path) -> list[Path]:
    """A header, and the file of pixels that it names."""
    named = re.search(r"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", _text_header(path), re.MULTILINE)
    return [path, path.parent / named[1]] if named and (path.parent / named[1]).is_file() else [path]


def _kind(path: Path) -> str:
    return {".nrrd": _NRRD, ".nhdr": _NRRD, ".mha": _META, ".mhd": _META}.get(path.suffix.lower(), _NIFTI)


def _text_header(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_TEXT_HEADER_BYTES).partition(b"\n\n")[0].decode(errors="replace")


def _require_whole_nifti(path: Path, reader: Any, dtype: np.dtype) -> None:
    """ITK fills what is missing with zeros."""
    voxels = math.prod(reader.GetSize())
    needed = int(float(reader.GetMetaData("vox_offset"))) + voxels * int(reader.GetMetaData("bitpix")) // 8
    held = path.stat().st_size
    if path.suffix.lower() == ".gz":
        with path.open("rb") as file:
            file.seek(-4, 2)
            if struct.unpack("<I", file.read())[0] == needed % 2**32:  # gzip ends with the unpacked size
                return
        with gzip.open(path) as unpacked:
            held = unpacked.seek(0, 2)
    if held < needed:
        raise InputError(f"the file is truncated: it claims {size_text(reader.GetSize()[::-1], dtype)}.")


def _metadata(path: Path, reader: Any) -> Metadata:
    spacing, count = reader.GetSpacing(), reader.GetDimension()
    spatial = min(count, 3)
    direction = np.eye(3)
    direction[:spatial, :spatial] = np.reshape(reader.GetDirection(), (count, count))[:spatial, :spatial]
    metadata = Metadata(origin=(*reader.GetOrigin()[:spatial], 0.0)[:3], direction=direction.ravel().tolist())
    unit = None
    if _kind(path) == _NIFTI:  # ITK has converted to millimetres and seconds.
        units = int(reader.GetMetaData("xyzt_units"))
        unit = "mm" if units & 7 else None
        if count == 4 and units & _TIME_BITS in (8, 16, 24):
            metadata.frame_interval = float(f"{spacing[3]:.7g}")
        spacing = [float(f"{step:.7g}") for step in spacing]  # stored as float32
    elif _kind(path) == _NRRD:
        named = re.search(r'^(?:space )?units:.*?"([^"\s]+)"', _text_header(path), re.MULTILINE)
        unit = named[1] if named else None
    # Millimetres are these formats' convention, but all ones are what a program writes that knows no size.
    if unit or set(spacing[:spatial]) != {1}:
        metadata.steps = {axis: (step, unit or "mm") for axis, step in zip("XYZ", spacing, strict=False)}
    return metadata


def write_nifti(image: Image, path: Path) -> None:
    """Slab by slab, after a header that ITK makes for one voxel with the same geometry."""
    dtype, shape = stored_type(image), _shape(image)
    if max(shape) > _NIFTI_LONGEST:
        raise InputError(f"NIfTI holds at most {_NIFTI_LONGEST} voxels along an axis; use .tif.")
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "header.nii")
        sitk.WriteImage(_placed(np.zeros((2,) * len(shape), dtype), image), str(sample))
        header = bytearray(sample.read_bytes()[:_NIFTI_DATA])
    struct.pack_into(f"={len(shape)}h", header, _NIFTI_SIZES, *reversed(shape))
    timed = bool(image.frame_interval) and not image.playback
    header[_NIFTI_UNITS] = _MILLIMETRES * image.calibrated + _SECONDS * timed
    with path.open("wb") as file:
        packed = path.suffix.lower() == ".gz"
        target = gzip.GzipFile("", "wb", 1, file, mtime=0) if packed else file
        with target:
            target.write(header)
            for slab in slabs_of(image.volume, "Writing"):
                target.write(stored_pixels(slab, dtype).data)


def write_whole(image: Image, path: Path) -> None:
    """NRRD or MetaImage."""
    pixels = stored_pixels(np.asarray(image), stored_type(image)).reshape(_shape(image))
    try:
        sitk.WriteImage(_placed(pixels, image), str(path), True, 1, imageIO=_kind(path))
    except RuntimeError as error:
        raise InputError(f"Cannot write in {path.parent}: {str(error).splitlines()[-1]}") from error


def _shape(image: Image) -> tuple[int, ...]:
    if image.size_of("C") > 1:
        raise InputError(f"This format holds one channel, not {image.size_of('C')}; use .tif.")
    return tuple(image.size_of(axis) for axis in ("TZYX" if image.size_of("T") > 1 else "ZYX"))


def _placed(pixels: np.ndarray, image: Image) -> sitk.Image:
    scale = convert_length(1, image.unit, "mm") if image.calibrated else 1
    spacing = [step * scale for step in reversed(image.spacing_zyx)]
    direction = np.eye(pixels.ndim)
    direction[:3, :3] = np.reshape(image.direction or np.eye(3), (3, 3))
    placed = sitk.GetImageFromArray(pixels, isVector=False)
    placed.SetSpacing([*spacing, image.frame_interval or 1.0][: pixels.ndim])
    placed.SetOrigin([*(at * scale for at in image.origin or (0, 0, 0)), 0.0][: pixels.ndim])
    placed.SetDirection(direction.ravel().tolist())
    return placed
