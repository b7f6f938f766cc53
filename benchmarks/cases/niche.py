"""The bone-marrow workflow."""

from functools import partial

import numpy as np
from scipy import ndimage
from skimage.segmentation import felzenszwalb

import vivoseg
from cases import EVEN, WORKFLOW, Call, Order, case
from peers import Peer, itk_distance_to, on_all_cores
from vivoseg.validation.marrow import simulate_marrow

_SPACING, _DRAWS = (2.0, 1.0, 1.0), 999


def _simulated(shape: tuple[int, ...], seed: int) -> tuple[np.ndarray, ...]:
    made = simulate_marrow(shape, _SPACING, seed=seed)
    return tuple(np.asarray(each) for each in (made.image, made.labels, made.bone, made.vessel))


def _marrow(order: Order) -> tuple[np.ndarray, ...]:
    """The four channels, the cells' labels, the bone and the vessels."""
    return order.cached(_simulated, order.shape((17, 163, 179), (12, 64, 64)))


def _image(pixels: np.ndarray) -> vivoseg.Image:
    return vivoseg.Image(pixels, "CZYX"[-pixels.ndim :], spacing=_SPACING, unit="um")


def _segments(planes: np.ndarray, scale: float = 100) -> list[np.ndarray]:
    return on_all_cores(partial(felzenszwalb, scale=scale), planes)


def _random_distances(labels: np.ndarray, bone: np.ndarray, vessel: np.ndarray) -> list[np.ndarray]:
    """Each cell's least distances, where it lies and in random free places."""
    maps = [itk_distance_to(part, _SPACING).ravel() for part in (bone, vessel)]
    taken, random, found = (bone | vessel).ravel(), np.random.default_rng(0), []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == label
        edge = np.ravel_multi_index(np.nonzero(inside > ndimage.binary_erosion(inside)), labels.shape)
        corners = random.integers(np.subtract(labels.shape, inside.shape) + 1, size=(2 * _DRAWS, 3))
        corners[0] = [side.start for side in box]
        places = np.ravel_multi_index(corners.T, labels.shape)[:, None] + edge
        free = places[~taken[places].any(axis=1)][: 1 + _DRAWS]
        found += [distance[free].min(axis=1) for distance in maps]
    return found


@case("lh-seg", WORKFLOW)
def lh_seg(order: Order) -> Call:
    """scikit-image's `felzenszwalb` alone, which is spared the neighbourhoods and the linking."""
    dye = _marrow(order)[0][0]
    return Call(dye.shape, [_image(dye)], {}, [Peer("scikit-image", partial(_segments, dye))])


@case("preview-lh-seg", EVEN)
def preview_lh_seg(order: Order) -> Call:
    """`felzenszwalb` alone, at three scales."""
    dye = _marrow(order)[0][0]
    dye = dye[: len(dye) // 2]
    peer = Peer("scikit-image", lambda: [_segments(dye, scale) for scale in (30, 100, 500)])
    return Call(dye.shape, [_image(dye)], {}, [peer])


@case("niche-distances", EVEN)
def niche_distances(order: Order) -> Call:
    """Baseline: SimpleITK's distance maps, and 999 random places for each cell's surface in NumPy."""
    _, labels, bone, vessel = _marrow(order)
    peer = Peer("baseline in SimpleITK", partial(_random_distances, labels, bone, vessel))
    return Call(labels.shape, [_image(labels)], {"bone": _image(bone), "vessel": _image(vessel)}, [peer])


@case("analyze-niche", WORKFLOW)
def analyze_niche(order: Order) -> Call:
    """Baseline: `felzenszwalb` on three channels, and that of `niche-distances` on the true masks."""
    channels, *truth = _marrow(order)

    def plainly() -> object:
        return [_segments(channels[at]) for at in (0, 2, 3)], _random_distances(*truth)

    peers = [Peer("baseline in scikit-image", plainly)]
    return Call(channels.shape[1:], [_image(channels)], {"cells": 1, "bone": 3, "vessel": 4}, peers)
