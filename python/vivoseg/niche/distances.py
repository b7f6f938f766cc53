"""Distances from cells to the components of their niche."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from vivoseg.core.blocks import count_foreground
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, ANIMAL_COLUMN, Mask, Option, Seed
from vivoseg.core.results import Figure, Results, Table
from vivoseg.steps.object_labels import described_by, numbered, require_same_grid

Marrow = Annotated[Sequence[Mask] | None, Option("Marrow space")]
LeaveOut = Annotated[Sequence[str], Option("Classes to leave out"), ADVANCED]
Animal = Annotated[str | None, ANIMAL_COLUMN, ADVANCED]
Measure = Annotated[Literal["edge", "centre"], Option("Compare distances from"), ADVANCED]
Draws = Annotated[int, Option("Random placements", minimum=19), ADVANCED]
DEBRIS = ("debris",)


@dataclass
class NicheDistances(Results):
    distances: Table
    animals: Table
    plot: Figure


@operation("Niche", axes="CZYX", bytes_per_voxel=7)
def niche_distances(
    cells: Sequence[Image],
    *,
    osteoblast: Sequence[Image] | None = None,
    bone: Sequence[Image] | None = None,
    vessel: Sequence[Image] | None = None,
    others: Annotated[Sequence[Image] | None, Option("Other components"), ADVANCED] = None,
    other_names: Annotated[Sequence[str] | None, Option("Their names"), ADVANCED] = None,
    marrow: Marrow = None,
    classes: Annotated[Sequence[Table] | None, Option("Table of classes")] = None,
    leave_out: LeaveOut = DEBRIS,
    animal: Animal = None,
    measure: Measure = "edge",
    draws: Draws = 999,
    seed: Seed = 1,
    samples: Table | None = None,
) -> NicheDistances:
    """Measure how far cells lie from their niche, and compare with cells placed at random.

    Parameters
    ----------
    cells
        Each stack's cells, as a label image or a mask.
    osteoblast
        A mask or label image of the osteoblasts.
    bone
        A mask or label image of the bone.
    vessel
        A mask or label image of the vessels.
    others
        A mask of any other component, or of several as channels.
    other_names
        A name for each channel of `others`.
    marrow
        An ROI or mask of where cells could lie. Bone and vessels are taken out of it. Default: all
        that bone does not seal off from the cells.
    classes
        The table from classify, or any with the columns `label` and `class`, to leave debris out.
    leave_out
        The classes that are not cells.
    animal
        The sample sheet's column to pool stacks by. Default: one called animal, mouse or the like.
    measure
        Which distance the plot and the p-values use. Both are in the table.
    draws
        How often each cell is placed at random. The smallest p-value is 2 / (draws + 1).
    seed
        For the random placements.
    samples
        A sheet with a row for each stack, which names its animal.
    """
    from vivoseg.niche.placement import Stack
    from vivoseg.niche.pooling import animals_of, compare_with_random

    names = stack_names(cells)
    animals = animals_of(names, samples, animal)
    named = {"osteoblast": osteoblast, "bone": bone, "vessel": vessel}
    given = [(name, masks) for name, masks in named.items() if masks] + _others(others, other_names)
    require_components([name for name, _ in given])
    stacks = []
    for at, labels in enumerate(cells):
        for _, masks in given:
            require_same_grid(labels, masks[at])
            if masks[at].size_of("C") > 1 or masks[at].size_of("T") > 1:
                raise InputError(f"{masks[at].name} has several channels or frames; a component is one mask.")
            _require_background(masks[at])
        objects, called = _classes(classes[at], labels) if classes else (numbered(labels), {})
        components = {name: masks[at].volume for name, masks in given}
        space = marrow[at].volume if marrow else None
        stacks.append(Stack(names[at], objects, components, space, called, labels_of(called, leave_out)))
    result = NicheDistances(**compare_with_random(stacks, animals, measure, draws, seed))
    if classes and not result.summary["debris_left_out"]:
        result.notes.append(f"No object is classed as {', '.join(leave_out)}, so all count as cells.")
    return result


def stack_names(stacks: Sequence[Image]) -> list[str]:
    """Their names, numbered where they are alike. A time series is refused."""
    if not stacks:
        raise InputError("There is no stack to measure.")
    for stack in stacks:
        if stack.size_of("T") > 1:
            raise InputError(
                f"{stack.name} has {stack.size_of('T')} frames, which show the same cells; pick one."
            )
    names = [stack.name for stack in stacks]
    return [name if names.count(name) == 1 else f"{name} {at}" for at, name in enumerate(names, 1)]


def require_components(names: Sequence[str]) -> None:
    if not names:
        raise UsageError("Give at least one component to measure to: osteoblast, bone, vessel or another.")
    if len(set(names)) < len(names):
        raise UsageError(f"Each component needs a name of its own, not {', '.join(names)}.")


def labels_of(called: Mapping[int, str], classes: Iterable[str]) -> set[int]:
    from vivoseg.io.sheets import plain_name

    def plain(name: str) -> str:
        return plain_name(unicodedata.normalize("NFKC", name)) or name

    wanted = set(map(plain, classes))
    return {label for label, name in called.items() if plain(name) in wanted}


def _require_background(mask: Image) -> None:
    """A grey image given for its mask would put the component everywhere."""
    if count_foreground(mask.volume) > 0.99 * mask.volume.size:
        raise InputError(
            f"{mask.name} is hardly anywhere 0, so it is no mask. Segment it first, with lh-seg."
        )


def _others(other: Sequence[Image] | None, names: Sequence[str] | None) -> list[tuple[str, Sequence[Image]]]:
    if not other:
        return []
    names = names or other[0].channel_names or ("other",)
    for image in other:
        if image.size_of("C") != len(names):
            raise InputError(f"{image.name} has {image.size_of('C')} channels; other_names must name each.")
    return [(name, [image.take("C", at) for image in other]) for at, name in enumerate(names)]


def _classes(table: Table, labels: Image) -> tuple[Image, dict[int, str]]:
    from vivoseg.io.sheets import find_column
    from vivoseg.learning.examples import as_text

    name = table.attrs.get("name", "The table of classes")
    columns = [find_column(table.columns, heading) for heading in ("predicted_class", "class")]
    if not any(columns):
        raise InputError(f"{name} has no column class or predicted_class; make it with classify.")
    objects, listed = described_by(table, labels, name)
    # The user's own class, where there is one, comes last and so overrules the classifier.
    return objects, {
        label: called
        for column in filter(None, columns)
        for label, called in zip(listed.tolist(), map(as_text, table[column]), strict=True)
        if called
    }
