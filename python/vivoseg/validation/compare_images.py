"""How alike two grey images are."""

from typing import Annotated

import numpy as np

from vivoseg.core.blocks import even_ranges, map_ranges, map_slabs, parallel_map
from vivoseg.core.citations import KUGLER
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Option
from vivoseg.core.results import Results
from vivoseg.steps.intensities import grey_volume

SSIM = "Wang, Bovik, Sheikh and Simoncelli (2004), IEEE Transactions on Image Processing 13, 600-612."
_BINS = 256
_WINDOW = 7
_TILE_VOXELS = 2**19


@operation("Validation", citations=(KUGLER, SSIM))
def compare_images(
    image: Image,
    *,
    reference: Image,
    data_range: Annotated[float | None, Option("Range of values for SSIM", positive=True), ADVANCED] = None,
) -> Results:
    """Compare two images: their differences, structural similarity (SSIM) and mutual information.

    Parameters
    ----------
    reference
        The image to compare with, of the same size.
    data_range
        Default: 255 for two 8-bit images, else from the lowest value in either image to the highest.
    """
    if image.volume.shape != reference.volume.shape:
        sizes = [" x ".join(map(str, each.shape)) for each in (image, reference)]
        raise InputError(f"{image.name} is {sizes[0]}, but the reference {reference.name} is {sizes[1]}.")
    ranges = [_range(grey_volume(each)) for each in (image, reference)]
    if data_range is None:
        data_range = 255.0 if image.dtype == reference.dtype == np.uint8 else float(np.ptp(ranges)) or 1.0

    def totals(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float, np.ndarray]:
        pair = first.ravel(), second.ravel()

        def of_part(part: tuple[int, int]) -> tuple[float, float, float, np.ndarray]:
            one, other = (values[slice(*part)] for values in pair)
            gap = np.abs(np.subtract(one, other, dtype=float))
            joint = np.bincount(_bins(one, *ranges[0]) * _BINS + _bins(other, *ranges[1]), minlength=_BINS**2)
            return np.square(gap).sum(), gap.sum(), gap.max(), joint

        squares, absolute, largest, joint = zip(
            *parallel_map(of_part, even_ranges(first.size, _TILE_VOXELS)), strict=True
        )
        return sum(squares), sum(absolute), max(largest), np.sum(joint, axis=0)

    squares, absolute, largest, joint = zip(
        *map_slabs(totals, image.volume, reference.volume, label="Comparing"), strict=True
    )
    counts = np.sum(joint, axis=0).reshape(_BINS, _BINS)
    summary = {
        "ssd": float(sum(squares)),
        "sad": float(sum(absolute)),
        "max_absolute_difference": float(max(largest)),
        "mse": float(sum(squares)) / image.volume.size,
        "ssim": _ssim(image.volume, reference.volume, data_range),
        "mutual_information_bits": max(
            _entropy(counts.sum(0)) + _entropy(counts.sum(1)) - _entropy(counts), 0
        ),
    }
    notes = [f"SSIM needs {_WINDOW} pixels or more on each side."] if np.isnan(summary["ssim"]) else []
    return Results(summary=summary, chosen={"data_range": data_range}, notes=notes)


def _range(volume: Volume) -> tuple[float, float]:
    extremes = np.array(
        list(map_slabs(lambda slab: (slab.min(), slab.max()), volume, label="Reading")), float
    )
    return extremes.min(), extremes.max()


def _bins(values: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled = (values.astype(float) - low) * (_BINS / ((high - low) or 1))
    return scaled.astype(np.intp).clip(0, _BINS - 1)


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log2(shares))


def _ssim(first: Volume, second: Volume, data_range: float) -> float:
    """The mean over all whole windows. A stack that is thinner than a window is compared slice by slice."""
    from skimage.metrics import structural_similarity

    depth, height, width = first.shape
    if min(height, width) < _WINDOW:
        return np.nan
    extra_rows, extra_planes = _WINDOW - 1, _WINDOW - 1 if depth >= _WINDOW else 0

    def slab_total(start: int, stop: int) -> float:
        slabs = [volume[start : stop + extra_planes] for volume in (first, second)]
        planes = len(slabs[0]) - extra_planes
        if planes <= 0:
            return 0.0

        def band_total(rows: tuple[int, int]) -> float:
            one, other = (slab[:, rows[0] : rows[1] + extra_rows].astype(float) for slab in slabs)
            mean = structural_similarity(
                one, other, win_size=_WINDOW, data_range=data_range, channel_axis=None if extra_planes else 0
            )
            return mean * planes * (rows[1] - rows[0])

        bands = even_ranges(height - extra_rows, max(_TILE_VOXELS // (len(slabs[0]) * width), 32))
        return sum(parallel_map(band_total, bands))

    total = sum(map_ranges(slab_total, first, second, label="Structural similarity"))
    return float(total / ((depth - extra_planes) * (height - extra_rows)))
