import json

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import vivoseg
from vivoseg.core.errors import InputError
from vivoseg.learning.classifier import Classifier
from vivoseg.learning.svm import Svm
from vivoseg.learning.tree import Tree
from vivoseg.validation.marrow import simulate_marrow

NAMES = np.array(["$a^", "b", "c"])


def clouds(count=90, seed=0, apart=6.0):
    random, classes = np.random.default_rng(seed), np.arange(count) % 3
    values = random.normal(size=(count, 2)) + apart * np.array([[0, 0], [1, 0], [0, 1]])[classes]
    columns = {"label": np.arange(count) + 1, "area_um2": values[:, 0], "mean_intensity": values[:, 1]}
    return pd.DataFrame(columns | {"class": NAMES[classes]})


def trained(folder, tables=None, **options):
    vivoseg.train_classifier(clouds() if tables is None else tables, **options).classifier.save(
        folder / "c.json"
    )
    return folder / "c.json"


@pytest.mark.parametrize("model", ["tree", "svm"])
def test_a_saved_classifier_calls_new_objects(model, tmp_path):
    result = vivoseg.train_classifier(clouds(), method=model)
    assert result.summary["accuracy"] > 0.95 and result.confusion.iloc[:, 1:].sum(axis=1).tolist() == [30] * 3
    for figure in filter(None, (result.matrix, result.tree)):
        figure.save(tmp_path / "figure.png")
    result.classifier.save(tmp_path / "c.json")
    new = clouds(seed=1)
    called = vivoseg.classify(new.iloc[:, ::-1], classifier=tmp_path / "c.json").classes
    assert (called["predicted_class"] == new["class"]).mean() > 0.95
    assert 0.8 < called["confidence"].median() < 1


def test_the_models_decide_as_scikit_learn_does():
    table, new = clouds(apart=2), clouds(seed=1, apart=2).iloc[:, 1:3].to_numpy()
    values, classes = table.iloc[:, 1:3].to_numpy(), np.arange(90) % 3
    tree = Tree.fit(values, classes, 3, 2)
    theirs = DecisionTreeClassifier(criterion="entropy", max_depth=2).fit(values, classes)
    assert (tree.probabilities(new).argmax(axis=1) == theirs.predict(new)).all()
    svm = Svm.fit(values, classes, 3, np.arange(90), 0)
    theirs = SVC(C=float(svm.cost), gamma=float(0.5 / svm.sigma**2), decision_function_shape="ovo")
    theirs.fit((values - svm.mean) / svm.scale, classes)
    np.testing.assert_allclose(
        svm.decisions(new), -theirs.decision_function((new - svm.mean) / svm.scale), atol=0.02
    )


def test_the_svm_s_confidence_is_about_its_accuracy(tmp_path):
    new = clouds(3000, seed=1, apart=2)
    called = vivoseg.classify(new, classifier=trained(tmp_path, clouds(240, apart=2), method="svm")).classes
    assert called["confidence"].mean() == pytest.approx(
        (called["predicted_class"] == new["class"]).mean(), abs=0.07
    )


def test_groups_are_kept_apart():
    """Each animal is easy to recognise, and says nothing about its class."""
    random, animal = np.random.default_rng(0), np.arange(60).repeat(5)
    table = pd.DataFrame(
        {"size": random.normal(size=60)[animal], "class": NAMES[animal % 2], "Animal": animal}
    )
    result = vivoseg.train_classifier(table)
    assert result.summary["accuracy"] < 0.7 and result.chosen["features"] == ["size"]
    assert result.held_out.groupby("group")["fold"].nunique().max() == 1
    assert result.held_out.groupby(["fold", "class"]).size().tolist() == [50] * 6
    alone = vivoseg.train_classifier(table.drop(columns="Animal"))
    assert alone.summary["accuracy"] > 0.95 and "no groups" in alone.notes[0]


def test_classes_and_groups_may_come_from_the_sheet():
    tables = [part.drop(columns="class") for seed in (0, 1) for _, part in clouds(seed=seed).groupby("class")]
    sheet = pd.DataFrame({"Genotype": [1, 2, 3, 1.0, 2, 3], "mouse": list("aaAbbb"), "age": range(6)})
    result = vivoseg.train_classifier(tables, samples=sheet, class_column="genotype", group="mouse")
    assert result.confusion["class"].tolist() == ["1", "2", "3"] and result.summary["folds"] == 2
    assert result.chosen["features"] == ["area_um2", "mean_intensity"]


