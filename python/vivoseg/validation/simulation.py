"""What every kind of phantom takes and gives. `phantom.KINDS` lists the kinds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vivoseg.core.errors import UsageError
from vivoseg.core.image import Image
from vivoseg.core.results import Figure, Results, Table

Profile = Literal["filled", "hollow", "blurred", "mixed"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `make_phantom`. A kind's `DEFAULTS` has None for those that it cannot use."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    cnr: float
    seed: int = 1
    blur: tuple[float, ...] | None = None
    fading: float | None = None
    uneven_light: float | None = None
    brightness: float | None = None
    volume_scale: float | None = None
    profile: Profile | None = None
    diameters: tuple[float, ...] | None = None
    skin: float | None = None
    specks: int | None = None
    debris: float | None = None
    phenotype: str | None = None
    view: str | None = None


@dataclass
class Phantom(Results):
    """A simulated image and the truth about it. The summary's columns start with `true_`."""

    image: Image
    mask: Image
    labels: Image | None = None
    """Objects or classes; `truth` has a row for each."""
    centreline: Image | None = None
    radii: Image | None = None
    """The radius at each voxel of the centreline, and 0 elsewhere."""
    truth: Table | None = None
    overlay: Figure | None = None


def per_axis(values: Sequence[float], dimensions: int, name: str) -> tuple[float, ...]:
    """One value for each spatial axis. A single one serves for all, and in 2D a Z value is left out."""
    if len(values) == 1:
        return (values[0],) * dimensions
    if not dimensions <= len(values) <= 3:
        raise UsageError(f"{name} needs one value, or {dimensions} ({','.join('ZYX'[-dimensions:])}).")
    return tuple(values[-dimensions:])
