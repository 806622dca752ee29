"""Attention biases that line up digits of like place, wherever and however long their numbers are."""

import torch
from torch import Tensor, nn

from compgen.nn.digit_ids import places_in_reading_order
from compgen.nn.positions import distances

# how far each kind of distance is told apart
_NEAR = 3
_PLACES = 2
_NUMBERS = 6
_KINDS = (_NEAR + 1, 2 * _PLACES + 2, _NUMBERS + 1)
_GAIN = 8.0  # Adam moves a weight by about lr a step, and a bias must move by several units


class DigitBias(nn.Module):
    """Three learned biases per layer and head: by distance in tokens, in digit places, and in numbers.

    A digit's place counts from 1 within its own run of digits, as in Abacus embeddings (McLeish et al. 2024).
    """

    is_digit: Tensor

    def __init__(self, is_digit: list[bool], layers: int, heads: int) -> None:
        super().__init__()
        self.register_buffer("is_digit", torch.tensor(is_digit), persistent=False)
        self.weight = nn.Parameter(torch.randn(layers, heads, sum(_KINDS)) / _GAIN)

    def forward(self, tokens: Tensor, places: Tensor, queries: int) -> list[Tensor]:
        """tokens and their places [B, S], of which the last T = `queries` ask -> [B, H, T, S] for each layer."""
        is_digit = self.is_digit[tokens]
        digit_places = places_in_reading_order(is_digit)
        numbers = (digit_places == 1).cumsum(dim=1)
        near, by_place, by_number = (distances(row[:, -queries:], row) for row in (places, digit_places, numbers))
        by_place = torch.where(is_digit[:, None], by_place.clamp(-_PLACES, _PLACES) + _PLACES, _KINDS[1] - 1)
        kind = (near.clamp(0, _NEAR) * _KINDS[1] + by_place) * _KINDS[2] + by_number.clamp(0, _NUMBERS)
        first, second, third = (_GAIN * self.weight).split(_KINDS, dim=-1)
        tables = (first[..., None, None] + second[..., None, :, None] + third[..., None, None, :]).flatten(2)
        entries = kind.flatten(1)[:, None].expand(-1, tables.shape[1], -1)
        return [table.expand(len(kind), -1, -1).gather(2, entries).unflatten(2, kind.shape[1:]) for table in tables]
