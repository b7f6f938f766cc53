"""Whether groups of animals differ."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Option
from vivoseg.core.results import Figure, Results, Table
from vivoseg.validation.plots import COLOURS, panels, plain

HOLM = "Holm (1979), Scandinavian Journal of Statistics 6, 65-70."
_MOST_PLOTTED, _MOST_BRACKETS = 16, 6


@dataclass
class GroupComparison(Results):
    comparisons: Table
    tests: Table
    groups: Table
    animals: Table
    plot: Figure


class _Values(NamedTuple):
    """One measure. Each group has a value, perhaps NaN, for each of the animals."""

    groups: dict[str, np.ndarray]
    animals: Any


@operation("Validation", citations=(HOLM,))
def compare_groups(
    tables: Sequence[Table],
    *,
    value: Annotated[Sequence[str] | None, Option("Columns to compare")] = None,
    group: Annotated[str | None, Option("Column of groups")] = None,
    animal: Annotated[str | None, Option("Column of animals")] = None,
    paired: Annotated[bool, Option("Paired: the same animals in every group")] = False,
    test: Literal["parametric", "rank"] = "parametric",
    groups: Annotated[Sequence[str] | None, Option("Groups, in order"), ADVANCED] = None,
    control: Annotated[str | None, Option("Compare only with this group"), ADVANCED] = None,
    independent: Annotated[bool, Option("Animals are numbered anew in each group"), ADVANCED] = False,
    samples: Table | None = None,
) -> GroupComparison:
    """Test whether two or more groups of animals differ, with effect sizes and corrected post-hoc tests.

    Give summary.csv, a table of your own, or one table of segments, cells or beats for each animal. Rows
    of one animal are averaged first, so n always counts animals.

    Parameters
    ----------
    value
        The measurements. Default: every column of numbers.
    group
        Default: one called group, genotype, treatment, condition, age or the like. A table without one
        has a column for each group.
    animal
        Default: one called animal, fish, mouse or the like, else name or file.
    paired
        Each animal was measured in every group: before and after, on several days, or in two channels.
    test
        `parametric` uses Welch's or paired t tests and ANOVA. `rank` assumes no normal distribution.
    groups
        The groups to compare: values of the group column, or else columns. Default: all.
    control
        Compare each group with this one, instead of all with all.
    independent
        An animal's name recurs in several groups, but these are different animals.
    samples
        A sheet that gives each file's group, and its animal if one animal has several files.
    """
    import pandas as pd

    from vivoseg.validation.group_tables import animal_values

    if paired and independent:
        raise UsageError("Groups are either paired or independent, not both.")
    notes: list[str] = []
    found = animal_values(tables, samples, value, group, groups, animal, notes)
    values, order = found.values, found.groups
    measure_of, measures = pd.factorize(values["measure"])
    animal_of, animals = pd.factorize(values["animal"], sort=True)
    cells = np.full((len(measures), len(order), len(animals)), np.nan)
    cells[measure_of, pd.Index(order).get_indexer(values["group"]), animal_of] = values["value"]
    members = ~np.isnan(cells).all(axis=0)
    recurring = animals[members.sum(axis=0) > 1]
    if found.side_by_side and len(recurring) and not independent:
        paired = True
    if paired and not len(recurring):
        raise InputError("No animal occurs in two groups; for a paired test, name their column with animal.")
    if len(recurring) and found.chosen.keys() & {"animal"} and not paired and not independent:
        raise InputError(
            f"The animal {recurring[0]} occurs in several groups. Set paired if it is the same animal, or "
            "independent if each group's animals are numbered anew."
        )
    sizes = members.sum(axis=1)
    if sizes.min() < 2:
        raise InputError(
            f"Each group needs at least 2 animals, and {order[sizes.argmin()]!r} has {sizes.min()}. If "
            "that is not a misspelling, list the others with groups."
        )
    pairs = _pairs(order, control)
    by_measure = {
        str(measure): _Values(dict(zip(order, own[:, measured], strict=True)), animals[measured])
        for measure, own, measured in zip(measures, cells, ~np.isnan(cells).all(axis=1), strict=True)
        if value or np.nanmax(own) > np.nanmin(own)
    }
    with np.errstate(all="ignore"):
        outcomes = [
            _tested(name, own, pairs, paired, test == "rank", notes) for name, own in by_measure.items()
        ]
    pairwise = [row for _, rows in outcomes for row in rows]
    if all(np.isnan(row["p_value"]) for row in pairwise):
        raise InputError("No measure varies and has values for 2 animals in each of two groups.")
    tests = _tests_table([overall for overall, _ in outcomes])
    last = ("p_value", "p_corrected")
    headings = dict.fromkeys(name for row in pairwise for name in row if name not in ("n", "error_df", *last))
    comparisons = pd.DataFrame(pairwise, columns=[*headings, *last])
    described = pd.DataFrame(
        {"measure": measure, "group": name} | _described(each[~np.isnan(each)])
        for measure, own in by_measure.items()
        for name, each in own.groups.items()
    )
    summary = (
        tests.iloc[0].dropna().drop("p_across_measures", errors="ignore").to_dict() if len(tests) == 1 else {}
    )
    return GroupComparison(
        comparisons, tests, described, values, Figure(lambda: _draw(by_measure, comparisons, paired)),
        summary=summary or {"measures": len(tests), "n": int(tests["n"].max())},
        chosen=found.chosen | {"paired": paired},
        notes=list(dict.fromkeys(notes)),
    )  # fmt: skip


def _described(values: np.ndarray) -> dict[str, float]:
    n = len(values)
    mean, median = (values.mean(), np.median(values)) if n else (np.nan, np.nan)
    sd = values.std(ddof=1) if n > 1 else np.nan
    return {"n": n, "mean": mean, "sd": sd, "sem": sd / np.sqrt(n or 1), "median": median}


def _pairs(order: list[str], control: str | None) -> list[tuple[str, str]]:
    if control is None:
        return list(itertools.combinations(order, 2))
    for name in order:
        if name.casefold() == control.strip().casefold():
            return [(name, other) for other in order if other != name]
    raise InputError(f"There is no group {control!r}; there are {', '.join(order)}.")


def _tested(
    measure: str, values: _Values, pairs: list[tuple[str, str]], paired: bool, ranks: bool, notes: list[str]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The rows of the overall test and of the pairwise ones."""
    from scipy import special

    from vivoseg.validation import group_statistics as statistics

    cells = values.groups

    def columns(groups: Sequence[str]) -> list[np.ndarray]:
        own = np.array([cells[name] for name in groups])
        known = ~np.isnan(own)
        return [each[known.all(axis=0) if paired else its] for each, its in zip(own, known, strict=True)]

    def overall(groups: list[np.ndarray]) -> dict[str, Any]:
        row = {
            "measure": measure,
            "n": len(groups[0]) if paired else sum(map(len, groups)),
            "p_value": np.nan,
        }
        if len(groups) < 2 or min(map(len, groups)) < 2 or not np.ptp(np.concatenate(groups)):
            return row
        if len(groups) == 2:
            return row | statistics.two_groups(groups[0], groups[1], paired, ranks)._asdict()
        return row | statistics.several_groups(groups, paired, ranks)._asdict()

    rows = []
    for pair in pairs:
        first, second = columns(pair)
        row = dict(zip(("measure", "group_1", "group_2"), (measure, *pair), strict=True))
        row |= {"n_1": len(first), "n_2": len(second)}  # type: ignore[dict-item]
        figures: dict[str, Any] = {}
        if min(len(first), len(second)) > 1:
            difference, error, df = statistics.mean_difference(first, second, paired)
            margin = error * special.stdtrit(df, 0.975)
            figures = {
                "difference": difference,
                "difference_low": difference - margin,
                "difference_high": difference + margin,
                "change_percent": 100 * difference / abs(first.mean() or np.nan),
            }
        rows.append(row | figures | overall([first, second]))
    for row, corrected in zip(rows, statistics.holm(np.array([r["p_value"] for r in rows])), strict=True):
        row["p_corrected"] = corrected
    large_enough = [name for name, own in cells.items() if np.count_nonzero(~np.isnan(own)) > 1]
    for name in sorted(cells.keys() - large_enough):
        notes.append(f"The group {name} has fewer than 2 animals for some tests, and is left out of those.")
    if paired and len(incomplete := values.animals[np.isnan([*cells.values()]).any(axis=0)]):
        notes.append(f"Left out of the tests for which they lack a value: {', '.join(incomplete)}.")
    return overall(columns(large_enough or [*cells])), rows


