"""Labelled images, checked and cut into what a network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.resources import require_memory
from vivoseg.learning.deep.model import Card
from vivoseg.learning.deep.resampling import normalised, resized, shape_for
from vivoseg.steps.intensities import grey_volume

IGNORED = -1
Unlabelled = Literal["auto", "ignore", "background"]
_MOST_CLASSES = 32


@dataclass(frozen=True)
class Case:
    """One frame with its ZYX labels. `outlined` says which of its slices count."""

    image: Image
    labels: np.ndarray
    outlined: np.ndarray
    group: str
    frame: int = 0


def cases_of(
    images: Sequence[Image], masks: Sequence[Image], groups: Sequence[str], unlabelled: Unlabelled
) -> list[Case]:
    """The outlined frames. Every empty mask is named in one error."""
    require_memory(6 * sum(image.data.size for image in images), "Training")
    cases: list[Case] = []
    empty = []
    for image, mask, group in zip(images, masks, groups, strict=True):
        before = len(cases)
        for frame in range(image.size_of("T")):
            labels = np.asarray(mask.take("T", frame).volume)
            marked = np.array([plane.any() for plane in labels])
            if marked.any() or unlabelled == "background":
                sparse = unlabelled == "ignore" or (
                    unlabelled == "auto" and _only_some_outlined(image.take("T", frame), labels, marked)
                )
                cases.append(Case(image.take("T", frame), labels, marked | (not sparse), group, frame))
        if len(cases) == before:
            empty.append(image.name)
        if unlabelled == "auto" and _same_in_every_frame(cases[before:], image):
            raise InputError(
                f"Every frame of {image.name} has the very same outline, as when ROIs have no frame. "
                "Give them one, or set unlabelled to ignore if the outline holds for all."
            )
    if empty:
        raise InputError(
            f"The masks of {', '.join(empty)} are empty. Outline them, "
            "leave them out, or set unlabelled to background."
        )
    return cases


def _same_in_every_frame(cases: Sequence[Case], image: Image) -> bool:
    return len(cases) == image.size_of("T") > 2 and all(
        np.array_equal(case.labels, cases[0].labels) for case in cases
    )


def _only_some_outlined(image: Image, labels: np.ndarray, marked: np.ndarray) -> bool:
    """An object spans neighbouring slices, whereas people outline one here and there, or stop halfway."""
    changes = np.diff(marked.astype(int), prepend=0, append=0)
    firsts, lasts = np.flatnonzero(changes == 1), np.flatnonzero(changes == -1) - 1
    if marked.mean() > 0.6:
        return False
    if marked.sum() <= 2 * len(firsts):
        return True
    usual_area = np.median([np.count_nonzero(plane) for plane in labels[marked]])

    def goes_on(end: int, beyond: int) -> bool:
        """Whether the outlines stop at full size, while the image still shows the same thing there."""
        inside = labels[end] != 0
        own, further = (
            float(plane[inside].mean() - plane.mean()) for plane in (image.volume[end], image.volume[beyond])
        )
        return bool(inside.sum() > 0.5 * usual_area and own * further > 0.5 * own**2)

    ends = [(int(z), int(z) + way) for own, way in ((firsts, -1), (lasts, 1)) for z in own]
    return bool(np.mean([goes_on(end, beyond) for end, beyond in ends if 0 <= beyond < len(marked)]) > 0.5)


def classes_of(cases: Sequence[Case]) -> list[int]:
    """The label values. Masks that each have a single one, be it 1 or 255, are all of one class."""
    present = [np.unique(case.labels[case.labels != 0]).tolist() for case in cases]
    values = sorted({value for own in present for value in own})
    if not values:
        raise InputError("All the masks are empty.")
    if len(values) == 1 and all(case.labels.all() for case in cases):
        raise InputError("The masks cover every pixel; the background must be 0.")
    if len(values) > _MOST_CLASSES or any(value != int(value) or value < 0 for value in values):
        raise InputError(
            f"The masks have {len(values)} different values. "
            "Use binary masks, or one whole number for each class."
        )
    binary = max(map(len, present)) == 1 and sum(value < 254 for value in values) <= 1
    return [1] if binary else [int(value) for value in values]


def class_numbers(labels: np.ndarray, classes: Sequence[int]) -> np.ndarray:
    """0 for the background, and from 1 for the classes."""
    if len(classes) == 1:
        return (labels != 0).astype(np.int8)
    return np.searchsorted([0, *classes], labels).astype(np.int8)


def on_grid(case: Case, card: Card) -> tuple[np.ndarray, np.ndarray]:
    """The network's ZYX input, and each class's share of every voxel, which is `IGNORED` where unknown."""
    shape = shape_for(card, case.image)
    numbers = class_numbers(case.labels, card.classes)
    shares = np.stack(
        [
            np.asarray(resized(numbers == number, shape), np.float16)
            for number in range(1, len(card.classes) + 1)
        ]
    )
    known = np.asarray(resized(case.outlined[:, None, None], (shape[0], 1, 1))).ravel() > 0.99
    shares[:, ~known] = IGNORED
    return np.asarray(normalised(card, grey_volume(case.image), shape)), shares
