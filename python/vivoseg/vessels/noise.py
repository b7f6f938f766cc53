"""Telling an image of nothing but noise from one with structure.

Any automatic threshold splits noise in two. But binning n voxels divides the variance of
independent noise by n, and that of anything larger than a voxel by less. Noise that neighbours
share also falls by less, but it stays normally distributed, which vessels never are.
"""

import numpy as np

from vivoseg.core.lazy import Volume

_SAMPLED_PLANES = 12
_FEWEST_SAMPLES = 200
_STANDARD_ERRORS = 5.0
# Cameras add faint row and column patterns, which a large sample would otherwise call structure.
_LEAST_EXCESS = 0.15
_CROP_BINS = 48**2
# Independent noise has 0.9, and noise that is blurred by 1.5 pixels 1.2.
_LEAST_RELIEF = 1.6


def is_only_noise(volume: Volume) -> bool:
    """Whether the planes, at every scale, vary no more than their pixel noise explains."""
    if min(volume.shape[1:]) < 16 or volume.size < 8 * _FEWEST_SAMPLES:
        return False
    count = min(len(volume), max(_SAMPLED_PLANES, 2**22 // (volume.size // len(volume))))
    sample = np.unique(np.linspace(0, len(volume) - 1, count).round().astype(int)).tolist()
    # One plane mostly settles it.
    if _has_structure(volume[len(volume) // 2][None]):
        return False
    planes = np.stack([volume[z] for z in sample])
    # A small sample cannot show that its values are not normal.
    return bool(_curvature(planes.astype(np.float32)).any()) and not _has_structure(
        planes, may_share=planes.size >= 96**2
    )


def _has_structure(planes: np.ndarray, may_share: bool = True) -> bool:
    planes = planes.astype(np.float32)
    pixel_variance = np.mean(np.square(_curvature(planes)))
    scales = []
    if len(planes) > 1:
        scales.append((_curvature(planes[1:] + planes[:-1]), 2 * pixel_variance))
    for level in range(1, 5):
        height, width = (side // 2 * 2 for side in planes.shape[1:])
        planes = planes[:, 0:height:2] + planes[:, 1:height:2]
        planes = planes[..., 0:width:2] + planes[..., 1:width:2]
        scales.append((_curvature(planes), 4**level * pixel_variance))
        if level == 2 and planes[0].size <= _CROP_BINS and _has_relief(planes):
            return True
    finest, if_independent = scales[-4]
    shared = may_share and np.mean(np.square(finest)) > 2 * if_independent
    return any(
        _exceeds(values, variance) and not (shared and _is_normal(values)) for values, variance in scales
    )


def _has_relief(planes: np.ndarray) -> bool:
    """Whether, lighting aside, far pixels differ much more than neighbours. It needs few samples."""
    y, x = (
        np.linspace(-1, 1, side)[at].ravel()
        for side, at in zip(planes.shape[1:], np.indices(planes.shape[1:]), strict=True)
    )
    lighting, values = (
        np.column_stack([np.ones_like(y), y, x, y * y, y * x, x * x]),
        planes.reshape(len(planes), -1).T,
    )
    relief = (values - lighting @ np.linalg.lstsq(lighting, values, rcond=None)[0]).T.reshape(planes.shape)
    steps = min(np.abs(np.diff(relief, axis=axis)).mean() for axis in (1, 2))
    return bool(relief.std() > _LEAST_RELIEF * steps)


def _curvature(planes: np.ndarray) -> np.ndarray:
    """The Laplacian of each plane, which ignores an even slope of the light."""
    around = planes[:, :-2, 1:-1] + planes[:, 2:, 1:-1] + planes[:, 1:-1, :-2] + planes[:, 1:-1, 2:]
    return around - 4 * planes[:, 1:-1, 1:-1]


def _chance(values: np.ndarray) -> float:
    """How far a variance may be off by chance. Neighbours share pixels, so each counts as half a sample."""
    return _STANDARD_ERRORS * (4 / values.size) ** 0.5


def _exceeds(values: np.ndarray, variance: float) -> bool:
    if values.size < _FEWEST_SAMPLES:
        return False
    return bool(values.var() > variance * (1 + max(_chance(values), _LEAST_EXCESS)))


def _is_normal(values: np.ndarray) -> bool:
    standard = (values - values.mean()) / (values.std() or 1)
    squares = np.square(standard)
    skew, kurtosis = np.mean(squares * standard), np.mean(np.square(squares)) - 3
    return bool(abs(skew) < max(1.5 * _chance(values), 0.1) and abs(kurtosis) < max(3 * _chance(values), 0.2))


def pixel_noise(volume: Volume) -> float:
    """The standard deviation of independent noise, from a difference in which smooth signal cancels."""
    height, width = (side // 2 * 2 for side in volume.shape[1:])
    if not height * width:
        return 0.0
    planes = np.stack([volume[z] for z in {len(volume) * part // 6 for part in (1, 3, 5)}]).astype(np.float32)
    down = planes[:, 0:height:2] - planes[:, 1:height:2]
    return float(np.abs(down[..., 0:width:2] - down[..., 1:width:2]).mean() * np.sqrt(np.pi / 8))
