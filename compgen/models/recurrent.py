"""The recurrent models: an LSTM encoder-decoder, and an RNN with a stack."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.vocabulary import PAD
from compgen.models.base import CachingModel
from compgen.models.layers import Dropout

_SATURATED = 1e4  # a gate with this input is exactly 0 or 1


class LSTMState(NamedTuple):
    recurrent: tuple[Tensor, Tensor]  # h and c, each [layers, B, 2H]
    memory: Tensor  # [B, S, 2H]
    is_token: Tensor  # [B, S]


class Recurrent(nn.LSTM):
    def to_length(self, inputs: Tensor, is_token: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """As a bidirectional call on inputs [B, S, D], but each row stops at its length.

        Packing would be slow on a CPU, and make a GPU's host wait. Instead, a further input is 1 on padding. It shuts
        the input gate and opens the forget gate, so padding leaves the cell as it is. The backward direction thus
        reaches the last real token with its state still at zero.
        """
        if inputs.is_cpu and is_token.all():
            return self(inputs)
        size = self.hidden_size
        gates = torch.cat([inputs.new_full((size, 1), value) for value in (-_SATURATED, _SATURATED, 0.0, 0.0)])
        is_padding = (~is_token)[..., None].to(inputs.dtype)
        last_token = (is_token.sum(dim=1) - 1)[:, None, None].expand(-1, 1, size)
        zeros = inputs.new_zeros(2, len(inputs), size)
        hiddens = []
        cells = []
        for layer in range(self.num_layers):
            if layer:
                inputs = functional.dropout(inputs, self.dropout, self.training)
            weights = []
            for from_input, *others in self.all_weights[2 * layer : 2 * layer + 2]:
                weights += [torch.cat([from_input, gates], dim=1), *others]
            with warnings.catch_warnings():  # cuDNN warns that it must copy the weights, which is cheap
                warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
                inputs, hidden, cell = torch.lstm(
                    torch.cat([inputs, is_padding], dim=-1),
                    (zeros, zeros),
                    weights,
                    True,
                    1,
                    0.0,
                    train=self.training,
                    bidirectional=True,
                    batch_first=True,
                )
            hiddens += [inputs[..., :size].gather(1, last_token)[:, 0], hidden[1]]
            cells.append(cell)
        return inputs * is_token[..., None], (torch.stack(hiddens), torch.cat(cells))

    def with_shared_tail(self, inputs: Tensor, tail: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """As a one-layer call on inputs [B, S, D], each followed by tail [1, P, D], one vector repeated.

        The backward direction starts in the tail, so one row can cross it for all. The tail's outputs are left out.
        """
        rows = len(inputs)
        (_, tail_final) = self(tail)
        start = [torch.stack([torch.zeros_like(state[1]), state[1]]).repeat(1, rows, 1) for state in tail_final]
        outputs, (hidden, cell) = self(inputs, start)
        from_input, *others = list(self.parameters())[:4]
        # The tail's vector is projected once, and then stands as the weight of an input of ones.
        weights = [from_input @ tail[0, 0, :, None], *others]
        ones = tail.new_ones(rows, tail.shape[1], 1)
        _, *onward = torch.lstm(
            ones, (hidden[:1], cell[:1]), weights, True, 1, 0.0, train=False, bidirectional=False, batch_first=True
        )
        return outputs, (torch.cat([onward[0], hidden[1:]]), torch.cat([onward[1], cell[1:]]))


class LSTMModel(CachingModel):
    def __init__(
        self,
        vocabulary_size: int,
        embedding: int,
        hidden: int,
        layers: int,
        dropout: float,
        source_width: int | None,
        attention: bool,
        thinking_steps: int,
    ) -> None:
        super().__init__()
        between_layers = dropout if layers > 1 else 0.0
        self.source_width = source_width
        self.thinking_steps = thinking_steps
        self.source_embedding = nn.Embedding(vocabulary_size, embedding)
        self.target_embedding = nn.Embedding(vocabulary_size, embedding)
        self.encoder = Recurrent(
            embedding, hidden, layers, batch_first=True, dropout=between_layers, bidirectional=True
        )
        self.decoder = Recurrent(embedding, 2 * hidden, layers, batch_first=True, dropout=between_layers)
        self.output = nn.Linear(2 * hidden, vocabulary_size)
        self.dropout = Dropout(dropout)
        self.attention = MemoryAttention(2 * hidden) if attention else None

    def encode(self, source: Tensor) -> LSTMState:
        if self.source_width is None:
            memory, (hidden, cell) = self.encoder.to_length(self.dropout(self.source_embedding(source)), source != PAD)
        else:
            if source.shape[1] > self.source_width:
                raise ValueError(f"{source.shape[1]} source tokens exceed source_width {self.source_width}")
            memory, (hidden, cell) = self._read_with_padding(source, self.source_width - source.shape[1])
        recurrent = _join_directions(hidden), _join_directions(cell)
        if self.thinking_steps:  # over the target's padding vector, which nothing else trains
            blanks = source.new_full((len(source), self.thinking_steps), PAD)
            _, recurrent = self.decoder(self.target_embedding(blanks), recurrent)
        return LSTMState(recurrent, memory, source[:, : memory.shape[1]] != PAD)

    def decode(self, state: LSTMState, tokens: Tensor) -> tuple[Tensor, LSTMState]:
        features, recurrent = self.decoder(self.dropout(self.target_embedding(tokens)), state.recurrent)
        if self.attention is not None:
            features = self.attention(features, state.memory, state.is_token)
        return self.output(self.dropout(features)), state._replace(recurrent=recurrent)

    def _read_with_padding(self, source: Tensor, padding: int) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The padding is part of this model: both directions take real steps over it."""
        embedded = self.dropout(self.source_embedding(functional.pad(source, (0, padding), value=PAD)))
        if padding and not self.training and source.is_cpu and self.encoder.num_layers == 1:
            return self.encoder.with_shared_tail(embedded[:, :-padding], embedded[:1, -padding:])
        memory, final = self.encoder(embedded)
        return memory[:, : source.shape[1]], final


class MemoryAttention(nn.Module):
    """Multiplicative attention over the source's real tokens, mixed into the decoder's output."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.mix = nn.Linear(2 * width, width)

    def forward(self, features: Tensor, memory: Tensor, is_token: Tensor) -> Tensor:
        """features [B, T, D], memory [B, S, D], is_token [B, S] -> [B, T, D]."""
        context = functional.scaled_dot_product_attention(self.query(features), memory, memory, is_token[:, None])
        return torch.tanh(self.mix(torch.cat([features, context], dim=-1)))


def _join_directions(state: Tensor) -> Tensor:
    """[layers * 2, B, H] -> [layers, B, 2H], forward first."""
    return torch.cat([state[0::2], state[1::2]], dim=-1)


# An RNN with a soft stack (Joulin and Mikolov 2015, as in Delétang et al. 2023). It reads the prompt, then writes.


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
