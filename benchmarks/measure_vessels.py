"""measure-vessels beside scikit-image's skeletonize + SciPy's distance transform + skan.

python benchmarks/measure_vessels.py [--tiny | --light-sheet]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

import vivoseg
from timing import LIGHT_SHEET_SPACING, best_seconds, command_cost, header, row
from vivoseg.core.lazy import Computed


def network_mask(shape: tuple[int, ...], coarseness: float, share: float, seed: int = 0) -> np.ndarray:
    """Winding, branching vessels where random fields vanish. It tiles without seams."""
    random = np.random.default_rng(seed)
    sigmas = coarseness * min(LIGHT_SHEET_SPACING) / np.array(LIGHT_SHEET_SPACING[-len(shape) :])
    squares = np.zeros(shape, np.float32)
    for _ in range(len(shape) - 1):
        field = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), sigmas, mode="wrap")
        squares += (field / field.std()) ** 2
    return squares < np.quantile(squares, share)


def peers(mask: np.ndarray, spacing: tuple[float, ...]) -> object:
    import skan
    from skimage.morphology import skeletonize

    radii = ndimage.distance_transform_edt(mask, spacing) * skeletonize(mask)
    return skan.summarize(skan.Skeleton(radii, spacing=spacing), separator="_")


def side_by_side(shrink: int) -> None:
    header("Mask", "Foreground", "VivoSeg (s)", "skeletonize + distance + skan (s)", "Times as fast")
    for name, full, coarseness, share in (
        ("Wide vessels", (64, 512, 512), 20, 0.05),
        ("Capillaries", (64, 512, 512), 8, 0.05),
        ("2D", (2048, 2048), 14, 0.2),
    ):
        mask = network_mask(tuple(size // shrink for size in full), coarseness, share)
        image = vivoseg.Image(mask, spacing=LIGHT_SHEET_SPACING[-mask.ndim :], unit="um")
        ours = best_seconds(partial(vivoseg.measure_vessels, image))
        theirs = best_seconds(partial(peers, mask, image.spacing), repeats=1)
        row(f"{name}, {' × '.join(map(str, mask.shape))}", f"{share:.0%}", ours, theirs, theirs / ours)


def light_sheet() -> None:
    """The whole command, with every result written."""
    tile = network_mask((100, 480, 480), 14, 0.05)
    planes = Computed(
        (400, 1920, 1920), bool, lambda start, stop: np.tile(tile[np.arange(start, stop) % 100], (1, 4, 4))
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mask.tif")
        vivoseg.write(vivoseg.Image(planes, spacing=LIGHT_SHEET_SPACING, unit="um"), path)
        header("Mask", "Seconds", "Peak memory (GB)")
        row(
            "400 × 1920 × 1920, 5% foreground",
            *command_cost("measure-vessels", path, "--output", Path(folder, "out")),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--light-sheet", action="store_true")
    arguments = parser.parse_args()
    if arguments.light_sheet:
        light_sheet()
    else:
        side_by_side(4 if arguments.tiny else 1)
