"""The images that a file or folder holds."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.resources import limited
from vivoseg.core.text import natural_order
from vivoseg.io import dicom_masks, numbered_planes
from vivoseg.io.formats import DICOM, files_of, format_of, is_zarr, read_file, stem_of, titles_in
from vivoseg.io.reading import chosen_series, reading

PLANES = ("auto", "stack", "separate")
"""What numbered 2D files in a folder are."""
_PLANE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp")


@dataclass(frozen=True)
class Source:
    """One image that has been found but not yet read. It can be sent to another process."""

    path: Path
    """Its file, or the folder of its files."""
    name: str
    """A stem for its results."""
    files: tuple[Path, ...]
    opener: Callable[[], Image]
    series: int | None = None
    """Counted from 1; None if `path` holds no other."""
    title: str = ""
    """The name of the series."""
    remark: str | None = None
    """What was decided about the files beside it, for the user to see before work starts."""

    def read(self) -> Image:
        with reading(self.path):
            image = self.opener()
        image.name = self.name
        return image


def read(
    path: str | os.PathLike[str], series: int | None = None, planes: str | None = None, *, lazy: bool = False
) -> Image:
    """Open an image with its axes and calibration. A large one is read only as it is used.

    Parameters
    ----------
    path
        A file, an OME-Zarr, a DICOM folder or a folder of numbered planes.
    series
        Which of several images in it, counted from 1.
    planes
        "stack" joins numbered 2D files even if some numbers are missing.
    lazy
        Leave a small image in its file too, where the format allows: to look at its calibration, say.
    """
    if lazy:
        with limited(read_at_once_bytes=0):
            return read(path, series, planes)
    path, index = Path(path), None if series is None else series - 1
    if not _is_folder(path):
        return read_file(path, index)
    with reading(path):
        joined, singles = _contents(path, planes or "asked", None)
        if not joined:
            # Files that are linked open as one.
            if not singles or not {single.path for single in singles} <= set(files_of(singles[0].path)):
                held = f"{len(singles)} separate images; name one of them" if singles else "no image"
                raise InputError(f"the folder holds {held}.")
            return read_file(singles[0].path, index)
        return _read_chosen(joined, index)


def sources(
    path: str | os.PathLike[str],
    series: int | None = None,
    planes: str = "auto",
    keep: Callable[[Path], bool] | None = None,
) -> list[Source]:
    """Each series of a file, or each image directly in a folder. A bad file fails only once it is read.

    Parameters
    ----------
    series
        Take only this one, counted from 1, from each file and from the folder's own volumes.
    planes
        Whether numbered 2D files are a "stack" or "separate"; "auto" judges by their names and pixels.
    keep
        Says which of the folder's entries to look at. Hidden ones never are.
    """
    path = Path(path)
    if planes not in PLANES:
        raise UsageError(f"planes must be one of {', '.join(PLANES)}, not {planes!r}.")
    if not _is_folder(path):
        return _picked(_series_of(path), series)
    joined, singles = _contents(path, planes, keep)
    found = _picked(joined, series) if joined else []
    covered: set[Path] = set()
    for single in singles:
        if single.path.absolute() not in covered:
            own = [replace(source, remark=single.remark) for source in _series_of(single.path)]
            covered.update(file.absolute() for file in own[0].files)
            found += _picked(own, series)
    return _with_distinct_names(found)


def fingerprint(source: Source) -> str:
    """The SHA-256 of one file, or over those of several. A Zarr's chunks count by name, size and time."""
    digests = []
    for path in source.files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if is_zarr(source.path):
        for path in sorted(source.path.rglob("*")):
            if path.is_file():
                status = path.stat()
                digests.append(
                    f"{path.relative_to(source.path).as_posix()} {status.st_size} {status.st_mtime_ns}"
                )
    return digests[0] if len(digests) == 1 else hashlib.sha256(os.fsencode("\n".join(digests))).hexdigest()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _single(path: Path, remark: str | None = None) -> Source:
    return Source(path, stem_of(path), (path,), partial(read_file, path), remark=remark)


def _series_of(path: Path) -> list[Source]:
    try:
        titles, files = titles_in(path), tuple(files_of(path))
    except InputError:
        return [_single(path)]
    return _numbered(
        [
            Source(path, stem_of(path), files, partial(read_file, path, at), title=title)
            for at, title in enumerate(titles)
        ]
    ) or [_single(path)]


