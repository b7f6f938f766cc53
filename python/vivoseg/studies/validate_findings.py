"""What Kugler et al. (2022, figure 1) found about Sato's filter, measured anew on simulated tubes."""

from typing import Any

import numpy as np
import pandas as pd

from vivoseg.core.image import Image
from vivoseg.core.results import Figure
from vivoseg.steps.extrema import turning_points
from vivoseg.steps.tubeness import tubeness
from vivoseg.validation.compare_masks import compare_masks
from vivoseg.validation.phantom import make_phantom
from vivoseg.validation.plots import COLOURS, panels
from vivoseg.vessels.segment import segment_vessels

DIAMETER = 20.0
SIGMAS = (1.0, 2.0, 5.0, 10.0)
_PROMINENCE = 0.1


def paper_findings() -> tuple[pd.DataFrame, Figure]:
    """Each finding with what was measured, and the tubes' cross-sections."""
    tubes = {
        profile: make_phantom(kind="tubes", profile=profile, diameters=DIAMETER, shape=(80, 80, 12), cnr=50)
        for profile in ("hollow", "filled")
    }
    sections = {
        profile: [_section(tube.image), *(_section(tubeness(tube.image, sigma=sigma)) for sigma in SIGMAS)]
        for profile, tube in tubes.items()
    }
    filled, radius = tubes["filled"], DIAMETER / 2
    negative = filled.image.replace(data=np.invert(np.asarray(filled.image)))
    sections["filled, inverted"] = [
        _section(negative),
        *(_section(tubeness(negative, sigma=s)) for s in SIGMAS),
    ]

    before, *after = (_peaks(section) for section in sections["hollow"])
    edges = [np.abs(_peaks(sections[profile][2])) for profile in tubes]
    bright, dark = (
        compare_masks(
            segment_vessels(image, method="sato", sigma=radius / 2).mask,
            reference=filled.mask,
            overlap_only=True,
        ).summary["dice"]
        for image in (filled.image, negative)
    )
    rows = [
        (
            "Hollow tubes become single-peaked once sigma nears their size",
            f"Peaks across a hollow tube of radius {radius:g} µm: {len(before)} before filtering, and "
            + ", ".join(
                f"{len(peaks)} at sigma {sigma:g}" for sigma, peaks in zip(SIGMAS, after, strict=True)
            ),
            len(before) == 2 and len(after[-1]) == 1 and abs(after[-1][0]) <= 1,
        ),
        (
            "Smaller sigmas give edges",
            f"At sigma {SIGMAS[1]:g} the peaks lie {edges[0].mean():.1f} µm from the hollow tube's axis, "
            f"and {edges[1].mean():.1f} µm from that of the filled one",
            all(len(peaks) == 2 and peaks.min() > radius / 2 for peaks in edges),
        ),
        (
            "Inverted images fail",
            f"Dice of the sato method: {bright:.2f} on a bright tube, {dark:.2f} on its negative",
            bright > 0.7 and dark < 0.1,
        ),
    ]
    return pd.DataFrame(rows, columns=["finding", "measured", "reproduced"]), Figure(lambda: _draw(sections))


def _section(image: Image) -> np.ndarray:
    return np.asarray(image, float).mean(axis=2)


def _across(section: np.ndarray) -> np.ndarray:
    return section[len(section) // 2]


def _peaks(section: np.ndarray) -> np.ndarray:
    """Their distances from the tube's axis, in µm."""
    values = _across(section)
    turns = np.array(turning_points(values, _PROMINENCE * np.ptp(values)), int)
    return turns[1:-1][values[turns[1:-1]] > values[turns[2:]]] - len(values) // 2


def _draw(sections: dict[str, list[np.ndarray]]) -> Any:
    titles = ["Image", *(f"Tubeness, sigma {sigma:g} µm" for sigma in SIGMAS)]
    figure, all_axes = panels(len(sections) * len(titles), len(titles), (1.9, 1.95))
    cells = ((name, *cell) for name, row in sections.items() for cell in zip(titles, row, strict=True))
    for axes, (name, title, section) in zip(all_axes, cells, strict=True):
        axes.imshow(section, cmap="gray")
        heights = (_across(section) - section.min()) / np.ptp(section)
        axes.plot(len(section) * (0.97 - 0.25 * heights), color=COLOURS[4], linewidth=1.2)
        axes.set(xticks=[], yticks=[], ylabel=name if title == titles[0] else "")
        axes.set_title(title if name == next(iter(sections)) else "", size=9)
    return figure
