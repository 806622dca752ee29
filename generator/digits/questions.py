"""One question of digit arithmetic, with its answer and facts."""

import math
import re
from itertools import zip_longest
from typing import Any, NamedTuple

from generator.arithmetic import apply_operator, plain_signs
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.problem import Problem

PLACES = 10_000  # arguments and values of functions are whole multiples of its inverse
SIGNS = {"add": "+", "sub": "-", "mul": "*"}
# The lowest and highest argument, in ten-thousandths: within a quarter turn, and from 1 to 10.
DOMAINS = {"sin": (-15_708, 15_707), "sqrt": (10_000, 99_999)}

_NATURAL = rf"(0|[1-9][0-9]{{0,{limits.DIGIT_OPERAND - 1}}})"
_PAIR = re.compile(rf"\s*{_NATURAL}\s*([-+*])\s*{_NATURAL}\s*=?\s*")
_CALL = re.compile(r"\s*(sin|sqrt)\(\s*(-?[0-9]{1,3}(?:\.[0-9]{1,4})?)\s*\)\s*=?\s*")


class Pair(NamedTuple):
    left: int
    operator: str
    right: int

    def __str__(self) -> str:
        return f"{self.left}{self.operator}{self.right}"

    @property
    def answer(self) -> str:
        return str(apply_operator(self.left, self.operator, self.right, None))

    @property
    def width(self) -> int:
        return len(str(max(self.left, self.right)))

    def columns(self) -> list[tuple[int, int]]:
        """From the units up; a missing digit is 0."""
        digits = (map(int, str(number)[::-1]) for number in (self.left, self.right))
        return [(left, right) for left, right in zip_longest(*digits, fillvalue=0)]

    def carries(self) -> int:
        """Of a sum or, for a difference, the borrows in taking the smaller number from the larger."""
        small, large = sorted((self.left, self.right))
        terms = (small, large) if self.operator == "+" else (small, large - small)
        # Each carry takes nine from the sum of the digits.
        return (sum(map(_digit_sum, terms)) - _digit_sum(sum(terms))) // 9

    def facts(self) -> dict[str, Any]:
        lengths = {"digits": self.width, "digits_a": len(str(self.left)), "digits_b": len(str(self.right))}
        carries = {} if self.operator == "*" else {"carries": self.carries()}
        return {"operator": self.operator, **lengths, **carries, "answer_digits": len(self.answer.lstrip("-"))}


class FunctionProblem(NamedTuple):
    operator: str
    argument: int  # in ten-thousandths

    def __str__(self) -> str:
        return f"{self.operator}({self.x})"

    @property
    def x(self) -> float:
        return self.argument / PLACES

    @property
    def answer(self) -> str:
        """Rounded down. The root is taken in whole numbers, since in floats that of 1.1025 is cut to 1.0499."""
        is_root = self.operator == "sqrt"
        return str(math.isqrt(self.argument * PLACES) / PLACES if is_root else cut(math.sin(self.x)))

    def facts(self) -> dict[str, Any]:
        return {"operator": self.operator}


Question = Pair | FunctionProblem


def cut(value: float) -> float:
    return math.floor(value * PLACES) / PLACES


def try_question(text: str) -> Question | None:
    if pair := _PAIR.fullmatch(plain_signs(text)):
        return Pair(int(pair[1]), pair[2], int(pair[3]))
    if call := _CALL.fullmatch(plain_signs(text)):
        question = FunctionProblem(call[1], round(float(call[2]) * PLACES))
        return None if question.operator == "sqrt" and question.argument < 0 else question
    return None


def read_question(text: str) -> Question:
    if (question := try_question(text)) is None:
        raise InputError(
            f"{excerpt(text)} is not digit arithmetic, which is like 86+957, 86-957, 47*36, sin(0.75) or sqrt(7.25): "
            "whole numbers with no sign or leading zero, or an argument of up to four decimal places"
        )
    return question


def read_pair(text: str) -> Pair:
    if not isinstance(question := read_question(text), Pair):
        raise InputError(f"this format is for +, - and *, not for {excerpt(text)}")
    return question


def problem_of(question: Question) -> Problem:
    return Problem(str(question), question.answer, question.facts())


def _digit_sum(number: int) -> int:
    return sum(map(int, str(number)))
