"""The columns of a run's history that come from rows it does not train on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from compgen.evaluation.predictor import Predictor
from compgen.metrics.diagnostic import Diagnostic, overrides
from compgen.nn.base import CachingModel, SequenceModel
from compgen.store.run_folder import WATCHED_COLUMN
from compgen.training.datasets import Seq2SeqDataset
from compgen.training.loss import batch_loss
from compgen.training.rows import all_training_rows
from generator.common.errors import InputError
from generator.problem import Problem
from generator.splits import SplitSet

_WATCHED_EPOCHS = 6
_TRAINING_COLUMNS = ("epoch", "step", "seconds", "lr", "train_loss", "train_accuracy")


class Validation:
    """Call it for the loss and accuracy on `problems`, and what the diagnostics add. `data` is handed to them."""

    def __init__(
        self,
        predictor: Predictor,
        problems: Sequence[Problem],
        diagnostics: Sequence[Diagnostic] = (),
        data: dict[str, Any] | None = None,
    ) -> None:
        run = predictor.run
        device = next(predictor.model.parameters()).device
        self.predictor = predictor
        self.problems = problems
        self._diagnostics = diagnostics
        self._data = data or {}
        self.examples = Seq2SeqDataset.of(problems, run.recipe.format, run.vocabulary, device)
        self._is_row_for_row = not run.recipe.format.has_own_examples
        self._budget = predictor.token_budget(problems)

    @torch.no_grad()
    def __call__(self) -> dict[str, float]:
        model = self.predictor.model.eval()
        sums = []
        scored = [] if self._is_row_for_row else self._score(self.problems)
        for rows in self.examples.sources.lengths.argsort(stable=True).split(self.predictor.writer.batch_size):
            with _encoding_once(model):
                sums.append(batch_loss(model, self.examples.batch(rows))[1])
                if self._is_row_for_row:
                    scored += self._score([self.problems[row] for row in rows.tolist()])
        loss, tokens, _ = torch.stack(sums).sum(0).tolist()
        metrics = {"val_loss": loss / tokens, "val_accuracy": _accuracy(scored)}
        for diagnostic in self._diagnostics:
            _add_columns(metrics, diagnostic.validation_metrics(scored, self._data), diagnostic)
        return metrics

    def _score(self, problems: Sequence[Problem]) -> list[dict[str, Any]]:
        return self.predictor.score(problems, budget=self._budget)


class HeldOutMonitor:
    """Accuracy on held-out rows at a few epochs. It is logged, and nothing reads it but the report."""

    def __init__(self, predictor: Predictor, samples: Mapping[str, Sequence[Problem]]) -> None:
        self.predictor = predictor
        self.samples = samples

    def __call__(self, epoch: int) -> dict[str, float]:
        """`epoch` counts from 1."""
        epochs = self.predictor.run.recipe.train.epochs
        if (epochs - epoch) % math.ceil(epochs / _WATCHED_EPOCHS):
            return {}
        return {WATCHED_COLUMN + name: _accuracy(self.predictor.score(rows)) for name, rows in self.samples.items()}


class TrainingMonitor:
    """Adds the columns that diagnostics measure on the training rows. Those are read only if one of them asks."""

    def __init__(self, predictor: Predictor, splits: SplitSet, diagnostics: Sequence[Diagnostic]) -> None:
        self.predictor = predictor
        self._diagnostics = [diagnostic for diagnostic in diagnostics if overrides(diagnostic, "training_metrics")]
        self._problems = []
        if self._diagnostics:
            self._problems = all_training_rows(splits, predictor.run.recipe.train, predictor.run.seed)

    @torch.no_grad()
    def add_to(self, metrics: dict[str, float]) -> None:
        """Add to an epoch's other columns, in place."""
        for diagnostic in self._diagnostics:
            self.predictor.model.eval()
            _add_columns(metrics, diagnostic.training_metrics(self.predictor, self._problems), diagnostic)


def _add_columns(metrics: dict[str, float], further: dict[str, float], diagnostic: Diagnostic) -> None:
    if taken := sorted(further.keys() & {*metrics, *_TRAINING_COLUMNS}):
        raise InputError(f"the diagnostic {diagnostic.part_name!r} must give its {taken[0]!r} another name")
    metrics |= further


def _accuracy(scored: list[dict[str, Any]]) -> float:
    return sum(row["correct"] for row in scored) / len(scored)


@contextmanager
def _encoding_once(model: SequenceModel) -> Iterator[None]:
    """The loss and the decoder start from the same source, and encoding it is most of the work of each."""
    if not isinstance(model, CachingModel):  # only those promise to leave a state unchanged
        yield
        return
    encode = model.encode
    first: list[Any] = []  # a source and its state

    def remembering(source: Tensor) -> Any:
        if not first:
            first.extend((source, encode(source)))
        return first[1] if torch.equal(source, first[0]) else encode(source)

    vars(model)["encode"] = remembering
    try:
        yield
    finally:
        del vars(model)["encode"]
