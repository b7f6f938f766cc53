"""The command as a process, on consoles and pipes that are not a UTF-8 terminal."""

import os
import subprocess
import sys

import numpy as np
import pytest

import vivoseg

COMMAND = [sys.executable, "-m", "vivoseg"]


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", rb"5\xb5m"), ("cp1252", b"5\xb5m")])
def test_a_narrow_console_fails_no_run(tmp_path, encoding, shown):
    folder = tmp_path / "Jörg 魚"
    folder.mkdir()
    vivoseg.write(np.eye(9, dtype=np.uint8), folder / "рыба 5µm.tif")
    (folder / "魚.tif").write_bytes(b"no image")
    environment = os.environ | {"PYTHONIOENCODING": encoding, "PYTHONWARNDEFAULTENCODING": "1"}
    done = subprocess.run(
        [*COMMAND, "info", folder, "-o", folder / "out"], env=environment, capture_output=True
    )
    assert done.returncode == 1 and shown in done.stdout
    (message,) = done.stderr.splitlines()
    assert message.startswith(b"Error: ") and rb"\u9b5a.tif" in message
    assert "рыба 5µm" in (folder / "out" / "summary.csv").read_text("utf-8-sig")


def test_a_batch_finishes_quietly_when_nobody_reads_its_output(tmp_path):
    for name in "abc":
        vivoseg.write(np.eye(9, dtype=np.uint8), tmp_path / f"{name}.tif")
    reading, writing = os.pipe()
    os.close(reading)
    for arguments in (["--help"], ["info", tmp_path, "-o", tmp_path / "out"]):
        done = subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (0, b"")
    os.close(writing)
    assert len(list((tmp_path / "out").glob("*_run.json"))) == 3
