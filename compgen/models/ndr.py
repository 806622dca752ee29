"""The Neural Data Router (Csordás et al. 2022): one gated layer with geometric attention, applied many times."""

import math
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.vocabulary import END, PAD, START
from compgen.models.base import IMPOSSIBLE, CachingModel
from compgen.models.layers import Dropout, Packing
from compgen.models.positions import distances

_GATE_BIAS = -3.0  # so that at first each position keeps what it has


def geometric_weights(scores: Tensor, is_token: Tensor) -> Tensor:
    """scores [B, H, S, S], is_token [B, S] -> for each key, the chance that it is the nearest to match.

    Of two keys equally near, the right one comes first. A position never attends to itself.
    """
    places = torch.arange(scores.shape[-1], device=scores.device)
    distance = distances(places, places)
    order = (2 * distance.abs() - (distance < 0).long()).argsort(dim=-1).expand_as(scores)
    allowed = is_token[:, None, None] & (distance != 0)
    log_miss = (functional.logsigmoid(-scores) * allowed).gather(-1, order)
    all_nearer_miss = functional.pad(log_miss[..., :-1], (1, 0)).cumsum(dim=-1)
    return (
        functional.logsigmoid(scores) + torch.empty_like(scores).scatter(-1, order, all_nearer_miss)
    ).exp() * allowed


@dataclass(frozen=True)
class RouterOptions:
    """The settings of `arch: ndr`, which describes each."""

    width: int
    heads: int
    steps: int
    feedforward: int | None
    dropout: float
    gate_dropout: float
    gate_hidden_dropout: float
    key_dropout: float
    attention_bias: str
    init: str
    end_tokens: bool
    head: str


class GeometricAttention(nn.Module):
    def __init__(self, config: RouterOptions) -> None:
        super().__init__()
        width = config.width
        self.heads = heads = config.heads
        has_biases = config.attention_bias == "all"
        self.project = nn.Linear(width, 3 * width, bias=has_biases)
        self.output = nn.Linear(width, width, bias=has_biases)
        self.query_bias = None if has_biases else nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.key_dropout = Dropout(config.key_dropout)
        self.sides = nn.Linear(width, 2 * heads)
        self.match_scale = nn.Parameter(torch.full((heads, 1, 1), (width // heads) ** -0.5))
        self.side_scale = nn.Parameter(torch.ones(heads, 1, 1))
        self.offset = nn.Parameter(torch.zeros(heads, 1, 1))

    def forward(self, state: Tensor, packing: Packing, is_token: Tensor) -> Tensor:
        """state [N, D] -> [N, D]."""
        queries, keys, values = self._by_head(packing.unpack(self.project(state))).chunk(3, dim=-1)
        if self.query_bias is not None:
            queries = queries + self.query_bias
        keys = self.key_dropout(keys)
        leftwards, rightwards = self._by_head(packing.unpack(self.sides(state))).chunk(2, dim=-1)
        places = torch.arange(is_token.shape[1], device=state.device)
        side = torch.where(distances(places, places) > 0, leftwards, rightwards)
        scores = self.match_scale * (queries @ keys.mT) + self.side_scale * side + self.offset
        return self.output(packing.pack((geometric_weights(scores, is_token) @ values).transpose(1, 2).flatten(2)))

    def _by_head(self, padded: Tensor) -> Tensor:
        return padded.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class RouterLayer(nn.Module):
    def __init__(self, config: RouterOptions) -> None:
        super().__init__()
        width = config.width
        feedforward = config.feedforward or 4 * width
        self.attention = GeometricAttention(config)
        self.dropout = Dropout(config.dropout)
        self.mixed_norm = nn.LayerNorm(width)
        self.update_norm = nn.LayerNorm(width)
        self.update = nn.Sequential(
            nn.Linear(width, feedforward), nn.ReLU(), self.dropout, nn.Linear(feedforward, width)
        )
        gate_output = nn.Linear(width, width)
        nn.init.constant_(gate_output.bias, _GATE_BIAS)
        gate_activation = nn.Sequential(nn.ReLU(), Dropout(config.gate_hidden_dropout))
        self.gate = nn.Sequential(nn.Linear(width, width), gate_activation, gate_output, nn.Sigmoid())
        self.gate_dropout = config.gate_dropout
        if config.init == "xavier":
            self._init_xavier(width // config.heads)

    def _init_xavier(self, head_size: int) -> None:
        for projection in (self.attention.project, self.attention.output):
            bound = math.sqrt(6 / (projection.in_features + head_size))
            nn.init.uniform_(projection.weight, -bound, bound)
        layers = [(self.update[0], "relu"), (self.update[-1], "tanh"), (self.gate[0], "relu"), (self.gate[2], "linear")]
        for layer, nonlinearity in layers:
            nn.init.xavier_uniform_(cast(Tensor, layer.weight), nn.init.calculate_gain(cast(Any, nonlinearity)))

    def forward(self, state: Tensor, packing: Packing, is_token: Tensor) -> Tensor:
        mixed = self.mixed_norm(state + self.dropout(self.attention(state, packing, is_token)))
        gate = self.gate(mixed)
        if self.training and self.gate_dropout:
            gate = gate * (torch.rand(len(gate), 1, device=gate.device) >= self.gate_dropout)
        return gate * self.update_norm(self.update(mixed)) + (1 - gate) * state


class RouterModel(CachingModel):
    """The answer comes from the last position's state: through a linear layer, or a GRU if it has several tokens."""

    def __init__(self, vocabulary_size: int, config: RouterOptions) -> None:
        super().__init__()
        self.steps = config.steps
        self.end_tokens = config.end_tokens
        self.layer = RouterLayer(config)
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        self.speller = nn.GRU(config.width, config.width, batch_first=True) if config.head == "gru" else None
        self.output = nn.Linear(config.width, vocabulary_size)

    def encode(self, source: Tensor) -> Tensor:
        """source [B, S] -> the last position's state [1, B, D]."""
        if self.end_tokens:
            source = functional.pad(functional.pad(source, (1, 0), value=START), (0, 1), value=PAD)
            source = source.scatter(1, (source != PAD).sum(dim=1, keepdim=True), END)
        is_token = source != PAD
        packing = Packing(is_token)
        state = self.embedding(packing.pack(source))
        for _ in range(self.steps):
            state = self.layer(state, packing, is_token)
        return packing.unpack(state)[torch.arange(len(source), device=source.device), is_token.sum(dim=1) - 1][None]

    def decode(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        if self.speller:
            features, state = self.speller(self.embedding(tokens), state)
            return self.output(features), state
        classes = self.output(state[0])[:, None]
        ending = IMPOSSIBLE * (torch.arange(classes.shape[-1], device=tokens.device) != END)
        return torch.where(tokens[..., None] == START, classes, ending), state
