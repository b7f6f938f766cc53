import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

import vivoseg
from vivoseg.core.errors import InputError, UsageError

SHAPE = (10, 28, 28)
Z, Y, X = np.indices(SHAPE)
BONE, VESSEL = X < 4, np.hypot(Y - 14, X - 18) < 3


def image(values, spacing=(2, 1, 1), unit="um"):
    return vivoseg.Image(values, spacing=spacing, unit=unit)


def ball(centre, radius=2.6):
    return np.sqrt((2 * (Z - centre[0])) ** 2 + (Y - centre[1]) ** 2 + (X - centre[2]) ** 2) < radius


def random_cell(random, may_overlap=0.0):
    """Anywhere in the marrow, and so at times cut by the stack's faces."""
    while True:
        cell = ball(random.uniform(-1, SHAPE))
        if cell.any() and (BONE | VESSEL)[cell].mean() <= may_overlap:
            return image(cell)


def run(cells, **options):
    components = {"bone": [image(BONE)] * len(cells), "vessel": [image(VESSEL)] * len(cells)}
    return vivoseg.niche_distances(cells, **components | options)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 0.5, 0.5)])
def test_distances_between_balls_are_within_a_voxel(spacing):
    random = np.random.default_rng(0)
    grid = np.stack(np.indices(tuple(int(44 / step) for step in spacing)), axis=-1) * spacing
    target = np.linalg.norm(grid - 22.3, axis=-1) <= 7
    for _ in range(8):
        direction, apart = random.normal(size=3), random.uniform(11.5, 17)
        cell = np.linalg.norm(grid - 22.3 - apart * direction / np.linalg.norm(direction), axis=-1) <= 4
        found = vivoseg.niche_distances(
            image(cell, spacing), others=image(target, spacing), other_names="nerve", draws=19
        )
        assert found.distances["nerve_edge_um"][0] == pytest.approx(apart - 11, abs=max(spacing))
        assert found.distances["nerve_centre_um"][0] == pytest.approx(apart - 7, abs=max(spacing))


def test_gaps_flags_debris_and_units():
    labels = np.zeros(SHAPE, np.uint8)
    labels[4:6, 10:12, 4:6], labels[4:6, 10:12, 9:11], labels[4:6, 1:3, 9:11], labels[5, 20, 8] = 1, 2, 3, 4
    classes = pd.DataFrame({"Label": [1, 2, 3, 4], "Class": ["round", "round", None, "Debris."]})
    classes["predicted_class"] = ["debris", "round", "round", "round"]
    cells = image(labels, (0.002, 0.001, 0.001), "mm")
    result = run([cells], classes=classes, osteoblast=image(0 * labels))
    table = result.distances
    assert table["bone_edge_um"].tolist() == [0, 5, 5] and table["bone_centre_um"].tolist() == [1.5, 6.5, 6.5]
    assert table["bone_may_be_outside"].tolist() == [False, False, True]
    assert table["osteoblast_edge_um"].isna().all() and table["osteoblast_may_be_outside"].all()
    assert result.summary["debris_left_out"] == 1 and "no osteoblast" in result.notes[0]
    flat = vivoseg.niche_distances(labels[4], bone=BONE[4]).distances
    assert flat["bone_edge_px"].tolist() == [0, 5, 5] and flat["bone_may_be_outside"].sum() == 1


@pytest.mark.parametrize(("measure", "may_overlap"), [("edge", 0), ("edge", 0.3), ("centre", 0)])
def test_p_values_are_uniform_for_cells_placed_at_random(measure, may_overlap):
    random = np.random.default_rng(1)
    cells = [random_cell(random, may_overlap) for _ in range(450)]
    sheet = pd.DataFrame({"animal": np.arange(450) // 3})
    animals = run(cells, samples=sheet, measure=measure, draws=199).animals
    for _, rows in animals.groupby("component"):
        assert stats.kstest(rows["p_closer"][:-1], "uniform").pvalue > 0.01
        assert (rows["p_value"][:-1] <= 0.05).mean() < 0.1
        assert rows["p_value"].iloc[-1] > 0.01


def test_single_cells_near_bone_show_only_when_pooled(tmp_path):
    random = np.random.default_rng(0)
    cells = [image(ball((random.uniform(2, 7), random.uniform(4, 24), 8))) for _ in range(12)]
    sheet = pd.DataFrame({"Mouse": ["m1"] * 6 + ["M2", "M2 "] * 3 + ["m3"]})
    result = run([*cells, image(0 * X)], samples=sheet, animal="mouse")
    bone = result.animals.query("component == 'bone'")
    assert bone["animal"].tolist() == ["m1", "M2", "m3", "(all)"] and bone["cells"].tolist() == [6, 6, 0, 12]
    assert bone["p_closer"].max() < 0.01 < 0.05 < run(cells[:1]).summary["bone_p_value"]
    result.plot.save(tmp_path / "plot.png")
    pd.testing.assert_frame_equal(run(cells).animals, run(cells).animals)


def test_random_cells_keep_to_the_marrow_space():
    cell, roof = ball((7, 14, 9)), Z == 4
    assert run([image(cell)], marrow=image(X < 13)).distances["bone_random_um"][0] < 3
    below = vivoseg.niche_distances(image(cell), bone=image(roof), others=image(Z == 0))
    assert below.distances["other_random_um"][0] >= 8
    within = run([image(ndimage.binary_erosion(VESSEL))])
    assert not within.distances["in_test"][0] and np.isnan(within.summary["bone_p_value"])


def test_unfit_inputs_are_refused():
    cells = [image(ball((5, 14, 9)))] * 2
    with pytest.raises(UsageError, match="at least one component"):
        vivoseg.niche_distances(cells)
    for options, message in (
        ({"samples": pd.DataFrame({"animal": ["a", None]})}, "no animal for"),
        ({"samples": pd.DataFrame({"group": ["a", "b"]})}, "no column of animals"),
        ({"bone": [image(BONE[1:])] * 2}, "9 x 28 x 28"),
        ({"bone": [image(X + 1)] * 2}, "no mask"),
    ):
        with pytest.raises(InputError, match=message):
            run(cells, **options)
    with pytest.raises(InputError, match="voxel_size"):
        run([cells[0], cells[0].replace(unit=None)])
