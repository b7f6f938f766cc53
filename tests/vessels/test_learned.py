import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vivoseg
from scenes import dice, distance_to_line
from vivoseg.core.errors import InputError, UsageError
from vivoseg.learning.deep.inference import session
from vivoseg.learning.deep.model import load_model
from vivoseg.vessels.learned import SHIPPED


def network(image, **options):
    return np.asarray(vivoseg.segment_vessels(image, method="network", **options).mask)


def band(width, side=256):
    rows, columns = np.indices((side, side))
    inside = np.abs(rows - 0.3 * columns - 0.35 * side) <= width / 2
    return np.random.default_rng(0).poisson(20 + 60 * inside).astype(np.uint16), inside


def test_the_model_is_small():
    assert SHIPPED.stat().st_size <= 4e6


@pytest.mark.parametrize("width", [8, 30, 90])
def test_thin_and_wide_vessels_are_found_in_a_plane(width):
    pixels, inside = band(width)
    assert dice(network(pixels), inside) > 0.85


def test_a_hollow_vessel_is_filled():
    distance = distance_to_line((16, 80, 80), (2, 1, 1), (0, 1, 2))
    pixels = np.random.default_rng(0).poisson(20 + 80 * (np.abs(distance - 7) <= 1.2)).astype(np.uint16)
    found = network(vivoseg.Image(pixels, spacing=(2, 1, 1), unit="um"))
    assert found[distance < 5].mean() > 0.9
    assert found[distance > 12].mean() < 0.01


def test_gain_offset_and_polarity_change_nothing():
    pixels, _ = band(10, 96)
    expected = network(pixels)
    assert dice(network(40 * pixels + 1000), expected) > 0.999
    assert dice(network(255 - pixels, dark=True), expected) > 0.999


def test_the_users_model_replaces_ours(tmp_path):
    pixels, inside = band(10, 96)
    ours = load_model(SHIPPED)
    blind = replace(ours.card, normalisation={"window": [1000, 2000]})
    replace(ours, card=blind).save(path := tmp_path / "own.vivoseg")
    assert not network(pixels, model=path).any()
    assert dice(network(pixels, model="vessels"), inside) > 0.85
    replace(ours, card=replace(ours.card, preparation="lungs")).save(path)
    with pytest.raises(InputError, match="lungs"):
        network(pixels, model=path)


def test_options_of_other_methods_are_refused():
    pixels, _ = band(10, 32)
    with pytest.raises(UsageError, match="uses no model"):
        vivoseg.segment_vessels(pixels, model=SHIPPED)
    with pytest.raises(UsageError, match="no single threshold"):
        network(pixels, threshold_value=3)


def test_the_weights_for_fine_tuning_are_those_of_the_graph():
    torch = pytest.importorskip("torch")
    from vivoseg.learning.deep.networks import build

    model = load_model(SHIPPED)
    rebuilt = build(model.card).eval()
    rebuilt.load_state_dict({name: torch.from_numpy(values) for name, values in model.weights.items()})
    batch = np.tile(band(10, 64)[0].astype(np.float32) / 100, (1, 3, 1, 1))
    expected = session(model.graphs[0], 1).run(None, {"image": batch})[0]
    np.testing.assert_allclose(rebuilt(torch.from_numpy(batch)).detach(), expected, atol=0.1)


def test_the_training_script_makes_a_model_like_ours(tmp_path):
    pytest.importorskip("torch")
    script, path = Path(__file__).parents[2] / "training" / "train_vessel_model.py", tmp_path / "new.vivoseg"
    command = [sys.executable, script, path, "--epochs=1", "--steps=2"]
    subprocess.run(command, check=True, env=os.environ | {"NUMBA_OPT": "0"})
    assert replace(load_model(path).card, data={}) == replace(load_model(SHIPPED).card, data={})


def test_a_black_margin_does_not_make_the_background_vessel():
    made = vivoseg.make_phantom(shape=(200, 250), spacing=(1, 1), diameters=(5, 14))
    pixels, truth = np.array(made.image), np.array(made.mask)
    pixels[:, :60] = truth[:, :60] = 0
    assert dice(vivoseg.segment_vessels(pixels, method="network").mask, truth) > 0.85
