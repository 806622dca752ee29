"""Answers as a fixed number of digit columns, in ten's complement."""

from typing import ClassVar, Literal

from pydantic import Field

from generator.arithmetic import ALPHABET, parse_problem, read_number
from generator.common.errors import InputError, excerpt
from generator.formats.base import FORMATS, Format
from generator.problem import Problem


@FORMATS.register("complement")
class Complement(Format):
    """The answer modulo 10 ** columns, from its units up. With 3 columns, 25 is 520 and -25 is 579."""

    ignores_spelling: ClassVar[bool] = True

    tokens: Literal["characters"] = "characters"
    extra_characters: str = ALPHABET
    columns: int = Field(default=5, ge=1, le=50, description="digits in every number")

    def prompt(self, problem: Problem) -> str:
        half = 10**self.columns // 2
        for value in parse_problem(problem).node_values():
            if not isinstance(value, int):
                raise InputError(f"{excerpt(problem.input)} has the value {value}, but columns hold only whole numbers")
            if not -half <= value < half:
                raise InputError(
                    f"{excerpt(problem.input)} has the value {value}, but {self.columns} columns hold only "
                    f"{-half} to {half - 1}; train with more `columns`"
                )
        return problem.input

    def target(self, problem: Problem) -> str:
        number = read_number(problem.answer)
        if not isinstance(number, int):
            raise InputError(f"the answer {excerpt(problem.answer)} is not a whole number")
        return to_columns(number, self.columns)

    def read_answer(self, output: str) -> str | None:
        if len(output) != self.columns or not output.isdecimal():
            return None
        return str(from_columns(output))


def to_columns(number: int, columns: int) -> str:
    return str(number % 10**columns).zfill(columns)[::-1]


def from_columns(digits: str) -> int:
    number = int(digits[::-1])
    return number - 10 ** len(digits) if digits[-1] >= "5" else number
