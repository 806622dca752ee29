"""Lee et al.'s scratchpads. Only the last line is scored; the others say where a wrong answer began."""

from abc import abstractmethod
from itertools import zip_longest
from random import Random
from typing import ClassVar, Literal

from pydantic import Field

from generator.common.errors import InputError
from generator.common.seeding import derive_seed, randbelow
from generator.digits.questions import FunctionProblem, Pair, Question, read_pair, read_question
from generator.formats.base import FORMATS, Format, read_numeral
from generator.formats.scratch_steps import (
    Line,
    closing_sum,
    columns_of,
    compared_difference,
    detailed_pair,
    iterations,
)
from generator.problem import Problem


class Scratchpad(Format):
    has_scratchpad: ClassVar[bool] = True
    target_separator: ClassVar[str] = ""
    before_answer: ClassVar[str]

    tokens: Literal["characters"] = "characters"

    @abstractmethod
    def lines(self, question: Question) -> list[Line]:
        """The last is the answer."""

    def extra_supervision(self) -> list[str]:
        return ["step labels"]

    def prompt(self, problem: Problem) -> str:
        return f"Input:\n{read_question(problem.input)}\nTarget:\n"

    def target(self, problem: Problem) -> str:
        return "\n".join(text for _, text in self.lines(read_question(problem.input)))

    def read_answer(self, output: str) -> str | None:
        return read_numeral(output.partition(self.before_answer)[2].replace(" ", ""))

    def up_to_end(self, output: str) -> str | None:
        working, mark, rest = output.partition(self.before_answer)
        answer = super().up_to_end(rest)
        return None if answer is None else working + mark + answer

    def classify_error(self, problem: Problem, output: str) -> str | None:
        """None if the output is the true text, as when a file's own answer is wrong."""
        lines = zip_longest(self.lines(read_question(problem.input)), output.split("\n"))
        return next((true[0] if true else "no end" for true, text in lines if not true or true[1] != text), None)


@FORMATS.register("simplified")
class Simplified(Scratchpad):
    """Each column's digit and carry. With `noise`, those shown are random, and the answer is still right."""

    before_answer: ClassVar[str] = ".\n"

    noise: Literal["none", "digits", "carries", "both"] = Field(
        default="none", description="make the scratchpad's digits, carries or both random; the answer stays right"
    )

    def extra_supervision(self) -> list[str]:
        return super().extra_supervision() if self.noise == "none" else [f"step labels with noise in {self.noise}"]

    def lines(self, question: Question) -> list[Line]:
        pair = read_pair(str(question))
        if pair.operator == "*":
            raise InputError(f"the simplified scratchpad is for + and -, not for {pair}; use detailed")
        rng = Random(derive_seed(0, "scratchpad noise", str(pair)))
        lines = []
        for place, column in enumerate(columns_of(pair), 1):
            digit = randbelow(rng, 10)
            carry = randbelow(rng, 2) * (1 if pair.operator == "+" else -1)
            digit = digit if self.noise in ("digits", "both") else column.digit
            carry = carry if self.noise in ("carries", "both") else column.carry
            lines.append((f"column {place}", f"A->{digit} , C->{carry}"))
        if pair.operator == "-":
            lines.append(("closing", closing_sum(pair)))
        return [*lines[:-1], (lines[-1][0], lines[-1][1] + "."), ("answer", pair.answer)]

    def classify_error(self, problem: Problem, output: str) -> str | None:
        """A random step cannot be wrong."""
        return super().classify_error(problem, output) if self.noise == "none" else None


@FORMATS.register("detailed")
class Detailed(Scratchpad):
    before_answer: ClassVar[str] = "</scratch>\n"

    def lines(self, question: Question) -> list[Line]:
        if isinstance(question, FunctionProblem):
            if question.operator == "sqrt" and question.x < 1:
                raise InputError(f"the scratchpad starts from the root's whole part, which for {question} is 0")
            steps, answer = iterations(question)
        else:
            steps, answer = self._steps(question)
            answer = " ".join(answer).replace("- ", "-")
        return [("opening", "<scratch>"), *steps, ("closing", "</scratch>"), ("answer", answer)]

    def _steps(self, pair: Pair) -> tuple[list[Line], str]:
        return list(detailed_pair(pair)), pair.answer


@FORMATS.register("detailed-compare")
class DetailedCompare(Detailed):
    """A subtraction begins by comparing its operands, as numbers. Other operations are as in `detailed`."""

    def _steps(self, pair: Pair) -> tuple[list[Line], str]:
        if pair.operator != "-":
            return super()._steps(pair)
        return list(compared_difference(pair)), pair.answer.zfill(pair.width + (pair.left < pair.right))
