"""Find the rows of a study that an input or an id in another tool's file means."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from generator.arithmetic import plain_signs
from generator.common.errors import InputError
from generator.formats import Format
from generator.problem import Problem
from generator.readers.answers import unwrap
from generator.readers.rows import input_text
from generator.splits import SplitSet

Place = tuple[str, int]  # a split, and a row counted from 0
_ROW_ID = re.compile(r"(?P<split>.+)-(?P<row>[0-9]{1,9})(?:_[0-9a-f]{8})?")
SPACE_TOKEN = "▁"  # a space, where every character is a token
SPACED_CHARACTERS = re.compile(r"(\S|</?\w+>)( (\S|</?\w+>))*")  # <unk> is one token
_LOOSE_SPACE = re.compile(r"(?<!\w) | (?!\w)")


def row_id(split: str, row: int, problem: Problem) -> str:
    """Return the id that exports give a row. It ends in a hash of the input, so it fits no other data."""
    return f"{split}-{row}_{hashlib.sha256(problem.input.encode()).hexdigest()[:8]}"


def without_loose_spaces(text: str) -> str:
    """Keep only the spaces that part two numbers or words."""
    return _LOOSE_SPACE.sub("", " ".join(text.split()))


def joined(characters: str) -> str:
    """Return the text that a parallel export writes with spaces between its characters."""
    return characters.replace(" ", "").replace(SPACE_TOKEN, " ")


class RowIndex:
    """The rows of some splits. `problems` holds them by split, and `places` lists where each input stands."""

    def __init__(self, splits: SplitSet, names: Sequence[str], form: Format) -> None:
        self.format = form
        self.problems = {name: list(splits.problems(name)) for name in names}
        self.places: dict[str, list[Place]] = defaultdict(list)
        for name, problems in self.problems.items():
            for row, problem in enumerate(problems):
                self.places[problem.input].append((name, row))

    def find_input(self, text: str) -> str | None:
        """Return the input that a text means: itself, or the one that has this prompt or differs only in spelling."""
        if text in self.places:
            return text
        if found := self._by_loose_spelling.get(_loosely(text)):
            return found
        if SPACED_CHARACTERS.fullmatch(text) and " " in text and _loosely(joined(text)) in self._by_loose_spelling:
            return self._by_loose_spelling[_loosely(joined(text))]
        with suppress(InputError):  # the study may have respelled a question when it read its data
            return self._by_loose_spelling.get(_loosely(input_text(text)))
        return None

    def find_id(self, text: str) -> list[Place]:
        """Return the rows that have this id, whether the data's own or an exported one. `test-0` will do too."""
        match = _ROW_ID.fullmatch(text)
        if text in self._by_own_id or not match:
            return self._by_own_id.get(text, [])
        split = match["split"]
        row = int(match["row"])
        problems = self.problems.get(split, [])
        if row < len(problems) and text in (f"{split}-{row}", row_id(split, row, problems[row])):
            return [(split, row)]
        return []

    def is_one_past_the_end(self, text: str) -> bool:
        """Whether an id is that of a split's last row, if rows were counted from 1."""
        return any(text == f"{name}-{len(problems)}" for name, problems in self.problems.items())

    def answers_to(self, text: str) -> set[str]:
        """Return the true answers of the rows that have this input or id."""
        places = self.places.get(self.find_input(text) or "") or self.find_id(text)
        return {self.problems[split][row].answer for split, row in places}

    def input_at(self, place: Place) -> str:
        """Return a row's input."""
        return self.problems[place[0]][place[1]].input

    @cached_property
    def _by_loose_spelling(self) -> dict[str, str | None]:
        """None where a spelling could mean two inputs."""
        inputs: dict[str, str | None] = {}
        for problems in self.problems.values():
            for problem in problems:
                for spelling in map(_loosely, {problem.input, self.format.prompt(problem)}):
                    if inputs.setdefault(spelling, problem.input) != problem.input:
                        inputs[spelling] = None
        return inputs

    @cached_property
    def _by_own_id(self) -> dict[str, list[Place]]:
        places: dict[str, list[Place]] = {}
        for name, problems in self.problems.items():
            for row, problem in enumerate(problems):
                own = problem.fields.get("id", problem.facts.get("id"))
                if own is not None:
                    places.setdefault(str(own), []).append((name, row))
        return places


def _loosely(text: str) -> str:
    return without_loose_spaces(plain_signs(unwrap(text.strip()))).removesuffix("=")
