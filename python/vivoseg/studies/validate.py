"""One report on how far a vessel segmentation can be trusted."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_type_hints

from vivoseg.core.citations import KUGLER
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, LIMIT_TO, TRUE_MASK, Mask, Option, Rois, Seed
from vivoseg.core.results import Document, Results, Table
from vivoseg.validation.simulation import Profile
from vivoseg.vessels.segment import segment_vessels

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass
class Validation(Results):
    scores: Table
    report: Document
    side_by_side: Table
    by_diameter: Table
    noise: Table
    sensitivity: Table
    findings: Table
    line_diameters: Table | None


def _with_segmentation_options(function: Function) -> Function:
    """Declare the options of `segment_vessels` in place of `**settings`, so that the two cannot drift."""
    own = inspect.signature(function).parameters
    theirs = inspect.signature(segment_vessels.function).parameters.values()
    added = [option for option in theirs if option.kind is option.KEYWORD_ONLY and option.name not in own]
    kept = [option for option in own.values() if option.kind is not option.VAR_KEYWORD]
    hints = get_type_hints(segment_vessels.function, include_extras=True)
    function.__annotations__.update({option.name: hints[option.name] for option in added})
    function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "".join(
        f"\n{option.name}\n    {segment_vessels.options[option.name].help}" for option in added
    )
    vars(function).update(__signature__=inspect.Signature(kept + added), settings_of=segment_vessels.name)
    return function


@operation("Validation", citations=(KUGLER,))
@_with_segmentation_options
def validate(
    images: Sequence[Image],
    *,
    reference: Annotated[Sequence[Mask] | None, TRUE_MASK] = None,
    lines: Annotated[Sequence[Rois] | None, Option("Lines across vessels, if any")] = None,
    manual: Annotated[Table | None, Option("Table of manual diameters"), ADVANCED] = None,
    edge_to_edge: Annotated[bool, Option("Each line's length is its manual diameter"), ADVANCED] = False,
    roi: Annotated[Sequence[Mask] | None, LIMIT_TO, ADVANCED] = None,
    profile: Annotated[Profile, Option("Profile of the simulated vessels"), ADVANCED] = "mixed",
    seed: Seed = 1,
    **settings: Any,
) -> Validation:
    """Report how accurate, robust and sensitive vessel segmentation is on your images, for every method.

    The chosen method runs with your settings, and the others with their defaults. All are also run on a
    simulated network with your voxel size, vessel sizes and noise, so no labels are needed.

    Parameters
    ----------
    reference
        A true mask for each image.
    lines
        Line ROIs across vessels. Each method's width along them is compared with the manual diameter, or
        else with the full width at half maximum.
    manual
        A row for each line, with the columns line and diameter, and name if there are several images.
    edge_to_edge
        The lines were drawn from one edge of a vessel to the other.
    roi
        Work only within this ROI or mask of each image.
    profile
        `mixed` vessels are hollow from 9 µm up, as in an endothelial line. Use `filled` for a blood dye.
    seed
        Another number gives other noise and another simulated network.
    """
    from vivoseg.studies.validate_cases import Case
    from vivoseg.studies.validate_findings import paper_findings
    from vivoseg.studies.validate_lines import line_diameters
    from vivoseg.studies.validate_report import score_table, write_report
    from vivoseg.studies.validate_trials import Trials

    if (manual is not None or edge_to_edge) and not lines:
        raise UsageError("Manual diameters need lines, which say where they were measured.")
    if not images:
        raise InputError("Give at least one image.")
    names = [image.name for image in images]
    cases = []
    for at, image in enumerate(images):
        name = image.name if names.count(image.name) == 1 else f"{image.name} {at + 1}"
        true, region = (each[at] if each else None for each in (reference, roi))
        cases.append(Case.of(name, image, true, region, lines[at] if lines else None))
    if len({(case.image.unit, case.image.dimensions) for case in cases}) > 1:
        raise InputError("The images differ in their unit, or mix 2D and 3D; validate one kind at a time.")

    trials = Trials(cases, settings, profile, seed)
    widths = line_diameters(trials, manual, edge_to_edge)
    trials.run()
    findings, figure = paper_findings()
    scores = score_table(trials, widths)
    report = Document(".html", lambda path: write_report(path, trials, scores, widths, findings, figure))
    summary = scores.iloc[0].dropna().to_dict()
    tables = (trials.table(name) for name in ("side_by_side", "by_diameter", "noise", "sensitivity"))
    side_by_side, by_diameter, noise, sensitivity = tables
    return Validation(
        scores, report, side_by_side, by_diameter, noise, sensitivity, findings, widths,
        summary=summary, notes=list(dict.fromkeys(trials.notes)),
    )  # fmt: skip
