"""The two models of learned rewriting as one module, so that the one training loop teaches both."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.nn.base import CachingModel
from compgen.vocabulary import PAD, Vocabulary
from generator.formats.rewriting.format import WHICH


class RewriterState(NamedTuple):
    marking: Tensor  # [M]: the rows that ask for marks
    solving: Tensor  # [B - M]: the others
    marks: Tensor | None  # [M, S, V]: the logits that are still to be given
    solver: Any  # its state, if any row is for it


class RewriterModel(CachingModel):
    """A prompt that ends in `?` goes to the selector, and any other to the solver."""

    def __init__(self, vocabulary: Vocabulary, selector: nn.Module, solver: CachingModel) -> None:
        super().__init__()
        (self.which,) = vocabulary.encode(WHICH)
        self.vocabulary_size = len(vocabulary)
        self.selector = selector
        self.solver = solver

    def encode(self, source: Tensor) -> RewriterState:
        asks_which = source.gather(1, (source != PAD).sum(dim=1, keepdim=True) - 1)[:, 0] == self.which
        marking = asks_which.nonzero()[:, 0]
        solving = (~asks_which).nonzero()[:, 0]
        marks = self.selector(_trimmed(source[marking])) if len(marking) else None
        solver = self.solver.encode(_trimmed(source[solving])) if len(solving) else None
        return RewriterState(marking, solving, marks, solver)

    def decode(self, state: RewriterState, tokens: Tensor) -> tuple[Tensor, RewriterState]:
        length = tokens.shape[1]
        logits = torch.zeros(*tokens.shape, self.vocabulary_size, device=tokens.device)
        if state.marks is not None:
            marks = state.marks[:, :length]
            logits[state.marking] = functional.pad(marks, (0, 0, 0, length - marks.shape[1]))
            state = state._replace(marks=state.marks[:, length:])
        if len(state.solving):
            written, solver = self.solver.decode(state.solver, _trimmed(tokens[state.solving]))
            logits[state.solving, : written.shape[1]] = written
            state = state._replace(solver=solver)
        return logits, state


def _trimmed(tokens: Tensor) -> Tensor:
    """[B, T] without the columns that are all padding, but for the first."""
    return tokens[:, : max(int((tokens != PAD).any(dim=0).sum()), 1)]
