"""Measuring zebrafish larvae."""

from dataclasses import dataclass
from typing import Annotated

from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, LIMIT_TO, Mask, Option
from vivoseg.core.results import Figure, Results, Table
from vivoseg.core.units import with_unit

PAPER = "Automated phenotype pattern recognition of zebrafish for high-throughput screening."
SecondView = Annotated[Image | None, Option("Transversal view")]
Single = Annotated[bool, Option("One larva in each image")]
Channel = Annotated[int | None, Option(minimum=1), ADVANCED]


@dataclass
class Larvae(Results):
    labels: Image | None
    larvae: Table
    overlay: Figure
    portraits: Image | None
    transversal_labels: Image | None


@operation("Larva", axes="CYX", citations=(PAPER,))
def measure_larvae(
    image: Image,
    *,
    second_view: SecondView = None,
    single: Single = False,
    roi: Annotated[Mask | None, LIMIT_TO] = None,
    channel: Channel = None,
) -> Larvae:
    """Find zebrafish larvae, and measure their pigment, eyes and shape.

    Parameters
    ----------
    image
        A bright-field picture of a capillary or a well, grey or colour. Of two views, the sagittal one.
    second_view
        The same larva from above. Files named like fish1_sagittal and fish1_transversal pair by themselves.
    single
        Keep only the larva nearest the middle, as for crops that show parts of its neighbours.
    roi
        Keep the larvae that lie mostly inside it. Larvae that touch are cut along its edge.
    channel
        The channel to use, counted from 1. Default: the mean of a colour image's three.
    """
    from vivoseg.larva.acquisition import Acquisition

    found = Acquisition.of(image, second_view, roi, single, channel)
    table = found.table()
    summary: dict[str, float | None] = {"larvae": found.count}
    shown = (with_unit("length", image.unit), "pigment_head", "eye_count")
    for column in table.columns:
        if column.endswith(shown):
            summary[f"mean_{column}"] = float(table[column].to_numpy().mean()) if found.count else None
    return Larvae(
        found.labels(0),
        table,
        Figure(lambda: found.drawn([str(at + 1) for at in range(found.count)])),
        found.portraits(),
        found.labels(1),
        summary=summary,
        notes=found.notes(),
    )
