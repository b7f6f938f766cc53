"""The dark insides of vessels of which only the wall is labelled.

A pocket is connected background from which rays meet the mask in nearly every direction, so walls may
have gaps. It is a lumen if walls, rather than open tissue or the border, make up most of its surface.
"""

import numpy as np

from vivoseg.core.blocks import map_slabs, parallel_map, slab_ranges, stored
from vivoseg.core.lazy import Computed, Volume, mapped
from vivoseg.core.resources import limited, limits
from vivoseg.core.scratch import allocate
from vivoseg.engines.components import Components
from vivoseg.engines.native import NativeEngine
from vivoseg.kernels.bit_rows import packed, unpacked
from vivoseg.kernels.enclosure import enclosed, open_axes, ray_axes

_OPEN_AXES_3D, _OPEN_AXES_2D = 3, 1
_MOSTLY_WALLED, _WELL_WALLED = 0.62, 0.75
_SEAL = (1, 2, 2)
_COARSER, _MOST_SLICES, _MOST_THREADS = 4, 48, 3


def lumens(walls: Volume, reach: np.ndarray, radius: float) -> Volume:
    """Lumens up to the ZYX `reach` across, and in a stack 4 times that. `radius` is half a wall's width."""
    cores = _wide_cores(walls, reach) if len(walls) > 1 else None
    if cores is None:
        return _narrow_lumens(walls, reach, radius)
    # What is left between such a core and its wall is narrow.
    rest = _narrow_lumens(stored(mapped(np.logical_or, bool, walls, cores), "Finding lumens"), reach, radius)
    return stored(mapped(np.logical_or, bool, rest, cores), "Finding lumens")


