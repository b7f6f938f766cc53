"""Other programs' ways to the same results. Getting the pixels into a peer is never timed."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import SimpleITK as sitk

from timing import seconds_of
from vivoseg.core.resources import limits
from vivoseg.jvm.gateway import java_class
from vivoseg.jvm.images import to_stack

sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(limits().threads)


@dataclass(frozen=True)
class Peer:
    name: str
    run: Callable[..., object]
    prepare: Callable[[], tuple[Any, ...]] = tuple
    """Gives the arguments of each run."""
    needs_fiji: bool = False
    times_itself: bool = False
    """If so, `run` warms itself up, and returns its seconds."""

    def seconds(self) -> float:
        run = partial(self.run, *self.prepare())
        return run() if self.times_itself else seconds_of(run)

    def best_seconds(self) -> float:
        """The shorter of two runs, after one to warm up."""
        return min([self.seconds() for _ in range(3)][1:])


def on_all_cores(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Gives a single-threaded library the cores that we have."""
    with ThreadPoolExecutor(limits().threads) as pool:
        return list(pool.map(function, items))


def in_fiji(name: str, run: Callable[[Any], object], stack: np.ndarray, spacing: tuple[float, ...]) -> Peer:
    """`run` gets an ImagePlus of fresh pixels each time."""

    def prepare() -> tuple[Any]:
        java_class("ij.Prefs").setThreads(limits().threads)
        image = java_class("ij.ImagePlus")("stack", to_stack(stack.copy()))
        calibration = image.getCalibration()
        calibration.pixelDepth, calibration.pixelHeight, calibration.pixelWidth = map(float, spacing)
        return (image,)

    return Peer(name, run, prepare, needs_fiji=True)


def fiji_response(image: Any, sigma: float) -> Any:
    return java_class("features.TubenessProcessor")(float(sigma), True).generateImage(image)


def fiji_tubeness(stack: np.ndarray, sigma: float, spacing: tuple[float, ...]) -> Peer:
    return in_fiji("Fiji", partial(fiji_response, sigma=sigma), stack, spacing)


def imagej(stack: np.ndarray, *commands: tuple[str, str]) -> Peer:
    """Menu commands and their options, with ImageJ's own threading."""
    return in_fiji(
        "ImageJ", lambda image: [java_class("ij.IJ").run(image, *each) for each in commands], stack, (1, 1, 1)
    )


def itk_image(pixels: Any, spacing: Iterable[float] | None = None, dtype: Any = None) -> sitk.Image:
    image = sitk.GetImageFromArray(np.asarray(pixels, dtype))
    if spacing is not None:
        image.SetSpacing([float(step) for step in spacing][::-1])
    return image


def objectness(image: sitk.Image, sigma: float) -> sitk.Image:
    return sitk.ObjectnessMeasure(sitk.SmoothingRecursiveGaussian(image, sigma), objectDimension=1)


def simpleitk_objectness(stack: np.ndarray, sigma: float, spacing: tuple[float, ...]) -> Peer:
    return Peer("SimpleITK", objectness, lambda: (itk_image(stack, spacing, np.float32), sigma))


def itk_pieces(mask: sitk.Image, min_size: int = 0) -> sitk.Image:
    """The objects of at least this size, numbered from the largest down."""
    return sitk.RelabelComponent(sitk.ConnectedComponent(mask), min_size)


def itk_distance_to(mask: np.ndarray, spacing: Iterable[float]) -> np.ndarray:
    """Several times as fast as SciPy's transform."""
    signed = sitk.SignedMaurerDistanceMap(
        itk_image(mask, spacing, np.uint8), squaredDistance=False, useImageSpacing=True
    )
    return sitk.GetArrayFromImage(signed).clip(0)


def overlap_dice(found: np.ndarray, true: np.ndarray) -> float:
    return 2 * np.count_nonzero(found & true) / (np.count_nonzero(found) + np.count_nonzero(true) or 1)
