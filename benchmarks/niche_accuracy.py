"""Classes, distances and p-values on simulated marrows, for docs/niche.md and docs/classifiers.md.

Classifiers learn from six stacks, and are scored on six others. `--seed N` moves all of them.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import vivoseg
from timing import header, row
from vivoseg.validation.marrow import DYE_CLASSES, VESSEL_CLASSES, Marrow, simulate_marrow

COMPONENTS = {"osteoblast": 2, "bone": 3, "vessel": 4}
CHANNELS = {"cells": 1} | COMPONENTS
CENTRE = ["centre_z_um", "centre_y_um", "centre_x_um"]
DISTANCES = [f"{name}_{kind}_um" for name in COMPONENTS for kind in ("edge", "centre")]


def most_overlapped(labels: vivoseg.Image, truth: vivoseg.Image) -> pd.Series:
    """For each label, the commonest true value under it other than 0; 0 if there is none."""
    found, true = np.asarray(labels), np.asarray(truth)
    counts = pd.crosstab(found[found > 0], true[found > 0])
    counts[0] = 0.5
    return counts.idxmax(axis=1)


def dye_objects(marrow: Marrow, labels: vivoseg.Image) -> pd.DataFrame:
    """What lh-seg finds where there is nothing counts as debris."""
    table = vivoseg.measure_objects(marrow.image, labels=labels, channel=1).features
    true = table["label"].map(most_overlapped(labels, marrow.labels))
    return table.assign(**{"class": true.map(marrow.objects.set_index("label")["class"]).fillna("debris")})


def vessel_segments(marrow: Marrow, found: object, paper_s: bool) -> pd.DataFrame:
    """Segments that lie on no vessel have no class, and are not scored."""
    cut = {"labels": found.segments, "foreground": found.labels} if paper_s else {"labels": found.labels}
    result = vivoseg.measure_objects(
        marrow.image,
        channel=4,
        pieces="slices" if paper_s else "tiles",
        region=~np.asarray(marrow.bone),
        **cut,
    )
    true = result.features["label"].map(most_overlapped(result.numbered, marrow.vessel_classes))
    return result.features.assign(**{"class": true.map(dict(enumerate(VESSEL_CLASSES, 1)))})[true > 0]


def score(title: str, tables: list[pd.DataFrame], model: str, names: tuple[str, ...], path: Path) -> None:
    trained = vivoseg.train_classifier(tables[:6], method=model)
    trained.classifier.save(path)
    called = vivoseg.classify(pd.concat(tables[6:]), classifier=path).classes
    right = called["predicted_class"] == called["class"]
    each = ", ".join(f"{name} {right[called['class'] == name].mean():.2f}" for name in names)
    row(title, model, len(called), trained.summary["accuracy"], float(right.mean()), each)


def errors_against(truth: pd.DataFrame, centres: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Each cell's distances, less those of the true object whose centre is within 4 µm of its own."""
    apart = np.linalg.norm(cells[CENTRE].to_numpy()[:, None] - centres.to_numpy(), axis=2)
    errors = cells[DISTANCES] - truth[DISTANCES].to_numpy()[apart.argmin(axis=1)]
    return errors[apart.min(axis=1) < 4]


def distance_errors(marrows: list[Marrow], classifier: Path) -> None:
    """The simulator's table runs between voxel centres, so its edge distances are up to a voxel longer."""
    errors = defaultdict(list)
    for marrow in marrows:
        masks = {name: getattr(marrow, name) for name in COMPONENTS}
        exact = vivoseg.niche_distances(marrow.labels, draws=19, **masks).distances
        found = vivoseg.analyze_niche(marrow.image, classifier=classifier, draws=19, **CHANNELS).distances
        for title, truth, cells in (
            ("True masks against the simulator's table", marrow.objects, exact),
            ("The image against true masks", exact, found),
            ("The image against the simulator's table", marrow.objects, found),
        ):
            errors[title].append(errors_against(truth, exact[CENTRE], cells))
    header("Comparison", "Distance", "Cells", "Median error, µm", "Largest, µm", "Within one voxel (2 µm)")
    for title, parts in errors.items():
        for column, error in pd.concat(parts).abs().items():
            row(title, column, len(error), float(error.median()), float(error.max()), (error <= 2.001).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    first = parser.parse_args().seed
    marrows = [simulate_marrow(seed=first + number) for number in range(12)]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "classifier.json")
        header("Objects", "Model", "Unseen objects", "Cross-validated", "Unseen stacks", "By class")
        vessels: dict[str, list[pd.DataFrame]] = {"Vessels, lh-seg's segments": [], "Vessels, tiles": []}
        dye = []
        for marrow in marrows:
            found = vivoseg.lh_seg(marrow.image, channel=4, preset="vessel", automatic=True, segments=True)
            for tables, paper_s in zip(vessels.values(), (True, False), strict=True):
                tables.append(vessel_segments(marrow, found, paper_s))
            found = vivoseg.lh_seg(marrow.image, channel=1, preset="hsc", automatic=True)
            dye.append(dye_objects(marrow, found.labels))
        for model in ("svm", "tree"):
            for title, tables in vessels.items():
                score(title, tables, model, VESSEL_CLASSES, path)
            score("Dye objects", dye, model, DYE_CLASSES, path)

        distance_errors(marrows[6:], path)
    false_alarms(marrows[0], first)


def false_alarms(marrow: Marrow, seed: int, animals: int = 400) -> None:
    """Animals of one stack, with three balls dropped at random into its marrow space."""
    random = np.random.default_rng(seed)
    masks = {name: np.asarray(getattr(marrow, name))[::2, ::4, ::4] for name in COMPONENTS}
    grid = np.stack(np.indices(masks["bone"].shape), axis=-1) * 4.0

    def stack() -> vivoseg.Image:
        labels = np.zeros(grid.shape[:3], np.uint8)
        while labels.max() < 3:
            ball = np.square(grid - random.uniform(0, grid[-1, -1, -1])).sum(axis=-1) < 36
            if not (masks["bone"] | masks["vessel"] | (labels > 0))[ball].any():
                labels[ball] = labels.max() + 1
        return vivoseg.Image(labels, spacing=(4, 4, 4), unit="um")

    result = vivoseg.niche_distances(
        [stack() for _ in range(animals)],
        samples=pd.DataFrame({"animal": range(animals)}),
        **{name: [mask] * animals for name, mask in masks.items()},
    )
    header("Component", "Random animals", "With p ≤ 0.05", "With p ≤ 0.2")
    for name, rows in result.animals.groupby("component"):
        p_values = rows["p_value"][:animals]
        row(name, animals, float((p_values <= 0.05).mean()), float((p_values <= 0.2).mean()))


if __name__ == "__main__":
    main()
