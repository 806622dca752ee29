"""Draw the operands that make a division exact, without waiting for luck to find them."""

from bisect import bisect
from functools import lru_cache
from itertools import accumulate
from math import isqrt
from random import Random

from generator.common.seeding import randbelow


class ExactDivision:
    """Each draw is uniform over the operands that fit, and None when none does."""

    def __init__(self, low: int, high: int, min_divisor: int, rng: Random) -> None:
        self.low = low
        self.high = high
        self.min_divisor = min_divisor
        self.rng = rng
        self._divisors_of = lru_cache(maxsize=1 << 16)(self._find_divisors)
        self._divisors = [number for number in range(low, high + 1) if abs(number) >= min_divisor]
        self._pairs_so_far = list(accumulate(len(self._multiples(number)) for number in self._divisors))

    def divisor_for(self, dividend: int) -> int | None:
        return self._pick(self._divisors_of(abs(dividend)) if dividend else self._divisors)

    def dividend_for(self, divisor: int) -> int | None:
        return self._pick(self._multiples(divisor)) if abs(divisor) >= self.min_divisor else None

    def pair(self) -> tuple[int, int] | None:
        if not self._divisors:
            return None
        rank = randbelow(self.rng, self._pairs_so_far[-1])
        place = bisect(self._pairs_so_far, rank)
        divisor = self._divisors[place]
        return self._multiples(divisor)[rank - self._pairs_so_far[place]], divisor

    def _pick(self, choices: list[int] | range) -> int | None:
        return choices[randbelow(self.rng, len(choices))] if choices else None

    def _multiples(self, divisor: int) -> range:
        step = abs(divisor)
        return range(self.low + -self.low % step, self.high + 1, step)

    def _find_divisors(self, size: int) -> list[int]:
        reach = min(isqrt(size), max(-self.low, self.high))
        small = [factor for factor in range(1, reach + 1) if size % factor == 0]
        factors = {*small, *(size // factor for factor in small)}
        signed = (sign * factor for factor in factors if factor >= self.min_divisor for sign in (1, -1))
        return sorted(divisor for divisor in signed if self.low <= divisor <= self.high)
