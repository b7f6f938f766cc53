"""Smoothing, Hessian and tube response in one sweep, which keeps three smoothed planes in cache."""

import numpy as np

from vivoseg.kernels.compiled import kernel, row_kernel
from vivoseg.kernels.gaussian import Expansion
from vivoseg.kernels.taps import aligned, weighted_sum

F = np.float32

# cos(2/3 acos(s)) = 1/2 + s * polynomial(s) on [0, 1], to float32 precision. Lowest power first.
_COSINE = tuple(
    map(F, (0.577350143, -0.111098226, 0.053237545, -0.031453706, 0.017937867, -0.007527137, 0.001553606))
)
_RUN, _CHUNK = 256, 16
_SIZE, _MEAN, _VARIANCE, _DETERMINANT, _CENTRED = range(0, 5 * _RUN, _RUN)


@kernel
def respond(
    source: np.ndarray,
    first_source_plane: int,
    baseline: np.float32,
    axes: tuple[Expansion, Expansion, Expansion],
    scale: tuple[np.float32, np.float32, np.float32],
    planar: bool,
    first_plane: int,
    rows: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Fill the band `rows` of `out`, whose first plane is the image's `first_plane`.

    `axes` give the smoothed image from `source`, and `scale` multiplies the differences along each.
    """
    along_z, along_y, along_x = axes
    depth, _, width = out.shape
    top, bottom = rows
    band = bottom - top + 2
    # Rows start on cache lines, but not all in the same cache set.
    stride = ((width + 2 + along_x.step + 15) // 16 | 1) * 16
    y_taps, z_taps = along_y.weights.shape[1], along_z.weights.shape[1]
    used_rows = along_y.indices[top // along_y.step : (bottom + 1) // along_y.step + y_taps]
    low, high = used_rows.min(), used_rows.max() + 1
    y_offsets = (along_y.indices - low) * stride
    z_offsets = (along_z.indices - first_source_plane) * (source.shape[1] * source.shape[2])

    widened = aligned((high - low) * stride)
    smoothed, work = aligned(3 * band * stride), aligned(5 * _RUN)
    line, phase = np.empty(len(along_x.indices), F), np.empty(len(along_x.indices), F)
    x_offsets = np.arange(along_x.weights.shape[1])
    margin = (len(line) - source.shape[2]) // 2
    flat, flags = source.ravel(), np.zeros(-(-width // _CHUNK) * _CHUNK + _CHUNK, np.uint8)

    for ring in range(1 if planar else depth + 2):
        z = first_plane + ring
        planes, z_weights = z_offsets[z // along_z.step :][:z_taps], along_z.weights[z % along_z.step]
        for y in range(low, high):
            weighted_sum(
                flat, y * source.shape[2], planes, z_weights, baseline, line, margin, source.shape[2]
            )
            for x in range(margin):
                line[x] = line[margin + along_x.indices[x]]
                line[-1 - x] = line[margin + along_x.indices[-1 - x]]
            _expand_line(line, along_x.weights, x_offsets, phase, widened, (y - low) * stride)
        for row in range(band):
            y = top + row
            lines, y_weights = y_offsets[y // along_y.step :][:y_taps], along_y.weights[y % along_y.step]
            at = (ring % 3 * band + row) * stride
            weighted_sum(widened, 0, lines, y_weights, F(0), smoothed, at, width + 2)
            if row >= 2 and planar:
                _line_response(smoothed[at - 2 * stride :], stride, scale, out[0, y - 2])
            elif row >= 2 and ring >= 2:
                before = smoothed[((ring - 2) % 3 * band + row - 2) * stride :]
                middle = smoothed[((ring - 1) % 3 * band + row - 2) * stride :]
                after, target = smoothed[at - 2 * stride :], out[ring - 2, y - 2]
                if along_x.step == 1:
                    _tube_response(before, middle, after, stride, scale, work, target)
                else:
                    _sparse_response(before, middle, after, stride, scale, work, flags, target)


@row_kernel
def _expand_line(
    line: np.ndarray, weights: np.ndarray, offsets: np.ndarray, phase: np.ndarray, out: np.ndarray, at: int
) -> None:
    step, taps = weights.shape
    nodes = len(line) - taps + 1
    if step == 1:
        weighted_sum(line, 0, offsets, weights[0], F(0), out, at, nodes)
        return
    for shift in range(step):
        weighted_sum(line, 0, offsets, weights[shift], F(0), phase, 0, nodes)
        for node in range(nodes):
            out[np.uintp(at + shift + node * step)] = phase[node]


@row_kernel
def _line_response(rows: np.ndarray, stride: int, scale: tuple[np.float32, ...], out: np.ndarray) -> None:
    """The magnitude of the larger eigenvalue, where that is negative. `rows` starts one row above."""
    _, sy, sx = scale
    north, here, south = rows, rows[stride:], rows[2 * stride :]
    for x in range(len(out)):
        centre = here[x + 1]
        xx = ((here[x] - centre) + (here[x + 2] - centre)) * (sx * sx)
        yy = ((north[x + 1] - centre) + (south[x + 1] - centre)) * (sy * sy)
        xy = ((south[x + 2] - south[x]) - (north[x + 2] - north[x])) * (F(0.25) * sx * sy)
        mean, half_gap = F(0.5) * (xx + yy), F(0.5) * (xx - yy)
        response = np.sqrt(half_gap * half_gap + xy * xy) - mean
        out[x] = response if mean < 0 else F(0)


@row_kernel
def _sparse_response(
    before: np.ndarray,
    middle: np.ndarray,
    after: np.ndarray,
    stride: int,
    scale: tuple[np.float32, ...],
    work: np.ndarray,
    flags: np.ndarray,
    out: np.ndarray,
) -> None:
    """After wide smoothing, long stretches of a row cannot respond, and are spared the eigenvalues."""
    _flag_candidates(before[stride:], middle, after[stride:], stride, scale, flags, out)
    words, start = flags.view(np.uint64), 0
    for x in range(0, len(flags), _CHUNK):
        if not words[x // 8] | words[x // 8 + 1]:
            if start < x:
                _tube_response(
                    before[start:], middle[start:], after[start:], stride, scale, work, out[start:x]
                )
            start = x + _CHUNK


@row_kernel
def _flag_candidates(
    before: np.ndarray,
    middle: np.ndarray,
    after: np.ndarray,
    stride: int,
    scale: tuple[np.float32, ...],
    flags: np.ndarray,
    out: np.ndarray,
) -> None:
    """The two highest eigenvalues must add up to less than 0, and no two of the diagonal add up to more."""
    sz, sy, sx = scale
    north, here, south = middle, middle[stride:], middle[2 * stride :]
    for x in range(len(out)):
        centre = here[x + 1]
        xx = ((here[x] - centre) + (here[x + 2] - centre)) * (sx * sx)
        yy = ((north[x + 1] - centre) + (south[x + 1] - centre)) * (sy * sy)
        zz = ((before[x + 1] - centre) + (after[x + 1] - centre)) * (sz * sz)
        flags[x] = max(xx + yy, max(xx, yy) + zz) < 0
        out[x] = 0


@row_kernel
def _tube_response(
    before: np.ndarray,
    middle: np.ndarray,
    after: np.ndarray,
    stride: int,
    scale: tuple[np.float32, ...],
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """The geometric mean of the two eigenvalues of largest magnitude, where both are negative.

    In one loop each voxel would wait for a long chain of roots. In three, the processor overlaps many voxels.
    """
    for x in range(0, len(out), _RUN):
        part = out[x : x + _RUN]
        _invariants(before[x:], middle[x:], after[x:], stride, scale, work, len(part))
        _lowest_eigenvalue(work, part)
        _with_second_eigenvalue(work, part)


@row_kernel
def _invariants(
    before: np.ndarray,
    middle: np.ndarray,
    after: np.ndarray,
    stride: int,
    scale: tuple[np.float32, ...],
    work: np.ndarray,
    count: int,
) -> None:
    """The Hessian's eigenvalues are mean + 2 spread cos(t + 2 pi k / 3)."""
    sz, sy, sx = scale
    north, here, south = middle, middle[stride:], middle[2 * stride :]
    before_north, before_here, before_south = before, before[stride:], before[2 * stride :]
    after_north, after_here, after_south = after, after[stride:], after[2 * stride :]
    for x in range(min(count, _RUN)):
        c = x + 1
        centre = here[c]
        xx = ((here[x] - centre) + (here[x + 2] - centre)) * (sx * sx)
        yy = ((north[c] - centre) + (south[c] - centre)) * (sy * sy)
        zz = ((before_here[c] - centre) + (after_here[c] - centre)) * (sz * sz)
        xy = ((south[x + 2] - south[x]) - (north[x + 2] - north[x])) * (F(0.25) * sx * sy)
        xz = ((after_here[x + 2] - after_here[x]) - (before_here[x + 2] - before_here[x])) * (
            F(0.25) * sx * sz
        )
        yz = ((after_south[c] - after_north[c]) - (before_south[c] - before_north[c])) * (F(0.25) * sy * sz)
        # Cubes of very small or large values would leave the range of float32.
        size = max((abs(xx) + abs(yy) + abs(zz)) + (abs(xy) + abs(xz) + abs(yz)), F(1e-30))
        unit, work[_SIZE + x] = F(1) / size, size
        xx, yy, zz, xy, xz, yz = xx * unit, yy * unit, zz * unit, xy * unit, xz * unit, yz * unit
        mean = (xx + yy + zz) * F(1 / 3)
        work[_MEAN + x] = mean
        work[_DETERMINANT + x] = _determinant(xx, yy, zz, xy, xz, yz)
        xx, yy, zz = xx - mean, yy - mean, zz - mean
        work[_VARIANCE + x] = (xx * xx + yy * yy + zz * zz) * F(1 / 6) + (xy * xy + xz * xz + yz * yz) * F(
            1 / 3
        )
        work[_CENTRED + x] = _determinant(xx, yy, zz, xy, xz, yz)


@row_kernel
def _determinant(xx: F, yy: F, zz: F, xy: F, xz: F, yz: F) -> F:
    return xx * (yy * zz - yz * yz) + xy * (xz * yz - xy * zz) + xz * (xy * yz - yy * xz)


@row_kernel
def _lowest_eigenvalue(work: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        variance = work[_VARIANCE + x]
        spread = np.sqrt(variance)
        # cos 3t is half the determinant of the matrix after centring and scaling.
        determinant = work[_CENTRED + x] / max(variance * spread, F(1e-37))
        half_angle = np.sqrt(min(max(F(0.25) * determinant + F(0.5), F(0)), F(1)))
        cosine = _COSINE[6]
        for power in range(5, -1, -1):
            cosine = cosine * half_angle + _COSINE[power]
        cosine = cosine * half_angle + F(0.5)
        out[x] = work[_MEAN + x] - spread * (cosine + np.sqrt(max(F(3) - F(3) * cosine * cosine, F(0))))


@row_kernel
def _with_second_eigenvalue(work: np.ndarray, out: np.ndarray) -> None:
    """The other two come from their sum and product, since rounding would lose small ones in the cosines."""
    for x in range(len(out)):
        lowest = out[x]
        product = work[_DETERMINANT + x] / min(lowest, F(-1e-18))
        half_sum = F(1.5) * work[_MEAN + x] - F(0.5) * lowest
        second = half_sum - np.sqrt(max(half_sum * half_sum - product, F(0)))
        # The lowest two have the largest magnitudes if the other two add up to less than 0.
        out[x] = work[_SIZE + x] * np.sqrt(max(lowest * second, F(0))) if half_sum < 0 else F(0)
