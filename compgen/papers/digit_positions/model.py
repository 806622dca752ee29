"""Position encodings whose ids are the places of digits within their numbers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.vocabulary import END, START, Vocabulary
from compgen.models.positions import Learned, PositionEncoding, places_in_reading_order

ROLES = 4  # no digit, the left operand, the right one, the answer


def coupled_places(tokens: Tensor, is_digit: Tensor) -> Tensor:
    """[B, S] -> [B, S]: 1 for the units, which come last in a prompt's numbers and first in a target's."""
    in_target = (tokens == START).cumsum(dim=1) > (tokens == END).cumsum(dim=1)
    return torch.where(in_target, places_in_reading_order(is_digit), places_in_reading_order(is_digit.flip(1)).flip(1))


def places_with_roles(tokens: Tensor, is_digit: Tensor, merge_operands: bool) -> Tensor:
    """[B, S] -> [B, S]: ROLES times the place, 1 for the units, plus the role. Numbers start at their highest digit.

    The answer is taken to be one digit wider than the longer operand.
    """
    in_target = (tokens == START).cumsum(dim=1) > 0
    from_start = places_in_reading_order(is_digit)
    from_end = places_in_reading_order(is_digit.flip(1)).flip(1).masked_fill(in_target, 0)
    places = torch.where(in_target, (from_end.amax(dim=1, keepdim=True) + 2 - from_start).clamp(min=0), from_end)
    operands = (from_start == 1).cumsum(dim=1).clamp(max=1 if merge_operands else 2)
    return (ROLES * places + operands.masked_fill(in_target, 3)) * is_digit


class ByDigit(PositionEncoding):
    """An encoding that knows which tokens are digits."""

    is_digit: Tensor  # [V]

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        self.register_buffer("is_digit", torch.tensor(vocabulary.is_digit), persistent=False)


class Coupled(ByDigit, Learned):
    """Training shifts each row's ids by a random offset, and so reaches the whole table."""

    def __init__(self, max_positions: int, width: int) -> None:
        super().__init__(max_positions, width)
        self.num_positions = max_positions

    def position_ids(self, tokens: Tensor) -> Tensor:
        return coupled_places(tokens, self.is_digit[tokens])

    def embed(self, embedded: Tensor, position_ids: Tensor, is_token: Tensor) -> Tensor:
        if self.training:
            room = len(self.weight) - position_ids.amax(dim=1, keepdim=True)
            position_ids = self.shifted(position_ids, torch.randint(1 << 31, room.shape, device=room.device) % room)
        return embedded + functional.embedding(position_ids, self.weight)

    def shifted(self, position_ids: Tensor, offsets: Tensor) -> Tensor:
        return position_ids + offsets


class Abacus(Coupled):
    """Digits are counted in reading order, and any other token keeps id 0."""

    def position_ids(self, tokens: Tensor) -> Tensor:
        return places_in_reading_order(self.is_digit[tokens])

    def shifted(self, position_ids: Tensor, offsets: Tensor) -> Tensor:
        return (position_ids + offsets) * (position_ids > 0)


class PlaceAndRole(ByDigit):
    """A vector for a digit's place, and one for the number that it is in."""

    def __init__(self, max_positions: int, width: int, merge_operands: bool) -> None:
        super().__init__()
        self.merge_operands = merge_operands
        self.num_positions = ROLES * (max_positions + 1)
        self.place = nn.Embedding(max_positions + 1, width)
        self.role = nn.Embedding(ROLES, width)

    def position_ids(self, tokens: Tensor) -> Tensor:
        return places_with_roles(tokens, self.is_digit[tokens], self.merge_operands)

    def embed(self, embedded: Tensor, position_ids: Tensor, is_token: Tensor) -> Tensor:
        return embedded + self.place(position_ids // ROLES) + self.role(position_ids % ROLES)
