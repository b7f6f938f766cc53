import numpy as np
import pytest
from scipy import ndimage

import vivoseg
from shapes import KNOWN, drawn, length_of, star, turned
from vivoseg.core.errors import InputError
from vivoseg.core.resources import limited
from vivoseg.core.roi import Roi

GRIDS = [((1, 1), 3), ((0.5, 0.8), 6), ((1, 1, 1), 2), ((1, 1, 1), 4), ((0.7, 0.33, 0.33), 1.5)]


def measured(mask, spacing=None, **options):
    return vivoseg.measure_vessels(vivoseg.Image(mask, spacing=spacing, unit="um"), **options)


def counts(result):
    return tuple(result.summary[name] for name in ("branch_points", "end_points", "loops"))


def known(name, scale, seed=0, dimensions=3):
    return turned([line * scale for line in KNOWN[name][0]], seed, dimensions)


def assert_within_target(name, scale, seed, spacing, radius):
    lines = known(name, scale, seed, len(spacing))
    result = measured(drawn(lines, radius, spacing), spacing)
    assert counts(result) == KNOWN[name][1]
    assert result.summary["total_length_um"] == pytest.approx(length_of(lines), rel=0.03)
    assert result.summary["mean_diameter_um"] == pytest.approx(2 * radius, rel=0.05)


def box(left, top, right, bottom, name=""):
    return Roi("area", ([(left, top), (right, top), (right, bottom), (left, bottom)],), name)


def two_bars():
    """Down the image, 5 and 9 pixels wide."""
    mask = np.zeros((100, 80), bool)
    mask[:, 18:23] = mask[:, 56:65] = True
    return mask


@pytest.mark.parametrize(("spacing", "radius"), GRIDS)
@pytest.mark.parametrize("name", KNOWN)
def test_known_shapes_at_any_angle(name, spacing, radius):
    for seed in (10, 11):
        assert_within_target(name, 14 * radius, seed, spacing, radius)


@pytest.mark.parametrize(
    ("name", "scale", "seed", "spacing", "radius"),
    [
        pytest.param("T", 40, 108, (1, 1), 2, id="pixel corners in step with the sections"),
        pytest.param("narrow Y", 40, 107, (1, 1), 2, id="round ends that look flat"),
        pytest.param("narrow Y", 22.5, 100, (0.7, 0.33, 0.33), 1.5, id="arms that graze"),
        pytest.param("narrow Y", 60, 361, (5, 1, 1), 4, id="arms that graze, in a loop of two"),
        pytest.param("narrow Y", 60, 109, (5, 1, 1), 4, id="a fork far from its junction"),
        pytest.param("slanted cross", 60, 104, (5, 1, 1), 4, id="a crossing that forks twice"),
        pytest.param("slanted cross", 60, 226, (5, 1, 1), 4, id="a skeleton that hops between slices"),
        pytest.param("slanted cross", 60, 2005, (5, 1, 1), 4, id="a loop inside a crossing"),
        pytest.param("T", 75, 1018, (3, 1, 1), 5, id="a skeleton that curls at its end"),
        pytest.param("tube", 60, 197, (5, 1, 1), 4, id="a level vessel"),
        pytest.param("wave", 60, 134, (5, 1, 1), 4, id="an end beyond a bend"),
    ],
)
def test_awkward_angles(name, scale, seed, spacing, radius):
    assert_within_target(name, scale, seed, spacing, radius)


def test_a_diagonal_vessel_gets_the_middle_of_the_widths_that_share_its_mask():
    y, x = np.indices((60, 60))
    narrow, wide = (np.abs(x - y - 0.5) / np.sqrt(2) <= width / 2 for width in (3.6, 4.9))
    np.testing.assert_array_equal(narrow, wide)
    assert measured(narrow).summary["mean_diameter_um"] == pytest.approx(4.25, rel=0.01)


@pytest.mark.parametrize(
    ("depth", "narrow", "wide"),
    [(1, (6.02, 6.02, 2.85), (6.24, 6.24, 3.5)), (5, (8.5, 6.5, 7.65), (8.91, 6.5, 9.22))],
)
def test_a_vessel_along_an_axis_lies_between_the_diameters_that_share_its_mask(depth, narrow, wide):
    z, y, _ = np.indices((12, 14, 60))
    one, other = (np.hypot(z * depth - at_z, y - at_y) <= size / 2 for at_z, at_y, size in (narrow, wide))
    np.testing.assert_array_equal(one, other)
    middle = (narrow[2] + wide[2]) / 2
    assert measured(one, (depth, 1, 1)).summary["mean_diameter_um"] == pytest.approx(middle, rel=0.02)


