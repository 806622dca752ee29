"""Scorers judge an answer that a format has read from a model's output."""

from abc import abstractmethod

from generator.parts import Part, Registry
from generator.problem import Problem


class Scorer(Part):
    @abstractmethod
    def is_correct(self, answer: str, problem: Problem) -> bool:
        """Unreadable answers never get here: they are wrong."""


SCORERS: Registry[Scorer] = Registry("scorer", default="exact")


@SCORERS.register("exact")
class Exact(Scorer):
    """The same text, character for character."""

    def is_correct(self, answer: str, problem: Problem) -> bool:
        return answer == problem.answer
