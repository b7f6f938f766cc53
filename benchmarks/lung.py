"""From a DICOM folder to a saved vessel mask, beside SimpleITK's objectness at the same scales.

python benchmarks/lung.py [Z,Y,X]
"""

import functools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import vivoseg
from peers import objectness
from timing import command_cost, header, row
from vivoseg.lung.segment import SIGMAS_MM

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ct_files import save_scan


def simulated_scan(shape: tuple[int, ...], seed: int = 1) -> vivoseg.Image:
    """At 300 x 512 x 512, an adult's chest with air around it."""
    body = (shape[0], shape[1] * 3 // 4, shape[2] * 15 // 16)
    image = vivoseg.make_phantom(kind="chest", shape=body, spacing=(1, 0.7, 0.7), seed=seed).image
    margins = [
        ((whole - part) // 2, (whole - part + 1) // 2) for whole, part in zip(shape, body, strict=True)
    ]
    return image.replace(data=np.pad(image, margins, constant_values=-1000))


def simpleitk_vessels(scan: sitk.Image) -> sitk.Image:
    responses = (objectness(scan, sigma) * sigma**2 for sigma in SIGMAS_MM)
    return sitk.BinaryThreshold(functools.reduce(sitk.Maximum, responses), 20, 1e9)


def simpleitk_seconds(folder: Path, output: Path) -> float:
    """Read, objectness at each scale, a threshold, and write. It is spared finding the lungs."""
    start = time.perf_counter()
    scan = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)), sitk.sitkFloat32)
    sitk.WriteImage(simpleitk_vessels(scan), str(output))
    return time.perf_counter() - start


if __name__ == "__main__":
    size = tuple(map(int, sys.argv[1].split(","))) if len(sys.argv) > 1 else (300, 512, 512)
    with tempfile.TemporaryDirectory() as scratch:
        dicom = Path(scratch, "chest")
        save_scan(dicom, simulated_scan(size))
        runs = [
            command_cost("segment-lung-vessels", dicom, "--output", Path(scratch, str(n))) for n in range(3)
        ]
        seconds, gigabytes = min(runs)
        peer = simpleitk_seconds(dicom, Path(scratch, "peer.nii.gz"))
    header("Voxels", "Whole command (s)", "Peak memory (GB)", "SimpleITK (s)", "Times as fast")
    row(" x ".join(map(str, size)), seconds, gigabytes, peer, peer / seconds)
