import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import vivoseg
from vivoseg.cli.main import main
from vivoseg.studies.demos import DEMOS


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", DEMOS)
def test_a_demo_comes_close_to_its_truth(name, capsys):
    assert main(["demo", name]) == 0
    printed = capsys.readouterr().out
    for column in DEMOS[name].truth:
        row = re.search(rf"  {column} +(\S+) +(\S+)", printed.replace(",", ""))
        assert float(row[1]) == pytest.approx(float(row[2]), rel=0.06), column
    picture, report = re.search(r"Look at (.+), or open (.+)\.", printed).groups()
    assert vivoseg.read(picture).size_of("C") == 3
    assert Path(report) == Path("vivoseg-demo", name, "report.html") and Path(report).exists()

    if name in ("echo", "larva"):
        for folder, suffix in (("my_images", ".tif"), ("my_outlines", ".roi")):
            Path(folder).mkdir()
            for file in Path(report).parent.glob(f"simulated_{name}{suffix}"):
                shutil.copy(file, Path(folder, f"fish1{suffix}"))
        assert main(shlex.split(printed.splitlines()[-1])[1:]) == 0
        assert Path("results/fish1_run.json").exists()


def test_a_demo_can_be_repeated_and_replaces_no_other_image(capsys):
    command = ["demo", "larva", "--output", "here"]
    assert main(command) == 0
    first = capsys.readouterr().out
    assert main(command) == 0 and capsys.readouterr().out == first

    vivoseg.write(vivoseg.Image(np.ones((4, 5), np.uint8)), "here/simulated_larva.tif")
    assert main(command) == 1 and "holds another image" in capsys.readouterr().err
    assert vivoseg.read("here/simulated_larva.tif").shape == (4, 5)


def test_a_wrong_name_lists_the_right_ones(capsys):
    assert main(["demo", "heart"]) == 2
    assert "echo" in capsys.readouterr().err
