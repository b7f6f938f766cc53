"""From the files, folders and globs that a user names to a list of inputs."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vivoseg import io
from vivoseg.batch import checksums, records
from vivoseg.core.parameters import Kind
from vivoseg.core.text import natural_order
from vivoseg.io.sheets import TABLE_SUFFIXES

ROI_SUFFIXES = (".roi", ".zip")
_SCANNED_TABLES = tuple(suffix for suffix in TABLE_SUFFIXES if suffix != ".txt")
_OTHER_FILES = {"rois": ROI_SUFFIXES, "points": ROI_SUFFIXES + _SCANNED_TABLES, "table": _SCANNED_TABLES}


@dataclass(frozen=True)
class Input:
    """An image, one series of a file, or a file of another kind."""

    path: Path
    name: str
    source: io.Source | None = field(default=None, compare=False)
    scanned: bool = field(default=False, compare=False)
    """Found in a folder, and not named."""

    @classmethod
    def file(cls, path: Path, scanned: bool = False) -> "Input":
        return cls(path.absolute(), io.stem_of(path), None, scanned)

    @property
    def key(self) -> tuple[str, str]:
        """What tells it from every other input."""
        return os.path.realpath(self.path), self.name

    def identity(self) -> dict[str, Any]:
        return {"path": self.key[0], "name": self.name, "series": self.source and self.source.series}

    def stamp(self) -> str:
        whole = self.source is None or (self.path.is_dir() and io.is_image_file(self.path))
        return checksums.stamp([self.path] if whole or not self.source else self.source.files)

    def checksum(self) -> str:
        if self.source and (self.path.is_dir() or len(self.source.files) > 1):
            return io.fingerprint(self.source)
        return checksums.digest(self.stamp()) if self.path.is_dir() else checksums.sha256(self.path)

    def is_as_recorded(self, recorded: dict[str, Any]) -> bool:
        """Whether its content is what a record says."""
        try:
            same_file = recorded["path"] == self.key[0] and recorded.get("stamp") == self.stamp()
            return same_file or recorded.get("sha256") == self.checksum()
        except OSError:
            return False


def is_glob(given: str | os.PathLike[str]) -> bool:
    """A file may well be called `fish[1].tif`."""
    return not os.path.lexists(given) and glob.escape(str(given)) != str(given)


def expanded(given: str | os.PathLike[str]) -> list[Path]:
    path = Path(given).expanduser()
    if not is_glob(path):
        return [path]
    return sorted(map(Path, glob.glob(str(path), recursive=True)), key=natural_order)  # noqa: PTH207


@dataclass(frozen=True)
class Finder:
    """Finds the data of one kind."""

    kind: Kind
    operation: str
    output: Path | None
    series: int | None = None
    planes: str = "auto"
    companion: bool = False

    def find(self, given: Iterable[str | os.PathLike[str]]) -> list[Input]:
        """Each input once. A name that does not exist is an input too, which fails when it is read."""
        found: dict[tuple[str, str], Input] = {}
        for name in given:
            for path in expanded(name):
                for each in self._at(path.absolute()):
                    found.setdefault(each.key, each)
        return list(found.values())

    def _at(self, path: Path) -> Iterable[Input]:
        if path.is_dir() and not io.is_image_file(path):
            return self._scan(path.resolve(), path.resolve(), set())
        if self.kind not in ("image", "mask") or path.suffix.lower() in ROI_SUFFIXES:
            return [Input.file(path)]
        return [Input(path, source.name, source) for source in io.sources(path, self.series)]

    def _scan(self, folder: Path, root: Path, seen: set[Path]) -> Iterator[Input]:
        if folder.resolve() in seen:
            return
        seen.add(folder.resolve())
        skipped = self._results_to_skip(folder, root)
        paths = [p for p in folder.iterdir() if not p.name.startswith((".", "~$", "__MACOSX"))]
        paths = sorted((path for path in paths if path.name not in skipped), key=natural_order)
        if self.kind in ("image", "mask"):
            for source in io.sources(folder, self.series, self.planes, lambda p: p.name not in skipped):
                # A file has one name, whether it is named or found, and whatever lies beside it.
                alone = source.series is None and source.path != folder
                yield Input(source.path, io.stem_of(source.path) if alone else source.name, source, True)
        suffixes = ROI_SUFFIXES if self.kind == "mask" and self.companion else _OTHER_FILES.get(self.kind, ())
        yield from (Input.file(path, True) for path in paths if path.suffix.lower() in suffixes)
        for path in paths:
            if path.is_dir() and not io.is_image_file(path) and not self._is_output(path):
                yield from self._scan(path, root, seen)

    def _is_output(self, folder: Path) -> bool:
        return self.output is not None and self.output.exists() and folder.samefile(self.output)

    def _results_to_skip(self, folder: Path, root: Path) -> set[str]:
        """Figures, this operation's own results, and what was made from the images being scanned."""
        found, is_output = records.records_in(folder), self._is_output(folder)
        skipped = {records.SUMMARY} if found else set()
        for record in found.values():
            for operation, entry in record.items():
                own = is_output and operation == self.operation
                origins = [Path(each["path"]) for each in entry["inputs"]]
                derived = self.kind == "image" and any(
                    origin.is_relative_to(root) and origin.exists() for origin in origins
                )
                skipped |= {name for name in entry["written"] if own or derived or name.endswith(".png")}
        return skipped
