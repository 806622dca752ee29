"""The file being read: where errors point, and a tally of what the readers pass over or tidy."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from generator.common.errors import InputError, excerpt
from generator.common.textfile import lines_of
from generator.readers.columns import Columns
from generator.readers.location import Location

Records = Iterator[tuple[int, dict[str, Any]]]  # each with its line or row number
PREAMBLE_LINES = 30  # how far down the header or first example may be
_SAMPLE_ROWS = 300
T = TypeVar("T")


class Source:
    def __init__(self, location: Location, columns: Columns, arithmetic: bool = True) -> None:
        self.arithmetic = arithmetic  # False if the user says that the rows are not, whatever they look like
        self.location = location
        self.path = location.path
        self.columns = location.columns or columns
        self.suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        self.unit = "line"
        self.caveat = ""  # a likely cause, added to every error
        self.remarks: list[str] = []  # notes on the whole file
        self.changes: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def place(self, number: int) -> str:
        return f"{self.path}, {self.unit} {number}"

    def error(self, number: int, reason: str) -> InputError:
        caveat = f" ({self.caveat})" if self.caveat else ""
        return InputError(f"{self.place(number)}: {reason}{caveat}")

    def note(self, change: str, number: int, text: str) -> None:
        self.changes[change] += 1
        if change not in self._first:
            self._first[change] = f"{self.unit} {number}, {excerpt(text.strip())}"

    def adopt_notes(self, other: "Source") -> None:
        self.changes += other.changes
        self._first = other._first | self._first

    def describe_changes(self) -> list[str]:
        counted = [f"{change}: {count:,} (first: {self._first[change]})" for change, count in self.changes.items()]
        return counted + self.remarks


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines that are not blank, without their ends."""
    return ((number, line.rstrip("\n")) for number, line in enumerate(lines_of(text), 1) if not line.isspace())


def opening_lines(text: str) -> list[tuple[int, str]]:
    return list(islice(numbered_lines(text), PREAMBLE_LINES))


def sample(items: Iterable[T], text_of: Callable[[T], str] = str) -> list[T]:
    """Return enough items to base a guess on. They are chosen by content, so their order makes no difference."""
    return heapq.nsmallest(_SAMPLE_ROWS, items, key=lambda item: zlib.crc32(text_of(item).encode(errors="replace")))


def most(verdicts: Iterable[object]) -> bool:
    """Whether more than half are true."""
    counts = Counter(map(bool, verdicts))
    return counts[True] > counts[False]
