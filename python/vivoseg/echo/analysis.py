"""From each frame's outline to beats, or to the reason why there are none to trust."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vivoseg.echo.beats import Rhythm, find_beats
from vivoseg.echo.extremes import extreme_volumes
from vivoseg.echo.geometry import Geometry, measure
from vivoseg.echo.repair import apart, are_chosen_frames, repaired
from vivoseg.echo.shapes import Found, area_of

_MOST_FAULTY = 0.3
_WIDE_SPREAD = 0.1


@dataclass
class Analysis:
    outlines: np.ndarray
    problems: list[str]
    geometry: Geometry
    rhythm: Rhythm


def analyse(
    found: list[Found],
    pixel: np.ndarray,
    fps: float | None,
    *,
    source: Literal["found", "masks", "rois"],
    longest_chord: bool,
    discs: bool,
) -> Analysis:
    """In the user's masks an empty frame is no failure. ROIs are never overruled: they may be corrections."""
    drawn = source != "found"
    outlines, problems = np.array([outline for outline, _ in found]), [problem for _, problem in found]
    present = np.flatnonzero([not problem for problem in problems])
    chosen = len(found) < 5 or (drawn and are_chosen_frames(present, area_of(outlines[present])))
    if not chosen and len(present) >= 5 and source != "rois":
        outlines, problems = repaired(outlines * pixel, problems)
        outlines /= pixel
    geometry = measure(outlines * pixel, longest_chord, discs)

    counted = [problem for problem in problems if not (drawn and problem == "empty")]
    faults = Counter(filter(None, counted))
    listed = f"{faults.total()} of {len(counted)} outlines are faulty " + (
        f"({', '.join(f'{count} {problem}' for problem, count in faults.most_common())})"
    )
    if faults.total() > _MOST_FAULTY * len(counted):
        rhythm = Rhythm(reason=f"The masks cannot be trusted: {listed}.")
    elif chosen and len(present) and apart(outlines[present] * pixel):
        rhythm = Rhythm(reason="The masks cannot be trusted: they lie in different places.")
    else:
        rhythm = find_beats(geometry.volume, fps, chosen)
        if faults:
            rhythm.notes.append(f"{listed}; they were repaired or left out.")
    pixels = area_of(outlines)
    for beat in rhythm.beats:
        ends = beat.diastole, beat.systole
        beat.volumes = (
            tuple(geometry.volume[[*ends]]) if chosen else extreme_volumes(geometry.volume, pixels, *ends)
        )
    ejected = [1 - beat.volumes[1] / beat.volumes[0] for beat in rhythm.beats]
    if len(ejected) > 1 and np.std(ejected, ddof=1) > _WIDE_SPREAD:
        rhythm.notes.append("The EF differs widely from beat to beat: an irregular heart, or poor outlines.")
    return Analysis(outlines, problems, geometry, rhythm)
