"""The trials of `validate`: every method on the user's images, on noisier copies, and on a phantom."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from vivoseg.core.blocks import count_foreground, in_threads, parallel_map
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits
from vivoseg.core.units import MICROMETRES_PER, size_column, with_unit
from vivoseg.steps.network import trace_network
from vivoseg.studies.validate_cases import CROP_VOXELS, Case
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
_SMALL_VOXELS = 2**18
_DIAMETER_CLASSES = 5
_MOST_AT_ONCE = 4

Rows = list[tuple[str, dict[str, Any]]]
"""Each with the name of its table."""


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
        whole = [partial(self._compared, YOURS, case) for case in self.cases]
        whole.append(partial(self._by_diameter, YOURS, [case for case in self.cases if case.reference]))
        stresses = [trial for part in parts for trial in self._stresses(YOURS, part)]
        if any(case.image.volume.size > CROP_VOXELS for case in self.cases):
            self._run(whole, "Comparing", 1)
            whole = []
        self._run([partial(self._simulate, parts), *stresses, *whole], "Adding noise")
        self._run(
            [
                *self._stresses(SIMULATED, self.phantom),
                *(partial(self._resized, percent) for percent in VOLUME_CHANGES),
                partial(self._by_diameter, SIMULATED, [self.phantom]),
                partial(self._compared, SIMULATED, self.phantom),
            ],
            "Simulating",
        )

    def _run(self, trials: Sequence[Callable[[], Rows]], label: str, at_once: int = _MOST_AT_ONCE) -> None:
        """Side by side, since a small image is too little work to share among the cores."""
        done = in_threads(lambda trial: trial(), trials, min(limits().threads, at_once), ahead=len(trials))
        for rows in tracked(done, label, len(trials)):
            for table, row in rows:
                self._rows[table].append(row)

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

    def _compared(self, data: str, case: Case) -> Rows:
        rows = []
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
            rows.append(("side_by_side", row))
        return rows

    def _by_diameter(self, data: str, cases: list[Case]) -> Rows:
        """Along the true centrelines: is a vessel found, and how wide? One tracer measures both masks."""
        parts = [_diameters_along(case) for case in cases]
        if not sum(map(len, parts)):
            return []
        points = pd.concat(parts, ignore_index=True)
        low, high = points["segment"].quantile([0.02, 0.98])
        edges = np.geomspace(low, max(high, 1.5 * low), _DIAMETER_CLASSES + 1)[1:-1]
        classes = np.digitize(points["segment"], edges)
        rows, by_class = [], [own for _, own in points.groupby(classes)]
        for method in self.methods:
            for own in by_class:
                found = own.dropna(subset=method)
                true, measured = (found[name] @ found["length"] for name in ("true", method))
                row = {
                    "data": data,
                    "method": method,
                    with_unit("diameter", self.unit): np.average(own["true"], weights=own["length"]),
                    with_unit("length", self.unit): own["length"].sum(),
                    "found_percent": 100 * found["length"].sum() / own["length"].sum(),
                    "diameter_error_percent": _percent(measured, true),
                }
                rows.append(("by_diameter", row))
        return rows

    def _stresses(self, data: str, case: Case) -> list[Callable[[], Rows]]:
        """More noise, and less light. The user's images are compared with their own untouched result."""
        reference = case.reference
        assert reference
        case.masks = case.masks or self._masks(case.image, case.roi)
        own = contrast_to_noise(case.image, mask=reference).summary["cnr"]

        def at_noise(cnr: float) -> Rows:
            noisy = None if cnr is own else add_noise(case.image, cnr=cnr, mask=reference, seed=self.seed)
            rows = []
            for method, mask in (self._masks(noisy, case.roi) if noisy else case.masks).items():
                standard = reference if data == SIMULATED else case.masks[method]
                row = {"data": data, "image": case.name, "method": method, "cnr": cnr}
                row |= {"dice": _dice(mask, standard), "volume_change_percent": _change(mask, standard)}
                rows.append(("noise", row))
            return rows

        def dimmed() -> Rows:
            pixels = np.asarray(case.image) * DIMMING
            pixels = pixels.round().astype(case.image.dtype) if case.image.dtype.kind in "ui" else pixels
            return self._changed(data, case, case.image.replace(data=pixels), "brightness halved", 0)

        levels = [own, *(level for level in NOISE_LEVELS if level < 0.97 * own)]
        return [*(partial(at_noise, cnr) for cnr in levels), dimmed]

    def _resized(self, percent: int) -> Rows:
        changed = self._phantom_of(1 + percent / 100).image
        return self._changed(SIMULATED, self.phantom, changed, f"volume {percent:+d}%", percent)

    def _changed(self, data: str, case: Case, changed: Image, what: str, true_percent: float) -> Rows:
        rows = []
        for method, mask in self._masks(changed, case.roi).items():
            row: dict[str, Any] = {"data": data, "image": case.name, "method": method, "change": what}
            row |= {"true_percent": true_percent, "measured_percent": _change(mask, case.masks[method])}
            rows.append(("sensitivity", row))
        return rows

    def _simulate(self, parts: list[Case]) -> Rows:
        self._phantom_of = self._simulator(parts)
        self.phantom = self._phantom_of(1)
        self.phantom.masks = self._masks(self.phantom.image, None)
        return []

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
