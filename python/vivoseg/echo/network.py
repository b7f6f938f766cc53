"""The ventricle in every frame, from a trained network. Outlines are traced on the network's own grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vivoseg.core.blocks import even_ranges, in_threads
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limits
from vivoseg.core.units import PIXELS
from vivoseg.echo.frames import resampled, some_frames
from vivoseg.echo.shapes import Found, area_of, outline_of
from vivoseg.learning.deep.inference import logits
from vivoseg.learning.deep.model import Model
from vivoseg.learning.deep.resampling import sample_of, shape_for

_PROBES = 6
_FRAMES_AT_ONCE = 16
_SAME_AREA = 0.015


def segment(video: Image, models: Sequence[Model], label: int | None) -> list[Found]:
    """A small heart is looked at in a window, if sample frames show that this changes nothing."""
    model = _ensemble(models)
    network, count = _Network(video, model, label), video.size_of("T")
    window = network.whole
    if count > 4 * _PROBES and not model.card.fixed_tile:
        window = network.window_for(some_frames(count, _PROBES))
    return network.outlines(list(range(count)), window)


def _ensemble(models: Sequence[Model]) -> Model:
    first, *others = models
    for other in others:
        if replace(other.card, data={}, scores={}) != replace(first.card, data={}, scores={}):
            raise InputError(
                f"{first.name} and {other.name} cannot be averaged: train both on the same frames."
            )
    brightest = min(each.card.data.get("brightest", np.inf) for each in models)
    return replace(
        first,
        card=replace(first.card, data=first.card.data | {"brightest": brightest}),
        graphs=tuple(graph for each in models for graph in each.graphs),
        eight_bit={graph: copy for each in models for graph, copy in each.eight_bit.items()},
    )


class _Network:
    def __init__(self, video: Image, model: Model, label: int | None) -> None:
        card = model.card
        if card.axes != "YX" or card.preparation:
            raise InputError(f"{model.name} was not trained on plain 2D frames.")
        if len(card.classes) > 1 and label not in card.classes:
            classes = ", ".join(map(str, card.classes))
            raise InputError(
                f"{model.name} has the classes {classes}; say with label which is the ventricle."
            )
        self._class = card.classes.index(label) if label in card.classes else 0
        self._frames = video.volume
        self.whole = np.array([(0, 0), shape_for(card, video.take("T", 0))[:0:-1]])
        self._step = np.array(video.shape[:0:-1]) / self.whole[1]
        scale = card.normalisation.get("window") or np.percentile(
            sample_of(self._frames), card.normalisation["percentiles"]
        )
        on_grid = replace(
            card, spacing=[1.0, 1.0], unit=PIXELS, normalisation={"window": [*map(float, scale)]}
        )
        self._model = replace(model, card=on_grid)

    def window_for(self, probes: list[int]) -> np.ndarray:
        """Corners on the network's grid, in step with its strides."""
        full = np.array([outline for outline, _ in self.outlines(probes, self.whole)])
        if not np.isfinite(full).all():
            return self.whole
        points, multiple = full.reshape(-1, 2) / self._step, np.array(self._model.card.multiple[::-1])
        for margin in (12, 32):
            low = np.floor((points.min(axis=0) - margin) / multiple)
            high = np.ceil((points.max(axis=0) + margin) / multiple)
            # Inference pads the whole frame evenly on both sides, which shifts its strides.
            corners = np.array([low, high]) * multiple - (-self.whole[1] % multiple) // 2
            window = np.clip(corners, 0, self.whole[1]).astype(int)
            if np.prod(window[1] - window[0]) > 0.6 * self.whole[1].prod():
                break
            part = np.array([outline for outline, _ in self.outlines(probes, window)])
            if np.abs(area_of(part) / area_of(full) - 1).max() < _SAME_AREA:
                return window
        return self.whole

    def outlines(self, frames: list[int], window: np.ndarray) -> list[Found]:
        threads = limits().threads
        ranges = even_ranges(len(frames), min(_FRAMES_AT_ONCE, -(-len(frames) // threads)))
        parts = in_threads(lambda own: self._outlines(frames[slice(*own)], window), ranges, threads)
        return [found for part in tracked(parts, "Finding the ventricle", len(ranges)) for found in part]

    def _outlines(self, frames: list[int], window: np.ndarray) -> list[Found]:
        size = window[1] - window[0]
        stack = np.array([resampled(self._frames[t], window * self._step, size) for t in frames])
        scores = [np.asarray(each) for each in logits([self._model], Image(stack))]
        lead = scores.pop(self._class) - (np.maximum(np.max(scores, axis=0), 0) if scores else 0)
        found = []
        for frame, score in zip(frames, lead, strict=True):
            outline, problem = outline_of(score)
            inside = not problem and (outline > 2).all() and (outline < size - 2).all()
            if inside or (window == self.whole).all():
                found.append(((outline + window[0]) * self._step, problem))
            else:
                found += self._outlines([frame], self.whole)
        return found
