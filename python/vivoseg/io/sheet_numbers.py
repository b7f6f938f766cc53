"""Numbers in users' tables, whose decimal mark may be a point or a comma."""

import re
from collections.abc import Iterable
from typing import Any

from vivoseg.core.errors import InputError

_MISSING = {"", "na", "n/a", "n.a.", "nan", "#n/a", "#div/0!", "#value!", "null", "none", "nd", "-", "–", "?"}
_SPACERS = " '’\u202f\u2009"
_PLAIN = str.maketrans("−", "-", _SPACERS)


def _spelling(mark: str, thousands: str) -> re.Pattern[str]:
    # A leading zero, as in 007, marks a name.
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{thousands}{_SPACERS}]\d{{3}})+)"
    return re.compile(rf"[-+−]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)", re.I | re.A)


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_PLAIN_COLUMN = re.compile(r"(?:-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:e[-+]\d++)?(?=\n|\Z)|\n)*+", re.A)
_SURE_POINT = re.compile(r"\.(\d\d?|\d{4,})\b")


def looks_numeric(cell: Any) -> bool:
    return not isinstance(cell, str) or any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def typed_columns(columns: dict[str, list[Any]], delimiter: str) -> dict[str, list[Any]]:
    """Numbers where a whole column holds them, and None for what is missing."""
    plain = {name: text for name, cells in columns.items() if (text := _as_programs_write(cells))}
    texts = {
        name: {cell for cell in cells if isinstance(cell, str) and cell.casefold() not in _MISSING}
        for name, cells in columns.items()
        if name not in plain
    }
    possible = {name: {cell: _marks(cell) for cell in cells} for name, cells in texts.items()}
    numeric = {name: marks for name, marks in possible.items() if all(marks.values())}
    in_table = _certain(mark for marks in numeric.values() for mark in marks.values())
    in_table |= {"." for text in plain.values() if "." in text}
    typed: dict[str, list[Any]] = {}
    for name, cells in columns.items():
        if name in plain:
            typed[name] = [(float if "." in c or "e" in c else int)(c) if c else None for c in cells]
            continue
        if name not in numeric or all(isinstance(c, str) and c not in texts[name] for c in cells):
            typed[name] = [None if cell == "" else str(cell) for cell in cells]
            continue
        usual = _certain(numeric[name].values()) or in_table
        numbers = {
            cell: _number(cell, marks if len(marks) == 1 else _settled(cell, name, usual, delimiter))
            for cell, marks in numeric[name].items()
        }
        typed[name] = [numbers.get(cell) if isinstance(cell, str) else cell for cell in cells]
    return typed


def _as_programs_write(cells: list[Any]) -> str | None:
    """The column as one text, if it has only plain numbers whose points cannot separate thousands.

    One match over that text is far quicker than one for each cell.
    """
    text = "\n".join(map(str, cells))
    plain = set(map(type, cells)) == {str} and text.count("\n") < len(cells) and _PLAIN_COLUMN.fullmatch(text)
    return text if plain and text.strip() and ("." not in text or _SURE_POINT.search(text)) else None


def _marks(text: str) -> str:
    """The decimal marks with which this text is a number."""
    return "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text))


def _certain(marks: Iterable[str]) -> set[str]:
    return set(marks) & _SPELLINGS.keys()


def _settled(text: str, column: str, usual: set[str], delimiter: str) -> str:
    """The decimal mark of a number such as 1,234, going by the numbers around it."""
    if "," not in text and ("." not in text or "," not in usual):
        return "."
    if len(usual) == 1:
        return next(iter(usual))
    if not usual and delimiter == ";":
        return ","
    raise InputError(
        f"{text} in the column {column} may have a decimal mark or a thousands separator; "
        f"write {text.replace(',', '.')}0 or {re.sub('[.,]', '', text)}."
    )


def _number(text: str, mark: str) -> float:
    plain = text.translate(_PLAIN).replace("," if mark == "." else ".", "").replace(",", ".")
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)
