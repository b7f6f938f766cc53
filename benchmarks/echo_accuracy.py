"""The accuracy of ejection-fraction, on simulated hearts and on the videos in VIVOSEG_TEST_DATA.

python benchmarks/echo_accuracy.py exact drift tracking zebrafish
python benchmarks/echo_accuracy.py camus --model camus.vivoseg     first trains two models, side by side
python benchmarks/echo_accuracy.py baselines
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import vivoseg
from timing import header, row
from vivoseg.core.roi import Roi
from vivoseg.echo.shapes import outline_of
from vivoseg.io.roi_shapes import oval
from vivoseg.validation.ventricle import Heart, beating

DATA = Path(os.environ.get("VIVOSEG_TEST_DATA", "."))


def dice(first: object, second: object) -> float:
    a, b = np.asarray(first), np.asarray(second)
    return float(2 * (a & b).sum() / (a.sum() + b.sum()))


def drawn(mask: np.ndarray) -> list[Roi]:
    return [Roi("area", (outline_of(mask)[0],))]


def exact(_: argparse.Namespace) -> None:
    header("Pixels (mm)", "Cases", "Largest EF error (points)", "Largest rate error (%)")
    random = np.random.default_rng(0)
    for spacing in ((0.0234, 0.0234), (0.012, 0.024), (0.01, 0.01)):
        errors = []
        for angle in range(0, 180, 15):
            ef, rate, phase = random.uniform((20, 60, 0), (75, 240, 1))
            shape = (int(3.5 * 123 * 60 / rate), *(int(2 / step) for step in spacing))
            phantom = beating(Heart(ef, rate, angle, phase=phase), shape, spacing, None)
            found = vivoseg.ejection_fraction(phantom.image, masks=phantom.mask).summary
            errors.append((found["ef_percent"] - ef, 100 * (found["heart_rate_bpm"] / rate - 1)))
        row(spacing, len(errors), *np.abs(errors).max(axis=0).tolist())


def drift(_: argparse.Namespace) -> None:
    header("True EF", "Tracked EF", "First beat", "Last beat", "Dice, first beat", "Dice, tenth beat")
    for seed, ef in enumerate((35.0, 50.0, 65.0)):
        phantom = beating(Heart(ef, 148, 50 * seed), (510, 128, 128), (0.0234, 0.0234), seed=seed)
        truth = np.asarray(phantom.mask)
        found = vivoseg.ejection_fraction(phantom.image, outline=drawn(truth[0]))
        beats, mask = found.beats["ef_percent"].tolist(), found.mask.volume
        overlap = dice(mask[:50], truth[:50]), dice(mask[450:500], truth[450:500])
        row(ef, found.summary["ef_percent"], beats[0], beats[-1], *overlap)


def tracking(_: argparse.Namespace) -> None:
    header("Video", "Dice, last frame", "Lowest Dice", "Tracked EF", "EF of the masks")
    stem = "camus-sequence/patient0001_{}_half_sequence{}.nii.gz"
    pairs = {view: (stem.format(view, ""), stem.format(view, "_gt")) for view in ("4CH", "2CH")}
    for name, files in (
        pairs | {"mouse": ("mouse-echo-clip/echo.tif", "mouse-echo-clip/mask_model.tif")}
    ).items():
        video, labels = (vivoseg.read(DATA / file) for file in files)
        truth = np.asarray(labels) == 1
        found = vivoseg.ejection_fraction(video, outline=drawn(truth[0]))
        overlap = [dice(*both) for both in zip(np.asarray(found.mask), truth, strict=True)]
        expected = vivoseg.ejection_fraction(video, masks=truth).summary["ef_percent"]
        row(name, overlap[-1], min(overlap), found.summary["ef_percent"], expected)


def zebrafish(_: argparse.Namespace) -> None:
    header("Outline on frame", "Rate (Hz)", "Source's (Hz)", "Beats", "Area change (%)")
    video = vivoseg.read(DATA / "zebrafish-heart-pyheart4fish/fish_1.gif")
    for frame, box in ((1, (290, 130, 372, 207)), (3, (284, 126, 378, 210))):
        found = vivoseg.ejection_fraction(
            video, outline=[Roi("area", (oval(*box),), frame=frame - 1)], fps=9.6
        ).summary
        row(
            frame, found["heart_rate_bpm"] / 60, 1.43, found["beats"], found["fractional_area_change_percent"]
        )


def patients(split: str) -> list[tuple[pd.Series, vivoseg.Image, vivoseg.Image]]:
    """Each patient's row, with end-diastole and end-systole as a video, and its cavity."""
    folder, found = DATA / "camus-4ch-frames", []
    for _, case in pd.read_csv(folder / "cases.csv").query("split == @split").iterrows():
        images, labels = (
            np.array(
                [vivoseg.read(folder / kind / f"{case.patient}_4CH_{phase}.png") for phase in ("ED", "ES")]
            )
            for kind in ("images", "masks")
        )
        video = vivoseg.Image(images, "TYX", (case.pixel_mm,) * 2, "mm", name=case.patient)
        found.append((case, video, video.like(labels == 1)))
    return found


