"""Files that can be read, but perhaps not as their user means."""

from collections import defaultdict

from generator.arithmetic import has_expression_facts
from generator.common.errors import InputError
from generator.problem import Problem
from generator.readers.answers import FINAL_ANSWER_MARK
from generator.readers.columns import is_identifier, option_for
from generator.readers.source import Source, most, sample

_SENTENCE_WORDS = 5


def hint_at_final_answers(problems: list[Problem], source: Source) -> None:
    """Name the scorer for answers that are working followed by `#### n`."""
    if most(FINAL_ANSWER_MARK in problem.answer.rstrip("#") for problem in problems):
        source.remarks.append(
            f"the answers end in '{FINAL_ANSWER_MARK} n'; `scorer: final-answer` judges that part alone, "
            "whereas the default, `exact`, needs all the working to match"
        )


def refuse_missing_input(problems: list[Problem], columns: list[str], inputs: list[str], source: Source) -> None:
    """Refuse a file with a column that may be part of the input: it holds sentences, or decides between answers.

    Args:
        problems: the file's rows.
        columns: the names of the file's columns, in order, without the answer's.
        inputs: those that were read as the input.
        source: the file.
    """
    others = [name for name in columns if name not in inputs and not is_identifier(name)]
    if not others:
        return
    rows = sample(problems, lambda problem: problem.input)
    if most(has_expression_facts(problem.facts) for problem in rows):
        return
    for name in others:
        cells = [problem.facts.get(name, "") for problem in rows]
        if not all(isinstance(cell, str) and not cell.startswith("{") for cell in cells):
            continue
        if most(len(cell.split()) >= _SENTENCE_WORDS for cell in cells):
            reason = "holds sentences"
        elif _conflicts(rows, None) and not _conflicts(rows, name):
            reason = "tells apart rows that have one input and different answers"
        else:
            continue
        option = option_for(input=[column for column in columns if column in (*inputs, name)])
        raise InputError(
            f"{source.path}: the column {name!r} {reason}, but no model would see it. To add it to the input, give "
            f"{option}. To leave it out, give {option_for(input=inputs)}"
        )


def _conflicts(problems: list[Problem], fact: str | None) -> bool:
    answers = defaultdict(set)
    for problem in problems:
        answers[problem.input, problem.facts.get(fact or "")].add(problem.answer)
    return any(len(given) > 1 for given in answers.values())
