"""The centre and the radius of a vessel's cross-section, from rays to its wall."""

import math

import numpy as np

from vivoseg.kernels.bit_grid import BitGrid
from vivoseg.kernels.compiled import kernel
from vivoseg.kernels.rays import Vector, dot, frame, mix, ray, vector_at

RAYS = 12
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_COS, _SIN = math.cos(2 * math.pi / RAYS), math.sin(2 * math.pi / RAYS)
# Voxels are too long to outline a section if their sides differ by more than this share of its radius.
_COARSE = 0.35
# A section is not round if voxels lie on the wrong side of its circle by about this share of the radius.
_MISFIT = 0.04


@kernel
def cross_sections(
    grid: BitGrid, spacing: Vector, points: np.ndarray, tangents: np.ndarray, limits: np.ndarray, first: int
) -> np.ndarray:
    """For the section across each tangent: a row of what `section` gives, the centre as (z, y, x).

    `first` numbers the first point; each turns its rays by another angle.
    """
    found, scratch = np.empty((len(points), 6)), np.empty((RAYS, 4))
    for index in range(len(points)):
        start, tangent = vector_at(points, index), vector_at(tangents, index)
        centre, radius, if_round, cut = section(
            grid, spacing, start, tangent, limits[index], first + index, scratch
        )
        for axis in range(3):
            found[index, axis] = centre[axis]
        found[index, 3], found[index, 4], found[index, 5] = radius, if_round, cut
    return found


@kernel
def section(
    grid: BitGrid, spacing: Vector, start: Vector, along: Vector, limit: float, turn: int, walls: np.ndarray
) -> tuple[Vector, float, float, bool]:
    """One section's centre, two radii, and whether the field cuts it. `walls` is (RAYS, 4) scratch space.

    The first radius is that of a circle of the same area, or in 2D half the width. Rays that leave the field
    do not count towards it. The second differs on widely spaced slices, if a circle fits the voxels.
    """
    _, level, upright = frame(along)
    if grid.shape[0] == 1:
        one, one_cut = _half_width(grid, spacing, start, level, limit)
        other, other_cut = _half_width(grid, spacing, start, mix(-1.0, level, 0.0, level), limit)
        radius = (one + other) / 2
        return mix(1.0, start, (one - other) / 2, level), radius, radius, one_cut or other_cut

    cos, sin = math.cos(turn * _GOLDEN_ANGLE), math.sin(turn * _GOLDEN_ANGLE)
    area = whole_area = sideways = upwards = 0.0
    whole, walled = 0, True
    for number in range(RAYS):
        reach, leaves, axis = ray(grid, spacing, start, mix(cos, level, sin, upright), limit)
        walls[number, 0], walls[number, 1], walls[number, 2], walls[number, 3] = cos, sin, reach, axis
        walled &= 0 < reach < limit and not leaves
        area += reach * reach
        sideways += reach * reach * reach * cos
        upwards += reach * reach * reach * sin
        if not leaves:
            whole, whole_area = whole + 1, whole_area + reach * reach
        cos, sin = cos * _COS - sin * _SIN, sin * _COS + cos * _SIN
    scale = 2 / 3 / area if area else 0.0
    u, v, radius = scale * sideways, scale * upwards, math.sqrt(whole_area / whole if whole else area / RAYS)

    if_round = radius
    if walled and min(spacing) / 2 < radius < (max(spacing) - min(spacing)) / _COARSE:
        for number in range(RAYS):
            heading = mix(walls[number, 0], level, walls[number, 1], upright)
            inside, outside = _astride(spacing, start, heading, walls[number, 2], int(walls[number, 3]))
            walls[number, 0], walls[number, 1] = dot(inside, level) - u, dot(inside, upright) - v
            walls[number, 2], walls[number, 3] = dot(outside, level) - u, dot(outside, upright) - v
        by_u, by_v, if_round = _rounded(walls, radius, min(spacing))
        u, v = u + by_u, v + by_v
    return mix(1.0, start, 1.0, mix(u, level, v, upright)), radius, if_round, whole < RAYS


@kernel
def _half_width(
    grid: BitGrid, spacing: Vector, start: Vector, heading: Vector, limit: float
) -> tuple[float, bool]:
    """To the middle of the pixel's side that a ray ends on. Corners would beat with evenly spaced rays."""
    reach, leaves, axis = ray(grid, spacing, start, heading, limit)
    if leaves or not 0 < reach < limit:
        return reach, leaves
    inside, outside = _astride(spacing, start, heading, reach, axis)
    return dot(mix(0.5, inside, 0.5, outside), heading), False


@kernel
def _astride(
    spacing: Vector, start: Vector, heading: Vector, reach: float, axis: int
) -> tuple[Vector, Vector]:
    """From `start`, the centres of the voxels before and behind the face that a ray ended on."""
    side = math.copysign(spacing[axis], heading[axis])
    step = (side * (axis == 0), side * (axis == 1), side * (axis == 2))
    z, y, x = mix(1.0, mix(1.0, start, reach, heading), -0.5, step)
    inside = (
        np.rint(z / spacing[0]) * spacing[0] - start[0],
        np.rint(y / spacing[1]) * spacing[1] - start[1],
        np.rint(x / spacing[2]) * spacing[2] - start[2],
    )
    return inside, mix(1.0, inside, 1.0, step)


@kernel
def _rounded(walls: np.ndarray, radius: float, finest: float) -> tuple[float, float, float]:
    """The centre and radius of a circle that passes between each row's inner and outer point, (u, v, u, v).

    A wall is known far better within a slice than between two, so close pairs count most. Where no circle
    fits, the answer stays at the origin and `radius`.
    """
    total = u = v = q = uu = uv = vv = qu = qv = 0.0
    for row in range(len(walls)):
        near, far = walls[row, 0] ** 2 + walls[row, 1] ** 2, walls[row, 2] ** 2 + walls[row, 3] ** 2
        weight = 1 / ((far - near) ** 2 + (radius * finest / 2) ** 2)
        x, y, square = (
            (walls[row, 0] + walls[row, 2]) / 2,
            (walls[row, 1] + walls[row, 3]) / 2,
            (near + far) / 2,
        )
        total, u, v, q = total + weight, u + weight * x, v + weight * y, q + weight * square
        uu, uv, vv = uu + weight * x * x, uv + weight * x * y, vv + weight * y * y
        qu, qv = qu + weight * square * x, qv + weight * square * y
    # On a circle the squared distance is linear in u and v. `inertia` holds a centre that is left open.
    u, v, q, inertia = u / total, v / total, q / total, 0.01 * radius * radius
    uu, uv, vv = uu / total - u * u + inertia, uv / total - u * v, vv / total - v * v + inertia
    qu, qv, divisor = qu / total - q * u, qv / total - q * v, 2 * (uu * vv - uv * uv)
    at_u, at_v = (qu * vv - qv * uv) / divisor, (qv * uu - qu * uv) / divisor
    fitted = q - 2 * (at_u * u + at_v * v) + at_u * at_u + at_v * at_v

    misfit = 0.0
    for row in range(len(walls)):
        near = (walls[row, 0] - at_u) ** 2 + (walls[row, 1] - at_v) ** 2
        far = (walls[row, 2] - at_u) ** 2 + (walls[row, 3] - at_v) ** 2
        misfit += max(near - fitted, fitted - far, 0.0) ** 2 / len(walls)
    share = 1 / (1 + (misfit / (2 * _MISFIT * fitted) ** 2) ** 2)
    return share * at_u, share * at_v, radius + share * (math.sqrt(fitted) - radius)