def test_a_thin_end_that_may_be_flat_or_round_is_put_between_the_two():
    y, x = np.indices((90, 90)) - np.array([45.3, 45.5])[:, None, None]
    along, across = np.abs(x * np.cos(0.3) + y * np.sin(0.3)), np.abs(y * np.cos(0.3) - x * np.sin(0.3))
    rounded = np.hypot((along - 40).clip(0), across) <= 2
    np.testing.assert_array_equal(rounded, (along <= 41.7) & (across <= 2))
    assert 83.4 * 0.97 < measured(rounded).summary["total_length_um"] < 80 * 1.03


def test_an_oval_vessel_that_crosses_slices_keeps_its_area():
    line = np.array([(-8, -30, -50), (8, 30, 50)])
    mask = drawn([line], 2, (2, 1, 1))
    assert measured(mask, (3, 1, 1)).summary["mean_diameter_um"] == pytest.approx(np.sqrt(4 * 6), rel=0.03)


def test_a_ragged_mask_on_thick_slices_has_finite_measures():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(12, 90, 90)), (0.4, 1, 1)) > 0.25
    segments = measured(mask, (5, 1, 1)).segments
    assert len(segments) > 100 and np.isfinite(segments[["length_um", "diameter_um"]]).all(axis=None)


@pytest.mark.parametrize("seed", range(3))
def test_a_flat_end_is_measured_to_its_face(seed):
    mask = drawn(known("tube", 30, seed), 6, (1, 1, 1), flat_ends=True)
    assert measured(mask).summary["total_length_um"] == pytest.approx(60, rel=0.02)


@pytest.mark.parametrize(("spacing", "radius"), GRIDS)
def test_a_vessel_that_leaves_the_field_is_measured_to_its_edge(spacing, radius):
    (line,) = lines = known("tube", 40 * radius, 5, len(spacing))
    mask = drawn(lines, radius, spacing, size=np.array([14, 16, 18]) * radius)
    heading = np.abs(line[1] / np.linalg.norm(line[1]))[-len(spacing) :]
    result = measured(mask, spacing)
    assert result.summary["total_length_um"] == pytest.approx(
        (np.multiply(mask.shape, spacing) / heading).min(), rel=0.02
    )
    assert result.nodes.kind.tolist() == ["border end"] * 2


def test_each_segment_has_its_own_diameter_angle_and_tortuosity():
    spacing = (2, 1, 1)
    result = measured(drawn(turned(star(180, 20, -50, arm=70), 1, 3), (8, 6, 3), spacing), spacing)
    segments = result.segments.sort_values("diameter_um")
    np.testing.assert_allclose(segments.diameter_um, (6, 12, 16), rtol=0.04)
    np.testing.assert_allclose(segments.length_um, 70, rtol=0.03)
    np.testing.assert_allclose(segments.branching_angle_deg, (70, 70, 130), atol=4)
    np.testing.assert_allclose(segments.tortuosity, 1, atol=0.01)
    diameters = np.asarray(result.diameter_map)
    np.testing.assert_allclose(np.percentile(diameters[diameters > 0], (3, 25, 75)), (6, 12, 16), rtol=0.08)


def test_the_tortuosity_of_a_helix():
    turns = np.linspace(0, 4 * np.pi, 100)
    helix = np.column_stack([5 * turns - 10 * np.pi, 14 * np.sin(turns), 14 * np.cos(turns)])
    (tortuosity,) = measured(drawn([helix], 3, (1, 1, 1))).segments.tortuosity
    assert tortuosity == pytest.approx(np.hypot(5, 14) / 5, rel=0.03)


@pytest.mark.parametrize("spacing", [(1, 1), (1, 1, 1), (2, 1, 1)])
def test_rough_walls_and_cavities_add_no_branches(spacing):
    random = np.random.default_rng(0)
    mask = np.pad(drawn(known("Y", 60, 2, len(spacing)), 6, spacing), 2)
    wall = ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask)
    flipped = random.random(mask.shape) < np.where(wall, 0.2, 0.01 * mask)
    result = measured(mask ^ flipped, spacing)
    assert counts(result) == (1, 3, 0)
    assert result.summary["total_length_um"] == pytest.approx(180, rel=0.03)
    assert result.summary["mean_diameter_um"] == pytest.approx(12, rel=0.05)


def test_a_closed_hollow_vessel_has_one_centreline():
    lines, size = known("tube", 30), np.full(3, 80)
    shell = drawn(lines, 7, (1, 1, 1), size) & ~drawn(lines, 4, (1, 1, 1), size)
    result = measured(shell)
    assert counts(result) == (0, 2, 0)
    assert result.summary["mean_diameter_um"] == pytest.approx(14, rel=0.03)
    assert result.summary["vessel_volume_um3"] == shell.sum()
    assert "Cavities" in result.notes[0]


