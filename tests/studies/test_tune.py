import numpy as np
import pytest
from scipy import ndimage

import vivoseg
from scenes import dice
from vivoseg.cli.main import main
from vivoseg.core.errors import InputError


def widely_labelled(seed):
    phantom = vivoseg.make_phantom(shape=(160, 160), spacing=(1, 1), diameters=(5, 12), blur=2, seed=seed)
    return phantom.image, ndimage.binary_dilation(np.asarray(phantom.mask), iterations=2)


def test_tuned_settings_carry_over_to_an_unseen_image(tmp_path):
    (crop, labels), (unseen, truth) = widely_labelled(1), widely_labelled(2)
    tuning = vivoseg.tune(crop, reference=labels)
    assert set(tuning.trials["method"]) == {"auto", "sato", "general"}
    assert tuning.summary["tuned_dice"] == pytest.approx(dice(tuning.mask, labels))
    tuning.parameters.save(tmp_path / "tuned.json")
    vivoseg.write(unseen, tmp_path / "fish.tif")
    command = [
        "segment-vessels",
        tmp_path / "fish.tif",
        "--params",
        tmp_path / "tuned.json",
        "-o",
        tmp_path / "out",
    ]
    assert main(list(map(str, command))) == 0
    default = dice(vivoseg.segment_vessels(unseen).mask, truth)
    assert dice(vivoseg.read(tmp_path / "out/fish_mask.tif"), truth) > default + 0.03


def test_empty_labels_are_refused():
    with pytest.raises(InputError, match="marks no vessel"):
        vivoseg.tune(np.eye(30), reference=np.zeros((30, 30), bool))


@pytest.mark.parametrize("shape", [(90, 100), (14, 48, 50)])
def test_trials_that_share_steps_score_as_fresh_runs(shape):
    made = vivoseg.make_phantom(shape=shape, spacing=1, diameters=(6, 14), profile="hollow", seed=3)
    for _, trial in vivoseg.tune(made.image, reference=made.mask).trials[::5].iterrows():
        fresh = vivoseg.segment_vessels(made.image, **trial.drop("dice").dropna())
        assert dice(fresh.mask, made.mask) == pytest.approx(trial["dice"])
