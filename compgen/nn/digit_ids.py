"""Each digit's place within its own number."""

from torch import Tensor


def places_in_reading_order(is_digit: Tensor) -> Tensor:
    """[B, S] -> [B, S]: 1 for the first of a run of digits, and 0 for any other token."""
    so_far = is_digit.cumsum(dim=1)
    return so_far - so_far.masked_fill(is_digit, 0).cummax(dim=1).values
