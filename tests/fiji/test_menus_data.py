"""ROIs, points, tables, collections and recorded settings, on their way in and out of a real Fiji."""

import numpy as np
import pandas as pd
import pytest

import vivoseg
from fiji_host import quoted
from scenes import tubes
from vivoseg.fiji import exchange

SQUARE = np.array([(1, 1), (5, 1), (5, 4), (1, 4)])


def results(fiji, title):
    fiji.macro(f'run("Select Result (VivoSeg)", "title={title}");')
    return fiji.jython("result = results_table()")


def test_roi_results_keep_names_and_slices_and_can_be_used_again(either, tmp_path):
    rois = [vivoseg.Roi("area", (SQUARE + z,), f"cell é {z}", slice=z) for z in (0, 2)]
    answer = {"results": [exchange.described(rois, tmp_path) | {"title": "w_outlines"}], "notes": []}
    either.macro('newImage("w", "8-bit ramp", 20, 10, 3);')
    code = """
        import vivoseg_fiji
        image = WindowManager.getImage("w")
        for again in range(2):
            vivoseg_fiji.call("results", "show", answer, image)
        result = [[roi.getName(), roi.getPosition()] for roi in image.getOverlay().toArray()]
        manager = None if GraphicsEnvironment.isHeadless() else RoiManager.getInstance()
        if manager:
            assert [roi.getName() for roi in manager.getRoisAsArray()] == [name for name, _ in result]
            manager.reset()"""
    assert either.jython(code, answer=answer) == [["cell é 0", 1], ["cell é 2", 3]]
    expected = np.zeros((3, 10, 20), np.uint8)
    expected[0, 1:4, 1:5] = expected[2, 3:6, 3:7] = 255
    for source in ("overlay", "w_outlines"):
        options = f"image=w method=sato sigma=1 threshold_value=-1 min_size=0 roi={source} show_figures=false"
        either.macro(f'run("Segment Vessels (VivoSeg)", "{options}"); saveAs("Tiff", "{tmp_path}/m.tif");')
        np.testing.assert_array_equal(vivoseg.read(tmp_path / "m.tif"), expected)


def test_a_clicked_point_belongs_to_its_slice(headless, tmp_path):
    labels = np.zeros((3, 12, 12), np.uint8)
    labels[0, 2:6, 2:6], labels[2, 2:6, 2:6] = 1, 2
    vivoseg.write(vivoseg.Image(labels), tmp_path / "cells.tif")
    headless.macro(f"""open({quoted(tmp_path / "cells.tif")}); setSlice(3);
        makePoint(3, 4); Roi.setName("round");
        run("Measure Objects (VivoSeg)", "labels=cells.tif points=selection");""")
    assert [name or None for name in results(headless, "cells_features")["class"]] == [None, "round"]


def test_the_results_table_is_an_input_and_stays_as_it_was(either, tmp_path):
    table = pd.DataFrame({"auto": [1.5, 2.25, 3.0, 4.75, 5.5], "manual": [1.25, 2.5, 3.25, 4.5, 6.0]})
    rows = [f'setResult("{name}", {row}, {cell});' for name in table for row, cell in enumerate(table[name])]
    either.macro("".join(rows) + 'updateResults(); run("Agreement (VivoSeg)", "show_figures=false");')
    assert results(either, "Results") == table.to_dict("list")
    shown = results(either, "Results_agreement")
    for column, cells in vivoseg.agreement(table).agreement.select_dtypes("number").items():
        assert shown[column] == pytest.approx(list(cells))


def test_open_images_make_a_collection(headless, tmp_path):
    cells, bone = np.zeros((2, 2, 6, 20, 20), np.uint8)
    cells[0, 2:4, 3:6, 3:6] = cells[1, 2:4, 3:6, 9:12] = 1
    bone[..., 17:] = 255
    for name, pixels in {"a": cells[0], "b": cells[1], "bone a": bone[0], "bone b": bone[1]}.items():
        vivoseg.write(vivoseg.Image(pixels), tmp_path / f"{name}.tif")
        headless.macro(f"open({quoted(tmp_path / f'{name}.tif')});")
    options = "cells=[a.tif; b.tif] bone=[bone a.tif;bone b.tif] draws=99 show_figures=false"
    headless.macro(f'run("Niche Distances (VivoSeg)", "{options}");')
    shown = results(headless, "niche-distances_distances")
    expected = vivoseg.niche_distances(list(cells), bone=list(bone), draws=99).distances
    for column, values in expected.select_dtypes("number").items():
        assert shown[column] == pytest.approx(list(values))


def test_params_repeats_a_run_on_the_open_image(headless, tmp_path):
    stack = vivoseg.Image(tubes((6, 40, 48)), spacing=(2, 0.5, 0.5), unit="um")
    vivoseg.write(stack, tmp_path / "fish.tif")
    vivoseg.run_batch("tubeness", tmp_path / "fish.tif", tmp_path / "out", sigma=1.5, dark=True)
    headless.macro(f"""open("{tmp_path}/fish.tif");
        run("Tubeness (VivoSeg)", "params=[{tmp_path}/out/fish_run.json] dark=false");
        saveAs("Tiff", "{tmp_path}/again.tif");""")
    np.testing.assert_array_equal(vivoseg.read(tmp_path / "again.tif"), vivoseg.tubeness(stack, sigma=1.5))


def test_each_kind_of_column_comes_back_from_fiji_as_it_went(headless, tmp_path):
    table = pd.DataFrame(
        {
            "label": [1, 2**40, 3],
            "exact": [0.1, -1e-300, np.inf],
            "gaps": [1.5, np.nan, 2.0],
            "Label": ["µ", "b", "1"],
        }
    )
    columns = headless.jython(
        "from vivoseg_fiji import tables\nresult = tables.columns_of(tables.table_of(columns))",
        columns=exchange.described(table, tmp_path)["columns"],
    )
    pd.testing.assert_frame_equal(
        exchange.received_table({"title": "", "columns": columns}), table, check_exact=True
    )
