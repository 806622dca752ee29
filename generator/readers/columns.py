"""Which columns are the input and which is the answer: by name, by position from 1, or by dotted path."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from pydantic import Field, field_validator

from generator.common.errors import InputError, excerpt
from generator.common.settings import Settings

# The first group that has a match decides; two matches in one group are ambiguous.
_NAMES = {
    "input": (
        ("input",),
        ("expression", "question", "problem", "prompt"),
        ("inputs", "expr", "context", "source", "src", "sentence", "command", "commands"),
        ("query", "equation"),
    ),
    "output": (
        ("output",),
        ("answer", "target", "completion"),
        ("result", "outputs", "targets", "label", "tgt", "logical_form", "actions"),
        ("response", "solution", "trg", "gold", "ground_truth", "reference", "expected", "final_answer"),
    ),
}
ROLES = tuple(_NAMES)
_HEADER_WORDS = {word for groups in _NAMES.values() for group in groups for name in group for word in name.split("_")}
_HEADER_WORDS |= {"text", "id", "word", "lemma", "features", "category", "graphemes", "phonemes", "pronunciation"}
_IDENTIFIER = re.compile(r"(.*[_.])?(id|idx|index)")


@lru_cache(maxsize=1024)
def column_name(text: str) -> str:
    """Case and spacing make no difference to a name."""
    return "_".join(text.casefold().split())


def sounds_like_a_column(cell: str) -> bool:
    """Whether a cell is a few words, one of which is usual in a header."""
    words = column_name(cell).split("_")
    return len(words) <= 3 and all(map(str.isalpha, words)) and not _HEADER_WORDS.isdisjoint(words)


def is_identifier(name: str) -> bool:
    """Whether a column's name says that it numbers the rows."""
    return bool(_IDENTIFIER.fullmatch(name))


class Columns(Settings):
    """None finds the column by its usual names."""

    input: str | list[str] | None = Field(
        default=None, description="a name, a position from 1 or a dotted path; a list of these is joined with spaces"
    )
    output: str | None = Field(default=None, description="a name, a position from 1 or a dotted path")

    @field_validator("input", "output", mode="before")
    @classmethod
    def _as_text(cls, chosen: Any) -> Any:
        if chosen is None:
            return None
        items = chosen if isinstance(chosen, list | tuple) else [chosen]
        if not all(isinstance(item, str | int) for item in items):
            raise ValueError("a column is a name, a position counted from 1, or a dotted path such as doc.input")
        texts = list(map(str, items))
        return texts[0] if len(texts) == 1 else texts or None

    @property
    def are_required(self) -> bool:
        """Whether a file that lacks the chosen columns is refused."""
        return bool(self.input or self.output)

    def chosen(self, role: str, names: Collection[str] = ()) -> list[str]:
        """Return the columns chosen for a role. Commas separate several, unless `names` has that whole name."""
        chosen = getattr(self, role) or []
        items = chosen if isinstance(chosen, list) else [chosen]
        parts: list[str] = []
        for item in items:
            is_whole = column_name(item) in names or "," not in item
            parts += [item] if is_whole else item.strip("[] ").split(",")
        return list(map(column_name, parts))

    def positions(self, role: str) -> list[int]:
        """Return the positions chosen for a role, or nothing if any of its columns is chosen by name."""
        chosen = self.chosen(role)
        return list(map(int, chosen)) if all(map(_is_number, chosen)) else []

    def candidates(self, role: str, names: Sequence[str]) -> list[list[str]]:
        """Return each way to fill a role from the columns `names`, as a list of names or dotted paths."""
        if chosen := self.chosen(role, names):
            found = [self._find(column, names) for column in chosen]
            if all(found):
                return [found]
            if self.are_required:
                return []
        return next((matches for group in _NAMES[role] if (matches := [[name] for name in group if name in names])), [])

    def are_among(self, names: Sequence[str]) -> bool:
        """Whether these names are a header. Positions alone fit any row, so they never show that."""
        if self.positions("input") and self.positions("output") and not self._are_numbered_names(names):
            return not self.are_required and Columns().are_among(names)
        return all(self.candidates(role, names) for role in ROLES)

    def pick(self, record: Mapping[str, Any], place: str) -> tuple[list[str], str]:
        """Return the input's columns and the answer's column in a record, or raise the option that would read it."""
        found = [self.candidates(role, list(record)) for role in ROLES]
        if not all(found):
            raise self.not_found(place, record)
        for role, matches in zip(ROLES, found, strict=True):
            if len(matches) > 1:
                first, second = (option_for(**{role: match}) for match in matches[:2])
                raise InputError(
                    f"{place}: both {matches[0][0]!r} and {matches[1][0]!r} could be the {role}; "
                    f"give {first} or {second}"
                )
        inputs = found[0][0]
        output, *further = found[1][0]
        if further or output in inputs:
            raise InputError(f"{place}: the answer must be one column that is not part of the input; choose again")
        return inputs, output

    def not_found(self, place: str, record: Mapping[str, Any]) -> InputError:
        """Return the error for a record that lacks the columns, with the likeliest option to give."""
        missing = self.describe_missing(place, ", ".join(record))
        paths = [path for path in _paths(record) if path and not is_identifier(path)]
        guess: dict[str, list[str]] = {}
        for role in ROLES:
            usual = [[path] for group in _NAMES[role] for path in paths if path.rpartition(".")[2] in group]
            if matches := self.candidates(role, list(record)) or usual:
                guess[role] = matches[0]
        spare = [path for path in paths if not any(path in columns for columns in guess.values())]
        for role in ROLES:
            if role not in guess and spare:
                guess[role] = [spare.pop(0)]
        if len(guess) < len(ROLES):
            return InputError(f"{missing}; each row needs an input and an answer")
        if spare:  # the guess leaves columns out, and so may well be wrong
            missing += ". To join several columns into the input, list them with commas"
        return InputError(f"{missing}; if these are the right ones, give {option_for(**guess)}")

    def describe_missing(self, place: str, seen: str) -> str:
        """Return the start of the message for a file in which the columns were not found."""
        names = " and ".join(repr(getattr(self, role) or role) for role in ROLES)
        counting = " (positions count from 1)" if 0 in self.positions("input") + self.positions("output") else ""
        return f"{place}: found no columns named {names} in {excerpt(seen, 100)}{counting}"

    def _find(self, column: str, names: Sequence[str]) -> str:
        """Return the name or dotted path that a chosen column stands for; empty if there is none."""
        if _is_number(column) and 1 <= int(column) <= len(names) and not self._are_numbered_names(names):
            # A run's positions were those of its own files, and say nothing of a file in our layout.
            is_ours = not self.are_required and all(role in names for role in ROLES)
            return "" if is_ours else names[int(column) - 1]
        return column if column in names or column.partition(".")[0] in names else ""

    def _are_numbered_names(self, names: Sequence[str]) -> bool:
        """Whether the chosen numbers are names: those that pandas gives (0, 1, ...), or such as 2024."""
        chosen = self.chosen("input") + self.chosen("output")
        named = [name for name in names if name]
        is_from_pandas = named == list(map(str, range(len(named))))
        is_too_large = any(_is_number(column) and int(column) > len(names) for column in chosen)
        return set(chosen) <= set(names) and (is_from_pandas or is_too_large)


