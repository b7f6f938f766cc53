"""Running a macro in a headless Fiji that is lent our commands. The Fiji itself is left as it is."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from vivoseg.core.errors import UsageError, VivosegError
from vivoseg.fiji.shipped import RUNTIME_JAR, menu_files, write_files
from vivoseg.jvm.java import find_java
from vivoseg.jvm.locate import jars_of, supplementary_jars

_HOST = b"from vivoseg_fiji import macro_host\nmacro_host.main()\n"
_OPENED_PACKAGES = ("java.base/java.lang", "java.base/java.util", "java.desktop/sun.awt")
_OLDEST_JAVA = 8


def run_macro(macro: Path, argument: str, fiji: Path) -> None:
    """The macro's output goes to this process's. The first step that fails is raised."""
    try:
        code = macro.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{macro} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{macro} cannot be read: {error.strerror}.") from None
    if any(line.lstrip().startswith("#@") for line in code.splitlines()):
        raise UsageError(f"{macro} asks for #@ parameters. Read them from getArgument(), and pass --args.")
    with tempfile.TemporaryDirectory(prefix="vivoseg-macro-", ignore_cleanup_errors=True) as name:
        stage = Path(name)
        task = {"code": code, "argument": argument}
        write_files(menu_files() | {"host.py": _HOST, "task.json": json.dumps(task).encode()}, stage)
        properties = {
            "scijava.scripts.path": stage / "scripts",
            "vivoseg.python": sys.executable,
            "vivoseg.macro": stage,
        }
        command = headless_command(fiji, [stage / RUNTIME_JAR], properties)
        status = subprocess.call([*command, "--run", str(stage / "host.py")], stdin=subprocess.DEVNULL)
        if not (stage / "failure.txt").exists():
            raise VivosegError("Fiji did not start the macro. It needs Jython; see `vivoseg doctor`.")
        if failure := (stage / "failure.txt").read_text(encoding="utf-8"):
            raise VivosegError(f"{macro.name} failed: {failure}")
        if status:
            raise VivosegError(f"Fiji ended with status {status} while it ran {macro.name}.")


def headless_command(fiji: Path, first_jars: list[Path], properties: Mapping[str, object]) -> list[str]:
    """Java itself and not Fiji's launcher, which a Fiji from Maven lacks."""
    java = find_java(fiji, _OLDEST_JAVA)
    jars = sorted(jar for part in ("jars", "plugins") for jar in (fiji / part).rglob("*.jar"))
    # Jython goes before jars that repeat its libraries. Whole folders keep the line short enough for Windows.
    class_path = [
        *first_jars,
        *jars_of(fiji, "jython"),
        *dict.fromkeys(jar.parent / "*" for jar in jars),
        *supplementary_jars(fiji),
    ]
    settings = {
        **dict.fromkeys(("fiji.dir", "imagej.dir", "ij.dir", "plugins.dir"), fiji),
        "java.awt.headless": "true",
        "python.cachedir.skip": "true",
        "scijava.log.level": "warn",  # Else Fiji's remarks on its menus mix with what the macro prints.
        "imagej.updater.disableAutocheck": "true",
        **properties,
    }
    command = [str(java.program), *(f"-D{key}={value}" for key, value in settings.items())]
    command += [f"-javaagent:{patcher}=init" for patcher in jars_of(fiji, "ij1-patcher")[:1]]
    if java.version > _OLDEST_JAVA:
        command += [f"--add-opens={package}=ALL-UNNAMED" for package in _OPENED_PACKAGES]
        command.append("-XX:MaxRAMPercentage=75")
    return [*command, "-cp", os.pathsep.join(map(str, class_path)), "net.imagej.Main", "--headless"]
