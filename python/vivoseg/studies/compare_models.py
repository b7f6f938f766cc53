"""Cross-validating several networks on the same folds, beside the methods that need no training."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, ANIMAL_COLUMN, Option, Seed
from vivoseg.core.progress import tracked
from vivoseg.core.results import Figure, Results, Table
from vivoseg.learning.deep.architectures import Design, NetworkName
from vivoseg.learning.deep.cases import Case, Unlabelled
from vivoseg.learning.deep.folds import forget_checkpoints, held_out_groups, train_folds
from vivoseg.learning.deep.inference import labels_from, logits
from vivoseg.learning.deep.model import Model
from vivoseg.steps.tubeness import Dark
from vivoseg.studies.baselines import UNSUPERVISED, Found, MethodName, method_named
from vivoseg.studies.compare_scores import FALSE_POSITIVE_RATES, by_model, draw_comparison, overlaps, roc_of
from vivoseg.studies.train_setup import PRESETS, Count, Labels, PresetName, labelled_cases, require_pytorch


@dataclass
class ModelComparison(Results):
    models: Table
    scores: Table
    roc: Table
    comparison: Figure


@operation("Learning", axes="TZYX")
def compare_models(
    images: Sequence[Image],
    *,
    masks: Labels,
    networks: Sequence[NetworkName] = ("unet", "segnet"),
    methods: Annotated[Sequence[MethodName], Option("Methods without training")] = (
        "auto",
        "sato",
        "general",
    ),
    minutes: Annotated[float | None, Option("Minutes for each network", positive=True)] = None,
    folds: Annotated[int | None, Option(minimum=2, maximum=20)] = None,
    samples: Table | None = None,
    group: Annotated[str | None, ANIMAL_COLUMN] = None,
    preset: Annotated[PresetName, ADVANCED] = "default",
    epochs: Count = None,
    dimensions: Annotated[int | None, Option(minimum=2, maximum=3, advanced=True)] = None,
    depth: Count = None,
    width: Annotated[int, Option(minimum=2, maximum=128, advanced=True)] = 16,
    dark: Annotated[Dark, ADVANCED] = False,
    unlabelled: Annotated[Unlabelled, ADVANCED] = "auto",
    seed: Seed = 1,
) -> ModelComparison:
    """Cross-validate networks on the same folds, with the classical methods beside them.

    It reports Dice, IoU, ROC curves with their AUC, volume bias, size and time. It needs the `train` extra.

    Parameters
    ----------
    masks
        For each image a binary mask, a label image with a value for each class, or an ImageJ ROI set.
    networks
        The architectures to train.
    methods
        `auto`, `sato` and `general` are those of `segment-vessels`. `clustering` and `dino` are the echo
        paper's unsupervised ones. `none` leaves all out.
    minutes
        How long to train each network, over all its folds. Default: 5, unless `epochs` is given.
    folds
        Default: 5, or as many as there are groups.
    samples
        A sheet with a row for each image.
    group
        The sheet's column that names the animal or video, as in `train`.
    preset
        The recipe, as in `train`.
    epochs
        Train each fold for this many passes over the data, so that slow networks see as much as quick ones.
    dimensions
        2 learns slice by slice. Default: from the data.
    depth
        How many times the networks halve the image.
    width
        Channels at full resolution.
    dark
        For the vessel methods: look for dark vessels on a bright background.
    unlabelled
        What frames and slices without any outline are, as in `train`.
    seed
        For the split, the initial weights and the augmentation.
    """
    import pandas as pd

    require_pytorch()
    chosen = PRESETS[preset]
    cases, notes = labelled_cases(images, masks, samples, group, unlabelled, chosen.lung_crop)
    groups = len({case.group for case in cases})
    if groups < 2:
        raise InputError("Cross-validation needs at least 2 animals or files.")
    held_out = held_out_groups(cases, folds or min(5, groups), seed)
    fold_of = {name: fold for fold, names in enumerate(held_out) for name in names}
    # Only the default network has an 8-bit copy, which would bias the times.
    recipe = replace(chosen.recipe_for(minutes, epochs, seed), eight_bit=False)
    cards = {
        name: chosen.card(Design(name, dimensions, depth=depth, width=width), cases) for name in networks
    }
    classes = cards[networks[0]].classes
    plain = [name for name in dict.fromkeys(methods) if name != "none"]
    if plain and len(classes) > 1:
        plain = []
        notes.append(
            "The methods without training find one class, so they were left out; pick one with label."
        )
    if any(name in UNSUPERVISED for name in plain):
        notes.append(
            "An unsupervised method is scored on its cluster most like the reference, which flatters it."
        )

    rows: list[dict[str, Any]] = []
    curves: dict[str, np.ndarray] = {}
    costs: dict[str, dict[str, float]] = {}

    def score(name: str, find: Callable[[Case], Found]) -> None:
        own_curves = []
        for case in tracked(cases, f"Scoring {name}"):
            started = time.perf_counter()
            found = find(case)
            seconds = time.perf_counter() - started
            area, curve = roc_of(found, case)
            own_curves += [] if curve is None else [curve]
            place = {"name": case.image.name, "frame": case.frame + 1, "group": case.group}
            rows.extend(
                {
                    "model": name,
                    "fold": fold_of[case.group] + 1,
                    **place,
                    **overlap,
                    "auc": area,
                    "seconds": seconds,
                }
                for overlap in overlaps(found, case, classes)
            )
        if own_curves:
            curves[name] = np.mean(own_curves, axis=0)

    # These go first, so that an image which they refuse costs no training.
    for method in plain:
        score(method, method_named(method, dark, seed))
    finished = []
    for network, card in tracked(cards.items(), "Networks", len(cards)):
        trained = train_folds(cases, card, recipe, held_out, keep_checkpoints=True, scored=False)
        finished.append(trained.checkpoints)
        each = [replace(trained.model, graphs=(graph,)) for graph in trained.model.graphs]
        score(network, lambda case, each=each: _predicted(each[fold_of[case.group]], case))  # type: ignore[misc]
        last = pd.DataFrame(trained.history).groupby("fold").last()
        costs[network] = {
            "size_mb": len(each[0].graphs[0]) / 1e6,
            "epochs_per_fold": last["epoch"].mean(),
            "training_seconds": last["seconds"].sum(),
        }
    forget_checkpoints(*finished)

    scores = pd.DataFrame(rows)
    models = by_model(scores).join(pd.DataFrame(costs).T).reset_index()
    roc = pd.DataFrame({"false_positive_rate": FALSE_POSITIVE_RATES} | curves)
    return ModelComparison(
        models,
        scores,
        roc,
        Figure(lambda: draw_comparison(models, scores, roc)),
        summary={"best_model": models["model"][0], "best_dice": models["dice"][0]},
        chosen={"folds": len(held_out)},
        notes=notes,
    )


def _predicted(model: Model, case: Case) -> Found:
    found = logits([model], case.image)
    return Found(
        np.asarray(labels_from(found, model.card.classes)), np.logaddexp.reduce([*map(np.asarray, found)])
    )
