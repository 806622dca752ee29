"""Text formats: how a problem is written for a model, and how an answer is read back."""

import re
from collections.abc import Iterable
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from generator.common.errors import InputError
from generator.common.registry import Part, Registry
from generator.problem import Problem

_NUMERAL = re.compile(r"(-?)0*([0-9]+(?:\.[0-9]+)?)")


class DigitOrder(NamedTuple):
    """Whether numbers are written from their units up, and in which base."""

    operands_reversed: bool = False
    answer_reversed: bool = False
    is_binary: bool = False


class Format(Part):
    """Writes a problem as text for a model, and reads an answer back from the model's output.

    Subclass it, override what differs from giving the input and asking for the answer, and register it with `FORMATS`.
    """

    renamed_hooks: ClassVar[dict[str, str]] = {**Part.renamed_hooks, "first_fault": "classify_error"}
    has_scratchpad: ClassVar[bool] = False  # whether `predict` shows the whole output
    target_separator: ClassVar[str] = "="  # stands between prompt and target in running text
    ignores_spelling: ClassVar[bool] = False  # whether an expression's spaces and spare brackets make no difference
    uses_eos: ClassVar[bool] = True  # whether a model is taught to end its target
    output_key: ClassVar[str] = "The model's whole output, line by line."  # the report shows it above an output

    tokens: Literal["characters", "words", "chunks"] | None = Field(
        default=None,
        description="characters, words, or chunks of up to three digits; null leaves the choice to the task",
    )
    extra_characters: str = Field(
        default="", description="characters that the model should know although no training row has them"
    )

    def prompt(self, problem: Problem) -> str:
        """Return the text that the model reads. It must not depend on the answer."""
        return problem.input

    def target(self, problem: Problem) -> str:
        """Return the text that the model is trained to write."""
        return problem.answer

    def examples(self, problems: Iterable[Problem]) -> Iterable[tuple[str, str]]:
        """The prompts and targets that these problems teach."""
        return ((self.prompt(problem), self.target(problem)) for problem in problems)

    @property
    def has_own_examples(self) -> bool:
        return type(self).examples is not Format.examples

    @property
    def digit_order(self) -> DigitOrder | None:
        """For a format whose only digits are the operands' and the answer's; teacher-forced diagnostics need it."""
        return None

    def classify_error(self, problem: Problem, output: str) -> str | None:
        """Name the kind of the first mistake in an output that was judged wrong, or return None."""
        return None

    def locate_error(self, problem: Problem, output: str) -> tuple[int, int] | None:
        """Return the start and end in `output` of the mistake that `classify_error` named, for the report to mark.

        By default it runs from the first character that differs from the target to the end of that line.
        """
        written = output.lstrip()
        pairs = list(zip(written, self.target(problem).lstrip(), strict=False))
        same = next((place for place, (given, true) in enumerate(pairs) if given != true), len(pairs))
        start = len(output) - len(written) + same
        return start, start + len(output[start:].partition("\n")[0])

    def read_answer(self, output: str) -> str | None:
        """The answer in what a model wrote, or None if there is none to read."""
        return output

    def text(self, problem: Problem) -> str:
        """Prompt and target as one text."""
        return self.prompt(problem) + self.target_separator + self.target(problem)

    def up_to_end(self, output: str) -> str | None:
        """For a model that writes running text: its output up to the line break that ends it, if there is one."""
        line, line_break, _ = output.partition("\n")
        return line if line_break else None


FORMATS: Registry[Format] = Registry("format", default="plain")


@FORMATS.register("plain")
class Plain(Format):
    """The input as it stands, then the answer as it stands."""

    @property
    def digit_order(self) -> DigitOrder | None:
        return DigitOrder() if type(self) is Plain else None


@FORMATS.register("aligned")
class Aligned(Format):
    """A label for each word of the input, which a causal model gives at that word. No label is fed back to it."""

    tokens: Literal["words"] = "words"

    def target(self, problem: Problem) -> str:
        if problem.answer and len(problem.answer.split()) != len(problem.input.split()):
            raise InputError(
                "the answer needs one label for each word of the input; give it those, or train with `format: plain`"
            )
        return problem.answer


def read_numeral(text: str) -> str | None:
    """Without leading zeros, or None if the text is anything but one number."""
    if not (numeral := _NUMERAL.fullmatch(text)):
        return None
    return numeral[2] if numeral[2] == "0" else numeral[1] + numeral[2]
