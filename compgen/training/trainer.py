"""The loss and the training loop. Training can stop between any two steps, and resume to the same weights."""

import inspect
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field
from numbers import Real
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.datasets import (
    Batch,
    BatchWithFacts,
    LMDataset,
    PackedLMDataset,
    Seq2SeqDataset,
    TokenDataset,
    epoch_batches,
)
from compgen.data.vocabulary import PAD
from compgen.models.base import SequenceModel
from compgen.recipe import Setup
from compgen.train_config import TrainConfig
from compgen.training import Diverged, Interrupted
from compgen.training.checkpoint import load_tensors, save_tensors, under_prefix, with_prefix
from compgen.training.devices import allowing_tf32, random_state, set_random_state
from compgen.training.optimizer import Optimizer
from generator.common.errors import InputError
from generator.common.seeding import derive_seed
from generator.formats import Format
from generator.problem import Problem


def token_loss(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """logits [..., B, T, V] -> the token-mean loss [...], and the sums [..., 3] of loss, tokens and right rows."""
    is_token = target != PAD
    losses = functional.cross_entropy(logits.flatten(0, -2), target.flatten(), ignore_index=PAD, reduction="none")
    total = losses.view(*target.shape[:-2], -1).sum(-1)
    tokens = is_token.flatten(-2).sum(-1)
    right = (((logits.argmax(dim=-1) == target) | ~is_token).all(dim=-1) & is_token.any(dim=-1)).sum(-1)
    return total / tokens.clamp(min=1), torch.stack([total.detach(), tokens.to(total), right.to(total)], dim=-1)


def batch_loss(model: SequenceModel, batch: Batch) -> tuple[Tensor, Tensor]:
    return token_loss(model(batch.source, batch.prefix), batch.target)


def loss_reads_facts(model: SequenceModel) -> bool:
    """Whether the model's `compute_loss` has an argument named `facts`."""
    return "facts" in inspect.signature(model.compute_loss).parameters


def training_loss(model: SequenceModel, batch: Batch) -> tuple[Tensor, Tensor, Mapping[str, Tensor | float]]:
    """Return the loss to train on, the sums [3] of `token_loss`, and any named terms of the model's own loss."""
    own = _own_loss(model, batch)
    if own is None:
        return *batch_loss(model, batch), {}
    loss, logits, terms = _checked(own, batch.target)
    return loss, token_loss(logits, batch.target)[1], terms


def describe_value(value: Any) -> str:
    """Return a tensor's shape, or else the value's type, for a message."""
    return str(list(value.shape)) if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _own_loss(model: Any, batch: Batch) -> Any:
    if isinstance(batch, BatchWithFacts):
        return model.compute_loss(*batch, facts=batch.facts)
    return model.compute_loss(*batch)


def _checked(own: Any, target: Tensor) -> tuple[Tensor, Tensor, Mapping[str, Tensor | float]]:
    if not isinstance(own, tuple | list) or len(own) < 2:
        raise InputError("compute_loss must return (loss, logits) or (loss, logits, terms), not the loss alone")
    loss, logits = own[:2]
    terms = own[2] if len(own) > 2 and isinstance(own[2], Mapping) else {}
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError(f"compute_loss returned {describe_value(loss)} as its loss; expected a tensor of one number")
    if not isinstance(logits, Tensor) or logits.shape[:-1].numel() != target.numel():
        expected = f"[{', '.join(map(str, target.shape))}, vocabulary size]"
        raise InputError(f"compute_loss returned {describe_value(logits)} as its logits; expected {expected}")
    for name, term in terms.items():
        if not (term.numel() == 1 if isinstance(term, Tensor) else isinstance(term, Real)):
            raise InputError(f"compute_loss returned {describe_value(term)} as its term {name!r}; expected one number")
    return loss, logits, terms


def training_examples(
    forms: Sequence[tuple[Format, Sequence[Problem]]],
    run: Setup,
    device: torch.device,
    with_facts: bool = False,
    passages: Sequence[str] = (),
) -> TokenDataset:
    """Return all that a model trains on, as token ids.

    Args:
        forms: each format, with the rows that are written in it.
        run: the model's settings and vocabulary.
        device: where the ids are kept.
        with_facts: keep each example's facts, for a loss that reads them.
        passages: ordinary text, which joins the stream that `train.windows` are cut from.
    """
    train = run.recipe.train
    vocabulary = run.vocabulary
    if with_facts and (train.windows or run.recipe.format.has_own_examples):
        setting = "train.windows" if train.windows else f"the format {run.recipe.format.part_name!r}"
        raise InputError(f"compute_loss takes `facts`, but with {setting} an example is not one row; drop either")
    pairs = [pair for form, problems in forms for pair in form.examples(problems)]
    dataset: TokenDataset
    if train.windows:
        pieces = [vocabulary.sequence(prompt, target) for prompt, target in pairs]
        if train.loss == "all":
            pieces = [(ids, 0) for ids, _ in pieces]
        pieces += [(vocabulary.encode(passage), 0) for passage in passages]
        Random(derive_seed(run.seed, "stream")).shuffle(pieces)
        dataset = PackedLMDataset(pieces, train.windows, device)
    elif train.loss == "all":
        dataset = LMDataset([vocabulary.sequence(prompt, target) for prompt, target in pairs], device)
    else:
        dataset = Seq2SeqDataset(pairs, vocabulary, device, run.recipe.format.uses_eos)
    if with_facts:
        dataset.facts = [problem.facts for _, problems in forms for problem in problems]
    return dataset


DIVERGED_LOSS_RATIO = 10  # a final loss this many times that of guessing is divergence, though it never overflowed
SAVE_INTERVAL_SECONDS = 60
# An epoch ends in a checkpoint unless that would take more than this share of the run's time.
SAVING_SHARE = 0.05
TERM_COLUMN = "loss_"  # how the history's columns for the named terms of a model's own loss begin


@dataclass
class TrainState:
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    fit_epoch: int = 0  # the first that reached `until_fit`
    history: list[dict[str, Any]] = field(default_factory=list)  # a row for each finished epoch


class Callbacks:
    """What a trainer asks of the code around it. These defaults train without validation or logging."""

    def should_stop(self) -> bool:
        return False

    def validate(self, trainer: "Trainer") -> dict[str, float]:
        """Return further columns for the epoch's row of the history. `val_accuracy` and `val_loss` choose weights."""
        return {}

    def on_step(self, trainer: "Trainer") -> None:
        pass

    def on_epoch(self, trainer: "Trainer") -> None:
        pass


class Trainer:
    """Trains one model.

    Args:
        model: on the same device as `dataset`.
        dataset: the training examples.
        config: the study's `train:` settings.
        seed: decides the order of the examples, and dropout.
        checkpoint: the file that training saves itself to. None saves nothing.
        callbacks: validation, logging and requests to stop.
        resample: gives each epoch, counted from 0, a dataset of its own of the same size.
    """

    def __init__(
        self,
        model: SequenceModel,
        dataset: TokenDataset,
        config: TrainConfig,
        seed: int,
        checkpoint: Path | None = None,
        callbacks: Callbacks | None = None,
        resample: Callable[[int], TokenDataset] | None = None,
    ) -> None:
        self.model = model
        self.dataset = dataset
        self.config = config
        self.seed = seed
        self.checkpoint = checkpoint
        self.callbacks = callbacks or Callbacks()
        self.resample = resample
        self.device = dataset.device
        self.steps_per_epoch = config.steps_per_epoch(len(dataset))
        self.weights = self.trainable_weights()
        self.optimizer = Optimizer(model, self.weights, config)
        self.state = TrainState()
        self.best_weights: dict[str, Tensor] = {}
        self.time_share = 1.0  # of the wall time; less for a run that trains in a stack with others
        self._batches: deque[Tensor] = deque()  # the rows of the epoch's remaining batches
        self._epoch_rows = 0
        self._epoch_sums = torch.zeros(3, device=self.device)  # on the device, so that no step waits to report its loss
        self._term_sums: dict[str, Tensor] = {}  # [2] by name: the term's sum over the epoch's steps, and their number
        self._ticked_at = self._saved_at = time.monotonic()
        self._saved_seconds = self._saving_seconds = 0.0
        torch.manual_seed(derive_seed(seed, "dropout"))

    def fit(self) -> None:
        """Train until the last epoch, or until patience runs out. Raises Interrupted or Diverged."""
        self.start_clock()
        while not self.done:
            self.save_or_stop()
            self.train_step(self.next_batch())
            self.after_step()

    def train_step(self, batch: Batch) -> None:
        """Take one optimizer step: the forward pass, the backward pass and the update."""
        self.optimizer.zero_grad()
        with self.matmul_precision():
            with self.autocast():
                loss, sums, terms = training_loss(self.model, batch)
            loss.backward()
        self.apply_gradients(sums)
        self._add_terms(terms)

    def apply_gradients(self, sums: Tensor) -> None:
        """Clip the gradients and update the weights. `sums` [3] are the batch's loss, tokens and right rows."""
        if self.config.clip:
            nn.utils.clip_grad_norm_(self.weights, self.config.clip)
        self.optimizer.step(self.lr_at(self.state.step))
        self._epoch_sums += sums
        self.state.step += 1

    def next_batch(self) -> Batch:
        if not self._batches:
            self._begin_epoch()
        return self.collate(self._batches.popleft())

    def after_step(self) -> None:
        self.callbacks.on_step(self)
        if not self._batches:
            self._end_epoch()

    def save_or_stop(self) -> None:
        """Save a checkpoint if one is due. If a stop was asked for, save and raise Interrupted."""
        self._tick()
        stopping = self.callbacks.should_stop()
        # A model so large that saving it would fill the time is saved less often.
        interval = max(SAVE_INTERVAL_SECONDS, self._saving_seconds / SAVING_SHARE)
        if stopping or time.monotonic() - self._saved_at > interval:
            self.save()
        if stopping:
            raise Interrupted

    @property
    def done(self) -> bool:
        epochs = len(self.state.history)
        patience = self.config.patience or math.inf
        return epochs >= self.last_epoch or epochs - self.state.best_epoch >= patience

    @property
    def last_epoch(self) -> int:
        """With `until_fit`, a model that fits trains on for a quarter as long again, while its learning rate falls."""
        fit_epoch = self.state.fit_epoch
        return min(fit_epoch + math.ceil(fit_epoch / 4), self.config.epochs) if fit_epoch else self.config.epochs

    def lr_at(self, step: int) -> float:
        rate = self.config.lr_at(step, self.steps_per_epoch)
        if self.last_epoch == self.config.epochs:
            return rate
        start = self.state.fit_epoch * self.steps_per_epoch
        return rate * (1 - (step - start) / (self.last_epoch * self.steps_per_epoch - start))

    def trainable_weights(self) -> list[nn.Parameter]:
        return list(self.model.parameters())

    def collate(self, rows: Tensor) -> Batch:
        """Turn row numbers [B] into padded tensors."""
        return self.dataset.training_batch(rows)

    def matmul_precision(self) -> AbstractContextManager[None]:
        return allowing_tf32(True) if self.config.precision == "tf32" else nullcontext()

    def autocast(self) -> torch.autocast:
        # A cached cast would be frozen into a CUDA graph.
        return torch.autocast(self.device.type, torch.bfloat16, self.config.precision == "bf16", cache_enabled=False)

    def start_clock(self) -> None:
        """Count training time from now on."""
        self._ticked_at = time.monotonic()

    def save(self) -> None:
        self._require_finite()
        if self.checkpoint is None:
            return
        began = time.monotonic()
        tensors = {
            "epoch_sums": self._epoch_sums,
            **with_prefix("terms", self._term_sums),
            **with_prefix("model", self.model.state_dict()),
            **with_prefix("best", self.best_weights),
            **with_prefix("random", random_state(self.device)),
            **with_prefix("optimizer", self.optimizer.state),
        }
        save_tensors(self.checkpoint, tensors, asdict(self.state))
        self._saved_at = time.monotonic()
        self._saved_seconds = self.state.seconds
        self._saving_seconds = self._saved_at - began

    def restore(self, path: Path, renamed: Callable[[dict[str, Tensor]], dict[str, Tensor]] = dict) -> None:
        """Resume from a checkpoint. `renamed` gives its weights the names that the model has for them."""
        tensors, state = load_tensors(path)
        self.state = TrainState(**state)
        self.model.load_state_dict(renamed(under_prefix("model", tensors)))
        self.best_weights = renamed(under_prefix("best", tensors))
        self._epoch_sums = tensors["epoch_sums"].to(self.device)
        self._term_sums = {name: sums.to(self.device) for name, sums in under_prefix("terms", tensors).items()}
        self.optimizer.load(under_prefix("optimizer", tensors))
        set_random_state(under_prefix("random", tensors), self.device)

    def _add_terms(self, terms: Mapping[str, Tensor | float]) -> None:
        for name, term in terms.items():
            sums = self._term_sums.setdefault(str(name), torch.zeros(2, device=self.device))
            sums[0] += torch.as_tensor(term).detach().reshape(()).to(sums)
            sums[1] += 1

    def _begin_epoch(self) -> None:
        epoch = len(self.state.history)
        if self.resample:
            self.dataset = self.resample(epoch)
        batches = epoch_batches(self.dataset.lengths, self.config, self.seed, epoch)
        self._epoch_rows = sum(map(len, batches))
        steps_done = self.state.step - epoch * self.steps_per_epoch  # by a run that is resumed
        self._batches = deque(batches[steps_done:])
        self.model.train()

    def _end_epoch(self) -> None:
        state = self.state
        self._require_finite()
        validation = self.callbacks.validate(self)
        if not math.isfinite(validation.get("val_loss", 0.0)):
            raise Diverged(f"the validation loss is not finite after step {state.step}; lower train.lr")
        self._tick()
        loss, tokens, right = self._epoch_sums.tolist()
        self._epoch_sums.zero_()
        terms = {TERM_COLUMN + name: float(total / steps) for name, (total, steps) in sorted(self._term_sums.items())}
        self._term_sums.clear()
        state.history.append(
            {
                "epoch": len(state.history) + 1,
                "step": state.step,
                "seconds": round(state.seconds, 3),
                "lr": self.lr_at(state.step - 1),
                "train_loss": loss / tokens,
                # A language model also predicts its prompts, which no model can get right.
                "train_accuracy": None if self.config.is_running_text else right / self._epoch_rows,
                **terms,
                **validation,
            }
        )
        if self.config.until_fit and not state.fit_epoch and right >= self.config.until_fit * self._epoch_rows:
            state.fit_epoch = len(state.history)
        if self._is_best(validation):
            state.best_epoch = len(state.history)
            self.best_weights = {name: weight.clone() for name, weight in self.model.state_dict().items()}
        if self._saving_seconds <= SAVING_SHARE * (state.seconds - self._saved_seconds):
            self.save()
        self.callbacks.on_epoch(self)

    def _is_best(self, validation: dict[str, float]) -> bool:
        if not self.state.best_epoch or "val_accuracy" not in validation:
            return True
        best = self.state.history[self.state.best_epoch - 1]
        if validation["val_accuracy"] == best["val_accuracy"] and self.config.tie_break == "loss":
            return validation.get("val_loss", math.inf) < best.get("val_loss", math.inf)
        return validation["val_accuracy"] > best["val_accuracy"]

    def _tick(self) -> None:
        now = time.monotonic()
        self.state.seconds += (now - self._ticked_at) * self.time_share
        self._ticked_at = now

    def require_convergence(self, vocabulary_size: int) -> None:
        """Raise Diverged if training ended with a loss far above that of guessing."""
        loss = self.state.history[-1]["train_loss"]
        if loss > DIVERGED_LOSS_RATIO * math.log(vocabulary_size):
            raise Diverged(f"the training loss ended at {loss:.3g}, far above that of guessing; lower train.lr")

    def _require_finite(self) -> None:
        if not torch.stack([tensor.isfinite().all() for tensor in (self._epoch_sums, *self.weights)]).all():
            raise Diverged(
                f"the loss or weights are not finite by step {self.state.step}; lower train.lr or set train.clip"
            )
