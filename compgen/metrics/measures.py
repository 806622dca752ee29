"""The numbers that a diagnostic takes from one run."""

from collections import Counter, defaultdict
from typing import Any

Row = dict[str, Any]  # a line of predictions.jsonl
Key = tuple[str, str, str]  # a split, a measure, and which of its values
COVERED = "covered"  # the measure of how many of a split's rows the others are about


class Measures:
    """One diagnostic's numbers for one run. Each is kept under a key of (split, measure, value)."""

    def __init__(self) -> None:
        self.sums: dict[Key, list[float]] = defaultdict(lambda: [0, 0, 0])  # the total, its count, and their rows
        self.amounts: set[str] = set()  # the measures that are not shares
        self.counts: dict[str, Counter[Any]] = defaultdict(Counter)  # by name; these are not averaged over seeds

    def share(self, key: Key, hits: float, count: int, rows: int | None = None) -> None:
        """Add `hits` out of `count` to a proportion, such as an accuracy.

        `rows` is the number of problems that the `count` things come from, if that is not one each.
        The confidence interval is based on it.
        """
        if count:
            sums = self.sums[key]
            sums[:] = sums[0] + hits, sums[1] + count, sums[2] + (count if rows is None else rows)

    def amount(self, key: Key, total: float, count: int) -> None:
        """Add the `total` of `count` values to a mean that is not a proportion."""
        self.amounts.add(key[1])
        self.share(key, total, count)

    def mean(self, key: Key) -> float | None:
        return self.sums[key][0] / self.sums[key][1] if key in self.sums else None
