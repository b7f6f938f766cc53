"""Muon (Jordan et al., 2024): momentum, with each convolution's step made nearly orthogonal.

Rare directions then move as fast as common ones. PyTorch's own takes no convolutions, and always works in
half precision, which most laptops only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_FEWEST_CHANNELS = 8


def suits_muon(weights: Tensor) -> bool:
    """Inner convolutions, but not the first or the last."""
    return weights.ndim > 3 and min(weights.shape[:2]) >= _FEWEST_CHANNELS


class Muon(torch.optim.Optimizer):
    """The learning rate has the scale of Adam's."""

    def __init__(self, weights: Iterable[nn.Parameter], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weights in group["params"]:
            if weights.grad is None:
                continue
            state = self.state[weights]
            if not state:
                state["momentum"] = torch.zeros_like(weights)
            state["momentum"].lerp_(weights.grad, 1 - _MOMENTUM)
            # Channels come last in memory, so this order needs no copy.
            ahead = weights.grad.lerp(state["momentum"], _MOMENTUM).movedim(1, -1)
            direction = _orthogonal(ahead.reshape(len(ahead), -1))
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            weights.movedim(1, -1).sub_(
                direction.reshape(ahead.shape), alpha=group["lr"] * 0.2 * max(direction.shape) ** 0.5
            )


def _newton_schulz(gram: Tensor) -> Tensor:
    first, third, fifth = _NEWTON_SCHULZ
    step = torch.addmm(gram, gram, gram, beta=third, alpha=fifth)
    step.diagonal().add_(first)
    return step


def _orthogonal(matrix: Tensor) -> Tensor:
    """The steps work on the small Gram matrix, and their product is applied once."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    gram = matrix @ matrix.T
    squared_norm = gram.trace().clamp(min=1e-24)
    gram /= squared_norm
    product = step = _newton_schulz(gram)
    for _ in range(4):
        gram = step @ gram @ step
        product = (step := _newton_schulz(gram)) @ product
    return (product / squared_norm.sqrt()) @ matrix
