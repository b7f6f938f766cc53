"""Random, augmented patches of the training cases."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from vivoseg.learning.deep.cases import IGNORED, Case, on_grid
from vivoseg.learning.deep.model import Card
from vivoseg.learning.deep.resampling import context_planes

Batch = tuple[torch.Tensor, torch.Tensor]
"""The input, and each class's share of every voxel, which is negative where unknown."""

_ON_FOREGROUND = 1 / 3
_FOREGROUND_POINTS = 2000
# A standard view allows few turns and no mirroring, so bending and shadows supply the variety.
_BEND, _SHADOWS = 0.025, 0.25


class Patches:
    """With `oriented`, as for an echo view, patches are turned only slightly and never mirrored."""

    def __init__(self, cases: Sequence[Case], card: Card, oriented: bool) -> None:
        self._card, self._oriented = card, oriented
        self._items: list[tuple[torch.Tensor, list[int], torch.Tensor, np.ndarray]] = []
        for case in cases:
            image, shares = map(torch.from_numpy, on_grid(case, card))
            if card.axes == "ZYX":
                self._add(image[None], [0], shares)
            else:
                for z, planes in enumerate(context_planes(card, case.image).tolist()):
                    if case.outlined[z]:
                        self._add(image, planes, shares[:, z])
        self.voxels = sum(shares[0].numel() for _, _, shares, _ in self._items)
        self._grid = torch.stack(
            torch.meshgrid(*(torch.arange(n) - (n - 1) / 2 for n in card.patch), indexing="ij"), -1
        )

    def _add(self, image: torch.Tensor, channels: list[int], shares: torch.Tensor) -> None:
        marked = np.argwhere((shares > 0.5).any(0).numpy())
        self._items.append(
            (image, channels, shares, marked[:: max(1, len(marked) // _FOREGROUND_POINTS)].copy())
        )

    def batch(self, size: int, random: np.random.Generator, augment: bool = True) -> Batch:
        images, shares = zip(*(self._patch(random, augment) for _ in range(size)), strict=True)
        return torch.stack(images), torch.stack(shares)

    def _patch(self, random: np.random.Generator, augment: bool) -> Batch:
        image, channels, shares, marked = self._items[random.integers(len(self._items))]
        shape, patch = np.array(shares.shape[1:]), np.array(self._card.patch)
        wanted = (
            marked[random.integers(len(marked))]
            if len(marked) and random.random() < _ON_FOREGROUND
            else random.uniform(0, shape)
        )
        slack = np.maximum(shape - patch, 0) / 2
        centre = (shape - 1) / 2 + np.clip(wanted - (shape - 1) / 2, -slack, slack)
        if augment and self._oriented:
            centre += random.uniform(-0.06, 0.06, len(shape)) * patch
        # On whole voxels, a patch that is only mirrored or turned by right angles stays sharp.
        centre = np.round(centre - (patch - 1) / 2) + (patch - 1) / 2
        turn = self._transform(random) if augment else np.eye(len(shape))
        reach = np.abs(turn) @ patch / 2 + 2
        low = np.clip(centre - reach, 0, shape - 1).astype(int)
        high = np.maximum(np.clip(centre + reach + 1, 0, shape).astype(int), low + 1)
        box = (slice(None), *map(slice, low, high))
        both = torch.cat(
            [image[box][channels], shares[box].float().clamp(min=0), (shares[box][:1] >= 0).float()]
        )
        places = self._grid @ torch.tensor(turn.T, dtype=torch.float32) + torch.tensor(
            centre - low + 0.5, dtype=torch.float32
        )
        if augment and self._oriented:
            places += _smooth_field(len(shape), 4, self._card.patch, random).movedim(0, -1) * (
                _BEND * patch.min()
            )
        places = places / torch.tensor((high - low) / 2, dtype=torch.float32) - 1
        taken = functional.grid_sample(both[None], places.flip(-1)[None], align_corners=False)[0]
        grey, target = (
            taken[: len(channels)],
            torch.where(taken[-1:] > 0.98, taken[len(channels) : -1], IGNORED),
        )
        if augment and self._oriented:
            grey = grey * (_SHADOWS * _smooth_field(1, 5, self._card.patch, random)).exp()
        return (self._relit(grey, random) if augment else grey), target

    def _transform(self, random: np.random.Generator) -> np.ndarray:
        """Mirroring of every axis, and turning and scaling in the plane."""
        count = len(self._card.patch)
        matrix, freely = np.eye(count), self._oriented or random.random() < 0.6
        angle = (
            random.normal(0, 0.14)
            if self._oriented
            else random.uniform(0, 2 * math.pi)
            if freely
            else random.integers(4) * math.pi / 2
        )
        matrix[-2:, -2:] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
        if freely:
            matrix[-2:, -2:] *= np.exp(random.uniform(-0.17, 0.17) + random.uniform(-0.07, 0.07, 2))
        return matrix if self._oriented else matrix * random.choice([-1, 1], count)

    def _relit(self, grey: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
        # Calibrated values, such as Hounsfield units, vary far less between images.
        strength = 0.3 if "window" in self._card.normalisation else 1.0
        gamma, gain = np.exp(strength * random.uniform(-0.3, 0.3, 2)).tolist()
        grey = grey.sign() * grey.abs().pow(gamma) * gain + strength * random.uniform(-0.06, 0.06)
        if random.random() < 0.25:
            grey += torch.from_numpy(random.standard_normal(grey.shape, np.float32)) * (
                strength * random.uniform(0, 0.05)
            )
        return grey


def _smooth_field(count: int, nodes: int, shape: Sequence[int], random: np.random.Generator) -> torch.Tensor:
    """`count` fields between standard normal values on a coarse grid."""
    values = torch.from_numpy(random.standard_normal((1, count, *[nodes] * len(shape)), np.float32))
    mode = "bilinear" if len(shape) == 2 else "trilinear"
    return functional.interpolate(values, list(shape), mode=mode, align_corners=True)[0]
