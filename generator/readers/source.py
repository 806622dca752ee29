"""Where a split's rows are, and the state of reading them."""

import heapq
import os
import shlex
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import yaml
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from generator.common.errors import InputError, excerpt
from generator.common.paths import StudyPath, as_path
from generator.common.settings import Settings
from generator.common.textfile import lines_of
from generator.readers.columns import Columns, yaml_text

_PATHS = ("file", "input", "output", "rows")


class Location(Settings):
    """One file or two parallel ones, with what is needed to read them."""

    file: StudyPath | None = Field(default=None, description="the data file")
    input: StudyPath | None = Field(default=None, description="in place of `file`, a file with one input a line")
    output: StudyPath | None = Field(default=None, description="the file with the answers to `input`, line by line")
    rows: StudyPath | None = Field(default=None, description="a file of row numbers; only those rows are taken")
    first_row: Annotated[int, Field(ge=0, le=1)] = Field(default=0, description="the number of the first row")
    key: str | None = Field(default=None, description="which JSON list to take: in `rows` if given, else in `file`")
    header: bool | None = Field(default=None, description="whether a table starts with a header; null is to guess")
    alternating: bool = Field(default=False, description="the lines are a question, its answer, a question, ...")
    columns: Columns | None = Field(default=None, description="this file's own columns")

    @model_validator(mode="before")
    @classmethod
    def _name_two_files(cls, values: Any) -> Any:
        if isinstance(values, list | tuple) and len(values) == 2:
            return {"input": values[0], "output": values[1]}
        return values

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if not (bool(self.input) == bool(self.output) != bool(self.file)):
            raise ValueError("give either `file`, or both `input` and `output`")
        return self

    @classmethod
    def of(cls, given: "Path | str | Location") -> "Location":
        """Return the location that a path stands for, or a mapping that was typed in place of one."""
        if isinstance(given, Location):
            return given
        if not isinstance(given, str | os.PathLike):
            return cls.from_values(given)
        text = os.fspath(given)
        if not text.startswith("{") or os.path.exists(text):
            return cls(file=text or ".")
        try:
            return cls.from_values(yaml.load(text, yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            raise InputError(f"{excerpt(text)} is neither a file nor like {{input: a.txt, output: b.txt}}") from None
        except InputError as error:
            raise InputError(f"{text}: {error}") from None

    @property
    def path(self) -> Path:
        """The file that messages name."""
        return Path(self.file or self.input or "")

    def identity(self) -> str | dict[str, Any]:
        """Files count by name and content, not by place, so a project can be moved."""
        values = {key: Path(value).name if key in _PATHS else value for key, value in self.changed().items()}
        return values["file"] if list(values) == ["file"] else values


def is_location(value: Any) -> bool:
    """Whether a split's setting names files, as opposed to buckets."""
    if isinstance(value, list):
        return len(value) == 2 and all(isinstance(item, str) for item in value)
    return isinstance(value, str | Location) or (isinstance(value, dict) and bool(value.keys() & {"file", "input"}))


def parse_location(value: Any) -> str | Location:
    """Validate a split's setting. A path stays text."""
    if isinstance(value, str):
        return as_path(value)
    if not isinstance(value, dict | Location) and not is_location(value):
        raise ValueError("should be a path, or a mapping such as {input: a.txt, output: b.txt}")
    return Location.model_validate(value)


def dump_location(value: str | Location) -> Any:
    """Return a split's setting as a study file would spell it."""
    return value if isinstance(value, str) else value.changed()


# Not a plain union, whose errors would name its members.
PathOrLocation = Annotated[str | Location, PlainValidator(parse_location), PlainSerializer(dump_location)]


def location_option(**settings: object) -> str:
    """Return a location as it is typed in place of a file's name."""
    pairs = ", ".join(f"{key}: {yaml_text(str(value))}" for key, value in settings.items())
    return f"{shlex.quote(f'{{{pairs}}}')} in place of the file's name (in a study, without the quotes)"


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
