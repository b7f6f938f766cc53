"""The post-processing that the best entries of the ISICDM 2020 challenge used, for any vessel mask."""

from typing import Annotated

import numpy as np

from vivoseg.core.blocks import count_foreground
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.masks import binary
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, LABEL, Option
from vivoseg.core.units import size_column
from vivoseg.engines import engine_named
from vivoseg.steps.clean_mask import KeepLargest
from vivoseg.steps.intensities import grey_volume

ISICDM = (
    "Automated vessel segmentation in lung CT and CTA images via deep neural networks, "
    "doi:10.3233/XST-210955."
)
Length = Annotated[float | None, Option(positive=True, length="physical")]


@operation("Masks", result="refined", citations=(ISICDM,), bytes_per_voxel=2)
def refine_mask(
    mask: Image,
    *,
    crf: Annotated[bool, Option("Fit the edges to the image (CRF)")] = False,
    image: Image | None = None,
    bridge: Annotated[Length, Option("Bridge broken branches up to")] = None,
    connect: Annotated[Length, Option("Connect pieces closer than")] = None,
    prune_length: Annotated[Length, Option("Prune twigs shorter than")] = None,
    keep_largest: KeepLargest = None,
    crf_weight: Annotated[float, Option("Strength of the CRF", positive=True), ADVANCED] = 3.0,
    label: Annotated[int | None, LABEL.option] = None,
) -> Image:
    """Repair a vessel mask or probabilities: refine edges, bridge gaps, prune twigs, keep the largest trees.

    The steps run in the order of their options. Lengths are in the image's unit.

    Parameters
    ----------
    crf
        Let neighbours of similar brightness agree, in a conditional random field. It needs `image`.
    image
        The image that the mask was made from.
    bridge
        Continue each loose end, at its own width, to another piece that lies at most this far ahead.
    connect
        Join the pieces that a dilation by half this length would join, but only by a thin thread, so
        that no vessel gets fatter.
    prune_length
        Remove end branches and lone pieces whose centreline is shorter than this.
    keep_largest
        Keep only this many of the largest trees.
    crf_weight
        How much the neighbours count against a voxel's own probability.
    label
        The class to use where a mask has several.
    """
    from vivoseg.steps import crf as field
    from vivoseg.steps import reconnecting, twigs

    if crf and image is None:
        raise UsageError("crf needs the image that the mask was made from; give image.")
    likely = _probabilities(mask)
    found = np.asarray(binary(mask, label).volume) if likely is None else likely > 0.5
    spacing = np.array(mask.spacing_zyx if mask.dimensions == 3 else (mask.spacing[-1], *mask.spacing[-2:]))
    if crf and image is not None:
        if image.volume.shape != found.shape:
            raise InputError(f"The image {image.name} is {image.shape}, but {mask.name} is {mask.shape}.")
        found = field.refined(found, likely, np.asarray(grey_volume(image)), spacing, crf_weight)
    for step, length in (
        (reconnecting.bridged, bridge),
        (reconnecting.connected, connect),
        (twigs.pruned, prune_length),
    ):
        if length and found.any():
            found = step(found, spacing, length)
    refined = mask.like(
        engine_named("native").keep_largest(found, keep_largest, True) if keep_largest else found
    )
    size = count_foreground(refined.volume) * mask.voxel_measure
    refined.findings.summary = {f"refined_{size_column(mask.unit, mask.dimensions)}": size}
    if not (crf or bridge or connect or prune_length or keep_largest):
        refined.findings.notes.append("No step was chosen, so nothing was repaired.")
    return refined


def _probabilities(given: Image) -> np.ndarray | None:
    """None for a mask."""
    if given.dtype.kind != "f":
        return None
    values = np.asarray(grey_volume(given))
    return values if values.min() >= 0 and values.max() <= 1 and (values % 1).any() else None
