"""The pixel size and the frame interval that a DICOM header states."""

import numpy as np

from vivoseg.io.dicom_files import Header
from vivoseg.io.dicom_frames import Frame
from vivoseg.io.reading import Metadata

_PLANAR_REGION, _CENTIMETRES = 1, 3


def metadata_of(frame: Frame) -> Metadata:
    header = frame.header
    metadata = Metadata(lossy=header.text("LossyImageCompression") == "01")
    spacing = _ultrasound_spacing(header, metadata) or frame.numbers("PixelSpacing")
    if not spacing and (spacing := frame.numbers("ImagerPixelSpacing")):
        metadata.notes.append("The pixel size is the detector's, so the subject appears magnified.")
    metadata.steps = {axis: (size, "mm") for axis, size in zip("YX", spacing, strict=False)}
    if spacing and "X" not in metadata.steps:
        metadata.steps["X"] = metadata.steps["Y"]
    if depth := abs(frame.number("SpacingBetweenSlices") or frame.number("SliceThickness")):
        metadata.steps["Z"] = (depth, "mm")
        if not spacing:
            metadata.notes.append(
                f"The file gives a slice spacing of {depth:g} mm but no pixel size, so pixels are the unit."
            )
    if header.text("BurnedInAnnotation") == "YES":
        metadata.notes.append("The file says that its pixels hold text, which may identify the patient.")
    return metadata


def _ultrasound_spacing(header: Header, metadata: Metadata) -> list[float]:
    """Y and X in millimetres, from the widest 2D region. Doppler and M-mode regions have time for X."""
    regions = sorted(
        (
            region.get("RegionLocationMaxX1", 0) - region.get("RegionLocationMinX0", 0),
            [abs(region.PhysicalDeltaY) * 10, abs(region.PhysicalDeltaX) * 10],
        )
        for region in header.dataset.get("SequenceOfUltrasoundRegions", ())
        if region.get("RegionSpatialFormat", _PLANAR_REGION) == _PLANAR_REGION
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    )
    if not all(np.allclose(spacing, regions[-1][1], rtol=0.01) for _, spacing in regions):
        metadata.notes.append("The ultrasound regions differ in scale; the pixel size is the widest one's.")
    return regions[-1][1] if regions else []


def set_cine_interval(header: Header, metadata: Metadata) -> None:
    steps = header.numbers("FrameTimeVector")[1:]
    if milliseconds := header.number("FrameTime") or (float(np.mean(steps)) if steps else 0):
        metadata.set_interval(milliseconds, "ms")
        if steps and max(steps) > 1.75 * np.median(steps):
            metadata.notes.append("The frames are unevenly timed; their mean interval is used.")
    elif rate := header.number("CineRate") or header.number("RecommendedDisplayFrameRate"):
        metadata.frame_interval, metadata.playback = 1 / rate, not header.number("CineRate")
