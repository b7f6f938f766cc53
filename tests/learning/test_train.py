import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import vivoseg
from scenes import dice, tubes
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.roi import Roi
from vivoseg.learning.deep.architectures import Design
from vivoseg.learning.deep.cases import cases_of
from vivoseg.learning.deep.fitting import Fitting
from vivoseg.learning.deep.model import load_model
from vivoseg.studies.train_setup import PRESETS

TINY = {"width": 4, "depth": 2}


def labelled(count, shape=(24, 24), **calibration):
    images = [
        vivoseg.Image(tubes(shape, seed=seed), name=f"fish{seed}", **calibration) for seed in range(count)
    ]
    return images, [np.asarray(image) > 1300 for image in images]


def saved(training, folder):
    training.model.save(path := folder / "model.vivoseg")
    return path


@pytest.mark.parametrize("shape", [(24, 24), (8, 12, 12)])
def test_it_learns_and_predicts_unseen_images(shape, tmp_path):
    images, masks = labelled(5, shape)
    training = vivoseg.train(
        images[:4], masks=masks[:4], epochs=10, learning_rate=0.03, centreline_weight=0.2, **TINY
    )
    assert load_model(saved(training, tmp_path)).card.axes == "ZYX"[-len(shape) :]
    assert dice(vivoseg.predict(images[4], model=saved(training, tmp_path)).mask, masks[4]) > 0.85
    assert training.curves.draw().axes


def test_several_classes_keep_their_values(tmp_path):
    labels = [
        np.kron(np.random.default_rng(seed).choice([0, 3, 7], (4, 4)), np.ones((8, 8), np.uint8))
        for seed in range(4)
    ]
    images = [50 + 20 * each for each in labels]
    model = saved(
        vivoseg.train(images[:3], masks=labels[:3], epochs=16, learning_rate=0.03, **TINY), tmp_path
    )
    result = vivoseg.predict(images[3], model=model, probabilities=True)
    assert np.mean(np.asarray(result.mask) == labels[3]) > 0.9
    assert result.probabilities.channel_names == ("class 3", "class 7")


def test_folds_keep_groups_apart_and_a_seed_repeats(tmp_path):
    images, masks = labelled(6)
    options = {
        "masks": masks,
        "samples": pd.DataFrame({"Video": list("aabbcc")}),
        "group": "video",
        "folds": 3,
        "epochs": 1,
    }
    first, second = (vivoseg.train(images, **options, **TINY) for _ in range(2))
    assert first.scores.groupby("fold")["group"].agg(["nunique", "size"]).to_numpy().tolist() == [[1, 2]] * 3
    assert len(load_model(saved(first, tmp_path)).graphs) == 3
    assert saved(first, tmp_path).read_bytes() == saved(second, tmp_path).read_bytes()


def test_fine_tuning_starts_from_the_weights(tmp_path):
    images, masks = labelled(3)
    first = vivoseg.train(images, masks=masks, epochs=8, learning_rate=0.03, **TINY)
    second = vivoseg.train(images, masks=masks, epochs=1, start_from=saved(first, tmp_path))
    assert second.history["training_loss"][0] < 0.7 * first.history["training_loss"][0]


def test_the_shipped_model_is_found_by_its_name():
    images, masks = labelled(1)
    assert vivoseg.predict(images[0], model="vessels").mask.shape == (24, 24)
    with pytest.raises(UsageError, match="keeps the model's network"):
        vivoseg.train(images, masks=masks, start_from="vessels", network="segnet")
    with pytest.raises(InputError, match="no model file"):
        vivoseg.predict(images[0], model="vessel")


def test_training_stops_when_it_no_longer_improves():
    images, masks = labelled(3)
    training = vivoseg.train(
        images, masks=masks, epochs=500, patience=2, learning_rate=1e-9, norm="none", **TINY
    )
    assert len(training.history) == 3


def test_without_a_patience_a_stalled_run_cools_down_before_it_stops(monkeypatch):
    rates, step = [], Fitting._step
    monkeypatch.setattr(Fitting, "_stalled", lambda self, *_: len(self.history) >= 10)
    monkeypatch.setattr(Fitting, "_step", lambda *given: rates.append(given[-1]) or step(*given))
    images, masks = labelled(3)
    assert len(vivoseg.train(images, masks=masks, epochs=100, **TINY).history) == 13
    assert rates[-1] < 0.05 * max(rates)


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_frames_without_outlines_are_ignored(axes):
    mask = np.zeros((20, 8, 8), bool)
    mask[[3, 11], 2:5, 2:5] = True
    cases = cases_of([vivoseg.Image(mask * 1.0, axes)], [vivoseg.Image(mask, axes)], ["a"], "auto")
    assert sum(case.outlined.sum() for case in cases) == 2


