"""A column named `modulus` makes its rows modular, unless their answers show that it means something else."""

from generator.arithmetic import modulus_of, try_parse
from generator.derived_facts import with_expression_facts
from generator.problem import Problem
from generator.readers.answers import agrees
from generator.readers.source import Source, sample
from generator.wording import plain_question


def set_aside_other_moduli(problems: list[Problem], source: Source) -> None:
    """Rename the fact `modulus` in place, if more answers are right without it than with it."""
    claimed = [problem for problem in problems if "modulus" in problem.facts]
    rows = sample(claimed, lambda problem: problem.input + problem.answer)
    modular = sum(_is_right(problem, modulus_of(problem.facts)) for problem in rows)
    if modular >= sum(_is_right(problem, None) for problem in rows):
        return
    for problem in claimed:
        problem.facts["modulus_column"] = problem.facts.pop("modulus")
        if expression := try_parse(problem.input):
            problem.facts = with_expression_facts(problem.facts, expression)
    source.remarks.append("the answers are not reduced by the column 'modulus', so it is only the slice modulus_column")


def _is_right(problem: Problem, modulus: int | None) -> bool:
    expression = try_parse(plain_question(problem.input) or "", modulus)
    return expression is not None and agrees(problem.answer, expression.value)
