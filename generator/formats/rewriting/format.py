"""The format of learned rewriting: a row teaches which brackets are ready, and what each becomes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import ClassVar, Literal

from pydantic import Field

from generator.arithmetic import ALPHABET, NEGATE, modulus_of, parse_problem
from generator.common.errors import InputError, excerpt
from generator.formats.base import FORMATS, Format
from generator.formats.rewriting.labels import READY, reduced_text, solution
from generator.formats.rewriting.loop import MARKED, UNMARKED, Trace, places_in, replacement_in, rewrite, rewrites_in
from generator.problem import Problem

WHICH = "?"  # ends a prompt that asks for marks
# Rare brackets must not drown, but the times table, which every product needs, must come up more than once.
_USES_PER_EXAMPLE = 12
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
        """The input, if a faultless model could solve it. What is trained on is in `examples`."""
        expression = parse_problem(problem)
        if NEGATE in expression.postfix:
            raise InputError(f"rewriting cannot take the minus before a bracket in {excerpt(problem.input)}")
        operands = [item for item in expression.postfix if not isinstance(item, str)]
        if any(number.denominator > 1 for number in operands) or any(
            operator == "/" and left % right for left, operator, right in expression.steps
        ):
            raise InputError(f"rewriting needs whole numbers at every step, unlike {excerpt(problem.input)}")
        if (spelling := expression.bracketed()) != problem.input:
            raise InputError(f"rewriting needs full brackets: write {excerpt(problem.input)} as {excerpt(spelling)}")
        if expression.peak >= _ALWAYS_FITS and not self._true_trace(problem).finished:
            raise InputError(f"the numbers in {excerpt(problem.input)} need more working than the loop allows")
        return problem.input

    def examples(self, problems: Iterable[Problem]) -> Iterator[tuple[str, str]]:
        """A text to mark for each outline of brackets and lengths, and each distinct bracket to solve."""
        uses: Counter[Key] = Counter()
        texts: dict[str, dict[str, None]] = {}  # by outline, in the order met
        count = 0
        for problem in problems:
            for text, brackets in _stages(problem, self.working):
                if len(text) <= 2 * len(problem.input):  # longer ones cost time and teach nothing more
                    if not (alike := texts.setdefault(text.translate(_OUTLINE), {})):
                        yield _marking(text)
                    if len(alike) < _TEXTS_PER_OUTLINE:
                        alike[text] = None
                for key in brackets:
                    if uses[key] % _USES_PER_EXAMPLE == 0:
                        count += 1
                        yield mirrored(key[0]), mirrored(solution(*key, self.working))
                    uses[key] += 1
        # From few outlines the selector would learn little, or learn their digits.
        spares = (text for rank in islice(zip_longest(*texts.values()), 1, None) for text in rank if text)
        yield from map(_marking, islice(spares, max(max(count // _SOLVED_PER_MARKED, _FEWEST_MARKED) - len(texts), 0)))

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
            [problem.input],
            lambda texts: list(map(_true_marks, texts)),
            lambda pieces: [solution(piece, modulus, self.working) for piece in pieces],
        )
        return trace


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


def _stages(problem: Problem, with_working: bool) -> Iterator[tuple[str, list[Key]]]:
    """Each text of the true loop, with its ready brackets from the last to the first."""
    text = problem.input
    modulus = modulus_of(problem.facts)
    while brackets := [(ready[0], modulus) for ready in READY.finditer(text)]:
        yield text, brackets[::-1]
        text = READY.sub(lambda ready: replacement_in(solution(ready[0], modulus, with_working)), text)
    yield text, []


def _marking(text: str) -> tuple[str, str]:
    return text + WHICH, _true_marks(text)


def _true_marks(text: str) -> str:
    hidden = READY.sub(lambda ready: "\0" * len(ready[0]), text)
    return "".join(MARKED if character == "\0" else UNMARKED for character in hidden)
