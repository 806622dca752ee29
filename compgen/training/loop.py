"""The one training loop. It can stop after any step and resume to the same weights."""

import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from compgen.models.base import SequenceModel
from compgen.training.backward import choose_backward
from compgen.training.batches import Batches, epoch_batches
from compgen.training.checkpoint import load_tensors, save_tensors, under_prefix, with_prefix
from compgen.training.devices import random_state, set_random_state
from compgen.training.optimizer import Optimizer
from compgen.training.settings import Training
from generator.seeding import derive_seed

SAVE_INTERVAL_SECONDS = 60
# An epoch ends in a checkpoint unless that would take more than this share of the run's time.
SAVING_SHARE = 0.05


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


class Lesson(NamedTuple):
    """A step that a trainer is waiting to have taken."""

    trainer: "Trainer"
    rows: Tensor

    @property
    def stack_shape(self) -> Hashable:
        return self.trainer.backward.shape


def take_steps(lessons: Sequence[Lesson]) -> None:
    """One pass for lessons of one architecture and `stack_shape`, then each trainer's own update."""
    members = [(trainer.backward, rows, trainer.position.step) for trainer, rows in lessons]
    for (trainer, _), sums in zip(lessons, members[0][0].together(members), strict=True):
        trainer.update(sums)


class Trainer:
    def __init__(
        self,
        model: SequenceModel,
        examples: Batches,
        settings: Training,
        seed: int,
        examples_for: Callable[[int], Batches] | None = None,
    ) -> None:
        """`examples_for` gives each 0-based epoch examples of its own, as many as `examples`."""
        self._examples_for = examples_for
        self.model, self.examples, self.settings, self.seed = model, examples, settings, seed
        self.device = examples.device
        self.steps_per_epoch = settings.steps_per_epoch(len(examples))
        self.backward = choose_backward(settings)(model, examples, settings, seed)
        self.optimizer = Optimizer(model, self.backward.weights, settings)
        self.position = Position()
        self.best_weights: dict[str, Tensor] = {}
        # Kept on the device, so that no step waits to report its loss.
        self._epoch_sums = torch.zeros(3, device=self.device)
        self._saved_at = self._saved_seconds = self._saving_seconds = 0.0
        torch.manual_seed(derive_seed(seed, "dropout"))

    def course(
        self,
        checkpoint: Path,
        validate: Callable[[], dict[str, float]],
        should_stop: Callable[[], bool],
        on_epoch: Callable[[], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> Iterator[Lesson]:
        """Train to the end. The caller takes each step, so that it can take several trainers' at once.

        `validate` gives the epoch's further columns; only `val_accuracy` chooses weights.
        """
        position = self.position
        clock_zero, self._saved_at = clock() - position.seconds, time.monotonic()
        while not self._done():
            epoch = len(position.history)
            if self._examples_for:
                self.examples = self.backward.examples = self._examples_for(epoch)
            batches = epoch_batches(self.examples.lengths, self.settings, self.seed, epoch)
            self.model.train()
            for rows in batches[position.step - epoch * self.steps_per_epoch :]:
                position.seconds = clock() - clock_zero
                stopping = should_stop()
                if stopping or time.monotonic() - self._saved_at > self._saving_interval:
                    self.save(checkpoint)
                if stopping:
                    raise Interrupted
                yield Lesson(self, rows)
            self._require_finite()
            validation = validate()
            position.seconds = clock() - clock_zero
            self._close_epoch(validation, sum(map(len, batches)))
            if self._saving_seconds <= SAVING_SHARE * (position.seconds - self._saved_seconds):
                self.save(checkpoint)
            on_epoch()

    def update(self, sums: Tensor) -> None:
        """Apply the gradients of a pass whose `token_loss` sums [3] these are."""
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.backward.weights, self.settings.clip, foreach=True)
        self.optimizer.step(self.settings.rate(self.position.step, self.steps_per_epoch))
        self._epoch_sums += sums
        self.position.step += 1

    def save(self, path: Path) -> None:
        self._require_finite()
        began = time.monotonic()
        tensors = {
            "epoch_sums": self._epoch_sums,
            **with_prefix("model", self.model.state_dict()),
            **with_prefix("best", self.best_weights),
            **with_prefix("random", random_state(self.device)),
            **with_prefix("optimizer", self.optimizer.state),
        }
        save_tensors(path, tensors, asdict(self.position))
        self._saved_at, self._saved_seconds = time.monotonic(), self.position.seconds
        self._saving_seconds = self._saved_at - began

    def restore(self, path: Path) -> None:
        tensors, position = load_tensors(path)
        self.position = Position(**position)
        self.model.load_state_dict(under_prefix("model", tensors))
        self.best_weights = under_prefix("best", tensors)
        self._epoch_sums = tensors["epoch_sums"].to(self.device)
        self.optimizer.load(under_prefix("optimizer", tensors))
        set_random_state(under_prefix("random", tensors), self.device)

    @property
    def _saving_interval(self) -> float:
        """Longer for a model so large that saving it would fill the time."""
        return max(SAVE_INTERVAL_SECONDS, self._saving_seconds / SAVING_SHARE)

    def _done(self) -> bool:
        epochs, patience = len(self.position.history), self.settings.patience or math.inf
        return epochs >= self.settings.epochs or epochs - self.position.best_epoch >= patience

    def _close_epoch(self, validation: dict[str, float], rows: int) -> None:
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
                "lr": self.settings.rate(position.step - 1, self.steps_per_epoch),
                "train_loss": loss / tokens,
                "train_accuracy": None if self.settings.is_running_text else right / rows,  # prompts cannot be foreseen
                **validation,
            }
        )
        if (
            not (position.best_epoch and "val_accuracy" in validation)
            or validation["val_accuracy"] > position.history[position.best_epoch - 1]["val_accuracy"]
        ):
            position.best_epoch = len(position.history)
            self.best_weights = {name: weight.clone() for name, weight in self.model.state_dict().items()}

    def _require_finite(self) -> None:
        if not torch.stack([tensor.isfinite().all() for tensor in (self._epoch_sums, *self.backward.weights)]).all():
            raise Diverged(
                f"the loss or weights are not finite by step {self.position.step}; lower train.lr or set train.clip"
            )
