"""Ejection fraction from a heart video, beat by beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from vivoseg.core.errors import UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Computed
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Mask, Option, Rois
from vivoseg.core.results import Document, Figure, Results, Table
from vivoseg.core.roi import Roi

PAPER = "Assessing Cardiac Functions of Zebrafish from Echocardiography Using Deep Learning."
_MOVIE_RATE = 25


@dataclass
class Ejection(Results):
    beats: Table
    frames: Table
    curve: Figure
    outlines: list[Roi] | None
    mask: Image | None
    video: Document | None


@operation("Echo", axes="TCYX", citations=(PAPER,))
def ejection_fraction(
    image: Image,
    *,
    outline: Annotated[Rois | None, Option("Outline on one frame")] = None,
    model: Annotated[Sequence[Path] | None, Option("Or a trained model")] = None,
    masks: Annotated[Mask | None, Option("Or masks or ROIs", as_given=True)] = None,
    fps: Annotated[float | None, Option("Frames per second, as recorded", positive=True)] = None,
    long_axis: Annotated[Literal["base-to-apex", "longest-chord"], ADVANCED] = "base-to-apex",
    volume: Annotated[Literal["area-length", "discs"], Option("Volume formula"), ADVANCED] = "area-length",
    drawn_on: Annotated[int | None, Option("Frame of the outline", minimum=1), ADVANCED] = None,
    video: Annotated[bool, Option("Make a video with the outlines"), ADVANCED] = True,
    label: Annotated[int | None, Option("Class in the mask", minimum=1), ADVANCED] = None,
    channel: Annotated[int | None, Option(minimum=1), ADVANCED] = None,
) -> Ejection:
    """Measure ejection fraction, volumes and heart rate in a heart video, beat by beat.

    The ventricle comes from one of `outline`, `model` and `masks`. A plain stack is read as time. Without
    a contraction, or with masks that cannot be trusted, the summary has a reason and no number.

    Parameters
    ----------
    outline
        One ROI around the ventricle, best at end-diastole. It is tracked through the video.
    model
        A model from `train`. Several from the same frames, with other seeds, are averaged.
    masks
        Masks or ROIs of the ventricle, for every frame or only for end-diastole and end-systole.
    fps
        The rate of the recording. Default: the file's, unless that is only a movie's playback rate.
        Without it there is no heart rate or cardiac output.
    long_axis
        From the middle of the base to the apex, or the outline's longest chord.
    volume
        `area-length` is 8 A² / (3 π L), and `discs` adds up circular discs along the long axis.
    drawn_on
        The frame that `outline` belongs to, counted from 1. Default: the ROI's own, or else the first.
    video
        Whether to make an MP4 with the outline and axes drawn.
    label
        The ventricle's class, where the masks or the model have several.
    channel
        The channel to use, counted from 1. A colour video is made grey without it.
    """
    from vivoseg.echo import network, sources, tables
    from vivoseg.echo.analysis import analyse
    from vivoseg.echo.frames import grey_video, without_text
    from vivoseg.echo.pictures import Pictures
    from vivoseg.io.movies import write_movie
    from vivoseg.learning.deep.model import load_model

    if model and masks is not None:
        raise UsageError("Give model or masks, not both.")
    grey, notes = grey_video(image, channel), []
    chosen: dict[str, float] = {}
    if outline and (model or masks is not None):
        # Fiji sends whatever is selected, such as the ROI that was last corrected.
        notes.append(f"The outline was not used, since {'a model was' if model else 'masks were'} given.")
    if model:
        found = network.segment(grey.like(without_text(grey.volume)), [*map(load_model, model)], label)
    elif masks is not None:
        found = sources.from_masks(grey, masks)
    elif outline:
        found, start = sources.from_outline(grey, outline, drawn_on and drawn_on - 1)
        chosen["drawn_on"] = start + 1
    else:
        raise UsageError("Say where the ventricle is: give outline (in Fiji, a selection), model or masks.")

    on_video = len(found) == len(grey.volume)
    if not fps and image.frame_interval and not image.playback:
        fps = chosen["fps"] = 1 / image.frame_interval
    if not fps and len(found) > 2:
        cause = "The file has only a playback rate" if image.playback else "The file has no frame rate"
        notes.append(f"{cause}; give fps for heart rate and cardiac output.")
    fps = fps if on_video else None
    result = analyse(
        found,
        np.array(grey.spacing[::-1]),
        fps,
        source="found" if masks is None else "masks" if isinstance(masks, Image) else "rois",
        longest_chord=long_axis == "longest-chord",
        discs=volume == "discs",
    )
    rhythm = result.rhythm
    frames = tables.frame_table(result.geometry, result.problems, grey.unit, fps)
    beats = tables.beat_table(result.geometry, rhythm.beats, grey.unit, fps)
    counts = {
        f"frames_{status}": int((frames["status"] == status).sum()) for status in ("repaired", "rejected")
    }
    pictures = Pictures(grey, result.outlines, result.geometry, result.problems, rhythm, fps, on_video)
    rois = {
        t: Roi("area", (points,), f"ventricle-{t + 1:04}", stack_position=t)
        for t, points in enumerate(result.outlines)
        if on_video and np.isfinite(points).all()
    }

    def filled(start: int, stop: int) -> np.ndarray:
        return np.array([sources.pixels_of([rois[t]] if t in rois else [], grey) for t in range(start, stop)])

    movie = Document(".mp4", lambda path: write_movie(pictures.movie(), path, _MOVIE_RATE))
    return Ejection(
        beats=beats,
        frames=frames,
        curve=Figure(pictures.curve),
        outlines=list(rois.values()) or None,
        mask=grey.like(Computed(grey.shape, bool, filled)) if on_video else None,
        video=movie if video and on_video else None,
        summary=tables.summary_of(beats, grey.unit) | counts | {"reason": rhythm.reason},
        chosen=chosen,
        notes=[*filter(None, [rhythm.reason]), *rhythm.notes, *notes],
    )
