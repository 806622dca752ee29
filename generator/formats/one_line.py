"""Digit arithmetic on one line: Lee et al.'s formats, and those that position coupling and Abacus need."""

import re
from typing import Annotated, ClassVar

from pydantic import Field

from generator.common import limits
from generator.common.errors import InputError
from generator.digits.questions import Pair, read_pair, read_question
from generator.formats.base import FORMATS, DigitOrder, Format, read_numeral
from generator.problem import Problem

PaddedDigits = Annotated[int, Field(ge=1, le=limits.EXPRESSION_DIGITS)]
_SPACED = re.compile(r"[0-9=.+\-*(]")


class OneLine(Format):
    """Each format is one choice of these settings, and a study may change any of them."""

    target_separator: ClassVar[str] = ""

    wrap: bool = Field(default=False, description="put $ before and after each example")
    reverse: bool = Field(default=False, description="write the answer from its units up")
    spaces: bool = Field(default=False, description="put a space between characters")

    @property
    def digit_order(self) -> DigitOrder:
        return DigitOrder(isinstance(self, Abacus), self.reverse)

    def prompt(self, problem: Problem) -> str:
        return self._spaced(f"{'$' if self.wrap else ''}{self._question(problem)}=")

    def target(self, problem: Problem) -> str:
        answer = self._answer(problem)
        text = answer[::-1] if self.reverse else answer
        if self.wrap:
            text += "$"
        return f" {self._spaced(text)}" if self.spaces else text

    def read_answer(self, output: str) -> str | None:
        text = output.replace(" ", "") if self.spaces else output.strip(" ")
        if self.wrap and not text.endswith("$"):
            return None
        text = text.removesuffix("$" if self.wrap else "")
        return read_numeral(text[::-1] if self.reverse else text)

    def _question(self, problem: Problem) -> str:
        return str(read_question(problem.input))

    def _answer(self, problem: Problem) -> str:
        return problem.answer

    def _spaced(self, text: str) -> str:
        return _SPACED.sub(r"\g<0> ", text).rstrip() if self.spaces else text


@FORMATS.register("wrapped")
class Wrapped(OneLine):
    wrap: bool = True


@FORMATS.register("reverse")
class Reverse(OneLine):
    wrap: bool = True
    reverse: bool = True


@FORMATS.register("spaced")
class Spaced(OneLine):
    spaces: bool = True


@FORMATS.register("padded")
class Padded(OneLine):
    digits: PaddedDigits | None = Field(
        default=3, description="pad operands with zeros to this width; null is the longer operand's"
    )

    def _question(self, problem: Problem) -> str:
        pair = read_pair(problem.input)
        return f"{pair.left:0{self._width(pair)}}{pair.operator}{pair.right:0{self._width(pair)}}"

    def _answer(self, problem: Problem) -> str:
        pair = read_pair(problem.input)
        room = 2 * self._width(pair) if pair.operator == "*" else self._width(pair) + 1
        return problem.answer.zfill(room + problem.answer.startswith("-"))

    def _width(self, pair: Pair) -> int:
        if self.digits and pair.width > self.digits:
            raise InputError(f"{pair} does not fit in {self.digits} digits; raise format.digits")
        return self.digits or pair.width


@FORMATS.register("coupled")
class Coupled(Padded):
    """Cho et al.'s: operands of one length, and the answer from its units up."""

    digits: PaddedDigits | None = None
    reverse: bool = True


@FORMATS.register("abacus")
class Abacus(OneLine):
    """McLeish et al.'s: every number from its units up."""

    reverse: bool = True

    def _question(self, problem: Problem) -> str:
        pair = read_pair(problem.input)
        return f"{str(pair.left)[::-1]}{pair.operator}{str(pair.right)[::-1]}"
