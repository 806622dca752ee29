"""Which column is the input and which the answer."""

from collections.abc import Collection
from functools import lru_cache

from generator.errors import InputError, excerpt
from generator.settings import Settings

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


@lru_cache(maxsize=1024)
def column_name(text: str) -> str:
    """Case and spacing make no difference to a name."""
    return "_".join(text.casefold().split())


class Columns(Settings):
    """None finds the column by its usual names."""

    input: str | None = None
    output: str | None = None

    def candidates(self, role: str, names: Collection[str]) -> list[str]:
        chosen = getattr(self, role)
        groups = [(column_name(chosen),)] if chosen else _NAMES[role]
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
                    f"rename the right one to {role!r}, or name it in the study's data.columns"
                )
        return found[0][0], found[1][0]

    def not_found(self, place: str, seen: str) -> InputError:
        return InputError(
            f"{place}: found no columns named {self.input or 'input'!r} and {self.output or 'output'!r} in "
            f"{excerpt(seen, 100)}; start the file with such a header (or set data.columns in the study), "
            "or write lines like 2+3=5"
        )
