"""Each digit's place within its own number, which position coupling, Abacus and the rewriter's solver go by."""

import torch
from torch import Tensor

from compgen.vocabulary import END, START

ROLES = 4  # no digit, the left operand, the right one, the answer


def places_in_reading_order(is_digit: Tensor) -> Tensor:
    """[B, S] -> [B, S]: 1 for the first of a run of digits, and 0 for any other token."""
    so_far = is_digit.cumsum(dim=1)
    return so_far - so_far.masked_fill(is_digit, 0).cummax(dim=1).values


def coupled_places(tokens: Tensor, is_digit: Tensor) -> Tensor:
    """[B, S] -> [B, S]: 1 for the units, which come last in a prompt's numbers and first in a target's."""
    in_target = (tokens == START).cumsum(dim=1) > (tokens == END).cumsum(dim=1)
    return torch.where(in_target, places_in_reading_order(is_digit), places_in_reading_order(is_digit.flip(1)).flip(1))


def places_with_roles(tokens: Tensor, is_digit: Tensor, merge_operands: bool) -> Tensor:
    """[B, S] -> [B, S]: ROLES times the place, 1 for the units, plus the role. Numbers start at their highest digit.

    The answer is taken to be one digit wider than the longer operand.
    """
    in_target, from_start = (tokens == START).cumsum(dim=1) > 0, places_in_reading_order(is_digit)
    from_end = places_in_reading_order(is_digit.flip(1)).flip(1).masked_fill(in_target, 0)
    places = torch.where(in_target, (from_end.amax(dim=1, keepdim=True) + 2 - from_start).clamp(min=0), from_end)
    operands = (from_start == 1).cumsum(dim=1).clamp(max=1 if merge_operands else 2)
    return (ROLES * places + operands.masked_fill(in_target, 3)) * is_digit
