"""Simulated images whose truth is known."""

import dataclasses
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from vivoseg.core.citations import KUGLER
from vivoseg.core.errors import UsageError
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Option
from vivoseg.validation.simulation import Phantom, Profile

KINDS = {
    "network": "vivoseg.validation.networks",
    "tubes": "vivoseg.validation.tubes",
    "marrow": "vivoseg.validation.marrow_phantom",
    "ventricle": "vivoseg.validation.ventricle",
    "chest": "vivoseg.validation.chest",
    "chest-contrast": "vivoseg.validation.chest_contrast",
    "larva": "vivoseg.validation.larva_phantom",
}
"""Each module has `DEFAULTS: Settings` and `simulate(settings) -> Phantom`."""

if TYPE_CHECKING:
    Kind = str
else:
    Kind = Literal[tuple(KINDS)]


@operation("Validation", citations=(KUGLER,))
def make_phantom(
    *,
    kind: Kind = "network",
    profile: Annotated[Profile | None, Option("Vessel profile")] = None,
    diameters: Annotated[Sequence[float] | None, Option("Vessel diameters (µm)", positive=True)] = None,
    shape: Annotated[Sequence[int] | None, Option("Size in voxels", minimum=2)] = None,
    spacing: Annotated[Sequence[float] | None, Option("Voxel size", positive=True)] = None,
    cnr: Annotated[float | None, Option("Contrast-to-noise ratio", minimum=0.5)] = None,
    blur: Annotated[Sequence[float] | None, Option(minimum=0), ADVANCED] = None,
    fading: Annotated[float | None, Option(minimum=0, maximum=0.99), ADVANCED] = None,
    uneven_light: Annotated[float | None, Option(minimum=0, maximum=0.99), ADVANCED] = None,
    brightness: Annotated[float | None, Option(minimum=0.05, maximum=4), ADVANCED] = None,
    skin: Annotated[float | None, Option(minimum=0, maximum=4), ADVANCED] = None,
    specks: Annotated[int | None, Option(minimum=0), ADVANCED] = None,
    debris: Annotated[float | None, Option("Debris per cell", minimum=0, maximum=10), ADVANCED] = None,
    volume_scale: Annotated[float | None, Option(minimum=0.25, maximum=2), ADVANCED] = None,
    phenotype: Annotated[Literal["wild-type", "ptu", "kita-hras", "rx3"] | None, ADVANCED] = None,
    view: Annotated[Literal["sagittal", "transversal"] | None, ADVANCED] = None,
    seed: Annotated[int, Option(minimum=0)] = 1,
) -> Phantom:
    """Simulate an image together with its true mask and measurements.

    Whatever is left empty takes a value that suits the kind. The same seed gives the same image.

    Parameters
    ----------
    kind
        What to simulate. `network` is a branching tree of vessels, and `tubes` are straight and parallel.
        `marrow` has channels of cells, osteoblasts, bone and vessels. `ventricle` is an echo video.
        `chest` and `chest-contrast` are CT scans with vessel and airway trees, in mm. `larva` is a
        zebrafish in a capillary.
    profile
        `hollow` vessels have a bright wall of 2 µm, and `blurred` ones fade towards their edge. `mixed`
        ones are hollow from 9 µm up, and filled below, as in an endothelial reporter line.
    diameters
        In µm: the thinnest and the thickest vessel of a network (5,25), or each of the tubes.
    shape
        Z,Y,X, or Y,X for a 2D image.
    spacing
        Z,Y,X, or one value for all axes; for vessels, in µm.
    cnr
        Mean signal above the background, divided by the noise's standard deviation. 1000 is clean.
    blur
        The sigma of the optics, as Z,Y,X or one value, in the unit of the spacing.
    fading
        The share of the light that is lost by the last slice, or in 2D by the last row.
    uneven_light
        The share by which the dimmest part of the field is darker than the brightest.
    brightness
        Multiplies the finished image, as a detector's gain does.
    skin
        The brightness of a curved sheet that is no vessel, relative to the vessels.
    specks
        The number of small bright spots that are no vessels.
    debris
        The pieces of debris in a marrow, for each cell (0.5).
    volume_scale
        Multiplies the true volume by making everything thinner or thicker. All else, even the noise,
        stays the same.
    phenotype
        A larva that is normal, pale, dark or eyeless.
    view
        A larva from the side or from above. One seed gives both views of one larva.
    seed
        Another number gives another specimen.
    """
    given = {name: value for name, value in locals().items() if value is not None and name != "kind"}
    module = importlib.import_module(KINDS[kind])
    for name in given:
        if getattr(module.DEFAULTS, name) is None:
            raise UsageError(f"{name} does not apply to the kind {kind}.")
    settings = dataclasses.replace(module.DEFAULTS, **given)
    phantom: Phantom = module.simulate(settings)
    defaults = {
        name: value for name, value in vars(settings).items() if value is not None and name not in given
    }
    phantom.chosen = defaults | phantom.chosen
    return phantom
