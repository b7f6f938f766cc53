"""An operation, or a batch of one, as an ImageJ command."""

import json

from ij import IJ

from vivoseg_fiji import dialog, images, origins, results, sources, tables, worker
from vivoseg_fiji.errors import Failure

_last_typed = {}
"""For dialogs only. A macro never sees these."""


def operation(caller, description):
    command = json.loads(description)
    label, fields = command["label"], command["fields"]
    image = caller.current_image()
    main = next((field for field in fields if field.get("input")), None)
    takes_image = main is not None and main["kind"] in ("image", "mask")
    if caller.scripted:
        values = _from_macro(caller, fields)
    else:
        in_front, image = image, origins.meant(image, main) if takes_image else image
        values = _from_dialog(command, main if takes_image else None, image)
        if image is not in_front:
            values.setdefault(main["key"], image.getTitle())

    if takes_image and values.get(main["key"]):
        image = sources.image_titled(values[main["key"]])
    elif takes_image and image is None:
        raise Failure("There is no open image.")
    for key, value in _at_hand(fields, image, takes_image).items():
        values[key] = values.get(key) or value

    with worker.session(caller, command["version"]) as python:
        request = {"action": "run", "operation": command["operation"], "options": {}, "data": {}}
        for field in fields:
            key, text = field["key"], values.get(field["key"], "")
            if field["kind"] not in sources.DATA_KINDS:
                request["options"][key] = text
            elif text and text.lower() != sources.NONE:
                request["data"][key] = sources.sent(field, text, image, python.folder, caller)
            elif field is main and takes_image and image is not None:
                request["data"][key] = [images.sent(image, python.folder, caller)]
        answer = python.ask(caller, request)
        caller.record(label, _to_record(fields, values, image))
        if tables.RESULTS in values.values() and not tables.has_stand_in():
            # A row added to the user's data would change the next run's result.
            own = {"kind": "table", "title": tables.RESULTS + "_summary", "columns": answer.pop("summary")}
            answer["results"] += [own] if own["columns"] else []
        results.show(caller, answer, image if takes_image else None)
    _finish(label, answer)


def batch(caller, description):
    command = json.loads(description)
    label, own = command["label"], command["fields"]
    if caller.scripted:
        values = caller.options_with([r"\w+"])
    else:
        worker.warm_up()
        values = _last_typed[label] = dialog.asked(label, command["summary"], own, _last_typed.get(label, {}))
    with worker.session(caller, command["version"]) as python:
        chosen = python.ask(caller, {"action": "describe", "operation": values.get("operation", "")})
    fields = own + chosen["fields"]
    if caller.scripted:
        values = _from_macro(caller, fields)
    elif chosen["fields"]:
        key = (label, chosen["label"])
        _last_typed[key] = dialog.asked(label, chosen["summary"], chosen["fields"], _last_typed.get(key, {}))
        values = dict(values.items() + _last_typed[key].items())
    with worker.session(caller, command["version"]) as python:
        answer = python.ask(caller, {"action": "batch", "options": values})
        caller.record(label, _to_record(fields, values, None))
        results.show(caller, answer, None)
    _finish(label, answer)


def _finish(label, answer):
    if answer.get("failure"):
        raise Failure(answer["failure"])
    IJ.showStatus(label + ": done")


def _from_macro(caller, fields):
    switches = [field["key"] for field in fields if field["kind"] == "bool"]
    caller.check_keys([field["key"] for field in fields], switches)
    return {key: value.strip() for key, value in caller.options_with(switches).items()}


def _at_hand(fields, image, takes_image):
    """Defaults that come from the open image: its selection and its channel."""
    data = [field for field in fields if field["kind"] in sources.DATA_KINDS]
    values = {field["key"]: sources.default(field, image) for field in data}
    if takes_image and image is not None and image.getNChannels() > 1:
        channel = unicode(image.getC())
        values.update((field["key"], channel) for field in fields if field.get("follows_channel"))
    return dict(item for item in values.items() if item[1])


def _from_dialog(command, main, image):
    label, fields, message = command["label"], command["fields"], command["summary"]
    if main and not main.get("many"):
        if image is None:
            raise Failure(
                "There is no open image. Open one, or one of Plugins > VivoSeg > Samples. "
                "To work on a folder, choose Batch (VivoSeg)."
            )
        fields = [field for field in fields if field is not main]
        message += "\n" + _described(image)
    if image is not None and image.getNChannels() == 1 and image.getBitDepth() != 24:
        fields = [dict(field, advanced=True) if field.get("follows_channel") else field for field in fields]
    worker.warm_up()
    transient = [field["key"] for field in fields if field.get("follows_channel") or field.get("input")]
    values = dict(item for item in _last_typed.get(label, {}).items() if item[0] not in transient)
    values.update(_at_hand(fields, image, bool(main)))
    if main and main.get("many") and image is not None:
        values[main["key"]] = image.getTitle()
    values = _last_typed[label] = dialog.asked(label, message, fields, values, image)
    if main and image is not None and values.get(main["key"]) == image.getTitle():
        return dict(item for item in values.items() if item[0] != main["key"])
    return dict(values)


def _described(image):
    calibration = image.getCalibration()
    if images.unit_of(image) == images.PIXELS:
        return "Image: %s\nIt has no metric scale, so sizes are in pixels (see Image > Properties)." % (
            image.getTitle()
        )
    sizes = [calibration.pixelWidth, calibration.pixelHeight, calibration.pixelDepth]
    voxel = " x ".join("%.4g" % size for size in sizes[: 3 if image.getNSlices() > 1 else 2])
    return "Image: %s (%s %s)" % (image.getTitle(), voxel, images.unit_of(image))


def _to_record(fields, values, image):
    """The numbers and choices of the short dialog, and whatever else differs from its default."""
    pairs = []
    for field in fields:
        value = values.get(field["key"], "")
        if value == sources.NONE and field["kind"] in sources.DATA_KINDS:
            needed = sources.default(field, image)
        else:
            needed = value != field.get("default") or not (field.get("advanced") or field["kind"] == "bool")
        if value and needed:
            pairs.append((field["key"], value))
    return pairs
