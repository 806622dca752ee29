"""Which column is the input and which the answer."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from pydantic import field_validator

from generator.common.errors import InputError, excerpt
from generator.common.settings import Settings

# The first group that has a match decides; two matches in one group are ambiguous.
_NAMES = {
    "input": (
        ("input",),
        ("expression", "question", "problem", "prompt"),
        ("inputs", "expr", "context", "source", "src", "sentence", "command", "commands"),
    ),
    "output": (
        ("output",),
        ("answer", "target", "completion"),
        ("result", "outputs", "targets", "label", "tgt", "logical_form", "actions"),
    ),
}
_HOW_TO_NAME = "name it with data.columns in a study, or --input-column and --output-column"


@lru_cache(maxsize=1024)
def column_name(text: str) -> str:
    """Case and spacing make no difference to a name."""
    return "_".join(text.casefold().split())


def sounds_like_a_column(words: list[str]) -> bool:
    usual = {part for groups in _NAMES.values() for group in groups for name in group for part in name.split("_")}
    return any(word.casefold() in usual | {"text"} for word in words)


class Columns(Settings):
    """None finds the column by its usual names."""

    input: str | None = None
    output: str | None = None

    @field_validator("input", mode="before")
    @classmethod
    def _unlist_one(cls, chosen: Any) -> Any:
        return chosen[0] if isinstance(chosen, list) and len(chosen) == 1 else chosen

    @property
    def are_required(self) -> bool:
        return bool(self.input or self.output)

    def candidates(self, role: str, names: Collection[str]) -> list[str]:
        chosen = getattr(self, role)
        groups: list[tuple[str, ...]] = [(column_name(chosen),)] if chosen else []
        groups += [] if chosen and self.are_required else _NAMES[role]
        return next((found for group in groups if (found := [name for name in group if name in names])), [])

    def are_among(self, names: Collection[str]) -> bool:
        return all(self.candidates(role, names) for role in _NAMES)

    def pick(self, names: Collection[str], place: str) -> tuple[str, str]:
        found = [self.candidates(role, names) for role in _NAMES]
        if not all(found):
            raise self.not_found(place, ", ".join(names))
        for role, matches in zip(_NAMES, found, strict=True):
            if len(matches) > 1:
                raise InputError(
                    f"{place}: both {matches[0]!r} and {matches[1]!r} could be the {role}; "
                    f"rename the right one to {role!r}, or {_HOW_TO_NAME}"
                )
        return found[0][0], found[1][0]

    def not_found(self, place: str, seen: str) -> InputError:
        return InputError(
            f"{place}: found no columns named {self.input or 'input'!r} and {self.output or 'output'!r} in "
            f"{excerpt(seen, 100)}; start the file with such a header (or {_HOW_TO_NAME}), "
            "or write lines like 2+3=5"
        )


class InputColumnOnly(Columns):
    """Finds the header of a table that need not have a column of answers."""

    def are_among(self, names: Collection[str]) -> bool:
        return len(names) > 1 and bool(self.candidates("input", names))


class PreferredColumns(Columns):
    """A run's own columns where a file has them, and the usual ones where it does not."""

    @property
    def are_required(self) -> bool:
        return False
