import json

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from scipy import ndimage
from skimage.draw import polygon2mask

import vivoseg
from vivoseg.core.errors import InputError
from vivoseg.validation.larvae import simulate_view


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def cut_out(seed):
    """A larva's transmittance, on a clear field."""
    view = simulate_view("wild-type", "sagittal", seed, (64, 320), shadows=0)
    return np.where(view.body, view.image / 205, 1)[ndimage.find_objects(view.body.astype(int))[0]]


@pytest.mark.parametrize(
    ("phenotype", "view", "eyes"),
    [("wild-type", "sagittal", 1), ("ptu", "transversal", 2), ("rx3", "sagittal", 0)],
)
def test_a_phantom_is_measured_as_it_was_drawn(phenotype, view, eyes):
    phantom = vivoseg.make_phantom(kind="larva", phenotype=phenotype, view=view, seed=2)
    result = vivoseg.measure_larvae(phantom.image)
    (larva,) = result.larvae.itertuples()
    assert dice(np.asarray(result.labels) > 0, np.asarray(phantom.mask)) > 0.96
    assert larva.length_um == pytest.approx(phantom.summary["true_length_um"], rel=0.03)
    assert larva.area_um2 == pytest.approx(phantom.summary["true_area_um2"], rel=0.05)
    assert larva.eye_count == eyes == phantom.summary["true_eye_count"]
    assert larva.eye_area_um2 * eyes == pytest.approx(
        (np.asarray(phantom.labels) == 2).sum() * 5.5**2, rel=0.2
    )
    assert phenotype == "ptu" or (larva.eye_distance_um > 0) == bool(eyes)


def test_light_angle_and_scale_leave_the_features_alone():
    image = simulate_view("wild-type", "transversal", 1, shadows=0).image
    plain = vivoseg.measure_larvae(image).larvae.iloc[0]
    shaded = simulate_view("wild-type", "transversal", 1, shadows=0.45).image
    turned = ndimage.rotate(image, 50, order=1)
    for other, scale, turn in ((shaded, 1, 0), (turned, 1, 50), (image[::2, ::2] * np.uint16(9), 0.5, 0)):
        ((_, larva),) = vivoseg.measure_larvae(other).larvae.iterrows()
        assert larva.pigment_head == pytest.approx(plain.pigment_head, rel=0.08)
        assert larva.length_px == pytest.approx(scale * plain.length_px, rel=0.03)
        assert larva.eye_distance_px == pytest.approx(scale * plain.eye_distance_px, rel=0.15)
        assert (larva.angle_deg - plain.angle_deg - turn + 180) % 360 == pytest.approx(180, abs=2)


def test_a_well_with_a_rim_a_bubble_and_larvae_that_touch():
    y, x = np.ogrid[:600, :600]
    well = np.where(np.hypot(y - 300, x - 300) < 295, 200.0, 30)
    well *= np.where(np.abs(np.hypot(y - 450, x - 380) - 25) < 5, 0.2, 1)
    flat, upright = cut_out(1), np.rot90(cut_out(2))
    if flat[:, :20].mean() > flat[:, -20:].mean():
        flat = flat[:, ::-1]
    for larva, top, left in ((flat, 100, 200), (flat, 300, 100), (upright, 200, 90 + flat.shape[1] - 12)):
        well[top : top + larva.shape[0], left : left + larva.shape[1]] *= larva
    assert len(vivoseg.measure_larvae(well).larvae) == 3
    inside = np.broadcast_to(y < 180, well.shape)
    assert vivoseg.measure_larvae(well, roi=inside).larvae.centre_y_px.tolist() == pytest.approx([115], abs=6)
    assert len(vivoseg.measure_larvae(well, single=True).larvae) == 1


def test_curvature_of_an_arc():
    y, x = np.ogrid[:300, :400]
    along = (np.arctan2(x - 200, 330 - y) + np.pi / 4) / (np.pi / 2)
    body = (np.abs(np.hypot(x - 200, 330 - y) - 200) < 3 + 15 * (1 - along)) & (along > 0) & (along < 1)
    larva = vivoseg.measure_larvae(np.where(body, 60, 200).astype(np.uint8)).larvae.iloc[0]
    assert larva.length_px == pytest.approx(100 * np.pi, rel=0.03)
    assert larva.straightness == pytest.approx(2**1.5 / np.pi, abs=0.02)
    assert 60 < larva.curvature_deg < 90
    assert larva.head_x_px < 100


def test_nothing_is_found_where_there_is_nothing():
    noise = np.random.default_rng(0).normal(150, 8, (200, 300))
    view = simulate_view("wild-type", "sagittal", 3)
    capillary = view.image[:, : np.flatnonzero(view.body.any(axis=0))[0] - 2]
    for image in (noise, capillary, np.zeros((50, 50), np.uint8), np.full((40, 900), 7.0), np.ones((3, 3))):
        result = vivoseg.measure_larvae(image)
        assert result.larvae.empty
        assert result.notes == ["No larva was found in image."]
        assert result.overlay.draw().size


def test_what_cannot_be_measured_is_refused():
    with pytest.raises(InputError, match="2 channels"):
        vivoseg.measure_larvae(vivoseg.Image(np.ones((2, 30, 30)), "CYX"))
    with pytest.raises(InputError, match="not square"):
        vivoseg.measure_larvae(vivoseg.Image(np.ones((30, 30)), spacing=(1, 2), unit="um"))


@pytest.mark.parametrize(("angle", "shrink"), [(0, 1), (33, 1), (180, 2)])
def test_the_real_larva_in_a_capillary(shared_data, angle, shrink):
    folder = shared_data / "larva-capillary-vast"
    outline = json.loads((folder / "larva_A02_outlines.json").read_text())["contourDV_net"]
    body = polygon2mask((200, 1024), np.column_stack([outline["y"], outline["x"]])) * np.uint8(255)
    image, truth = (
        np.asarray(picture.rotate(angle, PIL.Image.Resampling.BILINEAR, True).reduce(shrink))
        for picture in (PIL.Image.open(folder / "larva_A02.png"), PIL.Image.fromarray(body))
    )
    result = vivoseg.measure_larvae(vivoseg.Image(image, "YXC"))
    assert dice(np.asarray(result.labels) > 0, truth > 127) >= 0.9
    assert result.larvae.eye_count.tolist() == [2]


def test_a_real_well(shared_data):
    folder, name = shared_data / "larvae-wells-outlines", "zebra_fish0022"
    larvae = vivoseg.measure_larvae(vivoseg.read(folder / "images" / f"{name}.jpg")).larvae
    truth = np.asarray(PIL.Image.open(folder / "masks" / f"{name}.png"))
    hit = truth[larvae.centre_y_px.astype(int), larvae.centre_x_px.astype(int)]
    apart = pd.read_csv(folder / "larvae.csv").query(f"image == '{name}.jpg' and overlap_fraction == 0").id
    assert len(apart) > 5
    assert all(hit.tolist().count(number) == 1 for number in apart)
    assert len(hit) <= truth.max()


def test_an_image_whose_black_is_not_zero_is_refused():
    pixels = simulate_view("wild-type", "sagittal", 1, (64, 320)).image
    with pytest.raises(InputError, match="no light is below 0"):
        vivoseg.measure_larvae(pixels.astype(np.int16) - 128)
