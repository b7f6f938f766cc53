"""Segmenting with a trained network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from vivoseg.core.arguments import fitted
from vivoseg.core.blocks import count_foreground, stored
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import mapped, stacked, with_leading_shape
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Option
from vivoseg.core.results import Figure, Results
from vivoseg.core.units import size_column
from vivoseg.learning.deep.inference import labels_from, logits, probability_of
from vivoseg.learning.deep.model import Model, load_model
from vivoseg.steps.overlay import mask_overlay


@dataclass
class Prediction(Results):
    mask: Image
    probabilities: Image | None
    overlay: Figure


@operation("Learning", axes="CZYX")
def predict(
    image: Image,
    *,
    model: Annotated[Sequence[Path], Option("Trained model")],
    mirror: Annotated[bool, Option("Average over mirror images")] = False,
    probabilities: Annotated[bool, Option("Also give probabilities")] = False,
    exact: Annotated[bool, Option("Full precision", advanced=True)] = False,
    channel: Annotated[int | None, Option(minimum=1)] = None,
) -> Prediction:
    """Segment with a trained network.

    The mask is a label image if the model has several classes.

    Parameters
    ----------
    model
        A model from `train`, a BioImage.IO package with ONNX weights, or `vessels` for the one that comes
        with VivoSeg. Several are averaged as an ensemble.
    mirror
        Also predict the three mirror images, and average. Four times as slow, and only for structures
        that have no fixed orientation.
    probabilities
        Also give each class's probability, as a channel each.
    exact
        Never use the model's 8-bit copy, which is two to four times as fast and moves an edge here and there.
    channel
        The channel to use, counted from 1. Needed if there are several and the model takes one.
    """
    models = [load_model(path) for path in model]
    models = [replace(each, eight_bit={}) for each in models] if exact else models
    card = models[0].card
    for each in models:
        if each.card.preparation:
            raise InputError(
                f"{each.name} needs the step {each.card.preparation!r}; use that workflow's command."
            )
    image = fitted(image, "ZYX", channel) if card.channels == 1 else image
    found, grid = logits(models, _prepared(models, image), mirror), image.take("C", 0)
    labels = labels_from(found, card.classes)
    column = size_column(grid.unit, grid.dimensions)
    masks = (
        {"predicted": labels}
        if len(found) == 1
        else {
            f"class{value}": mapped(lambda slab, value=value: slab == value, bool, labels)
            for value in card.classes
        }
    )
    summary = {
        f"{name}_{column}": count_foreground(mask) * grid.voxel_measure for name, mask in masks.items()
    }
    likelihood = None
    if probabilities:
        planes = stacked([probability_of(index, found) for index in range(len(found))])
        pixels = with_leading_shape(
            stored(with_leading_shape(planes, (-1,)), "Probabilities"), (len(found), *grid.shape[:-2])
        )
        likelihood = grid.replace(
            data=pixels, axes="C" + grid.axes, channel_names=[f"class {c}" for c in card.classes]
        )
        likelihood = likelihood.take("C", 0) if len(found) == 1 else likelihood
    marked = grid.like(labels if labels.dtype == bool else mapped(lambda slab: slab != 0, bool, labels))
    return Prediction(grid.like(labels), likelihood, mask_overlay(grid, marked), summary=summary)


def _prepared(models: Sequence[Model], image: Image) -> Image:
    """After a BioImage.IO package's own preprocessing."""
    steps = models[0].card.data.get("preprocessing")
    if any(model.card.data.get("preprocessing") != steps for model in models):
        raise InputError("A BioImage.IO package can only be averaged with others that preprocess alike.")
    # With the wrong channels, the image goes on to be refused.
    if not steps or image.size_of("C") != models[0].card.channels:
        return image
    from vivoseg.learning.deep.bioimageio.preprocessing import preprocessed

    return preprocessed(image, steps)
