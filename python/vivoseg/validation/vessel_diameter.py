"""Vessel diameters along lines that the user drew."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from vivoseg.core.blocks import map_slabs
from vivoseg.core.citations import KUGLER
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Option, Rois
from vivoseg.core.results import Figure, Results, Table
from vivoseg.core.roi import Roi
from vivoseg.core.units import with_unit
from vivoseg.steps.tubeness import Dark
from vivoseg.validation.plots import COLOURS, panels, plain

if TYPE_CHECKING:
    from vivoseg.validation.profiles import Profile, Width

_MOST_PLOTTED = 24
_SHAPES = {0: "no vessel", 1: "single peak", 2: "double peak"}


@dataclass
class VesselDiameters(Results):
    diameters: Table
    profiles: Table
    plot: Figure


class _Crossing(NamedTuple):
    place: dict[str, Any]
    profile: "Profile"
    width: "Width | None"


@operation("Vessels", axes="TZYX", citations=(KUGLER,))
def vessel_diameter(
    image: Image, *, lines: Annotated[Rois, Option("Lines across vessels")], dark: Dark = False
) -> VesselDiameters:
    """Measure vessels along line ROIs, as the full width at half maximum.

    A hollow vessel is measured across both its walls, even where one is much dimmer.

    Parameters
    ----------
    lines
        Each crosses one vessel at right angles, from background to background. A wider line averages
        out noise. In a stack a line is measured in its own slice, or else in the maximum projection.
    dark
        The vessels are dark on a bright background.
    """
    import pandas as pd

    if not lines:
        raise InputError("Draw at least one line across a vessel.")
    crossings = list(_crossings(image, lines, dark))
    column, position = with_unit("diameter", image.unit), with_unit("position", image.unit)
    diameters = pd.DataFrame(
        place
        | {
            column: width.length if width else np.nan,
            "profile": _SHAPES.get(width.peaks if width else 0, "several peaks"),
        }
        for place, _, width in crossings
    )
    places = pd.DataFrame(crossing.place for crossing in crossings)
    profiles = places.loc[places.index.repeat([len(c.profile.values) for c in crossings])]
    profiles = profiles.reset_index(drop=True).assign(
        **{position: np.concatenate([c.profile.positions for c in crossings])},
        intensity=np.concatenate([c.profile.values for c in crossings]),
    )
    remarks = {
        "no vessel": "No vessel with background on both sides, so no diameter",
        "several peaks": "Several peaks, so perhaps more than one vessel",
    }
    notes = [
        f"{remark}: {', '.join(names)}."
        for shape, remark in remarks.items()
        if len(names := diameters.loc[diameters["profile"] == shape, "line"].unique())
    ]
    if any(crossing.place.get("slice") == "projection" for crossing in crossings):
        notes.append("Lines that belong to no slice were measured in the projection.")
    summary = {
        "lines_measured": int(diameters[column].count()),
        f"mean_{column}": float(diameters[column].mean()),
    }
    plot = Figure(lambda: _draw(crossings[:_MOST_PLOTTED], image.unit))
    return VesselDiameters(diameters, profiles, plot, summary=summary, notes=notes)


def _crossings(image: Image, lines: list[Roi], dark: bool) -> Iterator[_Crossing]:
    from vivoseg.validation.profiles import full_width, profile_along

    @functools.lru_cache(maxsize=1)
    def plane_at(frame: int, depth: int | None) -> np.ndarray:
        volume, pick = image.take("T", frame).volume, np.minimum if dark else np.maximum
        if depth is not None:
            return volume[depth].astype(np.float32)
        return functools.reduce(pick, map_slabs(pick.reduce, volume, label="Projecting")).astype(np.float32)

    for number, line in enumerate(lines, 1):
        if line.kind != "line":
            raise InputError(f"{line.title} is not a line; draw a straight line across each vessel.")
        its_frame, depth = line.place_in(image)
        # A line that was drawn on a stack also serves for that stack's projection.
        depth = depth if image.dimensions == 3 else None
        its_frame = its_frame if image.size_of("T") > 1 else None
        for axis, noun, index in (("Z", "slice", depth), ("T", "frame", its_frame)):
            if index is not None and index >= image.size_of(axis):
                raise InputError(f"{line.title} is on {noun} {index + 1}, which {image.name} does not have.")
        for frame in range(image.size_of("T")) if its_frame is None else [its_frame]:
            profile = profile_along(plane_at(frame, depth), line, image.spacing[-2:])
            if profile is None:
                raise InputError(f"{line.title} has less than 2 pixels of its length within {image.name}.")
            if not np.isfinite(profile.values).all():
                raise InputError(f"{line.title} crosses NaN or infinite pixels of {image.name}.")
            place: dict[str, Any] = {"line": line.name or str(number)}
            if image.size_of("T") > 1:
                place["frame"] = frame + 1
            if image.dimensions == 3:
                place["slice"] = "projection" if depth is None else depth + 1
            yield _Crossing(
                place, profile, full_width(profile._replace(values=-profile.values) if dark else profile)
            )


def _draw(crossings: list[_Crossing], unit: str) -> Any:
    figure, all_axes = panels(len(crossings), 4, alike=True)
    for axes, (place, profile, width) in zip(all_axes, crossings, strict=True):
        axes.plot(profile.positions, profile.values, color=COLOURS[0])
        if width:
            edges = (width.left.position, width.right.position)
            axes.axvspan(*edges, color=COLOURS[1], alpha=0.12, linewidth=0)
            axes.plot(edges, np.interp(edges, profile.positions, profile.values), "o-", color=COLOURS[1])
        name = place["line"] + (f", frame {place['frame']}" if "frame" in place else "")
        axes.set_title(plain(f"{name}: " + (f"{width.length:.3g} {unit}" if width else "no vessel")))
        axes.set(xlabel=f"Along the line ({unit})", ylabel="Intensity")
    return figure
