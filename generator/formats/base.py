"""Text formats: how a problem is written for a model, and how an answer is read back."""

from collections.abc import Iterable
from typing import ClassVar, Literal, NamedTuple

from generator.parts import Part, Registry
from generator.problem import Problem


class DigitOrder(NamedTuple):
    """Whether numbers are written from their units up."""

    operands_reversed: bool = False
    answer_reversed: bool = False


class Format(Part):
    """Subclass this and override what differs from giving the input and asking for the answer."""

    shows_working: ClassVar[bool] = False  # whether `predict` shows the whole output
    joint: ClassVar[str] = "="  # stands between prompt and target in running text
    marks_end: ClassVar[bool] = True  # whether a model is taught to end its target

    # None leaves the choice to the task.
    tokens: Literal["characters", "words"] | None = None
    extra_characters: str = ""  # known to the model although no training row has them

    def prompt(self, problem: Problem) -> str:
        """What the model reads. It must not depend on the answer."""
        return problem.input

    def target(self, problem: Problem) -> str:
        """What the model is trained to write."""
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

    def first_fault(self, problem: Problem, output: str) -> str | None:
        """The kind of the first mistake in an output that was judged wrong, if the format can tell."""
        return None

    def read_answer(self, output: str) -> str | None:
        """The answer in what a model wrote, or None if there is none to read."""
        return output

    def text(self, problem: Problem) -> str:
        """Prompt and target as one text."""
        return self.prompt(problem) + self.joint + self.target(problem)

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
