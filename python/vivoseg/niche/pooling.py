"""Comparing real cells with their random copies, over the stacks of each animal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.core.progress import tracked
from vivoseg.core.results import Figure
from vivoseg.io.sheets import ANIMAL_COLUMNS, find_column
from vivoseg.learning.examples import as_text, case_twins, require_row_each
from vivoseg.niche.placement import Placement, Stack, tolerated_overlap

ALL = "(all)"


def animals_of(names: Sequence[str], samples: pd.DataFrame | None, named: str | None) -> list[str]:
    """Each stack's animal. Without a sheet, all stacks are pooled."""
    if samples is None:
        if named:
            raise InputError(f"Pooling by {named} needs a sample sheet with that column.")
        return [ALL] * len(names)
    require_row_each(samples, len(names))
    column = find_column(samples.columns, *((named,) if named else ANIMAL_COLUMNS))
    if not column:
        raise InputError(f"The sample sheet has no column {named or 'of animals'}; name one with animal.")
    animals = [as_text(cell) for cell in samples[column]]
    if "" in animals:
        raise InputError(f"The sample sheet gives no {column} for {names[animals.index('')]}.")
    return animals


def compare_with_random(
    stacks: Sequence[Stack], animals: Sequence[str], measure: str, draws: int, seed: int
) -> dict[str, Any]:
    """The results and findings that niche-distances and analyze-niche share."""
    first = stacks[0]
    for stack in stacks:
        if stack.unit != first.unit:
            raise InputError(
                f"{stack.name} is in {stack.unit}, but {first.name} in {first.unit}. Supply voxel_size."
            )
    placements = [Placement(stack) for stack in tracked(stacks, "Finding the marrow space")]
    overlap = tolerated_overlap(placements)
    parts = [
        placement.measured(measure, overlap, draws, (seed, at))
        for at, placement in enumerate(tracked(placements, "Placing cells at random"))
    ]
    cells = pd.concat([table for table, _ in parts], ignore_index=True)
    animal_of = np.repeat(np.array(animals, object), [len(table) for table, _ in parts])
    cells.insert(0, "animal", animal_of)

    rows: list[dict[str, Any]] = []
    curves, summary = {}, {"stacks": len(stacks), "cells": len(cells)}
    summary["debris_left_out"] = sum(len(stack.left_out) for stack in stacks)
    notes = case_twins(animals) + ([] if len(cells) else ["No cells were found."])
    if untested := int((~cells["in_test"]).sum()):
        notes.append(
            f"{untested} cells reach too far out of the marrow space to be compared with random ones."
        )
    for name in first.components:
        distances = np.vstack([compared[name] for _, compared in parts])
        known = ~np.isnan(distances[:, 0])
        by_animal = {animal: distances[known & (animal_of == animal)] for animal in dict.fromkeys(animals)}
        found = {animal: own for animal, own in by_animal.items() if len(own)}
        ranks = {animal: _mean_ranks(own) for animal, own in found.items()}
        if found:
            ranks[ALL] = np.mean(list(ranks.values()), axis=0)
        for animal, own in (by_animal | {ALL: distances[known]}).items():
            chosen = known & ((animal_of == animal) | (animal == ALL))
            row = {"animal": animal, "component": name, "cells": len(own)}
            row["may_be_outside"] = int(cells[f"{name}_may_be_outside"][chosen].sum())
            rows.append(row | _comparison(own, ranks.get(animal), f"{measure}_{first.unit}"))
        summary |= {
            f"{name}_{key}": value for key, value in rows[-1].items() if key.startswith(("med", "p_v"))
        }
        curves[name] = (found, rows[-1]["p_value"])
        if lacking := cells["stack"][cells[f"{name}_edge_{first.unit}"].isna()].unique().tolist():
            notes.append(f"There is no {name} in {', '.join(lacking)}, so that distance is blank.")

    def draw() -> Any:
        from vivoseg.niche.plots import cumulative_plot

        return cumulative_plot(
            curves, f"Distance from the cell's {measure} ({first.unit.replace('um', 'µm')})"
        )

    return {
        "distances": cells,
        "animals": pd.DataFrame(rows),
        "plot": Figure(draw),
        "summary": summary,
        "chosen": {"tolerated_overlap": overlap},
        "notes": notes,
    }


def _mean_ranks(distances: np.ndarray) -> np.ndarray:
    """For the real cells, then each random set: 0 if all are the nearest of their copies, 1 the farthest."""
    return (pd.DataFrame(distances).rank(axis=1).to_numpy() - 1).mean(axis=0, dtype=float) / (
        distances.shape[1] - 1
    )


def _comparison(distances: np.ndarray, ranks: np.ndarray | None, suffix: str) -> dict[str, float]:
    names = (f"median_{suffix}", f"random_median_{suffix}", "mean_rank", "p_value", "p_closer", "p_farther")
    if ranks is None:
        return dict.fromkeys(names, np.nan)
    closer, farther = np.mean(ranks <= ranks[0] + 1e-12), np.mean(ranks >= ranks[0] - 1e-12)
    medians = (round(float(np.median(part)), 4) for part in (distances[:, 0], distances[:, 1:]))
    values = (*medians, ranks[0], min(1, 2 * min(closer, farther)), closer, farther)
    return dict(zip(names, map(float, values), strict=True))
