"""Whole commands, file to file, up to a simulated 400 x 1920 x 1920 stack.

Needs VIVOSEG_FIJI and 7 GB of disk.
"""

import tempfile
from pathlib import Path

import tifffile

import vivoseg
from peers import fiji_tubeness
from timing import LIGHT_SHEET_SPACING, command_cost, header, row, vessel_planes, vessel_stack

SHAPE = (400, 1920, 1920)


def write_stack(path: Path, shape: tuple[int, int, int]) -> None:
    depth, height, width = LIGHT_SHEET_SPACING
    tifffile.imwrite(
        path,
        vessel_planes(shape),
        shape=shape,
        dtype="uint16",
        imagej=True,
        resolution=(1 / width, 1 / height),
        metadata={"axes": "ZYX", "spacing": depth, "unit": "um"},
    )


def main(folder: Path) -> None:
    vivoseg.write(vessel_stack((16, 128, 128)), small := folder / "small.tif")
    command_cost("segment-vessels", small, "--output", folder / "warm-up")
    header("Command", "Seconds")
    row("`--help`", min(command_cost("--help")[0] for _ in range(3)))
    row("`segment-vessels --help`", min(command_cost("segment-vessels", "--help")[0] for _ in range(3)))
    row(
        "`segment-vessels` on 16 × 128 × 128",
        command_cost("segment-vessels", small, "--output", folder / "again")[0],
    )

    sample = vessel_stack((64, 512, 512))
    fiji_rate = sample.size / fiji_tubeness(sample, 5.34, LIGHT_SHEET_SPACING).best_seconds()
    header("`segment-vessels`", "Method", "Seconds", "Peak GB", "Mvoxel/s", "Times Fiji's Tubeness")
    for depth in (SHAPE[0] // 10, SHAPE[0]):
        write_stack(large := folder / "large.tif", (depth, *SHAPE[1:]))
        for method in ("sato", "auto"):
            options = ("--method", method, "--output", folder / f"{method}{depth}")
            seconds, peak = command_cost("segment-vessels", large, *options)
            rate = depth * SHAPE[1] * SHAPE[2] / seconds
            row(f"{depth} × 1920 × 1920", method, seconds, peak, rate / 1e6, rate / fiji_rate)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
