"""Give rows that were typed, or read from another file, the spelling and facts of a task."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal

from generator.arithmetic import Expression, plain_signs, try_parse
from generator.common.errors import excerpt
from generator.common.registry import is_built_in
from generator.derived_facts import with_expression_facts
from generator.problem import Problem
from generator.tasks.base import TASKS, Task

Spelling = Literal["bracketed", "unspaced", "spaced"]
_PADDED_OR_DECIMAL = re.compile(r"(?<![0-9])0[0-9]|\.")
_OPERATOR = re.compile(r"(?<=[0-9)])([-+*/])")
_SPELLINGS: dict[Spelling, Callable[[str, Expression], str]] = {
    "bracketed": lambda text, expression: text if _PADDED_OR_DECIMAL.search(text) else expression.bracketed(),
    "unspaced": lambda text, expression: "".join(text.split()),
    "spaced": lambda text, expression: _OPERATOR.sub(r" \1 ", "".join(text.split())),
}


def spelling_of(inputs: Iterable[str]) -> Spelling | None:
    """Return the one way in which all these inputs write arithmetic: as (1 + (2 * 3)), as 1+2*3 or as 1 + 2 * 3."""
    possible = list(_SPELLINGS)
    has_steps = False
    for text in inputs:
        expression = try_parse(text)
        if expression is None or not possible:
            return None
        has_steps = has_steps or bool(expression.steps)
        possible = [name for name in possible if _SPELLINGS[name](text, expression) == text]
        if _PADDED_OR_DECIMAL.search(text) and "bracketed" in possible:
            possible.remove("bracketed")
    return possible[0] if possible and has_steps else None


def adopted(
    problems: list[Problem], task_name: str, spelling: Spelling | None = None, modulus: int | None = None
) -> list[Problem]:
    """Return the problems as the named task would give them. Its plugin need not be loaded.

    Args:
        problems: as they were read.
        task_name: the task's registered name.
        spelling: that of its training rows. A model fails on another for reasons that are not arithmetic.
        modulus: the task's, if it has one.
    """
    task = TASKS.parts.get(task_name, Task)
    if task_name and (task is Task or not is_built_in(task)):
        problems = list(map(_without_facts_of_a_bare_number, problems))
    elif spelling or modulus:
        problems = [_respelled(problem, spelling, modulus) for problem in problems]
    return list(map(task.normalize_problem, problems))


def respelling_notes(read: list[Problem], problems: list[Problem]) -> list[str]:
    """Return a note if any of the `problems` has another input than the row that it was `read` as."""
    pairs = [(old.input, new.input) for old, new in zip(read, problems, strict=True) if old.input != new.input]
    if not pairs:
        return []
    old, new = map(excerpt, pairs[0])
    return [f"inputs respelled as the training rows are: {len(pairs):,} (first: {old} as {new})"]


def _respelled(problem: Problem, spelling: Spelling | None, modulus: int | None) -> Problem:
    expression = try_parse(problem.input, modulus)
    if not (expression and expression.steps):
        return problem
    if spelling:
        problem = replace(problem, input=_SPELLINGS[spelling](plain_signs(problem.input), expression))
    if modulus and "modulus" not in problem.facts:
        problem = replace(problem, facts=with_expression_facts(problem.facts, expression) | {"modulus": modulus})
    return problem


def _without_facts_of_a_bare_number(problem: Problem) -> Problem:
    """A reader takes a string of digits for an expression, which to a user's task it is not."""
    expression = try_parse(problem.input)
    if expression is None or expression.steps:
        return problem
    derived = expression.facts()
    return replace(problem, facts={name: fact for name, fact in problem.facts.items() if name not in derived})
