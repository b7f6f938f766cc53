import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vivoseg
from vivoseg.batch.inputs import Input
from vivoseg.batch.views import acquisitions
from vivoseg.batch.watching import watcher_for
from vivoseg.cli.main import main
from vivoseg.core.errors import InputError
from vivoseg.learning.classifier import Classifier
from vivoseg.learning.examples import gather
from vivoseg.validation.larvae import VIEWS, simulate_view


def pixels(phenotype, view, seed):
    return simulate_view(phenotype, view, seed, (64, 320)).image


def photograph(folder, name, phenotype, seed, views=VIEWS, suffix=".png"):
    folder.mkdir(parents=True, exist_ok=True)
    for view in views:
        vivoseg.write(vivoseg.Image(pixels(phenotype, view, seed)), folder / f"{name}_{view}{suffix}")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("larvae")
    for phenotype in ("wild-type", "kita-hras"):
        for seed in range(6):
            photograph(folder / "raw" / phenotype, f"fish{seed}", phenotype, seed)
    assert len(vivoseg.run_batch("measure-larvae", folder / "raw", folder / "measured").outcomes) == 12
    tables, features = folder / "measured/*_larvae.csv", "head_histogram_difference,pigment_head"
    run = vivoseg.run_batch("train-classifier", tables, folder / "model", method="svm", features=features)
    assert not run.failed
    return folder


@pytest.fixture
def classifier(study):
    return study / "model/train-classifier_classifier.json"


def test_classes_come_from_folders_and_the_template_from_the_controls(study, classifier):
    trained = Classifier.load(classifier)
    assert trained.classes == ["kita-hras", "wild-type"]
    controls = pd.concat(map(pd.read_csv, (study / "measured").glob("wild-type_*_larvae.csv")))
    assert len(controls) == 6
    expected = controls.filter(like="transversal_head_histogram").mean()
    np.testing.assert_allclose(trained.templates["transversal_head_histogram_difference"], expected)
    for figure in ("boundary", "mistakes"):
        assert (study / f"model/train-classifier_{figure}.png").exists()


def test_a_template_never_sees_the_rows_that_are_tested():
    first = np.array([0.1, 0.3, 0.9, 0.6, 0.7])
    table = pd.DataFrame({"histogram_01": first, "histogram_02": 1 - first, "class": [*"aaabb"]})
    examples = gather([table], None, "class", None, ["histogram_difference"], "a")
    values, templates = examples.compared_with(np.array([True, True, False, True, True]))
    np.testing.assert_allclose(templates["histogram_difference"], [0.2, 0.8])
    np.testing.assert_allclose(values[:, 0], 2 * np.abs(first - 0.2))
    with pytest.raises(InputError, match="Name the wild type"):
        gather([table], None, "class", None, ["histogram_difference"])


def test_calls(classifier):
    def call(side, top, **options):
        result = vivoseg.sort_larvae(side, second_view=top, classifier=classifier, **options)
        table = vivoseg.measure_larvae(side, second_view=top).larvae
        (called,) = vivoseg.classify(table, classifier=classifier, **options).classes.predicted_class
        assert called == result.summary["call"]
        return called

    dark, empty = [pixels("kita-hras", view, 20) for view in VIEWS], np.full((64, 320), 200, np.uint8)
    assert call(*dark) == "kita-hras"
    assert call(*dark, min_confidence=1) == "unsure"
    assert call(dark[0], empty) == "unsure"
    assert call(empty, empty) == "no larva"
    with pytest.raises(InputError, match="learned from two views"):
        vivoseg.sort_larvae(dark[0], classifier=classifier)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("f1_Sagittal.png", "f1_transversal.tif"),
        ("side 07.png", "top 07.png"),
        ("a_cam1_003.png", "a_cam2_003.png"),
        ("wt/lateral/f1.png", "wt/dorsal/f1.png"),
    ],
)
def test_views_pair_by_name(first, second):
    others = (
        "f10_transversal.png",
        "other/f1_transversal.png",
        "laptop.png",
        "outside.png",
        "a_cam12_003.png",
    )
    a, b, *rest = (Input.file(Path(name)) for name in (first, second, *others))
    pairs, problems = acquisitions([*rest, b, a])
    assert pairs == {a: b}
    assert list(problems) == rest[:2]


@pytest.mark.parametrize(
    "sheet", ["file,second view\nb.png,a.png\n", "file,acquisition,view\na.png,7,Dorsal\nb.png,7,side\n"]
)
def test_views_pair_by_the_sheet(tmp_path, sheet):
    for name, view in zip("ba", VIEWS, strict=True):
        vivoseg.write(vivoseg.Image(pixels("wild-type", view, 1)), tmp_path / f"{name}.png")
    (tmp_path / "sheet.csv").write_text(sheet)
    run = vivoseg.run_batch("measure-larvae", tmp_path, tmp_path / "out", samples=tmp_path / "sheet.csv")
    assert [(each.stem, each.error) for each in run.outcomes] == [("b", None)]
    table = pd.read_csv(tmp_path / "out/b_larvae.csv")
    assert table[["sagittal_eye_count", "transversal_eye_count"]].values.tolist() == [[1, 2]]


def test_a_view_without_its_partner_fails_alone(tmp_path, classifier):
    photograph(tmp_path / "raw", "a", "kita-hras", 20)
    photograph(tmp_path / "raw", "b", "kita-hras", 21, VIEWS[1:])
    run = vivoseg.run_batch("sort-larvae", tmp_path / "raw", tmp_path / "out", classifier=classifier)
    assert [each.error for each in run.failed] == ["Found no sagittal view for b_transversal."]
    assert pd.read_csv(run.summary).call.dropna().tolist() == ["kita-hras"]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_the_watcher_waits_for_whole_files_and_partners(tmp_path, classifier, suffix):
    photograph(tmp_path, "a", "kita-hras", 20, suffix=suffix)
    (camera := tmp_path / "camera").mkdir()
    watcher = watcher_for(vivoseg.sort_larvae, [camera], 10, classifier=classifier)

    def lines(now):
        return [*watcher.poll(now), *watcher.poll(now + 0.5)]

    shutil.copy(tmp_path / f"a_sagittal{suffix}", camera)
    assert lines(0) == []
    whole, second = (tmp_path / f"a_transversal{suffix}").read_bytes(), camera / f"a_transversal{suffix}"
    half = whole[: len(whole) // 2]
    for now, content in enumerate((b"", half, half.ljust(len(whole), b"\0")), 1):
        second.write_bytes(content)
        assert lines(now) == []
    second.unlink()
    assert lines(4) == []
    second.write_bytes(whole)
    (line,) = lines(5)
    assert (line["call"], line["files"]) == ("kita-hras", [f"a_sagittal{suffix}", second.name])
    assert lines(6) == []

    photograph(camera, "b", "wild-type", 20, VIEWS[:1])
    assert lines(7) == []
    assert [line["error"] for line in lines(18)] == ["Found no transversal view for b_sagittal."]


def test_watch_prints_only_json(tmp_path, classifier, capsys):
    photograph(tmp_path, "a", "wild-type", 22)
    command = [
        "sort-larvae",
        str(tmp_path),
        "--classifier",
        str(classifier),
        "--watch",
        "--stop-after",
        "0.1",
    ]
    assert main(command) == 0
    assert [json.loads(line)["call"] for line in capsys.readouterr().out.splitlines()] == ["wild-type"]
    assert main([*command, "--output", "x"]) == 2
