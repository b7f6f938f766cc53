"""A Gaussian-smoothed volume, held as the data and the per-axis filters that give any part of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vivoseg.core.blocks import even_ranges, map_slabs, parallel_map, slab_ranges, stored
from vivoseg.core.lazy import Computed, Filled, Volume, mapped, working_bytes
from vivoseg.core.resources import limited, limits
from vivoseg.core.scratch import allocate
from vivoseg.kernels import gaussian
from vivoseg.kernels.compiled import frozen
from vivoseg.kernels.gaussian import Expansion, Reduction, reduce_plane_at, reduce_rows


@dataclass(frozen=True)
class Smoothed:
    """`axes` applied to `source - baseline` give the smoothed image, less a constant."""

    source: Volume
    baseline: float
    axes: tuple[Expansion, ...]

    def source_planes(self, start: int, stop: int) -> tuple[np.ndarray, int]:
        """The source for these planes and their two neighbours, and the number of its first plane."""
        low, high = self.axes[0].source_range(start, stop + 2)
        return self.source[low:high], low

    @property
    def working_bytes(self) -> int:
        halo = min(self.axes[0].weights.shape[1] + 1, len(self.source))
        return halo * (self.source.nbytes // len(self.source)) + working_bytes(self.source)


def smoothed_exactly(volume: Volume, sigmas: tuple[float, ...], sigmas_kept: float) -> Smoothed:
    """Smoothing on the image's own grid. `sigmas` are in voxels."""
    axes = (
        gaussian.direct(length, sigma, sigmas_kept)
        for length, sigma in zip(volume.shape, sigmas, strict=True)
    )
    return Smoothed(volume, _baseline(volume), tuple(axes))


def smoothed(volume: Volume, sigmas: tuple[float, ...]) -> Smoothed:
    """Smoothing by way of a coarser grid, where that is quicker."""
    if gaussian.coarse_step(min(sigmas[1:])) == 1 or min(volume.shape[1:]) == 1:
        return smoothed_exactly(volume, sigmas, gaussian.SIGMAS_KEPT)
    reductions, axes = zip(*map(gaussian.by_coarse_grid, volume.shape, sigmas), strict=True)
    along_z, along_y, along_x = reductions
    baseline = _baseline(volume)

    def reduce_plane(plane: np.ndarray) -> np.ndarray:
        coarse = reduce_rows(reduce_rows(plane, along_y[0], baseline).T, along_x[0])
        return reduce_rows(reduce_rows(coarse, along_x[1]).T, along_y[1])

    planes = allocate((len(volume), along_y[1].length, along_x[1].length), np.float32)

    slabs = map_slabs(lambda slab: np.stack(parallel_map(reduce_plane, slab)), volume, label="Smoothing")
    for slab, (start, stop) in zip(slabs, slab_ranges(volume), strict=True):
        planes[start:stop] = slab
    coarse: Volume = planes
    for reduction in along_z:
        # Each plane draws on `step` others, in float32.
        with limited(block_voxels=limits().block_voxels // (2 * reduction.step)):
            coarse = stored(_reduced_in_depth(coarse, reduction), "Smoothing")
    return Smoothed(coarse, 0.0, axes)


def blurred(volume: Volume, sigmas: Sequence[float], steps: Sequence[int] = (1, 1, 1)) -> Volume:
    """A lazy float32 Gaussian for sigmas of a few voxels, kept at the middle of each `steps` voxels."""
    if volume.dtype not in (np.uint8, np.uint16, np.float32):
        volume = mapped(lambda slab: slab.astype(np.float32), np.float32, volume)
    axes = [gaussian.sampled(*axis) for axis in zip(volume.shape, sigmas, steps, strict=True)]
    shape = [axis.length for axis in axes]

    def fill(start: int, stop: int, out: np.ndarray) -> None:
        # With large steps a slab of the result spans many slabs of the source.
        for low, high in even_ranges(stop - start, planes_at_once):
            along_z, planes = axes[0].part(start + low, start + high)
            reduce(frozen(volume[planes]), along_z, out[low:high])

    def reduce(source: np.ndarray, along_z: Reduction, out: np.ndarray) -> None:
        parallel_map(lambda z: reduce_plane_at(source, (along_z, *axes[1:]), z, out[z]), range(len(out)))

    plane_voxels = volume.size // len(volume)
    planes_at_once = max(1, limits().block_voxels // (plane_voxels * steps[0]))
    halo_bytes = len(axes[0].weights) * plane_voxels * volume.dtype.itemsize
    return Filled(shape, np.float32, fill, halo_bytes + working_bytes(volume))


def _reduced_in_depth(volume: Volume, reduction: Reduction) -> Volume:
    def read(start: int, stop: int) -> np.ndarray:
        part, planes = reduction.part(start, stop)
        return reduce_rows(volume[planes], part)

    return Computed((reduction.length, *volume.shape[1:]), np.float32, read)


def _baseline(volume: Volume) -> float:
    """A typical value. Subtracting it first keeps float32 precise on a faint image with a large offset."""
    plane = volume[len(volume) // 2]
    sample = plane.ravel()[:: math.ceil(plane.size / 1021)]
    return float(np.sort(sample)[len(sample) // 2])
