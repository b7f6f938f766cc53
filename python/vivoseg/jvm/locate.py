"""Where Fiji is, and which jars it holds."""

import json
import os
from pathlib import Path
from typing import Any

from vivoseg.core.atomic import atomic_path
from vivoseg.core.errors import VivosegError

FIJI_VARIABLE = "VIVOSEG_FIJI"
IMGLYB_JARS = ("imglib2-imglyb", "imglib2-unsafe")
_HOW_TO_GET = (
    f"Run `vivoseg fiji install`, or download Fiji from https://fiji.sc and set {FIJI_VARIABLE} "
    "to its folder (Fiji.app or Fiji)."
)
_FORMAT = 1


def home() -> Path:
    """The user's cache: the bundled Fiji, and the environments that Set Up builds."""
    return Path(os.environ.get("VIVOSEG_HOME") or "~/.vivoseg").expanduser().absolute()


def read_record(path: Path) -> dict[str, Any]:
    """What `write_record` stored, or nothing."""
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise VivosegError(f"{path} is damaged: {error}") from error
    if not isinstance(record, dict) or record.get("format") != _FORMAT:
        raise VivosegError(f"{path} is not in a format that this version of VivoSeg reads.")
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        temporary.write_bytes(json.dumps({"format": _FORMAT, **record}, indent=1).encode() + b"\n")


def installation_record() -> Path:
    """Where `vivoseg fiji install` notes its Fiji and its Java."""
    return home() / "fiji.json"


def find_fiji() -> Path:
    """The folder of the Fiji to run."""
    chosen = os.environ.get(FIJI_VARIABLE) or read_record(installation_record()).get("fiji")
    if not chosen:
        raise VivosegError(f"No Fiji is set. {_HOW_TO_GET}")
    return checked_fiji(Path(chosen), _HOW_TO_GET)


def checked_fiji(folder: Path, advice: str = "Give the folder that holds Fiji's jars and plugins.") -> Path:
    folder = folder.expanduser().absolute()
    if not has_jar(folder, "imagej"):
        raise VivosegError(f"There is no Fiji in {folder}. {advice}")
    return folder


def jars_of(fiji: Path, artifact: str) -> list[Path]:
    """Every version of a Maven artifact that this Fiji holds."""
    return [jar for part in ("jars", "plugins") for jar in (fiji / part).rglob(f"{artifact}-[0-9]*.jar")]


def has_jar(fiji: Path, artifact: str) -> bool:
    return bool(jars_of(fiji, artifact))


def supplement() -> Path:
    """Jars that an adopted Fiji lacks are kept here, since its own folder is left as it is."""
    return home() / "fiji-supplement"


def supplementary_jars(fiji: Path) -> list[Path]:
    """The supplement's jars, but for those of which this Fiji has a version of its own."""
    artifacts = read_record(supplement() / "artifacts.json").get("artifacts", [])
    return [jar for name in artifacts if not has_jar(fiji, name) for jar in jars_of(supplement(), name)]


def can_load(fiji: Path, artifact: str) -> bool:
    return has_jar(fiji, artifact) or has_jar(supplement(), artifact)
