"""Choosing a reader or writer by the file's suffix."""

import os
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from numpy.typing import ArrayLike

from vivoseg.core.atomic import atomic_path
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import LazyArray
from vivoseg.io.reading import chosen_series, reading


class Format(NamedTuple):
    """Modules and functions are given by name, so that a library is imported only when used."""

    suffixes: tuple[str, ...]
    module: str
    """Its `read` takes a path and gives an `Image`."""
    writer: str | None = None
    """As ``module:function``. It takes an `Image` and a path."""
    series: bool = False
    """Whether the module has `titles`, and its `read` also takes the index of a series, or None."""
    linked: bool = False
    """Whether the module has `linked_files`, since an image may lie in several files."""


ZARR = Format((".zarr",), "zarr_reader", "zarr_writer:write", series=True)
DICOM = Format((".dcm", ".dicom", ".ima"), "dicom")
# A folder scan takes these. A file that is named is tried whatever its suffix.
_FOR_FIJI = (
    ".oib .oif .oir .vsi .ims .ics .dv .r3d .zvi .lei .xlef .lof .nd .svs .ndpi .scn .mrc .pic .sld .ipl .aim"
)
BIO_FORMATS = Format(tuple(_FOR_FIJI.split()), "bioformats", series=True, linked=True)
# The first match counts, so a double suffix stands before its last part.
FORMATS = (
    Format((".ome.tif", ".ome.tiff", ".ome.btf"), "tiff", "tiff_writer:write_ome", series=True, linked=True),
    Format((".tif", ".tiff"), "tiff", "tiff_writer:write_imagej", series=True, linked=True),
    Format((".btf", ".tf8", ".lsm", ".stk"), "tiff", series=True),
    Format((".png",), "pictures", "pictures:write_png"),
    Format((".jpg", ".jpeg", ".bmp"), "pictures"),
    Format((".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv", ".gif"), "movies"),
    Format((".czi",), "zeiss", series=True),
    Format((".lif",), "leica", series=True),
    Format((".nd2",), "nikon", series=True),
    Format((".nii", ".nii.gz"), "medical", "medical:write_nifti"),
    Format((".nrrd", ".mha"), "medical", "medical:write_whole"),
    Format((".nhdr", ".mhd"), "medical", linked=True),
    ZARR,
    DICOM,
    BIO_FORMATS,
)
_NEVER_IMAGES = (".txt", ".csv", ".tsv", ".xlsx", ".json", ".md", ".html", ".pdf", ".roi")


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def format_of(path: Path) -> Format | None:
    """By the name or, failing that, by the content: Zarr and DICOM often have no suffix."""
    if path.is_dir():
        return ZARR if is_zarr(path) else None
    return _named_format(path) or (DICOM if _has_dicom_mark(path) else None)


def is_image_file(path: str | os.PathLike[str]) -> bool:
    """Whether this is a file, or a Zarr folder, of a format which `read` knows."""
    return format_of(Path(path)) is not None


def stem_of(path: str | os.PathLike[str]) -> str:
    """The name without its suffix, be that .tif, .ome.tif or .nii.gz. Other dots stay."""
    path = Path(path)
    if _named_format(path) is None and (path.is_dir() or path.suffix[1:].isdigit()):
        return Path(os.path.abspath(path)).name  # noqa: PTH100  (resolve would follow links)
    if path.suffix.lower() == ".gz":
        path = Path(path.stem)
    return Path(path.stem).stem if path.stem.lower().endswith(".ome") else path.stem


def read_file(path: Path, index: int | None = None) -> Image:
    """A file or a Zarr, or its series at `index`, counted from 0."""
    with reading(path):
        found = _readable_format(path)
        if found.series:
            image = _function(f"{found.module}:read")(path, index)
        else:
            chosen_series([""], index)
            image = _function(f"{found.module}:read")(path)
    image.name = stem_of(path)
    return image


def titles_in(path: Path) -> list[str]:
    """The name, perhaps empty, of each series in a file."""
    with reading(path):
        found = _readable_format(path)
        return _function(f"{found.module}:titles")(path) if found.series else [""]


def files_of(path: Path) -> list[Path]:
    """Every file that reading this one draws on. Of a Zarr, only its description."""
    with reading(path):
        found = _readable_format(path)
        if found is ZARR:
            return [
                path / name
                for name in ("zarr.json", ".zgroup", ".zarray", ".zattrs")
                if (path / name).exists()
            ]
        return _function(f"{found.module}:linked_files")(path) if found.linked else [path]


def result_suffix(image: Image) -> str:
    """NIfTI for a result that has a place in the patient, so that it overlays its scan; else TIFF."""
    return ".nii.gz" if image.origin is not None and image.size_of("C") == 1 else ".tif"


def write(image: Image | LazyArray | ArrayLike, path: str | os.PathLike[str]) -> None:
    """Save an image or array in the format that the suffix names. The file appears only once complete."""
    path = Path(path)
    found = _named_format(path)
    if found is None or found.writer is None:
        writable = ", ".join(suffix for entry in FORMATS if entry.writer for suffix in entry.suffixes)
        raise UsageError(f"Cannot write {path.name}: the name must end in one of {writable}.")
    image = image if isinstance(image, Image) else Image(image)
    if found is ZARR:  # Its writer guards the folder that it replaces.
        _function(found.writer)(image, path)
        return
    with atomic_path(path) as temporary:
        _function(found.writer)(image, temporary)


def _named_format(path: Path) -> Format | None:
    name = path.name.lower()
    return next((entry for entry in FORMATS if name.endswith(entry.suffixes)), None)


def _has_dicom_mark(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def _readable_format(path: Path) -> Format:
    if path.stat().st_size == 0 and path.is_file():
        raise InputError("the file is empty.")
    if path.suffix.lower() in _NEVER_IMAGES:
        raise InputError("it is not an image.")
    return format_of(path) or BIO_FORMATS


def _function(name: str) -> Callable:
    return resolve_name(f"vivoseg.io.{name}")
