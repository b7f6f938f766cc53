"""Every operation gives the same through Fiji's menu, the command line and Python."""

import json

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import vivoseg
from as_typed import as_macro, as_text, flag, saved
from examples import example
from fiji_host import quoted
from vivoseg.batch.settings import settings_for
from vivoseg.cli.main import main
from vivoseg.cli.operations import parser_for
from vivoseg.core.arguments import as_list
from vivoseg.core.catalog import catalog
from vivoseg.fiji.dialogs import command_for

OVERLAY = """
    overlay = WindowManager.getImage("canvas").getOverlay()
    result = [[roi.getName(), roi.getFloatPolygon().npoints > 0] for roi in overlay.toArray()]"""


def assert_same_cells(shown, expected, what):
    for cell, value in zip(shown, expected, strict=True):
        if isinstance(value, list | tuple):
            assert cell == " ".join(map(str, value)), what
        elif pd.isna(value) or (isinstance(value, str) and not value):
            assert cell in (None, ""), what
        elif isinstance(value, str):
            assert cell == value or float(cell) == float(value), what
        elif not what.endswith("seconds"):
            assert cell == pytest.approx(float(value), rel=1e-9, abs=1e-12), what


def test_training_gets_the_same_parameters(tmp_path):
    operation = catalog()["train"].load()
    inputs, options = example("train", tmp_path)
    stems = [f"case{number}x" for number in range(len(inputs))]
    typed = as_text(operation, options, stems, tmp_path)
    dialog = {field["key"]: field.get("default", "") for field in command_for(operation)["fields"]}
    menu = {key: str(typed.get(key, dialog[key])) for key in operation.options}
    command = vars(parser_for(operation).parse(["in", *(flag(*item) for item in typed.items())]))
    expected = operation.checked_options(options)
    for given in (menu, {key: command[key] for key in operation.options}):
        parsed = settings_for(operation, given).options
        assert all(
            parsed[key] == expected[key] for key, each in operation.options.items() if not each.is_data
        )


@pytest.mark.parametrize("name", [name for name in catalog() if name != "train"])
def test_menu_command_line_and_python_agree(name, headless, tmp_path):
    operation = catalog()[name].load()
    inputs, options = example(name, tmp_path)
    many = operation.input and operation.input.many
    if many and len(inputs) == 1:
        inputs = as_list(operation.input, inputs[0])
    stems = [f"case{number}x" for number in range(len(inputs))]
    paths = [saved(each, tmp_path / "in" / stem) for each, stem in zip(inputs, stems, strict=True)]
    typed = as_text(operation, options, stems, tmp_path)
    returned = operation(*([inputs] if many else inputs), **options)

    command = [name, *map(str, paths), *(flag(*item) for item in typed.items()), f"--output={tmp_path}/cli"]
    assert main(command) == 0
    (record,) = (tmp_path / "cli").glob("*_run.json")
    files = json.loads(record.read_text("utf-8"))["operations"][name]["results"]

    headless.macro(" ".join(as_macro(operation, paths, typed, tmp_path / "menu")))

    summary = headless.jython("result = results_table()")
    for column, value in operation.findings(returned).summary.items():
        assert_same_cells(summary[column], [value], column)
    for key, result in operation.named_results(returned).items():
        if result is None:
            assert key not in files
            continue
        kind, file = operation.results[key].kind, tmp_path / "cli" / files[key]
        select = f'run("Select Result (VivoSeg)", "title={name if many or not inputs else stems[0]}_{key}");'
        if kind in ("image", "mask"):
            headless.macro(f'{select} saveAs("Tiff", {quoted(tmp_path / "shown.tif")});')
            pixels = np.asarray(result) * np.uint8(255) if result.dtype == bool else np.asarray(result)
            for image in (vivoseg.read(tmp_path / "shown.tif"), vivoseg.read(file)):
                np.testing.assert_array_equal(np.squeeze(image), np.squeeze(pixels).astype(image.dtype), key)
                assert (image.spacing[-2:], image.unit) == (
                    pytest.approx(result.spacing[-2:], 1e-5),
                    result.unit,
                )
        elif kind == "table":
            headless.macro(select)
            shown, written = headless.jython("result = results_table()"), pd.read_csv(file)
            for column, cells in result.items():
                assert_same_cells(shown[column] if len(result) else [], cells, column)
                if cells.dtype.kind in "if":
                    assert_same_cells(written[column].replace(np.nan, None), cells, column)
        elif kind == "figure":
            headless.macro(f'{select} saveAs("PNG", {quoted(tmp_path / "shown.png")});')
            shown, written = (PIL.Image.open(each).convert("RGB") for each in (tmp_path / "shown.png", file))
            np.testing.assert_array_equal(shown, written, key)
        elif kind == "document":
            (document,) = (tmp_path / "menu").glob(f"*_{key}{result.suffix}")
            assert document.stat().st_size == pytest.approx(file.stat().st_size, rel=0.02)
        else:
            headless.macro(f'newImage("canvas", "8-bit black", 9, 9, 1); {select}')
            assert len(headless.jython(OVERLAY)) == len(result)
            headless.macro('close("canvas");')
