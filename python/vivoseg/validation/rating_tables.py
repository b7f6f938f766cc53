"""From tables as users keep them to a column for each method or rater."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.core.text import listed
from vivoseg.io.sheets import column_named, find_column, plain_name
from vivoseg.validation import columns
from vivoseg.validation.columns import ANIMALS, FILES, PARTS, chosen_column, columns_like, names

RATERS = "method|rater|observer|reader|scorer|annotator|operator"
_STANDARDS = "manual|reference|truth|true|gold"
_ASPECTS = "age|dpf|hpf|day|time|timepoint|group|genotype|treatment|condition"


class Ratings(NamedTuple):
    values: pd.DataFrame
    """A row for each thing that was measured, and a column for each method."""
    animals: pd.Series | None
    """Each row's animal. None if the rows are parts of animals that the table does not name."""
    groups: pd.Series | None


def ratings(
    table: pd.DataFrame, manual: pd.DataFrame | None, methods: Sequence[str] | None, rater: str | None,
    value: str | None, animal: str | None, item: Sequence[str] | None, group: str | None, notes: list[str],
) -> Ratings:  # fmt: skip
    parts = columns.holds_parts(table)
    table = columns.without_footer(table, notes)
    if manual is not None:
        table, methods = _beside(table, columns.without_footer(manual, notes), methods, value, notes)
    animal, group = chosen_column(table, animal, f"{ANIMALS}|{FILES}"), group and column_named(table, group)
    if rater or not (methods and all(find_column(table.columns, name) for name in methods)):
        rater = chosen_column(table, rater, RATERS)
    items = [column_named(table, name) for name in item or ()]
    taken = [animal, group, rater, *items, *columns_like(table, _ASPECTS)]
    if rater is None:
        values, rows = columns.numbers(table, _method_columns(table, methods, taken)), table
    else:
        keys = [
            key
            for key in dict.fromkeys(
                [animal, group, *items, *columns_like(table, f"{FILES}|{PARTS}|{_ASPECTS}")]
            )
            if key
        ]
        values, rows = _spread(table, rater, value, methods, keys, taken)
    if values.shape[1] < 2:
        raise InputError(f"Two methods or raters are needed, and there is only {listed(values.columns)}.")
    if not methods:
        values = values[sorted(values.columns, key=lambda name: not re.search(_STANDARDS, plain_name(name)))]
    who = None if parts else pd.Series(rows.index, rows.index)
    if animal:
        who = names(rows[animal])
        columns.refuse_blanks(who, animal, values.notna().any(axis=1))
    return Ratings(values, who, names(rows[group]) if group else None)


def _method_columns(table: pd.DataFrame, given: Sequence[str] | None, taken: list[str | None]) -> list[str]:
    if given:
        return list(dict.fromkeys(column_named(table, name) for name in given))
    found = columns.measurement_columns(table, taken)
    units = set(map(columns.unit_of, found))
    if len(found) < 2 or len(units - {None}) > 1 or (len(found) > 2 and columns_like(table, "error")):
        raise InputError(f"Name the columns to compare with methods. There are {listed(table.columns, 20)}.")
    return found


def _spread(
    table: pd.DataFrame, rater: str, value: str | None, methods: Sequence[str] | None, keys: list[str],
    taken: list[str | None],
) -> tuple[pd.DataFrame, pd.DataFrame]:  # fmt: skip
    """A long table's values side by side, and the keys of those rows."""
    found = [column_named(table, value)] if value else columns.measurement_columns(table, taken)
    if len(found) != 1:
        raise InputError(
            f"Name the column of measurements with value. There are {listed(table.columns, 20)}."
        )
    keys = keys or [c for c in table.columns if plain_name(c) in ("id", "pair", "item", "target")]
    if not keys:
        raise InputError("No column says which rows belong together; name it with animal or item.")
    measured, who = columns.numbers(table, found).iloc[:, 0], names(table[rater])
    labels = table[keys].apply(names)
    for column, cells in ((rater, who), (keys[0], labels[keys[0]])):
        columns.refuse_blanks(cells, column, measured.notna())
    labels = labels.fillna("")
    # A column that differs between the raters, such as the name of each one's file, is no part of the key.
    keys = [keys[0], *(key for key in keys[1:] if who.groupby(labels[key]).nunique().max() > 1)]
    labels, who, measured = (each[measured.notna()] for each in (labels, who, measured))
    row = labels.groupby(keys, sort=False).ngroup()
    if (twice := pd.concat([row, who], axis=1).duplicated()).any():
        at = twice.idxmax()
        raise InputError(
            f"{' '.join(labels.loc[at, keys])} has several values from {who[at]}; name the column that tells "
            "them apart with item."
        )
    values = pd.DataFrame({name: measured[who == name].set_axis(row[who == name]) for name in who.unique()})
    if methods:
        for name in methods:
            if find_column(values.columns, name) is None:
                raise InputError(f"The column {rater} has no {name!r}; it has {listed(values.columns)}.")
        values = values[list(dict.fromkeys(column_named(values, name) for name in methods))]
    return values.sort_index(), labels.groupby(row).first()


def _beside(
    table: pd.DataFrame,
    manual: pd.DataFrame,
    methods: Sequence[str] | None,
    value: str | None,
    notes: list[str],
) -> tuple[pd.DataFrame, Sequence[str]]:
    """The table with the manual values of the same files or animals, and the two columns to compare."""
    pairs = [(c, found) for c in columns_like(table, PARTS) if (found := find_column(manual.columns, c))]
    ours, theirs = (chosen_column(each, None, f"{FILES}|{ANIMALS}") for each in (table, manual))
    if ours:
        pairs.append((ours, find_column(manual.columns, ours) or theirs or manual.columns[0]))
    if not pairs:
        raise InputError("The two tables share no column of names to match their rows by.")
    left, right = (
        pd.MultiIndex.from_arrays([columns.file_keys(each[pair[side]]).fillna("") for pair in pairs])
        for side, each in enumerate((table, manual))
    )
    for keys, which in ((left, "table"), (right, "manual table")):
        if keys.has_duplicates:
            raise InputError(f"The {which} has several rows for {' '.join(keys[keys.duplicated()][0])}.")
    if not left.isin(right).any():
        raise InputError(f"No name in the manual table matches one of {listed(map(' '.join, left))}.")
    if len(unmatched := right[~right.isin(left)]):
        notes.append(f"Manual values without a match: {listed(map(' '.join, unmatched))}.")
    added = (
        manual.drop(columns=[column for _, column in pairs])
        .set_axis(right)
        .reindex(left)
        .set_axis(table.index)
    )
    measured = columns.measurement_columns(added, columns_like(added, _ASPECTS))
    added = added.rename(
        columns=lambda c: f"manual_{c}" if c in measured and find_column(table.columns, c) else c
    )
    joined = pd.concat([table, added.loc[:, ~added.columns.isin(table.columns)]], axis=1)
    if methods:
        return joined, methods
    shared = [column for column in measured if find_column(table.columns, column)]
    own = [column_named(table, value)] if value else [column_named(table, column) for column in shared]
    twin = own and find_column(added.columns, f"manual_{own[0]}")
    if len(own) != 1 or not (twin or len(measured) == 1):
        raise InputError(
            f"Name the two columns to compare with methods. There are {listed(joined.columns, 20)}."
        )
    return joined, [twin or find_column(added.columns, f"manual_{measured[0]}") or measured[0], own[0]]
