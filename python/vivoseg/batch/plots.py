"""The report's dot plots by group, as coordinates for its SVG."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vivoseg.batch.summary import Row, Summary
from vivoseg.core.text import natural_order
from vivoseg.io.sheets import plain_name

_MOST_GROUPS, _MOST_GROUPINGS, _MOST_DOTS = 12, 6, 15_000
_LEFT, _TOP, _HEIGHT, _GROUP_WIDTH = 62, 10, 160, 74
_SETTINGS = ("voxel_size", "pixel_size", "unit", "channel", "fps", "frame_rate", "series", "notes")


@dataclass
class Group:
    label: str
    x: float
    median_y: float
    dots: list[tuple[float, float, str]]


@dataclass
class Plot:
    column: str
    width: float
    ticks: list[tuple[float, str]]
    groups: list[Group]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def shown(value: Any) -> str:
    """A value as the report prints it."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return "" if value is None else str(value)


def plots_by_group(summary: Summary) -> dict[str, list[Plot]]:
    """The plots for each of the sheet's columns that sorts inputs into a few groups; else for all as one."""
    rows = summary.rows
    groupings = []
    for column in summary.sample_columns:
        values = [row.sample[column] for row in rows if row.sample.get(column) is not None]
        distinct = len(set(values))
        is_measure = distinct == len(values) and (distinct > 4 or any(map(is_number, values)))
        if 1 < distinct <= _MOST_GROUPS and not is_measure and not plain_name(column).startswith(_SETTINGS):
            groupings.append((any(map(is_number, values)), distinct == len(values), column))
    columns = [column for *_, column in sorted(groupings, key=lambda each: each[:2])][:_MOST_GROUPINGS]
    found: dict[str, list[Plot]] = {}
    dots = 0
    for grouping in columns or [""]:
        if dots < _MOST_DOTS:
            found[grouping] = [
                plot for name in summary.figure_columns if (plot := _plot(rows, name, grouping))
            ]
            dots += len(rows) * len(found[grouping])
    return {grouping: plots for grouping, plots in found.items() if plots}


def _ticks(low: float, high: float) -> list[float]:
    decade = 10 ** math.floor(math.log10((high - low) / 4))
    step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= (high - low) / 4.5)
    return [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _plot(rows: Sequence[Row], column: str, grouping: str) -> Plot | None:
    members: dict[str, list[Row]] = {}
    for row in rows:
        if is_number(row.figures.get(column)):
            label = shown(row.sample.get(grouping)) or "(none)" if grouping else "all"
            members.setdefault(label, []).append(row)
    values = [row.figures[column] for group in members.values() for row in group]
    if len(values) < 2 or math.isclose(min(values), max(values), rel_tol=1e-6, abs_tol=1e-200):
        return None
    ticks = _ticks(min(values), max(values))

    def height(value: float) -> float:
        return round(_TOP + _HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    groups = []
    width = max(_GROUP_WIDTH, 200 // len(members))
    for at, label in enumerate(sorted(members, key=natural_order)):
        centre, own = _LEFT + (at + 0.5) * width, members[label]
        # The golden ratio spreads the dots evenly, and alike in every plot.
        dots = [
            (
                round(centre + ((n * 0.618 + 0.5) % 1 - 0.5) * 0.55 * width, 1),
                height(row.figures[column]),
                row.stem,
            )
            for n, row in enumerate(own)
        ]
        groups.append(
            Group(label, centre, height(statistics.median(row.figures[column] for row in own)), dots)
        )
    labels = [(height(tick), f"{tick:.7g}") for tick in ticks]
    return Plot(column, _LEFT + len(groups) * width + 6, labels, groups)
