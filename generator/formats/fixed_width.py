"""A sum or difference as it is typed, with an answer one digit wider than its operands and no end mark."""

from typing import ClassVar

from pydantic import Field

from generator.common.errors import InputError, excerpt
from generator.digits.columns import try_column_problem
from generator.formats.base import FORMATS, DigitOrder, Format
from generator.problem import Problem

BEGIN = "$"


@FORMATS.register("fixed-width")
class FixedWidth(Format):
    required_parts: ClassVar[dict[str, str]] = {"decoder": "fixed-width"}
    uses_eos: ClassVar[bool] = False

    begin: bool = Field(default=False, description="put a start token before the prompt")

    def extra_supervision(self) -> list[str]:
        return ["the answer's length"]

    @property
    def digit_order(self) -> DigitOrder:
        return DigitOrder()

    def prompt(self, problem: Problem) -> str:
        if (question := try_column_problem(problem.input)) is None:
            raise InputError(f"{excerpt(problem.input)} is neither a sum nor a difference of zero or more")
        return BEGIN * self.begin + str(question)

    def target(self, problem: Problem) -> str:
        return problem.answer.zfill(len(self.prompt(problem).removeprefix(BEGIN)) // 2 + 1)
