"""Coloured lines on a grey picture: what they enclose, and the picture without them."""

import zlib

import numpy as np
from scipy import ndimage

from vivoseg.echo.shapes import filled, without_spurs
from vivoseg.engines.smoothing import blurred
from vivoseg.steps.distance import distance_to
from vivoseg.steps.pieces import largest_piece

_HUES = ("red", "yellow", "green", "cyan", "blue", "magenta")
_LEAST_COLOUR, _FARTHEST_DONOR = 0.15, 40
_GAP_RADII = (1.0, 2.5, 5.0, 9.0)
"""Dashed and dotted lines are closed by the smallest of these that will do."""


def _colourfulness(rgb: np.ndarray) -> np.ndarray:
    """From 0 for grey to 1 for a pure colour."""
    return np.ptp(rgb, axis=0) / (rgb.max() or 1)


def _box(marked: np.ndarray, margin: int) -> tuple[slice, ...]:
    """Around what is marked, of which there must be some."""
    spans = (np.flatnonzero(marked.any(axis=axis)) for axis in (1, 0))
    return tuple(slice(max(span[0] - margin, 0), span[-1] + margin + 1) for span in spans)


def enclosed(rgb: np.ndarray, colour: str) -> np.ndarray:
    """The largest region inside a line, up to its middle, without axes and labels that stick out."""
    strength, region = _colourfulness(rgb), np.zeros(rgb.shape[1:], bool)
    if not (strength > _LEAST_COLOUR).any():
        return region
    box, margin = _box(strength > _LEAST_COLOUR, 0), int(_GAP_RADII[-1]) + 2
    strength, (red, green, blue) = strength[box], rgb[:, *box]
    if colour != "any":
        hue = np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)
        strength *= np.cos(hue - _HUES.index(colour) * np.pi / 3) > np.cos(np.pi / 5)
    lines = np.pad(_lines(strength), margin)
    outer = _outer_region(lines)
    if outer is not None:
        own, inner = _box(outer, 6), np.zeros_like(outer)
        inner[own] = _to_middle_of_line(without_spurs(outer[own]), lines[own])
        region[box] = inner[margin:-margin, margin:-margin]
    return region


def _outer_region(lines: np.ndarray) -> np.ndarray | None:
    """Up to the line's outer edge."""
    distance, regions = _distance_to(lines), []
    for radius in _GAP_RADII if lines.any() else ():
        solid = filled(distance <= radius)
        hollow = solid & (distance > radius)
        if np.count_nonzero(hollow) > 50:
            labels, _ = ndimage.label(solid)
            regions.append(_distance_to(labels != np.bincount(labels[hollow]).argmax()) > radius)
    most = max((region.sum() for region in regions), default=0)
    return next((region for region in regions if region.sum() > 0.9 * most), None)


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return distance_to(mask[None], (1, 1, 1))[0]


def _to_middle_of_line(outer: np.ndarray, lines: np.ndarray) -> np.ndarray:
    depth = _distance_to(~outer)
    # The line's width is the number of layers under the surface that are as coloured as the outermost.
    cover = np.bincount(np.ceil(depth[lines]).astype(int), minlength=9)[1:9]
    beyond = cover < 0.35 * cover.max()
    width = cover[: max(int(np.argmax(beyond)), 1) if beyond.any() else None].sum() / np.count_nonzero(
        depth == 1
    )
    smooth = ndimage.gaussian_filter(depth - _distance_to(outer), 1.5)
    wanted = int(
        outer.sum() - min(width * cover.max() / max(cover[0], 1), 8) * np.count_nonzero(depth == 1) / 2
    )
    region = smooth >= np.sort(smooth[outer])[-max(wanted, 1)]
    return largest_piece(region)


def _lines(strength: np.ndarray) -> np.ndarray:
    """JPEG smears colour far beyond a line, so each is cut off at about half its height."""
    return (strength > _LEAST_COLOUR) & (strength > 0.45 * ndimage.maximum_filter(strength, 9))


def painted_over(rgb: np.ndarray, lossy: bool) -> np.ndarray:
    """The grey picture. Under each mark is the brightness around it, with the grain of a place nearby."""
    strength, grey = _colourfulness(rgb), 0.3 * rgb[0] + 0.59 * rgb[1] + 0.11 * rgb[2]
    coloured = strength > (_LEAST_COLOUR if lossy else 0.02)
    if coloured.any():
        box = _box(coloured, _FARTHEST_DONOR // 2)
        hidden = ndimage.maximum_filter(_lines(strength[box]) if lossy else coloured[box], 3)
        if not hidden.all():
            _paint(grey[box], hidden, np.random.default_rng(zlib.crc32(grey[box].tobytes())))
    return grey.round()


def _paint(grey: np.ndarray, hidden: np.ndarray, random: np.random.Generator) -> None:
    known = (~hidden).astype(np.float32)
    values, weights = (np.asarray(blurred(each[None], (0, 3, 3)))[0] for each in (grey * known, known))
    # Deep within a wide mark no known pixel is near.
    around = (values + 1e-4 * grey[~hidden].mean()) / (weights + 1e-4) + 1
    y, x = np.nonzero(hidden)
    grain, waiting = np.ones(len(y), np.float32), np.arange(len(y))
    distances = np.linspace(8, _FARTHEST_DONOR, 24)
    for angle, distance in zip(random.uniform(0, 2 * np.pi, 24), distances, strict=True):
        donor_y = (y[waiting] + round(distance * np.sin(angle))) % grey.shape[0]
        donor_x = (x[waiting] + round(distance * np.cos(angle))) % grey.shape[1]
        grain[waiting] = (grey[donor_y, donor_x] + 1) / around[donor_y, donor_x]
        waiting = waiting[hidden[donor_y, donor_x]]
        if not len(waiting):
            break
    grain[waiting] = 1
    grey[y, x] = (around[y, x] * grain - 1).clip(0, grey[~hidden].max())
