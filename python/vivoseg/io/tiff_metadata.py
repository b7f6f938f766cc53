"""Calibration and channel names, from each kind of TIFF header."""

import math
import re
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile

from vivoseg.io.reading import Metadata

_PRINT_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 200, 220, 240, 300, 350, 360, 400, 600, 720, 1200, 2400)
_TAG_UNITS = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_MICROMETRES_PER_INCH = 25400


def metadata_of(tiff: TiffFile, sizes: dict[str, int], index: int) -> Metadata:
    """What the file states about its image at `index`, given the length of each of its axes."""
    if tiff.is_lsm:
        return _lsm(tiff)
    if tiff.series[0].kind == "ome":
        return ome_metadata(tiff.ome_metadata or "", index)
    if tiff.is_imagej:
        return _imagej(tiff, sizes.get("C", 1))
    unit = _TAG_UNITS.get(tiff.pages.first.tags.valueof("ResolutionUnit", RESUNIT.INCH))
    steps = _resolution(tiff, unit, unit) if unit else {}
    if unit == "cm":
        # The tag has no finer unit, so microscopes use this one. Programs write 1 for "none".
        steps = {axis: (size * 1e4, "um") for axis, (size, _) in steps.items() if size != 1}
    return Metadata(steps)


def is_shifted_int16(tiff: TiffFile) -> bool:
    """ImageJ saves signed 16-bit pixels as unsigned ones, with a calibration line that shifts them back."""
    header = tiff.imagej_metadata or {}
    line = [header.get(key) for key in ("cf", "c0", "c1")]
    return line == [0, -32768, 1] and tiff.pages.first.dtype == "uint16"


def _resolution(tiff: TiffFile, x_unit: str, y_unit: str) -> dict[str, tuple[float, str]]:
    steps = {}
    for axis, unit in (("X", x_unit), ("Y", y_unit)):
        pixels, length = tiff.pages.first.tags.valueof(f"{axis}Resolution", (0, 0))[:2]
        if not pixels or not length:
            continue
        per_unit = pixels / length
        if unit in ("inch", "inches"):
            if per_unit > 1200 and not (per_unit <= 4800 and per_unit % 100 == 0):
                steps[axis] = (_MICROMETRES_PER_INCH / per_unit, "um")
        elif unit != "cm" or not any(
            math.isclose(per_unit * 2.54, dpi, rel_tol=0.001) or per_unit == int(dpi / 2.54)
            for dpi in _PRINT_DPI
        ):
            steps[axis] = (length / pixels, unit)
    return steps


def _imagej(tiff: TiffFile, channels: int) -> Metadata:
    header = tiff.imagej_metadata or {}

    def text(key: str, default: str) -> str:
        return re.sub(
            r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(header.get(key, default))
        )

    unit = text("unit", "")
    metadata = Metadata(_resolution(tiff, unit, text("yunit", unit)), omits_unit_z_step=True)
    if "spacing" in header:
        depth, z_unit = abs(float(header["spacing"])), text("zunit", unit)
        metadata.steps["Z"] = (depth * _MICROMETRES_PER_INCH, "um") if z_unit == "inch" else (depth, z_unit)
    metadata.set_interval(header.get("finterval"), text("tunit", "s"))
    if not header.get("finterval") and header.get("fps"):
        metadata.frame_interval, metadata.playback = 1 / float(header["fps"]), True
    # ImageJ labels planes. They name channels where each channel keeps its own label throughout.
    labels = header.get("Labels")
    if channels > 1 and isinstance(labels, list) and labels == labels[:channels] * (len(labels) // channels):
        metadata.channel_names = [label.partition("\n")[0] for label in labels[:channels]]
    return metadata


def ome_metadata(xml: str, index: int) -> Metadata:
    """What OME-XML states about one of its images."""
    metadata = Metadata()
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[index]
    metadata.bit_depth = int(pixels.get("SignificantBits") or 0)
    for axis in "ZYX":
        if size := pixels.get(f"PhysicalSize{axis}"):
            metadata.steps[axis] = (abs(float(size)), pixels.get(f"PhysicalSize{axis}Unit", "um"))
    metadata.channel_names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    metadata.set_interval(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    stamped = [
        plane
        for plane in pixels.findall("{*}Plane[@DeltaT]")
        if plane.get("TheZ") == plane.get("TheC") == "0"
    ]
    if not metadata.frame_interval and len(stamped) > 1:
        times = [float(plane.attrib["DeltaT"]) for plane in stamped]
        frames = [int(plane.attrib["TheT"]) for plane in stamped]
        interval = (max(times) - min(times)) / max(max(frames) - min(frames), 1)
        metadata.set_interval(interval, stamped[0].get("DeltaTUnit", "s"))
    return metadata


def _lsm(tiff: TiffFile) -> Metadata:
    header = tiff.lsm_metadata or {}
    return Metadata(
        {axis: (header.get(f"VoxelSize{axis}", 0) * 1e6, "um") for axis in "ZYX"},
        header.get("TimeIntervall"),
        header.get("ChannelColors", {}).get("ColorNames"),
    )
