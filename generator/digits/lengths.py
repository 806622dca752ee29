"""How each way of sampling shares a bucket's rows among the operands' lengths."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from random import Random

from generator.common.seeding import randbelow
from generator.digits.carrying import weighted_index
from generator.digits.rules import DigitBucket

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
