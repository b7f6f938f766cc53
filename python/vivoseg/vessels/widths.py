"""How wide the bright parts of a few planes are. Lengths are in pixels."""

import numpy as np

from vivoseg.core.blocks import parallel_map
from vivoseg.steps.distance import distance_to


def depths(marked: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Within each plane, how far each marked sample lies from the outline. `spacing` is YX."""
    found = np.concatenate(parallel_map(lambda plane: distance_to(~plane[None], (1, *spacing)), marked))
    return np.where(marked & np.isfinite(found), found - spacing.min() / 2, 0)


def plateau_radius(heights: np.ndarray, spacing: np.ndarray, least: float) -> float | None:
    """The radius of a vessel wider than `least`: flat and steep-sided, unlike uneven light or tissue."""
    top = float(np.percentile(heights, 99.5))
    inside = depths(heights > top / 2, spacing)
    if not inside.max() > least:
        return None
    core, slopes = heights[inside > least / 2], (heights > 0.25 * top) & (heights < 0.75 * top)
    low, high = np.percentile(core, (2, 99.8))
    outline = (inside > 0) & (inside < spacing.max())
    return float(inside.max()) if low > 0.7 * high and slopes.sum() < 2 * outline.sum() else None
