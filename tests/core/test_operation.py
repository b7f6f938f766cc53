import numpy as np
import pytest

import vivoseg
from scenes import tubes
from vivoseg.core.catalog import catalog
from vivoseg.core.errors import Cancelled, InputError, UsageError
from vivoseg.core.lazy import Computed
from vivoseg.core.progress import watched


@pytest.mark.parametrize("entry", catalog().values(), ids=catalog())
def test_the_catalog_matches_the_declarations(entry):
    operation = entry.load()
    assert (operation.name, operation.group, operation.summary) == (entry.name, entry.group, entry.summary)
    assert all(parameter.help for parameter in operation.options.values())
    assert getattr(vivoseg, entry.name.replace("-", "_")) is operation


def test_time_is_never_taken_for_depth():
    frames = np.stack([tubes((40, 40), seed=seed) for seed in range(3)])
    result = vivoseg.segment_vessels(vivoseg.Image(frames, "TYX", frame_interval=0.5))
    singles = [vivoseg.segment_vessels(frame) for frame in frames]
    assert (result.mask.axes, result.mask.frame_interval) == ("TYX", 0.5)
    np.testing.assert_array_equal(result.mask, [np.asarray(single.mask) for single in singles])
    assert result.timepoints[2] == {"frame": 3} | singles[2].summary


def test_channels_are_counted_from_one():
    channels = np.stack([tubes((5, 30, 30), seed=seed) for seed in range(2)], axis=-1)
    image = vivoseg.Image(channels, "ZYXC", channel_names=["GFP", "mCherry"])
    np.testing.assert_array_equal(vivoseg.tubeness(image, channel=2), vivoseg.tubeness(channels[..., 1]))
    with pytest.raises(InputError, match=r"2 channels \(GFP, mCherry\)"):
        vivoseg.tubeness(image)
    with pytest.raises(InputError, match="no channel 3"):
        vivoseg.tubeness(image, channel=3)


def test_spacing_follows_its_axes():
    image = vivoseg.Image(np.zeros((2, 3, 4)), "XYZ", (0.1, 0.2, 3), "µm")
    assert (image.axes, image.shape, image.spacing, image.unit) == ("ZYX", (4, 3, 2), (3, 0.2, 0.1), "um")


def test_typed_text_is_converted():
    options = vivoseg.segment_vessels.checked_options(
        {"sigma": "1, 2.5", "dark": "Yes", "method": "SATO", "min_size": ""}
    )
    assert [options[name] for name in ("sigma", "dark", "method", "min_size")] == [
        (1, 2.5),
        True,
        "sato",
        None,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": "abc"}, "a number"),
        ({"min_size": 1.5}, "whole"),
        ({"method": "x"}, "one of"),
        ({"sgima": 1}, "no option"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        vivoseg.segment_vessels(np.zeros((9, 9)), **options)


def test_a_reference_must_have_the_masks_shape():
    with pytest.raises(InputError, match="is 5 x 5"):
        vivoseg.compare_masks(np.ones((2, 5, 5), bool), reference=np.ones((5, 5), bool))


def test_progress_is_reported_and_work_can_be_cancelled():
    seen = []
    with (
        vivoseg.limited(block_voxels=900),
        watched(lambda *step: seen.append(step), lambda: len(seen) > 3),
        pytest.raises(Cancelled),
    ):
        vivoseg.tubeness(tubes((20, 30, 30)))
    assert seen[:2] == [("Tubeness", 0, 20), ("Tubeness", 1, 20)]


@pytest.mark.parametrize("name", ["refine_mask", "measure_vessels", "niche_distances", "analyze_niche"])
def test_a_job_that_cannot_fit_is_refused_unread(name):
    vast = vivoseg.Image(Computed((10**5,) * 3, np.uint8, lambda *_: pytest.fail("It was read.")))
    with pytest.raises(InputError, match=r"needs [\d,.]+ GB"):
        getattr(vivoseg, name)(vast)