def _numbered(found: list[Source]) -> list[Source]:
    if len(found) == 1:
        return found
    counts = Counter(source.name for source in found)
    return [
        replace(
            source, series=at, name=f"{source.name}_series{at}" if counts[source.name] > 1 else source.name
        )
        for at, source in enumerate(found, 1)
    ]


def _picked(found: list[Source], series: int | None) -> list[Source]:
    if series is None:
        return found
    if 1 <= series <= len(found):
        return [found[series - 1]]
    path = found[0].path
    return [Source(path, stem_of(path), found[0].files, partial(_read_chosen, found, series - 1))]


def _read_chosen(found: Sequence[Source], index: int | None) -> Image:
    return found[chosen_series([source.title for source in found], index)].read()


def _with_distinct_names(found: list[Source]) -> list[Source]:
    """fish.czi beside fish.tif become fish_czi and fish_tif."""
    counts = Counter(source.name.casefold() for source in found)
    return [
        replace(source, name=source.name + source.path.name[len(stem_of(source.path)) :].replace(".", "_"))
        if counts[source.name.casefold()] > 1
        else source
        for source in found
    ]


def _contents(
    folder: Path, planes: str, keep: Callable[[Path], bool] | None
) -> tuple[list[Source], list[Source]]:
    """The images that are made of several of the folder's files, and the files that stand alone."""
    entries = sorted(
        (path for path in folder.iterdir() if not path.name.startswith(".") and (keep is None or keep(path))),
        key=natural_order,
    )
    formats = {path: found for path in entries if (found := format_of(path))}
    dicom = [path for path, found in formats.items() if found is DICOM]
    joined, singles = _dicom_contents(folder, dicom) if dicom else ([], [])
    others = {path: _single(path) for path, found in formats.items() if found is not DICOM}
    if masks := dicom_masks.masks_among(folder, list(others)):
        joined.append(Source(folder, masks.name, masks.files, masks.read, title="masks"))
        others = {path: source for path, source in others.items() if path not in masks.files}
    candidates = [path for path in others if path.suffix.lower() in _PLANE_SUFFIXES and planes != "separate"]
    runs = numbered_planes.runs_among(candidates)
    stacks = [run for run in runs if numbered_planes.is_one_image(run, asked=planes != "auto")]
    for run in stacks:
        files = tuple(numbered_planes.in_order(run))
        name = stem_of(folder) + (f"_{run.stem}" if len(stacks) > 1 and run.stem else "")
        remark = (
            f"The numbered files in {folder} are taken as planes; --planes separate takes each as an image."
        )
        opener = partial(numbered_planes.read, run, planes == "stack")
        joined.append(
            Source(folder, name, files, opener, title=run.stem, remark=remark if planes == "auto" else None)
        )
        for path in files:
            del others[path]
    if planes == "auto":
        remark = f"The numbered files in {folder} are taken as separate images; --planes stack joins 2D ones."
        for run in runs:
            if not run.counts_specimens:
                others |= {path: _single(path, remark) for path in run.places if path in others}
    return _numbered(joined), sorted(
        [*singles, *others.values()], key=lambda source: natural_order(source.path)
    )


def _dicom_contents(folder: Path, files: list[Path]) -> tuple[list[Source], list[Source]]:
    from vivoseg.io import dicom, dicom_series
    from vivoseg.io.dicom_files import header_of

    headers, singles = [], []
    for path in files:
        try:
            if header := header_of(path):
                with reading(path):
                    headers.append((dicom_series.series_key(header), header))
        except InputError:
            singles.append(_single(path))
    volumes, alone, left_out = dicom_series.series_among(headers)
    remark = f"Left out of {folder}: {left_out} DICOM scout or other lone pictures." if left_out else None
    joined = []
    for slices in volumes:
        paths = tuple(folder / header.path.name for header in slices)
        opener = partial(dicom.read_files, paths, [source.path.name for source in singles])
        joined.append(
            Source(folder, stem_of(folder), paths, opener, title=dicom_series.title_of(slices), remark=remark)
        )
    return joined, singles + [_single(folder / header.path.name, remark) for header in alone]
