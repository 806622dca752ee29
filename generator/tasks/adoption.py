"""Give rows that were typed, or read from another file, the spelling and facts of a task."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, get_args

from generator.arithmetic import NEGATE, Expression, modulus_of, plain_signs, read_number, try_parse
from generator.common.errors import excerpt
from generator.common.registry import is_built_in
from generator.derived_facts import with_expression_facts
from generator.operators import OPERATORS
from generator.problem import Problem
from generator.tasks.base import TASKS, Task

# With brackets round every operation, round none that needs none, or as they were typed; and with spaces or without.
Spelling = Literal["bracketed", "bracketed-unspaced", "bare", "bare-unspaced", "spaced", "unspaced"]
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_OPERAND_LEVEL = 3


def spelling_of(problems: Iterable[Problem]) -> Spelling | None:
    """Return the one way in which all these rows write arithmetic, such as (1 + (2 * 3)) or 1+2*3."""
    possible: list[Spelling] = list(get_args(Spelling))
    has_steps = False
    for problem in problems:
        expression = try_parse(problem.input, modulus_of(problem.facts))
        if expression is None or not possible:
            return None
        has_steps = has_steps or bool(expression.steps)
        possible = [name for name in possible if _spelled(problem.input, expression, name) == problem.input]
        # With other rules of precedence than ours, dropping a bracket could change the answer.
        if len(expression.steps) > 1 and read_number(problem.answer) != expression.value:
            possible = [name for name in possible if not name.startswith("bare")]
    return possible[0] if possible and has_steps else None


def _spelled(text: str, expression: Expression, spelling: Spelling) -> str:
    if spelling.startswith(("bracketed", "bare")):
        text = _with_brackets(text, expression, everywhere=spelling.startswith("bracketed"))
    text = "".join(text.split())
    return text if spelling.endswith("unspaced") else re.sub(rf"(?<=[0-9)])({OPERATORS.pattern})", r" \1 ", text)


def _with_brackets(text: str, expression: Expression, everywhere: bool) -> str:
    """Write the expression anew, with each number's digits as they stand in `text`."""
    numbers = iter(_NUMBER.findall(text))
    stack: list[tuple[str, int]] = []  # each part, and how tightly it binds

    def pop(level: int) -> str:
        part, own_level = stack.pop()
        return part if own_level >= level else f"({part})"

    for item in expression.postfix:
        if not isinstance(item, str):
            stack.append((("-" if item < 0 else "") + next(numbers), _OPERAND_LEVEL))
        elif item == NEGATE:
            stack.append(("-" + pop(_OPERAND_LEVEL), _OPERAND_LEVEL))
        else:
            level = OPERATORS[item].precedence
            right = pop(level + 1)
            joined = pop(level) + item + right
            stack.append((f"({joined})", _OPERAND_LEVEL) if everywhere else (joined, level))
    return stack[0][0]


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
    if spelling or modulus:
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
        problem = replace(problem, input=_spelled(plain_signs(problem.input), expression, spelling))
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
