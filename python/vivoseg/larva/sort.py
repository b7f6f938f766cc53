"""From images of larvae to calls."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import LIMIT_TO, Mask, Option
from vivoseg.core.results import Figure, Results, Table
from vivoseg.core.roi import Roi
from vivoseg.larva.measure import PAPER, Channel, SecondView, Single

if TYPE_CHECKING:
    from vivoseg.learning.classifier import Classifier


@dataclass
class SortedLarvae(Results):
    calls: Table
    outlines: list[Roi] | None
    called: Figure


@operation("Larva", axes="CYX", citations=(PAPER,))
def sort_larvae(
    image: Image,
    *,
    classifier: Path,
    second_view: SecondView = None,
    single: Single = False,
    min_confidence: Annotated[float | None, Option(minimum=0, maximum=1)] = None,
    roi: Annotated[Mask | None, LIMIT_TO] = None,
    channel: Channel = None,
) -> SortedLarvae:
    """Call each larva's phenotype, or say that it is unsure or that there is no larva.

    Parameters
    ----------
    image
        A bright-field picture of a capillary or a well, grey or colour. Of two views, the sagittal one.
    classifier
        A file from train-classifier, which has learned from tables of measure-larvae.
    second_view
        The same larva from above. Files named like fish1_sagittal and fish1_transversal pair by themselves.
    single
        Keep only the larva nearest the middle, as for crops that show parts of its neighbours.
    min_confidence
        Call a larva `unsure` below this confidence. Default: 0.7.
    roi
        Keep the larvae that lie mostly inside it. Larvae that touch are cut along its edge.
    channel
        The channel to use, counted from 1. Default: the mean of a colour image's three.
    """
    from vivoseg.larva.acquisition import Acquisition
    from vivoseg.learning.classifier import NO_LARVA, UNSURE

    trained = loaded_classifier(classifier)
    if needs_two_views(trained) != (second_view is not None):
        learned, given = ("two views", "one") if second_view is None else ("one view", "two")
        raise InputError(f"{classifier.name} has learned from {learned}, and {image.name} has {given}.")
    found = Acquisition.of(image, second_view, roi, single, channel)
    table = found.table()
    calls = trained.calls(table, image.name, min_confidence)
    names, confidence = trained.names(calls.numbers).tolist(), calls.confidence
    table.insert(1, "predicted_class", names)
    table.insert(2, "confidence", confidence)
    captions = [
        f"{at}: {name}" + (f" {sure:.2f}" if np.isfinite(sure) else "")
        for at, (name, sure) in enumerate(zip(names, confidence, strict=True), 1)
    ]
    outlines = [
        Roi("area", (larva.level.outline[:, ::-1] + 0.5,), caption)
        for larva, caption in zip(found.views[0].larvae, captions, strict=False)
    ]
    summary: dict[str, Any] = {
        "call": NO_LARVA if not names else names[0] if len(set(names)) == 1 else "mixed",
        "confidence": float(confidence.min()) if len(set(names)) == 1 else None,
        "larvae": len(names),
    }
    summary |= {f"larvae_{name}": names.count(name) for name in (*trained.classes, UNSURE)}
    return SortedLarvae(
        table,
        outlines or None,
        Figure(lambda: found.drawn(captions)),
        summary=summary,
        notes=found.notes() + calls.notes,
    )


def _ready_to_watch(options: dict[str, Any]) -> bool:
    """Load the classifier and the compiled code, so that the first larva need not wait for them."""
    from vivoseg.larva.acquisition import Acquisition
    from vivoseg.validation.larvae import simulate_view

    two_views = needs_two_views(loaded_classifier(options["classifier"]))
    found = Acquisition.of(Image(simulate_view("wild-type", "sagittal", 1).image), None, None, True, None)
    found.table()
    return two_views


vars(sort_larvae)["ready_to_watch"] = _ready_to_watch


def needs_two_views(trained: "Classifier") -> bool:
    from vivoseg.larva.acquisition import PREFIXES

    return any(feature.startswith(PREFIXES) for feature in trained.features)


def loaded_classifier(path: Path) -> "Classifier":
    """Read again only when the file has changed, since a sorter asks for it with every larva."""
    status = path.stat()
    return _loaded(path.absolute(), status.st_mtime_ns, status.st_size)


@functools.lru_cache(maxsize=2)
def _loaded(path: Path, *_: int) -> "Classifier":
    from vivoseg.learning.classifier import Classifier

    return Classifier.load(path)
