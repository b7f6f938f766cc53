"""Lung and vessel accuracy, and what each post-processing step adds.

python benchmarks/lung_accuracy.py                   the default method
python benchmarks/lung_accuracy.py MODEL.vivoseg     a 3D U-Net, which is trained first if that file is absent
"""

import os
import sys
from pathlib import Path

import numpy as np

import vivoseg
from timing import header, row
from vivoseg.engines.components import Components
from vivoseg.validation.shape_scores import centreline_dice

KINDS = ("chest", "chest-contrast")
# The methods were developed on seeds 1 and 2, and the network learns from 11 to 16.
SEEDS = (101, 102, 103)
STEPS: dict[str, dict[str, object]] = {
    "none": {},
    "CRF": {"crf": True},
    "bridge 5 mm": {"bridge": 5},
    "connect 2 mm": {"connect": 2},
    "prune 3 mm": {"prune_length": 3},
    "keep the 4 largest": {"keep_largest": 4},
    "connect, keep 4": {"connect": 2, "keep_largest": 4},
    "all": {"crf": True, "bridge": 5, "connect": 2, "prune_length": 3, "keep_largest": 4},
}
CONDITIONS: dict[str, dict[str, object]] = {
    "larger chest": {"shape": (200, 256, 352)},
    "smaller chest": {"shape": (96, 144, 192)},
    "twice the noise": {"cnr": 12.5},
    "2 mm slices": {"shape": (72, 192, 256), "spacing": (2, 0.75, 0.75), "blur": (0.9, 0.45, 0.45)},
}
REAL = {
    "lung-ct-elastix": ("3DCT_lung.mha", "3DCT_lung_baseline_mask.mha"),
    "lung-ct-cip": ("ct-64.nrrd", "wholeLung-64.nrrd"),
}


def dice(found: np.ndarray, true: np.ndarray) -> float:
    return float(2 * np.count_nonzero(found & true) / (np.count_nonzero(found) + np.count_nonzero(true)))


def real_lungs(folder: Path) -> None:
    header("Scan", "Lung Dice")
    for name, files in REAL.items():
        scan, reference = (vivoseg.read(folder / name / file) for file in files)
        row(name, dice(np.asarray(vivoseg.segment_lungs(scan).lungs) > 0, np.asarray(reference) > 0))


def conditions() -> None:
    header("Plain phantom", "Dice", "Centreline Dice")
    for name, options in CONDITIONS.items():
        phantom = vivoseg.make_phantom(kind="chest", seed=SEEDS[0], **options)
        mask, true = np.asarray(vivoseg.segment_lung_vessels(phantom.image).mask), np.asarray(phantom.mask)
        row(name, dice(mask, true), centreline_dice(mask, true, phantom.image.spacing))


def train(path: Path) -> None:
    phantoms = [vivoseg.make_phantom(kind=KINDS[n % 2], shape=(96, 144, 192), seed=n) for n in range(11, 17)]
    trained = vivoseg.train(
        [phantom.image for phantom in phantoms],
        masks=[phantom.mask for phantom in phantoms],
        airways=[phantom.image.like(np.asarray(phantom.labels) == 4) for phantom in phantoms],
        preset="ct",
        minutes=3.5,
        width=8,
        patch=(32, 32, 32),
        depth=2,
    )
    trained.model.save(path)


def vessels(model: Path | None) -> None:
    scores: dict[tuple[str, str], list[tuple[float, float, int]]] = {}
    for kind in KINDS:
        for seed in SEEDS:
            phantom = vivoseg.make_phantom(kind=kind, seed=seed)
            found = vivoseg.segment_lung_vessels(phantom.image, model=model, probabilities=True)
            true = np.asarray(phantom.mask)
            for name, options in STEPS.items():
                given = found.probabilities or found.mask
                mask = np.asarray(vivoseg.refine_mask(given, image=phantom.image, **options))
                pieces = len(Components(mask, diagonal=True).sizes)
                centrelines = centreline_dice(mask, true, phantom.image.spacing)
                scores.setdefault((name, kind), []).append((dice(mask, true), centrelines, pieces))
    header("Step", *(f"{kind}: {score}" for kind in KINDS for score in ("Dice", "centreline Dice", "pieces")))
    for name in STEPS:
        row(name, *(float(mean) for kind in KINDS for mean in np.mean(scores[name, kind], axis=0)))
    row(
        "none, worst seed", *(v for k in KINDS for v in (*np.min(scores["none", k], axis=0)[:2].tolist(), ""))
    )


if __name__ == "__main__":
    network = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    if network and not network.exists():
        train(network)
    if not network and "VIVOSEG_TEST_DATA" in os.environ:
        real_lungs(Path(os.environ["VIVOSEG_TEST_DATA"]))
    vessels(network)
    if not network:
        conditions()
