"""The trials of `validate`: every method on the user's images, on noisier copies, and on a phantom."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from vivoseg.core.blocks import count_foreground, map_slabs, parallel_map
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import mapped
from vivoseg.core.progress import tracked
from vivoseg.core.roi import Roi
from vivoseg.core.units import MICROMETRES_PER, size_column, with_unit
from vivoseg.steps.network import trace_network
from vivoseg.validation.compare_masks import compare_masks
from vivoseg.validation.contrast import add_noise, contrast_to_noise
from vivoseg.validation.phantom import make_phantom
from vivoseg.validation.simulation import Profile
from vivoseg.vessels.segment import VesselSegmentation, segment_vessels

YOURS, SIMULATED = "your images", "simulated"
NOISE_LEVELS = (8, 4, 2, 1)
VOLUME_CHANGES = (-20, -10, 10)
DIMMING = 0.5
MOST_STRESSED = 3
_CROP_VOXELS, _CROP_SLICES = 2**22, 48
_SMALL_VOXELS = 2**18
_DIAMETER_CLASSES = 5


@dataclass
class Case:
    """An image with whatever is known about it, and each method's mask."""

    name: str
    image: Image
    reference: Image | None = None
    roi: Image | None = None
    lines: list[Roi] | None = None
    masks: dict[str, Image] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, image: Image, reference: Image | None, roi: Image | None, lines: list[Roi] | None
    ) -> "Case":
        """A time series is judged by its first frame."""
        if lines:
            lines = [line for line in lines if image.size_of("T") == 1 or not line.place_in(image)[0]]
        image, reference, roi = (
            image.take("T", 0),
            reference and reference.take("T", 0),
            roi and roi.take("T", 0),
        )
        if reference and roi:
            reference = reference.like(mapped(np.logical_and, bool, reference.volume, roi.volume))
        return cls(name, image, reference, roi, lines)

    def cropped(self, vessels: Image) -> "Case":
        """The part with most vessels, small enough to be segmented many times."""
        volume = vessels.volume
        depth = min(len(volume), _CROP_SLICES)
        side = math.isqrt(_CROP_VOXELS // depth)

        def counts(slab: np.ndarray) -> list[np.ndarray]:
            rows = slab.sum(axis=2)
            return [rows.sum(axis=1), rows.sum(axis=0), slab.sum(axis=(0, 1))]

        planes, rows, columns = zip(*map_slabs(counts, volume, label="Choosing a part"), strict=True)
        box = []
        for along, length in (
            (np.concatenate(planes), depth),
            (np.sum(rows, 0), side),
            (np.sum(columns, 0), side),
        ):
            start = int(np.convolve(along, np.ones(min(length, len(along))), "valid").argmax())
            box.append(slice(start, start + length))

        def cut(image: Image) -> Image:
            part = np.stack([image.volume[z][box[1], box[2]].copy() for z in range(len(volume))[box[0]]])
            return image.replace(data=part if "Z" in image.axes else part[0])

        return Case(self.name, cut(self.image), cut(vessels), self.roi and cut(self.roi))


class Trials:
    """Runs the trials, and collects their rows. The first of `methods` is the user's."""

    def __init__(self, cases: list[Case], settings: dict[str, Any], profile: Profile, seed: int) -> None:
        self.cases, self.settings, self.profile, self.seed = cases, settings, profile, seed
        self.methods = list(dict.fromkeys([settings["method"], *segment_vessels.options["method"].choices]))
        self.unit, self.dimensions = cases[0].image.unit, cases[0].image.dimensions
        self.notes: list[str] = []
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for case in tracked(cases, "Segmenting", len(cases)):
            for method, found in self._segmented(case.image, case.roi).items():
                case.masks[method] = found.mask
                self.notes += [f"{case.name}, {method}: {note}" for note in found.notes]

    def table(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(self._rows[name])

    def run(self) -> None:
        """Sets `phantom`, and `simulated`: what it was made with."""
        guides = [(case, case.reference or case.masks[self.methods[0]]) for case in self.cases]
        guides = [
            (case, vessels)
            for case, vessels in guides
            if 0 < count_foreground(vessels.volume) < vessels.volume.size
        ]
        if not guides:
            raise InputError(
                "No vessels were found or labelled in any image, so there is nothing to validate."
            )
        picks = np.unique(np.linspace(0, len(guides) - 1, MOST_STRESSED).round().astype(int))
        parts = [guides[at][0].cropped(guides[at][1]) for at in picks]
        for case in self.cases:
            self._compare(YOURS, case)
        self._by_diameter(YOURS, [case for case in self.cases if case.reference])
        for part in tracked(parts, "Adding noise", len(parts)):
            self._stress(YOURS, part)
        simulate = self._simulator(parts)
        self.phantom = simulate(1)
        self._stress(SIMULATED, self.phantom)
        self._compare(SIMULATED, self.phantom)
        self._by_diameter(SIMULATED, [self.phantom])
        for percent in tracked(VOLUME_CHANGES, "Changing the volume"):
            changed = simulate(1 + percent / 100).image
            self._change(SIMULATED, self.phantom, changed, f"volume {percent:+d}%", percent)

    def _segmented(self, image: Image, roi: Image | None) -> dict[str, VesselSegmentation]:
        """By every method; side by side, if the image is too little work to share among the cores."""

        def segment(method: str) -> VesselSegmentation:
            plain = {"method": method, "dark": self.settings["dark"]}
            return segment_vessels(image, roi=roi, **(self.settings if method == self.methods[0] else plain))

        # The network, which comes last, takes longest.
        order = self.methods[::-1]
        found = parallel_map(segment, order) if image.volume.size <= _SMALL_VOXELS else [*map(segment, order)]
        return dict(zip(self.methods, found[::-1], strict=True))

    def _masks(self, image: Image, roi: Image | None) -> dict[str, Image]:
        return {method: found.mask for method, found in self._segmented(image, roi).items()}

    def _compare(self, data: str, case: Case) -> None:
        searched = count_foreground(case.roi.volume) if case.roi else case.image.volume.size
        for method, mask in case.masks.items():
            voxels = count_foreground(mask.volume)
            row = {"data": data, "image": case.name, "method": method, "density": voxels / searched}
            row[size_column(self.unit, self.dimensions)] = voxels * mask.voxel_measure
            if case.reference:
                scores = compare_masks(mask, reference=case.reference).summary
                kept = ("dice", "centreline_dice", with_unit("mean_surface_distance", self.unit))
                row |= {name: scores[name] for name in kept}
                row["volume_error_percent"] = _percent(voxels, count_foreground(case.reference.volume))
            row["dice_with_chosen"] = _dice(mask, case.masks[self.methods[0]])
            self._rows["side_by_side"].append(row)

    def _by_diameter(self, data: str, cases: list[Case]) -> None:
        """Along the true centrelines: is a vessel found, and how wide? One tracer measures both masks."""
        parts = [_diameters_along(case) for case in cases]
        if not sum(map(len, parts)):
            return
        points = pd.concat(parts, ignore_index=True)
        low, high = points["segment"].quantile([0.02, 0.98])
        edges = np.geomspace(low, max(high, 1.5 * low), _DIAMETER_CLASSES + 1)[1:-1]
        classes = np.digitize(points["segment"], edges)
        for method in self.methods:
            for _, own in points.groupby(classes):
                found = own.dropna(subset=method)
                true, measured = (found[name] @ found["length"] for name in ("true", method))
                self._rows["by_diameter"].append(
                    {
                        "data": data,
                        "method": method,
                        with_unit("diameter", self.unit): np.average(own["true"], weights=own["length"]),
                        with_unit("length", self.unit): own["length"].sum(),
                        "found_percent": 100 * found["length"].sum() / own["length"].sum(),
                        "diameter_error_percent": _percent(measured, true),
                    }
                )

    def _stress(self, data: str, case: Case) -> None:
        """More noise, and less light. The user's images are compared with their own untouched result."""
        assert case.reference
        case.masks = self._masks(case.image, case.roi)
        own = contrast_to_noise(case.image, mask=case.reference).summary["cnr"]
        for cnr in [own, *(level for level in NOISE_LEVELS if level < 0.97 * own)]:
            noisy = (
                None if cnr is own else add_noise(case.image, cnr=cnr, mask=case.reference, seed=self.seed)
            )
            for method, mask in (self._masks(noisy, case.roi) if noisy else case.masks).items():
                standard = case.reference if data == SIMULATED else case.masks[method]
                self._rows["noise"].append(
                    {"data": data, "image": case.name, "method": method, "cnr": cnr}
                    | {"dice": _dice(mask, standard), "volume_change_percent": _change(mask, standard)}
                )
        dimmed = np.asarray(case.image) * DIMMING
        dimmed = dimmed.round().astype(case.image.dtype) if case.image.dtype.kind in "ui" else dimmed
        self._change(data, case, case.image.replace(data=dimmed), "brightness halved", 0)

    def _change(self, data: str, case: Case, changed: Image, what: str, true_percent: float) -> None:
        for method, mask in self._masks(changed, case.roi).items():
            measured = _change(mask, case.masks[method])
            self._rows["sensitivity"].append(
                {"data": data, "image": case.name, "method": method, "change": what}
                | {"true_percent": true_percent, "measured_percent": measured}
            )

    def _simulator(self, parts: list[Case]) -> Callable[[float], Case]:
        """Makes a network like the user's, with its volume scaled by a given factor."""
        like = parts[0].image
        spacing = np.array(like.spacing[-self.dimensions :])
        pixel = spacing[-2:].max()
        radii = np.concatenate(
            [trace_network(p.reference.volume, p.image.spacing_zyx).radii for p in parts if p.reference]
        )
        thin, thick = 2 * np.percentile(radii, (10, 99)) if len(radii) else (0, 0)
        thick = float(np.clip(thick, 9 * pixel, 50 * pixel))
        thin = float(np.clip(thin, 3 * pixel, thick / 2))
        side = np.clip(10 * thick / pixel, *((128, 256) if self.dimensions == 3 else (256, 512))) * pixel
        shape = np.round(side / spacing).astype(int)
        if self.dimensions == 3:
            shape[0] = np.clip(3 * thick / spacing[0], 12, 40)
        # Walls and blur are in µm, so an image of another scale is simulated with pixels of 1 µm.
        to_um = MICROMETRES_PER.get(self.unit, 0)
        to_um = to_um if 0.1 <= to_um * pixel <= 2.5 else 1 / pixel
        theirs = pd.DataFrame(
            contrast_to_noise(part.image, mask=part.reference).summary for part in parts
        ).median()
        cnr = float(np.clip(np.nan_to_num(theirs["cnr"], nan=10), 1, 50))
        self.simulated = {"shape": shape.tolist(), "diameters": (thin, thick), "cnr": cnr}

        def made(scale: float) -> Any:
            return make_phantom(
                shape=shape, spacing=spacing * to_um, diameters=(thin * to_um, thick * to_um), cnr=cnr,
                profile=self.profile, volume_scale=scale, seed=self.seed,
            )  # fmt: skip

        first = made(1)
        ours = contrast_to_noise(first.image, mask=first.mask).summary
        contrast = abs(theirs["vessel_mean"] - theirs["background_mean"]) * (
            -1 if self.settings["dark"] else 1
        )
        gain = float(contrast / (ours["vessel_mean"] - ours["background_mean"]))

        def simulate(scale: float) -> Case:
            # At the user's grey levels, so that a fixed threshold means the same.
            phantom = first if scale == 1 else made(scale)
            pixels = (np.asarray(phantom.image) - ours["background_mean"]) * gain + theirs["background_mean"]
            image = Image(pixels.astype(np.float32), spacing=spacing.tolist(), unit=self.unit, name="phantom")
            return Case("phantom", image, image.replace(data=phantom.mask.data))

        return simulate


def _diameters_along(case: Case) -> pd.DataFrame:
    """For each point of the true centrelines: the length it stands for, and every mask's diameter."""
    assert case.reference
    spacing = case.image.spacing_zyx
    true = trace_network(case.reference.volume, spacing)
    points = pd.DataFrame(
        {"true": 2 * true.radii, "length": np.repeat(true.lengths / true.counts, true.counts)}
    )
    # Classed point by point, the thinnest class would collect the chance dips of the true radius.
    points["segment"] = (
        points["true"].groupby(np.repeat(np.arange(len(true.counts)), true.counts)).transform("mean")
    )
    reach = np.maximum(true.radii, max(spacing[-case.image.dimensions :]))
    for method, mask in case.masks.items():
        found = trace_network(mask.volume, spacing)
        distances, nearest = KDTree(found.points).query(true.points)
        points[method] = np.where(distances <= reach, 2 * np.append(found.radii, np.nan)[nearest], np.nan)
    return points[points["length"] > 0]


def _dice(mask: Image, reference: Image) -> float:
    return compare_masks(mask, reference=reference, overlap_only=True).summary["dice"]


def _change(mask: Image, before: Image) -> float:
    return _percent(count_foreground(mask.volume), count_foreground(before.volume))


def _percent(value: float, standard: float) -> float:
    return 100 * (value / standard - 1) if standard else np.nan
