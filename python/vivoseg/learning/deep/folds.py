"""Training one network for each fold of the cases, and scoring it on those it has not seen."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from vivoseg.core.errors import InputError
from vivoseg.core.progress import tracked
from vivoseg.jvm.locate import home
from vivoseg.learning.deep.architectures import architecture
from vivoseg.learning.deep.cases import Case, class_numbers
from vivoseg.learning.deep.inference import labels_from, logits
from vivoseg.learning.deep.model import Card, Model
from vivoseg.learning.deep.recipe import Recipe
from vivoseg.learning.deep.resampling import resized

if TYPE_CHECKING:
    from vivoseg.learning.deep.unet import UNet

_HELD_OUT = 0.1
_VALIDATION_BATCHES, _SCALING_BATCHES = 8, 6
_STEPS_IN_AN_EPOCH = (4, 250)


@dataclass
class Trained:
    model: Model
    history: list[dict[str, Any]]
    scores: list[dict[str, Any]]
    """A row for each held-out case."""
    resumed: bool
    checkpoints: Path


def held_out_groups(cases: Sequence[Case], folds: int, seed: int) -> list[set[str]]:
    """The groups that each fold does not train on. A single fold holds out a tenth, if it can."""
    groups = sorted({case.group for case in cases})
    if folds > len(groups):
        raise InputError(f"{folds} folds need as many groups, and there are {len(groups)}.")
    np.random.default_rng(seed).shuffle(groups)
    if folds == 1:
        return [set(groups[: math.ceil(_HELD_OUT * len(groups)) if len(groups) > 2 else 0])]
    return [set(groups[fold::folds]) for fold in range(folds)]


def train_folds(
    cases: Sequence[Case],
    card: Card,
    recipe: Recipe,
    held_out: Sequence[set[str]],
    start: Model | None = None,
    keep_checkpoints: bool = False,
    scored: bool = True,
) -> Trained:
    """`recipe.minutes` is shared among the folds. `start` is a model to fine-tune."""
    import torch

    from vivoseg.learning.deep.critic import Critic
    from vivoseg.learning.deep.eight_bit import with_eight_bit_copy
    from vivoseg.learning.deep.export import exported
    from vivoseg.learning.deep.fitting import Fitting
    from vivoseg.learning.deep.networks import build
    from vivoseg.learning.deep.patches import Patches

    oriented = _is_oriented(cases) if recipe.oriented is None else recipe.oriented
    recipe = replace(recipe, minutes=recipe.minutes and recipe.minutes / len(held_out), oriented=oriented)
    own_needs = architecture(card.network["name"])
    # On the wide layers of an encoder, Muon would take longer than the step itself.
    recipe = replace(recipe, loss=own_needs.loss | recipe.loss, muon=recipe.muon and not own_needs.encoder)
    size = int(
        np.clip(round(recipe.batch_voxels / math.prod(card.patch)), 2 if card.axes == "ZYX" else 6, 16)
    )
    checkpoints = _checkpoint_folder(
        cases, card, recipe, [sorted(groups) for groups in held_out], start and start.graphs
    )
    graphs, history, scores, resumed = [], [], [], False
    weights: dict[str, np.ndarray] = {}
    copies: dict[bytes, bytes] = {}
    card = replace(card, data=card.data | {"oriented": oriented})
    for fold, groups in enumerate(tracked(held_out, "Folds"), 1):
        unseen = [case for case in cases if case.group in groups]
        patches, validation = (
            Patches([case for case in cases if case.group not in groups], card, oriented),
            [],
        )
        if unseen:
            checks, random = Patches(unseen, card, oriented), np.random.default_rng(recipe.seed)
            count = min(_VALIDATION_BATCHES, math.ceil(2 * checks.voxels / (size * math.prod(card.patch))))
            validation = [checks.batch(size, random, augment=False) for _ in range(count)]
        torch.manual_seed(recipe.seed + fold)
        network = build(card)
        if start:
            own = network.state_dict()
            # With other classes, the last layer starts afresh.
            fitting_weights = {
                name: torch.tensor(value)
                for name, value in start.weights.items()
                if own[name].shape == value.shape
            }
            network.load_state_dict(own | fitting_weights)
        steps = int(np.clip(patches.voxels / (size * math.prod(card.patch)), *_STEPS_IN_AN_EPOCH))
        seen = 2 * card.context + 1 + len(card.classes)
        critic = Critic(seen, len(card.axes)) if recipe.loss.get("adversarial") else None
        fitting = Fitting(network, recipe, checkpoints / f"fold{fold}.pt", critic)
        fitting.run(lambda random, patches=patches: patches.batch(size, random), steps, validation)  # type: ignore[misc]
        graphs.append(exported(network, card))
        weights = weights or {name: value.numpy().copy() for name, value in network.state_dict().items()}
        history += [{"fold": fold} | row for row in fitting.history]
        if recipe.eight_bit and card.network["name"] == "unet" and not card.fixed_tile:
            examples, _ = patches.batch(
                size * min(steps, _SCALING_BATCHES), np.random.default_rng(recipe.seed)
            )
            made = with_eight_bit_copy(Model(card, (graphs[-1],)), cast("UNet", network), examples.numpy())
            card, copies = made.card, copies | made.eight_bit
        own_model = Model(card, (graphs[-1],), eight_bit=copies)
        scores += [{"fold": fold} | _scored(own_model, case) for case in unseen if scored]
        resumed |= fitting.resumed
    if not keep_checkpoints:
        forget_checkpoints(checkpoints)
    summary = (
        {"dice": float(np.mean([row["dice"] for row in scores])), "held_out": len(scores)} if scores else {}
    )
    model = Model(replace(card, scores=summary), tuple(graphs), weights, eight_bit=copies)
    return Trained(model, history, scores, resumed, checkpoints)


def forget_checkpoints(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _scored(model: Model, case: Case) -> dict[str, Any]:
    classes = model.card.classes
    predicted = np.asarray(labels_from(logits([model], case.image), classes))
    found, truth = (class_numbers(labels[case.outlined], classes) for labels in (predicted, case.labels))
    dice = {}
    for number, value in enumerate(classes, 1):
        if size := np.count_nonzero(found == number) + np.count_nonzero(truth == number):
            dice[f"dice_class{value}"] = 2 * np.count_nonzero((found == number) & (truth == number)) / size
    row = {
        "name": case.image.name,
        "frame": case.frame + 1,
        "group": case.group,
        "dice": float(np.mean([*dice.values()] or 1)),
    }
    return row | (dice if len(classes) > 1 else {})


def _is_oriented(cases: Sequence[Case]) -> bool:
    """Whether the masks of different groups lie alike in their images, as in a standard view."""
    one_each = list({case.group: case for case in cases}.values())[:40]
    outlines = np.array(
        [np.asarray(resized((case.labels != 0).mean(axis=0)[None], (1, 24, 24))).ravel() for case in one_each]
    )
    outlines = outlines[outlines.std(axis=1) > 0]
    return len(outlines) > 2 and bool(
        np.median(np.corrcoef(outlines)[np.triu_indices(len(outlines), 1)]) > 0.4
    )


def _checkpoint_folder(cases: Sequence[Case], *settings: object) -> Path:
    """Named for everything that the training depends on, so that only the same run goes on from it."""
    digest = hashlib.sha256(repr(settings).encode())
    for case in cases:
        for array in (np.asarray(case.image), case.labels, case.outlined):
            digest.update(np.ascontiguousarray(array).data)
        digest.update(repr((case.group, case.image.spacing)).encode())
    return home() / "checkpoints" / digest.hexdigest()[:20]
