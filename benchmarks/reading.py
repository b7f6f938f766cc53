"""Reading beside each format's bare library, streaming, and refusing absurd headers. On simulated stacks.

With VIVOSEG_TEST_DATA it also reads the LIF and ND2 files there, since no library writes those.
"""

import argparse
import math
import os
import struct
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import av
import liffile
import nd2
import numpy as np
import pandas as pd
import PIL.Image
import psutil
import pydicom
import SimpleITK as sitk
import tifffile
import zarr
from pylibCZIrw import czi

import vivoseg
from timing import best_seconds, command_cost, header, row, vessel_stack
from vivoseg.core.lazy import Computed
from vivoseg.io import dicom_files
from vivoseg.io.zarr_writer import zarr_in_blocks

Case = tuple[str, Path, str, Callable[[Path], object]]


def save_dicom(stack: np.ndarray, folder: Path) -> None:
    folder.mkdir()
    for z, plane in enumerate(stack):
        dataset = pydicom.Dataset()
        dataset.set_pixel_data(plane, "MONOCHROME2", 16)
        dataset.SOPClassUID, dataset.Modality, dataset.SeriesInstanceUID = (
            pydicom.uid.CTImageStorage,
            "CT",
            "1.2",
        )
        dataset.ImagePositionPatient, dataset.ImageOrientationPatient = [0, 0, z], [1, 0, 0, 0, 1, 0]
        dataset.PixelSpacing, dataset.RescaleSlope, dataset.RescaleIntercept = [0.7, 0.7], 1, -1024
        dataset.save_as(folder / f"{z}.dcm", enforce_file_format=True)


def save_movie(frames: np.ndarray, path: Path) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, height=frames.shape[1], width=frames.shape[2])
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


def bare_dicom(folder: Path) -> np.ndarray:
    slices = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda one: one.ImagePositionPatient[2])
    return np.stack([one.pixel_array.astype(np.int16) + int(one.RescaleIntercept) for one in slices])


def bare_itk(path: Path) -> np.ndarray:
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else str(path)
    return sitk.GetArrayFromImage(sitk.ReadImage(files))


def bare_movie(path: Path) -> np.ndarray:
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])


def bare_czi(path: Path) -> np.ndarray:
    with czi.open_czi(str(path)) as file:
        return np.stack([file.read(plane={"Z": z}) for z in range(*file.total_bounding_box["Z"])])


def cases(stack: np.ndarray, folder: Path) -> Iterator[Case]:
    image = vivoseg.Image(stack, spacing=(2, 0.5, 0.5), unit="um")
    for name, suffix, peer, bare in (
        ("ImageJ TIFF", ".tif", "tifffile", tifffile.imread),
        ("OME-TIFF", ".ome.tif", "tifffile", tifffile.imread),
        ("OME-Zarr", ".ome.zarr", "zarr", lambda path: zarr.open(path, mode="r")["0"][...]),
        ("NIfTI", ".nii", "SimpleITK", bare_itk),
        ("NIfTI, gzip", ".nii.gz", "SimpleITK", bare_itk),
        ("NRRD", ".nrrd", "SimpleITK", bare_itk),
        ("MetaImage", ".mha", "SimpleITK", bare_itk),
    ):
        vivoseg.write(image, folder / f"stack{suffix}")
        yield name, folder / f"stack{suffix}", peer, bare
    tifffile.imwrite(folder / "deflate.tif", stack, compression="zlib", photometric="minisblack")
    yield "TIFF, deflate", folder / "deflate.tif", "tifffile", tifffile.imread
    (folder / "planes").mkdir()
    for z, plane in enumerate(stack):
        tifffile.imwrite(folder / "planes" / f"z{z:04}.tif", plane)
    yield (
        "Numbered planes",
        folder / "planes",
        "tifffile",
        lambda path: tifffile.imread(sorted(path.iterdir())),
    )
    save_dicom(stack, folder / "dicom")
    yield "DICOM folder", folder / "dicom", "pydicom", bare_dicom
    yield "DICOM folder", folder / "dicom", "SimpleITK", bare_itk
    with czi.create_czi(str(folder / "stack.czi")) as file:
        for z, plane in enumerate(stack):
            file.write(plane, plane={"Z": z})
    yield "CZI", folder / "stack.czi", "pylibCZIrw", bare_czi
    frames = np.minimum(stack >> 3, 255).astype(np.uint8)
    save_movie(frames, folder / "movie.mp4")
    yield "MP4", folder / "movie.mp4", "PyAV", bare_movie
    for name, suffix in (("PNG", ".png"), ("JPEG", ".jpg")):
        PIL.Image.fromarray(np.tile(frames[0], (4, 4))).save(folder / f"picture{suffix}")
        yield name, folder / f"picture{suffix}", "Pillow", lambda path: np.array(PIL.Image.open(path))
    if data := os.environ.get("VIVOSEG_TEST_DATA"):
        nikon, leica = Path(data, "reader-formats/cluster.nd2"), Path(data, "reader-formats/xz-example.lif")
        yield "ND2 (real, 0.6 MB)", nikon, "nd2", nd2.imread
        yield "ND2 (real, 0.6 MB)", nikon, "nd2, with calibration", calibrated_nd2
        yield "LIF (real, 2 MB)", leica, "liffile", partial(liffile.imread, image=1)
        yield "LIF (real, 2 MB)", leica, "liffile, with calibration", calibrated_lif


