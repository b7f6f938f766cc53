"""Training data from frames with a burnt-in tracing."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from vivoseg.core.blocks import in_threads
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Option
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits, require_memory
from vivoseg.core.results import Figure, Results
from vivoseg.core.units import size_column
from vivoseg.core.values import require_finite
from vivoseg.steps.overlay import mask_overlay


@dataclass
class Tracings(Results):
    mask: Image
    clean: Image
    overlay: Figure


@operation("Echo", axes="TCYX")
def masks_from_tracings(
    frames: Image,
    *,
    colour: Annotated[
        Literal["any", "red", "yellow", "green", "cyan", "blue", "magenta"], Option("Colour of the outline")
    ] = "any",
) -> Tracings:
    """Turn outlines that are burnt into exported frames into masks, and clean frames to train on.

    The mask reaches to the middle of the line. All coloured marks are painted over with speckle from
    nearby, since a smooth repair would show a network where the line was.

    Parameters
    ----------
    colour
        Needed only if several structures are outlined. Default: the largest closed outline.
    """
    from vivoseg.echo.tracing_lines import enclosed, painted_over

    if frames.size_of("C") != 3:
        raise InputError(
            f"{frames.name} has no coloured tracing; export the frames in colour, with the outline shown."
        )
    require_memory(frames.data.nbytes, "Cleaning the frames")
    require_finite(frames)
    grid = frames.take("C", 0)
    masks, clean = np.empty(grid.volume.shape, bool), np.empty(grid.volume.shape, frames.dtype)

    def separate(t: int) -> None:
        rgb = np.asarray(frames.take("T", t), np.float32)
        masks[t], clean[t] = enclosed(rgb, colour), painted_over(rgb, frames.lossy)

    for _ in tracked(in_threads(separate, range(len(masks)), limits().threads), "Frames", len(masks)):
        pass
    areas = masks.sum(axis=(1, 2))
    traced = np.flatnonzero(areas)
    if not len(traced):
        raise InputError(f"{frames.name} has no closed outline in {colour} colour.")
    mask, image = grid.like(masks), grid.like(clean)
    return Tracings(
        mask,
        image,
        mask_overlay(image.take("T", int(traced[0])), mask.take("T", int(traced[0]))),
        summary={
            "traced_frames": len(traced),
            f"traced_{size_column(grid.unit, 2)}": float(areas[traced].mean() * grid.voxel_measure),
        },
    )
