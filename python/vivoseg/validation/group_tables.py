"""From tables as users keep them to one value for each animal, group and measure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.core.text import listed
from vivoseg.io.sheets import column_named, find_column, plain_name
from vivoseg.validation import columns
from vivoseg.validation.columns import ANIMALS, FILES, REMARKS, categories, chosen_column, names

GROUPS = (
    "group|genotype|treatment|condition|strain|reporter|transgenic|stage|age|dpf|hpf|timepoint|time|day|dose"
)
_SOURCE = "table of origin"


class Animals(NamedTuple):
    values: pd.DataFrame
    """The columns measure, group, animal, value, and rows: how many were averaged."""
    groups: list[str]
    side_by_side: bool
    """Whether each row named one animal and held its value in every group."""
    chosen: dict[str, object]


def animal_values(
    tables: Sequence[pd.DataFrame], samples: pd.DataFrame | None, value: Sequence[str] | None,
    group: str | None, groups: Sequence[str] | None, animal: str | None, notes: list[str],
) -> Animals:  # fmt: skip
    parts = any(columns.holds_parts(table, group) for table in tables)
    sources = [columns.source_name(table) or f"table {number}" for number, table in enumerate(tables, 1)]
    table = _with_sheet(_joined(tables, sources, notes), samples, sources, notes)
    for name in (animal, group, *(value or ())):
        if name and not find_column(table.columns, name):
            column_named(table.drop(columns=_SOURCE), name)  # Refuses it, and lists the user's own columns.
    animal = chosen_column(table, animal, f"{ANIMALS}|{FILES}")
    if animal is None and not parts:
        animal = next((c for c in table.columns if plain_name(c) in ("id", "pair")), None)
    named_columns = groups and all(plain_name(name) in map(plain_name, table.columns) for name in groups)
    if group or not named_columns:
        group = chosen_column(table, group, GROUPS) or _only_grouping(table, animal)
    if group is None and len(tables) > 1 and not named_columns and (animal or not parts):
        group = _SOURCE
    if animal is None and len(tables) > 1 and group != _SOURCE:
        animal = _SOURCE
    if animal is None and parts:
        raise InputError(
            "The rows are segments, cells or beats, and n must count animals. Name the column of animals "
            "with animal, or give one table for each animal and a sheet of their groups with samples."
        )
    if animal is None:
        notes.append("No column names the animals, so each row is taken as one animal.")
    who = categories(table[animal] if animal else pd.Series(table.index + 1, table.index))

    taken = [animal, group, _SOURCE, *columns.columns_like(table, GROUPS)]
    if group is None:
        wide = _group_columns(table, groups or value, taken, several=len(tables) > 1)
        measured = columns.numbers(table, wide)
        filled = measured.notna().any(axis=1)
        means = _animal_means(measured, categories(pd.Series("value", table.index)), who, ["value"])
        means, order = means.assign(measure="value", group=means["measure"]), wide
    else:
        wanted = [column_named(table, name) for name in value or ()] or columns.measurement_columns(
            table, taken
        )
        if not wanted:
            raise InputError(
                f"No column holds measurements; there are {listed(table.columns.drop(_SOURCE))}."
            )
        measured, labels = columns.numbers(table, list(dict.fromkeys(wanted))), categories(table[group])
        filled = measured.notna().any(axis=1)
        if samples is None and not columns.columns_like(table, "error"):
            columns.refuse_blanks(labels, group, filled)
        elif labels.isna().any():
            notes.append(f"Left out for want of a {group}: {listed(who[labels.isna()].unique())}.")
        order = _levels(labels, groups, group)
        means = _animal_means(measured, labels, who, order)
    columns.refuse_blanks(who, str(animal), filled)
    if animal and group and not filled.all() and len(empty := set(who.dropna()) - set(who[filled])):
        notes.append(f"Left out for want of a value: {listed(sorted(empty))}.")

    if (means["rows"] > 1).any():
        notes.append(f"Each animal counts once, by the mean of its rows (up to {means['rows'].max()}).")
    chosen: dict[str, object] = {
        k: c for k, c in (("group", group), ("animal", animal)) if c not in (None, _SOURCE)
    }
    return Animals(means, order, group is None and animal is not None, chosen)


def _animal_means(measured: pd.DataFrame, labels: pd.Series, who: pd.Series, kept: list[str]) -> pd.DataFrame:
    """A row for each measure of each animal in each of the `kept` groups, in the order of the table."""
    groups, animals = labels.cat.categories, who.cat.categories
    group_of, animal_of = (each.cat.codes.to_numpy(np.intp) for each in (labels, who))
    rows = np.flatnonzero(np.append(groups.isin(kept), False)[group_of] & (animal_of >= 0))
    pair_of, pairs = pd.factorize(group_of[rows] * len(animals) + animal_of[rows])
    values = measured.to_numpy().T.take(rows, axis=1)
    counts, sums = (
        np.array([np.bincount(pair_of, each, len(pairs)) for each in weights])
        for weights in (~np.isnan(values), np.where(np.isnan(values), 0, values))
    )
    measure, pair = np.nonzero(counts)
    group, animal = np.divmod(pairs[pair], max(len(animals), 1))
    return pd.DataFrame(
        {
            "measure": measured.columns[measure].tolist(),
            "group": groups[group].tolist(),
            "animal": animals[animal].tolist(),
            "value": sums[measure, pair] / counts[measure, pair],
            "rows": counts[measure, pair].astype(int),
        }
    )


def _joined(tables: Sequence[pd.DataFrame], sources: list[str], notes: list[str]) -> pd.DataFrame:
    if not tables:
        raise InputError("Give at least one table.")
    if len(set(sources)) < len(sources):
        raise InputError(
            f"Two tables belong to {max(sources, key=sources.count)}; rename one, or give just one."
        )
    headings: dict[str, str] = {}
    cleaned = [columns.without_footer(table, notes) for table in tables if len(table) or len(tables) == 1]
    filled = [source for source, table in zip(sources, tables, strict=True) if len(table)]
    if not filled:
        raise InputError("The tables have no rows.")
    if len(filled) < len(sources):
        notes.append(f"Left out for want of rows: {listed(s for s in sources if s not in filled)}.")
    if len(tables) > 1:
        cleaned = [own.rename(columns=lambda c: headings.setdefault(plain_name(c), c)) for own in cleaned]
    return pd.concat(
        [own.assign(**{_SOURCE: source}) for own, source in zip(cleaned, filled, strict=True)],
        ignore_index=True,
    )


def _with_sheet(
    table: pd.DataFrame, sheet: pd.DataFrame | None, sources: list[str], notes: list[str]
) -> pd.DataFrame:
    """The table with the sheet's columns, matched by the names of the files or of the animals."""
    if sheet is None:
        return table
    sheet = _named_by_position(sheet, sources)
    pairs = [
        (
            int(
                columns.file_keys(table[ours].drop_duplicates())
                .isin(columns.file_keys(sheet[theirs]).dropna())
                .sum()
            ),
            ours,
            theirs,
        )
        for ours in [*columns.columns_like(table, f"{FILES}|{ANIMALS}"), _SOURCE]
        for theirs in columns.columns_like(sheet, f"{FILES}|{ANIMALS}") or sheet.columns[:1]
    ]
    matched, ours, theirs = max(pairs, key=lambda pair: pair[0])
    if not matched:
        raise InputError(
            f"The sample sheet's column {theirs} names none of {listed(table[pairs[0][1]].unique())}."
        )
    sheet = sheet.dropna(subset=theirs).drop_duplicates()
    keys = columns.file_keys(sheet[theirs])
    if keys.duplicated().any():
        raise InputError(f"The sample sheet lists {sheet[theirs][keys.duplicated()].iloc[0]} twice.")
    added = sheet.set_axis(keys).reindex(columns.file_keys(table[ours])).set_axis(table.index)
    unlisted = added[theirs].isna()
    if unlisted.any():
        notes.append(
            f"Left out, as the sample sheet does not list them: {listed(table[ours][unlisted].unique())}."
        )
    replaced = [column for column in table.columns if plain_name(column) in map(plain_name, added.columns)]
    return pd.concat([table.drop(columns=replaced), added], axis=1)[~unlisted]


