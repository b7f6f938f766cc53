import io

import numpy as np
import pytest
from scipy import ndimage

import vivoseg
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.resources import limited
from vivoseg.validation.marrow import CHANNELS, simulate_marrow
from vivoseg.validation.marrow_scores import cell_counts, matches


@pytest.fixture(scope="module")
def marrow():
    return simulate_marrow((36, 160, 160), seed=7, cells=24, debris=8)


@pytest.fixture(scope="module")
def dye(marrow):
    return np.asarray(marrow.image)[0, :14, :96]


def labels_of(image, **options):
    return np.asarray(vivoseg.lh_seg(image, **options).labels)


def balls(shape, *placed, noise=3):
    """Each is a centre, a radius and a brightness."""
    values = np.random.default_rng(0).normal(20, noise, shape)
    for centre, radius, brightness in placed:
        inside = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) <= radius
        values[inside & (values < 35)] += brightness
    return values.round().clip(0, 255).astype(np.uint8)


def test_finds_the_deep_cells_that_global_otsu_misses(marrow):
    image = marrow.image.take("C", 0)
    found = labels_of(image)
    otsu, _ = ndimage.label(np.asarray(vivoseg.threshold(ndimage.gaussian_filter(image, (0, 0.7, 0.7)))))
    assert cell_counts(marrow, found).tolist() == [24, 0, 0]
    assert cell_counts(marrow, otsu, 2 / 3)[0] < 0.5 * cell_counts(marrow, found, 2 / 3)[0]


def test_a_stack_taken_from_the_bottom_up_gives_the_same_cells(marrow):
    found = labels_of(np.asarray(marrow.image)[0, ::-1])[::-1]
    assert cell_counts(marrow, found).tolist() == [24, 0, 0]


@pytest.mark.parametrize("name", CHANNELS[1:])
def test_distances_to_a_segmented_component_are_within_a_voxel(marrow, name):
    cells = labels_of(marrow.image, channel=1)
    part = labels_of(marrow.image, channel=CHANNELS.index(name) + 1, preset=name, automatic=True)
    is_cell = marrow.objects["class"] != "debris"
    partners = matches(np.asarray(marrow.labels), cells)[is_cell]
    measured = ndimage.minimum(ndimage.distance_transform_edt(part == 0, (2, 1, 1)), cells, partners)
    np.testing.assert_allclose(measured, marrow.objects[f"{name}_edge_um"][is_cell], atol=2.001)


@pytest.mark.parametrize("preset", ["none", "hsc", "bone"])
def test_the_bit_depth_does_not_change_the_objects(dye, preset):
    expected = labels_of(dye, preset=preset)
    assert expected.max() > 1
    for factor in (1, 16, 4095 / 255, 256, 257):
        np.testing.assert_array_equal(
            labels_of(np.uint16(np.rint(dye * float(factor))), preset=preset), expected
        )
    for saved in (np.float32(dye), np.float32(dye / 255), np.int32(dye) - 100):
        np.testing.assert_array_equal(labels_of(saved, preset=preset), expected)
    np.testing.assert_array_equal(labels_of(np.uint16(dye) * 4, preset=preset, bit_depth=10), expected)


@pytest.mark.parametrize("preset", ["none", "hsc"])
def test_true_12_bit_data_gives_the_same_objects_at_16_bits(dye, preset):
    fine = np.uint16(dye) * 16 + np.random.default_rng(0).integers(0, 16, dye.shape, np.uint16)
    found = labels_of(fine, preset=preset)
    np.testing.assert_array_equal(labels_of(fine * 16, preset=preset), found)
    assert matches(labels_of(dye, preset=preset), found).all()


def test_a_guessed_bit_depth_is_reported_and_a_wrong_one_refused(dye):
    wide = np.uint16(dye) * 16
    assert "12-bit" in vivoseg.lh_seg(wide, preset="hsc").notes[0]
    assert not vivoseg.lh_seg(wide, preset="hsc", bit_depth=12).notes
    stated = vivoseg.lh_seg(vivoseg.Image(wide, bit_depth=14), preset="hsc")
    assert stated.chosen["bit_depth"] == 14
    assert "very dark" in vivoseg.lh_seg(vivoseg.Image(wide, bit_depth=16), preset="hsc").notes[0]
    with pytest.raises(InputError, match="bit depth of 8"):
        vivoseg.lh_seg(wide, bit_depth=8)


@pytest.mark.parametrize("distance", [0, 6])
def test_mdn_follows_its_definition_and_the_threshold_cuts_it(distance):
    plane = balls((40, 48), ((20, 20), 9, 120))
    result = vivoseg.lh_seg(plane, threshold=15, distance=distance, min_size=0, segments=True, mdn=True)
    segments, mdn = np.asarray(result.segments), np.asarray(result.mdn)
    smooth = ndimage.convolve(plane / 16, np.outer([1, 2, 1], [1, 2, 1]), mode="nearest")
    means = ndimage.mean(smooth, segments, segments)
    for number in range(1, segments.max() + 1):
        own = segments == number
        if distance:
            weights = np.isin(segments, segments[ndimage.distance_transform_edt(~own) <= distance])
        else:
            weights = ndimage.convolve(own * 1, [[0, 1, 0], [1, 0, 1], [0, 1, 0]], mode="constant")
        np.testing.assert_allclose(
            mdn[own], means[own][0] - np.average(means, weights=weights * ~own), atol=1e-3
        )
    np.testing.assert_array_equal(np.asarray(result.labels) > 0, mdn >= 15)


