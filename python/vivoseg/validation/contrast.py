"""The contrast-to-noise ratio: measuring it, and lowering it to a chosen value."""

import re
from typing import Annotated, NamedTuple

import numpy as np

from vivoseg.core.blocks import count_foreground, map_slabs, parallel_map, stored, stored_if_small
from vivoseg.core.citations import KUGLER
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Computed, Volume, mapped
from vivoseg.core.masks import mask_for
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Mask, Option, Rois, Seed
from vivoseg.core.results import Results
from vivoseg.engines import engine_named
from vivoseg.steps.intensities import grey_volume, inverted
from vivoseg.steps.threshold import above, automatic_threshold
from vivoseg.steps.tubeness import Dark

VesselMask = Annotated[Mask | None, Option("Vessel mask")]
NamedRois = Annotated[Rois | None, Option("Or ROIs on vessels and background")]
Background = Annotated[Mask | None, Option("Background region"), ADVANCED]

_ROLES = {"noise": r"noise|outside", "background": r"back|(?<![a-z])bg(?![a-z])|tissue|non.?v"}
_MOST_SAMPLES, _SOLVED_ON = 2_000_000, 250_000
# Voxels this near a vessel hold its blur.
_MARGIN = (1, 3, 3)
_OUTLIER_SDS = 4.0


class _Samples(NamedTuple):
    vessel: np.ndarray
    background: np.ndarray
    noise: np.ndarray
    drawn: bool
    """Whether the user chose the background. If not, it may hold vessels that were not marked."""
    notes: list[str]

    def figures(self, added_noise: float = 0.0, grain: np.ndarray | None = None) -> dict[str, float]:
        """With `added_noise`, `grain` has a standard normal number for each value."""

        def moments(values: np.ndarray) -> tuple[float, float]:
            if self.drawn:
                return float(values.mean()), float(np.hypot(values.std(ddof=1), added_noise))
            if added_noise and grain is not None:
                values = values + added_noise * grain[: values.size]
            return _without_outliers(values)

        vessel, (level, noise) = float(self.vessel.mean()), moments(self.background)
        if self.noise is not self.background:
            noise = moments(self.noise)[1]
        cnr = abs(vessel - level) / noise if noise else np.inf if vessel != level else np.nan
        return {"cnr": cnr, "vessel_mean": vessel, "background_mean": level, "noise_sd": noise}


@operation("Validation", axes="TZYX", citations=(KUGLER,))
def contrast_to_noise(
    image: Image,
    *,
    mask: VesselMask = None,
    rois: NamedRois = None,
    background: Background = None,
    dark: Annotated[Dark, ADVANCED] = False,
) -> Results:
    """Measure how far vessels stand out from the background, in standard deviations of its noise.

    Parameters
    ----------
    mask
        The vessels. Without a mask or ROIs, they are found by a threshold.
    rois
        Areas on vessels. Those named "background" give its level and noise. If one is named "noise",
        the noise is taken there.
    background
        A region without vessels. Default: all that is more than 3 pixels from them.
    dark
        Without a mask or ROIs: look for dark vessels.
    """
    samples = _sampled(image, mask, rois, background, dark)
    return Results(summary=samples.figures(), notes=samples.notes)


@operation("Validation", axes="TZYX", result="noisy", citations=(KUGLER,))
def add_noise(
    image: Image,
    *,
    cnr: Annotated[float, Option("Contrast-to-noise ratio", minimum=0.01)] = 2.0,
    mask: VesselMask = None,
    rois: NamedRois = None,
    background: Background = None,
    dark: Annotated[Dark, ADVANCED] = False,
    seed: Seed = 1,
) -> Image:
    """Add Gaussian noise to an image until its contrast-to-noise ratio has fallen to a chosen value.

    The result is 32-bit, so that no noise is cut off.

    Parameters
    ----------
    cnr
        The ratio to reach, as `contrast-to-noise` measures it.
    mask
        The vessels. Without a mask or ROIs, they are found by a threshold.
    rois
        Areas on vessels, and others that are named "background".
    background
        A region without vessels. Default: all that is more than 3 pixels from them.
    dark
        Without a mask or ROIs: look for dark vessels.
    seed
        Another number gives other noise.
    """
    samples = _sampled(image, mask, rois, background, dark)
    before = samples.figures()
    if not before["cnr"] >= cnr:
        raise InputError(
            f"{image.name} has a contrast-to-noise ratio of {before['cnr']:.3g}, which noise cannot raise "
            f"to {cnr:g}."
        )
    added, volume = _noise_for(samples, before["cnr"], cnr), image.volume

    def read(start: int, stop: int) -> np.ndarray:
        planes = volume[start:stop].astype(np.float32)

        def disturb(index: int) -> None:
            grain = np.random.default_rng([seed, index]).standard_normal(planes.shape[1:], np.float32)
            planes[index - start] += added * grain

        parallel_map(disturb, range(start, stop))
        return planes

    noisy = image.like(stored(Computed(volume.shape, np.float32, read), "Adding noise"))
    noisy.findings.summary = {"cnr_before": before["cnr"], "cnr_after": cnr, "added_noise_sd": added}
    noisy.findings.notes = samples.notes
    return noisy


