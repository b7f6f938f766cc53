"""A trained classifier, and its JSON file, which holds only names and numbers."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.learning.columns import feature_columns, is_of_larvae, require_same_units
from vivoseg.learning.svm import Svm
from vivoseg.learning.templates import difference, histograms_of
from vivoseg.learning.tree import Tree

FORMAT, VERSION = "vivoseg-classifier", 1
UNSURE, NO_LARVA = "unsure", "no larva"
_LARVA_CONFIDENCE = 0.7
_MODELS: dict[str, type[Tree | Svm]] = {"tree": Tree, "svm": Svm}


class Calls(NamedTuple):
    numbers: np.ndarray
    """Each object's class, counted from 1; 0 is unsure."""
    confidence: np.ndarray
    notes: list[str]


@dataclass
class Classifier:
    classes: list[str]
    features: list[str]
    ranges: np.ndarray
    """The training objects' lowest, median and highest value of each feature. The median fills blanks."""
    model: Tree | Svm
    templates: dict[str, np.ndarray] = field(default_factory=dict)
    """The controls' mean histogram, for each feature that is a difference from it."""

    def calls(self, table: pd.DataFrame, name: str, min_confidence: float | None = None) -> Calls:
        """Classify each row of a table, which messages call `name`."""
        if min_confidence is None:
            min_confidence = _LARVA_CONFIDENCE if is_of_larvae(table) else 0.0
        require_same_units(
            table, [f for f in self.features if f not in self.templates], name, "the classifier"
        )
        used = self.model.used_features()
        plain = [self.features[at] for at in used if self.features[at] not in self.templates]
        columns = dict(zip(plain, feature_columns(table, plain, name), strict=True))
        values = np.zeros((len(table), len(self.features)), order="F")
        blanks, outside = np.zeros((2, len(table)), np.int32)
        strange = []
        for at, (low, median, high) in zip(used.tolist(), self.ranges[:, used].T.tolist(), strict=True):
            if (template := self.templates.get(feature := self.features[at])) is not None:
                columns[feature] = difference(histograms_of(table, feature, len(template), name), template)
            values[:, at] = given = columns[feature]
            if (blank := np.isnan(given)).any():
                values[blank, at] = median
                blanks += blank
            outside += (beyond := (given < low - (high - low) / 4) | (given > high + (high - low) / 4))
            strange += [feature] if 2 * np.count_nonzero(beyond) > len(table) else []
        probabilities = self.model.probabilities(values)
        confidence = np.where(2 * blanks > len(used), np.nan, probabilities.max(axis=1))
        if is_of_larvae(table):
            # A model is confident even of a larva that one view missed, or that is like no example.
            confidence[(blanks > 0) | (outside > max(len(used) / 3, 2))] = np.nan
        numbers = np.where(confidence >= min_confidence, probabilities.argmax(axis=1) + 1, 0)

        notes = []
        if guessed := np.count_nonzero(blanks[numbers > 0]):
            notes.append(f"{guessed} objects have blank features, for which the examples' median stood in.")
        if strange:
            notes.append(
                f"Most objects of {name} lie beyond all examples in {', '.join(strange)}. "
                "Check that they were imaged and measured alike."
            )
        return Calls(numbers, confidence, notes)

    def names(self, numbers: np.ndarray) -> np.ndarray:
        return np.array([UNSURE, *self.classes], object)[numbers]

    def save(self, path: Path) -> None:
        stored = {
            "format": FORMAT,
            "version": VERSION,
            "classes": self.classes,
            "features": self.features,
            "ranges": self.ranges.tolist(),
            "templates": {name: template.tolist() for name, template in self.templates.items()},
            "model": type(self.model).__name__.lower(),
            "parameters": {name: value.tolist() for name, value in vars(self.model).items()},
        }
        Path(path).write_text(json.dumps(stored, allow_nan=False) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Classifier":
        content = path.read_bytes()
        refusal = InputError(f"{path.name} is not a whole classifier file from train-classifier.")
        try:
            stored = json.loads(content)
            if stored["format"] != FORMAT:
                raise refusal
            if stored["version"] != VERSION:
                raise InputError(
                    f"{path.name} is a classifier of version {stored['version']}, and this VivoSeg reads "
                    f"version {VERSION}. Update VivoSeg."
                )
            arrays = {name: np.array(value) for name, value in stored["parameters"].items()}
            model = _MODELS[stored["model"]](**arrays)
            loaded = cls(stored["classes"], stored["features"], np.array(stored["ranges"], float), model)
            loaded.templates = {name: np.array(row, float) for name, row in stored["templates"].items()}
            sound = (
                all(isinstance(name, str) for name in loaded.classes + loaded.features)
                and all(np.isfinite(array).all() for array in (loaded.ranges, *arrays.values()))
                and all(name in loaded.features for name in loaded.templates)
                and all(row.ndim == 1 and np.isfinite(row).all() for row in loaded.templates.values())
                and loaded.ranges.shape == (3, len(loaded.features))
                and model.is_sound(len(loaded.features), len(loaded.classes))
            )
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise refusal from error
        if not sound:
            raise refusal
        return loaded
