"""Volumes of lungs and vessels, in millilitres."""

import numpy as np

from vivoseg.core.results import Table
from vivoseg.lung.scan import LEFT, RIGHT

_AREAS_MM2 = np.array([0, 2.5, 5, 7.5, 10, 15, 20, 30, 50, 100, np.inf])


def by_side(name: str, labels: np.ndarray, spacing: np.ndarray, sided: bool = True) -> dict[str, float]:
    voxel = float(spacing.prod()) / 1000
    right, left = (sum(int(np.count_nonzero(plane == side)) for plane in labels) for side in (RIGHT, LEFT))
    sides = {f"right_{name}_volume_ml": right * voxel, f"left_{name}_volume_ml": left * voxel}
    return {f"{name}_volume_ml": (right + left) * voxel} | (sides if sided else {})


def calibres(mask: np.ndarray, spacing: np.ndarray) -> Table:
    """The mask's volume, shared out by the cross-sections along its centrelines."""
    import pandas as pd

    from vivoseg.steps.graph import norms
    from vivoseg.steps.network import trace_network

    volumes = np.zeros(len(_AREAS_MM2) - 1)
    if mask.any() and len((network := trace_network(mask, spacing.tolist())).ends):
        lengths = norms(np.diff(network.points, axis=0))
        lengths[network.starts[1:-1] - 1] = 0
        areas = np.pi * ((network.radii[1:] + network.radii[:-1]) / 2) ** 2
        volumes = np.histogram(areas, _AREAS_MM2, weights=areas * lengths)[0]
    shares = volumes / (volumes.sum() or 1)
    return pd.DataFrame(
        {
            "from_area_mm2": _AREAS_MM2[:-1],
            "to_area_mm2": np.append(_AREAS_MM2[1:-1], np.nan),
            "volume_ml": shares * np.count_nonzero(mask) * spacing.prod() / 1000,
            "fraction": shares,
        }
    )


def small_vessels(table: Table) -> dict[str, float]:
    """BV5 and BV10: the volume in vessels whose cross-section is under 5 and under 10 mm²."""
    summary: dict[str, float] = {}
    for area in (5, 10):
        rows = table[table["to_area_mm2"] <= area]
        summary |= {
            f"bv{area}_ml": float(rows["volume_ml"].sum()),
            f"bv{area}_fraction": float(rows["fraction"].sum()),
        }
    return summary
