"""A simulated example of each workflow, for `vivoseg demo` and Fiji's Samples menu."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vivoseg.core.image import Image
    from vivoseg.core.roi import Roi


@dataclass(frozen=True)
class Sample:
    image: "Image"
    outline: "Roi | None"
    truth: dict[str, float]
    """By the column of the operation's summary that measures it."""


@dataclass(frozen=True)
class Demo:
    name: str
    shows: str
    operation: str
    """It needs no option for the sample, other than the outline."""
    phantom: Mapping[str, Any]
    """The options of `make_phantom`."""
    truth: Mapping[str, str | tuple[str, float]]
    """For a column of the operation's summary: the phantom's, and a factor if their units differ."""
    picture: str
    """The result to look at first."""
    outlined: bool = False
    typed: Mapping[str, str] = field(default_factory=dict)
    """Options that the sample's file makes needless, but that users' own files mostly need."""
    own: str = ""
    """What users must put in the place of those."""

    def sample(self) -> Sample:
        from vivoseg.core.roi import Roi
        from vivoseg.validation.phantom import make_phantom

        phantom = make_phantom(**self.phantom)
        image, outline, truth = phantom.image, None, {}
        image.name = f"simulated_{self.name}"
        if self.outlined:
            from vivoseg.echo.shapes import outline_of

            # As few corners as one would click.
            corners = outline_of(phantom.mask.volume[0])[0][::8]
            outline = Roi("area", (corners,), "outline", stack_position=0)
        for column, source in self.truth.items():
            key, factor = (source, 1) if isinstance(source, str) else source
            truth[column] = phantom.summary[key] * factor
        return Sample(image, outline, truth)


_ML_PER_MM3 = 1e-3
DEMOS = {
    demo.name: demo
    for demo in (
        Demo(
            "vessels",
            "a light-sheet stack of vessels",
            "segment-vessels",
            {"shape": (32, 384, 384), "diameters": (5, 18), "fading": 0.3, "cnr": 8},
            {"vessel_volume_um3": "true_volume_um3"},
            "overlay",
        ),
        Demo(
            "niche",
            "a bone marrow with labelled cells, osteoblasts, bone and vessels, and no debris",
            "analyze-niche",
            {"kind": "marrow", "shape": (32, 192, 192), "debris": 0},
            {"cells": "true_cells"}
            | {f"{part}_median_edge_um": f"true_{part}_median_edge_um" for part in ("bone", "vessel")},
            "overlay",
            typed={"cells": "1", "osteoblast": "2", "bone": "3", "vessel": "4"},
            own=", with your channels' numbers",
        ),
        Demo(
            "echo",
            "an ultrasound video of a zebrafish heart",
            "ejection-fraction",
            {"kind": "ventricle", "shape": (246, 144, 144), "spacing": (0.0234,)},
            {"ef_percent": "true_ef_percent", "heart_rate_bpm": "true_heart_rate_bpm"},
            "curve",
            outlined=True,
            typed={"fps": "123"},
            own=", with your frame rate and an ROI from Fiji that is named like each video",
        ),
        Demo(
            "lung",
            "a chest CT",
            "segment-lung-vessels",
            {"kind": "chest"},
            {
                "vessel_volume_ml": ("true_vessel_volume_mm3", _ML_PER_MM3),
                "lung_volume_ml": ("true_lung_volume_mm3", _ML_PER_MM3),
            },
            "tree",
        ),
        Demo(
            "larva",
            "a zebrafish larva in a capillary",
            "measure-larvae",
            {"kind": "larva"},
            {"mean_length_um": "true_length_um", "mean_eye_count": "true_eye_count"},
            "overlay",
        ),
    )
}
