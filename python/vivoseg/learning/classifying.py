"""Applying an object classifier."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from vivoseg.core.blocks import stored
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Option
from vivoseg.core.results import Figure, Results, Table


@dataclass
class Classification(Results):
    classes: Table
    class_map: Image | None
    class_picture: Figure | None


@operation("Learning")
def classify(
    table: Table,
    *,
    classifier: Path,
    labels: Annotated[Image | None, Option("Objects (for a class map)")] = None,
    min_confidence: Annotated[float | None, Option(minimum=0, maximum=1)] = None,
) -> Classification:
    """Give each object a class and a confidence.

    Parameters
    ----------
    table
        A row for each object, measured as the examples were.
    classifier
        A file from train-classifier.
    labels
        The label image that the table describes. In the class map, each object has its class's number.
    min_confidence
        Call an object `unsure` below this confidence. Default: 0.7 for larvae, and else 0.
    """
    import pandas as pd

    from vivoseg.learning.classifier import NO_LARVA, UNSURE, Classifier
    from vivoseg.learning.columns import is_of_larvae
    from vivoseg.steps.object_labels import described_by, relabelled

    trained, name = Classifier.load(classifier), table.attrs.get("name", "The table")
    calls = trained.calls(table, name, min_confidence)
    names = [*trained.classes, UNSURE]
    numbers = np.where(calls.numbers > 0, calls.numbers, len(names))
    called = {
        "predicted_class": pd.Series(names).array.take(numbers - 1),
        "class_number": numbers,
        "confidence": calls.confidence,
    }
    classes = (
        table.drop(columns=earlier)
        if (earlier := [*called.keys() & table.columns])
        else table.copy(deep=False)
    )
    for at, (heading, cells) in enumerate(called.items(), min(len(classes.columns), 1)):
        classes.insert(at, heading, cells)
    if table.empty and is_of_larvae(table):
        classes = classes.reindex([0]).assign(predicted_class=NO_LARVA)
    counts = np.bincount(numbers, minlength=len(names) + 1)[1:].tolist()
    result = Classification(
        classes,
        None,
        None,
        summary={f"objects_{name}": count for name, count in zip(names, counts, strict=True)},
        chosen={"class_numbers": {name: number for number, name in enumerate(names, 1)}},
        notes=calls.notes,
    )
    if labels is not None:
        from vivoseg.learning import drawing

        objects, listed = described_by(table, labels, name)
        painted = relabelled(objects.volume, listed, numbers.astype(np.min_scalar_type(len(names))))
        class_map = result.class_map = objects.like(stored(painted, "Painting classes"))
        result.class_picture = Figure(lambda: drawing.class_map(class_map, names))
    return result
