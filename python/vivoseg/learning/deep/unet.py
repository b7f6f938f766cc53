"""The U-Net, and the small blocks that the other networks share with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    """The size of a network, as its card records it."""

    inputs: int
    classes: int
    strides: Sequence[Sequence[int]]
    width: int
    dropout: float
    norm: str

    @property
    def dimensions(self) -> int:
        return len(self.strides[0])

    @property
    def widths(self) -> list[int]:
        """Channels at each level. Beyond 8 times the first, more of them cost more than they give."""
        return [self.width * min(2**level, 8) for level in range(len(self.strides) + 1)]

    def layer(self, name: str) -> Callable[..., nn.Module]:
        """A PyTorch layer for this number of dimensions, such as Conv2d for "Conv"."""
        return getattr(nn, f"{name}{self.dimensions}d")

    def convolution(
        self, inputs: int, outputs: int, stride: Sequence[int] | int = 1, dilation: int = 1
    ) -> nn.Module:
        """A 3 x 3 convolution with its normalisation and activation."""
        norms: dict[str, Callable[[], nn.Module]] = {
            "batch": lambda: self.layer("BatchNorm")(outputs),
            "instance": lambda: self.layer("InstanceNorm")(outputs, affine=True),
            "group": lambda: nn.GroupNorm(4 if outputs % 4 == 0 else 1, outputs),
            "none": nn.Identity,
        }
        convolve = self.layer("Conv")(
            inputs, outputs, 3, stride, dilation, dilation, bias=self.norm == "none"
        )
        return nn.Sequential(convolve, norms[self.norm](), nn.ReLU(inplace=True))


class Stage(nn.Module):
    """Two convolutions, the second as a correction to the first, which learns faster."""

    def __init__(self, shape: Shape, inputs: int, outputs: int, stride: Sequence[int] | int = 1) -> None:
        super().__init__()
        self.first, self.second = (
            shape.convolution(inputs, outputs, stride),
            shape.convolution(outputs, outputs),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = self.first(features)
        return features + self.second(features)


def enlarged(features: Tensor, stride: Sequence[int]) -> Tensor:
    return functional.interpolate(features, scale_factor=tuple(map(float, stride)))


def to_level(features: Tensor, strides: Sequence[Sequence[int]], own: int, wanted: int) -> Tensor:
    """From one level's resolution to another's."""
    pool = functional.avg_pool2d if features.ndim == 4 else functional.avg_pool3d
    for stride in strides[min(own, wanted) : max(own, wanted)]:
        features = enlarged(features, stride) if wanted < own else pool(features.float(), tuple(stride))
    return features


def encoder(shape: Shape) -> nn.ModuleList:
    """A stage for each level."""
    levels = zip(shape.widths, shape.widths[1:], shape.strides, strict=False)
    return nn.ModuleList(
        [Stage(shape, shape.inputs, shape.widths[0]), *(Stage(shape, *level) for level in levels)]
    )


class Supervised(NamedTuple):
    """What a network with deep supervision gives while it trains."""

    logits: Tensor
    sides: Sequence[Tensor]
    """Earlier logits at any resolution, the most important first."""
    edges: Tensor | None = None
    """The logit of lying on an outline."""


class UNet(nn.Module):
    """`bridge` works on the deepest features."""

    def __init__(self, shape: Shape, bridge: nn.Module | None = None) -> None:
        super().__init__()
        self.strides, widths = shape.strides, shape.widths
        self.down, self.bridge = encoder(shape), bridge or nn.Identity()
        self.dropout = shape.layer("Dropout")(shape.dropout)
        self.narrow = nn.ModuleList(shape.layer("Conv")(wide, own, 1) for own, wide in pairwise(widths))
        self.up = nn.ModuleList(Stage(shape, 2 * own, own) for own in widths[:-1])
        self.head = shape.layer("Conv")(widths[0], shape.classes, 1)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            skips.append(features := stage(features))
        features = self.dropout(self.bridge(features))
        for level in reversed(range(len(self.up))):
            from_below = self.enlarged(self.narrow[level](features), self.strides[level])
            features = self.up[level](torch.cat([skips[level], from_below], 1))
        return self.head(features)

    def enlarged(self, features: Tensor, stride: Sequence[int]) -> Tensor:
        return enlarged(features, stride)
