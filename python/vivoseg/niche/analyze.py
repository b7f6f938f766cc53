"""From multi-channel stacks to the cells' places in their niche, in one step."""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from vivoseg.core.arguments import fitted
from vivoseg.core.blocks import copy_into
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Option
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limited
from vivoseg.core.results import Document, Figure, Table
from vivoseg.core.scratch import allocate
from vivoseg.core.units import convert_length, with_unit
from vivoseg.niche import distances as shared
from vivoseg.niche.settings import CITATIONS, BitDepth

if TYPE_CHECKING:
    from vivoseg.learning.classifier import Classifier
    from vivoseg.niche.placement import Stack

_PRESETS = {"cells": "hsc", "osteoblast": "osteoblast", "bone": "bone", "vessel": "vessel"}
_CHANNEL_NAMES = {"dye": "cells", "osteoblasts": "osteoblast", "vessels": "vessel"} | {p: p for p in _PRESETS}
_LEAST_CELL_UM = 6
Channel = Annotated[int | None, Option(minimum=1)]


@dataclass
class NicheAnalysis(shared.NicheDistances):
    objects: Table
    overlay: Figure
    segmentations: Document


@operation("Niche", axes="CZYX", citations=CITATIONS, bytes_per_voxel=7)
def analyze_niche(
    images: Sequence[Image],
    *,
    cells: Annotated[Channel, Option("Channel of cells")] = None,
    osteoblast: Annotated[Channel, Option("Channel of osteoblasts")] = None,
    bone: Annotated[Channel, Option("Channel of bone")] = None,
    vessel: Annotated[Channel, Option("Channel of vessels")] = None,
    others: Annotated[Sequence[str] | None, Option("Other channels (name=number)"), ADVANCED] = None,
    classifier: Path | None = None,
    marrow: shared.Marrow = None,
    leave_out: shared.LeaveOut = shared.DEBRIS,
    min_diameter: Annotated[float | None, Option(minimum=0, length="physical"), ADVANCED] = None,
    split: Annotated[bool, Option("Split touching cells"), ADVANCED] = False,
    automatic: Annotated[bool, Option("Find thresholds from the image"), ADVANCED] = True,
    bit_depth: BitDepth = None,
    animal: shared.Animal = None,
    measure: shared.Measure = "edge",
    draws: shared.Draws = 999,
    seed: shared.Seed = 1,
    samples: Table | None = None,
) -> NicheAnalysis:
    """Segment cells and their niche, leave debris out, and compare distances with random ones.

    Parameters
    ----------
    images
        Multi-channel stacks.
    cells
        The channel of the labelled cells, counted from 1. If no channel is given at all, the stacks' own
        channel names must say: `cells` or `dye`, and any of `osteoblast`, `bone` and `vessel`.
    osteoblast
        The channel of the osteoblasts.
    bone
        The channel of the bone.
    vessel
        The channel of the vessels.
    others
        Further components, as in `nerve=5,adipocyte=6`.
    classifier
        A file from train-classifier that tells cells from debris. Default: a rule on size and shape.
    marrow
        An ROI or mask of where cells could lie. Bone and vessels are taken out of it. Default: all
        that bone does not seal off from the cells.
    leave_out
        The classifier's classes that are not cells.
    min_diameter
        Without a classifier, debris is what has less volume for its surface than a ball this wide, in
        the image's unit. Default: 6 µm, and at least 3 pixels.
    split
        Split touching cells.
    automatic
        Find each threshold from the image. Otherwise the presets' fixed ones are used.
    bit_depth
        The detector's bits, where the file does not say.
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
    import pandas as pd

    from vivoseg.learning.classifier import Classifier
    from vivoseg.niche.lh_seg import lh_seg
    from vivoseg.niche.placement import Stack
    from vivoseg.niche.plots import contact_sheet
    from vivoseg.niche.pooling import animals_of, compare_with_random
    from vivoseg.steps.object_features import object_features

    numbers = {"cells": cells, "osteoblast": osteoblast, "bone": bone, "vessel": vessel}
    channels = _channels(numbers if others or any(numbers.values()) else _by_name(images), others)
    names = shared.stack_names(images)
    animals = animals_of(names, samples, animal)
    greys = [{part: fitted(image, "ZYX", at) for part, at in channels.items()} for image in images]
    trained = Classifier.load(classifier) if classifier else None
    known = trained.classes if trained else shared.DEBRIS
    if not shared.labels_of(dict(enumerate(known)), leave_out):
        raise InputError(f"leave_out must name the class of debris, which is one of {', '.join(known)}.")

    stacks, tables, notes = [], [], []
    chosen: dict[str, Any] = {}
    for at, name in enumerate(tracked(names, "Stacks")):
        volumes, chosen[name] = {}, {}
        for part, grey in greys[at].items():
            options: dict[str, Any] = {"preset": _PRESETS.get(part), "automatic": automatic}
            found = lh_seg(grey, split=split and part == "cells", bit_depth=bit_depth, **options)
            labels = found.labels.volume
            volumes[part] = _set_aside(labels if part == "cells" else mapped(lambda s: s != 0, bool, labels))
            notes += [f"{name}, {part}: {note}" for note in found.notes]
            chosen[name][part] = found.chosen
        objects = greys[at]["cells"].like(volumes.pop("cells"))
        table = _classified(
            object_features(objects, greys[at]["cells"]), objects, trained, min_diameter, notes
        )
        called = dict(zip(table["label"].tolist(), table["predicted_class"], strict=True))
        space = marrow[at].volume if marrow else None
        stacks.append(Stack(name, objects, volumes, space, called, shared.labels_of(called, leave_out)))
        table.insert(0, "stack", name)
        tables.append(table)

    result = NicheAnalysis(
        **compare_with_random(stacks, animals, measure, draws, seed),
        objects=pd.concat(tables, ignore_index=True),
        overlay=Figure(lambda: contact_sheet(stacks, greys)),
        segmentations=Document(".zip", lambda path: _save_segmentations(stacks, path)),
    )
    if not trained:
        notes.append("Only small or thin debris was left out. Debris as large as a cell takes a classifier.")
    return replace(result, notes=notes + result.notes, chosen=result.chosen | {"segmentation": chosen})


def _by_name(images: Sequence[Image]) -> dict[str, int | None]:
    """The parts' channels, if all stacks name them alike and no part twice."""
    names, *others = {tuple(name.casefold() for name in image.channel_names or ()) for image in images}
    found = [(_CHANNEL_NAMES[name], at) for at, name in enumerate(names, 1) if name in _CHANNEL_NAMES]
    return {} if others or len(dict(found)) < len(found) else dict.fromkeys(_PRESETS) | dict(found)