def _tests_table(rows: list[dict[str, Any]]) -> Table:
    import pandas as pd

    from vivoseg.validation.group_statistics import holm

    leading = ["measure", "test", "n", "statistic", "df", "error_df", "p_value", "effect_size", "effect"]
    tests = {name: [row.get(name, np.nan) for row in rows] for name in leading}
    return pd.DataFrame(tests | {"p_across_measures": holm(np.array(tests["p_value"], float))})


def _draw(by_measure: dict[str, _Values], comparisons: Table, paired: bool) -> Any:
    import pandas as pd

    count = len(next(iter(by_measure.values())).groups)
    figure, all_axes = panels(min(len(by_measure), _MOST_PLOTTED), 4, (max(3.4, 1 + count), 3.8))
    for axes, (measure, values) in zip(all_axes, by_measure.items(), strict=False):
        animals = pd.DataFrame(values.groups)
        places = np.arange(count) + np.random.default_rng(0).uniform(-0.12, 0.12, (len(animals), 1))
        if paired:
            axes.plot(places.T, animals.to_numpy().T, color="0.8", linewidth=0.8, zorder=0)
        for at, (_, own) in enumerate(animals.items()):
            axes.scatter(places[:, at], own, 20, COLOURS[at % len(COLOURS)], alpha=0.85, linewidths=0)
            axes.errorbar(at + 0.27, own.mean(), own.std(), fmt="o", color="black", markersize=4, capsize=3)
        top, step = animals.max().max(), 0.11 * (animals.max().max() - animals.min().min())
        tested = comparisons[comparisons["measure"] == measure].dropna(subset="p_corrected")
        shown = tested.nsmallest(_MOST_BRACKETS, "p_corrected").sort_index()
        for level, row in enumerate(shown.itertuples(), 1):
            ends, height = animals.columns.get_indexer([row.group_1, row.group_2]), top + level * step
            axes.plot(
                ends.repeat(2), height - step * np.array([0.2, 0, 0, 0.2]), color="black", linewidth=0.8
            )
            axes.text(ends.mean(), height, f"p = {row.p_corrected:.2g}", ha="center", va="bottom", size=8)
        axes.set_xticks(range(count), [f"{plain(name)}\nn = {own.count()}" for name, own in animals.items()])
        axes.set(xlim=(-0.5, count - 0.4), ylabel=plain(measure))
    figure.supxlabel("Animals, mean ± SD; Holm-corrected p", size=8, color="0.35")
    return figure
