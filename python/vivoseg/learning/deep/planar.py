"""A 3D U-Net with the same result from 2D layers alone, for which ONNX Runtime has far quicker code.

The slices of one volume are its batch, and a convolution sees each slice's neighbours as further channels.
"""

import copy
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from vivoseg.learning.deep.unet import UNet, enlarged


class _Convolution(nn.Module):
    def __init__(self, solid: nn.Conv3d) -> None:
        super().__init__()
        self.weight = nn.Parameter(solid.weight.transpose(1, 2).flatten(1, 2))
        self.bias, (self._step, *self._stride), self._rim = (
            solid.bias,
            solid.stride,
            solid.kernel_size[0] // 2,
        )

    def forward(self, slices: Tensor) -> Tensor:
        if self._rim:
            # Unlike padding, joining stays in 8 bits.
            blank = slices[:1] * 0
            padded = torch.cat([blank, slices, blank])
            parts = padded[: -2 : self._step], padded[1 : -1 : self._step], padded[2 :: self._step]
            slices = torch.cat(parts, 1)
        return functional.conv2d(slices, self.weight, self.bias, self._stride, self._rim)


class PlanarUNet(UNet):
    """It takes one volume at a time."""

    def __init__(self, solid: UNet) -> None:
        nn.Module.__init__(self)
        self.strides = solid.strides
        for name, part in copy.deepcopy(solid).eval().named_children():
            self.add_module(name, _flattened(part))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features[0].transpose(0, 1)).transpose(0, 1)[None]

    def enlarged(self, features: Tensor, stride: Sequence[int]) -> Tensor:
        features = enlarged(features, stride[1:])
        return features[torch.arange(features.shape[0] * stride[0]) // stride[0]]


def _flattened(layer: nn.Module) -> nn.Module:
    if isinstance(layer, nn.Conv3d):
        return _Convolution(layer)
    if isinstance(layer, nn.Dropout3d):
        return nn.Identity()
    if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm3d):
        layer[0], layer[1] = fuse_conv_bn_eval(cast(nn.Conv3d, layer[0]), layer[1]), nn.Identity()
    for name, part in layer.named_children():
        layer.add_module(name, _flattened(part))
    return layer