class PreferredColumns(Columns):
    """A run's own columns where a file has them, and the usual ones where it does not."""

    @property
    def are_required(self) -> bool:
        return False


class HeaderNames(Columns):
    """Finds the header of a table by any one of these names, whatever its other columns."""

    names: tuple[str, ...] = ()

    def are_among(self, names: Sequence[str]) -> bool:
        return len(names) > 1 and any(name.partition(".")[0] in names or name in names for name in self.names)


def lookup(record: Mapping[str, Any], column: str) -> Any:
    """Return a record's value under a name or a dotted path, or None. A number in a path indexes a list from 0."""
    name = column_name(column)
    if name in record:
        return record[name]
    value: Any = record
    for step in name.split("."):
        if isinstance(value, Mapping):
            value = next((item for key, item in value.items() if column_name(key) == step), None)
        elif isinstance(value, list) and _is_number(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def without(record: Mapping[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """Return what is left of a record when these names and dotted paths are taken out."""
    left = {}
    for key, value in record.items():
        name = column_name(key)
        if name in columns:
            continue
        if isinstance(value, dict | list):
            below = [column.removeprefix(f"{name}.") for column in columns if column.startswith(f"{name}.")]
            if below and (isinstance(value, list) or not (value := without(value, below))):
                continue
        left[key] = value
    return left


def option_for(**columns: Sequence[str | int]) -> str:
    """Return how to choose these columns, by role, on the command line and in a study."""
    flags = []
    keys = []
    for role in filter(columns.__contains__, ROLES):
        chosen = list(map(str, columns[role]))
        flags.append(f"--{role}-column {shlex.quote(','.join(chosen))}")
        listed = ", ".join(map(yaml_text, chosen))
        keys.append(f"{role}: [{listed}]" if len(chosen) > 1 else f"{role}: {listed}")
    return f"{' '.join(flags)} (in a study, columns: {{{', '.join(keys)}}})"


def yaml_text(text: str) -> str:
    """Return text as it must be written inside YAML's braces."""
    return text if re.fullmatch(r"[\w./][\w./+-]*", text) else json.dumps(text, ensure_ascii=False)


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def _paths(record: Mapping[str, Any]) -> Iterator[str]:
    """Yield the names of a record's plain values, then the dotted paths of those one level down."""
    yield from (name for name, value in record.items() if not isinstance(value, dict))
    for name, value in record.items():
        if isinstance(value, dict):
            yield from (f"{name}.{column_name(key)}" for key in value)
