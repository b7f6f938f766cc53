"""A GenericDialog from a list of fields. Values go in and out as the text that a macro would give."""

import re

from ij.gui import GenericDialog
from ij.io import DirectoryChooser, OpenDialog
from java.awt import Color, Font, Insets
from java.awt.event import FocusListener, MouseAdapter

from vivoseg_fiji import images, origins, sources
from vivoseg_fiji.caller import wrapped
from vivoseg_fiji.errors import Cancelled

_FILE, _FOLDER, _AUTOMATIC = "a file...", "a folder...", "(automatic)"
_HINT_COLUMNS = 70
_MOST_ROWS = 14
"""More would push the buttons off a laptop's screen."""


def asked(title, message, fields, values, image=None):
    """The values that the user confirms. The advanced fields come up under "More options"."""
    values = dict(values)
    shown = [field for field in fields if not field.get("advanced") or _changed(field, values)]
    reminder = ""
    while True:
        if _show(title, message + reminder, shown, fields, values, image):
            shown = fields
            continue
        blank = [field["label"] for field in shown if field.get("required") and not values[field["key"]]]
        if not blank or values.get("params"):
            break
        reminder = "\n \nPlease fill in: %s." % ", ".join(blank)
    for field in fields if values.get("params") else ():
        if values.get(field["key"]) == field.get("default"):
            values[field["key"]] = ""  # The file's value holds.
    for field in shown:
        if field["kind"] in sources.DATA_KINDS and values[field["key"]] in (_FILE, _FOLDER):
            values[field["key"]] = _chosen_path(field["label"], values[field["key"]])
    return values


def _changed(field, values):
    """A value from last time must never act unseen."""
    return values.get(field["key"], "") not in ("", sources.NONE, field.get("default"))


def _show(title, message, fields, every_field, values, image):
    """Update the values, and say whether more options are wanted."""
    dialog = GenericDialog(title)
    dialog.addMessage(message)
    added, lines = [], []
    for field in fields:
        before = dialog.getComponentCount()
        added.append(_add(dialog, field, values.get(field["key"]) or field.get("default", ""), image))
        lines.append(dialog.getComponents()[before:])
    if len(lines) > _MOST_ROWS:
        _in_two_columns(dialog.getLayout(), lines)
    # AWT has no tooltips, so a field's help appears here while the pointer or the cursor is in it.
    hints = [wrapped(_hint(field), _HINT_COLUMNS) for field in fields]
    room = ["  " * (_HINT_COLUMNS - 12)] * max([2] + [len(hint.splitlines()) for hint in hints])
    dialog.addMessage("\n".join(room), Font("SansSerif", Font.PLAIN, 11), Color.darkGray)
    for hint, (component, _) in zip(hints, added):
        listener = _Hint(dialog.getMessage(), hint)
        component.addMouseListener(listener)
        component.addFocusListener(listener)
    if len(fields) < len(every_field):
        dialog.enableYesNoCancel("OK", "More options")
    dialog.addHelp(_help_page(title, every_field))
    dialog.showDialog()
    if dialog.wasCanceled():
        raise Cancelled
    for field, (_, read) in zip(fields, added):
        values[field["key"]] = read().strip()
    return not dialog.wasOKed()


def _in_two_columns(grid, lines):
    """Each line is a label and its field, or a tick box. ImageJ's addToSameRow() loses text fields."""
    rows = (len(lines) + 1) // 2
    top = grid.getConstraints(lines[0][0]).gridy
    for at, line in enumerate(lines):
        for place, part in enumerate(line):
            cell = grid.getConstraints(part)
            cell.gridx = 2 * (at // rows) + (place if len(line) > 1 else 1)
            cell.gridy, cell.gridwidth = top + at % rows, 1
            cell.insets = Insets(3, 12 if part is not line[-1] else 0, 3, 0)
            grid.setConstraints(part, cell)


def _hint(field):
    typed = field["kind"] not in sources.DATA_KINDS + ("bool", "choice")
    may_be_blank = typed and not (field.get("required") or field.get("default"))
    return field.get("help", "") + (" May be left blank." if may_be_blank else "")


def _add(dialog, field, value, image):
    """The field's component, and a function that reads it."""
    kind, label = field["kind"], field["label"]
    if field.get("length") == "physical" and image is not None:
        label = "%s, %s" % (label, images.unit_of(image))
    elif field.get("length") == "pixels" and "pixel" not in label:
        label += ", pixels"
    if kind == "bool":
        dialog.addCheckbox(label, value == "true")
        box = dialog.getCheckboxes().lastElement()
        return box, lambda: "true" if box.getState() else "false"
    if kind in sources.DATA_KINDS or (kind == "choice" and not field.get("many")):
        items = _items(field, value, image)
        dialog.addChoice(label, items, value if value in items else items[0])
        choice = dialog.getChoices().lastElement()
        return choice, lambda: "" if choice.getSelectedItem() == _AUTOMATIC else choice.getSelectedItem()
    if kind == "file":
        dialog.addFileField(label, value)
    elif kind == "folder":
        dialog.addDirectoryField(label, value)
    else:
        dialog.addStringField(label, value, 10 if kind in ("int", "float") else 22)
    text = dialog.getStringFields().lastElement()
    text.setText(value)  # ImageJ ends a folder with a slash, but this may be a pattern or a column's name.
    return text, text.getText


def _items(field, value, image):
    if field["kind"] == "choice":
        return ([] if field.get("default") or field.get("required") else [_AUTOMATIC]) + field["choices"]
    at_hand = sources.offered(field, image)
    if field.get("required") and not field.get("input") and image is not None:
        own = origins.segmentations_of(image) if field["key"] == "labels" else []
        at_hand.sort(key=lambda name: (name == image.getTitle(), name not in own))
    last_file = [value] if value not in at_hand and re.search(r"[/\\]", value) else []
    optional = [] if field.get("required") else [sources.NONE]
    return optional + at_hand + last_file + [_FILE] + ([_FOLDER] if field.get("many") else [])


def _chosen_path(label, wanted):
    path = DirectoryChooser(label).getDirectory() if wanted == _FOLDER else OpenDialog(label).getPath()
    if not path:
        raise Cancelled
    return path


def _help_page(title, fields):
    rows = [
        "<tr valign=top><td><b>%s</b><td><tt>%s</tt><td width=340>%s"
        % tuple(field.get(part, "").replace("<", "&lt;") for part in ("label", "key", "help"))
        for field in fields
    ]
    return "<html><h3>%s</h3><table><tr><th align=left>Field<th align=left>Macro key<th>%s</table>" % (
        title,
        "".join(rows),
    )


class _Hint(MouseAdapter, FocusListener):
    def __init__(self, label, text):
        self._label, self._text = label, text

    def mouseEntered(self, event):
        self._label.setText(self._text)

    def focusGained(self, event):
        self._label.setText(self._text)

    def focusLost(self, event):
        pass
