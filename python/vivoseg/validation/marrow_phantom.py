"""The simulated marrow as a kind of phantom."""

import numpy as np

from vivoseg.core.errors import UsageError
from vivoseg.steps.overlay import mask_overlay
from vivoseg.validation.marrow import CHANNELS, simulate_marrow
from vivoseg.validation.simulation import Phantom, Settings, per_axis

# The ratio is that of a typical cell in the first slice.
DEFAULTS = Settings(shape=(48, 256, 256), spacing=(2.0, 1.0, 1.0), cnr=40, fading=0.8, debris=0.5)


def simulate(settings: Settings) -> Phantom:
    """The mask, the labels and the table are those of the dye channel's cells and debris."""
    if len(settings.shape) != 3:
        raise UsageError("A marrow needs a shape of three values (Z,Y,X).")
    marrow = simulate_marrow(
        settings.shape,
        per_axis(settings.spacing, 3, "spacing"),
        seed=settings.seed,
        fading=1 / (1 - (settings.fading or 0)),
        noise=DEFAULTS.cnr / settings.cnr,
        debris_per_cell=settings.debris or 0,
    )
    mask = marrow.labels.replace(data=np.asarray(marrow.labels) > 0)
    cells = marrow.objects[marrow.objects["class"] != "debris"]
    gaps = {f"true_{part}_median_edge_um": float(cells[f"{part}_gap_um"].median()) for part in CHANNELS[1:]}
    return Phantom(
        marrow.image,
        mask,
        marrow.labels,
        truth=marrow.objects,
        overlay=mask_overlay(marrow.image.take("C", 0), mask),
        summary={"true_cells": len(cells), "true_debris": len(marrow.objects) - len(cells)} | gaps,
    )