def train_on_one_core(path: Path, seed: int, minutes: float) -> None:
    if not path.exists():
        _, videos, masks = zip(*patients("train"), strict=True)
        with vivoseg.limited(threads=1):
            training = vivoseg.train(videos, masks=masks, minutes=minutes, seed=seed)
        training.model.save(path)
        training.history.to_csv(path.with_suffix(".csv"))


def camus(options: argparse.Namespace) -> None:
    paths = [options.model.with_stem(f"{options.model.stem}{seed}") for seed in (1, 2)]
    with ProcessPoolExecutor(len(paths), get_context("spawn")) as pool:
        list(pool.map(train_on_one_core, paths, (1, 2), [options.minutes] * 2))
    header("Models", "Against", "Measured", "Dice", "Mean error", "Largest", "Bias", "Relative error (%)")
    for name, models in {"Seed 1": paths[:1], "Seed 2": paths[1:], "Both": paths}.items():
        rows = []
        for case, video, truth in patients("valid"):
            found = vivoseg.ejection_fraction(video, model=models)
            expert = vivoseg.ejection_fraction(video, masks=truth).summary["ef_percent"]
            overlap = np.mean(
                [dice(*both) for both in zip(np.asarray(found.mask), np.asarray(truth), strict=True)]
            )
            rows.append((overlap, found.summary["ef_percent"], expert, case.ef_reference_percent))
        table = pd.DataFrame(rows, columns=["dice", "ours", "expert masks", "reference EF"], dtype=float)
        for against in table.columns[2:]:
            error = table["ours"] - table[against]
            sizes = (
                error.abs().mean(),
                error.abs().max(),
                error.mean(),
                100 * (error / table[against]).abs().mean(),
            )
            row(name, against, f"{error.count()} of {len(table)}", f"{table['dice'].mean():.4f}", *sizes)


def baselines(options: argparse.Namespace) -> None:
    from vivoseg.echo.baselines import clustering_classes, dino_classes

    header("Baseline", "Frames", "Mean Dice of the best cluster")
    cases = patients("valid")[: options.patients]
    for method in (dino_classes, clustering_classes):
        scores = []
        for _, video, truth in cases:
            for labels, mask in zip(map(method, np.asarray(video)), np.asarray(truth), strict=True):
                scores.append(max(dice(labels == value, mask) for value in np.unique(labels)))
        row(method.__name__, len(scores), float(np.mean(scores)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exact, drift, tracking, zebrafish, camus, baselines)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--model", type=Path, default=Path("camus.vivoseg"))
    parser.add_argument("--minutes", type=float, default=25)
    parser.add_argument("--patients", type=int, default=50, help="How many the baselines are run on.")
    given = parser.parse_args()
    for name in given.parts:
        parts[name](given)
