"""What `train` and `compare-models` share: presets, groups, and the cases to learn from."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from vivoseg.core.errors import InputError, UsageError, VivosegError
from vivoseg.core.image import Image
from vivoseg.core.parameters import Mask, Option
from vivoseg.core.results import Table
from vivoseg.io.sheets import ANIMAL_COLUMNS
from vivoseg.learning.deep.architectures import Design
from vivoseg.learning.deep.cases import Case, Unlabelled, cases_of
from vivoseg.learning.deep.model import Card
from vivoseg.learning.deep.recipe import Recipe

Labels = Annotated[Sequence[Mask], Option("Masks or ROI sets", classes=True)]
Count = Annotated[int | None, Option(minimum=1, advanced=True)]
PresetName = Literal["default", "echo-paper", "ct"]
# `group` comes last, since beside one of the others it names the treatment.
_GROUP_COLUMNS = (*ANIMAL_COLUMNS, "video", "group")


@dataclass(frozen=True)
class Preset:
    recipe: Recipe = field(default_factory=Recipe)
    dimensions: int | None = None
    lung_crop: bool = False

    def recipe_for(self, minutes: float | None, epochs: int | None, seed: int) -> Recipe:
        return replace(
            self.recipe,
            minutes=minutes or (None if epochs else self.recipe.minutes),
            epochs=epochs,
            seed=seed,
        )

    def card(self, design: Design, cases: Sequence[Case]) -> Card:
        card = replace(design, dimensions=design.dimensions or self.dimensions).card(cases)
        if not self.lung_crop:
            return card
        from vivoseg.lung.training import with_ct_window

        return with_ct_window(card)


PRESETS = {
    "default": Preset(),
    "echo-paper": Preset(
        Recipe(
            loss={"dice": 1.0},
            learning_rate=1e-3,
            weight_decay=0,
            betas=(0.9, 0.999),
            muon=False,
            step_decay=(0.8, 20),
        ),
        dimensions=2,
    ),
    "ct": Preset(lung_crop=True),
}


def require_pytorch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise VivosegError(
            'Training needs the train extra: pip install ".[train]", or in Fiji run Set Up with training.'
        )


def labelled_cases(
    images: Sequence[Image],
    masks: Sequence[Image],
    samples: Table | None,
    group: str | None,
    unlabelled: Unlabelled,
    lung_crop: bool,
    airways: Sequence[Image] | None = None,
) -> tuple[list[Case], list[str]]:
    """The cases, and notes on how they were grouped and what was left out."""
    groups, column = groups_of(images, samples, group)
    if lung_crop:
        from vivoseg.lung.training import cropped_to_lungs

        images, masks = cropped_to_lungs(images, masks, airways)
    elif airways:
        raise UsageError("Airway masks are for the preset ct.")
    cases, notes = cases_of(images, masks, groups, unlabelled), []
    if column and not group:
        notes.append(
            f"Images with the same {column} in the sheet were kept together; group names another column."
        )
    if frames := sum(image.size_of("T") for image in images) - len(cases):
        notes.append(f"{frames} frames without an outline were ignored.")
    if slices := sum(int((~case.outlined).sum()) for case in cases):
        notes.append(f"{slices} slices without an outline were ignored.")
    return cases, notes


def groups_of(
    images: Sequence[Image], samples: Table | None, column: str | None
) -> tuple[list[str], str | None]:
    """Each image's animal or video, and the sheet's column that says so."""
    from vivoseg.io.sheets import column_named

    if samples is None:
        if column:
            raise UsageError(f"The group column {column!r} needs a sample sheet; give samples.")
        return [f"{image.name} ({number})" for number, image in enumerate(images, 1)], None
    if len(samples) != len(images):
        raise InputError(f"There are {len(images)} images, but the sheet has {len(samples)} rows.")
    present = {str(name).strip().casefold(): str(name) for name in samples}
    column = column or next((present[name] for name in _GROUP_COLUMNS if name in present), None)
    if column is None:
        return groups_of(images, None, None)
    values = samples[column_named(samples, column)]
    names = [
        "" if blank else str(value).strip().casefold()
        for value, blank in zip(values, values.isna(), strict=True)
    ]
    if missing := [image.name for image, name in zip(images, names, strict=True) if not name]:
        raise InputError(f"The sheet gives no {column} for {', '.join(missing)}.")
    return names, column
