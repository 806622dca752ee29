"""Lee et al.'s scratchpads. Only the last line is scored; the others say where a model first went wrong."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import zip_longest
from random import Random
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from generator.common.errors import InputError
from generator.common.seeding import derive_seed, randbelow
from generator.digits.questions import FunctionProblem, Pair, Question, cut, read_pair, read_question
from generator.formats.base import FORMATS, Format, read_numeral
from generator.problem import Problem

Line = tuple[str, str]  # the step's name, and its text
_ITERATIONS = 4


class Column(NamedTuple):
    working: str
    digit: int
    carry_in: int
    carry: int


def columns_of(pair: Pair) -> list[Column]:
    """From the units up. The top column of a difference borrows nothing, and so may be negative."""
    columns = []
    carry = 0
    for place, (a, b) in enumerate(pair.columns(), 1):
        if pair.operator == "+":
            total = a + b + carry
            column = Column(f"{a}+{b}+{carry}={total}", total % 10, carry, total // 10)
        else:
            total = a - b + carry
            borrows = total < 0 and place < pair.width
            digit = total + 10 * borrows
            column = Column(f"{a}-{b}-{-carry}{'+10' if borrows else ''}={digit}", digit, carry, -(total < 0))
        columns.append(column)
        carry = column.carry
    return columns


def closing_sum(pair: Pair) -> str:
    """A difference as its signed top digit in its place, plus the rest."""
    top = columns_of(pair)[-1].digit * 10 ** (pair.width - 1)
    return f"{top}+{pair.left - pair.right - top}={pair.left - pair.right}"


def detailed_pair(pair: Pair) -> Iterator[Line]:
    yield from _lengths(pair)
    if pair.operator == "*":
        yield from _partial_products(pair)
        return
    yield from _column_lines(pair)
    if pair.operator == "+":
        yield "closing", f"{_spent(pair)} C={columns_of(pair)[-1].carry} , END"
    else:
        yield "closing", _spent(pair)
        yield "closing", f"{closing_sum(pair)} , END"


def compared_difference(pair: Pair) -> Iterator[Line]:
    """The larger operand goes first, so no digit is negative."""
    left = pair.left
    right = pair.right
    yield from _lengths(pair)
    yield "comparison", f"{left}>={right}" if left >= right else f"{left}<{right} : {pair}=-({right}-{left})"
    ordered = Pair(max(left, right), "-", min(left, right))
    yield from _column_lines(ordered)
    yield "closing", f"{_spent(ordered)} , END"


def iterations(call: FunctionProblem) -> tuple[list[Line], str]:
    """Taylor's series or Newton's method, cut to four places at each step; and the last value."""
    x = call.x
    value: float = x if call.operator == "sin" else math.isqrt(int(x))
    lines = [("start", f"x_0={value}")]
    for step in range(1, _ITERATIONS + 1):
        if call.operator == "sin":
            power = 2 * step + 1
            sign = (-1) ** step
            value = cut(value + sign / math.factorial(power) * x**power)
            text = f"x_{step - 1} {'+' if sign > 0 else '-'} 1/{power}! * (x^{power}) ,"
        else:
            before = value
            value = cut((value + x / value) / 2)
            text = f"1/2*({before}+{x}/{before})={value},"
        lines.append((f"step {step}", f"x_{step}: {text} x_{step}={value}{' , END' if step == _ITERATIONS else ''}"))
    return lines, str(value)


def _listed(items: object) -> str:
    return f"[{','.join(str(items))}]"


def _written(columns: list[Column]) -> str:
    return f"A=[{','.join(str(column.digit) for column in reversed(columns))}]"


def _spent(pair: Pair) -> str:
    return f"[] {pair.operator} [] , {_written(columns_of(pair))}"


def _lengths(pair: Pair) -> Iterator[Line]:
    for number in (pair.left, pair.right):
        yield "copying", f"{_listed(number)} has {len(str(number))} digits."


def _column_lines(pair: Pair) -> Iterator[Line]:
    columns = columns_of(pair)
    for place, column in enumerate(columns):
        left, right = (_listed(str(number)[: -place or None]) for number in (pair.left, pair.right))
        state = f"{left} {pair.operator} {right} , {_written(columns[:place])} , C={column.carry_in}"
        yield f"column {place + 1}", f"{state} , {column.working} , A->{column.digit} , C->{column.carry}"


def _partial_products(pair: Pair) -> Iterator[Line]:
    digits = str(pair.right)[::-1]
    total = 0
    for place, digit in enumerate(digits):
        product = pair.left * int(digit)
        shifted = product * 10**place
        parts = f"A={_listed(product)} , k={10**place} , B={_listed(shifted)} , C={total}+{shifted}={total + shifted}"
        end = " , END" if place + 1 == len(digits) else ""
        yield f"column {place + 1}", f"{_listed(pair.left)} * {digit} , {parts}{end}"
        total += shifted


# Lee et al.'s scratchpads. Only the last line is scored; the others say where a wrong answer began.


class Scratchpad(Format):
    has_scratchpad: ClassVar[bool] = True
    target_separator: ClassVar[str] = ""
    before_answer: ClassVar[str]

    tokens: Literal["characters"] = "characters"

    @abstractmethod
    def lines(self, question: Question) -> list[Line]:
        """The last is the answer."""

    def extra_supervision(self) -> list[str]:
        return ["step labels"]

    def prompt(self, problem: Problem) -> str:
        return f"Input:\n{read_question(problem.input)}\nTarget:\n"

    def target(self, problem: Problem) -> str:
        return "\n".join(text for _, text in self.lines(read_question(problem.input)))

    def read_answer(self, output: str) -> str | None:
        return read_numeral(output.partition(self.before_answer)[2].replace(" ", ""))

    def up_to_end(self, output: str) -> str | None:
        working, mark, rest = output.partition(self.before_answer)
        answer = super().up_to_end(rest)
        return None if answer is None else working + mark + answer

    def classify_error(self, problem: Problem, output: str) -> str | None:
        """None if the output is the true text, as when a file's own answer is wrong."""
        lines = zip_longest(self.lines(read_question(problem.input)), output.split("\n"))
        return next((true[0] if true else "no end" for true, text in lines if not true or true[1] != text), None)


