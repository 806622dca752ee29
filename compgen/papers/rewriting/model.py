"""The two models of learned rewriting as one module, so that the one training loop teaches both."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.models.gpt.model import GPTModel, GPTState
from compgen.nn.base import CachingModel
from compgen.vocabulary import PAD, Vocabulary
from generator.formats.rewriting.format import WHICH


class RewriterState(NamedTuple):
    marking: Tensor  # [M]: the rows that ask for marks
    solving: Tensor  # [B - M]: the others
    marks: Tensor | None  # [M, S, V]: the logits that are still to be given
    solver: GPTState


class Selector(nn.Module):
    """Tags each token from an LSTM's reading of the text in each direction."""

    def __init__(self, hidden: int, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, hidden)
        self.onward, self.backward = (nn.LSTM(hidden, hidden, batch_first=True) for _ in range(2))
        self.output = nn.Linear(2 * hidden, vocabulary_size)

    def forward(self, source: Tensor) -> Tensor:
        """source [B, S] -> logits [B, S, V], zero for padding."""
        is_token = source != PAD
        embedded = self.embedding(source)
        # Each row is turned round within its own length, so that no state crosses padding.
        turned = (is_token.sum(dim=1, keepdim=True) - 1 - torch.arange(source.shape[1]).to(source)) % source.shape[1]
        turned = turned[..., None].expand_as(embedded)
        from_right = self.backward(embedded.gather(1, turned))[0].gather(1, turned)
        return self.output(torch.cat([self.onward(embedded)[0], from_right], dim=-1)) * is_token[..., None]


class RewriterModel(CachingModel):
    """A prompt that ends in `?` goes to the selector, and any other to the solver."""

    def __init__(self, vocabulary: Vocabulary, selector: Selector, solver: GPTModel) -> None:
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
        return RewriterState(marking, solving, marks, self.solver.encode(_trimmed(source[solving])))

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
