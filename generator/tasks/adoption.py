"""Give rows that were typed, or read from another file, the spelling and facts of a task."""

from dataclasses import replace

from generator.arithmetic import try_parse
from generator.common.registry import is_built_in
from generator.problem import Problem
from generator.tasks.base import TASKS, Task


def adopted(problems: list[Problem], task_name: str) -> list[Problem]:
    """Return the problems as the named task would give them. Its plugin need not be loaded."""
    task = TASKS.parts.get(task_name, Task)
    if task_name and (task is Task or not is_built_in(task)):
        problems = list(map(_without_facts_of_a_bare_number, problems))
    return list(map(task.adopt, problems))


def _without_facts_of_a_bare_number(problem: Problem) -> Problem:
    """A reader takes a string of digits for an expression, which to a user's task it is not."""
    expression = try_parse(problem.input)
    if expression is None or expression.steps:
        return problem
    derived = expression.facts()
    return replace(problem, facts={name: fact for name, fact in problem.facts.items() if name not in derived})
