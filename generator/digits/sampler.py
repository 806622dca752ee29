"""The settings of a bucket of digit arithmetic, and how its rows are drawn."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from generator.common import limits
from generator.common.errors import InputError
from generator.common.seeding import derive_seed, randbelow
from generator.common.settings import Count, Settings
from generator.digits.questions import DOMAINS, SIGNS, FunctionProblem, Pair, Question

Digits = Annotated[int, Field(ge=1, le=limits.GENERATED_DIGITS)]
Sampling = Literal["uniform", "balanced", "balanced-digits", "balanced-carries", "rising", "grid"]


class DigitRules(Settings):
    """Those that a task shares out to its buckets."""

    operation: Literal["add", "sub", "mul", "sin", "sqrt"] = Field(
        default="add", description="add, sub, mul, sin or sqrt"
    )
    digits: Digits = Field(default=3, description="most digits in an operand")


class DigitBucket(DigitRules):
    count: Annotated[Count, Field(le=limits.ROWS)] = Field(description="rows to draw")
    sampling: Sampling = Field(
        default="uniform", description="uniform, balanced, balanced-digits, balanced-carries, rising or grid"
    )
    min_digits: Digits = Field(default=1, description="fewest digits in the longer operand")
    equal_lengths: bool = Field(default=False, description="both operands have the same number of digits")
    excluded: Literal["never", "always", "allowed"] | None = Field(
        default=None,
        description="excluded operands are never, always or allowed in a row; null is never in training and val",
    )
    repeats: bool = Field(default=False, description="draw with replacement, and with no regard to other splits")
    stands_in_for: str | None = Field(
        default=None, description="the dataset that these rows stand in for, which the report names"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_digits > self.digits:
            raise ValueError(f"min_digits ({self.min_digits}) is above digits ({self.digits})")
        if self.operation in DOMAINS:
            if given := sorted({"sampling", "min_digits", "equal_lengths", "excluded"} & self.changed().keys()):
                raise ValueError(f"{given[0]} is for pairs of whole numbers, not for {self.operation}")
        elif self.balances_carries and (self.equal_lengths or self.excluded == "always"):
            raise ValueError("balanced carries cannot be combined with equal_lengths or with `excluded: always`")
        return self

    @property
    def balances_carries(self) -> bool:
        return self.sampling in ("balanced", "balanced-carries")


class ExcludedDigit(Settings):
    # Not 0, which a shorter number has unseen in every higher place.
    digit: Annotated[int, Field(ge=1, le=9)] = Field(description="the digit to exclude, from 1 to 9")
    place: Annotated[int, Field(ge=0, lt=limits.GENERATED_DIGITS)] = Field(
        description="its place in the number; 0 is the units"
    )


# Draw a pair of numbers whose sum has a given count of carries, uniformly and at any length.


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


# Operands that training never sees: some numbers, or every number with a digit in a place.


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


# How each way of sampling shares a bucket's rows among the operands' lengths.


_SHORT_PERCENT = 9  # of a balanced set: Lee et al.'s 900 two-digit pairs in 10,000


@dataclass(frozen=True)
class Group:
    """Pairs of given lengths, drawn uniformly."""

    cells: tuple[tuple[int, int], ...]  # the digits of the left and the right operand

    @property
    def sizes(self) -> list[int]:
        return [_count_of(left) * _count_of(right) for left, right in self.cells]

    @property
    def widths(self) -> range:
        return range(min(map(max, self.cells)), max(map(max, self.cells)) + 1)

    def draw(self, rng: Random, sizes: list[int]) -> tuple[int, int]:
        left, right = self.cells[weighted_index(rng, sizes)]
        return _number_of(rng, left), _number_of(rng, right)


def _count_of(digits: int) -> int:
    """How many numbers have this many digits; 0 has one."""
    return 10 if digits == 1 else 9 * 10 ** (digits - 1)


def _number_of(rng: Random, digits: int) -> int:
    return 10**digits - _count_of(digits) + randbelow(rng, _count_of(digits))


def shares(bucket: DigitBucket) -> list[tuple[Group, int]]:
    """Each group and its rows, the smallest groups first."""
    widths = range(bucket.min_digits, bucket.digits + 1)
    if bucket.sampling == "grid":
        return list(_evenly(sorted(_cells(bucket, widths), key=sum), bucket.count))
    if bucket.sampling in ("uniform", "balanced-carries") or len(widths) == 1 == widths[0]:
        return [(Group(_cells(bucket, widths)), bucket.count)]
    counts = {1: min(100, bucket.count)} if 1 in widths else {}
    *middle, longest = [width for width in widths if width > 1]
    left = bucket.count - sum(counts.values())
    if bucket.sampling == "rising":
        unit = left // (sum(middle) + longest)
        counts |= {width: width * unit for width in (*middle, longest)}
        counts[min(*middle, longest, longest)] += bucket.count - sum(counts.values())
        return [share for width, count in counts.items() for share in _evenly(list(_cells(bucket, [width])), count)]
    counts |= {width: min(bucket.count * _SHORT_PERCENT // 100, left) // len(middle) for width in middle}
    counts[longest] = bucket.count - sum(counts.values())
    return [(Group(_cells(bucket, [width])), count) for width, count in counts.items()]


def _cells(bucket: DigitBucket, widths: range | list[int]) -> tuple[tuple[int, int], ...]:
    lengths = range(1, max(widths) + 1)
    cells = zip(lengths, lengths, strict=True) if bucket.equal_lengths else product(lengths, lengths)
    return tuple(sorted((cell for cell in cells if max(cell) in widths), key=sum))


def _evenly(cells: list[tuple[int, int]], count: int) -> Iterator[tuple[Group, int]]:
    for index, cell in enumerate(cells):
        yield Group((cell,)), (count + index) // len(cells)


# Draw one bucket of digit arithmetic, without ever listing the pairs that it could hold.


# A group counts as used up after this many misses in a row for each of its members, or this many in all.
_MISSES_EACH = 20
_MOST_MISSES = 300_000


class DigitSampler:
    """`taken` are the questions that may not be drawn; it gains those that are."""

    def __init__(
        self, bucket: DigitBucket, rng: Random, taken: set[Question], exclusion: Exclusion, excluded: str
    ) -> None:
        self.bucket = bucket
        self.rng = rng
        self.taken = taken
        self.exclusion = exclusion
        self.excluded = excluded
        self._carries: Counter[int] = Counter()
        self._quota = math.ceil(bucket.count / (bucket.digits + 1))

    def questions(self) -> list[Question]:
        """Shuffled, so that the first rows are a smaller set of the same kind; a balanced one keeps its 100 first."""
        bucket = self.bucket
        if bucket.operation in DOMAINS:
            low, high = DOMAINS[bucket.operation]
            size = high - low + 1
            drawn = self._fill(
                lambda: FunctionProblem(bucket.operation, low + randbelow(self.rng, size)), bucket.count, size
            )
        else:
            drawn = self._pairs()
        if len(drawn) < bucket.count:
            raise InputError(
                f"only {len(drawn):,} of {bucket.count:,} rows could be drawn that fit these settings and are not "
                "already taken; ask for fewer, for more digits, or allow `repeats`"
            )
        keeps_first = bucket.sampling in ("balanced", "balanced-digits", "rising")
        first = sum(isinstance(each, Pair) and each.width == 1 for each in drawn) if keeps_first else 0
        for place in range(len(drawn) - 1, first, -1):
            other = first + randbelow(self.rng, place + 1 - first)
            drawn[place], drawn[other] = drawn[other], drawn[place]
        return drawn

    def _pairs(self) -> list[Question]:
        """What a group lacks is shared among the later ones."""
        drawn: list[Question] = []
        groups = shares(self.bucket)
        owed = 0
        for index, (group, count) in enumerate(groups):
            wanted = count + math.ceil(owed / (len(groups) - index))
            sizes = group.sizes
            found = self._fill(self._drawer(group, sizes), wanted, sum(sizes))
            drawn += found
            owed += count - len(found)
        return drawn

    def _drawer(self, group: Group, sizes: list[int]) -> Callable[[], Question | None]:
        cells = set(group.cells)
        widths = group.widths
        # The one-digit pairs are all wanted, whatever their carries.
        by_carries = self.bucket.balances_carries and (widths[-1] > 1 or self.bucket.digits == 1)

        def draw() -> Question | None:
            pair = self._with_open_carries(widths) if by_carries else group.draw(self.rng, sizes)
            if pair and self.excluded == "always":
                pair = self.exclusion.forced_into(pair, self.rng)
            if not pair or (len(str(pair[0])), len(str(pair[1]))) not in cells:
                return None
            if self.excluded == "never" and (pair[0] in self.exclusion or pair[1] in self.exclusion):
                return None
            return Pair(pair[0], SIGNS[self.bucket.operation], pair[1])

        return draw

    def _with_open_carries(self, widths: range) -> tuple[int, int] | None:
        """As drawing uniformly and rejecting a count of carries that has its share, but with no waiting."""
        width = widths[-1]
        weights = [count_pairs(width, count) * (self._carries[count] < self._quota) for count in range(width + 1)]
        return draw_pair(self.rng, width, weighted_index(self.rng, weights)) if any(weights) else None

    def _fill(self, draw: Callable[[], Question | None], wanted: int, size: int) -> list[Question]:
        found: list[Question] = []
        misses = 0
        patience = min(_MISSES_EACH * size, _MOST_MISSES)
        repeats = self.bucket.repeats
        while len(found) < wanted and misses < patience:
            question = draw()
            if question is None or (not repeats and question in self.taken):
                misses += 1
                continue
            misses = 0
            found.append(question)
            self.taken.add(question)
            if self.bucket.balances_carries and isinstance(question, Pair):
                self._carries[question._replace(operator="+").carries()] += 1
        return found
