"""The one training loop. It can stop after any step and resume to the same weights."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from compgen.models.base import SequenceModel
from compgen.training.batches import Batch, Examples, epoch_batches
from compgen.training.checkpoint import load_tensors, save_tensors, under_prefix, with_prefix
from compgen.training.devices import random_state, set_random_state
from compgen.training.settings import Training
from compgen.vocabulary import PAD
from generator.seeding import derive_seed

SAVE_INTERVAL_SECONDS = 60


class Diverged(Exception):
    pass


class Interrupted(Exception):
    """A stop was asked for, and everything needed to resume has been saved."""


@dataclass
class Position:
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)  # a row per finished epoch


def batch_loss(model: SequenceModel, batch: Batch) -> tuple[Tensor, Tensor]:
    """The token-mean loss, and the sums [3] of loss, tokens and wholly right rows."""
    logits = model(batch.source, batch.prefix)
    is_token = batch.target != PAD
    tokens = is_token.sum()
    loss = functional.cross_entropy(logits.flatten(0, 1), batch.target.flatten(), ignore_index=PAD)
    right = ((logits.argmax(dim=-1) == batch.target) | ~is_token).all(dim=1).sum()
    return loss, torch.stack([loss.detach() * tokens, tokens, right])


@torch.no_grad()
def mean_loss(model: SequenceModel, examples: Examples, batch_size: int) -> float:
    model.eval()
    batches = examples.sources.lengths.argsort(stable=True).split(batch_size)
    loss, tokens, _ = torch.stack([batch_loss(model, examples.batch(rows))[1] for rows in batches]).sum(0).tolist()
    return loss / tokens


class Trainer:
    def __init__(self, model: SequenceModel, examples: Examples, settings: Training, seed: int) -> None:
        self.model, self.examples, self.settings, self.seed = model, examples, settings, seed
        self.device = examples.sources.ids.device
        self.steps_per_epoch = settings.steps_per_epoch(len(examples))
        self.optimizer = torch.optim.AdamW(
            model.parameters(), settings.lr, settings.betas, weight_decay=settings.weight_decay, fused=True
        )
        self.position = Position()
        self.best_weights: dict[str, Tensor] = {}
        # Kept on the device, so that no step waits to report its loss.
        self._epoch_sums = torch.zeros(3, device=self.device)
        torch.manual_seed(derive_seed(seed, "dropout"))

    def fit(
        self,
        checkpoint: Path,
        validate: Callable[[], dict[str, float]],
        should_stop: Callable[[], bool],
        on_step: Callable[[], None],
        on_epoch: Callable[[], None],
    ) -> None:
        """Train to the end. `validate` gives the epoch's val_ columns, or nothing without a val split."""
        position = self.position
        clock_zero, saved_at = time.monotonic() - position.seconds, position.seconds
        while not self._done():
            epoch = len(position.history)
            batches = epoch_batches(self.examples.sources.lengths, self.settings, self.seed, epoch)
            self.model.train()
            for rows in batches[position.step - epoch * self.steps_per_epoch :]:
                position.seconds = time.monotonic() - clock_zero
                stopping = should_stop()
                if stopping or position.seconds - saved_at > SAVE_INTERVAL_SECONDS:
                    self.save(checkpoint)
                    saved_at = position.seconds
                if stopping:
                    raise Interrupted
                self.step(rows)
                on_step()
            self._require_finite()
            validation = validate()
            saved_at = position.seconds = time.monotonic() - clock_zero
            self._close_epoch(validation)
            self.save(checkpoint)
            on_epoch()

    def step(self, rows: Tensor) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.rate(self.position.step, self.steps_per_epoch)
        loss, sums = batch_loss(self.model, self.examples.batch(rows))
        self.optimizer.zero_grad()
        loss.backward()
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip, foreach=True)
        self.optimizer.step()
        self._epoch_sums += sums
        self.position.step += 1

    def save(self, path: Path) -> None:
        self._require_finite()
        tensors = {
            "epoch_sums": self._epoch_sums,
            **with_prefix("model", self.model.state_dict()),
            **with_prefix("best", self.best_weights),
            **with_prefix("random", random_state(self.device)),
        }
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= with_prefix(f"optimizer/{index}", moments)
        save_tensors(path, tensors, asdict(self.position))

    def restore(self, path: Path) -> None:
        tensors, position = load_tensors(path)
        self.position = Position(**position)
        self.model.load_state_dict(under_prefix("model", tensors))
        self.best_weights = under_prefix("best", tensors)
        self._epoch_sums = tensors["epoch_sums"].to(self.device)
        state = self.optimizer.state_dict()
        moments = {index: under_prefix(f"optimizer/{index}", tensors) for index in state["param_groups"][0]["params"]}
        self.optimizer.load_state_dict({**state, "state": {index: kept for index, kept in moments.items() if kept}})
        set_random_state(under_prefix("random", tensors), self.device)

    def _done(self) -> bool:
        epochs, patience = len(self.position.history), self.settings.patience or math.inf
        return epochs >= self.settings.epochs or epochs - self.position.best_epoch >= patience

    def _close_epoch(self, validation: dict[str, float]) -> None:
        position = self.position
        loss, tokens, right = self._epoch_sums.tolist()
        self._epoch_sums.zero_()
        if not all(map(math.isfinite, validation.values())):
            raise Diverged(f"the validation loss is not finite after step {position.step}; lower train.lr")
        position.history.append(
            {
                "epoch": len(position.history) + 1,
                "step": position.step,
                "seconds": round(position.seconds, 3),
                "lr": self.optimizer.param_groups[0]["lr"],
                "train_loss": loss / tokens,
                "train_accuracy": right / len(self.examples),
                **validation,
            }
        )
        if (
            not (position.best_epoch and validation)
            or validation["val_accuracy"] > position.history[position.best_epoch - 1]["val_accuracy"]
        ):
            position.best_epoch = len(position.history)
            self.best_weights = {name: weight.clone() for name, weight in self.model.state_dict().items()}

    def _require_finite(self) -> None:
        if not all(tensor.isfinite().all() for tensor in (self._epoch_sums, *self.model.parameters())):
            raise Diverged(
                f"the loss or weights are not finite by step {self.position.step}; lower train.lr or set train.clip"
            )
