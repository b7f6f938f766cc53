"""Skin and other thin sheets, which share a reporter line with the vessels."""

import numpy as np

from vivoseg.core.blocks import stored
from vivoseg.core.lazy import Computed, Volume, mapped
from vivoseg.engines.components import Components
from vivoseg.engines.native import NativeEngine
from vivoseg.engines.smoothing import blurred

_MOST_CELLS = 2**23
_LEAST_COVER = 0.4
_LEAST_SIDE = 16
_MARGIN = 4


def without_sheets(mask: Volume, per_pixel: np.ndarray, thickness: float) -> Volume:
    """The mask less any sheet up to about `thickness` pixels thick that spans much of the field.

    On a coarse grid, a sheet is a ridge that curves in one direction only, where a tube curves in two.
    """
    step = max(round(thickness / 2.5), 3)
    while mask.size / (steps := np.maximum(step * per_pixel, 1).astype(int)).prod() > _MOST_CELLS:
        step += 1
    as_bytes = mapped(lambda slab: slab.view(np.uint8), np.uint8, mask)
    cover = np.asarray(stored(blurred(as_bytes, 0.4 * steps * (steps > 1), steps), "Looking for sheets"))
    if len(cover) < 3 or not _spans_field(cover > 0.2):
        return mask
    # Mirrored, a sheet along the first or last slice would seem twice as thick.
    cover = np.pad(cover, ((_MARGIN, _MARGIN), (0, 0), (0, 0)))
    cell, sigma = steps / per_pixel, 1.4 * step
    near, wide = (np.asarray(blurred(cover, scale * sigma / cell)) for scale in (1, 2**0.5))
    ridge = 2 * (near - wide)
    native = NativeEngine()
    tube = np.asarray(native.tubeness(cover, sigma, tuple(cell), "physical"))
    flat = tube < 0.3 * ridge
    pieces = Components((cover > 0.2) & flat & (ridge > 0.3 * wide) & (wide < 0.7), diagonal=True)
    # Where a sheet lies level it passes for background in part, and so comes in several pieces.
    sheets = np.asarray(pieces.painted(pieces.sizes > 0.03 * pieces.sizes.max(initial=0)))
    if not _spans_field(sheets):
        return mask
    # A flat fork of wide vessels lies apart from those.
    groups = Components(native.dilate(sheets, (1, 3, 3)), diagonal=True)
    sheets = sheets & np.asarray(groups.painted(groups.sizes > 0.2 * groups.sizes.max()))
    # Reach the sheet's rough surface too, but not the vessels that touch it.
    vessels = (tube > 0.6 * np.median(ridge[sheets])) | (wide > 0.75)
    zone = np.asarray(native.dilate(sheets, (2, 3, 3)))
    keep = ~zone | (vessels & ~sheets)
    # A sheet's free edges and folds look like tubes too, but they never leave it.
    left = Components(keep & (cover > 0.2), diagonal=True)
    edges = left.painted(left.sums(zone) > 0.8 * left.sizes)
    keep &= np.asarray(native.dilate((cover > 0.5) & ~zone, (3, 4, 4))) | ~zone | (near > 0.6)
    keep = (keep & ~np.asarray(native.dilate(edges, (1, 1, 1))))[_MARGIN:-_MARGIN]
    z, y, x = (
        np.minimum(np.arange(n) // s, c - 1) for n, s, c in zip(mask.shape, steps, keep.shape, strict=True)
    )
    return Computed(mask.shape, bool, lambda a, b: mask[a:b] & keep[z[a:b]].take(x, axis=2).take(y, axis=1))


def _spans_field(cells: np.ndarray) -> bool:
    views = (cells.any(axis=axis) for axis in range(3))
    return any(min(view.shape) >= _LEAST_SIDE and view.mean() >= _LEAST_COVER for view in views)
