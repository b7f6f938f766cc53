import errno
import json
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import vivoseg
from scenes import tubes
from vivoseg.batch.job import run_batch
from vivoseg.batch.settings import settings_for


def redone(*arguments, **options):
    result = run_batch("threshold", *arguments, **options)
    assert not result.failed
    return {outcome.stem for outcome in result.outcomes if not outcome.skipped}


def visible(folder="out"):
    return {path.name for path in Path(folder).iterdir() if not path.name.startswith(".")}


def test_only_what_changed_is_redone(image, column):
    image("in/a.tif"), image("in/b.tif"), image("in/.hidden.tif")
    assert redone("in", "out") == {"a", "b"}
    os.utime("in/a.tif", (1, 1))
    assert redone("in", "out") == set()
    image("in/b.tif", 10)
    assert redone("in", "out") == {"b"}
    assert column("foreground_fraction", float) == {"a": 0.25, "b": 0.5}
    Path("out/a_mask.tif").unlink()
    assert redone("in", "out") == {"a"}
    assert redone("in", "out", value=3) == {"a", "b"}
    Path("s.csv").write_text("file,group\na,x\nb,y\n")
    assert redone("in", "out", value=3, samples="s.csv") == set()
    assert column("group") == {"a": "x", "b": "y"}
    shutil.move("in", "moved")
    assert redone("moved", "out", value=3) == set()


def test_a_scan_skips_own_results_but_a_glob_reads_them(image):
    image("a.tif")
    assert (redone(".", "."), redone(".", "."), redone("*_mask.tif", "out")) == ({"a"}, set(), {"a_mask"})


def test_the_first_operation_keeps_its_column_names(run, image, column):
    image("b.tif"), image("a.tif")
    for command in ("threshold b.tif", "segment-vessels a.tif --method general", "threshold b.tif --value 3"):
        assert run(f"{command} -o out") == 0
    assert column("threshold", float) == {"a": None, "b": 3}
    assert column("segment_vessels_threshold")["a"]


def test_equal_names_never_collide(image, column):
    for rows, name in enumerate(["d1/a.tif", "d2/a.tif", "d3/a.tif", "d4/A.png"], 1):
        image(name, rows)
    assert redone(["d1", "d2"], "out") == {"d1_a", "d2_a"}
    assert redone("d3", "out") == {"a"}
    assert redone("d4", "out") == {"d4_A"}
    assert redone(["d4", "d3", "d2", "d1"], "out") == set()
    assert column("foreground_fraction", float) == {"d1_a": 0.05, "d2_a": 0.1, "a": 0.15, "d4_A": 0.2}


def test_what_the_user_edited_is_kept(run, image, column):
    image("a.tif")
    run("threshold a.tif -o out")
    image("out/a_mask.tif", 7)
    Path("out/summary.csv").write_text("mine")
    assert run("threshold a.tif -o out --value 9") == 1
    assert "has been edited" in column("error")["a"]
    assert np.count_nonzero(vivoseg.read("out/a_mask.tif")) == 140
    assert Path("out/summary_edited.csv").read_text() == "mine"
    assert run("threshold a.tif -o out") == 0
    assert column("error") == {"a": None}


def test_results_that_are_no_longer_made_go(run, image):
    vivoseg.write(vivoseg.Image(tubes((3, 20, 20)), "TYX"), "a.tif")
    for _ in range(2):
        assert run(f"threshold a.tif -o out --format ome-zarr --value {_}") == 0
    assert {"a_mask.ome.zarr", "a_timepoints.csv"} <= visible()
    image("a.tif")
    assert run("threshold a.tif -o out") == 0
    assert visible() == {"a_mask.tif", "a_run.json", "summary.csv", "report.html"}


def test_a_mistyped_name_leaves_no_row_for_good(run, image, column):
    image("a.tif")
    assert (run("threshold aa.tif -o out"), run("threshold a.tif -o out")) == (1, 0)
    assert column("error") == {"a": None}


