"""Distances to a mask's wall along rays. Points and distances are in real units, from voxel 0's centre."""

import math

import numpy as np

from vivoseg.kernels.bit_grid import BitGrid, is_set
from vivoseg.kernels.compiled import kernel

Vector = tuple[float, float, float]


@kernel
def vector_at(array: np.ndarray, index: int) -> Vector:
    return (array[index, 0], array[index, 1], array[index, 2])


@kernel
def mix(a: float, one: Vector, b: float, other: Vector) -> Vector:
    return (a * one[0] + b * other[0], a * one[1] + b * other[1], a * one[2] + b * other[2])


@kernel
def dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


@kernel
def frame(along: Vector) -> tuple[Vector, Vector, Vector]:
    """Unit vectors: along, across within the YX plane, and across both."""
    z, y, x = along
    norm, flat = math.sqrt(z * z + y * y + x * x), math.sqrt(y * y + x * x)
    if flat <= 1e-9 * norm:
        return (-1.0 if z < 0 else 1.0, 0.0, 0.0), (0.0, 0.0, 1.0), (0.0, 1.0, 0.0)
    z, y, x = z / norm, y / flat, x / flat
    level = flat / norm
    return (z, y * level, x * level), (0.0, x, -y), (level, -z * y, -z * x)


@kernel
def _crossings(place: float, heading: float, step: float, size: int) -> tuple[int, float, float, int, int]:
    """Along one axis: the voxel, the distance to its face and between faces, the way, and voxels left."""
    voxel = min(max(math.floor(place / step + 0.5), 0), size - 1)
    if abs(heading) < 1e-12:
        return voxel, np.inf, np.inf, 0, 0
    way = 1 if heading > 0 else -1
    face = max(((voxel + 0.5 * way) * step - place) / heading, 0.0)
    return voxel, face, step / abs(heading), way, size - 1 - voxel if way > 0 else voxel


@kernel
def ray(
    grid: BitGrid, spacing: Vector, start: Vector, heading: Vector, limit: float
) -> tuple[float, bool, int]:
    """How far the foreground goes on, up to `limit`; whether the field ends there; and across which axis."""
    z, next_z, each_z, way_z, left_z = _crossings(start[0], heading[0], spacing[0], grid.shape[0])
    y, next_y, each_y, way_y, left_y = _crossings(start[1], heading[1], spacing[1], grid.shape[1])
    x, next_x, each_x, way_x, left_x = _crossings(start[2], heading[2], spacing[2], grid.shape[2])
    bits, position, gone = grid.bits, grid.origin + z * grid.plane + y * grid.row + x, 0.0
    axis = 2
    while gone < limit and is_set(bits, position):
        if next_x <= next_y and next_x <= next_z:
            gone, next_x, left_x, axis = next_x, next_x + each_x, left_x - 1, 2
            position += way_x
        elif next_y <= next_z:
            gone, next_y, left_y, axis = next_y, next_y + each_y, left_y - 1, 1
            position += way_y * grid.row
        else:
            gone, next_z, left_z, axis = next_z, next_z + each_z, left_z - 1, 0
            position += way_z * grid.plane
    return min(gone, limit), gone < limit and min(left_z, left_y, left_x) < 0, axis


@kernel
def reaches(grid: BitGrid, spacing: Vector, points: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """How far the foreground goes on from each point along each heading."""
    found = np.empty((len(points), len(headings)))
    for index in range(len(points)):
        for way in range(len(headings)):
            found[index, way] = ray(
                grid, spacing, vector_at(points, index), vector_at(headings, way), np.inf
            )[0]
    return found


@kernel
def voxels_within(place: float, reach: float, step: float, size: int) -> tuple[int, int]:
    """Along one axis, the (start, stop) of the voxels whose centres are within reach of a place."""
    return max(math.ceil((place - reach) / step), 0), min(math.floor((place + reach) / step) + 1, size)
