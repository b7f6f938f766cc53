"""measure-objects beside scikit-image's regionprops, on simulated label images.

The peer is asked only for the features that both have, and in 3D for no surface, which it lacks.
`--small` checks that the script runs.
"""

import sys
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import measure

import vivoseg
from timing import best_seconds, header, row

SHARED = ("label", "area", "centroid", "equivalent_diameter_area", "axis_major_length", "axis_minor_length")
SHARED += ("intensity_mean", "intensity_std", "intensity_min", "intensity_max")


def blobs(shape: tuple[int, ...], grain: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A grey image, and the labels of random objects."""
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), grain, mode="wrap")
    labels = measure.label(field > 1.7 * field.std()).astype(np.int32)
    grey = random.integers(0, 4096, shape, np.uint16)
    # The peer's axis lengths fail on objects that lie within one plane.
    labels[np.bincount(labels.ravel())[labels] < 3 ** len(shape)] = 0
    return grey, labels


def regionprops(grey: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    return measure.regionprops_table(labels, grey, SHARED + ("perimeter_crofton",) * (labels.ndim == 2))


def main() -> None:
    shrink = 8 if "--small" in sys.argv else 1
    header("Image", "Objects", "Seconds", "regionprops, seconds", "Times as fast")
    for shape, grain in (((2048, 2048), 2), ((64, 512, 512), 2), ((64, 512, 512), 6)):
        shape = (*shape[:-2], shape[-2] // shrink, shape[-1] // shrink)
        grey, labels = blobs(shape, grain)
        ours = partial(vivoseg.measure_objects, grey, labels=labels)
        seconds = best_seconds(ours)
        theirs = best_seconds(partial(regionprops, grey, labels), 1)
        row(" × ".join(map(str, shape)), len(ours().features), seconds, theirs, theirs / seconds)


if __name__ == "__main__":
    main()