@pytest.mark.parametrize("failing", range(1, 7))
def test_a_run_continues_after_any_write_failed(failing, run, image, column, monkeypatch):
    image("a.tif")
    run("threshold a.tif -o out")
    image("a.tif", 10)
    calls, replace = [], os.replace

    def until_full(*paths):
        calls.append(paths)
        if len(calls) >= failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", until_full)
        assert run("threshold a.tif -o out") == 1
    assert run("threshold a.tif -o out") == 0
    assert np.count_nonzero(vivoseg.read("out/a_mask.tif")) == 200
    assert column("foreground_fraction", float) == {"a": 0.5}
    assert len(visible()) == 4


def test_two_commands_in_one_folder_lose_no_rows(image, column):
    for rows, folder in enumerate("xy", 1):
        for name in "abcdefgh":
            image(f"{folder}/{name}.tif", rows)
    threads = [threading.Thread(target=run_batch, args=("threshold", folder, "out")) for folder in "xy"]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert sorted(column("foreground_fraction", float).values()) == [0.05] * 8 + [0.1] * 8


def entry(path):
    return next(iter(json.loads(Path(path).read_text())["operations"].values()))


def test_params_repeat_a_run_freeze_its_choices_and_convert_lengths(run, capsys):
    pixels = tubes((8, 40, 50))
    vivoseg.write(vivoseg.Image(pixels, spacing=(2, 0.5, 0.5), unit="um"), "um.tif")
    vivoseg.write(vivoseg.Image(pixels, spacing=(2000, 500, 500), unit="nm"), "nm.tif")
    vivoseg.write(pixels, "px.tif")
    assert run("tubeness um.tif -o first --dark") == run("tubeness --params first/um_run.json -o again") == 0
    assert Path("first/um_tubeness.tif").read_bytes() == Path("again/um_tubeness.tif").read_bytes()
    assert run("tubeness nm.tif px.tif --params first/um_run.json -o out --no-dark") == 1
    said = capsys.readouterr().err
    assert "options of tubeness" in said and "px is measured in px" in said
    used = entry("out/nm_run.json")["parameters"]
    assert (used["sigma"], used["dark"]) == ([pytest.approx(5340)], False)
    assert run("threshold um.tif --params first/um_run.json -o out") == 2


def test_params_from_tune(run, image, column):
    image("a.tif")
    content = {"format": "vivoseg-parameters", "format_version": 1, "operation": "threshold"}
    Path("p.json").write_text(json.dumps(content | {"parameters": {"value": 7}}))
    assert run("threshold a.tif --params p.json -o out") == 0
    assert column("threshold", float) == {"a": 7}


def test_params_do_not_lend_one_animals_mask_to_another(run, image, column):
    image("a.tif"), image("b.tif", 10), image("true/a.tif"), image("true/b.tif", 10)
    assert run("compare-masks a.tif --reference true/a.tif -o first") == 0
    assert run("compare-masks b.tif --params first/a_run.json -o out") == 0
    assert column("dice", float) == {"b": 1}


def test_validate_takes_the_options_of_segment_vessels():
    content = {"format": "vivoseg-parameters", "format_version": 1, "operation": "segment-vessels"}
    Path("p.json").write_text(json.dumps(content | {"parameters": {"sigma": [3]}}))
    assert settings_for(vivoseg.validate, {"params": "p.json"}).options["sigma"] == (3,)


def test_what_is_measured_on_a_result_joins_its_inputs_row(run, image, column):
    image("in/fish1.tif", rows=5)
    image("in/fish2.tif", rows=8)
    assert run("threshold in -o out") == 0
    assert run("compare-masks out/fish1_mask.tif --reference in/fish2.tif --overlap-only -o out") == 0
    assert column("foreground_fraction", float) == {"fish1": 0.25, "fish2": 0.4}
    assert column("jaccard", float) == {"fish1": 5 / 8, "fish2": None}
    # The same operation twice would need the same cells, so it keeps a row of its own.
    assert run("threshold out/fish2_mask.tif --value 300 -o out") == 0
    assert column("foreground_fraction", float) == {"fish1": 0.25, "fish2": 0.4, "fish2_mask": 0}
    assert run("threshold in/fish1.tif --value 300 -o out") == 0
    assert column("jaccard", float)["fish1"] is None
    assert "has changed" in column("notes")["fish1_mask"]
