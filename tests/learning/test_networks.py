from typing import get_args

import numpy as np
import pytest
import torch

import vivoseg
from scenes import dice, tubes
from vivoseg.core.errors import UsageError
from vivoseg.learning.deep.architectures import Design, NetworkName, architecture
from vivoseg.learning.deep.cases import cases_of
from vivoseg.learning.deep.critic import Critic
from vivoseg.learning.deep.folds import train_folds
from vivoseg.learning.deep.inference import session
from vivoseg.learning.deep.muon import _orthogonal
from vivoseg.learning.deep.networks import build
from vivoseg.learning.deep.planar import PlanarUNet
from vivoseg.learning.deep.recipe import Recipe
from vivoseg.learning.deep.unet import Shape, UNet

SHAPES = {2: (16, 16), 3: (8, 8, 16)}
NETWORKS = [
    (name, dimensions)
    for name in get_args(NetworkName)
    for dimensions in ((2,) if architecture(name).encoder else (2, 3))
]


def blocks(shape, seed):
    """Bright blocks in noise, which even a network without skip connections can outline."""
    random = np.random.default_rng(seed)
    mask = np.kron(random.random(np.floor_divide(shape, 4)) < 0.35, np.ones([4] * len(shape), bool))
    return vivoseg.Image(mask + random.normal(0, 0.1, shape)), vivoseg.Image(mask)


@pytest.mark.parametrize(("name", "dimensions"), NETWORKS)
def test_it_learns_and_onnx_runtime_equals_pytorch(name, dimensions, tmp_path):
    images, masks = zip(*(blocks(SHAPES[dimensions], seed) for seed in range(7)), strict=True)
    cases = cases_of(images[1:], masks[1:], "abcdef", "auto")
    card = Design(name, dimensions, depth=2, width=8).card(cases)
    recipe = Recipe(minutes=None, epochs=8, learning_rate=0.02, batch_voxels=1, oriented=False)
    model = train_folds(cases, card, recipe, [set()]).model
    model.save(path := tmp_path / "model.vivoseg")
    assert dice(vivoseg.predict(images[0], model=path).mask, masks[0]) > 0.8

    network = build(card).eval()
    network.load_state_dict({key: torch.tensor(value) for key, value in model.weights.items()})
    sides = card.patch if card.fixed_tile else np.add(card.patch, card.multiple)
    tile = np.random.default_rng(0).random((2, 1, *sides), np.float32)
    (found,) = session(model.graphs[0], 1).run(None, {"image": tile})
    np.testing.assert_allclose(found, network(torch.from_numpy(tile)).detach(), atol=2e-3, rtol=1e-3)


def test_the_critic_learns_to_tell_wrong_masks_from_true_ones():
    torch.manual_seed(0)
    image, truth = (
        torch.tensor(np.asarray(each), dtype=torch.float32)[None, None] for each in blocks((16, 16), 0)
    )
    critic, guess = Critic(2, 2), torch.zeros_like(truth, requires_grad=True)
    for _ in range(30):
        distance = critic.distance(image, guess, truth)
    (slope,) = torch.autograd.grad(distance, guess)
    assert distance > 0
    assert (slope * (truth - 0.5)).sum() < 0


def test_a_2d_encoder_refuses_3d():
    image = tubes((8, 16, 16))
    with pytest.raises(UsageError, match="2D network"):
        vivoseg.train([image], masks=[image > 1300], network="unet-resnet34", dimensions=3)


@pytest.mark.parametrize("norm", ["batch", "none"])
def test_a_3d_network_gives_the_same_from_2d_layers(norm):
    torch.manual_seed(0)
    network, volume = UNet(Shape(1, 2, [[1, 2, 2], [2, 2, 2]], 4, 0.1, norm)), torch.rand(1, 1, 6, 8, 12)
    network(3 * volume)  # So that the normalisation has statistics of its own.
    torch.testing.assert_close(PlanarUNet(network).eval()(volume), network.eval()(volume))


@pytest.mark.parametrize("shape", [(16, 144), (40, 9)])
def test_muon_evens_out_a_steps_directions(shape):
    left, values, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    uneven = left * np.geomspace(1e-4, 1e-6, len(values)) @ right
    evened = left.T @ _orthogonal(torch.tensor(uneven, dtype=torch.float32)).numpy() @ right.T
    assert np.abs(evened - np.eye(len(values))).max() < 0.35
