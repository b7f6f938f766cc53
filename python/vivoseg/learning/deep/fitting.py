"""The training loop, with early stopping and a checkpoint from which a killed run goes on."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from vivoseg.core.atomic import atomic_path
from vivoseg.core.errors import InputError
from vivoseg.core.progress import check_cancelled, tracked
from vivoseg.core.resources import limits
from vivoseg.learning.deep.critic import Critic
from vivoseg.learning.deep.losses import log_probabilities, soft_dice, supervised_loss, weighted_loss
from vivoseg.learning.deep.muon import Muon, suits_muon
from vivoseg.learning.deep.patches import Batch
from vivoseg.learning.deep.recipe import Recipe
from vivoseg.learning.deep.unet import Supervised

_WARM_UP, _COOLING = 0.04, 0.3
_SECONDS_BETWEEN_CHECKPOINTS = 10


class Fitting:
    """Trains `network` in place, on batches that `draw` makes from a generator.

    The recipe's adversarial loss needs a `critic`.
    """

    def __init__(
        self, network: nn.Module, recipe: Recipe, checkpoint: Path, critic: Critic | None = None
    ) -> None:
        torch.set_num_threads(limits().threads)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        # Half precision is several times as fast where the processor has it, and far slower elsewhere.
        self._half = (
            torch.cuda.is_bf16_supported()
            if self._device == "cuda"
            else torch.cpu._is_avx512_bf16_supported()
        )
        planar = max(weights.ndim for weights in network.parameters()) == 4
        self._layout = torch.channels_last if planar else torch.channels_last_3d
        self._network = network.to(self._device, memory_format=self._layout)  # type: ignore[call-overload]
        self._recipe, self._checkpoint = recipe, checkpoint
        inner = [weights for weights in network.parameters() if recipe.muon and suits_muon(weights)]
        others = [weights for weights in network.parameters() if not (recipe.muon and suits_muon(weights))]
        self._optimisers: dict[str, torch.optim.Optimizer] = {
            "optimiser": torch.optim.AdamW(
                others, betas=recipe.betas, weight_decay=recipe.weight_decay, fused=True
            )
        }
        if inner:
            self._optimisers["muon"] = Muon(inner, 2.5 * recipe.weight_decay)
        self._critic = critic and critic.to(self._device)
        self._parts: dict[str, Any] = {"network": network} | self._optimisers
        if critic:
            self._parts |= {"critic": critic, "critic_optimiser": critic.optimiser}
        self.history: list[dict[str, float]] = []
        self._best: dict[str, Any] = {"score": -math.inf, "epoch": 0, "weights": None}
        self.resumed = checkpoint.exists()
        if self.resumed:
            saved = torch.load(checkpoint, self._device, weights_only=True)
            for name, part in self._parts.items():
                part.load_state_dict(saved[name])
            self.history, self._best = saved["history"], saved["best"]

    def run(
        self, draw: Callable[[np.random.Generator], Batch], steps: int, validation: Sequence[Batch]
    ) -> None:
        """Epochs of `steps` batches. The network is left at its best on `validation`, or else at its last."""
        for _ in tracked(self._percents(draw, steps, validation), "Training", 100):
            pass
        self._save()
        if self._best["weights"]:
            self._network.load_state_dict(self._best["weights"])

    def _percents(
        self, draw: Callable[[np.random.Generator], Batch], steps: int, validation: Sequence[Batch]
    ) -> Iterator[None]:
        started = time.monotonic() - (self.history[-1]["seconds"] if self.history else 0)
        saved_at, reported = time.monotonic(), 0

        def share_done(epochs: float) -> float:
            by_time = (time.monotonic() - started) / (60 * (self._recipe.minutes or math.inf))
            share = max(by_time, epochs / (self._recipe.epochs or math.inf))
            if stall := self._best.get("stall"):
                # The learning rate still comes down, only sooner: that is when a network gains most.
                return max(share, stall[1] + (1 - stall[1]) * (epochs / stall[0] - 1) / _COOLING)
            return share

        while not self.history or share_done(len(self.history)) < 1:
            epoch = len(self.history)
            if "stall" not in self._best and self._stalled(validation, steps):
                if self._recipe.patience or self._recipe.step_decay:
                    break
                self._best["stall"] = [epoch, share_done(epoch)]
            losses: list[float] = []
            random = np.random.default_rng([self._recipe.seed, epoch])
            torch.manual_seed(int(random.integers(2**31)))
            self._network.train()
            for step in range(steps):
                check_cancelled()
                done = share_done(epoch + (step + 0.5) / steps)
                if done >= 1 and losses:
                    break
                losses.append(self._step(draw(random), self._learning_rate(epoch, min(done, 1))))
                while reported < min(int(100 * done), 100):
                    reported += 1
                    yield
            self._close_epoch(float(np.mean(losses)), validation, time.monotonic() - started)
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
                saved_at = time.monotonic()

    def _stalled(self, validation: Sequence[Batch], steps: int) -> bool:
        # The score often rests until the learning rate has fallen, so a long run waits long.
        patience = self._recipe.patience or max(40, 2000 / steps, len(self.history) / 2)
        return bool(validation) and len(self.history) - self._best["epoch"] >= patience

    def _learning_rate(self, epoch: int, done: float) -> float:
        if self._recipe.step_decay:
            factor, every = self._recipe.step_decay
            return self._recipe.learning_rate * factor ** (epoch // every)
        return self._recipe.learning_rate * min(done / _WARM_UP + 0.02, (1 + math.cos(math.pi * done)) / 2)

    def _forward(self, images: torch.Tensor) -> Any:
        with torch.autocast(self._device, torch.bfloat16, enabled=self._half):
            return self._network(images.to(self._device, memory_format=self._layout))

    def _step(self, batch: Batch, learning_rate: float) -> float:
        self._network.zero_grad()
        output, target = self._forward(batch[0]), batch[1].to(self._device)
        output = output if isinstance(output, Supervised) else Supervised(output, ())
        loss = supervised_loss(output, target, self._recipe.loss)
        if self._critic:
            distance = self._critic.distance(batch[0].to(self._device), output.logits, target)
            loss = loss + self._recipe.loss["adversarial"] * distance
        if not loss.isfinite():
            raise InputError("Training diverged; lower the learning rate.")
        loss.backward()
        for optimiser in self._optimisers.values():
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.step()
        return loss.item()

    def _close_epoch(self, loss: float, validation: Sequence[Batch], seconds: float) -> None:
        row = {"epoch": len(self.history) + 1, "seconds": seconds, "training_loss": loss}
        if validation:
            with torch.no_grad():
                self._network.eval()
                logits = torch.cat([self._forward(images).float().cpu() for images, _ in validation])
            target = torch.cat([shares for _, shares in validation])
            found = (log_probabilities(logits)[1].exp() > 0.5) & (target >= 0)
            score = soft_dice(found.float(), (target > 0.5).float()).item()
            row |= {
                "validation_loss": weighted_loss(logits, target, self._recipe.loss).item(),
                "validation_dice": score,
            }
            # The score is noisy, and a later epoch has seen more: it wins unless it is clearly worse.
            if score > self._best["score"] - 0.003:
                self._best["weights"] = copy.deepcopy(self._network.state_dict())
            if score > self._best["score"]:
                self._best |= {"score": score, "epoch": row["epoch"]}
        self.history.append(row)

    def _save(self) -> None:
        self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
        state = {name: part.state_dict() for name, part in self._parts.items()}
        with atomic_path(self._checkpoint) as temporary:
            torch.save(state | {"history": self.history, "best": self._best}, temporary)
