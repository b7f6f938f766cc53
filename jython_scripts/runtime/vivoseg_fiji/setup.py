"""The Set Up command: build the Python environment, or adopt one."""

from __future__ import absolute_import, unicode_literals

import re

from ij import IJ
from ij.gui import GenericDialog
from java.io import File
from java.lang import System

from vivoseg_fiji import settings, setup_environment
from vivoseg_fiji.errors import Cancelled, Failure
from vivoseg_fiji.setup_network import Network
from vivoseg_fiji.setup_release import Release
from vivoseg_fiji.setup_tools import installed_version, python_in, run

_LABEL = "Set Up (VivoSeg)"
_TEXT_KEYS = ("python", "wheels", "proxy", "index")
_EXTRAS = (
    ("train", "Add what training a model needs (a large download)"),
    ("cluster", "Add what running on a cluster needs"),
)


def main(caller):
    release = Release()
    choices = _from_dialog(release) if caller.options is None else _from_macro(caller)
    message = _set_up(release, choices, caller)
    choices = {key: _without_password(text) for key, text in choices.items()}
    settings.record(dict(settings.recorded(), choices=choices))
    caller.record(_LABEL, [(key, text) for key, text in sorted(choices.items()) if text])
    if settings.python() != settings.recorded()["python"]:
        message += "\nBut the menus run %s for as long as VIVOSEG_PYTHON names it." % settings.python()
    IJ.log(message)
    IJ.showStatus("VivoSeg is ready")
    IJ.showProgress(1.0)
    if caller.options is None:
        IJ.showMessage(_LABEL, message)


def _set_up(release, choices, caller):
    extras = [name for name, _ in _EXTRAS if choices[name]]
    for name in extras:
        if name not in release.extras:
            raise Failure("VivoSeg %s has no '%s' extra for this computer." % (release.version, name))
    wheels = _path(choices["wheels"])
    if wheels and not wheels.isDirectory():
        raise Failure("The folder of wheels, %s, does not exist." % wheels)
    base = _interpreter(choices["python"], caller)
    if base and not extras and installed_version(base, caller) == release.version:
        setup_environment.verify(base, caller)
        setup_environment.use({"python": base.getPath()}, release)
        return "VivoSeg %s is ready. It uses your Python, %s." % (release.version, base)
    if not base and _is_current(release, extras, caller):
        return "VivoSeg %s is up to date." % release.version
    network = None if wheels else Network(choices["index"], choices["proxy"])
    setup_environment.build(release, base, wheels, network, extras, caller)
    return "VivoSeg %s is ready. To try it, open one of Plugins > VivoSeg > Samples." % release.version


def _is_current(release, extras, caller):
    record = settings.recorded()
    if record.get("wheel") != release.checksum or not set(extras) <= set(record["extras"]):
        return False
    return run([record["python"], "-I", "-m", "vivoseg", "doctor"], caller)[0] == 0


def _interpreter(text, caller):
    """Links are kept as they are: following an environment's `python` would leave the environment."""
    path = _path(text)
    if path is None:
        return None
    python = python_in(path) if path.isDirectory() else path
    if python is None or not python.isFile():
        raise Failure("There is no Python at %s." % path)
    _, lines = run([python, "-I", "-c", "import sys; print(sys.version_info >= (3, 11))"], caller)
    if lines[-1:] != ["True"]:
        raise Failure("%s is not Python 3.11 or later." % python)
    return python


def _path(text):
    """Windows' "Copy as path" adds quotes."""
    text = re.sub(r"^~(?=[/\\])", lambda _: System.getProperty("user.home"), text.strip('"'))
    return File(text).getAbsoluteFile() if text else None


def _without_password(text):
    return re.sub(r"^(https?://)?[^/]*:[^/]*@", lambda found: found.group(1) or "", text)


def _from_macro(caller):
    caller.check_keys(list(_TEXT_KEYS) + [name for name, _ in _EXTRAS])
    choices = {key: caller.options.get(key, "").strip() for key in _TEXT_KEYS}
    for name, _ in _EXTRAS:
        text = caller.options.get(name, "false").lower()
        if text not in ("true", "false", ""):
            raise Failure("%s must be true or false." % name)
        choices[name] = "" if text == "false" else "true"
    return choices


def _from_dialog(release):
    last = settings.recorded().get("choices", {})
    extras = [(name, label) for name, label in _EXTRAS if name in release.extras]
    dialog = GenericDialog(_LABEL)
    dialog.addMessage(release.state()[1])
    dialog.addMessage(
        "Set Up puts Python and VivoSeg into %s\n(about 1.5 GB). Usually you only need to click Set Up."
        % settings.home()
    )
    for name, label in extras:
        dialog.addCheckbox(label, bool(last.get(name)))
    dialog.addMessage("Only if you need them:")
    dialog.addFileField("Python of your own", last.get("python", ""), 30)
    dialog.addDirectoryField("Folder of wheels (offline)", last.get("wheels", ""), 30)
    dialog.addStringField("Proxy (host:port)", last.get("proxy", ""), 30)
    dialog.addStringField("Package index (mirror)", last.get("index", ""), 30)
    dialog.setOKLabel("Set Up")
    dialog.showDialog()
    if dialog.wasCanceled():
        raise Cancelled()
    # The getNext methods would give the recorder the proxy's password.
    choices = dict(zip(_TEXT_KEYS, [field.getText().strip() for field in dialog.getStringFields()]))
    choices.update((name, "") for name, _ in _EXTRAS)
    for (name, _), box in zip(extras, dialog.getCheckboxes() or []):
        choices[name] = "true" if box.getState() else ""
    return choices
