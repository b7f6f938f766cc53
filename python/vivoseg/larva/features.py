"""The larvae of one image, and the columns that describe each."""

from dataclasses import dataclass

import numpy as np

from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.units import with_unit
from vivoseg.core.values import require_finite
from vivoseg.larva import paper
from vivoseg.larva.bodies import Body, find_bodies
from vivoseg.larva.eyes import Eyes, find_eyes
from vivoseg.larva.levelling import ALONG, LENGTH, MARGIN, Levelled, levelled
from vivoseg.larva.light import scene_of
from vivoseg.larva.planes import enlarged, eroded, opened

_SECTIONS = 10
_PARTS = {"head": (0, 0.22), "trunk": (0.22, 0.5), "tail": (0.5, 1)}
_SMALLEST_SIDE = 16


@dataclass
class Larva:
    body: Body
    level: Levelled
    eyes: Eyes
    histogram: np.ndarray


@dataclass
class View:
    """One camera's image, with its larvae."""

    image: Image
    grey: np.ndarray
    factor: int
    larvae: list[Larva]

    def labels(self) -> np.ndarray:
        labels = np.zeros(self.grey.shape, np.uint8 if len(self.larvae) < 255 else np.uint16)
        for number, larva in enumerate(self.larvae, 1):
            mask, (top, left) = larva.body.mask, larva.body.corner * self.factor
            shape = (mask.shape[0] * self.factor, mask.shape[1] * self.factor)
            inside = enlarged(mask * np.uint8(255), self.factor, shape)[max(-top, 0) :, max(-left, 0) :] > 127
            box = labels[max(top, 0) : top + shape[0], max(left, 0) : left + shape[1]]
            box[inside[: box.shape[0], : box.shape[1]]] = number
        return labels

    def in_image(self, places: np.ndarray) -> np.ndarray:
        """Rows and columns of the working grid as those of the image."""
        return (places + 0.5) * self.factor - 0.5


def view_of(image: Image, only_one: bool, roi: Image | None = None) -> View:
    """With `roi`, the larvae that lie mostly in it. `only_one` takes the large one nearest the middle."""
    if not np.isclose(image.spacing[-2], image.spacing[-1], rtol=0.02):
        raise InputError(f"{image.name} has pixels that are not square; check its voxel size.")
    grey = _grey(image)
    if min(grey.shape) < _SMALLEST_SIDE:
        return View(image, grey, 1, [])
    scene = scene_of(grey)
    region = None if roi is None else np.asarray(roi).reshape(grey.shape)[:: scene.factor, :: scene.factor]
    bodies = find_bodies(scene, region)
    if only_one and len(bodies) > 1:
        middle = np.array(scene.density.shape) / 2
        bodies = [
            min(bodies, key=lambda body: np.hypot(*(body.midline / middle - 1).T).mean() / body.area**0.25)
        ]
    levels, full_scale = [levelled(body, scene, grey) for body in bodies], _full_scale(image, grey)
    larvae = [
        Larva(body, level, find_eyes(level), paper.head_histogram(level, full_scale))
        for body, level in zip(bodies, levels, strict=True)
        if level.mask.sum() > LENGTH
    ]
    return View(image, grey, scene.factor, larvae)


def _grey(image: Image) -> np.ndarray:
    if (channels := image.size_of("C")) not in (1, 3):
        raise InputError(f"{image.name} has {channels} channels; choose the bright-field one with channel.")
    require_finite(image)
    planes = np.asarray(image).reshape(channels, *image.shape[-2:])
    grey = planes.sum(axis=0, dtype=np.float32) / np.float32(channels)
    # Density is a ratio of light, so 0 must be black. Noise may dip a little below it.
    if image.dtype.kind in "if" and np.mean(grey < -0.1 * grey.max()) > 0.01:
        raise InputError(
            f"{image.name} has values down to {grey.min():g}, and no light is below 0. "
            "Use the camera's own image, with no background or offset subtracted."
        )
    return grey


def _full_scale(image: Image, grey: np.ndarray) -> float:
    """The camera's range. Most files do not say that their 16 bits hold only 12."""
    if image.bit_depth or image.dtype.itemsize == 1:
        return 2.0 ** (image.bit_depth or 8)
    top = float(grey.max())
    return next((scale for scale in (1.0, 256.0, 4096.0, 65536.0) if top <= scale), top)


def column_names(unit: str) -> list[str]:
    return [
        "label",
        *(with_unit(name, unit) for name in ("centre_x", "centre_y", "head_x", "head_y")),
        *("angle_deg", "at_border", with_unit("length", unit), with_unit("area", unit, 2)),
        *("slenderness", "curvature_deg", "straightness", "widest", "dents"),
        *(f"width_{section:02}" for section in range(1, _SECTIONS + 1)),
        *(f"pigment_{part}" for part in (*_PARTS, "darkest", "spots", "cover")),
        *("eye_count", with_unit("eye_area", unit, 2), "eye_darkness", "eye_radius"),
        with_unit("eye_distance", unit),
        *(f"head_histogram_{at:02}" for at in range(1, paper.BINS + 1)),
    ]


def measurements(view: View, number: int) -> list[float]:
    """Of the larva with this label, in the order of `column_names`."""
    larva, pixel = view.larvae[number - 1], view.image.spacing[-1]
    body, level, eyes = larva.body, larva.level, larva.eyes
    length, (down, right) = body.length * view.factor * pixel, body.midline[0] - body.midline[-1]
    headings = np.unwrap(np.arctan2(*np.diff(body.midline[:91:10], axis=0).T))
    widths = level.mask.sum(axis=0)[MARGIN:-MARGIN] / LENGTH
    eye_area = sum(eye.area for eye in eyes.found) / max(len(eyes.found), 1)
    return [
        number,
        *view.in_image(body.centre)[::-1] * pixel,
        *view.in_image(body.midline[0])[::-1] * pixel,
        np.degrees(np.arctan2(-down, right)) % 360,
        body.border_contact > 0,
        length,
        body.area * (view.factor * pixel) ** 2,
        body.slenderness,
        np.degrees(np.ptp(headings)),
        np.hypot(down, right) / body.length,
        widths.max(),
        _dents(level.mask),
        *widths.reshape(_SECTIONS, -1).mean(axis=1),
        *_pigment(level),
        len(eyes.found),
        eye_area * (length / LENGTH) ** 2,
        eyes.darkness,
        eyes.radius / LENGTH,
        paper.eye_distance(level) * length,
        *larva.histogram,
    ]


def _dents(mask: np.ndarray) -> float:
    """The notches in the outline, as between swellings: the root of their area over the body's."""
    bridged = np.maximum.accumulate(mask, axis=1) & np.maximum.accumulate(mask[:, ::-1], axis=1)[:, ::-1]
    return float(np.sqrt(bridged.sum() / mask.sum() - 1))


def _pigment(level: Levelled) -> list[float]:
    """Mean densities by part; then, behind the eyes, the darkest cells, their contrast and their cover."""
    sums, counts = (level.density * level.mask).sum(axis=0), level.mask.sum(axis=0)
    parts = [(start <= ALONG) & (stop > ALONG) for start, stop in _PARTS.values()]
    means = [sums[part].sum() / max(counts[part].sum(), 1) for part in parts]
    inside = eroded(level.mask, 1) & (ALONG > 0.14)
    inside = inside if inside.any() else level.mask
    density = level.density[inside]
    spots = density - opened(level.density, 4)[inside]
    return [*means, np.percentile(density, 95), np.percentile(spots, 95), np.mean(density > 1.2)]
