"""A batch against a plain loop that writes the same files, and growth at ten times the input.

python benchmarks/batch.py [--images 500] [--side 900] [--planes 40] [--plane-side 1920]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from timing import command_cost, header, row, vessel_planes

SEGMENT = ("segment-vessels", "--method", "sato", "--sigma", "8")
# It prints the seconds of the loop alone, without its imports.
LOOP = """
import sys, time, vivoseg
from pathlib import Path
images, folder = sorted(Path(sys.argv[1]).glob("*.tif")), Path(sys.argv[2])
vivoseg.segment_vessels(vivoseg.read(images[0]), method="sato", sigma=8)
start = time.perf_counter()
for path in images:
    result = vivoseg.segment_vessels(vivoseg.read(path), method="sato", sigma=8)
    vivoseg.write(result.mask, folder / f"{path.stem}_mask.tif")
    result.overlay.save(folder / f"{path.stem}_overlay.png")
print(time.perf_counter() - start)
"""


def many_images(folder: Path, count: int, side: int) -> None:
    images, looped = folder / "images", folder / "looped"
    images.mkdir(), looped.mkdir()
    planes = list(vessel_planes((min(count, 20), side, side)))
    for number in range(count):
        tifffile.imwrite(images / f"fish{number:04}.tif", np.roll(planes[number % len(planes)], number, 1))
    one_thread = dict.fromkeys(("VIVOSEG_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    start = time.perf_counter()
    in_loop = subprocess.check_output(
        [sys.executable, "-c", LOOP, images, looped], env=os.environ | one_thread
    )
    loop = time.perf_counter() - start
    command = (*SEGMENT, images / "*.tif", "--output", folder / "batch")
    batch, _ = command_cost(*command)
    repeat, _ = command_cost(*command)
    tenth = sorted(images.iterdir())[: max(count // 10, 1)]
    small, _ = command_cost(*SEGMENT, *tenth, "--output", folder / "tenth")
    header(
        "Images",
        "Loop, ms each",
        "Loop, s",
        "Batch, s",
        "Speed-up",
        "Repeated, s",
        "Time over a tenth's",
        "Report, MB",
    )
    report = (folder / "batch" / "report.html").stat().st_size / 1e6
    row(count, 1000 * float(in_loop) / count, loop, batch, loop / batch, repeat, batch / small, report)


def deep_stacks(folder: Path, planes: int, side: int) -> None:
    for depth in (planes, 10 * planes):
        shape = (depth, side, side)
        tifffile.imwrite(
            folder / f"{depth}.tif",
            vessel_planes(shape),
            shape=shape,
            dtype="uint16",
            bigtiff=True,
            metadata={"axes": "ZYX"},
        )
    header("Operation", f"{planes} planes, s", f"{10 * planes} planes, s", "Growth", "GB", "GB at ten times")
    for command in (("threshold",), ("tubeness", "--sigma", "8"), SEGMENT, ("segment-vessels",)):
        costs = []
        for depth in (planes, planes, 10 * planes):
            with tempfile.TemporaryDirectory(dir=folder) as output:
                costs.append(command_cost(*command, folder / f"{depth}.tif", "--output", output))
        _, (short, little), (long, much) = costs
        row(" ".join(command), short, long, long / short, little, much)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"images": 500, "side": 900, "planes": 40, "plane-side": 1920}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.images:
            many_images(Path(scratch), given.images, given.side)
        if given.planes:
            deep_stacks(Path(scratch), given.planes, given.plane_side)
