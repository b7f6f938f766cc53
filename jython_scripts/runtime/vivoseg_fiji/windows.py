"""How results first look to someone who chose a menu item. A macro's windows are left to ImageJ."""

from ij import IJ, WindowManager
from ij.gui import GUI
from ij.process import LUT
from java.awt import Color
from java.awt.image import IndexColorModel

from vivoseg_fiji import origins, tables

_CENTRED_WITHIN = 40
_STRIP_WIDTH, _STRIP_HEIGHT = 900, 190
_GOLDEN_TURN = 0.618034
LOG_COLUMNS = 76


def colour_labels(image):
    """In grey, the first labels are as good as black."""
    if origins.kind_of(image) != origins.LABELS or image.isComposite():
        return
    highest = image.getDisplayRangeMax()
    colours = [Color.HSBtoRGB(label * _GOLDEN_TURN, 0.65, 1) for label in range(255)]
    palette = IndexColorModel(8, 256, [0] + colours, 0, False, -1, 0)
    image.setLut(LUT(palette, 0, max(highest, 255)))


def show_telling_plane(image, source):
    """The plane that the input shows, or else the middle. If that is blank, the fullest of a few."""
    slices = image.getNSlices()
    z, t = ((slices + 1) // 2, 1) if source is None else (source.getZ(), source.getT())
    image.setPosition(1, z, t)
    if slices > 1 and not _filled(image, image.getZ()):
        tried = range(1, slices + 1, max(1, slices // 16))
        image.setPosition(1, max(tried, key=lambda z: _filled(image, z)), t)


def _filled(image, z):
    plane = image.getStack().getProcessor(image.getStackIndex(1, z, image.getT()))
    statistics = plane.getStats()
    return statistics.mean - statistics.min


def arrange(main, figures):
    """Pictures go beside the main image, as far as the screen allows."""
    screen, left = _screen(), None
    window = main and main.getWindow()
    if window and figures:
        needed = window.getWidth() + max(figure.getWindow().getWidth() for figure in figures)
        x = max(screen.x, min(window.getX(), screen.x + screen.width - needed))
        window.setLocation(x, window.getY())
        left = x + window.getWidth()
    for window in (figure.getWindow() for figure in figures):
        x = min(window.getX() if left is None else left, screen.x + screen.width - window.getWidth())
        y = min(window.getY(), screen.y + screen.height - window.getHeight())
        window.setLocation(max(x, screen.x), max(y, screen.y))


def reveal_strips(answer):
    """ImageJ opens Results and the Log mid-screen, where images bury the numbers and the warnings.

    From there they go to the bottom. A window that the user has put elsewhere stays there.
    """
    screen = _screen()
    width = min(_STRIP_WIDTH, screen.width // 2)
    for place, (title, part) in enumerate(((tables.RESULTS, "summary"), ("Log", "notes"))):
        window = WindowManager.getFrame(title)
        if window is None or not answer.get(part):
            continue
        if abs(window.getBounds().getCenterX() - screen.getCenterX()) < _CENTRED_WITHIN:
            top = screen.y + screen.height - _STRIP_HEIGHT
            window.setBounds(screen.x + place * width, top, width, _STRIP_HEIGHT)
        window.toFront()


def _screen():
    return GUI.getMaxWindowBounds(IJ.getInstance())
