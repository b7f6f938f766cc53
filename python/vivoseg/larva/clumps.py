"""Cutting straight larvae out of a clump, by fitting a larva's silhouette from each eye outwards."""

import numpy as np
from scipy import ndimage

from vivoseg.kernels.outlines import sampled
from vivoseg.larva.planes import dilated, opened
from vivoseg.steps.pieces import largest_piece

# All in body lengths, from the snout.
_EYE = 0.06
_ALONG = (-0.02, 0.03, 0.1, 0.18, 0.36, 0.5, 0.75, 1.06)
_ROOM = (0.03, 0.075, 0.09, 0.125, 0.125, 0.07, 0.05, 0.03)
"""The half-widths within which a larva lies, whichever side its yolk is on."""
_STATIONS = np.linspace(0.04, 0.98, 20)
_FLANK = np.linspace(0.55, 0.95, 6)
_PROBES = {
    "inside": (np.tile(_STATIONS, 3), np.outer((-1, 0, 1), 0.04 * (1 - _STATIONS)).ravel()),
    "left": (_FLANK, -np.interp(_FLANK, _ALONG, _ROOM)),
    "right": (_FLANK, np.interp(_FLANK, _ALONG, _ROOM)),
    "ends": (np.array([-0.03, -0.03, 1.05, 1.1]), np.array([-0.02, 0.02, 0, 0])),
}
_HEADINGS = np.exp(1j * np.radians(np.arange(0, 360, 2)))
_LENGTHS = np.geomspace(17, 46, 10)
"""In radii of the eye's dark middle."""
_MOST_EYES = 60


def carved(dark: np.ndarray, largest_eye: float) -> list[np.ndarray]:
    """The larvae of a clump, and then what is left of it; nothing if none fits. `dark` is 0 outside."""
    mask = dark > 0
    fits = sorted(
        filter(None, (_fit(dark, *eye) for eye in _eyes(dark, largest_eye))), key=lambda fit: -fit[0]
    )
    rows, columns = np.nonzero(mask)
    places, alongs = columns + 1j * rows, []
    reaches: list[np.ndarray] = []
    for _, eye, axis in fits:
        own = (places - eye) / axis + _EYE
        reach = np.abs(own.imag) / np.interp(own.real, _ALONG, _ROOM, 1e-9, 1e-9)
        # The other eye, or the yolk, finds the same larva again.
        if all(np.mean(other[reach < 0.6] < 1) < 0.45 for other in reaches):
            reaches.append(reach)
            alongs.append(own.real)
    if not reaches:
        return []
    parts, along = np.zeros(mask.shape, int), np.zeros(mask.shape)
    nearest = np.argmin(reaches, axis=0)
    parts[rows, columns] = np.where(np.min(reaches, axis=0) < 1, nearest + 1, 0)
    along[rows, columns] = np.array(alongs)[nearest, np.arange(len(rows))]
    rest, sizes, left = ndimage.label(mask & (parts == 0))[0], np.bincount(parts.ravel()), []
    for number, box in enumerate(ndimage.find_objects(rest), 1):
        box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        piece = rest[box] == number
        seam = dilated(piece, 1) & (parts[box] > 0)
        owner, area = np.bincount(parts[box][seam], minlength=1).argmax(), piece.sum()
        # A swelling sits broadly on the front half, and a bent tail goes on from the end.
        place = along[box][seam].mean() if owner else 0.5
        if (
            owner
            and area < 0.3 * sizes[owner]
            and (place > 0.8 or (place < 0.45 and seam.sum() ** 2 > 3 * area))
        ):
            parts[box][piece] = owner
        elif area > 0.4 * sizes[1:].max():
            left.append(rest == number)
    return [
        largest_piece(opened(part, 1)) for part in (*(parts == at + 1 for at in range(len(reaches))), *left)
    ]


def _eyes(dark: np.ndarray, largest: float) -> list[tuple[complex, float]]:
    """The middles of the darkest patches, as x + iy, with their radii."""
    depth = ndimage.distance_transform_edt(dark > 0.62 * np.percentile(dark[dark > 0], 98))
    rows, columns = np.nonzero((depth == dilated(depth, 3)) & (depth >= 2) & (depth < largest))
    found: list[tuple[complex, float]] = []
    for at in np.argsort(-depth[rows, columns]):
        place, radius = complex(columns[at], rows[at]), depth[rows[at], columns[at]]
        if len(found) < _MOST_EYES and all(abs(place - other) > radius for other, _ in found):
            found.append((place, radius))
    return found


def _fit(dark: np.ndarray, eye: complex, radius: float) -> tuple[float, complex, complex] | None:
    """The score, the eye, and the way from snout to tail of the silhouette that fits best."""
    axes, seen = np.outer(radius * _LENGTHS, _HEADINGS).ravel(), {}
    for name, (along, across) in _PROBES.items():
        probes = eye + np.outer(axes, along - _EYE + 1j * across)
        seen[name] = sampled(dark, probes.imag.copy(), probes.real.copy())
    inside, left, right, ends = ((values > 0.06).mean(axis=1) for values in seen.values())
    tail = np.median(seen["inside"][:, 10:20], axis=1)
    fitting = (inside > 0.92) & (np.maximum(left, right) < 0.7) & (left + right < 0.9)
    # Along a wall or a rim, it would be as dark before the snout as in the eye.
    darkest = dark[int(eye.imag), int(eye.real)]
    fitting &= (2.5 * tail < darkest) & (seen["ends"][:, :2].mean(axis=1) < 0.45 * darkest)
    scores = fitting * (inside - 0.2 * (left + right) - 0.25 * ends) * np.abs(axes) ** 0.5
    best = scores.argmax()
    return (scores[best], eye, axes[best]) if fitting.any() else None
