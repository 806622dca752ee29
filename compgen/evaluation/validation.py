"""The columns of a run's history that come from rows it does not train on."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from compgen.evaluation.predictor import Predictor
from compgen.models.base import CachingModel, SequenceModel
from compgen.study.run import LABEL_COLUMN, WATCHED_COLUMN
from compgen.training.batches import Examples
from compgen.training.loss import batch_loss
from generator.digits.subtasks import Naming, as_columnar
from generator.problem import Problem

_WATCHED_EPOCHS = 6


class Validation:
    def __init__(self, predictor: Predictor, problems: Sequence[Problem], naming: Naming = "card") -> None:
        run, device = predictor.run, next(predictor.model.parameters()).device
        self.predictor, self.problems, self._naming = predictor, problems, naming
        self.examples = Examples.of(problems, run.recipe.format, run.vocabulary, device)
        self._is_row_for_row = not run.recipe.format.has_own_examples
        self._budget = predictor.token_budget(problems)

    @torch.no_grad()
    def __call__(self) -> dict[str, float]:
        model, sums = self.predictor.model.eval(), []
        scored = [] if self._is_row_for_row else self._score(self.problems)
        for rows in self.examples.sources.lengths.argsort(stable=True).split(self.predictor.writer.batch_size):
            with _encoding_once(model):
                sums.append(batch_loss(model, self.examples.batch(rows))[1])
                if self._is_row_for_row:
                    scored += self._score([self.problems[row] for row in rows.tolist()])
        loss, tokens, _ = torch.stack(sums).sum(0).tolist()
        return {"val_loss": loss / tokens, "val_accuracy": _accuracy(scored), **self._by_label(scored)}

    def _score(self, problems: Sequence[Problem]) -> list[dict[str, Any]]:
        return self.predictor.score(problems, budget=self._budget)

    def _by_label(self, scored: list[dict[str, Any]]) -> dict[str, float]:
        verdicts = defaultdict(list)
        for row in scored:
            if question := as_columnar(row["input"], row["target"]):
                for label, right in zip(
                    question.labels(self._naming), question.digits_right(row["prediction"]), strict=True
                ):
                    verdicts[label].append(right)
        return {LABEL_COLUMN + label: fmean(rights) for label, rights in sorted(verdicts.items())}


class Watch:
    """Accuracy on held-out rows at a few epochs. It is logged, and nothing reads it but the report."""

    def __init__(self, predictor: Predictor, samples: Mapping[str, Sequence[Problem]]) -> None:
        self.predictor, self.samples = predictor, samples

    def __call__(self, epoch: int) -> dict[str, float]:
        """`epoch` counts from 1."""
        epochs = self.predictor.run.recipe.train.epochs
        if (epochs - epoch) % math.ceil(epochs / _WATCHED_EPOCHS):
            return {}
        return {WATCHED_COLUMN + name: _accuracy(self.predictor.score(rows)) for name, rows in self.samples.items()}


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
