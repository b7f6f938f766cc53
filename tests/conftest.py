import os
from contextlib import suppress
from pathlib import Path

import pytest

from vivoseg.core.errors import VivosegError
from vivoseg.core.resources import limited
from vivoseg.jvm.locate import find_fiji

# PyTorch's idle threads otherwise spin, and starve the other test process.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# A Fiji from `vivoseg fiji install` serves too, although the tests get a home folder of their own.
with suppress(VivosegError):
    os.environ["VIVOSEG_FIJI"] = str(find_fiji())


@pytest.fixture(scope="session")
def fiji():
    """The fiji engine. A Fiji that is set but does not start fails the test."""
    if not os.environ.get("VIVOSEG_FIJI"):
        pytest.skip("needs a Fiji with MorphoLibJ: set VIVOSEG_FIJI to its folder")
    from vivoseg.engines.fiji import FijiEngine

    return FijiEngine()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real images."""
    folder = os.environ.get("VIVOSEG_TEST_DATA")
    if not folder:
        pytest.skip("needs real images: set VIVOSEG_TEST_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Keeps checkpoints and settings out of the user's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VIVOSEG_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(params=[False, True], ids=["at once", "lazy"])
def lazy(request):
    """Reads every image both ways."""
    with limited(**{"read_at_once_bytes": 0} if request.param else {}):
        yield request.param
