"""The frames of DICOM files, and where each lies in the patient."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vivoseg.io.dicom_files import Header

_CINE_MODALITIES = ("US", "IVUS", "XA", "RF", "ES")


class Frame(NamedTuple):
    header: Header
    at: int

    def numbers(self, keyword: str) -> list[float]:
        return self.header.numbers(keyword, self.at)

    def number(self, keyword: str, default: float = 0) -> float:
        return self.header.number(keyword, default, self.at)


def is_cine(header: Header) -> bool:
    timed = header.number("FrameTime") or header.numbers("FrameTimeVector") or header.number("CineRate")
    return bool(timed) or header.text("Modality") in _CINE_MODALITIES


def is_placed(frame: Frame) -> bool:
    return len(frame.numbers("ImagePositionPatient")) == 3 and frame.header.text("Modality") != "RTDOSE"


def positions_of(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.numbers("ImagePositionPatient") for frame in frames])


def direction_of(frame: Frame) -> np.ndarray:
    """Unit vectors along X, Y and Z, as columns."""
    x, y = np.reshape(frame.numbers("ImageOrientationPatient") or [1, 0, 0, 0, 1, 0], (2, 3))
    z = np.cross(x, y)
    # Rounded cosines are not quite square, which NIfTI requires.
    direction = np.column_stack([x, np.cross(z, x), z])
    return direction / np.linalg.norm(direction, axis=0)