def test_a_hollow_vessel_that_leaves_the_field_has_one_centreline():
    lines, size = known("tube", 99, 4), np.array([50, 60, 70])
    result = measured(drawn(lines, 7, (1, 1, 1), size) & ~drawn(lines, 4, (1, 1, 1), size))
    assert counts(result) == (0, 2, 0)
    assert result.summary["mean_diameter_um"] == pytest.approx(14, rel=0.03)


@pytest.mark.parametrize(("hole", "loops"), [(2, 0), (4, 0), (12, 1)])
def test_a_hole_is_a_loop_only_if_it_is_wide_for_its_vessel(hole, loops):
    mask = np.zeros((50, 200), bool)
    mask[13:37] = True
    mask[25 - hole // 2 : 25 + hole // 2, 100 : 100 + 2 * hole - 2] = False
    assert measured(mask).summary["loops"] == loops


@pytest.mark.parametrize("radius", [0, 3, 6])
def test_a_lattice_whose_short_arms_leave_the_field(radius):
    z, y, x = ((axis % 30 - 15) ** 2 for axis in np.ogrid[:60, :60, :60])
    result = measured(np.minimum(np.minimum(z + y, z + x), y + x) <= radius**2)
    assert counts(result) == (8, 24, 5)
    assert result.summary["total_length_um"] == pytest.approx(720, rel=0.01)


def test_a_short_trunk_that_leaves_the_field_is_kept():
    phantom = vivoseg.make_phantom(shape=(512, 512), spacing=(1, 1), seed=1024)
    assert counts(vivoseg.measure_vessels(phantom.mask))[0] == phantom.summary["true_branch_points"]


def test_spurs_are_pruned_by_the_radius_of_their_parent():
    def branch_points(trunk_radius, **options):
        lines = [*star(0, 180, arm=60), *star(90, arm=12)]
        return counts(measured(drawn(lines, (trunk_radius, trunk_radius, 1.5), (1, 1)), **options))[0]

    assert (branch_points(3), branch_points(10), branch_points(10, prune=0.5)) == (1, 0, 1)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.7, 0.33, 0.33), (4, 1, 1)])
def test_the_surface_of_balls_and_cylinders(spacing):
    radius = 5 * max(spacing)
    ball = measured(drawn(known("tube", 1e-6), radius, spacing), spacing).summary
    assert ball["surface_area_um2"] == pytest.approx(4 * np.pi * radius**2, rel=0.02)
    assert ball["segments"] == 0
    capsule = measured(drawn(known("tube", 3 * radius), radius, spacing), spacing).summary
    assert capsule["surface_area_um2"] == pytest.approx(16 * np.pi * radius**2, rel=0.025)
    for axis in range(3):
        line = np.roll(KNOWN["tube"][0][0], axis + 1, axis=1) * 99
        mask = drawn([line], radius, spacing, size=np.full(3, 3 * radius))
        wall = 2 * np.pi * radius * mask.shape[axis] * spacing[axis]
        assert measured(mask, spacing).summary["surface_area_um2"] == pytest.approx(wall, rel=0.02)


def test_the_perimeter_of_a_disc():
    disc = drawn(known("tube", 1e-6, dimensions=2), 20, (1, 0.5))
    assert measured(disc, (1, 0.5)).summary["perimeter_um"] == pytest.approx(40 * np.pi, rel=0.01)


@pytest.mark.parametrize("shape", [(30, 70), (5, 30, 70), (1, 1)])
@pytest.mark.parametrize("value", [0, 255])
def test_empty_and_full_masks_give_every_result(shape, value, tmp_path):
    mask = np.full(shape, value, np.uint8)
    result = vivoseg.measure_vessels(mask, left_right=True, roi=np.ones(shape, bool))
    assert (result.summary["vessel_density"], result.summary["total_length_px"]) == (value / 255, 0)
    assert result.segments.empty and result.notes
    assert not np.any(result.skeleton) and not np.any(result.diameter_map)
    result.graph.save(tmp_path / "graph.graphml")
    result.overlay.draw()


def test_a_roi_cuts_vessels_without_narrowing_them():
    result = measured(two_bars(), roi=box(40, 20, 62, 70))
    assert result.summary["vessel_area_um2"] == 6 * 50
    assert result.summary["region_area_um2"] == 22 * 50
    assert result.segments.length_um.tolist() == pytest.approx([50], abs=1)
    assert result.summary["mean_diameter_um"] == pytest.approx(9)
    assert (result.summary["end_points"], result.summary["blind_ends"]) == (2, 0)
    assert np.count_nonzero(result.diameter_map) == 6 * 50


