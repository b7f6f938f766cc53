"""Users' tables, as spreadsheets save them: CSV, TSV and XLSX."""

import csv
import datetime
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from vivoseg.core.errors import InputError
from vivoseg.core.results import Table
from vivoseg.io.reading import reading
from vivoseg.io.sheet_numbers import looks_numeric, typed_columns
from vivoseg.io.tables import FORMULA_STARTS

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls")
_DELIMITERS = "\t;,|"
_ROWS_SAMPLED = 200
# Digits, signs and marks as an East Asian keyboard types them.
_FULL_WIDTH = {0xFEE0 + ord(sign): sign for sign in "+,-.0123456789"}
_UNIT = re.compile(r"[(\[]\D*\d?[)\]]|[-–%]|[nuµμmc]?m\^?[23²³]?|[mk]?g|m?s|dpf|hpf|days|weeks|px|fps|Hz")
_TOTALS = re.compile("(grand_)?total|sum|mean|average|median|sd|sem|stdev|std_dev")

Rows = list[list[Any]]

ANIMAL_COLUMNS = (
    "animal", "fish", "zebrafish", "embryo", "mouse", "rat",
    "patient", "subject", "specimen", "individual", "participant",
)  # fmt: skip
"""What users call the column that says which animal a row is from."""


@dataclass(frozen=True)
class Sheet:
    """A table's columns by name."""

    cells: dict[str, list[Any]]
    """As written, so that a file called 007 or 1.10 keeps its name."""
    values: dict[str, list[Any]]
    """With numbers where a whole column holds them, and None for an empty cell."""


def read_sheet(path: str | os.PathLike[str]) -> Sheet:
    """The table in a file, without title rows, comments, and empty rows and columns."""
    path = Path(path)
    with reading(path):
        data = path.read_bytes()
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError("it is an old or protected Excel file; save it as .xlsx or .csv.")
        rows, delimiter = (_workbook_rows(data), "") if data.startswith(b"PK\3\4") else _text_rows(data)
        cells = _columns([row for row in ([_clean(cell) for cell in row] for row in rows) if _filled(row)])
        return Sheet(cells, typed_columns(cells, delimiter))


def read_table(path: str | os.PathLike[str]) -> Table:
    """A CSV, TSV or XLSX file as a pandas frame. `attrs["name"]` is the file's stem."""
    import pandas as pd

    table = pd.DataFrame(read_sheet(path).values)
    table = table.astype({name: float for name in table.columns if table[name].isna().all()})
    table.attrs["name"] = Path(path).stem
    return table


def plain_name(name: object) -> str:
    """A heading without its case and punctuation: `Voxel size (µm)` is `voxel_size_um`."""
    return re.sub(r"[\W_]+", "_", str(name).casefold().replace("μ", "u")).strip("_")


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The column with the first of these names that there is, however its heading is typed."""
    columns = list(columns)
    plain = {plain_name(column): column for column in reversed(columns)}
    found = (name if name in columns else plain.get(plain_name(name)) for name in names)
    return next((column for column in found if column is not None), None)


def column_named(table: Table, name: str) -> str:
    """The column that a user means."""
    found = find_column(table.columns, name)
    if found is None:
        raise InputError(f"The table has no column {name!r}; it has {', '.join(map(str, table.columns))}.")
    return found


def _workbook_rows(data: bytes) -> Rows:
    """The first visible worksheet with a table. A merged cell's value holds for all its rows."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tables = [sheet for sheet in sheets if sheet.max_row > 1 and sheet.max_column > 1]
    sheet = (tables or sheets)[0]
    rows = [list(row) for row in sheet.values]
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _text_rows(data: bytes) -> tuple[Rows, str]:
    from charset_normalizer import from_bytes

    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None:
        raise InputError("it is not a text table; save it as .xlsx or as CSV UTF-8.")
    text = re.sub(r'\A"?sep=."?\s*?[\r\n]', "", str(decoded).rstrip("\x1a"))
    lines = [line for line in io.StringIO(text, newline="") if not re.match(r"# \w|```", line)]

    def split(delimiter: str, count: int | None = None) -> Rows:
        return list(csv.reader(lines[:count], delimiter=delimiter, skipinitialspace=True))

    def rows_alike(delimiter: str) -> int:
        rows = [row for row in split(delimiter, _ROWS_SAMPLED) if len(row) > 1 and _filled(row)]
        # Rows without a heading are one column of numbers with decimal commas.
        if not rows or (all(map(looks_numeric, rows[0])) and delimiter not in lines[0]):
            return 0
        return len(rows) if delimiter != "," else max(Counter(map(len, rows)).values())

    delimiter = max(_DELIMITERS, key=rows_alike)
    return split(delimiter), delimiter


def _clean(cell: Any) -> Any:
    if isinstance(cell, str):
        cell = cell.strip() if cell.isascii() else _normal_text(cell)
        return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta | bool):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else cell


def _normal_text(text: str) -> str:
    text = unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", text).replace("\xa0", " ")).strip()
    return narrow if looks_numeric(narrow := text.translate(_FULL_WIDTH)) else text


def _filled(row: list[Any]) -> int:
    return len(row) - row.count("")


def _heading_row(rows: Rows) -> int:
    """Titles fill fewer cells than the headings below them."""
    widest = max(map(_filled, rows[:_ROWS_SAMPLED]))
    at = next(at for at, row in enumerate(rows) if _filled(row) > widest / 2 or _filled(row) > 2)
    for below in range(at + 1, min(at + 10, len(rows) - 1)):
        row = rows[below]
        if _filled(row) > _filled(rows[at]):
            # Words above numbers are headings; a fuller row of data only has a column without one.
            over_numbers = any(map(looks_numeric, rows[below + 1])) and not any(map(looks_numeric, row))
            return below if over_numbers else at
        if _filled(row) == widest:
            break
    return at


def _without_margins(body: Rows) -> Rows:
    """Without a row of units at the top, or totals at the bottom, which would count as animals."""
    if body and _filled(body[0]) and all(_UNIT.fullmatch(str(cell)) for cell in body[0] if cell != ""):
        body = body[1:]
    labels = [plain_name(next(cell for cell in row if cell != "")) for row in body[-8:]]
    totals = len(list(takewhile(_TOTALS.fullmatch, reversed(labels))))
    # Where the same word also stands higher up, it is a value such as a method's name.
    if totals and not set(labels[-totals:]) & {plain_name(row[0]) for row in body[:-totals]}:
        return body[:-totals] or body
    return body


def _columns(rows: Rows) -> dict[str, list[Any]]:
    if not rows:
        raise InputError("it holds no table.")
    width = max(map(len, rows))
    headings, *body = (row + [""] * (width - len(row)) for row in rows[_heading_row(rows) :])
    if all(looks_numeric(cell) or cell == "" for cell in headings):
        raise InputError("its first row must name the columns.")
    body = _without_margins([row for row in body if row != headings])
    columns: dict[str, list[Any]] = {}
    for index, heading in enumerate(headings):
        cells = [row[index] for row in body]
        name = " ".join(str(heading).split()) or f"column_{index + 1}"
        if name in columns and columns[name] != cells:
            raise InputError(f"two columns are called {name!r}; rename one.")
        if heading != "" or _filled(cells):
            columns[name] = cells
    return columns
