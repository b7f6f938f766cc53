"""Which of a folder's DICOM files make a volume, and which stand alone or are left out."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from vivoseg.io.dicom_files import Header
from vivoseg.io.dicom_frames import Frame, direction_of, is_cine, is_placed, positions_of
from vivoseg.io.slice_positions import SAME_POSITION_MM


def series_key(header: Header) -> tuple:
    """Equal for the slices of one volume."""
    placed = is_placed(Frame(header, 0))
    stacks = header.shape[0] == 1 and (placed or header.text("Modality") in ("CT", "MR", "PT"))
    return (
        header.number("SeriesNumber"),
        header.text("SeriesInstanceUID"),
        tuple(round(cosine, 2) for cosine in header.numbers("ImageOrientationPatient")),
        header.shape,
        header.number("EchoNumbers"),
        _is_scout(header),
        "" if stacks else str(header.path),
    )


def series_among(headers: Sequence[tuple[tuple, Header]]) -> tuple[list[list[Header]], list[Header], int]:
    """From keyed headers: the volumes, sorted; the files that stand alone; and how many were left out."""
    groups: dict[tuple, dict[object, Header]] = defaultdict(dict)
    for key, header in headers:
        # The same slice twice, as "1.dcm" and "1 (copy).dcm", counts once.
        identity = (header.text("SOPInstanceUID") or header.path, header.text("ImagePositionPatient"))
        groups[key].setdefault(identity, header)
    found = [list(groups[key].values()) for key in sorted(groups)]
    volumes = [
        part for group in found if len(group) > 1 and not _is_scout(group[0]) for part in _passes(group)
    ]
    others = [header for group in found if len(group) == 1 or _is_scout(group[0]) for header in group]
    scans = [
        h
        for h in others
        if h.shape[0] > 1 and h.text("Modality") not in ("RTDOSE", "SEG") and not _is_scout(h)
    ]
    # Beside a volume, a lone picture is a scout, a dose report or a screenshot.
    beside_volume = volumes or any(not is_cine(header) for header in scans)
    alone = scans if beside_volume else others
    return volumes, alone, len(others) - len(alone)


def title_of(slices: Sequence[Header]) -> str:
    """Without the series' description, which is free text and may name the patient."""
    modality = slices[0].text("Modality")
    known = modality if modality in ("CT", "MR", "PT", "NM", "US") else "DICOM"
    return f"{known} {len(slices)} x {slices[0].shape[2]} x {slices[0].shape[3]}"


def _passes(slices: list[Header]) -> list[list[Header]]:
    """A series sorted by position; in parts if it scans the same place again, as CT phases do."""
    frames = [Frame(header, 0) for header in slices]
    if not all(map(is_placed, frames)):
        return [sorted(slices, key=lambda header: header.number("InstanceNumber"))]
    heights = positions_of(frames) @ direction_of(frames[0])[:, 2]
    ordered = [slices[at] for at in np.argsort(heights, kind="stable")]
    repeated = np.mean(np.diff(np.sort(heights)) < SAME_POSITION_MM) > 0.2
    if not repeated or slices[0].text("Modality") != "CT" or slices[0].text("TriggerTime"):
        return [ordered]
    passes = defaultdict(list)
    for header in ordered:
        passes[header.number("AcquisitionNumber")].append(header)
    return [passes[number] for number in sorted(passes)] if min(map(len, passes.values())) > 1 else [ordered]


def _is_scout(header: Header) -> bool:
    return "LOCALIZER" in header.text("ImageType").upper()