def _wide_cores(walls: Volume, reach: np.ndarray) -> Volume | None:
    """The cells of a coarser grid that lie within lumens too wide for `reach`, if there are any."""
    cell = np.maximum(np.round(_COARSER * reach / reach.max()), 1).astype(int)
    shape, (down, high, wide) = walls.shape // cell, cell.tolist()
    if shape.min() < 4:
        return None

    def pooled_layer(z: int) -> np.ndarray:
        planes = walls[z * down : (z + 1) * down][:, : shape[1] * high, : shape[2] * wide]
        rows = planes.max(axis=0).reshape(shape[1], high, -1).max(axis=1)
        return np.any([rows[:, x::wide] for x in range(wide)], axis=0)

    def pooled(start: int, stop: int) -> np.ndarray:
        return np.stack(parallel_map(pooled_layer, range(start, stop)))

    coarse = stored(Computed(shape.tolist(), bool, pooled), "Finding lumens")
    pockets, walled, share = _pockets(_walled_in(coarse, _COARSER * reach / cell, _OPEN_AXES_3D), coarse)
    # A tube's volume over its faces is a fifth of its width.
    wide_ones = (share >= _WELL_WALLED) & (pockets.sizes > 0.07 * walled * reach.max() / _COARSER)
    if not wide_ones.any():
        return None
    # Skin walls in a whole animal, but that has vessels inside it.
    closed = NativeEngine().close(pockets.painted(wide_ones), (4, 4, 4))
    inner_walls = stored(mapped(np.logical_and, bool, closed, coarse), "Finding lumens")
    wide_ones &= pockets.contacts(inner_walls) < 0.03 * walled
    if not wide_ones.any():
        return None
    cores, rim = pockets.painted(wide_ones), (walls.shape - shape * cell).tolist()

    def enlarged(start: int, stop: int) -> np.ndarray:
        planes = np.zeros((stop - start, *walls.shape[1:]), bool)
        for z in range(start, min(stop, len(walls) - rim[0])):
            plane = cores[z // down].repeat(high, axis=0).repeat(wide, axis=1)
            planes[z - start, : plane.shape[0], : plane.shape[1]] = plane
        return planes

    return Computed(walls.shape, bool, enlarged)


def _narrow_lumens(walls: Volume, reach: np.ndarray, radius: float) -> Volume:
    planar = len(walls) == 1
    walled_in = _walled_in(walls, reach, _OPEN_AXES_2D if planar else _OPEN_AXES_3D)
    pockets, walled, share = _pockets(walled_in, walls)
    if planar:
        return pockets.painted(_lumens_in_plane(pockets, np.asarray(walls), walled, share, radius))
    found = pockets.painted(share >= _MOSTLY_WALLED)
    doubtful = (share > 0.35) & (share < _MOSTLY_WALLED)
    if walled[doubtful].sum() < 0.2 * walled.sum():
        return found
    # A lumen may have run into the tissue through a gap, which thicker walls close.
    native = NativeEngine()
    thick = stored(native.dilate(walls, _SEAL), "Closing gaps")
    pockets, sealed, share = _pockets(mapped(np.greater, bool, walled_in, thick), thick)
    if sealed[share >= _WELL_WALLED].sum() < 0.02 * walled.sum():
        return found
    regrown = native.dilate(
        pockets.painted(share >= _WELL_WALLED), (_SEAL[0] + 1, _SEAL[1] + 1, _SEAL[2] + 1)
    )
    return stored(
        mapped(lambda first, second, within: first | (second & within), bool, found, regrown, walled_in),
        "Finding lumens",
    )


def _pockets(walled_in: Volume, walls: Volume) -> tuple[Components, np.ndarray, np.ndarray]:
    """The pockets, the faces that each has against walls, and those as a share of all its faces."""
    planar, walled_in = len(walls) == 1, stored(walled_in, "Finding lumens")
    pockets = Components(walled_in, diagonal=False)
    faces = (4 if planar else 6) * pockets.sizes - pockets.contacts(walled_in)
    walled = pockets.contacts(walls)
    return pockets, walled, walled / faces


def _lumens_in_plane(
    pockets: Components, walls: np.ndarray, outline: np.ndarray, share: np.ndarray, radius: float
) -> np.ndarray:
    """In 2D the meshes of a solid network are walled in too, so a lumen must also look like one."""
    pinholes = (share >= _WELL_WALLED) & (pockets.sizes <= 2 * radius**2)
    # About 4 times a strip's length over its width.
    slenderness = outline**2 / pockets.sizes
    strips = (share >= _WELL_WALLED) & (slenderness >= 25)
    networks = (share >= 0.87) & (slenderness >= 150)
    if not strips.any():
        return pinholes
    native, across = NativeEngine(), (0, round(2 * radius) + 1, round(2 * radius) + 1)

    def walls_beside(area: Volume) -> np.ndarray:
        return walls & native.dilate(area, across)

    # The walls of single hollow vessels have lumen on one side, and tissue on the other. Side by side,
    # they have strips of tissue between them, which are clearly wider than any lumen.
    widths = pockets.sizes / np.maximum(outline, 1)
    ordered = np.sort(widths[strips])
    for widest in (ordered[-1], *ordered[:-1][ordered[1:] > 1.8 * ordered[:-1]][-1:]):
        inside = np.asarray(pockets.painted(narrow := strips & (widths <= widest)))
        if np.sum(walls_beside(inside) & walls_beside(~(inside | walls))) >= 0.75 * walls.sum():
            return pinholes | narrow
    # A hollow network has one long lumen. Vessels jut into long meshes, but nothing juts into that.
    if outline[networks].sum() < 0.15 * sum(np.diff(walls, axis=axis).sum() for axis in (1, 2)):
        return pinholes
    inside = np.asarray(pockets.painted(networks))
    jutting = walls & native.close(inside, across)
    return pinholes | (networks & (jutting.sum() < 0.15 * walls_beside(inside).sum()))


def _walled_in(walls: Volume, voxels: np.ndarray, most_open: int) -> Volume:
    depth, height, width = walls.shape
    z, y, x = np.ceil(voxels).astype(int).tolist()
    reach = min(z, _MOST_SLICES), y, x
    # Counted in bytes of eight voxels, a slab is deep enough for the rays' long halo.
    bits = allocate((depth, height, (width // 64 + 1) * 8), np.uint8)
    for words, (start, stop) in zip(
        map_slabs(packed, walls, label="Packing"), slab_ranges(walls), strict=True
    ):
        bits[start:stop] = words.view(np.uint8)

    def cast(start: int, stop: int) -> np.ndarray:
        low, high = max(start - reach[0], 0), min(stop + reach[0], depth)
        planes = slice(start - low, stop - low)
        words, threads = bits[low:high].view(np.uint64), min(limits().threads, _MOST_THREADS)
        shares = [ray_axes(reach)[first::threads] for first in range(threads)]
        tallies = parallel_map(lambda axes: open_axes(words, width, reach, most_open, planes, axes), shares)
        return enclosed(tallies, words[planes]).view(np.uint8)

    halo_bytes = 2 * min(2 * reach[0], depth) * (bits.nbytes // depth)
    # The rays keep more copies of a slab than other steps do.
    with limited(block_voxels=limits().block_voxels // 2):
        found = stored(Computed(bits.shape, np.uint8, cast, halo_bytes), "Finding lumens")
    return stored(
        Computed(walls.shape, bool, lambda start, stop: unpacked(found[start:stop], width)), "Unpacking"
    )
