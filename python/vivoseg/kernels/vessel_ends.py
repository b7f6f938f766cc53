"""Where a vessel's axis ends."""

import math

import numpy as np

from vivoseg.kernels.bit_grid import BitGrid, is_set
from vivoseg.kernels.compiled import kernel
from vivoseg.kernels.rays import Vector, dot, frame, mix, ray, vector_at, voxels_within
from vivoseg.kernels.sections import RAYS, section

_MOST_STEPS = 4
# In radii: the room left after a step, the change of width that ends the walk, and the offset that turns it.
_ROOM, _OTHER_WIDTH, _OFF_AXIS = 0.8, 0.25, 0.3
_BINS = 48
# Voxels next to the side wall say more about its place than about the end's shape, and count less.
_RIM = 0.25
# An end is e times less likely for each this many votes that it loses, and a flat one starts a little behind.
_DOUBT, _FLAT_HANDICAP = 0.7, 0.4


@kernel
def followed(
    grid: BitGrid, spacing: Vector, points: np.ndarray, headings: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points and unit headings, moved on from section to section while the vessel goes on.

    Thinning may stop several radii short of an end, and a straight line from there misses a bend.
    """
    points, headings, scratch = points.copy(), headings.copy(), np.empty((RAYS, 4))
    for index in range(len(points)):
        at, along, radius = vector_at(points, index), vector_at(headings, index), radii[index]
        noise = max(_OFF_AXIS * radius, 0.7 * min(spacing))
        for step in range(_MOST_STEPS):
            ahead = mix(1.0, at, radius, along)
            centre, _, found, cut = section(grid, spacing, ahead, along, 2 * radius, step, scratch)
            if cut or abs(found / radius - 1) > _OTHER_WIDTH:
                break
            aside, onwards = mix(1.0, centre, -1.0, ahead), along
            if dot(aside, aside) > noise * noise:
                ahead, onwards = centre, frame(mix(1.3 * radius, along, 1.0, aside))[0]
            if ray(grid, spacing, ahead, onwards, _ROOM * radius)[0] < _ROOM * radius:
                break
            at, along = ahead, onwards
        for axis in range(3):
            points[index, axis], headings[index, axis] = at[axis], along[axis]
    return points, headings


@kernel
def to_the_ends(
    grid: BitGrid, spacing: Vector, points: np.ndarray, headings: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each vessel's axis goes on, and whether it then leaves the field.

    It ends at the edge of the field, on a flat end, or at the centre of a rounded one.
    """
    lengths, leaves = np.empty(len(points)), np.zeros(len(points), np.bool_)
    tallies = np.empty((2, _BINS))
    for index in range(len(points)):
        start, along = vector_at(points, index), frame(vector_at(headings, index))[0]
        lengths[index], leaves[index], _ = ray(grid, spacing, start, along, np.inf)
        if not leaves[index]:
            wall = mix(1.0, start, lengths[index], along)
            lengths[index] += _end_offset(grid, spacing, wall, along, radii[index], tallies)
    return lengths, leaves


@kernel
def _end_offset(
    grid: BitGrid, spacing: Vector, wall: Vector, along: Vector, radius: float, tallies: np.ndarray
) -> float:
    """From where the axis meets the wall to its end: the mean of all domes and planes, by how well each fits.

    On a wide vessel one of them wins outright. On a thin one both may give the very same voxels.
    """
    voxel = abs(along[0]) * spacing[0] + abs(along[1]) * spacing[1] + abs(along[2]) * spacing[2]
    depth = radius + voxel
    width = 3 * depth / _BINS
    low_z, high_z = voxels_within(wall[0], 1.5 * depth, spacing[0], grid.shape[0])
    low_y, high_y = voxels_within(wall[1], 1.5 * depth, spacing[1], grid.shape[1])
    low_x, high_x = voxels_within(wall[2], 1.5 * depth, spacing[2], grid.shape[2])
    tallies[:] = 0
    tallies[1, 0] = -_FLAT_HANDICAP
    for z in range(low_z, high_z):
        for y in range(low_y, high_y):
            for x in range(low_x, high_x):
                dz, dy, dx = z * spacing[0] - wall[0], y * spacing[1] - wall[1], x * spacing[2] - wall[2]
                ahead = dz * along[0] + dy * along[1] + dx * along[2]
                dome = radius * radius + ahead * ahead - dz * dz - dy * dy - dx * dx
                if dome > 0 and -depth < ahead < voxel:
                    inside = is_set(grid.bits, grid.origin + z * grid.plane + y * grid.row + x)
                    vote = (2 * inside - 1) * min(dome / (_RIM * radius * radius), 1.0)
                    tallies[0, int((ahead - math.sqrt(dome) + 2 * depth) / width)] += vote
                    tallies[1, int((ahead + 2 * depth) / width)] += vote
    for place in range(1, _BINS):
        for model in range(2):
            tallies[model, place] += tallies[model, place - 1]
    best, total, moment = tallies.max(), 0.0, 0.0
    for place in range(_BINS):
        for model in range(2):
            if tallies[model, place] > best - 8 * _DOUBT:
                odds = math.exp((tallies[model, place] - best) / _DOUBT)
                total, moment = total + odds, moment + odds * min((place + 1) * width - 2 * depth, voxel / 2)
    return moment / total
