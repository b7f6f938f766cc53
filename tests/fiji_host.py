"""Runs macros and Jython scripts in a real Fiji, with this checkout's runtime and freshly made menus."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import threading
import zipfile
from pathlib import Path

import psutil

from vivoseg.fiji.scripts import MENU, write_scripts

CHECKOUT = Path(__file__).parents[1]
RUNTIME = CHECKOUT / "jython_scripts" / "runtime"
DRIVER = Path(__file__).with_name("fiji_driver.jy")
_PATIENCE_SECONDS = 900
_OPENED = ("java.base/java.lang", "java.base/java.util", "java.desktop/sun.awt", "java.desktop/sun.awt.X11")


def staged(folder):
    """The class path entry and the scripts folder, laid out as an update site installs them."""
    write_scripts(folder / MENU)
    with zipfile.ZipFile(folder / "vivoseg-runtime.jar", "w") as jar:
        for path in RUNTIME.rglob("*.py"):
            jar.write(path, path.relative_to(RUNTIME))
    return folder / "vivoseg-runtime.jar", folder / "scripts"


def fiji_command(folder, *arguments, gui=False):
    """The command that starts the Fiji of VIVOSEG_FIJI. Whatever it writes stays in `folder`."""
    fiji = Path(os.environ["VIVOSEG_FIJI"])
    jar, scripts = staged(folder)
    jars = fiji / "jars"
    class_path = [
        *jars.glob("jython-[0-9]*.jar"),
        jars / "*",
        jars / "bio-formats/*",
        fiji / "plugins/*",
        jar,
    ]
    properties = {
        **dict.fromkeys(("imagej.dir", "ij.dir", "plugins.dir"), fiji),
        "scijava.scripts.path": scripts,
        "imagej.updater.disableAutocheck": "true",
    }
    return [
        *java_command(folder, class_path, properties, gui),
        f"-javaagent:{next(jars.glob('ij1-patcher-*.jar'))}=init",
        "net.imagej.Main",
        "-port0" if gui else "--headless",
        *map(str, arguments),
    ]


def java_command(folder, class_path, properties, gui):
    properties = properties | {
        "vivoseg.python": sys.executable,
        "python.cachedir.skip": "true",
        "user.home": folder,
        "file.encoding": "UTF-8",
    }
    return [
        *(["xvfb-run", "-a", "-s", "-screen 0 1280x900x24"] if gui else []),
        shutil.which("java"),
        *(f"--add-opens={package}=ALL-UNNAMED" for package in _OPENED),
        *(f"-D{name}={value}" for name, value in properties.items()),
        "-cp",
        os.pathsep.join(map(str, class_path)),
    ]


class Fiji:
    """A running Fiji that does what it is told. Its temporary files go into `temp`."""

    def __init__(self, folder, gui=False, command=None, environment=()):
        self.temp = folder / "temp"
        self.temp.mkdir()
        self.printed = []
        driver = shutil.copy(DRIVER, folder / "driver.py")
        own = dict.fromkeys(("TMPDIR", "TEMP"), str(self.temp))
        own |= dict.fromkeys(("HOME", "USERPROFILE"), str(folder)) | {"LC_ALL": "C.UTF-8"}
        self.process = psutil.Popen(
            [*(command or fiji_command(folder, "--run", gui=gui)), str(driver)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | own | dict(environment),
            cwd=folder,
            encoding="utf-8",
            errors="replace",
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            self._end()

    def _end(self):
        for each in [*self.process.children(recursive=True), self.process]:
            each.terminate()

    def send(self, code, **values):
        self.process.stdin.write(json.dumps([textwrap.dedent(code), values], default=str) + "\n")
        self.process.stdin.flush()

    def jython(self, code, **values):
        """The `result` that the code sets. It can use the helpers in fiji_driver.jy, and `values`."""
        self.send(code, **values)
        (watchdog := threading.Timer(_PATIENCE_SECONDS, self._end)).daemon = True
        watchdog.start()
        for line in self.process.stdout:
            if line.startswith("REPLY "):
                watchdog.cancel()
                reply = json.loads(line.removeprefix("REPLY "))
                assert "failure" not in reply, reply["failure"] + "".join(self.printed[-30:])
                return reply["result"]
            self.printed.append(line)
        raise AssertionError("Fiji ended:\n" + "".join(self.printed[-30:]))

    def attempt(self, text, argument=""):
        """What a macro returned, its error, and the text of the dialogs that came up."""
        return self.jython("result = macro(text, argument)", text=text, argument=argument)

    def macro(self, text, argument=""):
        """What a macro returns. It must not fail, or ask anything."""
        outcome = self.attempt(text, argument)
        assert not outcome["error"] and not outcome["dialogs"], f"{outcome} {''.join(self.printed[-30:])}"
        return outcome["returned"]

    def clear(self):
        self.macro('close("*"); run("Select Result (VivoSeg)"); run("Clear Results");')

    def workers(self):
        children = self.process.children(recursive=True)
        return [each for each in children if each.status() != "zombie" and "-I" in each.cmdline()]


def quoted(value):
    """A string in the macro language."""
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
