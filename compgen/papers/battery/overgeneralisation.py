"""How a model answers the exceptions in its training rows, after each epoch."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from generator.problem import ANSWER_BY_RULE, Problem

if TYPE_CHECKING:
    from compgen.evaluation.predictor import Predictor

COLUMN = "exceptions_"  # how these columns of history.csv begin
BY_RULE = "by_rule"
MEMORISED = "memorised"
COUNT = "exception_rows"


def rule_against_exception(predictor: "Predictor", problems: Sequence[Problem]) -> dict[str, float]:
    """Return the shares of the exceptions among `problems` that get the rule's answer, and that get their own."""
    exceptions = [problem for problem in problems if ANSWER_BY_RULE in problem.fields]
    if not exceptions:
        return {}
    scorer = predictor.run.recipe.scorer
    rows = predictor.score(exceptions)
    by_rule = []
    for problem, row in zip(exceptions, rows, strict=True):
        regular = Problem(problem.input, problem.fields[ANSWER_BY_RULE], problem.facts)
        by_rule.append(row["prediction"] is not None and scorer.is_correct(row["prediction"], regular))
    memorised = [row["correct"] for row in rows]
    return {COLUMN + BY_RULE: fmean(by_rule), COLUMN + MEMORISED: fmean(memorised), COUNT: len(exceptions)}
