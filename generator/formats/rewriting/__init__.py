"""The formats of learned rewriting."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import ClassVar, Literal

from pydantic import Field

from generator.arithmetic import ALPHABET, NEGATE, Expression, modulus_of, parse_problem, require_basic_operators
from generator.common.errors import InputError, excerpt
from generator.formats.base import FORMATS, Format
from generator.formats.rewriting.columns import BLANK, SLOTS, in_columns
from generator.formats.rewriting.labels import READY, column_example, column_solution, reduced_text, solution
from generator.formats.rewriting.loop import MARKED, UNMARKED, Trace, places_in, replacement_in, rewrite, rewrites_in
from generator.problem import Problem

WHICH = "?"  # ends a prompt that asks for marks
WINDOW = len("(-1 + -1)")  # the longest ready bracket, with each number as one token
# Rare brackets must not drown, but the times table, which every product needs, must come up more than once.
USES_PER_EXAMPLE = 12
_SOLVED_PER_MARKED = 20
_FEWEST_MARKED = 200
_TEXTS_PER_OUTLINE = 200
_ALWAYS_FITS = 10**6  # the working on smaller values stays within the loop's bounds
_OUTLINE = str.maketrans("123456789-*/", "000000000+++")
_WHOLE_NUMBER = re.compile(r"-?[0-9]+")

Key = tuple[str, int | None]  # a ready bracket, and the modulus


def mirrored(text: str) -> str:
    """The solver reads and writes backwards, so that it meets the units first. Working stays before its result."""
    return "=".join(part[::-1] for part in text.split("="))


@FORMATS.register("rewriting")
class Rewriting(Format):
    required_parts: ClassVar[dict[str, str]] = {"model": "rewriter", "decoder": "rewriting"}
    has_scratchpad: ClassVar[bool] = True
    ignores_spelling: ClassVar[bool] = True
    room: ClassVar[int] = 1  # multiplies the loop's bounds on rounds and growth
    output_key: ClassVar[str] = (
        "Each numbered line is one round. In [piece=replacement], the model chose the piece and wrote its "
        "replacement. A replacement such as ((1 * 4)0 + (2 * 4)) is long arithmetic for later rounds, where a 0 "
        "after a bracket means ten times its value."
    )

    tokens: Literal["characters"] = "characters"
    extra_characters: Literal["0123456789+-*/() =?"] = ALPHABET + "=" + WHICH  # type: ignore[assignment]
    working: bool = Field(default=True, description="break a hard step into smaller ones, as in long multiplication")

    def extra_supervision(self) -> list[str]:
        return ["step labels with working" if self.working else "step labels"]

    def prompt(self, problem: Problem) -> str:
        """The input with full brackets, if a faultless model could solve it. What is trained on is in `examples`."""
        expression = parse_problem(problem)
        require_basic_operators(expression, "rewriting")
        operands = [item for item in expression.postfix if not isinstance(item, str)]
        if any(number.denominator > 1 for number in operands) or any(
            operator == "/" and left % right for left, operator, right in expression.steps
        ):
            raise InputError(f"rewriting needs whole numbers at every step, unlike {excerpt(problem.input)}")
        if expression.peak >= _ALWAYS_FITS and not self._true_trace(problem).finished:
            raise InputError(f"the numbers in {excerpt(problem.input)} need more working than the loop allows")
        return _respelled(expression)

    def solve(self, bracket: str, modulus: int | None) -> str:
        """Return what a faultless solver makes of a ready bracket."""
        return solution(bracket, modulus, self.working)

    def solver_prompt(self, piece: str) -> str | None:
        """Return the piece as the solver reads it, or None if it cannot."""
        return mirrored(piece)

    def examples(self, problems: Iterable[Problem]) -> Iterator[tuple[str, str]]:
        """A text to mark for each outline of brackets and lengths, and each distinct bracket to solve."""
        uses: Counter[Key] = Counter()
        texts: dict[str, dict[str, None]] = {}  # by outline, in the order met
        count = 0
        for problem in problems:
            for text, brackets in self.stages(problem):
                if len(text) <= 2 * len(problem.input):  # longer ones cost time and teach nothing more
                    if not (alike := texts.setdefault(text.translate(_OUTLINE), {})):
                        yield selector_example(text)
                    if len(alike) < _TEXTS_PER_OUTLINE:
                        alike[text] = None
                for key in brackets:
                    if uses[key] % USES_PER_EXAMPLE == 0:
                        count += 1
                        yield mirrored(key[0]), mirrored(self.solve(*key))
                    uses[key] += 1
        # From few outlines the selector would learn little, or learn their digits.
        spares = (text for rank in islice(zip_longest(*texts.values()), 1, None) for text in rank if text)
        wanted = max(count // _SOLVED_PER_MARKED, _FEWEST_MARKED)
        yield from map(selector_example, islice(spares, max(wanted - len(texts), 0)))

    def read_answer(self, output: str) -> str | None:
        last = output.rpartition("\n")[2]
        return last if _WHOLE_NUMBER.fullmatch(last) else None

    def classify_error(self, problem: Problem, output: str) -> str:
        return _first_mistake(problem, output)[0]

    def locate_error(self, problem: Problem, output: str) -> tuple[int, int] | None:
        return _first_mistake(problem, output)[1]

    def text(self, problem: Problem) -> str:
        """The trace of a model that makes no mistake."""
        self.prompt(problem)
        return str(self._true_trace(problem))

    def _true_trace(self, problem: Problem) -> Trace:
        modulus = modulus_of(problem.facts)
        (trace,) = rewrite(
            [_respelled(parse_problem(problem))],
            lambda texts: list(map(_true_marks, texts)),
            lambda pieces: [self.solve(piece, modulus) for piece in pieces],
            self.room,
        )
        return trace

    def stages(self, problem: Problem) -> Iterator[tuple[str, list[Key]]]:
        """Each text of the true loop, with its ready brackets from the last to the first."""
        text = _respelled(parse_problem(problem))
        modulus = modulus_of(problem.facts)
        while brackets := [(ready[0], modulus) for ready in READY.finditer(text)]:
            yield text, brackets[::-1]
            text = READY.sub(lambda ready: replacement_in(self.solve(ready[0], modulus)), text)
        yield text, []


def _respelled(expression: Expression) -> str:
    """With a bracket round every operation. A minus before a bracket becomes a subtraction from 0."""
    stack: list[str] = []
    for item in expression.postfix:
        if not isinstance(item, str):
            stack.append(str(item))
        elif item == NEGATE:
            stack[-1] = f"(0 - {stack[-1]})"
        else:
            stack[-2:] = [f"({stack[-2]} {item} {stack[-1]})"]
    return stack[0]


def _first_mistake(problem: Problem, output: str) -> tuple[str, tuple[int, int] | None]:
    """Its kind, and its place in the trace."""
    modulus = modulus_of(problem.facts)
    for (piece, replacement), span in zip(rewrites_in(output), places_in(output), strict=True):
        if not (ready := READY.fullmatch(piece)):
            return "selection", span
        if reduced_text(replacement, modulus) != reduced_text(piece, modulus):
            return f"solving {ready[2]}", span
    last = output.rpartition("\n")[2]
    last_line = len(output) - len(last), len(output)
    if "[" in last:
        return "no end", last_line
    return ("selection", last_line) if READY.search(last) else ("other", None)


def selector_example(text: str) -> tuple[str, str]:
    return text + WHICH, _true_marks(text)


def _true_marks(text: str) -> str:
    hidden = READY.sub(lambda ready: "\0" * len(ready[0]), text)
    return "".join(MARKED if character == "\0" else UNMARKED for character in hidden)


# Learned rewriting for a solver that runs along aligned digit columns.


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
