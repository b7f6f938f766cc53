"""The images that `validate` works on."""

import math
from dataclasses import dataclass, field

import numpy as np

from vivoseg.core.blocks import map_slabs
from vivoseg.core.image import Image
from vivoseg.core.lazy import mapped
from vivoseg.core.roi import Roi

CROP_VOXELS, _CROP_SLICES = 2**22, 48


@dataclass
class Case:
    """An image with whatever is known about it, and each method's mask."""

    name: str
    image: Image
    reference: Image | None = None
    roi: Image | None = None
    lines: list[Roi] | None = None
    masks: dict[str, Image] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, image: Image, reference: Image | None, roi: Image | None, lines: list[Roi] | None
    ) -> "Case":
        """A time series is judged by its first frame."""
        if lines:
            lines = [line for line in lines if image.size_of("T") == 1 or not line.place_in(image)[0]]
        image, reference, roi = (
            image.take("T", 0),
            reference and reference.take("T", 0),
            roi and roi.take("T", 0),
        )
        if reference and roi:
            reference = reference.like(mapped(np.logical_and, bool, reference.volume, roi.volume))
        return cls(name, image, reference, roi, lines)

    def cropped(self, vessels: Image) -> "Case":
        """The part with most vessels, small enough to be segmented many times."""
        volume = vessels.volume
        depth = min(len(volume), _CROP_SLICES)
        side = math.isqrt(CROP_VOXELS // depth)
        if depth == len(volume) and max(volume.shape[1:]) <= side:
            return Case(self.name, self.image, vessels, self.roi, masks=self.masks)

        def counts(slab: np.ndarray) -> list[np.ndarray]:
            rows = slab.sum(axis=2)
            return [rows.sum(axis=1), rows.sum(axis=0), slab.sum(axis=(0, 1))]

        planes, rows, columns = zip(*map_slabs(counts, volume, label="Choosing a part"), strict=True)
        box = []
        for along, length in (
            (np.concatenate(planes), depth),
            (np.sum(rows, 0), side),
            (np.sum(columns, 0), side),
        ):
            start = int(np.convolve(along, np.ones(min(length, len(along))), "valid").argmax())
            box.append(slice(start, start + length))

        def cut(image: Image) -> Image:
            part = np.stack([image.volume[z][box[1], box[2]].copy() for z in range(len(volume))[box[0]]])
            return image.replace(data=part if "Z" in image.axes else part[0])

        return Case(self.name, cut(self.image), cut(vessels), self.roi and cut(self.roi))
