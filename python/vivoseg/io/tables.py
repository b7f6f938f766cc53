"""Tables as CSV files that spreadsheets open safely."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vivoseg.core.atomic import atomic_path
from vivoseg.core.results import Table

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 50_000


def _write(columns: Sequence[Any], rows: Iterable[Sequence[Any]], path: Path) -> None:
    """Write UTF-8 with a byte-order mark, without which Excel garbles accents."""
    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.write("\ufeff")
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows(rows)


def write_records(records: Sequence[dict[str, Any]], path: Path) -> None:
    """Write rows that need not all have the same columns."""
    columns = list(dict.fromkeys(column for record in records for column in record))
    _write(columns, ([_cell(record.get(column)) for column in columns] for record in records), path)


def write_table(table: Table, path: Path) -> None:
    """Write a pandas frame, with every digit of its numbers."""

    def rows() -> Iterator[Sequence[Any]]:
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = table.iloc[start : start + _ROWS_AT_ONCE]
            yield from zip(*(_cells(column) for _, column in part.items()), strict=True)

    _write(list(table.columns), rows(), path)


def _cells(column: Any) -> list[Any]:
    numeric = isinstance(column.dtype, np.dtype) and column.dtype.kind in "buif"
    cells = column.tolist() if numeric else list(map(_cell, column.tolist()))
    for missing in np.flatnonzero(column.isna()):
        cells[missing] = None
    return cells


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = " ".join(map(str, value))
    if isinstance(value, str):
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return None if isinstance(value, float) and math.isnan(value) else value
