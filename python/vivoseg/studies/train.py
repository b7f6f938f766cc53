"""Training a segmentation network on the user's own labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, ANIMAL_COLUMN, Mask, Option, Seed
from vivoseg.core.results import Document, Figure, Results, Table
from vivoseg.learning.deep.architectures import Design, NetworkName, Norm
from vivoseg.learning.deep.cases import Unlabelled, classes_of
from vivoseg.learning.deep.folds import held_out_groups, train_folds
from vivoseg.learning.deep.model import SUFFIX, load_model
from vivoseg.studies.train_setup import PRESETS, Count, Labels, PresetName, labelled_cases, require_pytorch

Weight = Annotated[float | None, Option(minimum=0, advanced=True)]


@dataclass
class Training(Results):
    model: Document
    history: Table
    scores: Table
    curves: Figure


@operation("Learning", axes="TZYX")
def train(
    images: Sequence[Image],
    *,
    masks: Labels,
    minutes: Annotated[float | None, Option(positive=True)] = None,
    samples: Table | None = None,
    group: Annotated[str | None, ANIMAL_COLUMN] = None,
    start_from: Annotated[Path | None, Option("Fine-tune this model")] = None,
    network: Annotated[NetworkName, ADVANCED] = "unet",
    preset: Annotated[PresetName, ADVANCED] = "default",
    airways: Annotated[Sequence[Mask] | None, Option("Airway masks", advanced=True)] = None,
    folds: Annotated[int, Option(minimum=1, maximum=20, advanced=True)] = 1,
    epochs: Count = None,
    patience: Count = None,
    dimensions: Annotated[int | None, Option(minimum=2, maximum=3, advanced=True)] = None,
    patch: Annotated[Sequence[int] | None, Option(minimum=8, length="pixels", advanced=True)] = None,
    depth: Count = None,
    width: Annotated[int, Option(minimum=2, maximum=128, advanced=True)] = 16,
    dropout: Annotated[float, Option(minimum=0, maximum=0.9, advanced=True)] = 0.0,
    norm: Annotated[Norm | None, ADVANCED] = None,
    dice_weight: Weight = None,
    cross_entropy_weight: Weight = None,
    centreline_weight: Weight = None,
    learning_rate: Annotated[float | None, Option(positive=True, advanced=True)] = None,
    unlabelled: Annotated[Unlabelled, ADVANCED] = "auto",
    seed: Seed = 1,
) -> Training:
    """Train a network on your own masks or ROI sets.

    Spacing, patch size and normalisation are chosen from the data. If training is killed, the same
    command goes on from where it was. It needs the `train` extra.

    Parameters
    ----------
    masks
        For each image a binary mask, a label image with a value for each class, or an ImageJ ROI set.
    minutes
        How long to train, over all folds. Default: 5, unless `epochs` is given.
    samples
        A sheet with a row for each image.
    group
        The sheet's column that names the animal or video. A group is never split between training and
        validation. Default: a column named animal, fish, mouse, patient, video, group or the like, or
        else each file is its own group.
    start_from
        A VivoSeg model to fine-tune, whose network, pixel size and normalisation are kept. `vessels` is the
        one that comes with VivoSeg.
    network
        The architecture. The default learns fastest on a CPU.
    preset
        `echo-paper` is that paper's recipe: Dice loss, and Adam at 0.001, times 0.8 every 20 epochs.
        `ct` is for lung vessels: it crops to the lungs and uses a fixed window of Hounsfield units.
    airways
        For the preset `ct`: each scan's airway mask, learnt as a second class.
    folds
        Cross-validate over this many folds; the model is then their ensemble. With 1, a tenth of the
        groups is held out.
    epochs
        Train for this many passes over the data. Unlike `minutes`, this repeats exactly.
    patience
        Stop after this many epochs without a better validation score. Default: half the run so far,
        and at least 40, after which the learning rate is brought down early.
    dimensions
        2 learns slice by slice. Default: 3 for fully labelled stacks with thin slices.
    patch
        The patch size, as Y,X or Z,Y,X. Default: from the data.
    depth
        How many times the network halves the image. Default: from the patch size.
    width
        Channels at full resolution.
    dropout
        The share of the deepest channels dropped in training.
    norm
        The normalisation layers. Default: instance for nnunet, and otherwise batch.
    dice_weight
        The weight of the Dice loss. Default: 1.
    cross_entropy_weight
        The weight of the cross-entropy. Default: 1.
    centreline_weight
        The weight of the centreline loss, which keeps vessels connected. Default: 0.
    learning_rate
        The highest learning rate. Default: 0.004, and for fine-tuning half of that.
    unlabelled
        What frames and slices without any outline are. `auto` ignores such frames, and such slices where
        only a few here and there are outlined, or the outlines stop while the object goes on.
    seed
        For the split, the initial weights and the augmentation.
    """
    import pandas as pd

    require_pytorch()
    chosen, design = PRESETS[preset], Design(network, dimensions, patch, depth, width, dropout, norm)
    start = load_model(start_from) if start_from else None
    if start and not start.weights:
        raise InputError(f"{start.name} has no weights to fine-tune; use a model from train.")
    if start and design != Design():
        raise UsageError(
            "Fine-tuning keeps the model's network; leave out its name, size, patch and dimensions."
        )
    if start and chosen.lung_crop and not start.card.preparation:
        raise UsageError(f"The preset ct can only fine-tune its own models, and {start.name} is not one.")
    lung_crop = bool(start.card.preparation) if start else chosen.lung_crop
    cases, notes = labelled_cases(images, masks, samples, group, unlabelled, lung_crop, airways)
    if start:
        data = {"images": len(cases), "fine_tuned_from": start.name}
        card = replace(start.card, classes=classes_of(cases), data=data)
    else:
        card = chosen.card(design, cases)

    recipe = chosen.recipe_for(minutes, epochs, seed)
    weights = {"dice": dice_weight, "cross_entropy": cross_entropy_weight, "centreline": centreline_weight}
    recipe = replace(
        recipe,
        patience=patience,
        loss=recipe.loss | {name: weight for name, weight in weights.items() if weight is not None},
        learning_rate=learning_rate or recipe.learning_rate / (2 if start and not recipe.step_decay else 1),
    )
    if not any(recipe.loss.values()):
        raise UsageError("At least one loss needs a weight above 0.")
    trained = train_folds(cases, card, recipe, held_out_groups(cases, folds, seed), start)

    history = pd.DataFrame(trained.history)
    if not trained.scores:
        notes.append("With fewer than 3 groups none is held out, so the model has no score.")
    elif trained.model.card.scores["dice"] < 0.5:
        notes.append("The model does poorly on the held-out images. Train for longer, or check the masks.")
    if trained.resumed:
        notes.append("Training went on from where an earlier run was stopped.")
    return Training(
        Document(SUFFIX, trained.model.save),
        history,
        pd.DataFrame(
            trained.scores, columns=None if trained.scores else ["fold", "name", "frame", "group", "dice"]
        ),
        Figure(lambda: _curves(history)),
        summary={"validation_dice": trained.model.card.scores.get("dice"), "epochs_trained": len(history)},
        chosen={
            "plan": {
                key: getattr(card, key)
                for key in ("axes", "spacing", "unit", "patch", "normalisation", "classes")
            }
        },
        notes=notes,
    )


def _curves(history: Table) -> Any:
    from matplotlib.figure import Figure as Plot

    figure = Plot(figsize=(10, 3.8), layout="constrained")
    loss, dice = figure.subplots(1, 2)
    for number, (_, fold) in enumerate(history.groupby("fold")):
        loss.plot(fold["epoch"], fold["training_loss"], "C0", label=None if number else "training")
        if "validation_loss" in fold:
            loss.plot(fold["epoch"], fold["validation_loss"], "C1", label=None if number else "validation")
            dice.plot(fold["epoch"], fold["validation_dice"], "C1")
    loss.set(xlabel="Epoch", ylabel="Loss", yscale="log")
    dice.set(xlabel="Epoch", ylabel="Dice on held-out patches")
    loss.legend()
    return figure
