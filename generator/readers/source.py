"""The file being read: where errors point, and a tally of what the readers pass over or tidy."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from generator.common.errors import InputError, excerpt
from generator.common.textfile import lines_of
from generator.readers.columns import Columns

Records = Iterator[tuple[int, dict[str, Any]]]  # each with its line or row number
PREAMBLE_LINES = 30  # how far down the header or first example may be


class Source:
    def __init__(self, path: Path, columns: Columns) -> None:
        self.path = path
        self.columns = columns
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        self.unit = "line"
        self._changes: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def place(self, number: int) -> str:
        return f"{self.path}, {self.unit} {number}"

    def error(self, number: int, reason: str) -> InputError:
        return InputError(f"{self.place(number)}: {reason}")

    def note(self, change: str, number: int, text: str) -> None:
        self._changes[change] += 1
        if change not in self._first:
            self._first[change] = f"{self.unit} {number}, {excerpt(text.strip())}"

    def describe_changes(self) -> list[str]:
        return [f"{change}: {count:,} (first: {self._first[change]})" for change, count in self._changes.items()]


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines that are not blank, without their ends."""
    return ((number, line.rstrip("\n")) for number, line in enumerate(lines_of(text), 1) if not line.isspace())


def opening_lines(text: str) -> list[tuple[int, str]]:
    return list(islice(numbered_lines(text), PREAMBLE_LINES))
