"""What someone at the menus sees: which image is taken, and how dialogs and results look."""

import numpy as np
import pytest

import vivoseg
from fiji_host import quoted
from scenes import tubes
from vivoseg.core.errors import UsageError
from vivoseg.core.units import PIXELS, canonical_unit
from vivoseg.fiji import exchange

LABEL = "Segment Vessels (VivoSeg)"
PICK = f'dialog = pick("Plugins", "VivoSeg", "Vessels", "{LABEL}")'
CLOSE_TEXT_WINDOWS = 'close("Log"); close("Results");'


@pytest.fixture(autouse=True)
def nothing_typed_before(gui):
    gui.jython("""
        commands = (IJ.getProperty("vivoseg.modules") or {}).get("vivoseg_fiji.commands")
        if commands:
            commands._last_typed.clear()""")


def test_a_second_try_takes_the_image_and_not_its_mask(gui, tmp_path):
    stack = vivoseg.Image(tubes((6, 40, 48)), spacing=(2, 0.5, 0.5), unit="um")
    vivoseg.write(stack, tmp_path / "fish.tif")
    gui.macro(f'open({quoted(tmp_path / "fish.tif")}); run("{LABEL}", "method=sato sigma=1");')
    said, names, line = gui.jython(f"""
        assert WindowManager.getCurrentImage().getTitle() == "fish_mask"
        recorder = Recorder()
        {PICK}
        said = texts(dialog)[0]
        masks = field(dialog, "Limit to")
        assert "fish_overlay" not in map(masks.getItem, range(masks.getItemCount()))
        press(dialog, "OK")
        finish("{LABEL}")
        result = said, results_table()["name"], recorder.getText()
        recorder.close()""")
    assert "Image: fish.tif" in said and names == ["fish", "fish"] and "image=fish.tif" in line
    gui.macro('selectImage("fish_mask"); run("Measure Vessels (VivoSeg)", "show_figures=false");')
    code = """
        IJ.selectWindow(in_front)
        dialog = pick("Plugins", "VivoSeg", "Vessels", "Measure Vessels (VivoSeg)")
        result = texts(dialog)[0]
        press(dialog, "Cancel")
        finish("Measure Vessels (VivoSeg)")"""
    for in_front in ("fish_overlay", "fish_mask_skeleton"):
        assert "Image: fish_mask (" in gui.jython(code, in_front=in_front)


def test_all_options_fit_a_laptop_and_none_is_lost(gui):
    gui.macro('newImage("a", "8-bit ramp", 20, 20, 1);')
    window, boxes = gui.jython(f"""
        {PICK}
        press(dialog, "More options")
        dialog = next_dialog()
        result = [dialog.getWidth(), dialog.getHeight()], [
            [part.getX(), part.getY(), part.getWidth(), part.getHeight()] for part in dialog.getComponents()
        ]
        press(dialog, "Cancel")
        finish("{LABEL}")""")
    assert window[0] <= 1280 and window[1] <= 700
    covered = np.zeros(window[::-1], int)
    for x, y, width, height in boxes:
        assert width > 0 and x + width <= window[0]
        covered[y : y + height, x : x + width] += 1
    assert covered.max() == 1


def test_a_blank_field_that_is_needed_is_asked_for_again(gui):
    said = gui.jython("""
        dialog = pick("Plugins", "VivoSeg", "Batch (VivoSeg)")
        field(dialog, "Input folder").setText("somewhere")
        field(dialog, "Output folder").setText("")
        press(dialog, "OK")
        dialog = next_dialog()
        result = texts(dialog)[0], field(dialog, "Input folder").getText()
        press(dialog, "Cancel")
        finish("Batch (VivoSeg)")""")
    assert said[0].endswith("Please fill in: Output folder.") and said[1] == "somewhere"


def test_a_dialog_names_the_unit_that_python_will_take(gui):
    code = """
        from vivoseg_fiji.images import unit_of
        image = IJ.createImage("a", 4, 4, 1, 8)
        image.getCalibration().setUnit(unit)
        result = unit_of(image)"""
    for unit in (" ", "pixel", "inch", "Å", "km", "um", "µm", "Microns", "nm", "mm", "metre"):
        try:
            in_pixels = canonical_unit(unit) == PIXELS
        except UsageError:
            in_pixels = True
        assert (gui.jython(code, unit=unit) == "pixels") == in_pixels, unit


def test_labels_numbers_and_notes_can_be_seen(gui, tmp_path):
    labels = np.zeros((5, 30, 30), np.uint8)
    labels[3, 2:9, 2:9], labels[3, 12:19, 12:19] = 1, 200
    result = exchange.described(vivoseg.Image(labels), tmp_path / "pixels") | {"title": "w_labels"}
    answer = {"results": [result], "summary": [["cells", [2]]], "notes": ["Look at this."]}
    gui.macro(CLOSE_TEXT_WINDOWS + 'newImage("w", "8-bit ramp", 30, 30, 5);')
    code = """
        import vivoseg_fiji
        vivoseg_fiji.call("results", "show", answer, WindowManager.getImage("w"))
        image = WindowManager.getImage("w_labels")
        shown = image.getBufferedImage()
        boxes = [WindowManager.getFrame(title).getBounds() for title in ("Results", "Log", "w_labels")]
        result = {
            "slice": image.getZ(),
            "colours": [shown.getRGB(at, at) & 0xFFFFFF for at in (0, 4, 14)],
            "values": [image.getProcessor().get(at, at) for at in (0, 4, 14)],
            "buried": [boxes[at].intersects(boxes[at - 1]) for at in range(3)],
        }"""
    seen = gui.jython(code, answer=answer)
    gui.macro(CLOSE_TEXT_WINDOWS)
    background, first, last = seen.pop("colours")
    assert background == 0 and first != last and max(first.to_bytes(3)) == max(last.to_bytes(3)) == 255
    assert seen == {"slice": 4, "values": [0, 1, 200], "buried": [False] * 3}
