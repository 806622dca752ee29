"""The lines of Lee et al.'s scratchpads, each with the name of its step."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from generator.digits.questions import FunctionProblem, Pair, cut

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
