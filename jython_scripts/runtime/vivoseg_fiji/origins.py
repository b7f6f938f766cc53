"""Which image a menu command means, when the window in front is an earlier command's result."""

from ij import WindowManager

_MADE, _SOURCE, _KIND = "vivoseg.made", "vivoseg.source", "vivoseg.kind"
_LABEL_RESULTS = ("_labels", "_lungs", "_numbered", "_class_map", "_segments")
_OTHER_SEGMENTATIONS = ("_mask", "_portraits")
FIGURE, LABELS, SEGMENTATION = "figure", "labels", "segmentation"


def note(picture, result, source, made):
    """Mark a result with what it is, the image that it came from, and its command's main image."""
    if result["kind"] == "figure":
        picture.setProperty(_KIND, FIGURE)
    elif result["title"].endswith(_LABEL_RESULTS):
        picture.setProperty(_KIND, LABELS)
    elif result["title"].endswith(_OTHER_SEGMENTATIONS):
        picture.setProperty(_KIND, SEGMENTATION)
    # Numbers, so that a closed image's memory is freed.
    for key, image in ((_SOURCE, source), (_MADE, made)):
        if image is not None:
            picture.setProperty(key, image.getID())


def kind_of(image):
    return image.getProperty(_KIND)


def segmentations_of(image):
    """Titles of the open masks and labels that were made from an image."""
    others = [WindowManager.getImage(number) for number in WindowManager.getIDList() or ()]
    return [
        other.getTitle()
        for other in others
        if kind_of(other) in (LABELS, SEGMENTATION) and other.getProperty(_SOURCE) == image.getID()
    ]


def meant(image, field):
    """The image for an input field. A plot is never meant, nor is a mask where raw pixels are needed."""
    if image is None or not (kind_of(image) == FIGURE or (kind_of(image) and field.get("raw"))):
        return image
    for key in (_MADE, _SOURCE) if field["key"] == "mask" else (_SOURCE,):
        number = image.getProperty(key)
        if number is not None and WindowManager.getImage(number) is not None:
            return WindowManager.getImage(number)
    return image
