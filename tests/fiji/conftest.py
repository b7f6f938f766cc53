import os
import shutil

import pytest

from fiji_host import Fiji
from fiji_sandbox import QUICK_JAVA


def _running(tmp_path_factory, gui):
    if not os.environ.get("VIVOSEG_FIJI") or not shutil.which("java"):
        pytest.skip("needs Java and a Fiji: set VIVOSEG_FIJI to its folder")
    if gui and not shutil.which("xvfb-run"):
        pytest.skip("needs xvfb-run for Fiji's windows")
    return Fiji(tmp_path_factory.mktemp("fiji"), gui, environment=QUICK_JAVA)


@pytest.fixture(scope="session")
def running_headless(tmp_path_factory):
    with _running(tmp_path_factory, gui=False) as fiji:
        yield fiji


@pytest.fixture(scope="session")
def running_gui(tmp_path_factory):
    with _running(tmp_path_factory, gui=True) as fiji:
        yield fiji


@pytest.fixture
def headless(running_headless):
    running_headless.clear()
    return running_headless


@pytest.fixture
def gui(running_gui):
    running_gui.clear()
    return running_gui


@pytest.fixture(params=["headless", "gui"])
def either(request):
    return request.getfixturevalue(request.param)
