"""An RNN with a soft stack (Joulin and Mikolov 2015, as in Delétang et al. 2023). It reads the prompt, then writes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.nn.base import CachingModel
from compgen.vocabulary import PAD


class StackState(NamedTuple):
    hidden: Tensor  # [B, H]
    cells: Tensor  # [B, depth so far, C], the top first


def move_stack(cells: Tensor, actions: Tensor, pushed: Tensor) -> Tensor:
    """cells [B, N, C]; the shares [B, 3] of push, pop and keep; pushed [B, C] -> [B, N + 1, C]."""
    push, pop, keep = actions[:, :, None, None].unbind(dim=1)
    longer = functional.pad(cells, (0, 0, 0, 2))
    return push * torch.cat([pushed[:, None], cells], dim=1) + pop * longer[:, 1:] + keep * longer[:, :-1]


class StackRNNModel(CachingModel):
    def __init__(self, vocabulary_size: int, embedding: int, hidden: int, cell: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, embedding)
        self.controller = nn.RNNCell(embedding + cell, hidden)
        self.actions = nn.Linear(hidden, 3)
        self.pushed = nn.Linear(hidden, cell)
        self.output = nn.Linear(hidden, vocabulary_size)

    def encode(self, source: Tensor) -> StackState:
        zeros = self.output.weight.new_zeros
        empty = StackState(zeros(len(source), self.output.in_features), zeros(len(source), 1, self.pushed.out_features))
        return self._read(empty, source)[1]

    def decode(self, state: StackState, tokens: Tensor) -> tuple[Tensor, StackState]:
        features, state = self._read(state, tokens)
        return self.output(features), state

    def _read(self, state: StackState, tokens: Tensor) -> tuple[Tensor, StackState]:
        """tokens [B, T] -> hidden states [B, T, H]. Padding changes nothing, and the stack never overflows."""
        (hidden, cells) = state
        features = []
        keep = (torch.arange(3, device=tokens.device) == 2).float()
        for embedded, is_token in zip(self.embedding(tokens).unbind(1), (tokens != PAD).T[..., None], strict=True):
            hidden = self.controller(torch.cat([embedded, cells[:, 0]], dim=1), hidden).where(is_token, hidden)
            cells = move_stack(cells, self.actions(hidden).softmax(dim=1).where(is_token, keep), self.pushed(hidden))
            features.append(hidden)
        return torch.stack(features, dim=1), StackState(hidden, cells)
