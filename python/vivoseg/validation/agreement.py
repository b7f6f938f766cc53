"""How well methods or raters agree."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from vivoseg.core.errors import InputError
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Option
from vivoseg.core.results import Figure, Results, Table
from vivoseg.validation.plots import COLOURS, panels, plain

if TYPE_CHECKING:
    from vivoseg.validation.rating_tables import Ratings

BLAND_ALTMAN = "Bland and Altman (1986), Lancet 1, 307-310."
SHROUT_FLEISS = "Shrout and Fleiss (1979), Psychological Bulletin 86, 420-428."
_FEWEST_ROWS, _MOST_PLOTTED = 3, 6


@dataclass
class Agreement(Results):
    agreement: Table
    variation: Table
    plot: Figure


@operation("Validation", citations=(BLAND_ALTMAN, SHROUT_FLEISS))
def agreement(
    table: Table,
    *,
    methods: Annotated[Sequence[str] | None, Option("Methods or raters")] = None,
    manual: Annotated[Table | None, Option("Second table, of manual values")] = None,
    value: Annotated[str | None, Option("Column of measurements")] = None,
    rater: Annotated[str | None, Option("Column of methods or raters"), ADVANCED] = None,
    animal: Annotated[str | None, Option("Column of animals"), ADVANCED] = None,
    item: Annotated[Sequence[str] | None, Option("Column of things measured"), ADVANCED] = None,
    group: Annotated[str | None, Option("Column of groups"), ADVANCED] = None,
) -> Agreement:
    """Compare methods or raters: Bland-Altman limits, correlations and coefficients of variation.

    The table has a column for each method, or one column that names the method in each row.

    Parameters
    ----------
    methods
        Those to compare, with the standard first. Default: all, with one called manual or the like first.
    manual
        Values to check against, which are matched to the table's rows by their names.
    value
        The measurement, where a long table or a manual table has several.
    rater
        In a long table, the column that names the method. Default: one called method, rater or the like.
    animal
        Default: one called animal, fish, mouse or the like, else name or file. Intervals count animals.
    item
        In a long table, what tells an animal's measurements apart. Default: vessel, segment, beat and so on.
    group
        Also give the coefficients of variation within each of these groups, such as types of vessel.
    """
    import pandas as pd

    from vivoseg.validation import agreement_statistics as statistics
    from vivoseg.validation.rating_tables import ratings

    notes: list[str] = []
    found = ratings(table, manual, methods, rater, value, animal, item, group, notes)
    values = found.values

    def complete(names: Sequence[str]) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        rows = values[list(names)].dropna()
        if found.animals is None:
            return rows.to_numpy(), np.zeros(len(rows), int), {"n": np.nan, "measurements": len(rows)}
        codes, animals = pd.factorize(found.animals[rows.index])
        return rows.to_numpy(), codes, {"n": len(animals), "measurements": len(rows)}

    pairs = []
    with np.errstate(all="ignore"):
        for first, second in itertools.combinations(values.columns, 2):
            rows, animals, counts = complete((first, second))
            if len(rows) < _FEWEST_ROWS:
                notes.append(f"{first} and {second} share only {len(rows)} measurements, and 3 are needed.")
                continue
            figures = statistics.bland_altman(rows[:, 0], rows[:, 1], animals)
            figures |= statistics.pearson(rows[:, 0], rows[:, 1], animals) | statistics.intraclass(
                rows, animals
            )
            pairs.append({"method_1": first, "method_2": second} | counts | figures)
        if not pairs:
            raise InputError(notes[-1])
        rows, animals, summary = complete(list(values.columns))
        if values.shape[1] == 2:
            summary |= {name: pairs[0][name] for name in ("bias", "lower_limit", "upper_limit", "pearson_r")}
        if len(rows) >= _FEWEST_ROWS:
            summary |= statistics.intraclass(rows, animals)
    if len(rows) < len(values):
        notes.append(f"{len(values) - len(rows)} of {len(values)} rows lack a value, and count only in part.")
    if found.animals is None or found.animals.nunique() == 1:
        notes.append(
            "The rows are parts of one animal, or of unnamed ones: the intervals hold for these alone."
        )
    pair_table = pd.DataFrame(pairs)
    return Agreement(
        pair_table, _variation(found), Figure(lambda: _draw(values, pair_table)), summary=summary, notes=notes
    )


def _variation(found: "Ratings") -> Table:
    import pandas as pd

    subsets = [
        ("all", found.values),
        *(() if found.groups is None else found.values.groupby(found.groups, sort=False)),
    ]
    table = pd.DataFrame(
        {
            "group": name,
            "method": method,
            "n": np.nan if found.animals is None else found.animals[own.dropna().index].nunique(),
            "measurements": own.count(),
            "mean": own.mean(),
            "sd": own.std(),
            "cv_percent": 100 * own.std() / abs(own.mean() or np.nan),
        }
        for name, subset in subsets
        for method, own in subset.items()
    )
    return table.drop(columns="group") if found.groups is None else table


def _draw(values: Table, pairs: Table) -> Any:
    pairs = pairs.head(_MOST_PLOTTED)
    figure, all_axes = panels(2 * len(pairs), 2, (4.6, 3.5))
    for row, scatter, limits in zip(pairs.itertuples(), all_axes[::2], all_axes[1::2], strict=True):
        first, second = values[[row.method_1, row.method_2]].dropna().to_numpy().T
        dots = {"s": 20, "color": COLOURS[0], "alpha": 0.75, "linewidths": 0}
        scatter.scatter(first, second, **dots)
        scatter.axline((first.mean(), first.mean()), slope=1, color="0.6", linewidth=0.8, zorder=0)
        scatter.set(xlabel=plain(row.method_1), ylabel=plain(row.method_2))
        scatter.set_title(f"r = {row.pearson_r:.3f}, ICC = {row.icc:.3f}", size=10)
        limits.scatter((first + second) / 2, second - first, **dots)
        limits.axhline(0, color="0.6", linewidth=0.8, zorder=0)
        limits.axhspan(row.bias_low, row.bias_high, color=COLOURS[1], alpha=0.12, linewidth=0)
        for level, style in ((row.lower_limit, "--"), (row.bias, "-"), (row.upper_limit, "--")):
            limits.axhline(level, color=COLOURS[1], linestyle=style, linewidth=1)
        limits.set(xlabel="Mean of both", ylabel=plain(f"{row.method_2} − {row.method_1}"))
        limits.set_title(
            f"Bias {row.bias:.3g}, limits {row.lower_limit:.3g} to {row.upper_limit:.3g}", size=10
        )
    return figure
