"""The validation columns of a run's history."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from compgen.evaluation.predictor import Predictor
from compgen.models.base import CachingModel, SequenceModel
from compgen.training.batches import Examples
from compgen.training.loss import batch_loss
from generator.problem import Problem


class Validation:
    def __init__(self, predictor: Predictor, problems: Sequence[Problem]) -> None:
        run, device = predictor.run, next(predictor.model.parameters()).device
        self.predictor, self.problems = predictor, problems
        self.examples = Examples.of(problems, run.recipe.format, run.vocabulary, device)
        self._is_row_for_row = not run.recipe.format.has_own_examples
        self._budget = predictor.token_budget(problems)

    @torch.no_grad()
    def __call__(self) -> dict[str, float]:
        model, sums, correct = self.predictor.model.eval(), [], 0
        for rows in self.examples.sources.lengths.argsort(stable=True).split(self.predictor.writer.batch_size):
            with _encoding_once(model):
                sums.append(batch_loss(model, self.examples.batch(rows))[1])
                if self._is_row_for_row:
                    correct += self._count_correct([self.problems[row] for row in rows.tolist()])
        if not self._is_row_for_row:
            correct = self._count_correct(self.problems)
        loss, tokens, _ = torch.stack(sums).sum(0).tolist()
        return {"val_loss": loss / tokens, "val_accuracy": correct / len(self.problems)}

    def _count_correct(self, problems: Sequence[Problem]) -> int:
        return sum(row["correct"] for row in self.predictor.score(problems, budget=self._budget))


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