@FORMATS.register("simplified")
class Simplified(Scratchpad):
    """Each column's digit and carry. With `noise`, those shown are random, and the answer is still right."""

    before_answer: ClassVar[str] = ".\n"

    noise: Literal["none", "digits", "carries", "both"] = Field(
        default="none", description="make the scratchpad's digits, carries or both random; the answer stays right"
    )

    def extra_supervision(self) -> list[str]:
        return super().extra_supervision() if self.noise == "none" else [f"step labels with noise in {self.noise}"]

    def lines(self, question: Question) -> list[Line]:
        pair = read_pair(str(question))
        if pair.operator == "*":
            raise InputError(f"the simplified scratchpad is for + and -, not for {pair}; use detailed")
        rng = Random(derive_seed(0, "scratchpad noise", str(pair)))
        lines = []
        for place, column in enumerate(columns_of(pair), 1):
            digit = randbelow(rng, 10)
            carry = randbelow(rng, 2) * (1 if pair.operator == "+" else -1)
            digit = digit if self.noise in ("digits", "both") else column.digit
            carry = carry if self.noise in ("carries", "both") else column.carry
            lines.append((f"column {place}", f"A->{digit} , C->{carry}"))
        if pair.operator == "-":
            lines.append(("closing", closing_sum(pair)))
        return [*lines[:-1], (lines[-1][0], lines[-1][1] + "."), ("answer", pair.answer)]

    def classify_error(self, problem: Problem, output: str) -> str | None:
        """A random step cannot be wrong."""
        return super().classify_error(problem, output) if self.noise == "none" else None


@FORMATS.register("detailed")
class Detailed(Scratchpad):
    before_answer: ClassVar[str] = "</scratch>\n"

    def lines(self, question: Question) -> list[Line]:
        if isinstance(question, FunctionProblem):
            if question.operator == "sqrt" and question.x < 1:
                raise InputError(f"the scratchpad starts from the root's whole part, which for {question} is 0")
            steps, answer = iterations(question)
        else:
            steps, answer = self._steps(question)
            answer = " ".join(answer).replace("- ", "-")
        return [("opening", "<scratch>"), *steps, ("closing", "</scratch>"), ("answer", answer)]

    def _steps(self, pair: Pair) -> tuple[list[Line], str]:
        return list(detailed_pair(pair)), pair.answer


@FORMATS.register("detailed-compare")
class DetailedCompare(Detailed):
    """A subtraction begins by comparing its operands, as numbers. Other operations are as in `detailed`."""

    def _steps(self, pair: Pair) -> tuple[list[Line], str]:
        if pair.operator != "-":
            return super()._steps(pair)
        return list(compared_difference(pair)), pair.answer.zfill(pair.width + (pair.left < pair.right))
