"""Draw one bucket of digit arithmetic, without ever listing the pairs that it could hold."""

import math
from collections import Counter
from collections.abc import Callable
from random import Random

from generator.common.errors import InputError
from generator.common.seeding import randbelow
from generator.digits.carrying import count_pairs, draw_pair, weighted_index
from generator.digits.exclusion import Exclusion
from generator.digits.lengths import Group, shares
from generator.digits.questions import DOMAINS, SIGNS, FunctionProblem, Pair, Question
from generator.digits.rules import DigitBucket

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