def test_slices_beyond_an_object_are_background():
    mask = np.zeros((20, 8, 8), bool)
    mask[5:11, 2:5, 2:5] = True
    assert cases_of([vivoseg.Image(mask * 1.0)], [vivoseg.Image(mask)], ["a"], "auto")[0].outlined.all()


def test_slices_where_the_outlining_stopped_are_ignored():
    whole = np.zeros((20, 8, 8), bool)
    whole[:, 2:5, 2:5] = True
    begun = whole & (np.arange(20) < 6)[:, None, None]
    (case,) = cases_of([vivoseg.Image(whole * 1.0)], [vivoseg.Image(begun)], ["a"], "auto")
    assert case.outlined.sum() == 6


def test_an_outline_without_a_frame_is_not_copied_to_a_whole_video():
    roi = Roi("area", ([(2, 2), (6, 2), (6, 6)],))
    with pytest.raises(InputError, match="ROIs have no frame"):
        vivoseg.train([vivoseg.Image(tubes((5, 16, 16)), "TYX")], masks=[[roi]])


def test_bad_masks_are_all_named_first():
    images, masks = labelled(3)
    with pytest.raises(InputError, match="fish0, fish2 are empty"):
        vivoseg.train(images, masks=[masks[0] & False, masks[1], masks[2] & False])
    with pytest.raises(InputError, match=r"fish0 is 24 x 24.*fish1 is 24 x 24"):
        vivoseg.train(images, masks=[masks[0][1:], masks[1][2:], masks[2]])


def test_killed_training_goes_on(tmp_path, monkeypatch):
    options = {"epochs": 10, "network": "unet-wgan", "width": 2, "depth": 1}
    code = (
        "import vivoseg; from scenes import tubes\n"
        "from vivoseg.learning.deep import fitting\n"
        "fitting._SECONDS_BETWEEN_CHECKPOINTS = 0\n"
        "images = [tubes((16, 16), seed=seed) for seed in range(3)]\n"
        f"vivoseg.train(images, masks=[each > 1300 for each in images], **{options})"
    )
    monkeypatch.setenv("VIVOSEG_HOME", str(tmp_path))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", code], env=environment) as first:
        while not list(tmp_path.glob("checkpoints/*/fold1.pt")) and first.poll() is None:
            time.sleep(0.005)
        first.kill()
    images = [tubes((16, 16), seed=seed) for seed in range(3)]
    resumed, unbroken = (
        vivoseg.train(images, masks=[each > 1300 for each in images], **options) for _ in range(2)
    )
    assert "went on from" in " ".join(resumed.notes)
    assert "went on from" not in " ".join(unbroken.notes)
    np.testing.assert_allclose(resumed.history["training_loss"], unbroken.history["training_loss"], rtol=0.01)
    assert not list(tmp_path.glob("checkpoints/*"))


def test_the_echo_preset_is_the_papers_recipe(tmp_path):
    recipe = PRESETS["echo-paper"].recipe
    fitting = Fitting(torch.nn.Conv2d(1, 1, 1), recipe, tmp_path / "none.pt")
    rates = [fitting._learning_rate(epoch, 0.5) for epoch in (0, 19, 20, 40)]
    assert rates == pytest.approx([1e-3, 1e-3, 0.8e-3, 0.64e-3])
    assert (recipe.loss, recipe.weight_decay, recipe.betas) == ({"dice": 1}, 0, (0.9, 0.999))


def test_a_thin_wall_around_a_large_cavity_is_learnt_on_a_coarse_grid():
    distance = np.hypot(*np.indices((400, 400)) - 200)
    labels = vivoseg.Image(np.select([distance < 90, distance < 120], [1, 2]))
    card = Design().card(cases_of([labels], [labels], ["a"], "auto"))
    assert card.spacing[0] * card.patch[0] > 350


@pytest.mark.parametrize("shape", [(48, 48), (16, 20, 20)])
def test_the_8_bit_copy_gives_the_same_mask_and_yields_to_brighter_images(shape, tmp_path):
    images, masks = labelled(4, shape)
    path = saved(
        vivoseg.train(images, masks=masks, epochs=25, learning_rate=0.01, width=8, depth=2), tmp_path
    )
    assert load_model(path).eight_bit

    def both(pixels):
        return (
            vivoseg.predict(pixels, model=path, probabilities=True, exact=exact) for exact in (False, True)
        )

    quick, exact = both(unseen := tubes(np.add(shape, 13), seed=9))
    assert not np.array_equal(quick.probabilities, exact.probabilities)
    assert dice(quick.mask, exact.mask) > 0.99
    unseen.flat[:6] = 30_000
    np.testing.assert_array_equal(*(found.probabilities for found in both(unseen)))
