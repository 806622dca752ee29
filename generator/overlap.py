"""Tell whether a row is one of some others, however it is spelled and whichever way round its sums are."""

from collections.abc import Iterable

from generator.arithmetic import modulus_of, read_number, try_parse
from generator.derived_facts import plain_question
from generator.listops import try_listops
from generator.problem import Problem


class SeenRows:
    """A set of rows. With `arithmetic` false, inputs are compared only as text."""

    def __init__(self, problems: Iterable[Problem], arithmetic: bool = True) -> None:
        self._arithmetic = arithmetic
        self._keys: set[str | tuple[str, str]] = set()
        self.update(problems)

    def update(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self._keys.update(self.keys_of(problem))

    def __contains__(self, problem: Problem) -> bool:
        return not self._keys.isdisjoint(self.keys_of(problem))

    def keys_of(self, problem: Problem) -> list[str | tuple[str, str]]:
        """The row itself, and the row up to swaps. The second holds the answer, in case a task's + does not commute."""
        text = problem.input
        if not self._arithmetic:
            return [text]
        if lists := try_listops(text):
            return [lists.text, (lists.sorted_text, problem.answer)]
        modulus = modulus_of(problem.facts)
        expression = try_parse(text, modulus) or try_parse(plain_question(text) or "", modulus)
        if not (expression and expression.steps):
            return [text]
        number = read_number(problem.answer)
        answer = problem.answer if number is None else str(number)
        return [expression.bracketed(), (expression.bracketed(sort_sides=True), answer)]
