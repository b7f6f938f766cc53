"""A simulated bone marrow with known cells, niche components and distances.

The cavity lies between two arching walls of bone. A central sinus runs along Y and forks at the
front (low Y); large sinusoids keep to the sides, and small ones are everywhere. Lengths are in µm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from vivoseg.core.image import Image
from vivoseg.core.results import Table

CHANNELS = ("dye", "osteoblast", "bone", "vessel")
DYE_CLASSES = ("round", "protrusion", "debris")
VESSEL_CLASSES = ("large sinusoid", "small sinusoid", "central sinus", "bifurcation")
"""In `Marrow.vessel_classes` these have the values 1 to 4."""

_CUBIC_UM_PER_CELL = 200_000
_GAP_BETWEEN_OBJECTS = 5.0
_BLUR = (1.0, 0.5, 0.5)
_PHOTONS_PER_GREY_LEVEL = 1.0
_OFFSET, _READ_NOISE = 4.0, 1.0


@dataclass
class Marrow:
    """A four-channel stack and its truth."""

    image: Image
    labels: Image
    """The dye objects: cells and debris."""
    osteoblast: Image
    bone: Image
    vessel: Image
    vessel_classes: Image
    objects: Table
    """Each dye object's class, centre, volume, and distances, which run between voxel centres. A gap
    starts one voxel outside the object, so it is 0 where the two touch."""


class _Space:
    """The voxel grid, and random shapes on it."""

    def __init__(self, shape: Sequence[int], spacing: Sequence[float], seed: int) -> None:
        self.shape, self.spacing = tuple(shape), np.array(spacing, float)
        self.extent = self.spacing * self.shape
        self.random = np.random.default_rng(seed)

    def coordinates(self, box: tuple[slice, ...] | None = None) -> list[np.ndarray]:
        indices = np.ogrid[box or tuple(slice(0, size) for size in self.shape)]
        return [(index * step).astype(np.float32) for index, step in zip(indices, self.spacing, strict=True)]

    def box(self, centre: np.ndarray, reach: float) -> tuple[slice, ...]:
        low = np.clip(np.floor((centre - reach) / self.spacing), 0, self.shape).astype(int)
        high = np.clip(np.ceil((centre + reach) / self.spacing) + 1, 0, self.shape).astype(int)
        return tuple(map(slice, low.tolist(), high.tolist()))

    def ball(self, box: tuple[slice, ...], centre: np.ndarray, radii: float | np.ndarray) -> np.ndarray:
        z, y, x = (
            (axis - at) / radius
            for axis, at, radius in zip(self.coordinates(box), centre, np.broadcast_to(radii, 3), strict=True)
        )
        return z * z + y * y + x * x <= 1

    def field(self, grain: float) -> np.ndarray:
        """Smooth values of about unit variance, which change over `grain`."""
        values = self.random.standard_normal(np.ceil(self.extent / grain).astype(int) + 2, np.float32)
        for axis, (size, step) in enumerate(zip(self.shape, self.spacing, strict=True)):
            offsets = (np.arange(size) * step / grain)[:, None] - np.arange(values.shape[axis]) + 0.5
            weights = np.exp(-2 * offsets**2).astype(np.float32)
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            values = np.moveaxis(np.tensordot(weights, values, (1, axis)), 0, axis)
        return np.ascontiguousarray(values)

    def direction(self, flatness: float = 1.0) -> np.ndarray:
        vector = self.random.normal(size=3) * (1 / flatness, 1, 1)
        return vector / np.linalg.norm(vector)

    def tube(self, target: np.ndarray, ends: np.ndarray, radius: float, value: int) -> None:
        """Paint a gently winding tube between two points."""
        length = float(np.linalg.norm(ends[1] - ends[0]))
        along = np.linspace(0, 1, max(2, math.ceil(3 * length / radius)))[:, None]
        sway = 0.05 * length * self.direction(3) * np.sin(np.pi * along * self.random.integers(1, 4))
        for centre in ends[0] + along * (ends[1] - ends[0]) + sway:
            box = self.box(centre, radius)
            target[box][self.ball(box, centre, radius)] = value


def simulate_marrow(
    shape: Sequence[int] = (48, 256, 256),
    spacing: Sequence[float] = (2.0, 1.0, 1.0),
    *,
    seed: int = 0,
    fading: float = 5.0,
    noise: float = 1.0,
    cells: int | None = None,
    debris: int | None = None,
    debris_per_cell: float = 0.5,
) -> Marrow:
    """An 8-bit stack of dye, osteoblasts, bone and vessels, with its truth.

    Parameters
    ----------
    shape, spacing
        Voxels, and their size in µm, as Z, Y, X.
    fading
        How many times dimmer the last slice is than the first.
    noise
        Scales the photon and read-out noise; 0 gives none.
    cells, debris
        How many to place, as far as there is room. Default: in proportion to the volume.
    debris_per_cell
        Sets the default of `debris`.
    """
    space = _Space(shape, spacing, seed)
    bone = _bone(space)
    vessel_classes = _vessels(space) * ~bone
    vessel = vessel_classes > 0
    from_bone = _distance_to(bone, space)
    osteoblast = (from_bone <= 7) & (space.field(14) > 0.5) & ~bone & ~vessel
    if cells is None:
        cells = max(2, round(math.prod(space.extent) / _CUBIC_UM_PER_CELL))
    debris = int(cells * debris_per_cell) if debris is None else debris
    classes = [DYE_CLASSES[index % 2] for index in range(cells)] + [DYE_CLASSES[2]] * debris
    labels, classes = _dye_objects(space, ~(bone | vessel | osteoblast), classes)

    # Some cells take up twice as much dye as others, and the dye is patchy within each.
    brightness = np.append(0, 110 * 2 ** space.random.uniform(0, 1, len(classes))).astype(np.float32)
    patchiness = np.array([0] + [0.25 if name == "debris" else 0.1 for name in classes], np.float32)
    stains = [
        brightness[labels] * np.exp(patchiness[labels] * space.field(3)),
        osteoblast * 130 * np.exp(0.2 * space.field(12)),
        bone * 120 * np.exp(0.12 * space.field(5)),
        vessel * 130 * np.exp(0.12 * space.field(20)),
    ]
    pixels = np.stack([_imaged(space, stain, fading, noise) for stain in stains])

    def image(values: np.ndarray) -> Image:
        return Image(values, "ZYX", spacing, "um", name="marrow")

    distances = {
        "osteoblast": _distance_to(osteoblast, space),
        "bone": from_bone,
        "vessel": _distance_to(vessel, space),
    }
    return Marrow(
        Image(pixels, "CZYX", spacing, "um", channel_names=CHANNELS, name="marrow"),
        image(labels),
        image(osteoblast),
        image(bone),
        image(vessel),
        image(vessel_classes),
        _truth_table(space, labels, classes, distances),
    )


def _distance_to(mask: np.ndarray, space: _Space) -> np.ndarray:
    if not mask.any():
        return np.full(mask.shape, np.inf, np.float32)
    return ndimage.distance_transform_edt(~mask, space.spacing).astype(np.float32)


def _bone(space: _Space) -> np.ndarray:
    """A wavy wall on each side, which arches inwards towards the top."""
    z, _, x = space.coordinates()
    depth, _, width = space.extent
    thickness = width * (0.06 + 0.16 * np.exp(-z / (0.15 * depth)) + 0.015 * space.field(35))
    return np.minimum(x, width - x) < thickness


def _vessels(space: _Space) -> np.ndarray:
    classes = np.zeros(space.shape, np.uint8)
    uniform = space.random.uniform
    size = min(1.0, space.extent[2] / 256) * uniform(0.9, 1.1)

    def tube(start: ArrayLike, stop: ArrayLike, radius: float, name: str) -> None:
        ends = np.array([start, stop]) * space.extent
        space.tube(classes, ends, max(radius * size, 2.5), VESSEL_CLASSES.index(name) + 1)

    for _ in range(max(2, round(math.prod(space.extent) / 500_000))):
        start = uniform(0.05, 0.95, 3)
        stop = start + space.direction(3) * uniform(70, 130) * size / space.extent
        tube(start, stop, uniform(3, 4.5), "small sinusoid")
    for side in (0.19, 0.81):
        for z in (uniform(0.3, 0.4), uniform(0.72, 0.85)):
            ends = [(z, y, side + uniform(-0.02, 0.02)) for y in (uniform(0.3, 0.4), 1.05)]
            tube(ends[0], ends[1], uniform(8, 10), "large sinusoid")
    fork = (uniform(0.45, 0.6), uniform(0.28, 0.34), uniform(0.48, 0.52))
    for side in (0.25, 0.75):
        tube(fork, (fork[0], -0.03, side), 12, "bifurcation")
    tube(fork, (fork[0], 1.05, 0.5), 18, "central sinus")
    return classes


def _dye_objects(space: _Space, free: np.ndarray, wanted: list[str]) -> tuple[np.ndarray, list[str]]:
    """Objects that lie wholly in the free space, apart from each other."""
    labels = np.zeros(space.shape, np.uint16)
    free, placed = free.copy(), []
    for axis in range(3):
        if space.shape[axis] > 2:
            np.moveaxis(free, axis, 0)[[0, -1]] = False
    for name in wanted:
        for _ in range(200):
            centre = space.random.uniform(0, space.extent - space.spacing)
            box = space.box(centre, 16 + _GAP_BETWEEN_OBJECTS)
            body = _dye_shape(space, box, centre, name)
            if body.any() and free[box][body].all():
                placed.append(name)
                labels[box][body] = len(placed)
                free[box] &= _distance_to(body, space) > _GAP_BETWEEN_OBJECTS
                break
    return labels, placed


def _dye_shape(space: _Space, box: tuple[slice, ...], centre: np.ndarray, name: str) -> np.ndarray:
    uniform = space.random.uniform
    if name == "debris":
        body, at = space.ball(box, centre, 2.5), centre
        for _ in range(space.random.integers(4, 10)):
            at = np.clip(at + 2.4 * space.direction(1.5), centre - 12, centre + 12)
            body |= space.ball(box, at, uniform(1.8, 2.8))
        pieces, _ = ndimage.label(body)
        return body & (pieces == np.bincount(pieces[body], minlength=1).argmax())
    radius = uniform(4.2, 5.8)
    body = space.ball(box, centre, radius * uniform(0.93, 1.07, 3))
    if name == "protrusion":
        outwards = space.direction(3)
        for reach in np.arange(radius - 1, radius + uniform(4, 6.5)):
            body |= space.ball(box, centre + reach * outwards, 2.3)
    return body


def _imaged(space: _Space, stain: np.ndarray, fading: float, noise: float) -> np.ndarray:
    """The stain over uneven autofluorescence: blurred, faded with depth, and counted in photons."""
    light = stain + 14 * np.exp(0.25 * space.field(60))
    light = ndimage.gaussian_filter(light.astype(np.float32), np.divide(_BLUR, space.spacing), mode="nearest")
    light *= np.geomspace(1, 1 / fading, len(light), dtype=np.float32)[:, None, None]
    spread = noise * np.sqrt(light / _PHOTONS_PER_GREY_LEVEL + _READ_NOISE**2)
    light += _OFFSET + spread * space.random.standard_normal(light.shape, np.float32)
    return np.clip(light.round(), 0, 255).astype(np.uint8)


def _truth_table(
    space: _Space, labels: np.ndarray, classes: list[str], distances: dict[str, np.ndarray]
) -> Table:
    import pandas as pd

    voxels = ndimage.value_indices(labels, ignore_value=0).values()
    centres = np.array([np.mean(own, axis=1) for own in voxels]).reshape(-1, 3)
    table = {"label": np.arange(1, len(classes) + 1), "class": classes}
    table |= dict(zip(("z_um", "y_um", "x_um"), (centres * space.spacing).T, strict=True))
    table["volume_um3"] = [len(own[0]) * math.prod(space.spacing) for own in voxels]
    for name, distance in distances.items():
        table[f"{name}_edge_um"] = [float(distance[own].min()) for own in voxels]
        beside = ndimage.minimum_filter(distance, footprint=ndimage.generate_binary_structure(3, 1))
        table[f"{name}_gap_um"] = [float(beside[own].min()) for own in voxels]
        table[f"{name}_centre_um"] = ndimage.map_coordinates(distance, centres.T, float, order=1)
    return pd.DataFrame(table)
