"""Finding the vessel settings that best reproduce a labelled crop."""

import json
import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from vivoseg.core.blocks import in_threads
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.memo import Memo
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Mask, Option
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits
from vivoseg.core.results import Document, Figure, Results, Table
from vivoseg.steps.tubeness import Dark
from vivoseg.vessels.methods import Cleaning, Marking, VesselFinder
from vivoseg.vessels.segment import segment_vessels

Settings = dict[str, Any]

_MOST_VOXELS = 2**26
# Of all the steps that trials share, at about 4 bytes each.
_KEPT_VOXELS = 2**27
# One crop is a small sample, so a setting leaves its default only for a clear gain in Dice.
_CLEAR_GAIN = 0.003
_SWEEPS = 2


@dataclass
class Tuning(Results):
    mask: Image
    parameters: Document
    trials: Table
    overlay: Figure


@operation("Vessels")
def tune(
    image: Image,
    *,
    reference: Annotated[Mask, Option("Your labels")],
    roi: Annotated[Mask | None, Option("Labelled part")] = None,
    dark: Dark = False,
) -> Tuning:
    """Find the method and settings of segment-vessels that best match one small labelled crop.

    Give the `parameters` result to `segment-vessels --params`. The Dice is that on the crop itself, so
    expect a little less on other images.

    Parameters
    ----------
    reference
        The true vessels of the crop.
    roi
        The part that is labelled, if not all of it is.
    dark
        The vessels are dark on a bright background.
    """
    import pandas as pd

    if image.data.size > _MOST_VOXELS:
        raise InputError(
            f"{image.name} has {image.data.size:,} voxels; tune on a crop of at most {_MOST_VOXELS:,}."
        )
    image = image.replace(data=np.asarray(image))
    truth = np.asarray(reference) & (True if roi is None else np.asarray(roi))
    if not truth.any():
        raise InputError(f"The reference {reference.name} marks no vessel.")
    scores: dict[str, float] = {}
    finder = VesselFinder(image, roi, dark, memo=Memo(_KEPT_VOXELS // truth.size))

    def overlap(settings: Settings) -> float:
        options = segment_vessels.checked_options(settings)
        marking = Marking(*map(options.__getitem__, Marking._fields))
        cleaning = Cleaning(*map(options.__getitem__, Cleaning._fields))
        found = np.asarray(finder.found(marking, cleaning).mask).reshape(truth.shape)
        return float(
            2 * np.count_nonzero(found & truth) / (np.count_nonzero(found) + np.count_nonzero(truth))
        )

    def score_all(trials: list[Settings]) -> None:
        """Side by side, since a small crop is too little work to share among the cores."""
        new = {key: each for each in trials if (key := _key(each)) not in scores}
        workers = min(limits().threads, len(new), limits().block_voxels // truth.size)
        scores.update(zip(new, in_threads(overlap, new.values(), workers, ahead=len(new)), strict=True))

    def dice(settings: Settings) -> float:
        score_all([settings])
        return scores[_key(settings)]

    best: Settings = {"method": "auto"}
    default_dice = dice(best)
    for start, candidates in tracked(_searches(image), "Trying methods"):
        settings = start
        for name, values in [*candidates.items()] * _SWEEPS:
            score_all(rivals := [settings | {name: value} for value in values])
            rival = max(rivals, key=dice)
            settings = rival if dice(rival) > dice(settings) + _CLEAR_GAIN else settings
        best = settings if dice(settings) > dice(best) + _CLEAR_GAIN else best

    stored = {
        "format": "vivoseg-parameters",
        "format_version": 1,
        "operation": segment_vessels.name,
        "unit": image.unit,
        "parameters": best | {"dark": dark},
    }
    trials = pd.DataFrame([{"dice": score} | json.loads(key) for key, score in scores.items()])
    result = segment_vessels(image, roi=roi, dark=dark, **best)
    return Tuning(
        result.mask,
        Document(".json", lambda path: path.write_text(json.dumps(stored, indent=2), encoding="utf-8")),
        trials.sort_values("dice", ascending=False, kind="stable", ignore_index=True),
        result.overlay,
        summary={"best_method": best["method"], "tuned_dice": dice(best), "default_dice": default_dice},
        chosen={"settings": best},
    )


def _key(settings: Settings) -> str:
    return json.dumps(settings, sort_keys=True)


def _searches(image: Image) -> list[tuple[Settings, Settings]]:
    """For each method, where to start and the values to try, one parameter at a time."""
    pixel = min(image.spacing[-2:])
    widest = max(image.shape[-2:]) / 6

    def lengths(*pixels: float) -> list[float]:
        return [float(f"{pixel * length:.3g}") for length in pixels if length <= max(widest, pixels[0])]

    radii = lengths(*(math.sqrt(2) ** power for power in range(11)))
    sigmas = [radii[first : first + 2 * count : 2] for count in (1, 2, 3) for first in range(len(radii))]
    cleaning = {"min_size": [0, 10, 30, 100, 300, 1000], "fill_holes": [True]}
    threshold = {"threshold_method": ["otsu", "li", "triangle"]}
    auto = {
        "edge_level": [0.2, 0.28, 0.36, 0.44, 0.52, 0.6, 0.7, 0.85, 1.0],
        "smoothing": lengths(0.6, 0.9, 1.3, 1.8, 2.5, 3.5),
    }
    general = {"median_radius": [1, 2, 3, 4, 6], "ball_radius": [8, 20, 50, 200]}
    return [
        ({"method": "auto"}, auto | cleaning),
        ({"method": "sato", "sigma": radii[:1]}, {"sigma": sigmas} | threshold | cleaning),
        ({"method": "general"}, general | threshold | cleaning),
    ]
