"""One filled, plausible outline for each frame.

An outline is a (POINTS, 2) array of x, y, evenly spaced, with (0, 0) at the top left corner of the first
pixel, as in an ImageJ area ROI. A frame without one is all NaN.
"""

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from vivoseg.steps.distance import distance_to
from vivoseg.steps.pieces import largest_piece

POINTS = 128
_HARMONICS = (9, 24)
_FEWEST_PIXELS = 12
_SOLID, _LEAST_SOLID = 0.92, 0.75
_DIRECTIONS = np.exp(2j * np.pi * np.arange(POINTS) / POINTS).view(float).reshape(-1, 2)
_SPUR_RADIUS = 0.3
"""What is thinner than this share of the shape's own thickness is a leak or a stray line."""

Found = tuple[np.ndarray, str]
"""An outline, and what is wrong with the frame, if anything."""


def missing(reason: str) -> Found:
    return np.full((POINTS, 2), np.nan), reason


def area_of(outline: np.ndarray) -> np.ndarray:
    """Signed, along the last two axes. It is positive for what `evenly_spaced` gives."""
    x, y = np.moveaxis(outline, -1, 0)
    following = np.arange(1 - x.shape[-1], 1)
    return (x * y[..., following] - y * x[..., following]).sum(-1) / 2


def evenly_spaced(points: np.ndarray, count: int = POINTS) -> np.ndarray:
    closed = np.vstack([points, points[:1]])[:: 1 if area_of(points) > 0 else -1]
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(closed, axis=0).T))])
    places = np.linspace(0, along[-1], count, endpoint=False)
    return np.column_stack([np.interp(places, along, values) for values in closed.T])


def outline_of(score: np.ndarray) -> Found:
    """The ventricle in a boolean mask, or between the pixels where a score crosses 0."""
    marked = score if score.dtype == bool else score > 0
    rows, columns = np.flatnonzero(marked.any(axis=1)), np.flatnonzero(marked.any(axis=0))
    if not len(rows):
        return missing("empty")
    top, left = max(rows[0] - 1, 0), max(columns[0] - 1, 0)
    box = np.s_[top : rows[-1] + 2, left : columns[-1] + 2]
    given = np.pad(marked[box], 3)
    kept = filled(largest_piece(given))
    if kept.sum() < _FEWEST_PIXELS:
        return missing("too small")
    if np.count_nonzero(kept & given) < 0.5 * max(given.sum(), kept.sum()):
        return missing("in pieces")
    values = None if score.dtype == bool else np.pad(score[box], 3, constant_values=-1)
    outline = _contour(kept, values)
    if _solidity(outline) < _SOLID:
        kept = without_spurs(kept)
        outline = _contour(kept, values)
        if _solidity(outline) < _LEAST_SOLID:
            return missing("misshapen")
    outline += (left - 2.5, top - 2.5)
    return missing("cut off by the edge") if is_cut_off(outline, score.shape) else (outline, "")


def is_cut_off(outline: np.ndarray, shape: tuple[int, ...]) -> bool:
    return bool(((outline < 0.7) | (outline > np.array(shape[::-1]) - 0.7)).any(axis=1).mean() > 0.2)


def filled(mask: np.ndarray) -> np.ndarray:
    """Without holes. The first pixel must be outside."""
    labels, _ = ndimage.label(~mask)
    return labels != labels[0, 0]


def without_spurs(mask: np.ndarray) -> np.ndarray:
    """The main body, with its corners, but without whatever hangs on by a neck."""
    depth = distance_to(~mask[None], (1, 1, 1))[0]
    radius = _SPUR_RADIUS * depth.max()
    from_core = distance_to(largest_piece(depth > radius)[None], (1, 1, 1))[0]
    return largest_piece(mask & (from_core <= 1.5 * radius + 1))


def _contour(kept: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    if values is None:
        level = ndimage.gaussian_filter(kept.astype(np.float32), 0.7) - 0.5
        level = level if level.max() > 0 else kept - 0.5
    else:
        level = np.where(kept == (values > 0), values, kept - 0.5)
    points = evenly_spaced(max(find_contours(level, 0), key=len)[:-1, ::-1], 4 * POINTS)
    # Dropping the high harmonics takes out the pixels' steps, which would lengthen the axes.
    harmonics = int(np.clip(np.sqrt(kept.sum()) / (6 if values is None else 2), *_HARMONICS))
    spectrum = np.fft.rfft(points, axis=0)[: harmonics + 1]
    outline = np.fft.irfft(spectrum, POINTS, axis=0) / 4
    if values is not None:
        return outline
    centre = outline.mean(axis=0)
    return centre + (outline - centre) * np.sqrt(kept.sum() / area_of(outline))


def _solidity(outline: np.ndarray) -> float:
    """The hull is taken through the farthest point in each direction."""
    return float(area_of(outline) / area_of(outline[(_DIRECTIONS @ outline.T).argmax(axis=1)]))
