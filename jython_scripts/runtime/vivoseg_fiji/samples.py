"""The Samples menu: a simulated image that is ready for its workflow's main item."""

import json

from ij import IJ
from ij.io import RoiDecoder
from java.util import Base64

from vivoseg_fiji import results, worker


def show(caller, description):
    command = json.loads(description)
    caller.check_keys([])
    with worker.session(caller, command["version"]) as python:
        answer = python.ask(caller, {"action": "sample", "name": command["sample"]})
        caller.record(command["label"], [])
        results.show(caller, answer, None)
    image = caller.current_image()
    with caller.unrecorded():
        image.setZ(image.getNSlices() // 2 + 1)  # The first slice shows next to nothing.
        for data in answer["selection"]:
            outline = RoiDecoder.openFromByteArray(Base64.getDecoder().decode(data))
            outline.setPosition(0)
            image.setRoi(outline)
    IJ.showStatus(command["label"] + ": done")
