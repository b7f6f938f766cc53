"""Handing a trained network to other programs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from vivoseg.core.errors import InputError
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Option
from vivoseg.core.results import Document, Results
from vivoseg.learning.deep.model import load_model


@dataclass
class ExportedModel(Results):
    bioimageio: Document


@operation("Learning")
def export_model(
    *,
    model: Annotated[Path, Option("Trained model")],
    author: str = "Unnamed",
    licence: Literal[
        "CC-BY-4.0", "CC-BY-NC-4.0", "CC0-1.0", "MIT", "BSD-3-Clause", "Apache-2.0"
    ] = "CC-BY-4.0",
) -> ExportedModel:
    """Export a trained network as a BioImage.IO package with ONNX weights.

    Parameters
    ----------
    model
        A model from `train`, or `vessels` for the one that comes with VivoSeg.
    author
        Who made the model.
    licence
        The terms on which others may use it. The format demands one.
    """
    from vivoseg.learning.deep.bioimageio.writing import package_of, save_package

    loaded = load_model(model)
    card, notes = loaded.card, [f"The package names {author} as its author, and {licence} as its licence."]
    if not card.normalisation:
        raise InputError(f"{loaded.name} is a BioImage.IO package already.")
    if card.preparation:
        raise InputError(
            f"{loaded.name} needs the step {card.preparation!r}, which a package cannot describe."
        )
    if card.context:
        notes.append("The package takes single slices, whereas the model also looks at their neighbours.")
    if set(card.spacing) != {1} or card.unit != "px":
        sizes = " x ".join(f"{step:g}" for step in card.spacing)
        notes.append(f"In other programs, resample images to voxels of {sizes} {card.unit} first.")
    files = package_of(loaded, author, licence)
    return ExportedModel(Document(".zip", lambda path: save_package(files, path)), notes=notes)
