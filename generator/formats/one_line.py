"""Digit arithmetic on one line: wrapped, padded, reversed or in words."""

import re
from itertools import zip_longest
from typing import Annotated, ClassVar

from pydantic import Field

from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.digits.columns import try_column_problem
from generator.digits.questions import Pair, read_pair, read_question
from generator.formats.base import FORMATS, DigitOrder, Format, read_numeral
from generator.formats.scratchpads import Line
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


# A sum or difference as it is typed, with an answer one digit wider than its operands and no end mark.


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


# Muffo et al.'s formats. A prompt ends at its full stop, so that a tokenizer joins the space to the next word.


_WORDS = {"+": "plus", "-": "minus", "*": "times"}
_VERBS = {"+": "Sum", "-": "Subtract", "*": "Multiply"}
_PLACES = ("units", "tens", "hundreds", "thousands", "tot", "hot")


@FORMATS.register("calculon-baseline")
class Calculon(Format):
    target_separator: ClassVar[str] = ""
    opening: ClassVar[str] = "Compute"

    def sentences(self, pair: Pair, answer: str) -> list[Line]:
        return [("answer", f"Final result = {answer}")]

    def prompt(self, problem: Problem) -> str:
        pair = read_pair(problem.input)
        return f"{self.opening} {pair.left} {_WORDS[pair.operator]} {pair.right}."

    def target(self, problem: Problem) -> str:
        return " " + ". ".join(text for _, text in self.sentences(read_pair(problem.input), problem.answer))

    def read_answer(self, output: str) -> str | None:
        _, equals, last = output.rpartition("=")
        return read_numeral(last.strip(" ")) if equals else None

    def classify_error(self, problem: Problem, output: str) -> str | None:
        if not self.has_scratchpad:
            return None
        true = self.sentences(read_pair(problem.input), problem.answer)
        pairs = zip_longest(true, output.strip(" ").split(". "))
        return next((true[0] if true else "no end" for true, text in pairs if not true or true[1] != text), None)


@FORMATS.register("calculon-spaced")
class CalculonSpaced(Calculon):
    has_scratchpad: ClassVar[bool] = True

    def sentences(self, pair: Pair, answer: str) -> list[Line]:
        left, right, result = (" ".join(str(number)) for number in (pair.left, pair.right, answer))
        return [("computing", f"{left} {_WORDS[pair.operator]} {right} = {result}"), *super().sentences(pair, answer)]


@FORMATS.register("calculon-decomposition")
class CalculonDecomposition(Calculon):
    has_scratchpad: ClassVar[bool] = True
    opening: ClassVar[str] = "Compute with pipeline"

    def extra_supervision(self) -> list[str]:
        return ["named digit places"]

    def sentences(self, pair: Pair, answer: str) -> list[Line]:
        left, right, result = (_decomposed(str(number)) for number in (pair.left, pair.right, answer))
        return [
            ("decomposing", f"Translate from number to decomposition: {pair.left} = {left}"),
            ("decomposing", f"Translate from number to decomposition: {pair.right} = {right}"),
            ("computing", f"{_VERBS[pair.operator]} {left} {pair.operator} {right} = {result}"),
            ("answer", f"Translate from decomposition to number: {result} = {answer}"),
        ]


def _decomposed(number: str) -> str:
    digits = number.removeprefix("-")[::-1]
    if len(digits) > len(_PLACES):
        raise InputError(f"the decomposition names only {len(_PLACES)} places, and {number} has {len(digits)}")
    return ("- " if number.startswith("-") else "") + ", ".join(map("{} {}".format, digits, _PLACES))
