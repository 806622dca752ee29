"""The trivial baselines that a model must beat, and the ways in which a held-out row resembles the training rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from generator.arithmetic import NEGATE, Expression, Step, modulus_of, try_parse
from generator.problem import Problem

MAJORITY = "majority"
ROOT_LOOK_UP = "root look-up"
IGNORING_BRACKETS = "ignoring brackets"
_FEWEST_ROWS = 5  # behind an entry of the look-up
_KINDS = {"+": "+-", "-": "+-", "*": "*/", "/": "*/"}  # the operators that can be regrouped with each
_NO_BRACKETS = str.maketrans("()", "  ")


class Traits(NamedTuple):
    """What the training rows say about one held-out expression."""

    solved_by: dict[str, bool]  # by trivial baseline
    slices: list[str]


SLICES = {
    "brackets matter": "ignoring them gives another answer",
    "brackets do not matter": "",
    "regrouped training row": "regrouping and reordering its terms or factors gives a training row",
    "no regrouped training row": "",
    "some step untrained": "one of its steps, such as 7 * 8, is in no training row",
    "every step trained": "",
}


class TrainingRows:
    """What can be looked up in the split `train` without doing arithmetic."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        answers: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        self._steps: set[Step] = set()
        self._regrouped: set[str] = set()
        for problem in problems:
            expression = try_parse(problem.input, modulus_of(problem.facts))
            if expression is None or not expression.steps:
                continue
            self._steps.update(expression.steps)
            self._regrouped.add(up_to_regrouping(expression))
            for key in _root_keys(expression):
                answers[key][problem.answer] += 1
        self._look_up = {
            key: counts.most_common(1)[0][0] for key, counts in answers.items() if counts.total() >= _FEWEST_ROWS
        }

    def root_look_up(self, expression: Expression) -> str | None:
        """Return the commonest training answer for the root and its children, or for less where few rows have those."""
        return next((self._look_up[key] for key in _root_keys(expression) if key in self._look_up), None)

    def traits(self, text: str, answer: str, modulus: int | None) -> Traits:
        expression = try_parse(text, modulus)
        if expression is None or not expression.steps:
            return Traits({}, [])
        flat = try_parse(text.translate(_NO_BRACKETS), modulus)
        same_when_flat = flat is not None and str(flat.value) == answer
        matter, no_matter, copy, no_copy, untrained, trained = SLICES
        slices = [
            no_matter if same_when_flat else matter,
            copy if up_to_regrouping(expression) in self._regrouped else no_copy,
            trained if self._steps.issuperset(expression.steps) else untrained,
        ]
        return Traits(
            {ROOT_LOOK_UP: self.root_look_up(expression) == answer, IGNORING_BRACKETS: same_when_flat}, slices
        )


def _root_keys(expression: Expression) -> list[tuple[str, ...]]:
    """The root's operator with its children, each an operator or an operand; then the operator; then nothing."""
    tops: list[str] = []
    root: tuple[str, ...] = ()
    for item in expression.postfix:
        if not isinstance(item, str):
            tops.append(str(item))
        elif item != NEGATE:
            root = (item, *tops[-2:])
            tops[-2:] = [item]
    return [root, root[:1], ()]


def up_to_regrouping(expression: Expression) -> str:
    """Return a text that is the same for (a - b) + c and a - (b - c), and likewise for products and quotients."""
    stack: list[tuple[str, list[str]]] = []  # each subtree's kind, "+-" or "*/", and its terms with their operators

    def written(kind: str, terms: list[str]) -> str:
        return f"({''.join(sorted(terms))})" if kind else terms[0]

    for item in expression.postfix:
        if not isinstance(item, str):
            stack.append(("", [f"[{item}]"]))
        elif item == NEGATE:
            stack.append(("", [f"[-{written(*stack.pop())}]"]))
        elif kind := _KINDS.get(item):
            left, right = (terms if own == kind else [kind[0] + written(own, terms)] for own, terms in stack[-2:])
            if item == kind[1]:
                right = [kind.replace(term[0], "") + term[1:] for term in right]
            stack[-2:] = [(kind, left + right)]
        else:
            stack[-2:] = [("", [f"[{written(*stack[-2])}{item}{written(*stack[-1])}]"])]
    return written(*stack[0])
