"""Each method's vessel widths along the user's lines, beside manual diameters."""

import dataclasses

import numpy as np
import pandas as pd

from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.roi import Roi
from vivoseg.core.text import listed
from vivoseg.core.units import MICROMETRES_PER, convert_length, with_unit
from vivoseg.io.sheets import plain_name
from vivoseg.studies.validate_trials import Trials
from vivoseg.validation import columns
from vivoseg.validation.vessel_diameter import vessel_diameter


def line_diameters(trials: Trials, manual: pd.DataFrame | None, edge_to_edge: bool) -> pd.DataFrame | None:
    """A row for each line. After its name come the standard (manual, or else fwhm) and the methods."""
    parts, column = [], with_unit("diameter", trials.unit)
    for case in trials.cases:
        if not case.lines:
            continue
        lines = [_extended(line) for line in case.lines] if edge_to_edge else case.lines
        found = vessel_diameter(case.image, lines=lines, dark=trials.settings["dark"]).diameters
        part = pd.DataFrame({"image": case.name, "line": found["line"]})
        if edge_to_edge:
            steps = (np.diff(line.outlines[0], axis=0) * case.image.spacing[:-3:-1] for line in case.lines)
            part["manual"] = [np.linalg.norm(step, axis=1).sum() for step in steps]
        part["fwhm"] = found[column]
        for method, mask in case.masks.items():
            part[method] = [_covered(mask, line) for line in lines]
        parts.append(part)
    if not parts:
        return None
    table = pd.concat(parts, ignore_index=True)
    if manual is not None:
        table = table.drop(columns="manual", errors="ignore")
        table.insert(2, "manual", _manual_values(table, manual, trials))
    return table.rename(columns={name: with_unit(name, trials.unit) for name in table.columns[2:]})


def _covered(mask: Image, line: Roi) -> float:
    """How much of the line the mask covers. A lumen that was not filled does not count."""
    profile = vessel_diameter(mask, lines=[line]).profiles
    return float(np.trapezoid(profile["intensity"], profile[with_unit("position", mask.unit)])) or np.nan


def _extended(line: Roi) -> Roi:
    """The line, reaching into the background by half its length on each side."""
    corners = line.outlines[0]
    beyond = (corners[-1] - corners[0]) * max(0.5, 4 / (np.linalg.norm(corners[-1] - corners[0]) or 1))
    return dataclasses.replace(line, outlines=(np.array([corners[0] - beyond, corners[-1] + beyond]),))


def _manual_values(lines: pd.DataFrame, manual: pd.DataFrame, trials: Trials) -> np.ndarray:
    manual = columns.without_footer(manual, trials.notes)
    line = columns.chosen_column(manual, None, "line|roi|vessel|label")
    image = columns.chosen_column(manual, None, f"{columns.FILES}|{columns.ANIMALS}")
    words = ("manual", "diameter", "width", "length")
    value = next((c for word in words for c in manual.columns if word in plain_name(c)), None)
    if not line or not value or (not image and len(trials.cases) > 1):
        raise InputError(
            "The manual table needs the columns line and diameter, and name if there are several images; "
            f"it has {listed(manual.columns)}."
        )
    ours = pd.MultiIndex.from_arrays(
        [columns.file_keys(lines[c]) for c in ["line", "image"][: 1 + bool(image)]]
    )
    theirs = pd.MultiIndex.from_arrays([columns.file_keys(manual[c]) for c in (line, image) if c])
    if theirs.has_duplicates or not ours.isin(theirs).any():
        raise InputError(f"The manual table needs one row for each line: {listed(map(' of '.join, ours))}.")
    values = columns.numbers(manual, [value])[value].set_axis(theirs).reindex(ours).to_numpy()
    unit = columns.unit_of(value) or trials.unit
    if unit == trials.unit:
        return values
    if not {unit, trials.unit} <= MICROMETRES_PER.keys():
        raise InputError(f"The manual diameters are in {unit}, but the images are measured in {trials.unit}.")
    return values * convert_length(1, unit, trials.unit)
