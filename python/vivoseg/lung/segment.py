"""Lungs and lung vessels from CT. For research, not for diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from vivoseg.core.citations import SATO
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Mask, Option
from vivoseg.core.results import Figure, Results, Table
from vivoseg.core.units import convert_length
from vivoseg.lung import measures, pictures
from vivoseg.lung.scan import LEFT, RIGHT, Scan, box_of, scan_of
from vivoseg.steps.clean_mask import MinSize
from vivoseg.steps.refine_mask import ISICDM
from vivoseg.steps.tubeness import Sigmas, checked_sigmas

SIGMAS_MM = (0.8, 1.6, 3.2, 6.4)
_SPECK_MM3 = 12
_THICKEST_SLICE_MM = 2


@dataclass
class LungSegmentation(Results):
    lungs: Image
    overlay: Figure


@dataclass
class LungVessels(Results):
    mask: Image
    probabilities: Image | None
    calibres: Table
    tree: Figure


@operation("Lung", citations=(ISICDM,))
def segment_lungs(image: Image) -> LungSegmentation:
    """Find the right (1) and the left lung (2) in a CT scan.

    The vessels inside the lungs count as lung, and the main airways do not. For research, not diagnosis.
    """
    from vivoseg.lung.lungs import find_lungs

    scan = scan_of(image)
    labels, notes = find_lungs(scan)
    return LungSegmentation(
        image.like(labels),
        Figure(lambda: pictures.lung_slices(scan, labels)),
        summary=measures.by_side("lung", labels, scan.spacing),
        notes=[*scan.notes, *notes],
    )


@operation("Lung", citations=(ISICDM, SATO))
def segment_lung_vessels(
    image: Image,
    *,
    model: Annotated[Sequence[Path] | None, Option("Trained model")] = None,
    lungs: Annotated[Mask | None, Option("Lung mask (optional)", classes=True)] = None,
    sigma: Annotated[Sigmas, ADVANCED] = None,
    faintest: Annotated[float, Option("Faintest vessel (HU above lung)", positive=True), ADVANCED] = 190.0,
    min_size: Annotated[MinSize, ADVANCED] = None,
    probabilities: Annotated[bool, Option("Also give probabilities"), ADVANCED] = False,
) -> LungVessels:
    """Segment the vessels in the lungs of a CT scan, plain or with contrast, and measure them.

    For research, not diagnosis.

    Parameters
    ----------
    model
        A network from `train` with the preset `ct`; its first class is the vessels. Default: tubeness,
        which needs no training.
    lungs
        Your own lung mask, with 1 for the right lung and 2 for the left, or one value for both.
        Default: as `segment-lungs` finds them.
    sigma
        The scales of the tubeness, in the image's unit. Default: 0.8, 1.6, 3.2 and 6.4 mm, and at least
        a pixel.
    faintest
        Without a model, a vessel's middle must be this many Hounsfield units above the lung around it.
    min_size
        Remove specks of fewer voxels than this. Default: 12 mm³, and none with a model.
    probabilities
        With a model, also give its probabilities, for `refine-mask`.
    """
    from vivoseg.engines.native import NativeEngine

    scan, in_mm = scan_of(image), convert_length(1, image.unit, "mm")
    labels, notes, sided = _lungs_of(scan, lungs)
    chosen: dict[str, object] = {}
    likelihood = None
    if model:
        from vivoseg.learning.deep.model import load_model
        from vivoseg.lung.training import vessel_probability

        box, likely = vessel_probability([load_model(path) for path in model], scan, labels)
        found = likely > 0.5
        if probabilities:
            likelihood = image.like(_placed(likely, box, labels.shape))
    else:
        from vivoseg.lung.vessels import find_vessels

        sigma = sigma or sorted({max(each, float(scan.spacing.min())) / in_mm for each in SIGMAS_MM})
        sigmas, box = [each * in_mm for each in checked_sigmas(image, sigma)], box_of(labels, 1)
        found = find_vessels(scan.hu[box], labels[box] > 0, scan.spacing, sigmas, faintest)
        min_size = round(_SPECK_MM3 / scan.spacing.prod()) if min_size is None else min_size
        chosen = {"sigma": tuple(sigma), "min_size": min_size}
        if probabilities:
            notes.append("Only a model gives probabilities.")
    if min_size:
        found = np.asarray(NativeEngine().size_opening(found, min_size, diagonal=True))

    if not found.any():
        notes.append("No vessels were found.")
    if scan.spacing.max() > _THICKEST_SLICE_MM:
        if not model and found.any():
            from vivoseg.steps.reconnecting import connected

            # A thin vessel can fade from sight within one thick slice.
            found = connected(found, scan.spacing, float(scan.spacing.max())) & (labels[box] > 0)
        notes.append(f"At {scan.spacing.max():.2g} mm a slice, thin vessels are lost or look too wide.")
    sides = labels[box] * found
    calibres = measures.calibres(found, scan.spacing)
    summary = measures.by_side("vessel", sides, scan.spacing, sided)
    summary |= measures.by_side("lung", labels[box], scan.spacing, sided) | measures.small_vessels(calibres)
    return LungVessels(
        image.like(_placed(found, box, labels.shape)),
        likelihood,
        calibres,
        Figure(lambda: pictures.tree(scan, box, sides)),
        summary=summary,
        chosen=chosen,
        notes=[*scan.notes, *notes],
    )


def _lungs_of(scan: Scan, given: Image | None) -> tuple[np.ndarray, list[str], bool]:
    """The lungs' labels, notes on them, and whether they tell right from left."""
    if given is None:
        from vivoseg.lung.lungs import find_lungs

        return *find_lungs(scan), True
    labels = np.asarray(given.volume)
    if not labels.any():
        raise InputError(f"The lung mask of {scan.name} is empty.")
    if labels.max() == LEFT and labels.min() >= 0:
        return labels.astype(np.uint8), [], True
    return (labels != 0) * np.uint8(RIGHT), [], False


def _placed(part: np.ndarray, box: tuple[slice, ...], shape: tuple[int, ...]) -> np.ndarray:
    whole = np.zeros(shape, part.dtype)
    whole[box] = part
    return whole
