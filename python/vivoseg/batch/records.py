"""Run records: `<stem>_run.json` says what made each result, for every operation run on that input."""

import json
import math
import platform
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import vivoseg
from vivoseg.core.atomic import atomic_path
from vivoseg.core.errors import InputError
from vivoseg.core.text import natural_order

FORMAT, FORMAT_VERSION = "vivoseg-run", 1
SUFFIX = "_run.json"
SUMMARY, REPORT = "summary.csv", "report.html"
_LIBRARIES = ("numpy", "numba", "scipy", "tifffile", "skimage", "sklearn", "onnxruntime", "torch", "imagej")

Entry = dict[str, Any]
"""What one operation did with one input."""
Record = dict[str, Entry]
"""The entries of one input, by operation."""


def read_versioned(path: Path, *formats: str) -> dict[str, Any]:
    """A JSON file in one of our formats."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not a VivoSeg run record: {error}.") from error
    if not isinstance(content, dict) or content.get("format") not in formats:
        raise InputError(f"{path} is not a VivoSeg run record.")
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer VivoSeg; please upgrade.")
    return content


def record_at(path: Path) -> Record:
    """The record there, or an empty one."""
    return read_versioned(path, FORMAT).get("operations", {}) if path.exists() else {}


def records_in(folder: Path) -> dict[str, Record]:
    """A folder's records by stem, in natural order."""
    found = {}
    for stem in sorted(
        (path.name.removesuffix(SUFFIX) for path in folder.glob(f"*{SUFFIX}")), key=natural_order
    ):
        with suppress(InputError):
            found[stem] = record_at(folder / f"{stem}{SUFFIX}")
    return found


def write_record(record: Record, path: Path) -> None:
    content = {"format": FORMAT, "format_version": FORMAT_VERSION, "operations": record}
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(plain(content), indent=2), encoding="utf-8")


def plain(value: Any) -> Any:
    """The value in JSON's own types. NaN becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Path):
        return str(value.absolute())
    return value if value is None or isinstance(value, str | int) else str(value)


def versions() -> dict[str, str]:
    """Of VivoSeg, Python, and the numerical libraries that the run has loaded."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    ours = {"vivoseg": vivoseg.__version__, "python": platform.python_version()}
    return ours | {name: str(version) for name, version in loaded.items() if version}
