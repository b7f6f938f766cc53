"""Which image a menu command means, when the window in front is an earlier command's result."""

from ij import WindowManager

_MADE, _SOURCE, _KIND = "vivoseg.made", "vivoseg.source", "vivoseg.kind"
FIGURE, BY_PRODUCT, LABELS, SEGMENTATION = "figure", "by-product", "labels", "segmentation"
_RESULT_NAMES = {
    BY_PRODUCT: ("_skeleton", "_diameter_map", "_portraits"),
    LABELS: ("_labels", "_lungs", "_numbered", "_class_map", "_segments"),
    SEGMENTATION: ("_mask",),
}


def note(picture, result, source, made):
    """Mark a result with what it is, the image that it came from, and its command's main image."""
    kinds = [kind for kind, names in _RESULT_NAMES.items() if result["title"].endswith(names)]
    for kind in [FIGURE] if result["kind"] == "figure" else kinds:
        picture.setProperty(_KIND, kind)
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
    """The image for an input field. A plot or a skeleton is never meant, nor a mask where pixels are."""
    kind = image and kind_of(image)
    if not (kind in (FIGURE, BY_PRODUCT) or (kind and field.get("raw"))):
        return image
    shows_a_mask = kind == FIGURE and field["key"] == "mask"
    for key in (_MADE, _SOURCE) if shows_a_mask else (_SOURCE,):
        number = image.getProperty(key)
        if number is not None and WindowManager.getImage(number) is not None:
            return meant(WindowManager.getImage(number), field)
    return image
