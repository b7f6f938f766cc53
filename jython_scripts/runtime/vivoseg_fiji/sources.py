"""The data that an option names: a window, the selection, the ROI Manager, or a file."""

from ij import WindowManager
from ij.gui import PointRoi
from ij.io import RoiEncoder
from ij.plugin.frame import RoiManager
from java.io import File
from java.nio.file import Files

from vivoseg_fiji import images, origins, results, tables
from vivoseg_fiji.caller import HEADLESS
from vivoseg_fiji.errors import Failure

NONE, SELECTION, MANAGER, OVERLAY = "none", "selection", "manager", "overlay"
DATA_KINDS = ("image", "mask", "rois", "points", "table")
_DRAWN_KINDS = ("mask", "rois", "points")


def open_images():
    return [WindowManager.getImage(number) for number in WindowManager.getIDList() or ()]


def all_tables():
    found = dict(results.kept_tables) if HEADLESS else {}
    found.update(tables.open_tables())
    return found


def offered(field, image):
    """What is at hand for a field, as option values."""
    kind, names = field["kind"], []
    if kind in _DRAWN_KINDS and not field.get("input"):
        names += [name for name in (SELECTION, MANAGER, OVERLAY) if _drawn(name, image)]
    if kind in ("image", "mask"):
        names += [each.getTitle() for each in open_images() if origins.kind_of(each) != origins.FIGURE]
    if kind == "table":
        names += sorted(all_tables())
    return names


def default(field, image):
    """What a data field means when it is left out."""
    if field.get("input") and field["kind"] == "table":
        return tables.RESULTS if tables.RESULTS in all_tables() else ""
    roi = image.getRoi() if image is not None and field.get("follows_selection") else None
    return SELECTION if roi is not None and (field["kind"] != "mask" or roi.isArea()) else ""


def image_titled(title):
    found = [image for image in open_images() if image.getTitle() == title]
    if len(found) > 1:
        raise Failure("%d open images are titled '%s'. Rename or close one." % (len(found), title))
    return found[0] if found else None


def sent(field, text, image, folder, caller):
    """Descriptions for the worker. Several, for a collection, are separated by semicolons."""
    names = text.split(";") if field.get("many") and image_titled(text) is None else [text]
    return [_one(field, name.strip(), image, folder, caller) for name in names]


def _one(field, name, image, folder, caller):
    kind = field["kind"]
    if kind in _DRAWN_KINDS and name.lower() in (SELECTION, MANAGER, OVERLAY):
        rois = _drawn(name.lower(), image)
        if not rois:
            raise Failure("%s=%s, but no ROI is there." % (field["key"], name))
        if name.lower() == SELECTION:
            rois = [_positioned(rois[0], image, everywhere=kind == "mask")]
        return _sent_rois(rois, folder)
    if kind in ("image", "mask") and image_titled(name) is not None:
        return images.sent(image_titled(name), folder, caller)
    if kind in _DRAWN_KINDS and name in results.kept_rois:
        return _sent_rois(results.kept_rois[name], folder)
    if kind == "table" and name in all_tables():
        return {"title": name, "columns": tables.columns_of(all_tables()[name])}
    return {"path": name}


def _drawn(name, image):
    if name == MANAGER:
        manager = None if HEADLESS else RoiManager.getInstance()
        return list(manager.getRoisAsArray()) if manager else []
    if image is None:
        return []
    if name == OVERLAY:
        return list(image.getOverlay().toArray()) if image.getOverlay() else []
    return [image.getRoi()] if image.getRoi() else []


def _positioned(selection, image, everywhere):
    """A region to work in holds for every plane. An outline or a line is on the one that is shown."""
    roi = selection.clone()
    if isinstance(roi, PointRoi) and roi.getPointPosition(0):
        return roi
    if everywhere or image.getStackSize() == 1:
        roi.setPosition(0)
    elif image.isHyperStack() or image.getNChannels() > 1:
        roi.setPosition(0, image.getZ(), image.getT())
    else:
        roi.setPosition(image.getCurrentSlice())
    return roi


def _sent_rois(rois, folder):
    own = Files.createTempDirectory(folder.toPath(), "rois").toFile()
    paths = [File(own, "%04d.roi" % number).toPath() for number in range(1, len(rois) + 1)]
    for roi, path in zip(rois, paths):
        Files.write(path, RoiEncoder.saveAsByteArray(roi))
    return {"rois": [path.toString() for path in paths]}
