"""Sato's tube filter."""

import functools
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np

from vivoseg.core.arguments import physical_default
from vivoseg.core.blocks import stored
from vivoseg.core.citations import KUGLER, SATO
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Volume, mapped
from vivoseg.core.operation import operation
from vivoseg.core.parameters import ADVANCED, Option
from vivoseg.engines import EngineName, engine_named
from vivoseg.engines.interface import Convention
from vivoseg.steps.intensities import grey_volume, inverted

Sigmas = Annotated[Sequence[float] | None, Option("Vessel radius (sigma)", positive=True, length="physical")]
Dark = Annotated[bool, Option("Dark vessels on a bright background")]
ConventionName = Annotated[Convention | None, ADVANCED]


@operation("Filters", result="tubeness", citations=(SATO, KUGLER))
def tubeness(
    image: Image,
    *,
    sigma: Annotated[Sigmas, Option(default_um=5.34, default_px=2)] = None,
    dark: Dark = False,
    convention: ConventionName = None,
    engine: EngineName = "native",
) -> Image:
    """Enhance tubes such as vessels, with Sato's Hessian filter.

    Parameters
    ----------
    sigma
        About the vessels' radius, in the image's unit. With several, each voxel keeps its strongest
        response. Default: 5.34 µm, and at least 2 pixels.
    dark
        Look for dark vessels on a bright background.
    convention
        `physical` takes derivatives in real units and keeps the border. `fiji` reproduces Fiji's
        Tubeness. Default: the engine's own.
    engine
        `fiji` runs Fiji's own plugin, to confirm a result.
    """
    assert sigma, "filled in from the declaration"
    convention = convention_of(engine, convention)
    volume = grey_volume(image)
    response = tube_response(image, inverted(volume) if dark else volume, sigma, convention, engine)
    result = image.like(stored(response, "Tubeness"))
    result.findings.chosen = {"convention": convention}
    return result


def convention_of(engine: EngineName, convention: Convention | None) -> Convention:
    if engine == "fiji" and convention == "physical":
        raise UsageError("The fiji engine has only the fiji convention; physical needs the native engine.")
    return convention or ("fiji" if engine == "fiji" else "physical")


def default_sigmas(image: Image) -> Sequence[float]:
    return physical_default(tubeness.options["sigma"], image)


def checked_sigmas(image: Image, sigmas: Sequence[float]) -> Sequence[float]:
    sides = [length * step for length, step in zip(image.volume.shape, image.spacing_zyx, strict=True)]
    longest = max(sides[-image.dimensions :])
    if max(sigmas) > longest:
        raise InputError(
            f"sigma is {max(sigmas):g} {image.unit}, but {image.name} is only {longest:g} {image.unit} "
            "across. Use about the radius of a vessel."
        )
    return sigmas


def tube_response(
    image: Image, volume: Volume, sigmas: Sequence[float], convention: Convention, engine: EngineName
) -> Volume:
    """The strongest response over the sigmas, for a grey volume on the grid of `image`. It may be lazy."""
    checked_sigmas(image, sigmas)
    if convention == "fiji" and (min(volume.shape[1:]) < 3 or len(volume) == 2):
        raise InputError(
            f"The fiji convention blanks the border, which is all of {image.name}; use physical."
        )
    primitives = engine_named(engine)
    return strongest(primitives.tubeness(volume, sigma, image.spacing_zyx, convention) for sigma in sigmas)


def strongest(responses: Iterable[Volume]) -> Volume:
    return functools.reduce(lambda best, other: mapped(np.maximum, np.float32, best, other), responses)
