"""The files that VivoSeg puts into a Fiji, by their path there."""

import base64
import hashlib
import importlib.metadata
import io
import tomllib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import vivoseg
from vivoseg.core.atomic import atomic_path
from vivoseg.core.errors import VivosegError
from vivoseg.fiji.menu_order import MENU_JAR, menu_jar_entries

RUNTIME_JAR = "jars/vivoseg-runtime.jar"
LIBRARY = "lib/vivoseg"
PINS = "fiji_update_site/pins"
_PACKAGE = Path(__file__).parents[1]
# A wheel carries these folders of the checkout inside the package.
_CARRIED = ("jython_scripts", "macros", PINS)
_CARRIED_IN = "fiji/shipped_files"

Files = dict[str, bytes]


def checkout() -> Path | None:
    """The source tree that this package runs from, unless it was installed from a wheel."""
    return None if (_PACKAGE / _CARRIED_IN).is_dir() else _PACKAGE.parents[1]


def source(folder: str) -> Path:
    path = (checkout() or _PACKAGE / _CARRIED_IN) / folder
    if not path.is_dir():
        raise VivosegError(f"This copy of VivoSeg lacks its {folder} folder. Install it again.")
    return path


def project(root: Path) -> dict[str, Any]:
    return tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def menu_files() -> Files:
    """The menu items and their runtime."""
    scripts = source("jython_scripts")
    return {RUNTIME_JAR: zipped(_tree(scripts / "runtime", ""))} | _tree(scripts / "scripts", "scripts/")


def all_files() -> Files:
    """The menus and their order, the example macros, and what Set Up installs from."""
    return (
        menu_files()
        | {MENU_JAR: zipped(menu_jar_entries())}
        | _tree(source("macros"), "macros/VivoSeg/")
        | _tree(source(PINS), f"{LIBRARY}/")
        | {f"{LIBRARY}/vivoseg-{vivoseg.__version__}-py3-none-any.whl": _wheel()}
    )


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(folder / name) as temporary:
            temporary.write_bytes(content)


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same bytes on every machine: no dates, and no compression, which varies with zlib."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, files[name])
    return buffer.getvalue()


def _tree(folder: Path, prefix: str) -> Files:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {
        prefix + name: path.read_bytes()
        for name, path in paths.items()
        if not any(part.startswith((".", "__pycache__")) for part in name.split("/"))
        and path.suffix != ".class"
    }


def _wheel() -> bytes:
    """This package as a wheel. Packed here, as an installed copy has no source to give a build backend."""
    files = _tree(_PACKAGE, "vivoseg/")
    if root := checkout():
        for folder in _CARRIED:
            files |= _tree(source(folder), f"vivoseg/{_CARRIED_IN}/{folder}/")
        metadata = _metadata_from_source(root)
    else:
        metadata = _installed_metadata()
    metadata["WHEEL"] = b"Wheel-Version: 1.0\nGenerator: vivoseg\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    info = f"vivoseg-{vivoseg.__version__}.dist-info"
    files |= {f"{info}/{name}": content for name, content in metadata.items()}
    rows = [f"{name},sha256={_record_hash(files[name])},{len(files[name])}\n" for name in sorted(files)]
    return zipped(files | {f"{info}/RECORD": "".join([*rows, f"{info}/RECORD,,\n"]).encode()})


def _record_hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def _metadata_from_source(root: Path) -> Files:
    declared = project(root)
    lines = [
        "Metadata-Version: 2.4",
        "Name: vivoseg",
        f"Version: {vivoseg.__version__}",
        f"Summary: {declared['description']}",
        f"License-Expression: {declared['license']}",
        f"Requires-Python: {declared['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in declared["dependencies"]),
    ]
    for extra, requirements in declared["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        for requirement in requirements:
            name, _, marker = requirement.partition(";")
            condition = f"({marker.strip()}) and " if marker else ""
            lines.append(f"Requires-Dist: {name.strip()}; {condition}extra == '{extra}'")
    commands = ["[console_scripts]", *(f"{name} = {call}" for name, call in declared["scripts"].items())]
    return {
        "METADATA": "\n".join([*lines, ""]).encode(),
        "entry_points.txt": "\n".join([*commands, ""]).encode(),
    } | {f"licenses/{path.name}": path.read_bytes() for path in root.glob("LICENSE*")}


def _installed_metadata() -> Files:
    """Not the installer's own notes, which name paths and addresses of this machine."""
    return {
        "/".join(path.parts[1:]): path.read_binary()
        for path in importlib.metadata.files("vivoseg") or ()
        if path.parts[0].endswith(".dist-info")
        and path.parts[1] in ("METADATA", "entry_points.txt", "licenses")
    }