def test_the_result_does_not_depend_on_blocks_or_threads(dye):
    with limited(threads=1, block_voxels=3 * dye[0].size, in_memory_bytes=1000):
        streamed = labels_of(vivoseg.Image(vivoseg.core.lazy.mapped(np.copy, np.uint8, dye)))
    np.testing.assert_array_equal(streamed, labels_of(dye))


@pytest.mark.parametrize("kind", ["black", "saturated", "noise", "one pixel", "one row"])
def test_nothing_is_found_where_there_is_nothing(kind):
    pixels = {
        "black": np.zeros((3, 40, 40), np.uint16),
        "saturated": np.full((3, 40, 40), 255, np.uint8),
        "noise": balls((8, 128, 128)),
        "one pixel": np.ones((1, 1), np.float32),
        "one row": balls((1, 50)),
    }[kind]
    result = vivoseg.lh_seg(pixels, split=True)
    assert result.objects.empty
    assert result.notes == ["No objects were found."]


def test_a_single_cell_among_hot_pixels():
    stack = np.uint16(balls((24, 128, 128), ((12, 60, 70), 4, 40)))
    stack[:, 10, 10] = 60000
    objects = vivoseg.lh_seg(stack).objects
    cell = objects[objects["centre_x_px"] > 20]
    assert cell["voxels"].tolist() == [pytest.approx(257, rel=0.2)]


def test_a_faint_cell_beside_bright_ones_gets_its_true_size():
    placed = [((8, 20, 20), 6, 220), ((8, 20, 70), 6, 220), ((8, 70, 45), 6, 55)]
    sizes = vivoseg.lh_seg(balls((17, 96, 96), *placed)).objects["voxels"]
    assert sizes.tolist() == [pytest.approx(925, rel=0.15)] * 3


@pytest.mark.parametrize("depth", [(), (10,)])
def test_splitting_parts_touching_cells_and_leaves_single_ones(depth):
    centres = [(*depth, *centre) for centre in ((20, 20), (20, 33), (50, 30))]
    pixels = balls((*(2 * z for z in depth), 70, 60), *((centre, 7.5, 100) for centre in centres))
    whole, parted = labels_of(pixels), labels_of(pixels, split=True)
    assert (whole.max(), parted.max()) == (2, 3)
    assert len({parted[centre] for centre in centres}) == 3
    np.testing.assert_array_equal(whole > 0, parted > 0)


def test_splitting_keeps_a_protrusion_with_its_cell(marrow):
    assert cell_counts(marrow, labels_of(marrow.image, channel=1, split=True)).tolist() == [24, 0, 0]


def test_a_region_has_its_own_threshold():
    plane = balls((80, 160), ((40, 30), 12, 230), ((40, 120), 8, 14), noise=1)
    right = np.indices(plane.shape)[1] >= 80
    assert not labels_of(plane)[40, 120]
    found = labels_of(plane, roi=right)
    assert found[40, 120] == found.max() == 1
    with pytest.raises(InputError, match="covers no pixel"):
        vivoseg.lh_seg(plane, roi=right & False)


def test_holes_are_filled_on_request():
    ring = balls((60, 60), ((30, 30), 12, 150))
    ring[27:33, 27:33] = 20
    assert [labels_of(ring, fill_holes=fill)[30, 30] for fill in (False, True)] == [0, 1]


def test_a_threshold_cannot_be_both_given_and_found(dye):
    with pytest.raises(UsageError, match="not both"):
        vivoseg.lh_seg(dye, threshold=5, automatic=True)


def test_each_preview_panel_is_what_lh_seg_gives(dye):
    preview = vivoseg.preview_lh_seg(dye, scales=[4], thresholds=[10, 70], distances=[0])
    expected = [{"scale": 4}, {"threshold": 10}, {"threshold": 70}, {"distance": 0}]
    for trial, options in zip(preview.trials.to_dict("records"), expected, strict=True):
        summary = vivoseg.lh_seg(dye, **options).summary
        assert all(trial[key] == summary[key] for key in ("objects", "foreground_fraction"))
    x, y, z = preview.chosen["at"]
    assert labels_of(dye)[z - 1, y, x]
    assert [len(axes.images) for axes in preview.grid.draw().axes] == [3, 3, 0, 3, 3, 3, 3, 3, 0]


def test_the_preview_of_an_empty_plane_is_drawn_and_a_position_outside_refused():
    plane = vivoseg.Image(np.zeros((30, 40), np.uint8), name="$_$")
    vivoseg.preview_lh_seg(plane, preset="bone").grid.save(saved := io.BytesIO())
    assert saved.getvalue().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="outside"):
        vivoseg.preview_lh_seg(plane, at=[40, 3])


def test_real_nuclei(shared_data):
    found = labels_of(vivoseg.read(shared_data / "nuclei-3d/nuclei.tif")) > 0
    truth = np.asarray(vivoseg.read(shared_data / "nuclei-3d/nuclei_label.tif")) > 0
    assert 2 * np.sum(found & truth) / (found.sum() + truth.sum()) >= 0.85


def test_real_two_photon_cells(shared_data):
    folder = shared_data / "cellfinder-2photon-2ch"
    found = labels_of(vivoseg.read(folder / "stack.tif"), channel=1) > 0
    centres = np.loadtxt(folder / "cells_zyx.csv", int, delimiter=",", skiprows=1)
    assert found[tuple(centres.T)].sum() >= 26
    assert found.mean() < 0.05
