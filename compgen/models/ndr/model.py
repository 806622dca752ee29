"""The Neural Data Router (Csordás et al. 2022): one gated layer with geometric attention, applied many times."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.nn.base import CachingModel
from compgen.nn.dropout import Dropout
from compgen.nn.packing import Packing
from compgen.nn.positions import distances
from compgen.vocabulary import PAD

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


class GeometricAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.sides = nn.Linear(width, 2 * heads)
        self.match_scale = nn.Parameter(torch.full((heads, 1, 1), (width // heads) ** -0.5))
        self.side_scale = nn.Parameter(torch.ones(heads, 1, 1))
        self.offset = nn.Parameter(torch.zeros(heads, 1, 1))

    def forward(self, state: Tensor, packing: Packing, is_token: Tensor) -> Tensor:
        """state [N, D] -> [N, D]."""
        queries, keys, values = self._by_head(packing.unpack(self.project(state))).chunk(3, dim=-1)
        leftwards, rightwards = self._by_head(packing.unpack(self.sides(state))).chunk(2, dim=-1)
        places = torch.arange(is_token.shape[1], device=state.device)
        side = torch.where(distances(places, places) > 0, leftwards, rightwards)
        scores = self.match_scale * (queries @ keys.mT) + self.side_scale * side + self.offset
        return self.output(packing.pack((geometric_weights(scores, is_token) @ values).transpose(1, 2).flatten(2)))

    def _by_head(self, padded: Tensor) -> Tensor:
        return padded.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class RouterLayer(nn.Module):
    def __init__(self, width: int, heads: int, feedforward: int, dropout: float, gate_dropout: float) -> None:
        super().__init__()
        self.attention = GeometricAttention(width, heads)
        self.dropout = Dropout(dropout)
        self.mixed_norm = nn.LayerNorm(width)
        self.update_norm = nn.LayerNorm(width)
        self.update = nn.Sequential(
            nn.Linear(width, feedforward), nn.ReLU(), self.dropout, nn.Linear(feedforward, width)
        )
        gate_output = nn.Linear(width, width)
        nn.init.constant_(gate_output.bias, _GATE_BIAS)
        self.gate = nn.Sequential(nn.Linear(width, width), nn.ReLU(), gate_output, nn.Sigmoid())
        self.gate_dropout = gate_dropout

    def forward(self, state: Tensor, packing: Packing, is_token: Tensor) -> Tensor:
        mixed = self.mixed_norm(state + self.dropout(self.attention(state, packing, is_token)))
        gate = self.gate(mixed)
        if self.training and self.gate_dropout:
            gate = gate * (torch.rand(len(gate), 1, device=gate.device) >= self.gate_dropout)
        return gate * self.update_norm(self.update(mixed)) + (1 - gate) * state


class RouterModel(CachingModel):
    """The original classifies from the last position. So that answers can be longer, a GRU spells that state out."""

    def __init__(
        self,
        vocabulary_size: int,
        width: int,
        heads: int,
        steps: int,
        feedforward: int,
        dropout: float,
        gate_dropout: float,
    ) -> None:
        super().__init__()
        self.steps = steps
        self.layer = RouterLayer(width, heads, feedforward, dropout, gate_dropout)
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.speller = nn.GRU(width, width, batch_first=True)
        self.output = nn.Linear(width, vocabulary_size)

    def encode(self, source: Tensor) -> Tensor:
        is_token = source != PAD
        packing = Packing(is_token)
        state = self.embedding(packing.pack(source))
        for _ in range(self.steps):
            state = self.layer(state, packing, is_token)
        return packing.unpack(state)[torch.arange(len(source), device=source.device), is_token.sum(dim=1) - 1][None]

    def decode(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        features, state = self.speller(self.embedding(tokens), state)
        return self.output(features), state
