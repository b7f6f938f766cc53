"""The labelled rows of users' tables, ready to learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.io.sheets import ANIMAL_COLUMNS, column_named, find_column
from vivoseg.learning import templates
from vivoseg.learning.classifier import UNSURE
from vivoseg.learning.columns import default_features, feature_matrix, require_same_units


@dataclass
class Examples:
    rows: pd.DataFrame
    """Which object each is: its table, row, label and group, and its class."""
    features: list[str]
    values: np.ndarray
    class_names: list[str]
    classes: np.ndarray
    groups: np.ndarray
    grouped_by: str
    """A column, "table", or "" where every object stands alone."""
    sources: np.ndarray
    """Which of the tables each is from."""
    control: int | None
    histograms: dict[str, np.ndarray]
    """For the features that are differences from a template. Their `values` are blank."""
    notes: list[str]

    def compared_with(self, rows: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """All values, and the templates that they rest on, which come from the controls in these rows."""
        values, built = self.values.copy(), {}
        for feature, histograms in self.histograms.items():
            built[feature] = templates.template_of(histograms[rows & (self.classes == self.control)])
            values[:, self.features.index(feature)] = templates.difference(histograms, built[feature])
        return values, built


def name_of(table: pd.DataFrame, number: int) -> str:
    return table.attrs.get("name", f"table {number}")


def as_text(cell: Any) -> str:
    """A class or group as it was typed; a column of numbers with blanks in it has made 1 into 1.0."""
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else " ".join(str(cell).split())


def _as_texts(cells: Any, count: int) -> np.ndarray:
    """`as_text` of a column's cells, or of one cell that holds for every row."""
    codes, distinct = pd.factorize(np.broadcast_to(np.array(cells, object), count))
    return np.array([*map(as_text, distinct), ""], object)[codes]


def case_twins(names: Sequence[str]) -> list[str]:
    """A note for names that differ only in case. They are kept apart, since genotypes do that."""
    first: dict[str, str] = {}
    return [
        f"{first[name.casefold()]} and {name} are taken to be different. If they are not, spell them alike."
        for name in dict.fromkeys(names)
        if first.setdefault(name.casefold(), name) != name
    ]


def require_row_each(samples: pd.DataFrame | None, inputs: int) -> None:
    if samples is not None and len(samples) != inputs:
        raise InputError(f"There are {inputs} inputs, but the sample sheet has {len(samples)} rows.")


