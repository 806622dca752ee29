"""The failure ladder's suites and packs of sums. Shintani named most of them; what they hold is our proposal."""

from collections.abc import Callable, Iterator
from itertools import cycle, islice, product
from random import Random
from typing import Any

import numpy as np

from generator.common.seeding import randbelow

Pairs = list[tuple[int, int]]
# Every pair of numbers below 1,000, by its number: 1,000 a + b.
_A, _B = np.divmod(np.arange(1_000_000, dtype=np.int32), 1000)
_C1, _C2, _C3 = (_A % size + _B % size >= size for size in (10, 100, 1000))  # into tens, hundreds and thousands
_SMALL = (_A < 100) & (_B < 100)
_LARGE = (_A >= 100) & (_B >= 100)
_TAILS = _A % 100 + _B % 100
_TENS = (_A + _B) // 10 % 10
_CHOICES = (False, True)

SUITES = {
    "layout_only": _SMALL,
    "no_carry_in": _LARGE & ~_C2 & ~_C3,
    "carry_in": _LARGE & _C2 & ~_C3,
    "thousands_carry": _LARGE & _C3,
}
# Each pack's cells, which share its rows equally.
PACKS: dict[str, Callable[[], list[Any]]] = {
    "probe": lambda: [_LARGE & (_TAILS == 0), _LARGE & (_TAILS == 100) & (_A % 10 == 0)],
    "highonly": lambda: [_LARGE & (_TAILS == 0), _LARGE & (_TAILS == 100)],
    "tail": lambda: [_SMALL & (c1 == _C1) & (c2 == _C2) for c1, c2 in product(_CHOICES, repeat=2)],
    "tailhigh": lambda: [
        _LARGE & (c1 == _C1) & (c2 == _C2) & (c3 == _C3) for c1, c2, c3 in product(_CHOICES, repeat=3)
    ],
    "tenspolarity": lambda: [
        _LARGE & side & (c3 == _C3) for side in (~_C2 & (_TENS >= 7), _C2 & (_TENS <= 2)) for c3 in _CHOICES
    ],
    "tensblind": lambda: [
        _LARGE & (c2 == _C2) & (c3 == _C3) & (tens == _TENS)
        for tens in range(10)
        for c2, c3 in product(_CHOICES, repeat=2)
    ],
}


class Pools:
    """Suites are drawn first. No pack then holds a suite's pair, or its mirror."""

    def __init__(self) -> None:
        self._allowed = np.ones_like(_SMALL)

    def suite(self, name: str, rows: int, rng: Random) -> Pairs:
        pairs = _sample(np.flatnonzero(SUITES[name]), rows, rng)
        for a, b in pairs:
            self._allowed[[1000 * a + b, 1000 * b + a]] = False
        return pairs

    def mixed(self) -> Pairs:
        return [divmod(number, 1000) for number in np.flatnonzero(_SMALL & self._allowed).tolist()]

    def draws(self, name: str, rows: int, streams: list[Random]) -> Iterator[tuple[int, int]]:
        """`rows` pairs from each stream in turn."""
        cells = [np.flatnonzero(cell & self._allowed) for cell in PACKS[name]()]
        for rng in streams:
            for index, cell in enumerate(cells):
                yield from _sample(cell, (rows + index) // len(cells), rng)


def _sample(numbers: np.ndarray, count: int, rng: Random) -> Pairs:
    """Without replacement until the cell is used up, and then round again."""
    chosen: dict[int, None] = {}
    while len(chosen) < min(count, len(numbers)):
        chosen[int(numbers[randbelow(rng, len(numbers))])] = None
    return [divmod(number, 1000) for number in islice(cycle(chosen), count)]