def test_identifiers_and_positions_are_no_features():
    leaks = [
        "Unnamed: 0",
        "cell_id",
        "ObjectNumber",
        "centre_x_um",
        "XM",
        "Centroid.Y",
        "Slice",
        "bbox-0",
        "frame",
    ]
    leaks += ["voxels"]
    kept = ["region_x", "eye_count", "eye_to_centre_um", "bone_centre_um"]
    table = clouds().assign(
        **{name: np.arange(90) % 3 * 2.5 for name in leaks + kept}, serial=np.arange(90) + 7
    )
    assert vivoseg.train_classifier(table).chosen["features"] == ["area_um2", "mean_intensity", *kept]
    assert vivoseg.train_classifier(table, features="xm").chosen["features"] == ["XM"]


def test_unfit_examples_are_refused():
    slip = clouds().astype({"area_um2": object})
    slip.loc[4, "area_um2"] = "1O.2"
    for tables, message in (
        ([clouds().drop(columns="class")], "no column class"),
        ([clouds().assign(**{"class": "a"})], "two classes"),
        ([clouds(4)], "one example"),
        ([clouds().assign(animal="m1")], "two or more"),
        ([slip], "'1O.2' in row 5"),
        ([clouds(), clouds().rename(columns={"area_um2": "area_px2"})], "area_px2"),
    ):
        with pytest.raises(InputError, match=message):
            vivoseg.train_classifier(tables)


def test_other_units_blanks_and_strange_values(tmp_path):
    path = trained(tmp_path)
    with pytest.raises(InputError, match="area_px2, but the classifier has area_um2"):
        vivoseg.classify(clouds().rename(columns={"area_um2": "area_px2"}), classifier=path)
    with pytest.raises(InputError, match="2D or in 3D"):
        vivoseg.classify(clouds().rename(columns={"area_um2": "volume_um3"}), classifier=path)
    with pytest.raises(InputError, match="lacks area_um2"):
        vivoseg.classify(clouds().drop(columns="area_um2"), classifier=path)
    blank = clouds().assign(area_um2=np.nan, mean_intensity=np.nan)
    assert vivoseg.classify(blank, classifier=path).summary["objects_unsure"] == 90
    assert vivoseg.classify(clouds(), classifier=path, min_confidence=1).summary["objects_unsure"] == 90
    assert "mean_intensity" in vivoseg.classify(clouds().assign(mean_intensity=4e3), classifier=path).notes[0]
    assert vivoseg.classify(clouds()[:0], classifier=path).classes.empty


def test_damaged_and_newer_files_are_refused(tmp_path):
    path = trained(tmp_path)
    good = json.loads(path.read_text())
    looping = good["parameters"] | {"below": [0] * len(good["parameters"]["below"])}
    for text in (path.read_text()[:-20], "[]", "", json.dumps(good | {"parameters": looping})):
        path.write_text(text)
        with pytest.raises(InputError, match="not a whole classifier"):
            Classifier.load(path)
    path.write_text(json.dumps(good | {"version": 2}))
    with pytest.raises(InputError, match="version 2"):
        Classifier.load(path)


def test_from_clicks_to_a_class_map(tmp_path):
    marrows = [simulate_marrow((20, 150, 150), seed=seed, cells=24, debris=12) for seed in range(4)]
    tables = [vivoseg.measure_objects(m.image, labels=m.labels, channel=1).features for m in marrows]

    def clicks(marrow):
        for label, name in zip(marrow.objects["label"], marrow.objects["class"], strict=True):
            z, y, x = np.argwhere(np.asarray(marrow.labels) == label)[0]
            yield vivoseg.Roi("points", ([[x, y]],), name, slice=z)

    *seen, unseen = marrows
    path = trained(
        tmp_path, tables[:3], points=[list(clicks(m)) for m in seen], labels=[m.labels for m in seen]
    )
    result = vivoseg.classify(tables[3], classifier=path, labels=unseen.labels)
    assert (result.classes["predicted_class"] == unseen.objects["class"]).mean() >= 0.9
    expected = np.append(0, result.classes["class_number"])[np.asarray(unseen.labels)]
    np.testing.assert_array_equal(result.class_map, expected)
    result.class_picture.save(tmp_path / "map.png")
    with pytest.raises(InputError, match="does not describe"):
        vivoseg.classify(tables[3], classifier=path, labels=seen[0].labels)


def test_genotypes_that_differ_in_case_stay_apart():
    result = vivoseg.train_classifier(clouds().assign(**{"class": ["AA", "Aa ", "aa"] * 30}))
    assert result.confusion["class"].tolist() == ["AA", "Aa", "aa"] and "AA and Aa" in result.notes[0]
