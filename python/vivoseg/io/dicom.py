"""DICOM files as images: volumes sorted by position and rescaled, and cine loops with their timing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from vivoseg.core.blocks import even_ranges, parallel_map
from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.resources import limits
from vivoseg.io.dicom_calibration import metadata_of, set_cine_interval
from vivoseg.io.dicom_files import header_of, pixels_of
from vivoseg.io.dicom_frames import Frame, direction_of, is_cine, is_placed, positions_of
from vivoseg.io.reading import Metadata, compact_image, require_room
from vivoseg.io.slice_positions import SAME_POSITION_MM, on_even_grid

_TIME_KEYWORDS = ("TriggerTime", "NominalCardiacTriggerDelayTime")
_ORDER_KEYWORDS = (
    "TemporalPositionIdentifier",
    "TemporalPositionIndex",
    "AcquisitionNumber",
    "InstanceNumber",
)


def read(path: Path) -> Image:
    return read_files([path])


def read_files(paths: Sequence[Path], damaged: Sequence[str] = ()) -> Image:
    """One file, or the files of one series in any order. `damaged` names files that may belong to it."""
    headers = [header for path in paths if (header := header_of(path))]
    if not headers:
        raise InputError("it is a DICOM file without an image.")
    first = headers[0]
    count = sum(header.shape[0] for header in headers)
    require_room(
        [size for size in (count, first.shape[1]) if size > 1] + list(first.shape[2:]), first.dtype, 2
    )
    frames = [Frame(header, at) for header in headers for at in range(header.shape[0])]
    metadata = metadata_of(frames[0])
    if damaged:
        metadata.notes.append(
            f"{damaged[0]} in this folder cannot be read, and may be a slice of this volume."
        )
    cine = len(headers) == 1 and count > 1 and is_cine(first)
    if cine:
        set_cine_interval(first, metadata)
    if not cine and all(is_placed(frame) for frame in frames):
        pixels = _volume(frames, metadata, _values)
    else:
        frames.sort(key=lambda frame: (frame.number("InstanceNumber"), frame.at))
        values = _values(frames, metadata)
        pixels = values[:, :, None] if cine else values.swapaxes(0, 1)[None]
    return compact_image(np.ascontiguousarray(pixels), metadata, colour=first.shape[1] == 3)


def placed_like(paths: Sequence[Path], labels: np.ndarray) -> Image:
    """A plane of labels for each of a series' files, on the grid that reading those files gives."""
    frames = [Frame(header, 0) for path in paths if (header := header_of(path))]
    if labels.shape[1:] != frames[0].header.shape[2:]:
        raise InputError(f"the masks do not have the size of the slices in {paths[0].parent}.")
    planes = {frame.header.path: plane for frame, plane in zip(frames, labels, strict=True)}
    metadata, placed = metadata_of(frames[0]), None
    metadata.lossy = False
    # Class by class, since gaps between slices are filled by interpolation.
    for value in np.flatnonzero(np.bincount(labels.ravel()))[1:].tolist() or [1]:

        def share(ordered: Sequence[Frame], _: Metadata, value: int = value) -> np.ndarray:
            return np.stack([planes[frame.header.path][None] == value for frame in ordered]) * np.uint8(255)

        own = (_volume(frames, metadata, share) > 127) * labels.dtype.type(value)
        placed = own if placed is None else np.maximum(placed, own)
    assert placed is not None
    return compact_image(placed, metadata)


def _volume(
    frames: list[Frame], metadata: Metadata, load: Callable[[Sequence[Frame], Metadata], np.ndarray]
) -> np.ndarray:
    """TCZYX. A position that is met several times is met at several times."""
    direction = direction_of(frames[0])
    heights = positions_of(frames) @ direction[:, 2]
    order = np.argsort(heights, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_POSITION_MM) + 1)
    if len({len(place) for place in places}) > 1:
        crowded = frames[max(places, key=len)[0]].header.path.name
        raise InputError(
            f"some of its slices, such as {crowded}, share their position with another and some do not; "
            "the folder mixes scans, or lacks some files."
        )
    keywords = _TIME_KEYWORDS + _ORDER_KEYWORDS if len(places[0]) > 1 else ()
    by_place = [
        sorted((frames[at] for at in place), key=lambda f: [f.number(k) for k in keywords])
        for place in places
    ]
    times = [max(frame.number(keyword) for keyword in _TIME_KEYWORDS) for frame in by_place[0]]
    if len(times) > 1:
        metadata.set_interval(float(np.diff(times).mean()), "ms")
    values = load([frame for moment in zip(*by_place, strict=True) for frame in moment], metadata)
    pixels = values.reshape(len(times), len(places), *values.shape[1:]).swapaxes(1, 2)
    positions = positions_of([place[0] for place in by_place])
    metadata.origin, metadata.direction = positions[0].tolist(), direction.ravel().tolist()
    return (
        on_even_grid(pixels, (positions - positions[0]) @ direction, metadata) if len(places) > 1 else pixels
    )


def _values(frames: Sequence[Frame], metadata: Metadata) -> np.ndarray:
    """(frames, colours, Y, X), rescaled: as int16 where that is exact, as it is for most CT."""
    targets: dict[Path, list[int]] = defaultdict(list)
    for target, frame in enumerate(frames):
        targets[frame.header.path].append(target)
    files = list(targets.values())
    dtype = np.result_type(*{frames[file[0]].header.dtype for file in files})
    stored = np.empty((len(frames), *frames[0].header.shape[1:]), dtype)
    slopes, intercepts = np.array(
        [(frame.number("RescaleSlope", 1) or 1, frame.number("RescaleIntercept")) for frame in frames]
    ).T
    rescaled = (slopes != 1).any() or intercepts.any()

    def load(share: tuple[int, int]) -> tuple[float, float]:
        low, high = np.inf, -np.inf
        for file in files[slice(*share)]:
            pixels = pixels_of(frames[file[0]].header)
            for target in file:
                stored[target] = plane = pixels[frames[target].at]
                if rescaled:
                    low = min(low, plane.min() + intercepts[target])
                    high = max(high, plane.max() + intercepts[target])
        return low, high

    ranges = np.array(
        parallel_map(load, even_ranges(len(files), min(-(-len(files) // limits().threads), 32)))
    )
    first = frames[0]
    if first.header.text("Modality") == "CT" and (
        not first.numbers("RescaleIntercept") or first.header.text("RescaleType") not in ("", "HU")
    ):
        metadata.notes.append("The files do not state that their values are Hounsfield units.")
    if not rescaled:
        return stored
    per_frame = (slice(None), None, None, None)
    if (
        (slopes == 1).all()
        and not (intercepts % 1).any()
        and ranges.min() >= -(2**15)
        and ranges.max() < 2**15
    ):
        # Sums that wrap round on the way still end at the right value.
        shifted = stored.view(np.int16) if stored.itemsize == 2 else stored.astype(np.int16)
        shifted += intercepts.astype(np.int64).astype(np.int16)[per_frame]
        return shifted
    require_room(stored.shape, np.float32, copies=1)
    scaled = np.multiply(stored, slopes.astype(np.float32)[per_frame], dtype=np.float32)
    scaled += intercepts.astype(np.float32)[per_frame]
    return scaled
