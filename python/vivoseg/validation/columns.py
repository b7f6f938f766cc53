"""What the columns of a user's table mean: animals, parts of animals, groups and measurements."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.io.sheet_numbers import looks_numeric
from vivoseg.io.sheets import ANIMAL_COLUMNS, column_named, plain_name

ANIMALS = "|".join((*ANIMAL_COLUMNS, "larva"))
FILES = "name|file|filename|image|stack|video|input|sample|case"
PARTS = "segment|cell|beat|label|object|branch|vessel|line|roi|frame|slice"
REMARKS = "notes?|errors?|comments?|remarks?"
_ROW_NUMBERS = r"id|no|nr|n|number|index|row|replicate|pair|column_1|unnamed_0|"
_FOOTER = r"mean|average|avg|median|total|sum|sd|stdev|std|sem|min|max|count"
_OUR_TABLES = r"_(segments|beats|frames|objects|cells|features|diameters|distances|classes|regions|nodes)$"
_EXTENSION = r"(\.ome)?\.(tiff?|png|jpe?g|czi|lif|nd2|nii(\.gz)?|nrrd|mha|zarr|avi|mp4|dcm|csv)$"


def columns_like(table: pd.DataFrame, words: str) -> list[str]:
    """The columns named by one of these words, as in `Fish`, `fish ID` or `Fish no.`, in the words' order."""
    plain = [(column, plain_name(column)) for column in table.columns]
    patterns = (re.compile(rf"{word}(_?(id|no|nr|num|number|name))?") for word in words.split("|"))
    return [column for pattern in patterns for column, name in plain if pattern.fullmatch(name)]


def chosen_column(table: pd.DataFrame, given: str | None, words: str) -> str | None:
    """The column that the user named, or else the first with a usual name."""
    return column_named(table, given) if given else next(iter(columns_like(table, words)), None)


def row_numbers(table: pd.DataFrame) -> list[str]:
    return [column for column in table.columns if re.fullmatch(_ROW_NUMBERS, plain_name(column))]


def source_name(table: pd.DataFrame) -> str:
    """The image that a table such as `fish1_segments` was measured in."""
    return re.sub(_OUR_TABLES, "", str(table.attrs.get("name", "")))


def holds_parts(table: pd.DataFrame, group: str | None = None) -> bool:
    """Whether the rows are segments, cells, beats or the like. A `group` may be called line or vessel."""
    named = [column for column in columns_like(table, PARTS) if plain_name(column) != plain_name(group)]
    return bool(named) or source_name(table) != table.attrs.get("name", "")


def names(cells: pd.Series) -> pd.Series:
    """Cells as text. Those that differ only in case or spaces get the first spelling; blanks are NaN."""
    return categories(cells).astype(object)


def categories(cells: pd.Series) -> pd.Series:
    """`names` as categories in the order of the table, which are quick to compare."""
    spellings: dict[str, str] = {}

    def spelled(cell: object) -> str | None:
        text = " ".join((f"{cell:.15g}" if isinstance(cell, float) else str(cell)).split())
        return spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text) or None

    codes, distinct = pd.factorize(np.asarray(cells) if cells.dtype == "string" else cells)
    merged, texts = pd.factorize(np.array([*map(spelled, distinct), None], object))
    coded = pd.Categorical.from_codes(merged[codes], pd.Index(texts, object), validate=False)
    return pd.Series(coded, cells.index, name=cells.name)


def file_keys(cells: pd.Series) -> pd.Series:
    """Names for matching two tables, without folder, extension and case."""
    return names(cells).map(
        lambda name: re.sub(_EXTENSION, "", re.split(r"[\\/]", name.casefold())[-1]), na_action="ignore"
    )


def without_footer(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The table without empty rows, and without the means and totals that people add below it."""
    # Most tables have a column of numbers without a gap, which settles it at a glance.
    if not any(cells.dtype.kind in "iuf" and not cells.hasnans for _, cells in table.items()):
        table = table.dropna(how="all")
    table = table.reset_index(drop=True)
    if table.empty:
        raise InputError("The table has no rows.")

    def has_word(cells: Iterable[object]) -> bool:
        return any(re.fullmatch(_FOOTER, plain_name(cell)) for cell in cells)

    footer = len(list(itertools.takewhile(has_word, table.iloc[:-7:-1, :2].to_numpy())))
    # Where such a word also occurs higher up, it names a method or a group.
    if 0 < footer < len(table) and not has_word(set(table.iloc[:-footer, :2].to_numpy().ravel())):
        notes.append("Left out the rows of means or totals at the end of the table.")
        return table.iloc[:-footer]
    return table


def measurement_columns(table: pd.DataFrame, taken: Iterable[str | None]) -> list[str]:
    """The columns that hold mostly numbers, and do not merely name or count the rows."""
    skipped = {*taken, *columns_like(table, f"{ANIMALS}|{FILES}|{PARTS}|{REMARKS}"), *row_numbers(table)}
    return [
        column
        for column in table.columns
        if column not in skipped
        and table[column].dtype != bool
        and table[column].dropna().head(200).map(looks_numeric).astype(float).mean() > 0.5
    ]


def numbers(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """These columns as numbers, with NaN for what is missing or infinite. Other text is refused."""
    converted = table[list(columns)]
    for column in (name for name, kind in converted.dtypes.items() if kind.kind not in "iuf"):
        converted = converted.assign(**{column: pd.to_numeric(table[column], errors="coerce")})
        unread = table.loc[converted[column].isna(), column].dropna().astype(str).str.strip()
        unread = unread[~unread.str.casefold().isin(("", "na", "n/a", "nan", "-"))]
        if len(unread):
            cell = next((text for text in unread if not looks_numeric(text)), unread.iloc[0])
            raise InputError(
                f"The column {column} holds {cell!r}, which is no number; correct or empty that cell."
            )
    values = converted.to_numpy(float, na_value=np.nan)
    return pd.DataFrame(np.where(np.isfinite(values), values, np.nan), table.index, converted.columns)


def refuse_blanks(cells: pd.Series, column: str, measured: pd.Series) -> None:
    """A blank name may mean "as above" or "unknown", so it is not guessed."""
    blank = cells.isna() & measured
    if blank.any():
        raise InputError(f"The column {column} is empty in data row {blank.idxmax() + 1}; fill in every row.")


def unit_of(column: str) -> str | None:
    """The unit that ends a heading such as `volume_um3`."""
    found = re.search(r"_((?:px|[nucm]?m)[23]?|percent|[um]l|bpm|s)$", plain_name(column))
    return found and found[1]
