"""End-diastolic and end-systolic volumes, more exactly than one frame's whole pixels can give them."""

import numpy as np

_NEAR = 0.25
"""Frames within this share of the stroke volume belong to an extreme."""
# Counting n pixels of a smooth shape errs by about n^-0.75 / 3, and the volume twice as much.
_PIXEL_ERRORS = 2.0


def extreme_volumes(
    volume: np.ndarray, pixels: np.ndarray, diastole: int, systole: int
) -> tuple[float, float]:
    """Each is its frame's volume, moved by no more than the counting of its `pixels` explains."""
    stroke, found = volume[diastole] - volume[systole], []
    for frame in (diastole, systole):
        most = volume[frame] * _PIXEL_ERRORS * pixels[frame] ** -0.75
        found.append(
            volume[frame] + np.clip(_vertex(volume - volume[frame], frame, _NEAR * stroke), -most, most)
        )
    return found[0], found[1]


def _vertex(heights: np.ndarray, frame: int, near: float) -> float:
    """Where two half parabolas meet, since a heart empties and fills at different speeds."""
    far = np.flatnonzero(~(np.abs(heights) <= near))
    first, last = far[far < frame].max(initial=-1) + 1, far[far > frame].min(initial=len(heights)) - 1
    if min(frame - first, last - frame) < 2:
        return 0.0
    since = np.arange(first, last + 1) - np.linspace(frame + first, frame + last, 9)[:, None] / 2
    terms = np.stack([np.ones_like(since), np.maximum(since, 0) ** 2, np.minimum(since, 0) ** 2], axis=-1)
    values = heights[first : last + 1, None]
    fits = np.linalg.pinv(terms) @ values
    return float(fits[np.square(terms @ fits - values).sum(axis=(1, 2)).argmin(), 0, 0])
