"""Localism: the direct answer to an expression, against the model's own answers substituted from the leaves up."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from compgen.metrics.measures import COVERED, Measures, Row
from generator.arithmetic import NEGATE, modulus_of, try_parse
from generator.common.errors import InputError
from generator.formats import Format
from generator.problem import TRAIN, Problem

from .scores import CONSISTENCY, add_accuracy, agree

if TYPE_CHECKING:
    from compgen.evaluation.predictor import Predictor

UNROLLED = "unrolled"  # the column of predictions.jsonl
DIRECT_ACCURACY = "direct accuracy"
BROKEN_OFF = "broken off"
OUT_OF_RANGE = "steps out of range"
_WHOLE_NUMBER = re.compile("-?[0-9]+")
_INNERMOST = re.compile(r"\((-?[0-9]+) [-+*/] (-?[0-9]+)\)")


def add_unrolled_answers(predictor: "Predictor", problems: Sequence[Problem], rows: list[Row]) -> None:
    """Give each row the column `unrolled`: its `steps` with the model's answers, the last `answer`, and `correct`.

    The column is None for a row that the test leaves out, and `answer` is None if the substitution broke off.
    """
    recipe = predictor.run.recipe
    for problem, row in zip(problems, rows, strict=True):
        row[UNROLLED] = {"steps": [], "answer": None, "correct": False} if _can_be_unrolled(problem) else None
    texts = {place: problems[place].input for place, row in enumerate(rows) if row[UNROLLED]}
    answers: dict[tuple[str, int | None], str | None] = {}  # by step and modulus; each is asked once

    def ready_steps(place: int) -> list[tuple[str, int | None]]:
        return [(step[0], modulus_of(problems[place].facts)) for step in _INNERMOST.finditer(texts[place])]

    while texts:
        # A true step is never longer than its whole input, and a longer one might not fit the model.
        texts = {
            place: text
            for place, text in texts.items()
            if all(len(step) <= len(problems[place].input) for step, _ in ready_steps(place))
        }
        new = dict.fromkeys(key for place in texts for key in ready_steps(place) if key not in answers)
        asked = {key: question for key in new if (question := _as_problem(*key, recipe.format))}
        answers |= new
        if asked:
            scored = predictor.score(list(asked.values()))
            answers |= {key: row["prediction"] for key, row in zip(asked, scored, strict=True)}
        for place in list(texts):
            steps: list[Any] = [[key[0], answers[key]] for key in ready_steps(place)]
            text = texts.pop(place)
            unrolled = rows[place][UNROLLED]
            unrolled["steps"] += steps
            if _INNERMOST.fullmatch(text):
                unrolled["answer"] = answer = steps[0][1]
                unrolled["correct"] = answer is not None and bool(recipe.scorer.is_correct(answer, problems[place]))
            elif all(_WHOLE_NUMBER.fullmatch(answer or "") for _, answer in steps):
                texts[place] = _substituted(text, dict(steps))


def measure(split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
    """Measure the rows that `add_unrolled_answers` worked out. `data` is the study's `data:` section."""
    if UNROLLED not in rows[0]:
        return
    tested = [row for row in rows if row[UNROLLED]]
    measures.share((split, COVERED, ""), len(tested), len(rows))
    add_accuracy(measures, split, [[{**row, "correct": row[UNROLLED]["correct"]}] for row in tested])
    ranges = _trained_ranges(data)
    for row in tested:
        unrolled = row[UNROLLED]
        measures.share((split, CONSISTENCY, ""), agree(row["prediction"], unrolled["answer"]), 1)
        measures.share((split, DIRECT_ACCURACY, ""), row["correct"], 1)
        measures.share((split, BROKEN_OFF, ""), unrolled["answer"] is None, 1)
        if ranges is not None:
            outside = sum(not _is_within(step, ranges) for step, _ in unrolled["steps"])
            measures.share((split, OUT_OF_RANGE, ""), outside, len(unrolled["steps"]), rows=1)


def _can_be_unrolled(problem: Problem) -> bool:
    """It must be spelled as its steps will be, and have several steps, all in whole numbers."""
    expression = try_parse(problem.input, modulus_of(problem.facts))
    if expression is None or len(expression.steps) < 2 or NEGATE in expression.postfix:
        return False
    return expression.bracketed() == problem.input and all(value.denominator == 1 for value in expression.node_values())


def _as_problem(step: str, modulus: int | None, form: Format) -> Problem | None:
    """None if a wrong answer below has made a step that cannot be asked, such as a division by zero."""
    if (expression := try_parse(step, modulus)) is None:
        return None
    facts = expression.facts() | ({"modulus": modulus} if modulus else {})
    problem = Problem(step, str(expression.value), facts)
    try:
        form.text(problem)
    except InputError:
        return None
    return problem


def _substituted(text: str, answers: dict[str, str]) -> str:
    return _INNERMOST.sub(lambda step: answers[step[0]], text)


def _trained_ranges(data: dict[str, Any]) -> list[Sequence[int]] | None:
    """The operand range of each training bucket of single operations. None unless the data is drawn from buckets."""
    buckets = data.get("splits", {}).get(TRAIN)
    if "operands" not in data or not isinstance(buckets, list):
        return None
    return [bucket.get("operands", data["operands"]) for bucket in buckets if bucket.get("ops") == 1]


def _is_within(step: str, ranges: list[Sequence[int]]) -> bool:
    left, _, right = step[1:-1].split()
    return any(low <= int(left) <= high and low <= int(right) <= high for low, high in ranges)
