"""Larvae: the real sets in VIVOSEG_TEST_DATA, and simulated phenotypes beside the paper's steps.

Name the parts to run: capillary, wells, classes, simulated. The real sets are also scored by halves, of
every other group; docs/larva.md says how each was used. Seeds below 1000 served for development.
"""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
from skimage.draw import polygon2mask

import vivoseg
from larva_paper import PUBLISHED, paper_errors, paper_steps
from timing import header, row
from vivoseg.larva.features import view_of
from vivoseg.validation.larvae import PHENOTYPES, VIEWS, simulate_view

DATA = Path(os.environ.get("VIVOSEG_TEST_DATA", "."))
WELLS = DATA / "larvae-wells-outlines"


def halves(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    developed = table["group"].isin(sorted(set(pd.read_csv(WELLS / "larvae.csv")["group"]))[::2])
    return {"first half": table[developed], "second half": table[~developed], "all": table}


def changed(picture: PIL.Image.Image, is_mask: bool) -> Iterator[tuple[str, PIL.Image.Image]]:
    yield "as it is", picture
    yield "mirrored", picture.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT)
    yield "half size", picture.reduce(2)
    yield "double size", picture.resize((2048, 400))
    yield "dimmed to 30%", picture if is_mask else picture.point(lambda value: 0.3 * value)
    for angle, fill in ((90, 0), (7, 0), (30, 0), (45, 200), (137, 255), (200, 200), (290, 0)):
        colour = 0 if is_mask else (fill,) * 3
        turned = picture.rotate(angle, PIL.Image.Resampling.BILINEAR, expand=True, fillcolor=colour)
        yield f"turned by {angle}°, corners at {fill}", turned


def capillary() -> None:
    folder = DATA / "larva-capillary-vast"
    outlines = json.loads((folder / "larva_A02_outlines.json").read_text())
    masks = [
        polygon2mask((200, 1024), np.column_stack([outlines[name]["y"], outlines[name]["x"]]))
        for name in ("contourDV_net", "eye1DV_net", "eye2DV_net")
    ]
    truths = changed(PIL.Image.fromarray(np.dstack(masks) * np.uint8(255)), True)
    header("Image", "Larvae", "Body Dice", "Eyes hit", "Eye area over the outline's")
    pictures = changed(PIL.Image.open(folder / "larva_A02.png"), False)
    for (name, picture), (_, truth) in zip(pictures, truths, strict=True):
        image = vivoseg.Image(np.asarray(picture), "YXC")
        body, *eyes = np.moveaxis(np.asarray(truth) > 127, -1, 0)
        result = vivoseg.measure_larvae(image)
        found = np.asarray(result.labels) > 0
        centres = [
            tuple(larva.level.places[:, eye.row, eye.column].round().astype(int))
            for larva in view_of(image, False).larvae
            for eye in larva.eyes.found
        ]
        hit = sum(any(eye[centre] for centre in centres) for eye in eyes)
        area = result.larvae["eye_area_px2"].mean() / (np.sum(eyes) / 2)
        row(name, len(result.larvae), 2 * (found & body).sum() / (found.sum() + body.sum()), hit, area)


def wells() -> None:
    """A find matches the outline that holds over half of it, if it fills a fifth of that loose outline."""
    listed, counts = pd.read_csv(WELLS / "larvae.csv"), []
    for (name, group), larvae in listed.groupby(["image", "group"]):
        labels = np.asarray(vivoseg.measure_larvae(vivoseg.read(WELLS / "images" / name)).labels)
        truth = np.asarray(PIL.Image.open(WELLS / "masks" / f"{Path(name).stem}.png"))
        shared = np.zeros((labels.max() + 1, truth.max() + 1))
        np.add.at(shared, (labels, truth), 1)
        apart = set(larvae["id"][larvae["overlap_fraction"] == 0])
        crowded = list(set(larvae["id"]) - apart)
        matched, wrong = set(), 0
        for own in shared[1:]:
            best = int(own[1:].argmax()) + 1
            if best in apart - matched and own[best] > max(own.sum() / 2, shared[:, best].sum() / 5):
                matched.add(best)
            elif own[crowded].sum() <= own.sum() / 2:
                wrong += 1
        counts.append({"group": group, "apart": len(apart), "matched": len(matched), "wrong": wrong})
    header("Wells", "Larvae that overlap no other", "Recall", "Precision")
    for name, part in halves(pd.DataFrame(counts)).items():
        apart_count, hits, wrong = part[["apart", "matched", "wrong"]].sum()
        row(name, apart_count, hits / apart_count, hits / (hits + wrong))


def classes() -> None:
    """A crop in which no larva is found counts as an error."""
    listed = pd.read_csv(DATA / "larvae-two-class" / "labels.csv").rename(columns={"label_model": "class"})
    images = [vivoseg.read(DATA / "larvae-two-class" / file) for file in listed["file"]]
    header("Two classes", "Crops", "Without a larva", "Accuracy, mean of 3 dealings of the folds", "Lowest")
    tables = [vivoseg.measure_larvae(image, single=True).larvae for image in images]
    for name, part in halves(listed).items():
        own, scores = [tables[at] for at in part.index], []
        for seed in range(3):
            calls = vivoseg.train_classifier(own, samples=part, method="svm", seed=seed).held_out
            scores.append((calls["class"] == calls["predicted_class"]).sum() / len(part))
        row(name, len(part), sum(table.empty for table in own), np.mean(scores), min(scores))


def simulated(first_seed: int, count: int, with_paper: bool) -> None:
    tables, plain = {}, {}
    for phenotype in PHENOTYPES:
        seeds = range(first_seed, first_seed + count)
        pairs = [[simulate_view(phenotype, view, seed).image for view in VIEWS] for seed in seeds]
        measured = [vivoseg.measure_larvae(side, second_view=top).larvae for side, top in pairs]
        tables[phenotype] = pd.concat(measured).assign(**{"class": phenotype})
        plain[phenotype] = [[*map(paper_steps, pair)] for pair in pairs if with_paper]

    def errors(names: tuple[str, ...], features: str | None = None) -> int:
        table = pd.concat([tables[name] for name in names])
        calls = vivoseg.train_classifier(table, method="svm", features=features).held_out
        return count * len(names) - int((calls["class"] == calls["predicted_class"]).sum())

    header(
        "Wild type against", "Published", "Errors: paper's steps", "Its feature on our outline", "Ours", "Of"
    )
    for variant, published in PUBLISHED.items():
        by_eye, pair = variant == "rx3", ("wild-type", variant)
        theirs = paper_errors(plain["wild-type"], plain[variant], by_eye) if with_paper else ""
        feature = "eye_distance_px" if by_eye else "head_histogram_difference"
        row(variant, published, theirs, errors(pair, feature), errors(pair), 2 * count)
    row("all four at once", "", "", "", errors(PHENOTYPES), 4 * count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["capillary", "wells", "classes", "simulated"])
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--larvae", type=int, default=160, help="of each phenotype")
    parser.add_argument("--without-paper", action="store_true")
    given = parser.parse_args()
    for part in (capillary, wells, classes):
        if part.__name__ in given.parts:
            part()
    if "simulated" in given.parts:
        simulated(given.first_seed, given.larvae, not given.without_paper)
