"""Operands that training never sees: some numbers, or every number with a digit in a place."""

from random import Random

from generator.common.seeding import derive_seed, randbelow
from generator.digits.rules import ExcludedDigit


class Exclusion:
    def __init__(self, seed: int, digits: int, operands: int, digit: ExcludedDigit | None) -> None:
        """A larger count of `operands` excludes the same numbers, and more."""
        rng = Random(derive_seed(seed, "excluded operands"))
        lowest = 10 ** (digits - 1)
        self.digit = digit
        self._banned = dict[int, None]()
        while len(self._banned) < operands:
            self._banned[lowest + randbelow(rng, 9 * lowest)] = None
        self._listed = list(self._banned)

    def __bool__(self) -> bool:
        return bool(self._banned or self.digit)

    def __contains__(self, number: int) -> bool:
        return number in self._banned or (self.digit is not None and self._in_place(number) == self.digit.digit)

    def forced_into(self, pair: tuple[int, int], rng: Random) -> tuple[int, int]:
        """The pair with one of its operands, either alike, made an excluded one."""
        numbers = list(pair)
        side = randbelow(rng, 2)
        if self.digit:
            numbers[side] += (self.digit.digit - self._in_place(numbers[side])) * 10**self.digit.place
        else:
            numbers[side] = self._listed[randbelow(rng, len(self._listed))]
        return numbers[0], numbers[1]

    def _in_place(self, number: int) -> int:
        assert self.digit
        return number // 10**self.digit.place % 10
