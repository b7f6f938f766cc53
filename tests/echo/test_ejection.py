import functools
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pandas as pd
import pydicom
import pytest
from scipy import ndimage

import vivoseg
from vivoseg import Image, ejection_fraction
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.roi import Roi
from vivoseg.echo.beats import find_beats
from vivoseg.echo.shapes import outline_of
from vivoseg.io.movies import write_movie
from vivoseg.io.roi_shapes import oval
from vivoseg.validation.ventricle import Heart, beating

HEART = Heart(ef_percent=55, rate_bpm=120, fps=60, phase=0.7)


@functools.cache
def exact(frames=100, **changes):
    return beating(replace(HEART, **changes), (frames, 110, 110), (0.02, 0.02), None)


@functools.cache
def speckled(frames):
    return beating(replace(HEART, fps=40, phase=0.8), (frames, 80, 80), (0.03, 0.03))


def of_masks(masks, **options):
    return ejection_fraction(np.asarray(masks).astype(np.uint8), masks=masks, **options)


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def drawn(mask, **place):
    return [Roi("area", (outline_of(np.asarray(mask))[0],), **place)]


@pytest.mark.parametrize(
    ("angle", "spacing", "options"),
    [
        (0, (0.01, 0.01), {}),
        (105, (0.0234, 0.0234), {}),
        (37, (0.008, 0.016), {}),
        (115, (0.016, 0.008), {"long_axis": "longest-chord"}),
        (70, (0.008, 0.016), {"volume": "discs"}),
    ],
)
def test_exact_masks_of_an_ellipsoid(angle, spacing, options):
    heart = replace(HEART, angle=angle, rate_bpm=131)
    phantom = beating(heart, (75, *(round(1.7 / step) for step in spacing)), spacing, None)
    found = ejection_fraction(phantom.image, masks=phantom.mask, **options).summary
    edv = phantom.summary["true_edv_mm3"]
    assert found["ef_percent"] == pytest.approx(55, abs=0.5)
    assert found["heart_rate_bpm"] == pytest.approx(131, rel=0.01)
    assert found["edv_mm3"] == pytest.approx(edv, rel=0.01)
    assert found["cardiac_output_ul_per_min"] == pytest.approx(0.55 * edv * 131, rel=0.02)
    assert found["fractional_shortening_percent"] == pytest.approx(100 * (1 - 0.45**0.4), abs=1)
    assert found["fractional_area_change_percent"] == pytest.approx(100 * (1 - 0.45**0.6), abs=0.5)
    assert found["frames_repaired"] == found["frames_rejected"] == 0


@pytest.mark.parametrize("angle", [0, 50, 180, 290])
def test_the_long_axis_starts_in_the_middle_of_the_base(angle):
    y, x = np.indices((260, 260)) - 130
    turn = np.radians(angle)
    along, across = x * np.cos(turn) + y * np.sin(turn) + 50, y * np.cos(turn) - x * np.sin(turn)
    bullets = np.array([(along > 0) & (np.hypot(along / 120, across / half) < 1) for half in (50, 35)])
    assert of_masks(bullets).frames["long_axis_px"].tolist() == pytest.approx([120, 120], abs=1.5)
    assert of_masks(bullets, long_axis="longest-chord").frames["long_axis_px"][0] > 126


@pytest.mark.parametrize(("rate", "fps"), [(30, 200), (70, 25), (90, 9.6), (600, 123), (600, 1000)])
@pytest.mark.parametrize("irregularity", [0, 0.3])
def test_beats_at_any_rate(rate, fps, irregularity):
    random = np.random.default_rng(1)
    heart = Heart(50, rate, fps=fps, irregularity=irregularity, phase=0.6)
    volume = heart.volumes(int(12 * fps * 60 / rate), random)
    expected = np.count_nonzero((volume[:-1] > 0.75) & (volume[1:] <= 0.75))
    beats = find_beats(volume + random.normal(0, 0.015, len(volume)), fps, False).beats
    assert expected - 1 <= len(beats) <= expected
    measured = 60 * fps / np.nanmean([beat.interval for beat in beats])
    assert measured == pytest.approx(rate, rel=0.1 if irregularity else 0.01)


def test_a_contraction_cut_short_by_the_video_is_left_out():
    found = of_masks(np.asarray(exact(phase=0.2, frames=62).mask))
    assert found.beats["ef_percent"].tolist() == pytest.approx([55], abs=1)


