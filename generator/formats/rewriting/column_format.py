"""Learned rewriting for a solver that runs along aligned digit columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

from generator.arithmetic import ALPHABET
from generator.formats.base import FORMATS
from generator.formats.rewriting.column_labels import column_example, column_solution
from generator.formats.rewriting.columns import BLANK, SLOTS, in_columns
from generator.formats.rewriting.format import USES_PER_EXAMPLE, WHICH, WINDOW, Key, Rewriting, selector_example
from generator.problem import Problem

_CHARACTERS = ALPHABET + WHICH + BLANK + SLOTS
_NUMBER = re.compile("[0-9]+")
_TEXTS_PER_WINDOW = 3


@FORMATS.register("column-rewriting")
class ColumnRewriting(Rewriting):
    """The steps that the rewriter's column solver learns. That solver uses it in place of `rewriting`."""

    room: ClassVar[int] = 4  # a digit of a quotient takes up to nine subtractions

    extra_characters: Literal["0123456789+-*/() ?_ABTUXYZ"] = _CHARACTERS  # type: ignore[assignment]

    def examples(self, problems: Iterable[Problem]) -> Iterator[tuple[str, str]]:
        """Each distinct bracket to solve, and texts to mark until every stretch of nine tokens has had a few."""
        uses: Counter[Key] = Counter()
        windows = _WindowCounts()
        for problem in problems:
            for text, brackets in self.stages(problem):
                texts = [text]
                if len(brackets) > 1:  # in a longer expression, one side of a bracket finishes before the other
                    texts += [text.replace(key[0], self.solve(*key), 1) for key in brackets]
                yield from map(selector_example, filter(windows.admit, texts))
                for key in brackets:
                    if uses[key] % USES_PER_EXAMPLE == 0:
                        yield column_example(*key)
                    uses[key] += 1

    def solve(self, bracket: str, modulus: int | None) -> str:
        return column_solution(bracket, modulus)

    def solver_prompt(self, piece: str) -> str | None:
        return in_columns(piece)


class _WindowCounts:
    """Counts the admitted texts that each stretch of nine tokens occurs in, with a number as one token."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.refused: set[str] = set()

    def admit(self, text: str) -> bool:
        """Whether the text has a stretch that is still rare. If so, it is counted."""
        outline = _NUMBER.sub("0", text)
        if outline in self.refused:
            return False
        windows = {outline[start : start + WINDOW] for start in range(len(outline))}
        if all(self.counts[window] >= _TEXTS_PER_WINDOW for window in windows):
            self.refused.add(outline)
            return False
        self.counts.update(windows)
        return True
