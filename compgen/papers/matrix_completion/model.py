"""Lee et al.'s baseline: the table of sums has rank two, so that cells which were shown decide their neighbours."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.vocabulary import END, PAD, Vocabulary
from compgen.models.base import SequenceModel
from generator.common.errors import InputError
from generator.digits.questions import Pair, try_question
from generator.problem import Problem

_CERTAINTY = 20.0  # the logit of the token that is written


class CompletionModel(SequenceModel):
    def __init__(self, size: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.table = nn.Parameter(torch.full((size, size), torch.nan), requires_grad=False)

    def fit_closed_form(self, problems: Iterable[Problem]) -> None:
        table = self.table.cpu().numpy().copy()
        for problem in problems:
            if not (cell := self._cell(problem.input)):
                raise InputError(f"{problem.input} is not in the table of sums below {len(table)}; see `size`")
            table[cell] = int(problem.answer)
        self.table.copy_(torch.from_numpy(complete(table)))

    def forward(self, source: Tensor, prefix: Tensor) -> Tensor:
        """A cell that stayed empty gives an empty answer."""
        table = self.table.cpu().numpy()
        written = []
        for ids in source.tolist():
            cell = self._cell(self.vocabulary.decode(token for token in ids if token != PAD))
            answer = "" if not cell or np.isnan(table[cell]) else str(int(table[cell]))
            written.append((self.vocabulary.encode(answer) + [END] * prefix.shape[1])[: prefix.shape[1]])
        return _CERTAINTY * functional.one_hot(torch.tensor(written, device=source.device), len(self.vocabulary))

    def _cell(self, text: str) -> tuple[int, int] | None:
        pair = try_question(text)
        fits = isinstance(pair, Pair) and pair.operator == "+" and max(pair.left, pair.right) < len(self.table)
        return (pair.left, pair.right) if fits and isinstance(pair, Pair) else None


def complete(table: np.ndarray) -> np.ndarray:
    """Fill, in place, each adjacent 2 x 2 block that has three known cells: its diagonals have equal sums."""
    a = table[:-1, :-1]
    b = table[:-1, 1:]
    c = table[1:, :-1]
    d = table[1:, 1:]
    empty = table.size + 1
    while (left := int(np.isnan(table).sum())) < empty:
        empty = left
        for cell, opposite, beside in ((a, d, (b, c)), (d, a, (b, c)), (b, c, (a, d)), (c, b, (a, d))):
            np.copyto(cell, beside[0] + beside[1] - opposite, where=np.isnan(cell))
    return table