def test_one_contraction_or_one_pair_gives_no_rate():
    masks = np.asarray(exact(phase=0).mask)
    video, sparse = masks.astype(np.uint8), np.zeros_like(masks)
    sparse[[30, 41]] = masks[[30, 41]]
    rois = drawn(masks[30], slice=30) + drawn(masks[41], slice=41)
    results = [of_masks(masks[:12], fps=60), of_masks(masks[[11, 0]], fps=60)]
    results += [ejection_fraction(video, masks=given, fps=60) for given in (sparse, masks[[0, 11]], rois)]
    for found in results:
        assert found.summary["ef_percent"] == pytest.approx(55, abs=1)
        assert found.summary.get("heart_rate_bpm") is None


def test_extremes_of_several_beats():
    masks = np.array(exact(phase=0).mask)
    masks[np.setdiff1d(range(100), [0, 11, 30, 41, 90, 99])] = False
    assert of_masks(masks).beats["ed_frame"].tolist() == [1, 31, 91]


def test_a_corrected_roi_is_not_overruled():
    masks = np.asarray(exact().mask)[:40]
    rois = of_masks(masks).outlines
    rois[9] = drawn(ndimage.binary_dilation(masks[9], iterations=4), stack_position=9)[0]
    found = ejection_fraction(masks.astype(np.uint8), masks=rois)
    assert found.frames["area_px2"][9] > 1.15 * masks[9].sum()


def test_only_what_the_calibration_allows():
    phantom = exact()
    movie = Image(np.asarray(phantom.image), "TYX", frame_interval=0.1, playback=True)
    found = ejection_fraction(movie, masks=phantom.mask)
    assert "edv_px3" in found.summary and "heart_rate_bpm" not in found.summary
    assert "time_s" not in found.frames and "playback" in found.notes[0]
    timed = ejection_fraction(movie, masks=phantom.mask, fps=60).summary
    assert timed["heart_rate_bpm"] == pytest.approx(120, rel=0.01)
    assert not any("output" in name for name in timed)


def test_faulty_frames_are_repaired_or_rejected():
    masks = np.array(exact(frames=160).mask)
    masks[:, 2:6, 2:20] = True
    masks[:, 52:56, 52:56] = False
    masks[5, 55, :] = True
    masks[[9, 39, 40]] = ndimage.binary_dilation(masks[[9, 39, 40]], np.ones((1, 9, 9)))
    masks[20] = np.roll(masks[20], 14, axis=0)
    masks[64:76] = ndimage.binary_dilation(masks[64:76], np.ones((1, 13, 13)))
    found = of_masks(masks, fps=60)
    assert found.frames["status"][[9, 20, 39, 40, 70]].tolist() == ["repaired"] * 4 + ["rejected"]
    assert found.beats["ef_percent"].to_numpy() == pytest.approx(55, abs=2)
    assert found.summary["heart_rate_bpm"] == pytest.approx(120, rel=0.01)


def untrustworthy():
    random, masks = np.random.default_rng(0), np.asarray(exact().mask)
    yield "No contraction", masks[[0] * 40]
    yield "flickers", masks[random.integers(9, 15, 80)]
    yield "cannot be trusted", random.random((20, 60, 60)) < 0.3
    yield "cannot be trusted", np.ones((20, 60, 60), bool)
    yield "two frames", np.zeros((20, 60, 60), bool)
    yield "No whole contraction", masks[22:34]


@pytest.mark.parametrize("case", range(6))
def test_a_reason_and_no_number(case, tmp_path):
    words, masks = list(untrustworthy())[case]
    found = of_masks(masks, fps=60)
    assert words in found.summary["reason"] and found.notes[0] == found.summary["reason"]
    assert found.summary["ef_percent"] is found.summary["heart_rate_bpm"] is None
    assert found.curve.draw().axes[0].get_title() == found.summary["reason"]


def test_tracking_does_not_drift_and_its_outlines_measure_the_same_again():
    phantom = speckled(203)
    truth = np.asarray(phantom.mask)
    found = ejection_fraction(phantom.image, outline=drawn(truth[24], frame=24))
    assert found.beats["ef_percent"].to_numpy() == pytest.approx([55] * 10, abs=5)
    assert dice(found.mask.volume[180:200], truth[180:200]) > 0.96
    again = ejection_fraction(phantom.image, masks=found.outlines)
    assert again.summary["ef_percent"] == pytest.approx(found.summary["ef_percent"], abs=1)


