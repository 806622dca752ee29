"""Draw a pair of numbers whose sum has a given count of carries, uniformly and at any length."""

from collections.abc import Sequence
from itertools import product
from random import Random

from generator.common.seeding import randbelow

# (carry in, carry out) -> the pairs of digits that do it
_COLUMNS = {
    (into, out): [(a, b) for a, b in product(range(10), repeat=2) if (a + b + into) // 10 == out]
    for into, out in product((0, 1), repeat=2)
}
_COUNTS = [{(0, 0): 1, (0, 1): 1}]  # by columns, then by (carries, carry in)


def count_pairs(columns: int, carries: int, into: int = 0) -> int:
    """Of numbers below 10 ** columns."""
    while len(_COUNTS) <= columns:
        width = len(_COUNTS)
        _COUNTS.append(
            {(count, carry): sum(_ways(width, count, carry)) for count in range(width + 1) for carry in (0, 1)}
        )
    return _COUNTS[columns].get((carries, into), 0)


def draw_pair(rng: Random, columns: int, carries: int) -> tuple[int, int]:
    left = right = carry = 0
    for place in range(columns):
        out = weighted_index(rng, _ways(columns - place, carries, carry))
        choices = _COLUMNS[carry, out]
        a, b = choices[randbelow(rng, len(choices))]
        left = left + a * 10**place
        right = right + b * 10**place
        carry = out
        carries = carries - out
    return left, right


def weighted_index(rng: Random, weights: Sequence[int]) -> int:
    """In whole numbers, which neither overflow nor differ between machines."""
    mark = randbelow(rng, sum(weights))
    index = 0
    while (mark := mark - weights[index]) >= 0:
        index += 1
    return index


def _ways(columns: int, carries: int, into: int) -> list[int]:
    """If the lowest column does not carry, and if it does."""
    return [len(_COLUMNS[into, out]) * count_pairs(columns - 1, carries - out, out) for out in (0, 1)]