def _noise_for(samples: _Samples, cnr_before: float, cnr: float) -> float:
    from scipy.optimize import brentq

    most = 2 * float(np.ptp(np.concatenate([samples.vessel, samples.background]))) / cnr
    if not samples.drawn:
        background, noise = (
            each[:: 1 + each.size // _SOLVED_ON] for each in (samples.background, samples.noise)
        )
        samples = samples._replace(
            background=background, noise=background if samples.noise is samples.background else noise
        )
    count = 0 if samples.drawn else max(samples.background.size, samples.noise.size)
    grain = np.random.default_rng(0).standard_normal(count)

    def excess(variance: float) -> float:
        """Nearly a straight line, so the search takes few steps."""
        return (samples.figures(variance**0.5, grain)["cnr"] if variance else cnr_before) ** -2 - cnr**-2

    return float(brentq(excess, 0, most**2, rtol=2e-3)) ** 0.5


def _sampled(
    image: Image, mask: Image | None, rois: Rois | None, background: Image | None, dark: bool
) -> _Samples:
    volume, notes = grey_volume(image), []
    if mask is not None and rois:
        raise UsageError("Give the vessels as a mask or as ROIs, not both; a background goes in background.")
    regions = {role: given.volume for role, given in (("vessel", mask), ("background", background)) if given}
    roles = [
        next((role for role, pattern in _ROLES.items() if re.search(pattern, roi.name, re.I)), "vessel")
        for roi in rois or ()
    ]
    for role in set(roles) - regions.keys():
        own = [roi for roi, its in zip(rois or (), roles, strict=True) if its == role]
        regions[role] = mask_for(image, own, None, spread=True).volume
    if (
        len(roles) > 1
        and regions.keys() == {"vessel"}
        and not all("vessel" in r.name.lower() for r in rois or ())
    ):
        raise InputError(
            'Name the ROIs on the background "background" (Rename, in the ROI Manager). If all lie on '
            "vessels, give them as mask."
        )
    if "vessel" not in regions:
        regions["vessel"] = _thresholded(inverted(volume) if dark else volume)
        notes.append("The vessels were found by a threshold; a mask or ROIs give a surer ratio.")
    vessel, drawn = regions["vessel"], regions.get("background", regions.get("noise"))
    near = vessel
    if drawn is None:
        near = engine_named("native").dilate(vessel, _MARGIN if image.dimensions == 3 else (0, *_MARGIN[1:]))
    rest = mapped(np.logical_not, bool, near) if drawn is None else mapped(np.greater, bool, drawn, near)
    inside = _values(volume, vessel, f"The vessel region covers too little of {image.name}.")
    outside = _values(volume, rest, f"Too little of {image.name} is left as background.")
    noise = outside
    if "noise" in regions:
        noise = _values(volume, regions["noise"], "The noise ROI is too small.")
    return _Samples(inside, outside, noise, drawn is not None, notes)


def _thresholded(volume: Volume) -> Volume:
    from scipy.ndimage import gaussian_filter

    def bright(sigma: float, within: Volume | None) -> Volume:
        blurred = mapped(
            lambda slab: gaussian_filter(slab, (0, sigma, sigma), output=np.float32), np.float32, volume
        )
        smooth = stored_if_small(blurred, "Smoothing")
        return above(smooth, automatic_threshold(smooth, "otsu"), within)

    # Strong smoothing finds the vessels in noise, and light smoothing then trims the rim that it added.
    return bright(1, bright(2, None))


def _values(volume: Volume, region: Volume, complaint: str) -> np.ndarray:
    """The region's values, or in a large one an even sample of each plane's."""
    count = count_foreground(region)
    if count < 2:
        raise InputError(complaint)
    step = -(-count // _MOST_SAMPLES)

    def pick(planes: np.ndarray, inside: np.ndarray) -> np.ndarray:
        return np.concatenate(parallel_map(lambda z: planes[z][inside[z]][::step], range(len(planes))))

    return np.concatenate(list(map_slabs(pick, volume, region, label="Measuring"))).astype(float)


def _without_outliers(values: np.ndarray) -> tuple[float, float]:
    """The mean and standard deviation of what lies within a few standard deviations of the bulk."""
    from vivoseg.kernels.moments import moments_within

    low, centre, high = np.percentile(values[:: 1 + values.size // 100_000], (16, 50, 84))
    spread = min(filter(None, (centre - low, high - centre)), default=0) or values.std()
    for _ in range(5):
        last, (centre, spread) = (centre, spread), moments_within(values, centre, _OUTLIER_SDS * spread)
        if last == (centre, spread):
            break
    return float(centre), float(spread)
