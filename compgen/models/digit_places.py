"""Each digit's place within its own number, which position coupling, Abacus and the rewriter's solver go by."""

import torch
from torch import Tensor

from compgen.vocabulary import END, START


def places_in_reading_order(is_digit: Tensor) -> Tensor:
    """[B, S] -> [B, S]: 1 for the first of a run of digits, and 0 for any other token."""
    so_far = is_digit.cumsum(dim=1)
    return so_far - so_far.masked_fill(is_digit, 0).cummax(dim=1).values


def coupled_places(tokens: Tensor, is_digit: Tensor) -> Tensor:
    """[B, S] -> [B, S]: 1 for the units, which come last in a prompt's numbers and first in a target's."""
    in_target = (tokens == START).cumsum(dim=1) > (tokens == END).cumsum(dim=1)
    return torch.where(in_target, places_in_reading_order(is_digit), places_in_reading_order(is_digit.flip(1)).flip(1))
