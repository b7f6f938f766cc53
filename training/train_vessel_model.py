"""Trains the vessel model that VivoSeg ships, on simulated images alone. Needs the `train` extra."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from vessel_samples import PERCENTILES, SIDE, Simulator
from vivoseg.learning.deep.export import exported
from vivoseg.learning.deep.fitting import Fitting
from vivoseg.learning.deep.model import Card, Model
from vivoseg.learning.deep.networks import build
from vivoseg.learning.deep.recipe import Recipe

SEED, EPOCHS, STEPS_PER_EPOCH, BATCH = 0, 65, 100, 6


def trained(epochs: int, steps: int) -> Model:
    card = Card(
        axes="YX",
        spacing=[1.0, 1.0],
        unit="px",
        normalisation={"percentiles": PERCENTILES},
        classes=[1],
        patch=[SIDE, SIDE],
        multiple=[8, 8],
        context=1,
        network={"name": "unet", "strides": [[2, 2]] * 3, "width": 16, "dropout": 0.0, "norm": "batch"},
        data={"source": "simulated vessels", "patches": epochs * steps * BATCH, "seed": SEED},
    )
    simulator = Simulator(np.random.default_rng(SEED))

    def draw(random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        simulator.random = random
        images, truths = zip(*(simulator.sample() for _ in range(BATCH)), strict=True)
        return torch.from_numpy(np.stack(images)), torch.from_numpy(np.stack(truths))

    torch.manual_seed(SEED)
    network = build(card)
    with tempfile.TemporaryDirectory() as scratch:
        recipe = Recipe(minutes=None, epochs=epochs, muon=False, seed=SEED)
        Fitting(network, recipe, Path(scratch) / "checkpoint.pt").run(draw, steps, [])
    graph = exported(network, card)
    # These only start a fine-tuning, for which half precision is enough.
    weights = {name: values.numpy() for name, values in network.half().state_dict().items()}
    return Model(card, (graph,), weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--steps", type=int, default=STEPS_PER_EPOCH)
    arguments = parser.parse_args()
    trained(arguments.epochs, arguments.steps).save(arguments.output)
