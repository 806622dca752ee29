"""Muffo et al.'s formats. A prompt ends at its full stop, so that a tokenizer joins the space to the next word."""

from itertools import zip_longest
from typing import ClassVar

from generator.common.errors import InputError
from generator.digits.questions import Pair, read_pair
from generator.formats.base import FORMATS, Format, read_numeral
from generator.formats.scratch_steps import Line
from generator.problem import Problem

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
