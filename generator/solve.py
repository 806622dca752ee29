"""The problem that a typed text stands for: an expression, or a sine or square root."""

from typing import Any

from generator import arithmetic
from generator.digits.columns import try_column_problem
from generator.digits.questions import FunctionProblem, problem_of, try_question
from generator.problem import Problem


def solve(text: str) -> Problem:
    """Work out a problem exactly, with no model.

    Args:
        text: an arithmetic problem, such as "(3 + 4) * 5". Anything else raises InputError.

    Returns:
        The problem, with its answer and its facts.
    """
    question = try_question(text)
    return problem_of(question) if isinstance(question, FunctionProblem) else arithmetic.solve(text)


def is_solvable(text: str) -> bool:
    return bool(arithmetic.try_parse(text) or try_question(text))


def describe(text: str) -> dict[str, Any]:
    """Its row, with the facts of digit arithmetic too where it is that."""
    question = try_question(text)
    if isinstance(question, FunctionProblem):
        return {"input": str(question), "output": question.answer, **question.facts()}
    row = arithmetic.describe(text)
    if columnar := try_column_problem(row["input"]):
        row |= columnar.describe()
    return row | {name: fact for name, fact in question.facts().items() if name not in row} if question else row
