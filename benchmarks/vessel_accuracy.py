"""Accuracy of `segment-vessels` with its defaults, on simulated networks and on VIVOSEG_TEST_DATA.

An argument names the method for the simulated networks; the default is `auto`.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import vivoseg
from timing import header, row

SEEDS = (101, 102, 103)
# From the data set's notes; the santos2015 stacks have no stated voxel size.
SPACINGS = {
    "burgess2014_lower": (5, 1.59, 1.59),
    "burgess2014_noisy": (5, 0.994, 0.994),
    "poon": (5, 0.994, 0.994),
}


def labelled(folder: Path) -> Iterator[tuple[vivoseg.Image, vivoseg.Image]]:
    for path in sorted((folder / "images").iterdir()):
        image = vivoseg.read(path)
        for start, spacing in SPACINGS.items():
            if path.name.startswith(start):
                image = image.replace(spacing=spacing, unit="um")
        yield image, vivoseg.read(next((folder / "labels").glob(f"{path.stem}.*")))


def dice(mask: vivoseg.Image, truth: vivoseg.Image) -> float:
    found, true = np.asarray(mask), np.asarray(truth) > 0
    return float(2 * (found & true).sum() / (found.sum() + true.sum()))


def volume(image: vivoseg.Image, **options: object) -> float:
    return vivoseg.segment_vessels(image, **options).summary["vessel_volume_um3"]


def mean_diameter(mask: vivoseg.Image) -> float:
    segments = vivoseg.measure_vessels(mask).segments
    return float(np.average(segments["diameter_um"], weights=segments["length_um"]))


def worst(ratios: list[float]) -> str:
    return f"{max((ratio - 1 for ratio in ratios), key=abs):+.1%}"


def simulated(method: str) -> None:
    conditions = {
        "CNR 10": {},
        "CNR 4": {"cnr": 4},
        "CNR 2": {"cnr": 2},
        "Fading and uneven light": {"fading": 0.7, "uneven_light": 0.5},
        "Twice the blur": {"blur": (2, 1, 1)},
        "Skin and specks": {"skin": 1, "specks": 60},
    }
    header("Vessels", "Condition", "Lowest Dice", "Worst volume error", "Worst diameter error")
    for profile in ("filled", "hollow"):
        for name, options in conditions.items():
            phantoms = [vivoseg.make_phantom(profile=profile, seed=seed, **options) for seed in SEEDS]
            pairs = [
                (vivoseg.segment_vessels(phantom.image, method=method).mask, phantom.mask)
                for phantom in phantoms
            ]
            volumes = [np.sum(mask) / np.sum(truth) for mask, truth in pairs]
            diameters = [mean_diameter(mask) / mean_diameter(truth) for mask, truth in pairs]
            row(profile, name, min(dice(*pair) for pair in pairs), worst(volumes), worst(diameters))

    header("Vessels", "A 10% loss is measured as", "Half the brightness is measured as")
    for profile in ("filled", "hollow"):
        whole, smaller, dimmer = (
            np.array(
                [
                    volume(vivoseg.make_phantom(profile=profile, seed=seed, **change).image, method=method)
                    for seed in SEEDS
                ]
            )
            for change in ({}, {"volume_scale": 0.9}, {"brightness": 0.5})
        )
        loss = 1 - smaller / whole
        row(profile, f"{loss.min():.1%} to {loss.max():.1%}", worst(list(dimmer / whole)))


def real(data: Path) -> None:
    methods = ("auto", "network", "sato", "general")
    header("Data", *(f"Mean Dice, `{method}`" for method in methods))
    for name in ("vessmap-2d", "vesselnn-2photon"):
        cases = list(labelled(data / name))
        scores = [
            [dice(vivoseg.segment_vessels(image, method=m).mask, truth) for image, truth in cases]
            for m in methods
        ]
        row(name, *np.mean(scores, axis=1))
        if name == "vessmap-2d":
            for half, first in (("odd", 0), ("even", 1)):
                row(f"its {half} images", *np.mean(np.array(scores)[:, first::2], axis=1))


if __name__ == "__main__":
    simulated(sys.argv[1] if sys.argv[1:] else "auto")
    real(Path(os.environ["VIVOSEG_TEST_DATA"]))
