"""Training an object classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from vivoseg.core.blocks import in_threads
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, ANIMAL_COLUMN, Option, Points, Seed
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits
from vivoseg.core.results import Document, Figure, Results, Table
from vivoseg.learning.folds import balanced_accuracy, split
from vivoseg.learning.svm import Svm
from vivoseg.learning.tree import Tree

if TYPE_CHECKING:
    from vivoseg.learning.classifier import Classifier
    from vivoseg.learning.examples import Examples


@dataclass
class TrainedClassifier(Results):
    classifier: Document
    confusion: Table
    held_out: Table
    matrix: Figure
    tree: Figure | None
    boundary: Figure | None
    mistakes: Figure | None


@operation("Learning")
def train_classifier(
    tables: Sequence[Table],
    *,
    method: Literal["tree", "svm"] = "tree",
    class_column: str = "class",
    group: Annotated[str | None, ANIMAL_COLUMN] = None,
    points: Annotated[Sequence[Points] | None, Option("Clicked examples")] = None,
    labels: Annotated[Sequence[Image] | None, Option("Objects clicked on")] = None,
    control: Annotated[str | None, Option("Wild-type class"), ADVANCED] = None,
    portraits: Annotated[Sequence[Image] | None, ADVANCED] = None,
    features: Annotated[Sequence[str] | None, ADVANCED] = None,
    folds: Annotated[int, Option(minimum=2), ADVANCED] = 3,
    max_depth: Annotated[int | None, Option(minimum=1), ADVANCED] = None,
    seed: Seed = 1,
    samples: Table | None = None,
) -> TrainedClassifier:
    """Learn classes of objects from examples, and cross-validate.

    Parameters
    ----------
    tables
        Tables with a row for each object, such as those of measure-objects.
    method
        `tree` is an entropy decision tree. `svm` is an RBF support vector machine.
    class_column
        The column of the tables, or of the sample sheet, that names the class. Blank rows are skipped.
        Without one, the classes are the names of the images' folders.
    group
        The column whose groups must not be both learned from and tested on. Default: one called
        animal, fish, mouse or the like, or group; else each table.
    points
        Instead of a class column: points on example objects, each named for its class.
    labels
        With points: the label image that each table describes.
    control
        The class whose mean histogram is the template. Default: one named wild-type, WT, control or the like.
    portraits
        For a gallery of the mistakes: a stack for each table, with a slice for each row. Default: the
        ones that measure-larvae left beside the tables.
    features
        The columns to learn from. Default: all numbers but identifiers and positions in the image.
    folds
        The number of cross-validation folds.
    max_depth
        The most questions that the tree may ask. Default: as many as it takes.
    seed
        For dealing out the folds.
    samples
        A sheet with a row for each table, which may give its class or group.
    """
    import pandas as pd

    from vivoseg.learning import drawing, review
    from vivoseg.learning.examples import case_twins, gather

    notes: list[str] = []
    if not tables:
        raise InputError("There is no table to learn from.")
    if points is not None:
        if labels is None:
            raise UsageError("Points need labels, the label image that they were clicked on.")
        tables = [
            _with_clicks(*each, class_column, notes) for each in zip(tables, labels, points, strict=True)
        ]
    examples = gather(tables, samples, class_column, group, features, control)
    if not examples.groups.any():
        raise InputError(f"All examples have one {examples.grouped_by}; cross-validation needs two or more.")
    names, truth = examples.class_names, examples.classes

    probabilities, fold_of = np.zeros((len(truth), len(names))), np.zeros_like(truth)
    tests = list(split(truth, examples.groups, folds, seed))
    # The first fit sees every example, and is the one that is kept.
    learned_from = [np.ones(len(truth), bool), *(~test for test in tests)]
    fits = in_threads(
        lambda rows: _fitted(examples, rows, method, max_depth, seed), learned_from, limits().threads
    )
    (final, all_values), *by_fold = tracked(fits, "Cross-validating", len(learned_from))
    for fold, (test, (fitted, values)) in enumerate(zip(tests, by_fold, strict=True), 1):
        probabilities[test], fold_of[test] = fitted.model.probabilities(values[test]), fold
    called = probabilities.argmax(axis=1)
    counts = np.bincount(truth * len(names) + called, minlength=len(names) ** 2).reshape(len(names), -1)
    confusion = pd.DataFrame(counts, columns=[f"called {name}" for name in names])
    confusion.insert(0, "class", names)
    held_out = examples.rows.assign(
        fold=fold_of, predicted_class=np.array(names, object)[called], confidence=probabilities.max(axis=1)
    )

    pictures = None if portraits is None else _portraits(examples, tables, portraits, notes)
    has_plane = method == "svm" and review.feature_planes(examples.features)
    chosen: dict[str, Any] = {"features": examples.features, "grouped_by": examples.grouped_by or "object"}
    if final.templates:
        chosen["control_class"] = names[examples.control or 0]
    if isinstance(final.model, Svm):
        chosen |= {"svm_cost": float(final.model.cost), "svm_sigma": float(final.model.sigma)}
    return TrainedClassifier(
        Document(".json", final.save),
        confusion,
        held_out,
        Figure(lambda: drawing.confusion_matrix(counts, names)),
        Figure(lambda: drawing.decision_tree(final)) if method == "tree" else None,
        Figure(lambda: review.boundaries(examples, all_values, seed)) if has_plane else None,
        Figure(lambda: review.mistakes(held_out, pictures)) if pictures else None,
        summary={
            "examples": len(truth),
            "classes": len(names),
            "folds": int(fold_of.max()),
            "accuracy": float(np.mean(called == truth)),
            "balanced_accuracy": balanced_accuracy(truth, called),
        },
        chosen=chosen,
        notes=notes + examples.notes + case_twins(names) + _caveats(examples),
    )


def _with_clicks(table: Table, labels: Image, points: Points, column: str, notes: list[str]) -> Table:
    from vivoseg.learning.examples import name_of
    from vivoseg.steps.object_labels import clicked_classes, described_by

    objects, numbers = described_by(table, labels, name_of(table, 1))
    # A label image has one channel, so a click on a plain stack is on that slice.
    classes, missed = clicked_classes(objects, points)
    notes += missed
    return table.assign(**{column: [classes.get(number) for number in numbers.tolist()]})


def _portraits(
    examples: "Examples", tables: Sequence[Table], stacks: Sequence[Image | None], notes: list[str]
) -> list[np.ndarray]:
    """A picture of each example; none at all if a table's rows are no longer its stack's slices."""
    from vivoseg.learning.examples import name_of

    found = []
    for source, row in zip(examples.sources, examples.rows["row"], strict=True):
        stack, table = stacks[source], tables[source]
        numbers = table["larva"].tolist() if "larva" in table else range(1, len(table) + 1)
        if stack is None or list(numbers) != list(range(1, stack.volume.shape[0] + 1)):
            notes.append(f"There is no gallery: {name_of(table, source + 1)} lacks a portrait for each row.")
            return []
        found.append(stack.volume[row - 1])
    return found


def _fitted(
    examples: "Examples", rows: np.ndarray, method: str, max_depth: int | None, seed: int
) -> tuple["Classifier", np.ndarray]:
    """A classifier, and all examples as it sees them. All that it learns comes from these rows alone."""
    from vivoseg.learning.classifier import Classifier

    seen, templates = examples.compared_with(rows)
    values, classes, count = seen[rows], examples.classes[rows], len(examples.class_names)
    blank = np.isnan(values)
    values[:, blank.all(axis=0)] = 0
    ranges = (np.nanpercentile if blank.any() else np.percentile)(values, (0, 50, 100), axis=0)
    values = np.where(np.isnan(values), ranges[1], values)
    learned: Tree | Svm
    if method == "tree":
        learned = Tree.fit(values, classes, count, max_depth)
    else:
        learned = Svm.fit(values, classes, count, examples.groups[rows], seed)
    classifier = Classifier(examples.class_names, examples.features, ranges, learned, templates)
    return classifier, np.where(np.isnan(seen), ranges[1], seen)


def _caveats(examples: "Examples") -> list[str]:
    if not examples.grouped_by:
        return [
            "The examples have no groups, so objects of one animal were both learned from and tested on. "
            "Accuracy on other animals may be lower."
        ]
    return [
        f"All examples of {name} have one {examples.grouped_by}, so cross-validation cannot get them right."
        for number, name in enumerate(examples.class_names)
        if len(np.unique(examples.groups[examples.classes == number])) == 1
    ]