def calibrated_nd2(path: Path) -> object:
    with nd2.ND2File(path) as file:
        return file.asarray(), file.voxel_size(), file.frame_metadata(0)


def calibrated_lif(path: Path) -> object:
    with liffile.LifFile(path) as file:
        return file.images[1].asarray(), file.images[1].coords


def ours(path: Path) -> np.ndarray:
    dicom_files._header.cache_clear()  # Each run parses every header, as a first one does.
    return np.asarray(vivoseg.read(path, series=2 if path.suffix == ".lif" else None))


def streaming(stack: np.ndarray, folder: Path, depths: tuple[int, int]) -> None:
    header("`threshold` of", "GB of pixels", "Seconds", "Peak memory, GB")
    for suffix in (".tif", ".ome.zarr"):
        for depth in depths:
            tall = Computed(
                (depth, *stack.shape[1:]), stack.dtype, lambda a, b: stack[np.arange(a, b) % len(stack)]
            )
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                vivoseg.write(tall, path := Path(scratch, f"tall{suffix}"))
                row(
                    suffix,
                    tall.nbytes / 1e9,
                    *command_cost("threshold", path, "--output", Path(scratch, "out")),
                )


def beyond_memory(stack: np.ndarray, folder: Path, gigabytes: float) -> None:
    """A mostly empty volume, with the stack at its start, middle and end."""
    shape = (int(gigabytes * 1e9 / stack[0].nbytes), *stack.shape[1:])
    places = [slice(z, z + len(stack)) for z in (0, shape[0] // 2, shape[0] - len(stack))]
    tiff = tifffile.memmap(
        folder / "vast.tif", shape=shape, dtype=stack.dtype, bigtiff=True, metadata={"axes": "ZYX"}
    )
    with zarr_in_blocks(folder / "vast.ome.zarr", vivoseg.Image(tiff), stack.dtype) as chunks:
        for place in places:
            tiff[place] = chunks[place] = stack
    del tiff
    header(
        "`threshold` of", "GB of pixels", "Seconds", "Peak memory, GB", "Voxels above it, less the true count"
    )
    for name in ("vast.tif", "vast.ome.zarr"):
        with tempfile.TemporaryDirectory(dir=folder) as output:
            cost = command_cost("threshold", folder / name, "--output", output)
            summary = pd.read_csv(Path(output, "summary.csv")).iloc[0]
        found = round(summary["foreground_fraction"] * math.prod(shape))
        row(name, gigabytes, *cost, int(found - 3 * np.count_nonzero(stack > summary["threshold"])))


def refusal(folder: Path) -> None:
    claim = bytearray((folder / "stack.nii").read_bytes()[:352])
    struct.pack_into("3h", claim, 42, 30000, 30000, 30000)
    (folder / "absurd.nii").write_bytes(claim)
    tifffile.imwrite(folder / "absurd.tif", np.zeros((8, 8), np.uint16), metadata=None)
    with tifffile.TiffFile(folder / "absurd.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(10**6)
    header("File", "Command", "Seconds to refuse it, start-up included")
    too_large = ("segment-lungs", "--voxel-size", "1,1,1", "--unit", "mm"), ("refine-mask", "--bridge", "3")
    jobs = [("absurd.tif", ("info",)), ("absurd.nii", ("info",)), *(("vast.tif", job) for job in too_large)]
    for name, command in jobs:
        start = time.perf_counter()
        with suppress(RuntimeError):
            command_cost(*command, folder / name, "--output", folder / "refused")
            raise SystemExit(f"{name} was not refused")
        row(name, command[0], time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that this script works")
    tiny = parser.parse_args().tiny
    stack = vessel_stack((8, 64, 64) if tiny else (300, 512, 512))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header(f"Format, {' x '.join(map(str, stack.shape))}", "ms", "Library", "Library's ms", "Cost")
        for title, path, peer, bare in cases(stack, folder):
            own, theirs = (best_seconds(partial(read, path), 1 if tiny else 5) for read in (ours, bare))
            row(title, own * 1e3, peer, theirs * 1e3, own / theirs)
        streaming(stack, folder, (8, 16) if tiny else (800, 8000))
        if not tiny:
            beyond_memory(stack, folder, 1.1 * psutil.virtual_memory().total / 1e9)
            refusal(folder)


if __name__ == "__main__":
    main()
