"""Scorers judge an answer that a format has read from a model's output."""

from abc import abstractmethod
from fractions import Fraction
from typing import Annotated

from pydantic import Field

from generator.arithmetic import magnitude, read_number
from generator.common.registry import Part, Registry
from generator.problem import Problem
from generator.readers.answers import final_answer


class Scorer(Part):
    """Judges an answer. Subclass it, provide `is_correct`, and register it with `SCORERS`.

    Its annotated fields are the keys that it takes under `scorer:`.
    """

    @abstractmethod
    def is_correct(self, answer: str, problem: Problem) -> bool:
        """Return whether `answer`, as the format read it from the model's output, is right for `problem`.

        Unreadable answers never get here: they are wrong.
        """


SCORERS: Registry[Scorer] = Registry("scorer", default="exact")


@SCORERS.register("exact")
class Exact(Scorer):
    """The same text, character for character."""

    def is_correct(self, answer: str, problem: Problem) -> bool:
        return answer == problem.answer


@SCORERS.register("final-answer")
class FinalAnswer(Scorer):
    """The same text after the last `####`, which is GSM8K's rule. The working before it is not judged."""

    def is_correct(self, answer: str, problem: Problem) -> bool:
        return final_answer(answer) == final_answer(problem.answer)


@SCORERS.register("tolerance")
class Tolerance(Scorer):
    """A number no farther than `within` from the answer, in exact arithmetic."""

    within: Annotated[float, Field(ge=0)] = Field(
        default=5e-4, description="largest difference from the answer that counts as right"
    )

    def is_correct(self, answer: str, problem: Problem) -> bool:
        given = read_number(answer)
        true = read_number(problem.answer)
        return given is not None and true is not None and magnitude(given - true) <= Fraction(str(self.within))
