"""The step labels of learned rewriting. They are for training alone."""

import re
from contextlib import suppress
from functools import lru_cache

from generator.arithmetic import NotArithmetic, apply_operator
from generator.common.errors import InputError, excerpt
from generator.formats.rewriting.columns import TEMPLATE_WIDTH, as_output, column_count, filled_in, in_columns

# The step labels of learned rewriting: what a bracket that is ready should become.
#
# They are for training and for judging a trace. Decoding never uses them.


_NUMBER = r"(0|-?[1-9][0-9]*)"
READY = re.compile(rf"\({_NUMBER} ([-+*/]) {_NUMBER}\)")


@lru_cache(maxsize=1 << 16)
def solution(bracket: str, modulus: int | None, with_working: bool) -> str:
    """Any column working, "=", and then a number or simpler brackets of the same value."""
    left, operator, right = sides(bracket)
    if modulus or not with_working:
        return str(apply_operator(left, operator, right, modulus))
    if operator in "+-":
        return _sum(left, operator, right)
    if not (left and right):
        return "0"
    if left < 0 or right < 0:
        return f"{'-' if left * right < 0 else ''}({abs(left)} {operator} {abs(right)})"
    return _product(left, right) if operator == "*" else _quotient(left, right)


def reduced_text(text: str, modulus: int | None) -> str:
    """What is left when every bracket that is or becomes ready has been replaced by its true value."""
    with suppress(NotArithmetic):  # a model's own working may divide by zero
        while READY.search(text):
            text = READY.sub(lambda ready: solution(ready[0], modulus, with_working=False), text)
    return text


def sides(bracket: str) -> tuple[int, str, int]:
    left, operator, right = bracket[1:-1].split()
    return int(left), operator, int(right)


def _sum(left: int, operator: str, right: int) -> str:
    if left < 0 or right < 0:
        term = right if operator == "+" else -right
        if left >= 0:
            return f"({left} {'-' if term < 0 else '+'} {abs(term)})"
        return f"-({-left} + {-term})" if term < 0 else f"({term} - {-left})"
    if operator == "+":
        return str(left + right)
    # Written column by column, a borrow that is left over shows which side is larger.
    width = len(str(max(left, right)))
    columns = str((left - right) % 10**width).zfill(width)
    result = str(left - right) if left >= right else f"-({right} - {left})"
    return result if result == columns else f"{columns}={result}"


def _product(left: int, right: int) -> str:
    """A 0 after a bracket shifts its value by one place, as in long multiplication."""
    if left < 10 and right < 10:
        return str(left * right)
    tens, units = divmod(left if left >= 10 else right, 10)
    high, low = (f"({part} * {right})" if left >= 10 else f"({left} * {part})" for part in (tens, units))
    return f"({high}0 + {low})" if units else f"{high}0"


def _quotient(left: int, right: int) -> str:
    """Long division. The value is kept whatever the guess, so later rounds make up for a poor one."""
    if right == 1:
        return str(left)
    digits = str(left // right)
    guess = digits[0].ljust(len(digits), "0")
    return f"({guess} + (({left} - ({guess} * {right})) / {right}))"


# The step labels of the column solver. They are for training alone; decoding never uses them.


@lru_cache(maxsize=1 << 16)
def column_example(bracket: str, modulus: int | None) -> tuple[str, str]:
    """Return the solver's prompt for a ready bracket, and what it should write."""
    prompt = in_columns(bracket)
    assert prompt
    width = column_count(prompt)
    left, operator, right = sides(bracket)
    if not modulus:
        line = _line(abs(left), operator, abs(right), width)
        return prompt, as_output(
            _template(left, operator, right), line, _carries(abs(left), operator, abs(right), width)
        )
    value = str(apply_operator(left, operator, right, modulus))
    if left < 0 or right < 0 or len(value) > TEMPLATE_WIDTH:
        raise InputError(f"the column solver cannot learn {excerpt(bracket)} modulo {modulus}; use `solver: gpt`")
    return prompt, as_output(value, "", "0" * width)


@lru_cache(maxsize=1 << 16)
def column_solution(bracket: str, modulus: int | None) -> str:
    """Return a number, or simpler brackets of the same value."""
    return filled_in(bracket, column_example(bracket, modulus)[1])


def _line(left: int, operator: str, right: int, width: int) -> str:
    """What is written under the columns. A difference that is negative ends with a borrow left over."""
    if operator in "+-":
        return str(apply_operator(left, operator, right, 10**width)).zfill(width)
    return _spare_places(left, right) if operator == "/" else ""


def _carries(left: int, operator: str, right: int, width: int) -> str:
    """The carry or borrow that enters each column. A divisor is compared with its dividend by subtracting it."""
    if operator == "*":
        return "0" * width
    if operator == "/":
        right = int(f"{right}{_spare_places(left, right)}")
    sign = 1 if operator == "+" else -1
    bases = [10**place for place in reversed(range(width))]
    return "".join("0" if 0 <= left % base + sign * (right % base) < base else "1" for base in bases)


def _spare_places(dividend: int, divisor: int) -> str:
    return "0" * (len(str(dividend)) - len(str(divisor)))


def _template(left: int, operator: str, right: int) -> str:
    """The replacement, with the slots of `filled_in`."""
    if left < 0 or right < 0:
        return _without_signs(left < 0, operator, right < 0)
    if operator in "+-":
        return "X" if operator == "+" or left >= right else "-(B - A)"
    return _column_product(left, right) if operator == "*" else _column_quotient(left, right)


def _without_signs(left_is_negative: bool, operator: str, right_is_negative: bool) -> str:
    if operator in "*/":
        # A minus in front would make -0 of a zero.
        return f"(A {operator} B)" if left_is_negative == right_is_negative else f"(0 - (A {operator} B))"
    subtracts = (operator == "-") != right_is_negative
    if left_is_negative:
        return "-(A + B)" if subtracts else "(B - A)"
    return "(A - B)" if subtracts else "(A + B)"


def _column_product(left: int, right: int) -> str:
    """Long multiplication. A 0 after a bracket shifts its value by one place."""
    if left >= 10:
        return "((T * B)0 + (U * B))" if right else "0"
    return "(B * A)" if right >= 10 else str(left * right)


def _column_quotient(left: int, right: int) -> str:
    """Long division: subtract the divisor once, shifted by as many places as it can be and still fit."""
    if not left:
        return "0"
    fits = int(f"{right}{_spare_places(left, right)}") <= left
    return "(1Z + ((A - BZ) / B))" if fits else "(1Y + ((A - BY) / B))"
