"""Pixels with their axes and calibration."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vivoseg.core.errors import InputError
from vivoseg.core.findings import Findings
from vivoseg.core.lazy import LazyArray, Pixels, Volume, rearranged, with_leading_shape
from vivoseg.core.units import PIXELS, canonical_unit

AXES = "TCZYX"


class Image:
    """An image with named axes and calibration.

    Parameters
    ----------
    data
        The pixels: an array, or a `LazyArray` that reads them on demand.
    axes
        One letter of TCZYX for each axis. They are put into that order. Default: YX or ZYX.
    spacing
        Voxel size along the spatial axes, in the order in which `axes` names them.
    unit
        Unit of the spacing, such as "um". Without one the image is measured in pixels.
    z_step_known
        False if the file gave a pixel size but no slice spacing. Operations then ask for one.
    frame_interval
        Seconds between frames.
    playback
        Whether `frame_interval` is only a movie's playback speed, which need not be that of the recording.
    lossy
        Whether the pixels went through lossy compression, so that a mask's values are only approximate.
    bit_depth
        How many bits the detector gave, such as 12 in 16-bit pixels, if the file says.
    channel_names
        A name for each channel.
    origin, direction
        Position of the first voxel, and the direction cosines, as ITK gives them (XYZ order, LPS).
    name
        What to call the image in messages and results.
    """

    def __init__(
        self,
        data: ArrayLike | LazyArray,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        unit: str | None = None,
        *,
        z_step_known: bool = True,
        frame_interval: float | None = None,
        playback: bool = False,
        lossy: bool = False,
        bit_depth: int | None = None,
        channel_names: Sequence[str] | None = None,
        origin: Sequence[float] | None = None,
        direction: Sequence[float] | None = None,
        name: str = "image",
    ) -> None:
        pixels = data if isinstance(data, LazyArray) else np.asarray(data)
        given = _checked_axes(pixels, axes)
        self.axes = "".join(axis for axis in AXES if axis in given)
        self.data = _in_order(pixels, [given.index(axis) for axis in self.axes])
        self.spacing = _checked_spacing(spacing, given)
        self.unit = canonical_unit(unit)
        self.z_step_known = z_step_known
        self.frame_interval = frame_interval
        self.playback = playback and frame_interval is not None
        self.lossy = lossy
        self.bit_depth = bit_depth
        self.channel_names = tuple(channel_names) if channel_names else None
        self.origin = None if origin is None else tuple(origin)
        self.direction = None if direction is None else tuple(direction)
        self.name = name
        self.findings = Findings()
        """What the reader or filter that made this image has to report."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def calibrated(self) -> bool:
        return self.unit != PIXELS

    @property
    def dimensions(self) -> int:
        """3 for a stack of several slices, else 2."""
        return 3 if self.size_of("Z") > 1 else 2

    @property
    def spacing_zyx(self) -> tuple[float, float, float]:
        """The spacing of `volume`. A 2D image has a depth of 1."""
        return (self.spacing[0] if "Z" in self.axes else 1.0, self.spacing[-2], self.spacing[-1])

    @property
    def voxel_measure(self) -> float:
        """The volume of a voxel, or in 2D the area of a pixel."""
        return math.prod(self.spacing[-self.dimensions :])

    @property
    def volume(self) -> Volume:
        """All planes along one axis: ZYX, for an image of one channel and one frame."""
        return with_leading_shape(self.data, (-1,))

    def size_of(self, axis: str) -> int:
        """The length of an axis; 1 if the image lacks it."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def like(self, volume: Pixels) -> "Image":
        """Other pixels on this image's grid, such as a filtered `volume`."""
        return self.replace(data=with_leading_shape(volume, self.shape[:-2]), lossy=False, bit_depth=None)

    def replace(self, **changes: Any) -> "Image":
        """A copy with other constructor arguments. It shares the pixels, and has no findings."""
        kept = {key: value for key, value in vars(self).items() if key != "findings"}
        if changes.get("frame_interval", self.frame_interval) != self.frame_interval:
            kept["playback"] = False
        if "spacing" in changes:
            kept["z_step_known"] = True
        return Image(**(kept | changes))

    def take(self, axis: str, index: int) -> "Image":
        """One frame, channel or slice (counted from 0), without that axis."""
        if axis not in self.axes:
            return self
        key = (slice(None),) * self.axes.index(axis) + (index,)
        return self.replace(
            data=rearranged(self.data, lambda held, _: held[key]),
            axes=self.axes.replace(axis, ""),
            spacing=self.spacing[1:] if axis == "Z" else self.spacing,
            z_step_known=self.z_step_known or axis == "Z",
            channel_names=None if axis == "C" else self.channel_names,
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.data, dtype=dtype, copy=copy or None)

    def __repr__(self) -> str:
        return (
            f"Image({self.name!r}, {self.axes} {self.shape} {self.dtype}, spacing {self.spacing} {self.unit})"
        )


def _checked_axes(pixels: Pixels, axes: str | None) -> str:
    if pixels.dtype.kind not in "buif":
        raise InputError(f"Pixels must be real numbers, not {pixels.dtype}.")
    if pixels.size == 0:
        raise InputError(f"The image is empty: its shape is {pixels.shape}.")
    if axes is None:
        if pixels.ndim not in (2, 3):
            raise InputError(f"Name the axes of this {pixels.ndim}D array, as in Image(array, axes='CZYX').")
        return AXES[-pixels.ndim :]
    axes = axes.upper()
    if not {"Y", "X"} <= set(axes) <= set(AXES) or len(set(axes)) != len(axes):
        raise InputError(f"Axes must be distinct letters of {AXES}, with Y and X among them, not {axes!r}.")
    if len(axes) != pixels.ndim:
        raise InputError(f"The axes {axes} do not fit an array of shape {pixels.shape}.")
    return axes


def _in_order(pixels: Pixels, order: list[int]) -> Pixels:
    if order == sorted(order):
        return pixels
    if order[-2:] != sorted(order)[-2:]:
        return np.asarray(pixels).transpose(order)
    return rearranged(pixels, lambda held, _: held.transpose(order[: held.ndim]))


def _checked_spacing(spacing: Sequence[float] | None, axes: str) -> tuple[float, ...]:
    spatial = [axis for axis in axes if axis in "ZYX"]
    if spacing is None:
        return (1.0,) * len(spatial)
    if len(spacing) != len(spatial):
        raise InputError(
            f"The voxel size needs {len(spatial)} values ({','.join(spatial)}), not {len(spacing)}."
        )
    if not all(0 < step < math.inf for step in spacing):
        raise InputError(f"Voxel sizes must be greater than 0, not {tuple(spacing)}.")
    return tuple(float(spacing[spatial.index(axis)]) for axis in "ZYX" if axis in spatial)
