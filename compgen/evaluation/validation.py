"""The columns of a run's history that come from rows it does not train on."""

from collections.abc import Sequence
from typing import Any

import torch

from compgen.data.datasets import Seq2SeqDataset
from compgen.evaluation.predictor import Predictor
from compgen.metrics.diagnostic import Diagnostic
from compgen.training.trainer import Callbacks, Trainer, batch_loss
from generator.common.errors import InputError
from generator.problem import Problem

_TRAINING_COLUMNS = ("epoch", "step", "seconds", "lr", "train_loss", "train_accuracy")


class Validation(Callbacks):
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

    def validate(self, trainer: Trainer) -> dict[str, float]:
        return self()

    @torch.no_grad()
    def __call__(self) -> dict[str, float]:
        model = self.predictor.model.eval()
        sums = []
        scored = [] if self._is_row_for_row else self._score(self.problems)
        for rows in self.examples.sources.lengths.argsort(stable=True).split(self.predictor.writer.batch_size):
            sums.append(batch_loss(model, self.examples.batch(rows))[1])
            if self._is_row_for_row:
                scored += self._score([self.problems[row] for row in rows.tolist()])
        loss, tokens, _ = torch.stack(sums).sum(0).tolist()
        metrics = {"val_loss": loss / tokens, "val_accuracy": accuracy_of(scored)}
        for diagnostic in self._diagnostics:
            add_columns(metrics, diagnostic.validation_metrics(scored, self._data), diagnostic)
        return metrics

    def _score(self, problems: Sequence[Problem]) -> list[dict[str, Any]]:
        return self.predictor.score(problems, budget=self._budget)


def add_columns(metrics: dict[str, float], further: dict[str, float], diagnostic: Diagnostic) -> None:
    """Add a diagnostic's columns to an epoch's others, in place."""
    taken = sorted(further.keys() & {*metrics, *_TRAINING_COLUMNS})
    if taken:
        raise InputError(f"the diagnostic {diagnostic.part_name!r} must give its {taken[0]!r} another name")
    metrics |= further


def accuracy_of(scored: list[dict[str, Any]]) -> float:
    return sum(row["correct"] for row in scored) / len(scored)
