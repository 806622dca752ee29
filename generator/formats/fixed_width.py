"""A sum or difference as it is typed, with an answer one digit wider than its operands and no end mark."""

from typing import ClassVar

from generator.digits.subtasks import try_columnar
from generator.errors import InputError, excerpt
from generator.formats.base import FORMATS, DigitOrder, Format
from generator.problem import Problem

BEGIN = "$"


@FORMATS.register("fixed-width")
class FixedWidth(Format):
    partners: ClassVar[dict[str, str]] = {"decoder": "fixed-width"}
    marks_end: ClassVar[bool] = False

    begin: bool = False

    def aids(self) -> list[str]:
        return ["the answer's length"]

    @property
    def digit_order(self) -> DigitOrder:
        return DigitOrder()

    def prompt(self, problem: Problem) -> str:
        if (question := try_columnar(problem.input)) is None:
            raise InputError(f"{excerpt(problem.input)} is neither a sum nor a difference of zero or more")
        return BEGIN * self.begin + str(question)

    def target(self, problem: Problem) -> str:
        return problem.answer.zfill(len(self.prompt(problem).removeprefix(BEGIN)) // 2 + 1)
