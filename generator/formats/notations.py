"""Formats that write an expression, or the way to its answer, differently."""

import re
from collections.abc import Callable
from typing import ClassVar, Literal

from generator.arithmetic import ALPHABET, NEGATE, Expression, parse, parse_problem
from generator.formats.base import FORMATS, DigitOrder, Format
from generator.problem import Problem


@FORMATS.register("reversed-answer")
class ReversedAnswer(Format):
    """The answer from its last character to its first, so a sign comes last."""

    @property
    def digit_order(self) -> DigitOrder:
        return DigitOrder(answer_reversed=True)

    def target(self, problem: Problem) -> str:
        return problem.answer[::-1]

    def read_answer(self, output: str) -> str | None:
        return output[::-1]


@FORMATS.register("unspaced")
class Unspaced(Format):
    """The input without its spaces, as in ((4*7)+2)."""

    tokens: Literal["characters"] = "characters"

    def prompt(self, problem: Problem) -> str:
        return problem.input.replace(" ", "")


@FORMATS.register("prefix")
class Prefix(Format):
    """Each operator before its sides, with no brackets."""

    ignores_spelling: ClassVar[bool] = True

    def prompt(self, problem: Problem) -> str:
        return _notation(parse(problem.input), lambda left, operator, right: f"{operator} {left} {right}")


@FORMATS.register("postfix")
class Postfix(Format):
    """Each operator after its sides, with no brackets."""

    ignores_spelling: ClassVar[bool] = True

    def prompt(self, problem: Problem) -> str:
        return _notation(parse(problem.input), lambda left, operator, right: f"{left} {right} {operator}")


@FORMATS.register("reductions")
class Reductions(Format):
    """A scratchpad: the expression after each step, leftmost first, joined by `=`. Only the last is scored."""

    has_scratchpad: ClassVar[bool] = True

    tokens: Literal["characters"] = "characters"  # as a word, the answer would be glued to the step before it
    extra_characters: str = ALPHABET + "="

    def extra_supervision(self) -> list[str]:
        return ["step labels"]

    def target(self, problem: Problem) -> str:
        expression = parse_problem(problem)
        stages = [expression.reduced(steps).bracketed() for steps in range(1, len(expression.steps))]
        # A fraction needs brackets of its own, or 6 / 1/3 would read as 2.
        stages = [re.sub(r"-?\d+/\d+", r"(\g<0>)", stage) for stage in stages]
        return "=".join([*stages, problem.answer])

    def read_answer(self, output: str) -> str | None:
        return output.rpartition("=")[2]


def _notation(expression: Expression, join: Callable[[str, str, str], str]) -> str:
    """Without brackets a minus before an operator would be ambiguous, so -(x) is written as 0 - x."""
    stack: list[str] = []
    for item in expression.postfix:
        if not isinstance(item, str):
            stack.append(str(item))
        elif item == NEGATE:
            stack.append(join("0", "-", stack.pop()))
        else:
            right = stack.pop()
            left = stack.pop()
            stack.append(join(left, item, right))
    return stack[0]
