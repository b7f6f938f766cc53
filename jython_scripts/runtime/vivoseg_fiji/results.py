"""Showing what an operation gave, and finding it again by its title."""

import re
from collections import OrderedDict

from ij import IJ, WindowManager
from ij.gui import GenericDialog, Overlay
from ij.io import RoiDecoder
from ij.plugin.frame import RoiManager
from ij.text import TextWindow
from java.util import Base64

from vivoseg_fiji import images, origins, tables, windows
from vivoseg_fiji.caller import wrapped
from vivoseg_fiji.errors import Cancelled, Failure

SELECT = "Select Result (VivoSeg)"
_MOST_KEPT = 16
_ORIGIN = "vivoseg.result"
kept_tables, kept_rois = OrderedDict(), OrderedDict()
"""The latest tables and ROI lists by title, since headless they have no window to live in."""


def show(caller, answer, source):
    """`source` is the open image that the operation ran on, if any."""
    # Each window that opens would record a selectImage line, and tie the macro to this image's title.
    with caller.unrecorded():
        _show(caller, answer, source)


def _show(caller, answer, source):
    def of_kind(kind):
        return [result for result in answer["results"] if result["kind"] == kind]

    drawn = of_kind("image") + of_kind("figure")
    pictures = [images.received(result) for result in drawn]
    made = pictures[0] if of_kind("image") else None
    for picture, result in zip(pictures, drawn):
        origins.note(picture, result, source, made)
        if result["kind"] == "image" and not caller.scripted:
            windows.colour_labels(picture)
    if answer.get("summary"):
        tables.add_to_results(answer["summary"])
    for result in of_kind("table"):
        _show_table(result["title"], tables.table_of(result["columns"]))
    for result in of_kind("rois"):
        _show_rois(caller, result, [image for image in (source, made) if image is not None])
    for picture in reversed(pictures):
        _free_image_title(picture.getTitle())
        picture.show()
    for line in answer["notes"]:
        # The Log does not wrap. A path stays whole, to be copied.
        IJ.log(line if caller.scripted or re.search(r"[/\\]", line) else wrapped(line, windows.LOG_COLUMNS))
    if not caller.scripted:
        for picture in pictures[: len(of_kind("image"))]:
            windows.show_telling_plane(picture, source)
        windows.arrange(made or source, pictures[len(of_kind("image")) :])
        windows.reveal_strips(answer)
    if pictures:
        # A plot must not take the place of the input for the macro's next step.
        caller.make_current(made or source or pictures[0])


def _unused(title, is_taken):
    number = 1
    while is_taken("%s-%d" % (title, number)):
        number += 1
    return "%s-%d" % (title, number)


def _free_image_title(title):
    """The newest result has the plain title, so that a macro never picks up an older one."""
    for kept in (kept_tables, kept_rois):
        kept.pop(title, None)
    earlier = WindowManager.getImage(title)
    if earlier is not None:
        earlier.setTitle(_unused(title, WindowManager.getImage))


def _keep(kept, title, value):
    kept.pop(title, None)
    kept[title] = value
    if len(kept) > _MOST_KEPT:
        kept.popitem(last=False)


def _show_table(title, table):
    _keep(kept_tables, title, table)
    earlier = WindowManager.getFrame(title)
    if isinstance(earlier, TextWindow):
        earlier.rename(_unused(title, WindowManager.getFrame))
    table.show(title)


def _show_rois(caller, result, targets):
    rois = [RoiDecoder.openFromByteArray(Base64.getDecoder().decode(data)) for data in result["rois"]]
    for roi in rois:
        roi.setProperty(_ORIGIN, result["title"])
    _keep(kept_rois, result["title"], rois)
    for image in targets:
        earlier = image.getOverlay().toArray() if image.getOverlay() else []
        others = [roi for roi in earlier if roi.getProperty(_ORIGIN) != result["title"]]
        _set_overlay(image, others + _placed(rois, image))
    if caller.scripted or not rois:
        return
    manager = RoiManager.getRoiManager()
    if manager.getCount():
        IJ.log("%s is in the overlay. To edit it: Image > Overlay > To ROI Manager." % result["title"])
    else:
        for roi in _placed(rois, targets[0]) if targets else rois:
            manager.add(None, roi, -1)


def _placed(rois, image):
    """Copies for this image. A plain stack numbers its planes, be they slices or frames."""
    copies = [roi.clone() for roi in rois]
    for roi in copies if not image.isHyperStack() else ():
        if max(roi.getZPosition(), roi.getTPosition()):
            roi.setPosition(max(roi.getZPosition(), roi.getTPosition()))
    return copies


def _set_overlay(image, rois):
    overlay = Overlay()
    for roi in rois:
        overlay.add(roi)
    image.setOverlay(overlay)


def select(caller):
    """Put a table into Results, or ROIs into the overlay, or make an image the current one."""
    caller.check_keys(["title"], [])
    title = caller.options.get("title") if caller.scripted else _asked_title()
    shown = dict(kept_tables)
    shown.update(tables.open_tables())
    if not title or title == tables.RESULTS:
        tables.restore_results()
    elif title in shown:
        tables.put_in_results(shown[title])
    elif title in kept_rois and caller.current_image() is not None:
        _set_overlay(caller.current_image(), _placed(kept_rois[title], caller.current_image()))
    elif WindowManager.getImage(title) is not None:
        caller.make_current(WindowManager.getImage(title))
    else:
        latest = ", ".join(list(kept_tables) + list(kept_rois)) or "none"
        raise Failure("There is no result '%s'. The latest tables and ROIs are: %s." % (title, latest))
    caller.record(SELECT, [("title", title)])


def _asked_title():
    dialog = GenericDialog(SELECT)
    dialog.addMessage("A table goes into the Results window, and ROIs go into the overlay.")
    titles = list(reversed(kept_tables)) + list(reversed(kept_rois)) + [tables.RESULTS]
    dialog.addChoice("Result", titles, titles[0])
    dialog.showDialog()
    if dialog.wasCanceled():
        raise Cancelled
    return dialog.getChoices()[0].getSelectedItem()
