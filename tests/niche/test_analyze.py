import zipfile

import numpy as np
import pandas as pd
import pytest

import vivoseg
from vivoseg.core.errors import InputError, UsageError
from vivoseg.validation.marrow import simulate_marrow

CHANNELS = {"cells": 1, "osteoblast": 2, "bone": 3, "vessel": 4, "draws": 99}


@pytest.fixture(scope="module")
def marrows():
    return [simulate_marrow((20, 128, 128), seed=seed, cells=12, debris=8) for seed in range(4)]


def true_rows(marrow, table):
    found = table[["centre_z_um", "centre_y_um", "centre_x_um"]].to_numpy()
    apart = np.linalg.norm(found[:, None] - marrow.objects[["z_um", "y_um", "x_um"]].to_numpy(), axis=2)
    return marrow.objects.iloc[apart.argmin(axis=1)].reset_index(drop=True)


def test_from_channels_to_distances(marrows, tmp_path):
    *seen, unseen = marrows
    examples = [vivoseg.analyze_niche(m.image, cells=1, bone=3, draws=19).objects for m in seen]
    labelled = [
        table.assign(kind=true_rows(m, table)["class"]) for m, table in zip(seen, examples, strict=True)
    ]
    vivoseg.train_classifier(labelled, class_column="kind").classifier.save(path := tmp_path / "dye.json")

    result = vivoseg.analyze_niche(unseen.image, classifier=path, **CHANNELS)
    truth = true_rows(unseen, result.distances)
    assert abs(len(truth) - 12) <= 1 and (truth["class"] == "debris").sum() <= 1
    for column in ("bone_centre_um", "vessel_centre_um", "bone_edge_um", "vessel_edge_um"):
        assert (result.distances[column] - truth[column]).abs().median() <= 2
    result.overlay.save(tmp_path / "overlay.png")

    result.segmentations.save(tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        cells, bone = (
            vivoseg.read(archive.extract(f"{part}/marrow.tif", tmp_path)) for part in ("cells", "bone")
        )
    again = vivoseg.niche_distances(cells, bone=bone, classes=result.objects, draws=19).distances
    pd.testing.assert_series_equal(again["bone_edge_um"], result.distances["bone_edge_um"], atol=1e-3)

    with pytest.raises(InputError, match="debris, protrusion, round"):
        vivoseg.analyze_niche(unseen.image, classifier=path, leave_out="junk", **CHANNELS)


def test_other_components_and_the_size_rule(marrows):
    result = vivoseg.analyze_niche(marrows[0].image, cells=1, others="nerve = 4", min_diameter=50, draws=19)
    assert "nerve_edge_um" in result.distances and "No cells were found." in result.notes
    assert result.summary["debris_left_out"] == len(result.objects) > 0


def test_a_wrong_mapping_is_refused(marrows):
    for options, error, message in (
        ({}, UsageError, "at least one component"),
        ({"bone": 1}, UsageError, "of their own"),
        ({"others": "nerve"}, UsageError, "nerve=5"),
        ({"bone": 5}, InputError, "no channel 5"),
    ):
        with pytest.raises(error, match=message):
            vivoseg.analyze_niche(marrows[0].image, cells=1, **options)


def test_channels_go_by_name_only_where_that_is_clear(marrows):
    image = marrows[0].image
    named = image.replace(channel_names=("Cells", "gfp", "Bone", "rfp"))
    result = vivoseg.analyze_niche(named, draws=19).distances
    pd.testing.assert_frame_equal(result, vivoseg.analyze_niche(image, cells=1, bone=3, draws=19).distances)
    for unclear in (
        [image.replace(channel_names=None)],
        [image.replace(channel_names=("cells", "dye", "bone", "vessel"))],
        [image, named],
    ):
        with pytest.raises(UsageError, match="which channel is which"):
            vivoseg.analyze_niche(unclear)
