import gzip
import json
import os
import re
import subprocess
import sys
import time
import zipfile
from email import message_from_bytes
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

import vivoseg
from fiji_sandbox import QUICK_JAVA, empty_fiji, real_fiji
from vivoseg.cli.main import main
from vivoseg.core.errors import VivosegError
from vivoseg.fiji import pins, shipped, site
from vivoseg.fiji.macro_run import headless_command

ROOT = Path(__file__).parents[2]
WHEEL = f"lib/vivoseg/vivoseg-{vivoseg.__version__}-py3-none-any.whl"
SET_UP = "scripts/Plugins/VivoSeg/Set_Up_(VivoSeg).py"


@pytest.fixture(scope="module")
def files():
    return shipped.all_files()


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    monkeypatch.setenv("VIVOSEG_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("VIVOSEG_PYTHON", raising=False)


def contents(folder):
    paths = [path for path in folder.glob("*/**/*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def updater(tmp_path):
    """Fiji's own updater, on a clean folder. Its main site is an empty local one."""
    command = headless_command(real_fiji(), [], {})[:-2]
    command += ["org.python.util.jython", str(Path(__file__).with_name("updater_client.py"))]
    fiji, folder, core = tmp_path / "Clean Fiji", tmp_path / "site", tmp_path / "core"
    fiji.mkdir()
    shipped.write_files({"db.xml.gz": gzip.compress(b"<pluginRecords/>")}, core)
    task = {"fiji": str(fiji), "site": folder.as_uri() + "/", "core": core.as_uri() + "/"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | QUICK_JAVA
    ) as java:

        def update():
            print(json.dumps(task), file=java.stdin, flush=True)
            return json.loads(java.stdout.readline())

        yield SimpleNamespace(fiji=fiji, site=folder, update=update)
        java.kill()


def test_the_real_updater_installs_upgrades_and_retires(files, updater):
    retired, new_wheel = (
        "scripts/Plugins/VivoSeg/Old_(VivoSeg).py",
        "lib/vivoseg/vivoseg-9.0-py3-none-any.whl",
    )
    first = files | {retired: b"print('old')\n"}
    releases = site.with_release([], first)
    site.write_site(first, releases, updater.site)
    # To a user far to the east, the next release seems older than this visit.
    os.utime(updater.site / "db.xml.gz", (time.time() + 86400,) * 2)
    before, after = updater.update()
    assert before == dict.fromkeys(first, "NEW")
    assert after == dict.fromkeys(first, "INSTALLED")
    assert contents(updater.fiji) == first

    skipped = files | {SET_UP: b"print('a release that this user never sees')\n"}
    last = {name: content for name, content in files.items() if name != WHEEL} | {
        new_wheel: files[WHEEL],
        SET_UP: b"print('newer')\n",
        shipped.RUNTIME_JAR: shipped.zipped({"vivoseg_fiji/__init__.py": b"# newer\n"}),
    }
    site.write_site(last, site.with_release(site.with_release(releases, skipped), last), updater.site)
    before, after = updater.update()
    assert {name: status for name, status in before.items() if status != "INSTALLED"} == {
        SET_UP: "UPDATEABLE",
        shipped.RUNTIME_JAR: "UPDATEABLE",
        retired: "OBSOLETE",
        WHEEL: "OBSOLETE",
        new_wheel: "NOT_INSTALLED",
    }
    assert after == dict.fromkeys(last, "INSTALLED") | dict.fromkeys([retired, WHEEL], "OBSOLETE_UNINSTALLED")
    assert contents(updater.fiji) == last


def test_building_records_a_release_once(files, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(shipped, "all_files", lambda: files)
    history = tmp_path / "history.json"
    build = ["fiji", "build-site", "--output", str(tmp_path / "site"), "--history", str(history)]
    assert main([*build, "--frozen"]) == 1
    assert "not the last release" in capsys.readouterr().err
    assert main([*build, "--draft"]) == 0
    assert not history.exists()
    assert main(build) == 0
    recorded, index = history.read_bytes(), (tmp_path / "site" / "db.xml.gz").read_bytes()
    assert main(build) == main([*build, "--frozen"]) == 0
    assert (history.read_bytes(), (tmp_path / "site" / "db.xml.gz").read_bytes()) == (recorded, index)
    (release,) = json.loads(recorded)["releases"]
    assert (tmp_path / "site" / f"{WHEEL}-{release['timestamp']}").read_bytes() == files[WHEEL]


def test_a_site_never_replaces_the_database_of_a_fiji(files, tmp_path):
    with pytest.raises(VivosegError, match="add-menus"):
        site.write_site(files, site.with_release([], files), empty_fiji(tmp_path))


def test_the_site_holds_no_other_jar_and_nothing_of_this_machine(files):
    assert [name for name in files if name.endswith(".jar")] == [shipped.RUNTIME_JAR, shipped.MENU_JAR]
    assert any(name.startswith("macros/VivoSeg/") for name in files)
    assert b"://" not in files["lib/vivoseg/requirements.txt"] + files["lib/vivoseg/setup.json"]
    assert not [name for name, content in files.items() if os.fsencode(ROOT / "python") in content]


@pytest.fixture(scope="module")
def our_wheel(files, tmp_path_factory):
    path = tmp_path_factory.mktemp("wheel") / Path(WHEEL).name
    path.write_bytes(files[WHEEL])
    return path


def test_our_wheel_matches_the_build_backends(our_wheel, tmp_path):
    builders = pytest.importorskip("hatchling.builders.wheel")
    theirs = next(builders.WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))

    def described(path):
        with zipfile.ZipFile(path) as wheel:
            metadata = message_from_bytes(wheel.read(f"vivoseg-{vivoseg.__version__}.dist-info/METADATA"))
            names = {name for name in wheel.namelist() if "/." not in name}
        needs = {Requirement(line) for line in metadata.get_all("Requires-Dist")}
        for_users = {need for need in needs if not re.search("test|dev", str(need.marker))}
        return names, for_users, metadata["Requires-Python"]

    assert described(our_wheel) == described(theirs)


def test_an_installed_wheel_builds_the_same_site(files, our_wheel, tmp_path):
    install = ["pip", "install", "--offline", "--no-deps", "--no-cache", "--python", sys.executable]
    uv = pytest.importorskip("uv").find_uv_bin()
    subprocess.run([uv, *install, "--target", tmp_path / "installed", our_wheel], check=True)
    subprocess.run(
        [sys.executable, "-m", "vivoseg", "fiji", "build-site", "--output", "site"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "installed")},
        cwd=tmp_path,
        check=True,
    )
    (release,) = json.loads((tmp_path / "site" / "history.json").read_bytes())["releases"]
    assert release["files"] == site.with_release([], files)[0]["files"]


def test_the_pins_follow_pyproject():
    pins.check_pins(ROOT)
    lines = (ROOT / shipped.PINS / "requirements.txt").read_text().splitlines()[1:]
    platforms = json.loads((ROOT / shipped.PINS / "setup.json").read_bytes())["platforms"]
    declared = pins.declared(ROOT)
    for name, platform in pins.PLATFORMS.items():
        where = {"sys_platform": platform.system, "platform_machine": platform.machine}
        where["python_version"] = where["python_full_version"] = pins.PYTHON

        def applying(lines, where=where):
            return [
                each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate(where)
            ]

        versions = {pin.name: next(iter(pin.specifier)).version for pin in applying(lines)}
        assert len(versions) == len(applying(lines))
        for extra in ["", *platforms[name]["extras"]]:
            for wanted in applying(declared[extra]):
                assert wanted.specifier.contains(versions[wanted.name.lower().replace("_", "-")])


def test_a_new_dependency_makes_the_pins_stale(tmp_path):
    text = (ROOT / "pyproject.toml").read_bytes().replace(b"dependencies = [", b'dependencies = ["six",', 1)
    record = f"{shipped.PINS}/setup.json"
    shipped.write_files({"pyproject.toml": text, record: (ROOT / record).read_bytes()}, tmp_path)
    with pytest.raises(VivosegError, match="vivoseg fiji pin"):
        pins.check_pins(tmp_path)


def test_add_menus_installs_the_files_and_doctor_sees_them(files, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(shipped, "all_files", lambda: files)
    fiji = empty_fiji(tmp_path / "My Fiji é")
    monkeypatch.setenv("VIVOSEG_FIJI", str(fiji))
    assert main(["doctor"]) == 0
    assert f'vivoseg fiji add-menus "{fiji}"' in capsys.readouterr().out
    assert main(["fiji", "add-menus", str(fiji)]) == 0
    assert files.items() <= contents(fiji).items()
    assert main(["doctor"]) == 0
    assert f"{vivoseg.__version__}, run by {sys.executable}" in capsys.readouterr().out
    (fiji / WHEEL).rename(fiji / "lib/vivoseg/vivoseg-9.0-py3-none-any.whl")
    assert main(["doctor"]) == 0
    assert re.search(rf"9\.0, but .* has {vivoseg.__version__}\n.*Set Up", capsys.readouterr().out, re.DOTALL)


def test_add_menus_retires_its_own_files_and_keeps_the_users(tmp_path):
    fiji = empty_fiji(tmp_path)
    site.add_menus(
        {"scripts/Old.py": b"old", "macros/VivoSeg/a.ijm": b"1", "macros/VivoSeg/b.ijm": b"1"}, fiji
    )
    shipped.write_files({"macros/VivoSeg/a.ijm": b"edited", "macros/VivoSeg/mine.ijm": b"mine"}, fiji)
    (kept,) = site.add_menus({"macros/VivoSeg/a.ijm": b"2", "macros/VivoSeg/b.ijm": b"2"}, fiji)
    assert not (fiji / "scripts/Old.py").exists()
    assert {path.name: path.read_bytes() for path in (fiji / "macros/VivoSeg").iterdir()} == {
        "a.ijm": b"2",
        "b.ijm": b"2",
        "mine.ijm": b"mine",
        kept.name: b"edited",
    }


def test_add_menus_refuses_a_folder_that_is_no_fiji(tmp_path, capsys):
    assert main(["fiji", "add-menus", str(tmp_path)]) == 1
    assert "There is no Fiji in" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
