"""LH-SEG at several settings, side by side."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np

from vivoseg.core.blocks import count_foreground
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Option
from vivoseg.core.results import Figure, Results, Table
from vivoseg.niche import settings as declared

if TYPE_CHECKING:
    from vivoseg.niche.segments import Segments


@dataclass
class LhPreview(Results):
    grid: Figure
    trials: Table


@operation("Niche", citations=declared.CITATIONS)
def preview_lh_seg(
    image: Image,
    *,
    preset: declared.Preset = "none",
    automatic: declared.Automatic = False,
    scales: Annotated[Sequence[float] | None, Option("Scales α to try", positive=True)] = None,
    thresholds: Annotated[Sequence[float] | None, Option("Thresholds to try")] = None,
    distances: Annotated[
        Sequence[float] | None, Option("Distances to try", minimum=0, length="pixels")
    ] = None,
    at: Annotated[Sequence[int] | None, Option("Look at (x, y, slice)", minimum=0)] = None,
    field: Annotated[int, Option("Width shown", minimum=16, length="pixels", advanced=True)] = 160,
    threshold: Annotated[declared.Threshold, Option(advanced=True)] = None,
    distance: Annotated[declared.Distance, Option(advanced=True)] = None,
    scale: declared.Scale = None,
    shape: declared.Shape = declared.SHAPE,
    compactness: declared.Compactness = declared.COMPACTNESS,
    bit_depth: declared.BitDepth = None,
) -> LhPreview:
    """Show LH-SEG over a range of scales, thresholds and distances, with XZ and YZ views.

    Each row varies one setting. Each panel is what `lh-seg` gives with the settings above it.

    Parameters
    ----------
    preset
        The settings to vary around, as in `lh-seg`.
    automatic
        Where the threshold is not varied, find it from the image, even with a preset.
    scales
        Default: 3, the preset's, and 40.
    thresholds
        In 8-bit grey levels. Default: a third of the preset's or the automatic one, that, and three times it.
    distances
        In pixels. Default: 2, the preset's, and 120.
    at
        Where the views cross: x and y in pixels, and the slice counted from 1, as Fiji shows them.
        Default: within the largest object.
    field
        The width of the part that is shown, in pixels.
    threshold
        The threshold where it is not varied, instead of the preset's.
    distance
        The distance where it is not varied, instead of the preset's.
    scale
        The scale where it is not varied, instead of the preset's.
    shape
        How much a segment's shape counts beside its evenness.
    compactness
        How much of that is for being compact rather than smooth.
    bit_depth
        The bits that the camera or detector used, which a fixed threshold depends on.
    """
    import pandas as pd

    from vivoseg.niche.levels import grey_levels
    from vivoseg.niche.linking import linked
    from vivoseg.niche.preview_grid import Panel, Window, draw_grid
    from vivoseg.niche.segments import segments_by_distance
    from vivoseg.niche.selection import select

    base = declared.settings_of(preset, scale, threshold, distance, automatic)
    centre = None if at is None else _checked_position(at, image)
    levels_for = functools.cache(lambda stretch: grey_levels(image, bit_depth, stretch=stretch))

    distances = distances or sorted({2, base.distance, 120})

    @functools.cache
    def segments_for(stretch: bool, scale: float) -> dict[float, "Segments"]:
        usual = (stretch, scale) == (base.threshold is None, base.scale)
        wanted = {base.distance, *(distances if usual else ())}
        return segments_by_distance(levels_for(stretch), scale, shape, compactness, list(wanted))

    def run(settings: declared.Settings) -> tuple["Segments", Volume, int, float]:
        levels = levels_for(stretch := settings.threshold is None)
        segments = segments_for(stretch, settings.scale)[settings.distance]
        selection = select(segments, settings.threshold, levels.noise, None)
        labels, count = linked(segments.painted(selection.chosen), declared.MIN_SIZE)
        return segments, labels, count, float(np.median(selection.thresholds)) * levels.to_8_bit

    _, labels, _, usual = run(base)
    window = Window(image, centre or _in_largest_object(labels), field)
    usual = usual if np.isfinite(usual) else 8
    varied = {
        "scale": scales or sorted({3, base.scale, 40}),
        "threshold": thresholds or [float(f"{usual * factor:.3g}") for factor in (1 / 3, 1, 3)],
        "distance": distances,
    }
    panels: dict[str, list[Panel]] = {name: [] for name in varied}
    trials = []
    for name, values in varied.items():
        for value in values:
            settings = base._replace(**{name: value})
            segments, labels, count, level = run(settings)
            outlines = window.views(segments.numbers)[0] if name == "scale" else None
            panels[name].append(Panel(settings, count, window.views(labels), outlines))
            trials.append(
                {
                    "varied": name,
                    "scale": settings.scale,
                    "threshold": level if np.isfinite(level) else np.nan,
                }
                | {"automatic": settings.threshold is None, "distance_px": settings.distance}
                | {"objects": count, "foreground_fraction": count_foreground(labels) / labels.size}
            )
    z, y, x = window.centre
    return LhPreview(
        Figure(lambda: draw_grid(window, panels)),
        pd.DataFrame(trials),
        chosen={"at": [x, y, z + 1]},
        notes=levels_for(False).notes,
    )


def _checked_position(at: Sequence[int], image: Image) -> tuple[int, int, int]:
    if len(at) not in (2, 3):
        raise UsageError(f"at takes x, y and the slice, not {len(at)} numbers.")
    depth, height, width = image.volume.shape
    x, y, z = at[0], at[1], at[2] - 1 if len(at) == 3 else depth // 2
    if x >= width or y >= height or not 0 <= z < depth:
        raise InputError(f"at lies outside {image.name}, which is {width} × {height} with {depth} slices.")
    return z, y, x


def _in_largest_object(labels: Volume) -> tuple[int, int, int]:
    """The voxel nearest to the middle of the largest piece in any slice."""
    largest, (z, y, x) = 0, (size // 2 for size in labels.shape)
    for index in range(len(labels)):
        plane = labels[index]
        areas = np.bincount(plane[plane > 0], minlength=1)
        if areas.max() > largest:
            pixels = np.argwhere(plane == areas.argmax())
            y, x = pixels[np.square(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()].tolist()
            largest, z = areas.max(), index
    return z, y, x
