"""Arithmetic written in base two."""

import re
from typing import ClassVar, Literal

from pydantic import Field

from generator.common.errors import InputError, excerpt
from generator.formats.base import FORMATS, Format
from generator.problem import Problem

_NUMBER = re.compile("[0-9]+")
_BINARY_ANSWER = re.compile("-?[01]+")


@FORMATS.register("binary")
class Binary(Format):
    """Every number in base two, and no spaces. The rows and their facts stay decimal."""

    target_separator: ClassVar[str] = ""

    tokens: Literal["characters"] = "characters"
    reverse: bool = Field(default=False, description="write the answer from its lowest bit up")

    def prompt(self, problem: Problem) -> str:
        return _in_base_two(problem.input).replace(" ", "") + "="

    def target(self, problem: Problem) -> str:
        answer = _in_base_two(problem.answer)
        return answer[::-1] if self.reverse else answer

    def read_answer(self, output: str) -> str | None:
        text = output[::-1] if self.reverse else output
        return str(int(text, 2)) if _BINARY_ANSWER.fullmatch(text) else None


def _in_base_two(text: str) -> str:
    if "." in text:
        raise InputError(f"this format is for whole numbers, not for {excerpt(text)}")
    return _NUMBER.sub(lambda number: f"{int(number[0]):b}", text)
