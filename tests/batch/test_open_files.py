"""Windows' refusal to replace an open file: real there, and imitated elsewhere."""

import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from vivoseg.core.atomic import move


def refusal():
    error = PermissionError(errno.EACCES, "Access is denied")
    error.winerror = 5
    return error


@pytest.fixture
def held_open(monkeypatch):
    monkeypatch.setattr("vivoseg.core.atomic._PAUSES", (0, 0))

    @contextmanager
    def hold(name):
        def replace(*paths, real=os.replace):
            if Path(name).absolute() in (Path(path).absolute() for path in paths):
                raise refusal()
            real(*paths)

        with Path(name).open("rb"), monkeypatch.context() as patch:
            if os.name != "nt":
                patch.setattr(os, "replace", replace)
            yield

    return hold


def test_an_open_result_fails_only_its_own_input(run, image, column, held_open, capsys):
    image("in/a.tif"), image("in/b.tif")
    assert run("segment-vessels in -o out --method sato --sigma 1") == 0
    again = "segment-vessels in -o out --method sato --sigma 2"
    with held_open("out/a_overlay.png"):
        assert run(again) == 1
    assert "a_overlay.png is open in another program" in column("error")["a"] and not column("error")["b"]
    assert run(again) == 0 and not any(column("error").values())


def test_an_open_summary_is_named_and_no_work_is_lost(run, image, column, held_open, capsys):
    image("in/a.tif")
    assert run("threshold in -o out") == 0
    image("in/b.tif")
    with held_open("out/summary.csv"):
        assert run("threshold in -o out") == 1
    assert f"{Path('out/summary.csv')} is open in another program" in capsys.readouterr().err
    assert run("threshold in -o out") == 0 and "b (done before)" in capsys.readouterr().out
    assert column("error") == {"a": None, "b": None} and not list(Path("out").glob("*edited*"))


def test_a_brief_hold_is_waited_out(monkeypatch):
    refusals = [refusal()]

    def replace(*paths, real=os.replace):
        if refusals:
            raise refusals.pop()
        real(*paths)

    Path("new").write_bytes(b"new")
    monkeypatch.setattr(os, "replace", replace)
    assert move(Path("new"), Path("old")).read_bytes() == b"new" and not refusals