def _named_by_position(sheet: pd.DataFrame, sources: list[str]) -> pd.DataFrame:
    """A batch gives one row for each table, in their order, under names that may be patterns."""
    if len(sheet) != len(sources) or len(sources) == 1:
        return sheet
    ours, headings = columns.file_keys(pd.Series(sources, sheet.index)), columns.columns_like(sheet, FILES)
    for heading in headings or sheet.columns[:1]:
        theirs = columns.file_keys(sheet[heading])
        if (theirs.isin(ours) & (theirs != ours)).any():
            return sheet
    return sheet.drop(columns=headings).assign(name=sources)[sheet.notna().any(axis=1)]


def _only_grouping(table: pd.DataFrame, animal: str | None) -> str | None:
    """The one column of repeated words, if there is just one."""
    skipped = {animal, _SOURCE, *columns.measurement_columns(table, ())}
    skipped |= set(columns.columns_like(table, f"{FILES}|{columns.PARTS}|{REMARKS}"))
    found = [
        c
        for c in table.columns
        if c not in skipped and 2 <= names(table[c]).nunique() <= table[c].count() / 2
    ]
    # In a table of cells, such a column holds their classes rather than the animals' groups.
    return found[0] if len(found) == 1 and not columns.holds_parts(table) and animal != _SOURCE else None


def _group_columns(
    table: pd.DataFrame, given: Sequence[str] | None, taken: list[str | None], several: bool
) -> list[str]:
    if given and len(given) > 1:
        return list(dict.fromkeys(column_named(table, name) for name in given))
    found = columns.measurement_columns(table, taken)
    ours = several or columns.columns_like(table, "error") or table[_SOURCE].iloc[0] == "summary"
    if given or ours or len(found) < 2 or len(set(map(columns.unit_of, found))) > 1:
        raise InputError(
            "No column tells the groups apart. Name it with group, give a sheet of groups with samples, or "
            f"list a column for each group with groups. There are {listed(table.columns.drop(_SOURCE), 20)}."
        )
    return found


def _levels(labels: pd.Series, given: Sequence[str] | None, column: str) -> list[str]:
    found = {label.casefold(): label for label in labels.cat.categories}
    for name in given or ():
        if name.casefold() not in found:
            raise InputError(f"There is no group {name!r}; the column {column} has {listed(found.values())}.")
    levels = list(dict.fromkeys(found[name.casefold()] for name in given or found))
    if len(levels) < 2:
        raise InputError(
            f"Two groups or more are needed, and {column} has only {listed(levels) or 'blanks'}."
        )
    numeric = pd.to_numeric(pd.Series(levels), errors="coerce").notna().all()
    return sorted(levels, key=float) if numeric and not given else levels
