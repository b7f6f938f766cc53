"""The echo, lung and larva workflows."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import measure, registration, restoration

import vivoseg
from cases import EVEN, WORKFLOW, Call, Order, case
from cases.specimens import bytes_of
from echo import peer_rate
from larva_paper import paper_steps
from lung import simpleitk_vessels, simulated_scan
from peers import Peer, itk_image, on_all_cores
from vivoseg.validation.larvae import PHENOTYPES, VIEWS, simulate_view
from vivoseg.validation.ventricle import Heart, beating

_ECHO_SIDES, _ECHO_SPACING, _FPS = (283, 311), (0.0105, 0.0105), 41.0


def _heart(frames: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    made = beating(Heart(fps=_FPS, phase=0.7), (frames, *_ECHO_SIDES), _ECHO_SPACING, seed=seed)
    return np.asarray(made.image), np.asarray(made.mask)


def _heart_model(epochs: int, seed: int) -> bytes:
    shape = (4, *_ECHO_SIDES)
    made = [beating(Heart(angle=40 * n, fps=12), shape, _ECHO_SPACING, seed=seed + 1 + n) for n in range(4)]
    images, masks = [each.image for each in made], [each.mask for each in made]
    return bytes_of(vivoseg.train(images, masks=masks, epochs=epochs).model)


def _video(pixels: np.ndarray) -> vivoseg.Image:
    return vivoseg.Image(pixels, "TYX", spacing=_ECHO_SPACING, unit="mm")


@case("ejection-fraction", WORKFLOW)
def ejection_fraction(order: Order) -> Call:
    """The default network, beside the paper's U-Net++ in PyTorch, whose time is projected from 3 frames."""
    video, _ = order.cached(_heart, order.count(37, 8))
    model = order.file("heart.vivoseg", order.cached(_heart_model, 30))
    some = np.pad(video[:3], [(0, 0), *((0, -side % 32) for side in _ECHO_SIDES)])
    peer = Peer("U-Net++, projected", lambda: len(video) / peer_rate(some), times_itself=True)
    return Call(video.shape, [_video(video)], {"model": model, "fps": _FPS}, [peer])


@case("ejection-fraction", WORKFLOW, "from an outline")
def tracked_ejection_fraction(order: Order) -> Call:
    """Baseline: scikit-image's Lucas-Kanade flow at a third of the size carries the outline along."""
    video, masks = order.cached(_heart, order.count(37, 8))
    outline = max(measure.find_contours(masks[0]), key=len)

    def plainly() -> list[np.ndarray]:
        frames = measure.block_reduce(video, (1, 3, 3), np.mean, func_kwargs={"dtype": np.float32})
        flows = on_all_cores(lambda pair: registration.optical_flow_ilk(*pair, num_warp=3), pairwise(frames))
        outlines = [outline.T / 3]
        for flow in flows:
            outlines.append(outlines[-1] + [ndimage.map_coordinates(f, outlines[-1], order=1) for f in flow])
        return outlines

    options = {"outline": [vivoseg.Roi("area", (outline[:, ::-1] + 0.5,))], "drawn_on": 1, "fps": _FPS}
    return Call(video.shape, [_video(video)], options, [Peer("baseline in scikit-image", plainly)])


@case("masks-from-tracings", EVEN)
def masks_from_tracings(order: Order) -> Call:
    """Baseline: the coloured pixels, closed and filled in SciPy, and scikit-image's inpainting."""
    video, masks = order.cached(_heart, order.count(5))
    line = ndimage.morphological_gradient(masks.astype(np.uint8), (1, 3, 3)) > 0
    frames = np.stack([np.where(line, np.uint8(value), video) for value in (0, 255, 255)], axis=1)

    def plainly(rgb: np.ndarray) -> object:
        marks = ndimage.maximum_filter(np.ptp(rgb, axis=0) > 40, 3)
        inside = ndimage.binary_erosion(ndimage.binary_fill_holes(marks), iterations=2)
        return inside, restoration.inpaint_biharmonic(rgb[0], marks)

    peers = [Peer("baseline in scikit-image", partial(on_all_cores, plainly, frames))]
    return Call(video.shape, [vivoseg.Image(frames, "TCYX")], {}, peers)


def _scan(shape: tuple[int, ...], seed: int) -> tuple[np.ndarray, tuple[float, ...]]:
    scan = simulated_scan(shape, seed)
    return np.asarray(scan), scan.spacing


def _chest(order: Order) -> vivoseg.Image:
    hu, spacing = order.cached(_scan, order.shape((83, 157, 163), (62, 118, 94)))
    return vivoseg.Image(hu, "ZYX", spacing=spacing, unit="mm")


@case("segment-lungs", WORKFLOW)
def segment_lungs(order: Order) -> Call:
    """Baseline: the two largest pieces of air that do not touch a slice's edge, closed by a box, in SciPy."""
    scan = _chest(order)
    hu = np.asarray(scan)

    def plainly() -> np.ndarray:
        labels, _ = ndimage.label(hu < -400)
        sizes = np.bincount(labels.ravel())
        sizes[0] = sizes[labels[:, [0, -1]]] = sizes[labels[:, :, [0, -1]]] = 0
        numbers = np.zeros(len(sizes), np.uint8)
        numbers[np.argsort(sizes)[-2:]] = 1, 2
        return ndimage.grey_closing(numbers[labels], 7)

    return Call(scan.shape, [scan], {}, [Peer("baseline in SciPy", plainly)])


@case("segment-lung-vessels", WORKFLOW)
def segment_lung_vessels(order: Order) -> Call:
    """SimpleITK's objectness at the same scales, and a threshold. It is spared finding the lungs."""
    scan = _chest(order)
    peer = Peer("SimpleITK", simpleitk_vessels, lambda: (itk_image(scan, scan.spacing, np.float32),))
    return Call(scan.shape, [scan], {}, [peer])


def _views(phenotype: str, shape: tuple[int, ...], seed: int) -> list[np.ndarray]:
    return [simulate_view(phenotype, view, seed, shape).image for view in VIEWS]


def _phenotypes(seed: int) -> bytes:
    tables = []
    for name in PHENOTYPES:
        for number in range(4):
            side, top = _views(name, (100, 512), seed + 1 + number)
            tables.append(vivoseg.measure_larvae(side, second_view=top).larvae.assign(**{"class": name}))
    return bytes_of(vivoseg.train_classifier(pd.concat(tables), method="svm").classifier)


@case("measure-larvae", WORKFLOW)
def measure_larvae(order: Order) -> Call:
    """Baseline: the paper's steps in scikit-image, on two views."""
    side, top = views = order.cached(_views, "wild-type", order.shape((167, 853), (64, 320)))
    peer = Peer("baseline in scikit-image", partial(on_all_cores, paper_steps, views))
    return Call(side.shape, [vivoseg.Image(side)], {"second_view": vivoseg.Image(top)}, [peer])


@case("sort-larvae", WORKFLOW)
def sort_larvae(order: Order) -> Call:
    """The same baseline, which is spared the classifier."""
    call = measure_larvae(order)
    call.options["classifier"] = order.file("phenotypes.json", order.cached(_phenotypes))
    return call