def test_tracking_an_edge_without_any_speckle():
    phantom = exact(frames=30)
    found = ejection_fraction(phantom.image, outline=drawn(phantom.mask.volume[0]))
    assert found.summary["ef_percent"] == pytest.approx(55, abs=3)


def test_text_and_an_ecg_trace_do_not_disturb_tracking():
    phantom = speckled(32)
    outline, rgb = drawn(phantom.mask.volume[0]), np.repeat(np.asarray(phantom.image)[:, None], 3, axis=1)
    rgb[..., 20:28, 10:70:4] = 255
    for t, frame in enumerate(rgb):
        frame[:, (56 + 4 * np.sin(np.arange(80) / 4 + t)).astype(int), np.arange(80)] = [[0], [255], [0]]
    plain = ejection_fraction(phantom.image, outline=outline).summary["ef_percent"]
    assert ejection_fraction(Image(rgb, "TCYX"), outline=outline).summary["ef_percent"] == pytest.approx(
        plain, abs=3
    )


def test_a_still_heart_is_not_tracked_into_a_beat():
    phantom = beating(Heart(ef_percent=0), (40, 80, 80), (0.03, 0.03))
    found = ejection_fraction(phantom.image, outline=drawn(phantom.mask.volume[0])).summary
    assert found["ef_percent"] is None and "No contraction" in found["reason"]


def test_a_trained_model_also_in_a_wider_view(tmp_path):
    pytest.importorskip("torch")
    phantom = speckled(32)
    trained = vivoseg.train(
        phantom.image, masks=phantom.mask, epochs=25, width=4, depth=2, patch=48, learning_rate=0.02
    )
    trained.model.save(model := tmp_path / "heart.vivoseg")
    wide = beating(replace(HEART, fps=20, angle=60), (28, 200, 160), (0.03, 0.03), seed=5)
    found = ejection_fraction(wide.image, model=model)
    assert dice(np.asarray(found.mask), np.asarray(wide.mask)) > 0.93
    assert found.summary["ef_percent"] == pytest.approx(55, abs=5)


def test_models_are_averaged_if_they_share_a_grid(tmp_path):
    torch = pytest.importorskip("torch")
    from vivoseg.learning.deep.export import exported
    from vivoseg.learning.deep.model import Card, Model

    def threshold_model(level, step=1):
        card = Card("YX", [step, step], "px", {"window": [0, 1]}, [1], [16, 16], [4, 4])
        network = torch.nn.Conv2d(1, 1, 1)
        torch.nn.init.constant_(network.weight, 1)
        torch.nn.init.constant_(network.bias, -level)
        Model(card, (exported(network, card),)).save(path := tmp_path / f"{level}-{step}.vivoseg")
        return path

    def areas(*models):
        return ejection_fraction(video, model=models).frames.filter(like="area").to_numpy()

    mask = np.asarray(exact().mask, np.float32)[:20]
    video = vivoseg.Image(ndimage.gaussian_filter(mask, (0, 3, 3)), "TYX")
    low, middle, high = map(threshold_model, (0.25, 0.5, 0.75))
    np.testing.assert_allclose(areas(low, high), areas(middle), rtol=1e-4)
    assert (areas(low) > 1.1 * areas(middle)).all()
    with pytest.raises(InputError, match="cannot be averaged"):
        areas(low, threshold_model(0.5, step=2))


def test_wrong_use():
    video, roi = exact().image, Roi("area", (oval(30, 30, 80, 80),))
    with pytest.raises(UsageError, match="where the ventricle is"):
        ejection_fraction(video)
    with pytest.raises(InputError, match="one ROI, not 2"):
        ejection_fraction(video, outline=[roi, roi])
    with pytest.raises(InputError, match="frame 101"):
        ejection_fraction(video, outline=roi, drawn_on=101)
    with pytest.raises(InputError, match="a mask for each frame"):
        ejection_fraction(video, masks=np.asarray(exact().mask)[:7])
    with pytest.raises(InputError, match="give it as outline"):
        ejection_fraction(video, masks=roi)


