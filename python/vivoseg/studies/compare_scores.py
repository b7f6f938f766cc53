"""The scores of `compare-models`, and their figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vivoseg.core.results import Table
from vivoseg.learning.deep.cases import Case, class_numbers
from vivoseg.studies.baselines import Found
from vivoseg.validation.plots import COLOURS, panels

FALSE_POSITIVE_RATES = np.linspace(0, 1, 101) ** 2
_ROC_VOXELS = 500_000


def overlaps(found: Found, case: Case, classes: Sequence[int]) -> list[dict[str, float]]:
    """A row for each class that either mask has, on the outlined slices."""
    ours, truth = (class_numbers(labels[case.outlined], classes) for labels in (found.labels, case.labels))
    rows = []
    for number, value in enumerate(classes, 1):
        size, true = np.count_nonzero(ours == number), np.count_nonzero(truth == number)
        both = np.count_nonzero((ours == number) & (truth == number))
        if size + true:
            rows.append(
                {
                    "class": value,
                    "dice": 2 * both / (size + true),
                    "iou": both / (size + true - both),
                    "volume_bias_percent": 100 * (size / true - 1) if true else np.nan,
                }
            )
    return rows


def roc_of(found: Found, case: Case) -> tuple[float, np.ndarray | None]:
    """The area, and the true positive rates, for any class against the background."""
    from sklearn.metrics import auc, roc_curve

    if found.evidence is None:
        return np.nan, None
    truth, evidence = (case.labels[case.outlined] != 0).ravel(), found.evidence[case.outlined].ravel()
    if truth.size > _ROC_VOXELS:
        some = np.random.default_rng(0).integers(truth.size, size=_ROC_VOXELS)
        truth, evidence = truth[some], evidence[some]
    if truth.all() or not truth.any():
        return np.nan, None
    false, true, _ = roc_curve(truth, evidence)
    return float(auc(false, true)), np.interp(FALSE_POSITIVE_RATES, false, true)


def by_model(scores: Table) -> Table:
    """Means over the animals, so that one with many frames counts once. The best comes first."""
    measures = ["dice", "iou", "auc", "volume_bias_percent", "seconds"]
    animals = scores.groupby(["model", "group"])[measures].mean().groupby("model")
    models = animals.mean().rename(columns={"seconds": "prediction_seconds"})
    models.insert(1, "dice_sd", animals["dice"].std())
    return models.sort_values("dice", ascending=False)


def draw_comparison(models: Table, scores: Table, roc: Table) -> Any:
    figure, (dice, bias, curves) = panels(3, 3, (4.2, max(3.4, 0.3 * len(models))))
    animals = scores.groupby(["model", "group"])[["dice", "volume_bias_percent"]].mean()
    for rank, model in enumerate(models.itertuples()):
        colour = COLOURS[rank % len(COLOURS)]
        for axes, measure in ((dice, "dice"), (bias, "volume_bias_percent")):
            values = animals.loc[model.model, measure]
            axes.plot(
                values, rank + np.linspace(-0.15, 0.15, len(values)), "o", color=colour, alpha=0.5, ms=4
            )
            axes.plot(values.mean(), rank, "k|", ms=16)
        if model.model in roc:
            style = ("-", "--", ":", "-.")[rank // len(COLOURS) % 4]
            label = f"{model.model} (AUC {model.auc:.3f})"
            curves.plot(roc["false_positive_rate"], roc[model.model], style, color=colour, label=label)
    bias.axvline(0, color="0.7", lw=1, zorder=0)
    for axes, label in ((dice, "Dice of each held-out animal or file"), (bias, "Volume bias (%)")):
        axes.set(
            xlabel=label,
            ylim=(len(models) - 0.5, -0.5),
            yticks=range(len(models)),
            yticklabels=models["model"],
        )
    curves.set(xlabel="False positive rate", ylabel="True positive rate")
    curves.legend(fontsize="small", loc="lower right")
    return figure