def _channels(named: dict[str, int | None], others: Sequence[str] | None) -> dict[str, int]:
    if not named.get("cells"):
        raise UsageError("Say which channel is which, as in cells=1 and bone=2.")
    pairs = [(name, at) for name, at in named.items() if at]
    for entry in others or ():
        name, _, at = (part.strip() for part in entry.partition("="))
        if not (name.replace(" ", "_").replace("-", "_").isidentifier() and at.isdecimal() and int(at)):
            raise UsageError(f"others must be a name and its channel, as in nerve=5, not {entry!r}.")
        pairs.append((name, int(at)))
    shared.require_components([name for name, _ in pairs[1:]])
    if len(dict(pairs)) < len(pairs) or len({at for _, at in pairs}) < len(pairs):
        raise UsageError("The cells and each component need a name and a channel of their own.")
    return dict(pairs)


def _set_aside(volume: Volume) -> Volume:
    """On disk, so that memory does not grow with the number of stacks."""
    with limited(in_memory_bytes=2**20):
        kept = allocate(volume.shape, volume.dtype)
    copy_into(kept, 0, volume, "Keeping the segmentation")
    return kept


def _classified(
    table: Table, objects: Image, trained: "Classifier | None", min_diameter: float | None, notes: list[str]
) -> Table:
    if trained:
        calls = trained.calls(table, objects.name)
        notes += calls.notes
        table.insert(1, "predicted_class", trained.names(calls.numbers))
        table.insert(2, "confidence", calls.confidence)
        return table
    if min_diameter is None:
        usual = convert_length(_LEAST_CELL_UM, "um", objects.unit) if objects.calibrated else 0
        min_diameter = max(usual, 3 * min(objects.spacing[-2:]))
    solid = objects.dimensions * table[with_unit("thickness", objects.unit)] >= min_diameter
    table.insert(1, "predicted_class", np.where(solid, "cell", shared.DEBRIS[0]))
    return table


def _save_segmentations(stacks: Sequence["Stack"], path: Path) -> None:
    from vivoseg import io

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, tempfile.TemporaryDirectory() as folder:
        for stack in stacks:
            for part, volume in ({"cells": stack.cells.volume} | stack.components).items():
                io.write(stack.cells.like(volume), file := Path(folder, "part.tif"))
                archive.write(file, f"{part}/{Path(stack.name).name}.tif")
