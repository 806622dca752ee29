"""The step labels of learned rewriting: what a bracket that is ready should become.

They are for training and for judging a trace. Decoding never uses them.
"""

import re
from contextlib import suppress
from functools import lru_cache

from generator.arithmetic import NotArithmetic, apply_operator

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
