"""Following one outline through a video.

Each frame is registered to a frame that already has its outline, on a band around the wall. That frame is
its neighbour on the path of least change from the drawn one. Later beats thus refer back to the same phase
of an earlier beat, and errors cannot add up from beat to beat.
"""

import functools

import numpy as np
from scipy import ndimage

from vivoseg.core.blocks import parallel_map
from vivoseg.core.lazy import Volume
from vivoseg.core.progress import tracked
from vivoseg.core.resources import require_memory
from vivoseg.echo.frames import resampled
from vivoseg.echo.shapes import POINTS, Found, area_of, is_cut_off, missing
from vivoseg.steps.extrema import quick_median

_RADIUS = 32.0
"""Tracking works on a grid where the drawn shape is as large as a circle of this radius."""
_BLURS = (4.0, 2.0, 1.0)
_BAND = np.linspace(-6, 8, 11)
_ITERATIONS = 4
_STIFFNESS = 0.01
_LEAST_LIKENESS = 0.3

_TURNS = 2 * np.pi * np.arange(POINTS) / POINTS
_WAVES = np.array([wave(order * _TURNS) for order in range(2, 6) for wave in (np.cos, np.sin)])
_ORDERS = np.repeat(np.arange(2, 6), 2)
# Shift is free; stretching, bending of the wall and its thickening cost more and more.
_COSTS = np.concatenate([[0.01] * 2, [0.1] * 4, _ORDERS**2 / 4, _ORDERS**2 / 2, [1.0] * 3])


def track(frames: Volume, outline: np.ndarray, drawn_on: int, pixel: np.ndarray) -> list[Found]:
    """`pixel` is a pixel's width and height."""
    reach = 1.1 * np.sqrt(area_of(outline * pixel) / np.pi)
    box = np.clip(
        [outline.min(axis=0) - reach / pixel, outline.max(axis=0) + reach / pixel], 0, frames.shape[:0:-1]
    )
    size = np.maximum(np.round((box[1] - box[0]) * pixel * 1.1 * _RADIUS / reach), 8).astype(int)
    step = (box[1] - box[0]) / size
    require_memory(8 * len(frames) * int(size.prod()), "Tracking")
    small = parallel_map(lambda t: resampled(frames[t], box, size), range(len(frames)))
    shapes = np.full((len(frames), POINTS, 2), np.nan)
    shapes[drawn_on] = (outline - box[0]) / step - 0.5
    for frame, parent in tracked(_routes(small, shapes[drawn_on], drawn_on), "Tracking"):
        if np.isfinite(shapes[parent, 0, 0]):
            shapes[frame] = _registered(small[parent], small[frame], shapes[parent])
    outlines = (shapes + 0.5) * step + box[0]
    return [
        (each, "")
        if area_of(each) > 4 and not is_cut_off(each, frames.shape[1:])
        else missing("lost by the tracker")
        for each in outlines
    ]


def _routes(frames: list[np.ndarray], outline: np.ndarray, start: int) -> list[tuple[int, int]]:
    """Each frame with its parent, parents first: Dijkstra's tree, where a step costs its squared change."""
    centre = outline.mean(axis=0)
    places = np.concatenate([centre + (outline[::2] - centre) * scale for scale in np.linspace(0.4, 1.4, 11)])
    looks = np.array([_sampled(_blurred(frame, 1.5, 4), places.T) for frame in frames], np.float32)
    looks -= looks.mean(axis=1, keepdims=True)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-12
    cost, parents = np.full(len(frames), np.inf), np.zeros(len(frames), int)
    waiting, routes, frame = np.ones(len(frames), bool), [], start
    cost[start] = 0
    for _ in range(len(frames) - 1):
        waiting[frame] = False
        # The power favours several small steps, which register surely, over one large one.
        through = cost[frame] + np.maximum(1 - looks @ looks[frame], 0) ** 1.5 + 1e-4
        better = waiting & (through < cost)
        cost[better], parents[better] = through[better], frame
        frame = int(np.where(waiting, cost, np.inf).argmin())
        routes.append((frame, int(parents[frame])))
    return routes


@functools.lru_cache(16)
def _smoothing(length: int, sigma: float, truncate: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(length, dtype=np.float32), sigma, axis=0, truncate=truncate)


def _blurred(frame: np.ndarray, sigma: float, truncate: float = 2.5) -> np.ndarray:
    """On so small a frame, two products of matrices are several times as quick as a filter."""
    down, across = (_smoothing(length, sigma, truncate) for length in frame.shape)
    return down @ frame @ across.T


def _sampled(frame: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`places` holds all x, and then all y."""
    return ndimage.map_coordinates(frame, places[::-1], order=1, mode="nearest")


def _motions(outline: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The band's points, and how each parameter moves them and the outline: (parameter, x and y, point)."""
    tangents = (np.roll(outline, -4, axis=0) - np.roll(outline, 4, axis=0)).T
    tangents /= np.hypot(*tangents) + 1e-9
    normals = tangents[::-1] * [[1], [-1]]
    affine = np.vstack([np.ones(POINTS), (outline - outline.mean(axis=0)).T / _RADIUS])
    wall = np.concatenate(
        [
            *(np.eye(2)[..., None] * row for row in affine),
            normals * _WAVES[:, None],
            tangents * _WAVES[:, None],
            np.zeros((3, 2, POINTS)),
        ]
    )
    band = np.repeat(wall[:, :, None], len(_BAND), axis=2)
    # Muscle keeps its volume, so it thickens as the cavity shrinks, and its far side moves less.
    band[2:] *= (_RADIUS / (_RADIUS + np.maximum(_BAND, 0)))[:, None]
    band[-3:] = (normals * affine[:, None])[:, :, None] * (_BAND / _BAND[-1])[:, None]
    places = outline.T[:, None] + _BAND[:, None] * normals[:, None]
    return places.reshape(2, -1), band.reshape(len(_COSTS), 2, -1), wall


def _registered(known: np.ndarray, new: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """The outline moved from one frame to another, by robust Gauss-Newton steps from coarse to fine."""
    places, band, wall = _motions(outline)
    amounts, likeness, moves = np.zeros(len(_COSTS)), 0.0, band.reshape(len(_COSTS), -1)
    for blur in _BLURS:
        before, after = _blurred(known, blur), _blurred(new, blur)
        wanted = _sampled(before, places)
        along_y, along_x = (_sampled(slope, places) for slope in np.gradient(before))
        effects, contrast = along_x * band[:, 0] + along_y * band[:, 1], wanted.std()
        penalty = _STIFFNESS * blur * _COSTS * ((along_x @ along_x + along_y @ along_y) / 2 + 1e-12)
        for _ in range(_ITERATIONS):
            seen = _sampled(after, places + (amounts @ moves).reshape(2, -1))
            errors = wanted - seen
            errors -= quick_median(errors)
            usual = max(4 * quick_median(np.abs(errors)), 0.15 * contrast, 1e-9)
            weighted = effects * (1 / (1 + np.square(errors / usual)))
            amounts += np.linalg.solve(
                weighted @ effects.T + np.diag(penalty), weighted @ errors - penalty * amounts
            )
        if contrast and seen.std():
            likeness = max(likeness, np.corrcoef(wanted, seen)[0, 1])
    return outline + wall.T @ amounts if likeness > _LEAST_LIKENESS else outline * np.nan
