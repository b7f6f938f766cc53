"""The numbers of a video. Columns that need a missing pixel size or frame rate are left out."""

from typing import Any

import numpy as np
import pandas as pd

from vivoseg.core.units import PIXELS, convert_length, with_unit
from vivoseg.echo.beats import Beat
from vivoseg.echo.geometry import Geometry, length_of


def frame_table(found: Geometry, problems: list[str], unit: str, fps: float | None) -> pd.DataFrame:
    numbers = np.arange(len(problems))
    status = [
        ("repaired" if problem else "ok")
        if measured
        else ("no outline" if problem == "empty" else "rejected")
        for problem, measured in zip(problems, np.isfinite(found.area), strict=True)
    ]
    return pd.DataFrame(
        {
            "frame": numbers + 1,
            **({"time_s": numbers / fps} if fps else {}),
            with_unit("area", unit, 2): found.area,
            with_unit("long_axis", unit): length_of(found.long_axis),
            with_unit("short_axis", unit): length_of(found.short_axis),
            with_unit("volume", unit, 3): found.volume,
            "status": status,
            "problem": problems,
        }
    )


def beat_table(found: Geometry, beats: list[Beat], unit: str, fps: float | None) -> pd.DataFrame:
    full, empty = np.array([(beat.diastole, beat.systole) for beat in beats], int).reshape(-1, 2).T
    edv, esv = np.array([beat.volumes for beat in beats]).reshape(-1, 2).T

    def fall(values: np.ndarray) -> np.ndarray:
        return 100 * (1 - values[empty] / values[full])

    return pd.DataFrame(
        {
            "beat": np.arange(len(beats)) + 1,
            "ed_frame": full + 1,
            "es_frame": empty + 1,
            "ef_percent": 100 * (1 - esv / edv),
            with_unit("edv", unit, 3): edv,
            with_unit("esv", unit, 3): esv,
            with_unit("stroke_volume", unit, 3): edv - esv,
            "fractional_area_change_percent": fall(found.area),
            "fractional_shortening_percent": fall(length_of(found.short_axis)),
            "long_axis_shortening_percent": fall(length_of(found.long_axis)),
            **({"interval_s": np.array([beat.interval for beat in beats]) / fps} if fps else {}),
        }
    )


def summary_of(beats: pd.DataFrame, unit: str) -> dict[str, Any]:
    """Means over the beats; None where there is nothing to average."""
    means = beats.drop(columns=["beat", "ed_frame", "es_frame"]).mean()
    summary = {"ef_percent": None, "ef_sd_percent": beats["ef_percent"].std(), **means}
    if "interval_s" in summary:
        summary["heart_rate_bpm"] = rate = 60 / summary.pop("interval_s")
        summary["interval_cv_percent"] = 100 * beats["interval_s"].std() / means["interval_s"]
        if unit != PIXELS:
            stroke = means[with_unit("stroke_volume", unit, 3)] * convert_length(1, unit, "mm") ** 3
            summary["cardiac_output_ul_per_min"] = stroke * rate
    return {name: None if pd.isna(value) else float(value) for name, value in summary.items()} | {
        "beats": len(beats)
    }
