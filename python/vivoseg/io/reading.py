"""What all readers share: one-line failures, and the rules for pixels and calibration."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from vivoseg.core.errors import InputError, UsageError, VivosegError, one_line
from vivoseg.core.image import AXES, Image
from vivoseg.core.lazy import (
    LazyArray,
    Pixels,
    plane_numbers,
    read_numbered_planes,
    rearranged,
    with_leading_shape,
)
from vivoseg.core.resources import require_memory
from vivoseg.core.units import PIXELS, canonical_unit, convert_length

MOST_PLANES = 10_000_000
MOST_BYTES = 16e12
_SECONDS_PER = {
    "ns": 1e-9,
    **dict.fromkeys(("us", "μs", "usec", "μsec", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}

_reading: ContextVar[bool] = ContextVar("reading", default=False)

# Whatever matters in these libraries' log lines, the readers find and say for themselves.
for _library in ("tifffile", "roifile", "liffile"):
    logging.getLogger(_library).addFilter(lambda _: not _reading.get())


class _Unreadable(InputError):
    """A failure that already names its file."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any failure into an InputError that names the file. Readers raise only the cause."""
    token = _reading.set(True)
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, _Unreadable):
            raise
        if isinstance(error, VivosegError):
            cause = one_line(error)
        elif isinstance(error, OSError) and error.strerror:
            cause = f"{error.strerror}."
        else:
            cause = f"it is damaged, truncated or not what its name says ({one_line(error)})."
        raise _Unreadable(f"Cannot read {path}: {cause}") from error
    finally:
        _reading.reset(token)


@dataclass
class Metadata:
    """What a file states about its pixels."""

    steps: dict[str, tuple[float, str]] = field(default_factory=dict)
    """Voxel size and its unit as spelled in the file, for any of Z, Y and X."""
    frame_interval: float | None = None
    channel_names: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    playback: bool = False
    lossy: bool = False
    bit_depth: int | None = None
    origin: Sequence[float] | None = None
    direction: Sequence[float] | None = None
    omits_unit_z_step: bool = False
    """Whether the format leaves out a slice spacing of 1, as ImageJ's does."""

    def set_interval(self, interval: str | float | None, unit: str) -> None:
        """Take the frame interval in a time unit as the file spells it."""
        if not interval:
            return
        typed = unit.strip().casefold()
        seconds = _SECONDS_PER.get(typed) or _SECONDS_PER.get(typed.removesuffix("s"))
        if seconds:
            self.frame_interval = float(interval) * seconds
        else:
            self.notes.append(f"The file's time unit {unit!r} is unknown, so its frame interval is not used.")


def chosen_series(titles: Sequence[str], index: int | None) -> int:
    """The series to read, counted from 0. One of several is never picked unasked."""
    if index is None and len(titles) == 1:
        return 0
    if index is not None and 0 <= index < len(titles):
        return index
    listed = ", ".join(f"{at} ({title})" if title else str(at) for at, title in enumerate(titles[:12], 1))
    held = f"it holds {len(titles)} series: {listed}{', ...' if len(titles) > 12 else ''}"
    raise InputError(
        f"{held}. Choose one with series." if index is None else f"there is no series {index + 1}; {held}."
    )


def size_text(shape: Sequence[int], dtype: DTypeLike) -> str:
    """As in "40 x 512 x 512 pixels (0.02 GB)"."""
    gigabytes = math.prod(map(int, shape)) * np.dtype(dtype).itemsize / 1e9
    return f"{' x '.join(map(str, shape))} pixels ({gigabytes:,.{1 if gigabytes >= 0.1 else 4}f} GB)"


def require_room(shape: Sequence[int], dtype: DTypeLike, copies: float = 0) -> None:
    """Refuse what a header claims, unless one plane and that many `copies` of the whole fit in memory."""
    plane_bytes = int(shape[-2]) * int(shape[-1]) * np.dtype(dtype).itemsize
    planes = math.prod(map(int, shape[:-2]))
    claim = f"it claims {size_text(shape, dtype)}"
    require_memory(copies * planes * plane_bytes, f"{claim}; loading it")
    require_memory(plane_bytes, f"{claim}; one plane")
    if planes > MOST_PLANES or planes * plane_bytes > MOST_BYTES:
        raise InputError(f"{claim}; the limit is {MOST_PLANES:,} planes and {MOST_BYTES / 1e12:g} TB.")


