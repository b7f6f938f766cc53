"""An ImageJ update site, and the same files put straight into a Fiji."""

import gzip
import hashlib
import io
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import vivoseg
from vivoseg.core.errors import UsageError, VivosegError
from vivoseg.fiji.shipped import LIBRARY, RUNTIME_JAR, Files, write_files
from vivoseg.jvm.locate import has_jar, read_record, write_record

_TIMESTAMP = "%Y%m%d%H%M%S"
_PAGE = """<!doctype html>
<meta charset="utf-8">
<title>VivoSeg update site</title>
<h1>VivoSeg {version}</h1>
<p>This is an update site for Fiji. VivoSeg segments and measures in-vivo images.</p>
<ol>
<li>In Fiji, choose Help › Update › Manage Update Sites, and add the address of this page.</li>
<li>Apply the changes, and restart Fiji.</li>
<li>Choose Plugins › VivoSeg › Set Up (VivoSeg).</li>
</ol>
"""

# The version, the timestamp, and the checksum of each file.
Release = dict[str, Any]


def checksum(name: str, content: bytes) -> str:
    """The updater's checksum. Our jar has no manifest or properties, which it would treat specially."""
    if not name.endswith(".jar"):
        return hashlib.sha1(name.encode("ascii") + content).hexdigest()
    with zipfile.ZipFile(io.BytesIO(content)) as jar:
        entries = (entry.encode("ascii") + jar.read(entry) for entry in sorted(jar.namelist()))
        return hashlib.sha1(b"".join(entries)).hexdigest()


def with_release(releases: list[Release], files: Files) -> list[Release]:
    """The history with `files` as its last release, which they may be already."""
    for name, content in files.items():
        # To the updater, an empty file is an order to delete.
        if not content or not name.isascii():
            raise VivosegError(f"Fiji's updater cannot carry {name}: it is empty, or its name is not ASCII.")
    checksums = {name: checksum(name, files[name]) for name in sorted(files)}
    if releases and releases[-1]["files"] == checksums:
        return releases
    moment = datetime.now(UTC).replace(tzinfo=None)
    if releases:
        moment = max(moment, datetime.strptime(releases[-1]["timestamp"], _TIMESTAMP) + timedelta(seconds=1))
    release = {"version": vivoseg.__version__, "timestamp": moment.strftime(_TIMESTAMP), "files": checksums}
    return [*releases, release]


def write_site(files: Files, releases: list[Release], folder: Path) -> None:
    """Write the last of `releases`. Files of earlier ones stay, for those who are updating just now."""
    if has_jar(folder, "imagej"):
        raise UsageError(f"{folder} is a Fiji. To put the menus there, use `vivoseg fiji add-menus`.")
    records = ElementTree.Element("pluginRecords")
    stored = {"index.html": _PAGE.format(version=releases[-1]["version"]).encode()}
    for name, versions in sorted(_versions(releases).items()):
        record = ElementTree.SubElement(records, "plugin", filename=name)
        if name in files:
            current = versions.pop()
            stored[f"{name}-{current['timestamp']}"] = files[name]
            version = ElementTree.SubElement(record, "version", current, filesize=str(len(files[name])))
            ElementTree.SubElement(version, "description").text = "Part of VivoSeg."
            if name == RUNTIME_JAR:
                # Else the updater skips a new file that seems older than the user's last visit.
                for needed in sorted(files):
                    if needed.startswith((LIBRARY, "plugins/", "scripts/")):
                        ElementTree.SubElement(version, "dependency", filename=needed)
        for previous in versions:
            ElementTree.SubElement(record, "previous-version", previous)
    ElementTree.indent(records)
    index = ElementTree.tostring(records, encoding="UTF-8", xml_declaration=True)
    write_files(stored | {"db.xml.gz": gzip.compress(index, mtime=0)}, folder)


def _versions(releases: list[Release]) -> dict[str, list[dict[str, str]]]:
    """Each content that a file has had, oldest first, with the time of the release that brought it."""
    versions: dict[str, list[dict[str, str]]] = {}
    before: dict[str, str] = {}
    for release in releases:
        for name, digest in release["files"].items():
            if before.get(name) != digest:
                versions.setdefault(name, []).append({"checksum": digest, "timestamp": release["timestamp"]})
        before = release["files"]
    return versions


def menus_record(fiji: Path) -> Path:
    return fiji / LIBRARY / "python.json"


def add_menus(files: Files, fiji: Path) -> list[Path]:
    """Install `files`, to be run by this Python. Returns the copies kept of files that were edited."""
    earlier = read_record(menus_record(fiji)).get("files", {})
    kept = []
    for name in sorted({*earlier, *files}):
        path = fiji / name
        if name.startswith(("macros/", "scripts/")) and path.exists():
            content = path.read_bytes()
            digest = checksum(name, content)
            if content != files.get(name) and digest != earlier.get(name):
                kept.append(path.replace(path.with_name(f"{path.name}.edited-{digest[:6]}")))
    write_files(files, fiji)
    wheels = {path.relative_to(fiji).as_posix() for path in (fiji / LIBRARY).glob("vivoseg-*.whl")}
    for name in {*earlier, *wheels} - set(files):
        (fiji / name).unlink(missing_ok=True)
    checksums = {name: checksum(name, content) for name, content in files.items()}
    write_record(menus_record(fiji), {"python": sys.executable, "files": checksums})
    return kept