def test_a_movie_from_the_command_line(tmp_path):
    phantom = exact()
    write_movie(np.repeat(np.asarray(phantom.image)[..., None], 3, axis=-1), tmp_path / "fish.mp4", 10)
    vivoseg.write(phantom.mask, tmp_path / "fish_mask.tif")
    options = ["fish.mp4", "--masks=fish_mask.tif", "--fps=60", "--voxel-size=0.02", "--unit=mm", "-o", "out"]
    subprocess.run([sys.executable, "-m", "vivoseg", "ejection-fraction", *options], cwd=tmp_path, check=True)
    summary = pd.read_csv(tmp_path / "out/summary.csv").iloc[0]
    assert summary["heart_rate_bpm"] == pytest.approx(120, rel=0.01)
    assert summary["edv_mm3"] == pytest.approx(phantom.summary["true_edv_mm3"], rel=0.02)
    assert len(pd.read_csv(tmp_path / "out/fish_frames.csv")) == 100
    assert vivoseg.read(tmp_path / "out/fish_video.mp4").shape[:2] == (100, 3)


def test_an_avi_gives_no_rate_unless_it_is_told_one(tmp_path):
    phantom = exact()
    with av.open(tmp_path / "fish.avi", "w") as file:
        stream = file.add_stream("mjpeg", 25, width=110, height=110, pix_fmt="yuvj420p")
        for frame in np.asarray(phantom.image):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
    video, outline = vivoseg.read(tmp_path / "fish.avi"), drawn(phantom.mask.volume[0])
    assert ejection_fraction(video, outline=outline).summary.get("heart_rate_bpm") is None
    summary = ejection_fraction(video, outline=outline, fps=60).summary
    assert summary["ef_percent"] == pytest.approx(55, abs=4)
    assert summary["heart_rate_bpm"] == pytest.approx(120, rel=0.01)


def test_a_cine_dicom_brings_its_rate_and_pixel_size(tmp_path):
    phantom, scan, region = exact(), pydicom.Dataset(), pydicom.Dataset()
    region.update({"RegionSpatialFormat": 1, "PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3})
    region.PhysicalDeltaX = region.PhysicalDeltaY = 0.002
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxX1 = region.RegionLocationMaxY1 = 109
    scan.set_pixel_data(np.asarray(phantom.image), "MONOCHROME2", 8)
    scan.SOPClassUID, scan.Modality = pydicom.uid.UltrasoundMultiFrameImageStorage, "US"
    scan.FrameTime, scan.SequenceOfUltrasoundRegions = "16.6667", [region]
    scan.save_as(tmp_path / "fish.dcm", enforce_file_format=True)
    summary = ejection_fraction(vivoseg.read(tmp_path / "fish.dcm"), masks=phantom.mask).summary
    assert summary["heart_rate_bpm"] == pytest.approx(120, rel=0.01)
    assert summary["edv_mm3"] == pytest.approx(phantom.summary["true_edv_mm3"], rel=0.02)


@pytest.mark.parametrize("view", ["4CH", "2CH"])
def test_tracking_a_human_heart(view, shared_data):
    video, labels = (
        vivoseg.read(shared_data / f"camus-sequence/patient0001_{view}_half_sequence{end}.nii.gz")
        for end in ("", "_gt")
    )
    truth = np.asarray(labels) == 1
    found = ejection_fraction(video, outline=drawn(truth[0]))
    assert dice(found.mask.volume[len(truth) - 1], truth[-1]) >= 0.88
    expected = ejection_fraction(video, masks=labels, label=1).summary["ef_percent"]
    assert found.summary["ef_percent"] == pytest.approx(expected, abs=7)


def test_the_rate_of_a_fluorescent_zebrafish_heart(shared_data):
    video = vivoseg.read(shared_data / "zebrafish-heart-pyheart4fish/fish_1.gif")
    found = ejection_fraction(video, outline=Roi("area", (oval(290, 130, 372, 207),)), fps=9.6)
    source = pd.read_csv(shared_data / "zebrafish-heart-pyheart4fish/fish_1_areas.csv")["ventricle_area_um2"]
    falls = np.flatnonzero(np.diff((source > source.mean()).astype(int)) < 0)
    assert found.summary["heart_rate_bpm"] / 60 == pytest.approx(9.6 / np.diff(falls).mean(), rel=0.01)