def gather(
    tables: Sequence[pd.DataFrame],
    samples: pd.DataFrame | None,
    class_column: str,
    group: str | None,
    features: Sequence[str] | None,
    control: str | None = None,
) -> Examples:
    """Classes and groups come from each table, or else from its row of the sample sheet."""
    require_row_each(samples, len(tables))
    notes = []
    if class_column == "class" and samples is not None and _only_folders_tell(tables, samples):
        class_column = "folder"
        notes.append("There is no column class, so the classes are the names of the images' folders.")
    group_columns = (group,) if group else (*ANIMAL_COLUMNS, "group")
    parts, kept, not_features, grouped_by = [], {}, set(), group or ""

    def cells(at: int, *names: str) -> tuple[Any, str | None]:
        if column := find_column(tables[at].columns, *names):
            not_features.add(column)
            return tables[at][column].to_numpy(object), column
        column = None if samples is None else find_column(samples.columns, *names)
        return (samples[column].iloc[at] if column and samples is not None else None), column

    for at, table in enumerate(tables):
        name = name_of(table, at + 1)
        (classes, found), (groups, grouping) = cells(at, class_column), cells(at, *group_columns)
        if not found:
            raise InputError(
                f"{name} has no column {class_column}. Name yours with class_column, or give points."
            )
        part = {"row": np.arange(1, len(table) + 1)}
        if label := find_column(table.columns, "label"):
            part["label"] = table[label].to_numpy()
        part |= {"group": _as_texts(groups, len(table)), "class": _as_texts(classes, len(table))}
        labelled = part["class"] != ""
        grouped_by = grouped_by or grouping or ""
        parts.append(
            pd.DataFrame({"table": name, "source": at} | {key: own[labelled] for key, own in part.items()})
        )
        if labelled.any():
            kept[at] = labelled
    rows = pd.concat(parts, ignore_index=True)
    classes, class_names = pd.factorize(rows["class"].to_numpy(object), sort=True)
    _require_enough(class_names, np.bincount(classes))

    groups = sources = rows.pop("source").to_numpy()
    if grouped_by:
        spelled, spellings = pd.factorize(rows["group"].to_numpy(object))
        if "" in spellings:
            row = rows[rows["group"] == ""].iloc[0]
            raise InputError(f"{row.table} has no {grouped_by} for row {row.row}; each example needs one.")
        groups = pd.factorize(np.array([each.casefold() for each in spellings], object))[0][spelled]
    elif len(kept) > 1:
        grouped_by, rows["group"] = "table", rows["table"]
    else:
        groups = np.arange(len(rows))

    first = tables[next(iter(kept))]
    bins = templates.bins_by_feature(first.columns)
    controls = templates.control_class(class_names.tolist(), control)
    if features:
        chosen = list(dict.fromkeys(found for name in features for found in _meant(first, bins, name)))
        if controls is None and bins.keys() & chosen:
            raise InputError("A histogram's difference needs a template. Name the wild type with control.")
        if leaks := not_features.intersection(chosen):
            raise InputError(f"{leaks.pop()} holds the classes or groups, and cannot be a feature.")
    else:
        chosen = _shared_features({at: tables[at] for at in kept}, not_features.union(*bins.values()))
        if controls is not None:
            chosen += bins
        elif bins:
            notes.append("The histograms were not used. To use them, name the wild type with control.")
    if empty := [name_of(table, at + 1) for at, table in enumerate(tables) if table.empty]:
        notes.append(f"There is nothing to learn from in {', '.join(empty)}.")

    def stacked(columns: Sequence[str]) -> np.ndarray:
        return np.vstack(
            [
                feature_matrix(tables[at], columns, name_of(tables[at], at + 1))[own]
                for at, own in kept.items()
            ]
        )

    values = np.full((len(rows), len(chosen)), np.nan)
    values[:, [name not in bins for name in chosen]] = stacked([name for name in chosen if name not in bins])
    histograms = {name: stacked(bins[name]) for name in chosen if name in bins}
    names = class_names.tolist()
    return Examples(
        rows, chosen, values, names, classes, groups, grouped_by, sources, controls, histograms, notes
    )


def _only_folders_tell(tables: Sequence[pd.DataFrame], samples: pd.DataFrame) -> bool:
    has_classes = any(find_column(table.columns, "class") for table in (*tables, samples))
    return not has_classes and "folder" in samples and samples["folder"].nunique() > 1


def _meant(table: pd.DataFrame, differences: Iterable[str], name: str) -> list[str]:
    """A feature's name stands for the columns of both views, where there are two."""
    known = [*table.columns, *differences]
    found = [find_column(known, name)]
    if not found[0]:
        found = [find_column(known, f"{view}_{name}") for view in ("sagittal", "transversal")]
    return [each for each in found if each] or [column_named(table, name)]


def _require_enough(class_names: np.ndarray, counts: np.ndarray) -> None:
    if len(class_names) < 2:
        raise InputError(
            f"Examples of at least two classes are needed; found {', '.join(class_names) or 'none'}."
        )
    for name, count in zip(class_names, counts, strict=True):
        if name.casefold() == UNSURE:
            raise InputError(
                f"{name} is what classify says of a doubtful object; leave its class blank instead."
            )
        if count < 2:
            raise InputError(f"The class {name} has one example. Check its spelling, or add more.")


def _shared_features(tables: dict[int, pd.DataFrame], not_features: set[str]) -> list[str]:
    first = next(iter(tables))
    for at, table in tables.items():
        require_same_units(
            table, tables[first].columns, name_of(table, at + 1), name_of(tables[first], first + 1)
        )
    joined = pd.concat(tables.values(), join="inner", ignore_index=True)
    for name in joined.select_dtypes(exclude=["number", "bool"]).columns.difference([*not_features]):
        # A slip in one cell must be reported, not cost the whole feature.
        numbers = pd.to_numeric(joined[name], errors="coerce")
        if 2 * numbers.count() > joined[name].count():
            joined[name] = numbers
    if not (features := default_features(joined, not_features)):
        raise InputError("No column of measurements is shared by all tables. Make them with measure-objects.")
    return features
