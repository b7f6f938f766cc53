"""Drawing a tube as a chain of capsules."""

import numpy as np

from vivoseg.kernels.compiled import kernel

F = np.float32


@kernel
def draw_tube(
    points: np.ndarray,
    radius: np.float32,
    number: int,
    boxes: tuple[np.ndarray, np.ndarray],
    spacing: np.ndarray,
    outside: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Where the tube's surface is nearer than `outside` says, put its distance there, and its number.

    Each piece, from one ZYX point to the next, is drawn between its own two corners in `boxes`.
    """
    for piece in range(len(points) - 1):
        start, low, high = points[piece], boxes[0][piece], boxes[1][piece]
        end = points[piece + 1]
        step_z, step_y, step_x = F(end[0] - start[0]), F(end[1] - start[1]), F(end[2] - start[2])
        length = F(np.float64(step_z * step_z) + step_y * step_y + step_x * step_x)
        for z in range(low[0], high[0]):
            off_z = F(z * spacing[0] - start[0])
            for y in range(low[1], high[1]):
                off_y = F(y * spacing[1] - start[1])
                for x in range(low[2], high[2]):
                    off_x = F(x * spacing[2] - start[2])
                    along = min(max((off_z * step_z + off_y * step_y + off_x * step_x) / length, F(0)), F(1))
                    gap_z, gap_y, gap_x = (
                        off_z - along * step_z,
                        off_y - along * step_y,
                        off_x - along * step_x,
                    )
                    beyond = np.sqrt(gap_z * gap_z + gap_y * gap_y + gap_x * gap_x) - radius
                    if beyond < outside[z, y, x]:
                        outside[z, y, x], nearest[z, y, x] = beyond, number
