"""Results as files."""

from pathlib import Path
from typing import Any

from vivoseg import io
from vivoseg.core.atomic import atomic_path
from vivoseg.core.image import Image
from vivoseg.core.results import Document, Figure
from vivoseg.io.tables import write_records, write_table

IMAGE_FORMATS = {"tiff": ".tif", "ome-tiff": ".ome.tif", "ome-zarr": ".ome.zarr", "nifti": ".nii.gz"}


class Rows(list[dict[str, Any]]):
    """A small table that needs no pandas."""


def suffix_of(result: Any, image_format: str | None = None) -> str:
    if isinstance(result, Image):
        return IMAGE_FORMATS[image_format] if image_format else io.result_suffix(result)
    if isinstance(result, Figure):
        return ".png"
    if isinstance(result, Document):
        return result.suffix
    return ".zip" if type(result) is list else ".csv"


def save(result: Any, path: Path) -> None:
    """Write a result whole, or not at all."""
    if isinstance(result, Image):
        io.write(result, path)
    elif isinstance(result, Figure | Document):
        with atomic_path(path) as temporary:
            result.save(temporary)
    elif isinstance(result, Rows):
        write_records(result, path)
    elif isinstance(result, list):
        from vivoseg.io.rois import write_rois

        write_rois(result, path)
    else:
        write_table(result, path)
