"""Formats that write an expression, its answer or the way to it differently."""

import re
from collections.abc import Callable
from typing import ClassVar, Literal

from pydantic import Field

from generator.arithmetic import (
    ALPHABET,
    NEGATE,
    Expression,
    parse,
    parse_problem,
    read_number,
    require_basic_operators,
)
from generator.common.errors import InputError, excerpt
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


# Arithmetic written in base two.


_NUMBER = re.compile("[0-9]+")
_BINARY_ANSWER = re.compile("-?[01]+")


@FORMATS.register("binary")
class Binary(Format):
    """Every number in base two, and no spaces. The rows and their facts stay decimal."""

    target_separator: ClassVar[str] = ""

    tokens: Literal["characters"] = "characters"
    reverse: bool = Field(default=False, description="write the answer from its lowest bit up")

    def prompt(self, problem: Problem) -> str:
        return _in_base_two(problem.input).replace(" ", "") + "="

    def target(self, problem: Problem) -> str:
        answer = _in_base_two(problem.answer)
        return answer[::-1] if self.reverse else answer

    def read_answer(self, output: str) -> str | None:
        text = output[::-1] if self.reverse else output
        return str(int(text, 2)) if _BINARY_ANSWER.fullmatch(text) else None


def _in_base_two(text: str) -> str:
    if "." in text:
        raise InputError(f"this format is for whole numbers, not for {excerpt(text)}")
    return _NUMBER.sub(lambda number: f"{int(number[0]):b}", text)


# Answers as a fixed number of digit columns, in ten's complement.


@FORMATS.register("complement")
class Complement(Format):
    """The answer modulo 10 ** columns, from its units up. With 3 columns, 25 is 520 and -25 is 579."""

    output_key: ClassVar[str] = "The answer's digits from the units up. A negative one is in ten's complement."

    tokens: Literal["characters"] = "characters"
    extra_characters: str = ALPHABET
    columns: int = Field(default=5, ge=1, le=50, description="digits in every number")

    def prompt(self, problem: Problem) -> str:
        held = self.numbers()
        expression = parse_problem(problem)
        require_basic_operators(expression, "the column cell")
        for value in expression.node_values():
            if not isinstance(value, int):
                raise InputError(f"{excerpt(problem.input)} has the value {value}, but columns hold only whole numbers")
            if value not in held:
                raise InputError(
                    f"{excerpt(problem.input)} has the value {value}, but {self.columns} columns hold only "
                    f"{held[0]} to {held[-1]}; train with more `columns`"
                )
        return problem.input

    def target(self, problem: Problem) -> str:
        number = read_number(problem.answer)
        if not isinstance(number, int):
            raise InputError(f"the answer {excerpt(problem.answer)} is not a whole number")
        return self.spell(number)

    def read_answer(self, output: str) -> str | None:
        if len(output) != self.columns or not output.isdecimal():
            return None
        number = int(output[::-1])
        return str(number if number in self.numbers() else number - 10**self.columns)

    def numbers(self) -> range:
        """Return the numbers that the columns can hold."""
        half = 10**self.columns // 2
        return range(-half, half)

    def spell(self, number: int) -> str:
        return str(number % 10**self.columns).zfill(self.columns)[::-1]


@FORMATS.register("sign-and-digits")
class SignAndDigits(Complement):
    """The answer's digits from its units up, and then 1 for a minus or else 0. With 3 columns, -25 is 5201."""

    output_key: ClassVar[str] = "The answer's digits from the units up, and then 1 for a minus or else 0."

    def read_answer(self, output: str) -> str | None:
        if len(output) != self.columns + 1 or not output.isdecimal() or output[-1] > "1":
            return None
        size = int(output[-2::-1])
        return str(-size if output[-1] == "1" else size)

    def numbers(self) -> range:
        limit = 10**self.columns
        return range(1 - limit, limit)

    def spell(self, number: int) -> str:
        return str(abs(number)).zfill(self.columns)[::-1] + str(int(number < 0))
