"""How well a mask agrees with a reference."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np

from vivoseg.core.blocks import map_slabs
from vivoseg.core.citations import MORPHOLIBJ
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, TRUE_MASK, Mask, Option
from vivoseg.core.results import Figure, Results
from vivoseg.core.units import with_unit
from vivoseg.engines import EngineName, engine_named
from vivoseg.steps.overlay import panel, side_by_side

if TYPE_CHECKING:
    import PIL.Image

CL_DICE = "Shit et al. (2021), clDice, CVPR, 16560-16569."
_BOTH, _EXTRA, _MISSED = (200, 200, 200), (255, 40, 220), (40, 220, 90)


@dataclass
class MaskComparison(Results):
    errors: Figure


@operation("Validation", citations=(MORPHOLIBJ, CL_DICE))
def compare_masks(
    mask: Mask,
    *,
    reference: Annotated[Mask, TRUE_MASK],
    overlap_only: Annotated[bool, Option("Overlap measures only (quicker)"), ADVANCED] = False,
    engine: EngineName = "native",
) -> MaskComparison:
    """Score a mask against a reference: Dice and other overlaps, centreline Dice and surface distances.

    Parameters
    ----------
    reference
        The true mask.
    overlap_only
        Leave out the centreline Dice and the surface distances.
    engine
        `fiji` runs MorphoLibJ itself for the overlap measures, to confirm a result.
    """
    from vivoseg.engines.native import overlap_counts, overlap_of

    found, true, both = overlap_counts(*(volumes := (mask.volume, reference.volume)))
    overlap = overlap_of(found, true, both) if engine == "native" else engine_named(engine).overlap(*volumes)
    summary = overlap._asdict()
    union = float(found + true - both) or np.nan
    summary["over_segmentation_rate"] = float(found - both) / union
    summary["under_segmentation_rate"] = float(true - both) / union
    if not overlap_only:
        from vivoseg.validation.shape_scores import centreline_dice, surface_distances

        summary["centreline_dice"] = centreline_dice(mask.volume, reference.volume, mask.spacing_zyx)
        distances = surface_distances(mask.volume, reference.volume, mask.spacing_zyx)
        summary |= {with_unit(name, mask.unit): value for name, value in distances._asdict().items()}
    notes = [f"The {name} is empty." for name, count in (("mask", found), ("reference", true)) if not count]
    return MaskComparison(Figure(lambda: _draw(mask, reference)), summary=summary, notes=notes)


def _draw(mask: Image, reference: Image) -> "PIL.Image.Image":
    def project(found: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, list[int]]:
        return _tally(found, true), [int(np.count_nonzero(plane)) for plane in found ^ true]

    tally, wrong = np.zeros((3, *mask.shape[-2:]), np.float32), []
    for more, counts in map_slabs(project, mask.volume, reference.volume, label="Drawing"):
        tally += more
        wrong += counts
    panels = {"Grey: both. Magenta: mask only. Green: reference only.": _error_panel(mask, tally)}
    if mask.dimensions == 3:
        worst = int(np.argmax(wrong))
        planes = (image.volume[worst : worst + 1] for image in (mask, reference))
        panels[f"Slice {worst + 1} of {len(wrong)}, which has most errors"] = _error_panel(
            mask, _tally(*planes)
        )
    return side_by_side(panels)


def _tally(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    return np.stack(
        [part.sum(axis=0, dtype=np.float32) for part in (found & true, found > true, true > found)]
    )


def _error_panel(image: Image, tally: np.ndarray) -> "PIL.Image.Image":
    """Each pixel's colour mixes agreement, excess and omission by their counts through the depth."""
    import PIL.Image

    colours = np.tensordot(tally / tally.sum(axis=0).clip(1), (_BOTH, _EXTRA, _MISSED), (0, 0))
    scale_bar = panel(image, np.zeros(tally.shape[1:], np.uint8))
    picture = PIL.Image.fromarray(colours.astype(np.uint8)).resize(scale_bar.size, PIL.Image.Resampling.BOX)
    return PIL.Image.fromarray(np.maximum(np.asarray(picture), np.asarray(scale_bar)))
