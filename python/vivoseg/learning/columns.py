"""Which columns of a table may be features, and their values as a matrix."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.core.units import MICROMETRES_PER, PIXELS
from vivoseg.io.sheets import find_column

_UNIT = re.compile(rf"(?<=_)({'|'.join((PIXELS, *MICROMETRES_PER))})(?=[23]?$)")
_DISTANCE = re.compile(r"_centre_[a-z]m$|_centre_px$")
# A name with one of these words says which object this is, where it lies, or what it was called.
_TELLING_WORDS = set(
    """id ids index idx unnamed label labels frame slice class predicted confidence fold group animal mouse
    fish well plate file series stack sample batch date time timestamp x y z xm ym zm bx by bz xstart ystart
    centroid centre center bbox box position coords orientation angle azimuth elevation roll azim elev border
    feretx ferety""".split()  # noqa: SIM905
)
_TELLING_NAMES = {
    "",
    "no",
    "nr",
    "n",
    "t",
    "ch",
    "number",
    "object",
    "cell",
    "larva",
    "row",
    "column",
    "image",
}
_TELLING_NAMES |= {"roi", "channel", "segment", "day", "replicate", "experiment", "acquisition", "view"}


def default_features(table: pd.DataFrame, others: Iterable[str]) -> list[str]:
    """The numeric columns, without `others`, identifiers, and positions in the image."""
    # These two change with the voxel size, which no unit would show.
    excluded = {*others, "voxels", "total_intensity"}
    return [
        name
        for name, values in table.select_dtypes("number").items()
        if name not in excluded
        and not _identifies(name)
        and _varies_freely(values.to_numpy(float, na_value=np.nan))
    ]


def is_of_larvae(table: pd.DataFrame) -> bool:
    """Whether the table is from measure-larvae. A sorter acts on such calls, so none may be a guess."""
    return "larva" in table


def _identifies(name: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if words[:1] == ["region"] or {"to", "from"} & set(words) or _DISTANCE.search(name):
        return False  # Measured from a landmark, not from the image's corner.
    numbering = words[-1:] in (["no"], ["nr"], ["num"], ["number"]) and "".join(words[:-1]) in _TELLING_NAMES
    return numbering or "".join(words) in _TELLING_NAMES or bool(_TELLING_WORDS.intersection(words))


def _varies_freely(values: np.ndarray) -> bool:
    """Whether the values are neither all alike nor a count of the rows."""
    ordered = np.sort(values)
    counts_rows = len(values) > 5 and (ordered[1:] == ordered[:-1] + 1).all()
    return bool((ordered > ordered[:1]).any() and not counts_rows)


def _quantity(column: str) -> str:
    return _UNIT.sub("*", column).replace("volume_*3", "area_*2")


def require_same_units(table: pd.DataFrame, features: Iterable[str], name: str, expected_by: str) -> None:
    """Refuse a table that has one of these features in another unit only."""
    absent = [feature for feature in features if feature not in table]
    by_stem = {_quantity(column): column for column in map(str, table.columns)} if absent else {}
    for feature in absent:
        if found := by_stem.get(_quantity(feature)):
            raise InputError(
                f"{name} has {found}, but {expected_by} has {feature}. "
                "Measure both in one unit, and in 2D or in 3D; voxel_size supplies a missing calibration."
            )


def feature_matrix(table: pd.DataFrame, features: Sequence[str], name: str) -> np.ndarray:
    """A row for each object, with NaN for what is blank."""
    return np.reshape([*feature_columns(table, features, name)], (len(features), len(table))).T


def feature_columns(table: pd.DataFrame, features: Sequence[str], name: str) -> Iterator[np.ndarray]:
    """The columns of `feature_matrix`, which may be the table's own."""
    found = [feature if feature in table else find_column(table.columns, feature) for feature in features]
    if missing := [feature for feature, column in zip(features, found, strict=True) if not column]:
        raise InputError(f"{name} lacks {', '.join(missing)}. Measure it as the examples were measured.")
    for feature, column in zip(features, found, strict=True):
        cells = table[column]
        if cells.dtype == float:
            values = np.asarray(cells.array)
        else:
            values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
            for row in np.flatnonzero(np.isnan(values) & cells.notna().to_numpy(bool))[:1]:
                raise InputError(f"{name}: {feature} is {cells.iat[row]!r} in row {row + 1}, not a number.")
        infinite = np.isinf(values)
        yield np.where(infinite, np.nan, values) if infinite.any() else values
