"""Coloured lines on a grey picture: what they enclose, and the picture without them."""

import zlib

import numpy as np
from scipy import ndimage

from vivoseg.echo.shapes import filled, without_spurs
from vivoseg.steps.pieces import largest_piece

_HUES = ("red", "yellow", "green", "cyan", "blue", "magenta")
_GAP_RADII = (1.0, 2.5, 5.0, 9.0)
"""Dashed and dotted lines are closed by the smallest of these that will do."""


def _colourfulness(rgb: np.ndarray) -> np.ndarray:
    """From 0 for grey to 1 for a pure colour."""
    return np.ptp(rgb, axis=0) / (rgb.max() or 1)


def enclosed(rgb: np.ndarray, colour: str) -> np.ndarray:
    """The largest region inside a line, up to its middle, without axes and labels that stick out."""
    strength = _colourfulness(rgb)
    if colour != "any":
        hue = np.arctan2(np.sqrt(3) * (rgb[1] - rgb[2]), 2 * rgb[0] - rgb[1] - rgb[2])
        strength *= np.cos(hue - _HUES.index(colour) * np.pi / 3) > np.cos(np.pi / 5)
    margin = int(_GAP_RADII[-1]) + 2
    lines = np.pad(_lines(strength), margin)
    distance, regions = ndimage.distance_transform_edt(~lines), []
    for radius in _GAP_RADII if lines.any() else ():
        solid = filled(distance <= radius)
        hollow = solid & (distance > radius)
        labels, _ = ndimage.label(solid)
        if np.count_nonzero(hollow) > 50:
            piece = labels == np.bincount(labels[hollow]).argmax()
            regions.append(ndimage.distance_transform_edt(piece) > radius)
    if not regions:
        return np.zeros(rgb.shape[1:], bool)
    most = max(region.sum() for region in regions)
    outer = without_spurs(next(region for region in regions if region.sum() > 0.9 * most))
    depth = ndimage.distance_transform_edt(outer)
    # The line's width is the number of layers under the surface that are as coloured as the outermost.
    cover = np.array([lines[(depth > layer) & (depth <= layer + 1)].sum() for layer in range(8)])
    beyond = cover < 0.35 * cover.max()
    width = cover[: max(int(np.argmax(beyond)), 1) if beyond.any() else None].sum() / np.count_nonzero(
        depth == 1
    )
    smooth = ndimage.gaussian_filter(depth - ndimage.distance_transform_edt(~outer), 1.5)
    wanted = int(
        outer.sum() - min(width * cover.max() / max(cover[0], 1), 8) * np.count_nonzero(depth == 1) / 2
    )
    region = smooth >= np.sort(smooth[outer])[-max(wanted, 1)]
    return largest_piece(region)[margin:-margin, margin:-margin]


def _lines(strength: np.ndarray) -> np.ndarray:
    """JPEG smears colour far beyond a line, so each is cut off at about half its height."""
    return (strength > 0.15) & (strength > 0.45 * ndimage.maximum_filter(strength, 9))


def painted_over(rgb: np.ndarray, lossy: bool) -> np.ndarray:
    """The grey picture. Under each mark is the brightness around it, with the grain of a place nearby."""
    strength = _colourfulness(rgb)
    hidden = ndimage.binary_dilation(_lines(strength) if lossy else strength > 0.02, np.ones((3, 3)))
    grey = np.tensordot([0.3, 0.59, 0.11], rgb, 1)
    if hidden.all() or not hidden.any():
        return grey.round()
    random = np.random.default_rng(zlib.crc32(rgb.tobytes()))
    known = (~hidden).astype(np.float32)
    nearest = grey[tuple(ndimage.distance_transform_edt(hidden, return_distances=False, return_indices=True))]
    around = (ndimage.gaussian_filter(grey * known, 3) + 1e-3 * nearest) / (
        ndimage.gaussian_filter(known, 3) + 1e-3
    )
    grain = np.where(hidden, np.nan, (grey + 1) / (around + 1))
    for angle, distance in zip(random.uniform(0, 2 * np.pi, 24), np.linspace(8, 40, 24), strict=True):
        donor = np.roll(grain, (round(distance * np.sin(angle)), round(distance * np.cos(angle))), (0, 1))
        grain = np.where(np.isnan(grain), donor, grain)
    painted = ((around + 1) * np.nan_to_num(grain, nan=1) - 1).clip(0, grey[~hidden].max())
    return np.where(hidden, painted, grey).round()