def test_a_ring_that_a_roi_opens_is_one_segment():
    mask = drawn(KNOWN["ring"][0][0][None] * 50, 3, (1, 1))
    result = measured(mask, roi=box(0, 0, len(mask), 50))
    assert (len(result.segments), *counts(result)) == (1, 0, 2, 0)


def test_left_against_right():
    result = measured(two_bars(), left_right=True)
    assert result.by_region.side.tolist() == result.segments.side.tolist() == ["left", "right"]
    assert result.by_region.mean_diameter_um.tolist() == pytest.approx([5, 9])
    assert result.summary["area_asymmetry"] == pytest.approx(-4 / 14)
    assert result.summary["length_asymmetry"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("turns", "line"),
    [
        (0, [(30, 10), (45, 90)]),
        (0, [(45, 90), (30, 10)]),
        (1, [(0, 40), (99, 40)]),
        (-1, [(99, 40), (0, 40)]),
    ],
)
def test_a_drawn_midline(turns, line):
    summary = measured(np.rot90(two_bars(), turns), midline=Roi("line", (line,))).summary
    assert (summary["left_vessel_area_um2"], summary["right_vessel_area_um2"]) == (500, 900)


def test_labelled_regions_add_up_to_the_whole():
    mask = drawn(known("ladder", 40, 1), 3, (1, 1, 1))
    labels = np.full(mask.shape, 7, np.uint32)
    labels[len(mask) // 3 :] = 600_000_000
    result = measured(mask, regions=labels, left_right=True)
    assert result.by_region.region.unique().tolist() == ["all", "7", "600000000"]
    added = [
        "vessel_volume_um3",
        "surface_area_um2",
        "total_length_um",
        "segments",
        "branch_points",
        "end_points",
    ]
    for rows in (slice(0, 2), slice(2, 4), slice(4, 8)):
        assert result.by_region[added][rows].sum().to_dict() == pytest.approx(
            {n: result.summary[n] for n in added}
        )
    assert result.by_region.vessel_volume_um3[2] == mask[labels == 7].sum()
    assert measured(mask, regions=np.ones(mask.shape[1:])).by_region.loops.tolist() == [2]


def test_named_rois_may_overlap_and_share_a_name():
    rois = [box(0, 0, 40, 30, "fore"), box(0, 0, 80, 100, "brain"), box(0, 60, 40, 100, "fore")]
    table = measured(two_bars(), named_rois=rois).by_region
    assert table.region.tolist() == ["fore", "brain"]
    assert table.total_length_um.tolist() == pytest.approx([70, 200], abs=1.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regions": np.ones((5, 5))}, "is 5 x 5"),
        ({"regions": np.full((100, 80), 0.5)}, "whole numbers"),
        ({"regions": np.zeros((100, 80))}, "no regions"),
        ({"midline": box(0, 0, 9, 9)}, "one line"),
        ({"roi": np.zeros((100, 80))}, "covers no pixel"),
    ],
)
def test_unusable_regions_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        measured(two_bars(), **options)


def test_the_graph_and_the_skeleton_match_the_tables(tmp_path):
    import networkx

    mask = drawn(known("ladder", 40, 1), 3, (1, 1, 1))
    result = measured(mask, named_rois=[box(0, 0, 60, 60, '<a & "b">')])
    result.graph.save(tmp_path / "graph.graphml")
    graph = networkx.read_graphml(tmp_path / "graph.graphml")
    assert graph.size("length_um") == pytest.approx(result.summary["total_length_um"])
    assert len(networkx.cycle_basis(graph)) == 2
    assert '<a & "b">' in networkx.get_edge_attributes(graph, "region").values()
    skeleton = np.asarray(result.skeleton)
    assert mask[skeleton].all() and ndimage.label(skeleton, np.ones((3, 3, 3)))[1] == 1
    assert counts(measured(skeleton)) == counts(result)


def test_results_do_not_depend_on_the_unit():
    mask = drawn(known("ladder", 40, 1), 3, (2, 1, 1))
    in_um, in_mm = (
        vivoseg.measure_vessels(vivoseg.Image(mask, spacing=(2 * step, step, step), unit=unit))
        for step, unit in ((0.7, "um"), (0.0007, "mm"))
    )
    np.testing.assert_allclose(in_um.segments.length_um, 1000 * in_mm.segments.length_mm, rtol=1e-9)


def test_results_do_not_depend_on_the_slabs():
    mask = drawn(known("ladder", 40, 1), 3, (1, 1, 1))
    whole = measured(mask, left_right=True)
    with limited(block_voxels=5 * mask[0].size):
        sliced = measured(mask, left_right=True)
    assert sliced.summary == pytest.approx(whole.summary)
    np.testing.assert_array_equal(
        np.stack([sliced.diameter_map.data[z] for z in range(len(mask))]), whole.diameter_map
    )
