import pytest

from vivoseg.fiji.dialogs import label_of
from vivoseg.studies.demos import DEMOS


@pytest.mark.parametrize("name", DEMOS)
def test_the_main_item_measures_its_sample_with_no_option(headless, name):
    demo = DEMOS[name]
    column = next(iter(demo.truth))
    measured, title = headless.macro(f"""
        run("{label_of(f"{name}-sample")}");
        run("{label_of(demo.operation)}", "show_figures=false");
        return "" + getResult("{column}", nResults - 1) + "|" + getTitle();""").split("|")
    assert title.startswith(f"simulated_{name}")
    printed = "".join(headless.printed)
    truth = printed.rsplit(f"The truth: {column} = ", 1)[1].split()[0].rstrip(",.")
    assert float(measured) == pytest.approx(float(truth), rel=0.06)


def test_a_sample_is_recorded_and_its_outline_is_selected(gui):
    recorded, title, is_area = gui.jython("""
        recorder = Recorder()
        IJ.doCommand("Echo Sample (VivoSeg)")
        until(lambda: WindowManager.getCurrentImage() and WindowManager.getCurrentImage().getRoi())
        finish("Echo Sample (VivoSeg)")
        image = WindowManager.getCurrentImage()
        result = [recorder.getText(), image.getTitle(), image.getRoi().isArea()]
        recorder.close()""")
    assert recorded.splitlines() == ['run("Echo Sample (VivoSeg)", "");']
    assert title == "simulated_echo" and is_area