def require_known_axes(sizes: Mapping[str, int], names: Mapping[str, str]) -> None:
    """Refuse any axis beyond TCZYX that is longer than 1, by its name."""
    for axis, size in sizes.items():
        if axis not in set(AXES) and size > 1:
            raise InputError(
                f"its {names.get(axis, axis)} axis of length {size} cannot be handled; "
                "save it as a hyperstack of time, channels and slices."
            )


def image_from(pixels: Pixels, axes: str, metadata: Metadata) -> Image:
    """An image from pixels in the file's own axis order."""
    notes = list(metadata.notes)
    spatial = [axis for axis in axes if axis in "ZYX"]
    sizes, unit = _calibration(metadata.steps, spatial, notes)
    lacks_z_step = "Z" in axes and "Z" not in sizes and unit != PIXELS
    if lacks_z_step:
        meaning = f", which to Fiji means 1 {unit}" if metadata.omits_unit_z_step else ""
        notes.append(f"The file gives no Z spacing{meaning}. Give the voxel size to set it.")
    names, interval = metadata.channel_names, metadata.frame_interval
    channels = pixels.shape[axes.index("C")] if "C" in axes else 1
    image = Image(
        pixels,
        axes,
        # Rounding undoes the noise of sizes that were stored as their reciprocal.
        [float(f"{sizes.get(axis, 1.0):.12g}") for axis in spatial],
        unit,
        z_step_known=metadata.omits_unit_z_step or not lacks_z_step,
        frame_interval=interval if interval and 0 < interval < math.inf else None,
        playback=metadata.playback,
        lossy=metadata.lossy,
        bit_depth=metadata.bit_depth or None,
        origin=metadata.origin,
        direction=metadata.direction,
        channel_names=names if names and len(names) == channels and all(names) else None,
    )
    image.findings.notes.extend(notes)
    return image


def compact_image(pixels: Pixels, metadata: Metadata, colour: bool = False) -> Image:
    """An image from TCZYX pixels, without the axes of length 1. With `colour`, grey RGB becomes grey."""
    if colour and is_grey(pixels, 1):
        pixels = rearranged(pixels, lambda held, _: held[:, :1])
    kept = {axis: size for axis, size in zip("TCZ", pixels.shape, strict=False) if size > 1}
    if "T" not in kept:
        metadata.frame_interval = None
    return image_from(with_leading_shape(pixels, tuple(kept.values())), "".join(kept) + "YX", metadata)


def _calibration(
    steps: dict[str, tuple[float, str]], axes: list[str], notes: list[str]
) -> tuple[dict[str, float], str]:
    stated = {axis: step for axis, step in steps.items() if axis in axes and 0 < step[0] < math.inf}
    if "X" not in stated:
        return {}, PIXELS
    stated.setdefault("Y", stated["X"])
    units = {}
    for axis, (_, spelling) in stated.items():
        try:
            units[axis] = canonical_unit(spelling)
        except UsageError:
            notes.append(f"The file's unit {spelling!r} is unknown, so the image is measured in pixels.")
            return {}, PIXELS
    unit = units["X"]
    sizes = {}
    for axis, (size, _) in stated.items():
        if units[axis] == unit:
            sizes[axis] = size
        elif PIXELS not in (unit, units[axis]):
            sizes[axis] = convert_length(size, units[axis], unit)
    return sizes, unit


def is_grey(pixels: Pixels, axis: int) -> bool:
    """Whether the colours along this leading axis are all equal. Stops at the first coloured plane."""
    planes = np.moveaxis(plane_numbers(pixels), axis, -1).reshape(-1, pixels.shape[axis])
    for numbers in planes:
        if isinstance(pixels, LazyArray):
            colours = list(read_numbered_planes(pixels, numbers))
        else:
            colours = [pixels[np.unravel_index(number, pixels.shape[:-2])] for number in numbers]
        # One row is enough to show most colour.
        for rows in (pixels.shape[-2] // 2, slice(None)):
            if not all(np.array_equal(colour[rows], colours[0][rows]) for colour in colours[1:]):
                return False
    return True
