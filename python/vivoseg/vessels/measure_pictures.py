"""A network as images and as a picture. Each is made only when it is read."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from vivoseg.core.blocks import even_ranges, map_slabs, parallel_map
from vivoseg.core.image import Image
from vivoseg.core.lazy import Computed, Filled, Volume
from vivoseg.core.resources import limits
from vivoseg.kernels.bit_grid import BitGrid
from vivoseg.kernels.nearest_ball import paint_radii
from vivoseg.steps.network import Network
from vivoseg.vessels.measure_regions import Partition
from vivoseg.vessels.measure_segments import links_of, subdivided, voxels_at

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In radii. A voxel that is further from every centreline takes the diameter of the nearest one.
_BALL_REACH = 1.3
_STRAY_REACH = 4
_MOST_DRAWN_LINKS = 150_000
_MOST_MARKED_NODES = 3000


def skeleton_image(mask: Image, network: Network) -> Image:
    """The centrelines as a mask, one voxel thick."""
    shape = mask.volume.shape

    @functools.cache
    def positions() -> np.ndarray:
        fine = subdivided(network, mask.spacing_zyx)
        voxels = voxels_at(mask, fine.points)
        moved = np.ones(len(voxels), bool)
        moved[1:] = np.diff(voxels, axis=0).any(axis=1)
        fixed = np.zeros(len(voxels), bool)
        fixed[fine.starts[:-1]] = fixed[fine.starts[1:] - 1] = True
        voxels, fixed = voxels[moved | fixed], fixed[moved | fixed]
        # A corner is not needed if the voxels before and after it touch. Of two in a row, one stays.
        for parity in (0, 1, 0):
            corner = np.zeros(len(voxels), bool)
            corner[1:-1] = np.abs(voxels[2:] - voxels[:-2]).max(axis=1) <= 1
            corner[parity::2] = False
            voxels, fixed = voxels[fixed | ~corner], fixed[fixed | ~corner]
        return np.sort(np.ravel_multi_index(tuple(voxels.T), shape))

    def read(start: int, stop: int) -> np.ndarray:
        planes = np.zeros((stop - start, *shape[1:]), bool)
        first = start * shape[1] * shape[2]
        low, high = np.searchsorted(positions(), (first, first + planes.size))
        planes.ravel()[positions()[low:high] - first] = True
        return planes

    return mask.like(Computed(shape, bool, read))


def diameter_map(mask: Image, grid: BitGrid, network: Network, region: Volume | None) -> Image:
    """In each vessel voxel the local diameter. Specks away from any centreline stay 0."""
    spacing = mask.spacing_zyx
    voxel = max(mask.spacing[-mask.dimensions :])
    reaches = _BALL_REACH * network.radii + voxel

    @functools.cache
    def tree() -> Any:
        from scipy.spatial import KDTree

        return KDTree(network.points, balanced_tree=False)

    # Balls a quarter of their radius apart cover a vessel as well as all of them do.
    apart = np.maximum(network.radii / (4 * min(spacing[1:])), 1).astype(int)
    used = np.arange(len(apart)) % apart == 0

    def fill(start: int, stop: int, out: np.ndarray) -> None:
        parts = even_ranges(stop - start, -(-(stop - start) // limits().threads))
        parallel_map(lambda part: paint(start + part[0], start + part[1], out[slice(*part)]), parts)

    def paint(start: int, stop: int, out: np.ndarray) -> None:
        marked = grid.read(start, stop) if region is None else grid.read(start, stop) & region[start:stop]
        heights = network.points[:, 0]
        near = used & (heights + reaches >= start * spacing[0]) & (heights - reaches <= stop * spacing[0])
        centres = network.points[near] - (start * spacing[0], 0, 0)
        radii = paint_radii(marked, spacing, centres, network.radii[near], reaches[near])
        strays = np.flatnonzero(marked & (radii == 0))
        if len(strays) and len(reaches):
            voxels = np.column_stack(np.unravel_index(strays, marked.shape)) + np.array((start, 0, 0))
            distances, nearest = tree().query(voxels * spacing)
            radii.ravel()[strays] = network.radii[nearest] * (distances < _STRAY_REACH * reaches[nearest])
        np.multiply(radii, 2, out=out)

    return mask.like(Filled(grid.shape, np.float32, fill))


def overlay(mask: Image, network: Network, partitions: list[Partition]) -> "Figure":
    """The mask seen from above, with the centrelines coloured by diameter, the nodes and the regions."""
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure

    (height, width), (step_y, step_x) = mask.shape[-2:], mask.spacing[-2:]
    extent = (-step_x / 2, (width - 0.5) * step_x, (height - 0.5) * step_y, -step_y / 2)
    figure = Figure(figsize=(8.5, float(np.clip(7 * height * step_y / (width * step_x), 2.5, 9)) + 0.8))
    axes = figure.add_subplot(xlabel=f"x ({mask.unit})", ylabel=f"y ({mask.unit})")
    depths = np.sqrt(
        sum(map_slabs(lambda slab: slab.sum(axis=0, dtype=np.int32), mask.volume, label="Drawing"))
    )
    axes.imshow(depths, "gray_r", vmin=0, vmax=3 * max(np.max(depths), 1), extent=extent)
    for labels, rows in partitions:
        if len(rows[0]) == 1:
            tops = functools.reduce(
                np.maximum, map_slabs(lambda slab: slab.max(axis=0), labels, label="Drawing")
            )
            edges = (
                np.argwhere((tops != np.roll(tops, 1, 0))[1:, 1:] | (tops != np.roll(tops, 1, 1))[1:, 1:])
                + 0.5
            )
            axes.scatter(edges[:, 1] * step_x, edges[:, 0] * step_y, 1, "black", linewidths=0)

    links = links_of(network)
    if len(links.first):
        # In a large network, each drawn stroke stands for several links.
        skip = -(-len(links.first) // _MOST_DRAWN_LINKS)
        drawn = (links.first - network.starts[links.segment]) % skip == 0
        firsts = links.first[drawn]
        lasts = np.minimum(firsts + skip, network.starts[links.segment[drawn] + 1] - 1)
        strokes = network.points[np.column_stack([firsts, lasts])][..., :0:-1]
        crowded = len(network.nodes) > _MOST_MARKED_NODES
        lines = LineCollection(strokes, array=links.diameters[drawn], linewidths=0.5 if crowded else 1.6)
        lines.set_clim(0, np.percentile(links.diameters, 99))
        figure.colorbar(axes.add_collection(lines), label=f"Diameter ({mask.unit})", shrink=0.7)
        marks = {
            "Branch point": (network.degrees > 2, "#e6194b"),
            "Blind end": ((network.degrees == 1) & ~network.cut, "white"),
            "Cut by the border": (network.cut, "#ff9f1c"),
        }
        if not crowded:
            for name, (chosen, colour) in marks.items():
                y, x = network.nodes[chosen, 1:].T
                axes.scatter(x, y, 16, colour, edgecolors="black", linewidths=0.4, zorder=3, label=name)
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    return figure
