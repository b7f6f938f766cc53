"""Contractions in a volume curve. Each is found on its own, so the rhythm need not be regular."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import ndimage

from vivoseg.steps.extrema import turning_points

_LEAST_SWING = 0.3
"""A beat changes the volume by at least this share of the curve's range."""
_LEAST_EJECTION = 0.05
_CONTRACTION_SECONDS = (0.015, 3.0)
"""Wide enough for a mouse at 900 beats a minute, and for a cold fish at 10."""


@dataclass
class Beat:
    diastole: int
    systole: int
    halfway: float = np.nan
    """The frame at which half the stroke is ejected. It times a beat far better than the flat extremes do."""
    interval: float = np.nan
    """Frames since the beat before."""
    volumes: tuple[float, float] = (np.nan, np.nan)
    """At end-diastole and end-systole."""


@dataclass
class Rhythm:
    beats: list[Beat] = field(default_factory=list)
    reason: str | None = None
    """Why there are no beats."""
    notes: list[str] = field(default_factory=list)


def range_of(curve: np.ndarray) -> float:
    return float(np.ptp(np.percentile(curve, (2, 98))))


def rough_period(curve: np.ndarray) -> float:
    """Samples in a beat, despite stray values."""
    calm = ndimage.median_filter(curve, 3, mode="mirror")
    points = np.array(turning_points(calm, 0.6 * float(np.ptp(np.percentile(calm, (15, 85))))))
    return float(np.percentile(points[2:] - points[:-2], 60)) if len(points) > 2 else float(len(curve))


def find_beats(volume: np.ndarray, fps: float | None, chosen_frames: bool) -> Rhythm:
    """`volume` is NaN where unknown. With `chosen_frames`, the user outlined only the extremes."""
    frames = np.flatnonzero(np.isfinite(volume))
    if len(frames) < 2:
        return Rhythm(reason="An ejection fraction needs outlines on at least two frames.")
    curve = volume[frames]
    if np.ptp(curve) < _LEAST_EJECTION * curve.max():
        return Rhythm(reason=f"No contraction: the volume changes by less than {_LEAST_EJECTION:.0%}.")
    if not chosen_frames and _is_flicker(curve):
        return Rhythm(reason="No contraction stands out: the volume only flickers from frame to frame.")
    calm = curve if chosen_frames else _smoothed(curve)
    points = turning_points(calm, max(_LEAST_SWING * range_of(calm), 0.8 * _LEAST_EJECTION * calm.min()))
    falls = [(start, stop) for start, stop in pairwise(points) if curve[start] > curve[stop]]
    extremes = Beat(int(frames[calm.argmax()]), int(frames[calm.argmin()]))
    if chosen_frames:
        rises = [(stop, start) for start, stop in pairwise(points) if curve[start] < curve[stop]]
        pairs = rises if len(rises) > len(falls) else falls
        return Rhythm([Beat(int(frames[full]), int(frames[empty])) for full, empty in pairs] or [extremes])
    falls = [fall for fall in falls if not _has_gap(frames, *fall)]
    if not falls:
        return Rhythm(reason="No whole contraction was seen.")
    rhythm = Rhythm([_timed(frames, calm, *fall) for fall in _whole(calm, falls)])
    if not rhythm.beats:
        note = "The video may start or end within its contraction, which would make the EF too low."
        rhythm = Rhythm([extremes], notes=[note])
    for before, beat in pairwise(rhythm.beats):
        if not _has_gap(frames, *np.searchsorted(frames, (before.diastole, beat.systole)).tolist()):
            beat.interval = beat.halfway - before.halfway
    seconds = fps and np.median([abs(beat.systole - beat.diastole) for beat in rhythm.beats]) / fps
    if seconds and not _CONTRACTION_SECONDS[0] <= seconds <= _CONTRACTION_SECONDS[1]:
        return Rhythm(reason=f"No heart contracts in {seconds:.2g} s. Check the frame rate.")
    return rhythm


def _is_flicker(curve: np.ndarray) -> bool:
    """A heart's volume follows on from the frame before, or if there are few frames a beat, repeats."""
    if len(curve) < 10:
        return False
    centred = curve - curve.mean()
    likeness = [np.mean(centred[lag:] * centred[:-lag]) / centred.var() for lag in range(1, 6)]
    return likeness[0] < 0.55 and max(likeness[1:]) < 0.6 and _never_repeats(centred)


def _never_repeats(centred: np.ndarray) -> bool:
    """Whether no frequency stands out more than the strongest of as many random ones would."""
    power = np.square(np.abs(np.fft.rfft(centred)[1:]))
    return bool(power.max() < (np.log(len(power)) + 6) * power.mean())


def _smoothed(curve: np.ndarray) -> np.ndarray:
    """Only as far as the noise calls for, so that sharp extremes stay where they are."""
    period = rough_period(curve)
    noise = 0.6 * np.median(np.abs(np.diff(curve, 2))) / (range_of(curve) or 1)
    sigma = min(period / 20, 120 * noise)
    return ndimage.gaussian_filter1d(curve, sigma, mode="nearest") if sigma > 0.5 else curve


def _has_gap(frames: np.ndarray, start: int, stop: int) -> bool:
    """Whether frames are missing in or next to this stretch, where the true extreme might lie."""
    return bool(np.diff(frames[max(start - 1, 0) : stop + 2]).max() > 2 * np.median(np.diff(frames)))


def _whole(curve: np.ndarray, falls: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Without those that the video's ends cut short. One at an end counts if it goes as far as the others."""
    margin = 0.1 * range_of(curve)
    full = [start for start, _ in falls if curve[: start + 1].min() < curve[start] - margin]
    empty = [stop for _, stop in falls if curve[stop:].max() > curve[stop] + margin]
    high = np.median(curve[full]) - margin / 5 if full else curve.max() - margin / 5 if empty else np.inf
    low = np.median(curve[empty]) + margin / 5 if empty else -np.inf
    return [
        (start, stop)
        for start, stop in falls
        if (start in full or (curve[start] >= high and (full or curve[stop:].max() >= high)))
        and (stop in empty or curve[stop] <= low)
    ]


def _timed(frames: np.ndarray, curve: np.ndarray, start: int, stop: int) -> Beat:
    falling = np.minimum.accumulate(curve[start : stop + 1])
    halfway = np.interp(-(falling[0] + falling[-1]) / 2, -falling, frames[start : stop + 1])
    return Beat(int(frames[start]), int(frames[stop]), float(halfway))
