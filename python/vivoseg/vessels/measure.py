"""Measurements of a vessel network, from its mask."""

from dataclasses import dataclass
from typing import Annotated

from vivoseg.core.image import Image
from vivoseg.core.operation import operation
from vivoseg.core.parameters import Mask, Option, Rois
from vivoseg.core.results import Document, Figure, Results, Table


@dataclass
class VesselMeasurements(Results):
    segments: Table
    nodes: Table
    by_region: Table | None
    skeleton: Image
    diameter_map: Image
    graph: Document
    overlay: Figure


@operation("Vessels", bytes_per_voxel=0.5)
def measure_vessels(
    mask: Mask,
    *,
    roi: Annotated[Mask | None, Option("Limit to")] = None,
    regions: Annotated[Image | None, Option("Regions (label image)")] = None,
    named_rois: Annotated[Rois | None, Option("Regions (named ROIs)")] = None,
    left_right: Annotated[bool, Option("Compare left with right")] = False,
    midline: Annotated[Rois | None, Option("Midline (line ROI)", advanced=True)] = None,
    prune: Annotated[float, Option("Prune spurs (× radius)", minimum=0, advanced=True)] = 1.5,
) -> VesselMeasurements:
    """Measure the length, diameters, branching, volume and surface of a vessel mask.

    Parameters
    ----------
    roi
        Measure only within this ROI or mask. Vessels that cross its edge keep their true diameter.
    regions
        Also report each value of this label image, other than 0. One plane serves for every slice.
    named_rois
        Also report each of these ROIs by its name. Those of the same name are one region.
    left_right
        Also report the two sides of the midline, and their asymmetry.
    midline
        A line between left and right. Default: straight down the middle of the image, or of `roi`.
    prune
        Leave out twigs that are shorter than this many times the radius of the vessel they sit on.
    """
    from vivoseg.io.graphml import write_graphml
    from vivoseg.vessels import measure_pictures as pictures
    from vivoseg.vessels.measure_regions import partitions_of
    from vivoseg.vessels.measure_totals import Survey

    region = None if roi is None else roi.volume
    partitions = partitions_of(mask, region, regions, named_rois, left_right, midline)
    survey = Survey(mask, region, prune)
    segments, nodes = survey.tables()
    by_region, sides = survey.by_region(partitions, segments) if partitions else (None, {})
    return VesselMeasurements(
        segments,
        nodes,
        by_region,
        pictures.skeleton_image(mask, survey.network),
        pictures.diameter_map(mask, survey.grid, survey.whole_network, region),
        Document(".graphml", lambda path: write_graphml(nodes, segments, path)),
        Figure(lambda: pictures.overlay(mask, survey.network, partitions)),
        summary=survey.summary | sides,
        notes=survey.notes(),
    )
