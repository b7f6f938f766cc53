"""Writing a file or folder so that it appears whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vivoseg.core.errors import InputError

# Windows' "access is denied" and "used by another process".
_HELD_OPEN = (5, 32)
_PAUSES = (0.02, 0.1, 0.3, 0.6)


class FileInUse(InputError, OSError):
    """Windows neither moves nor replaces a file that a program, such as Excel, has open."""


def move(source: Path, target: Path, shown: Path | None = None) -> Path:
    """Rename onto `target`. A virus scanner holds a new file for a moment, so that is waited out."""
    for pause in _PAUSES:
        try:
            return source.replace(target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _HELD_OPEN:
                raise
            time.sleep(pause)
    raise FileInUse(
        f"{shown or target} is open in another program, or read-only. Close it, and repeat the command."
    )


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden name beside `path` to write to: renamed to `path` on success, removed on any failure."""
    path = Path(path)
    # Not the whole name, which may already be as long as the file system allows.
    suffix = "".join(path.suffixes[-2:])[-24:]
    temporary = path.with_name(f".partial-{os.urandom(6).hex()}{suffix}")
    try:
        yield temporary
        if temporary.is_dir() and path.is_dir():
            _replace_folder(temporary, path)
        else:
            move(temporary, path)
    except OSError as error:
        if str(error.filename) in (str(temporary), os.path.realpath(temporary)):
            error.filename = str(path)
        raise
    finally:
        remove(temporary)


def _replace_folder(new: Path, path: Path) -> None:
    """No system renames onto a full folder, so the old one steps aside first."""
    old = move(path, new.with_name(f"{new.name}-old"), path)
    try:
        move(new, path)
    except BaseException:
        old.replace(path)
        raise
    remove(old)


def remove(path: Path) -> None:
    """A file or folder of our own, if it can be removed."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
