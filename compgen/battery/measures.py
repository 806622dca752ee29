"""What each test of the battery measures of a run."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from compgen.metrics.diagnostic import COVERED, Diagnostic, Measures, Row
from generator.arithmetic import NEGATE, modulus_of, try_parse
from generator.common.errors import InputError
from generator.expressions import single_swaps
from generator.formats import Format
from generator.problem import ANSWER_BY_RULE, TRAIN, Problem

if TYPE_CHECKING:
    from compgen.evaluation.predictor import Predictor

ACCURACY = "accuracy"
CONSISTENCY = "consistency"
CONSISTENT_WHEN_WRONG = "consistency when wrong"
SCORED = "scored"  # the counts that hold each `Scored` row, with 1 if it is right


class Scored(NamedTuple):
    """A row behind an accuracy, as far as the trivial baselines need it."""

    split: str
    place: int
    is_tested: bool  # of rows that are not independent, only the first is
    input: str
    target: str
    modulus: int | None
    majority_correct: bool | None


class ConsistencyTest(Diagnostic):
    """A test of whether two answers of one model agree. It measures `consistency` and `accuracy` on one split."""

    accuracy_title: ClassVar[str]  # whose accuracy stands beside the consistency
    has_own_split: ClassVar[bool] = False  # if so, the profile gives the split no other line

    split: str


def add_accuracy(measures: Measures, split: str, groups: Sequence[Sequence[Row]]) -> None:
    """Measure the accuracy of a run on a split, and keep what its test against the trivial baselines needs.

    Args:
        measures: receives the numbers.
        split: the split's name.
        groups: its rows, with those that are not independent together. A confidence interval counts each group once,
            and the test takes each group's first row.
    """
    rows = [row for group in groups for row in group]
    measures.share((split, ACCURACY, ""), sum(row["correct"] for row in rows), len(rows), len(groups))
    for place, group in enumerate(groups):
        for row in group:
            problem = (row["input"], row["target"], modulus_of(row["facts"]))
            scored = Scored(split, place, row is group[0], *problem, row.get("constant_correct"))
            measures.counts[SCORED][scored] = row["correct"]


def agree(first: str | None, second: str | None) -> bool:
    """Whether two answers are the same text. An answer that could not be read agrees with none."""
    return first is not None and first == second


# Consistency when the sides of one + or * are swapped. It stands where Hupkes et al. substitute a synonym.


def measure_commutativity(split: str, rows: list[Row], measures: Measures) -> None:
    """Measure the pairs of neighbouring rows that are one swap apart, as `swapped_pairs` draws them."""
    neighbours = zip(rows[::2], rows[1::2], strict=False)
    pairs = [(first, second) for first, second in neighbours if second["input"] in single_swaps(first["input"], True)]
    if not pairs:
        return
    add_accuracy(measures, split, pairs)
    for first, second in pairs:
        is_consistent = agree(first["prediction"], second["prediction"])
        measures.share((split, CONSISTENCY, ""), is_consistent, 1)
        if not (first["correct"] and second["correct"]):
            measures.share((split, CONSISTENT_WHEN_WRONG, ""), is_consistent, 1)


# Localism: the direct answer to an expression, against the model's own answers substituted from the leaves up.


UNROLLED = "unrolled"  # the column of predictions.jsonl
DIRECT_ACCURACY = "direct accuracy"
BROKEN_OFF = "broken off"
OUT_OF_RANGE = "steps out of range"
_WHOLE_NUMBER = re.compile("-?[0-9]+")
_INNERMOST = re.compile(r"\((-?[0-9]+) [^\s()]+ (-?[0-9]+)\)")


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


def measure_localism(split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
    """Measure the rows that `add_unrolled_answers` worked out. `data` is the study's `data:` section."""
    if UNROLLED not in rows[0]:
        return
    tested = [row for row in rows if row[UNROLLED]]
    measures.share((split, COVERED, ""), len(tested), len(rows))
    add_accuracy(measures, split, [[{**row, "correct": row[UNROLLED]["correct"]}] for row in tested])
    ranges = _trained_ranges(data)
    for row in tested:
        unrolled = row[UNROLLED]
        is_consistent = agree(row["prediction"], unrolled["answer"])
        measures.share((split, CONSISTENCY, ""), is_consistent, 1)
        if not (row["correct"] and unrolled["correct"]):
            measures.share((split, CONSISTENT_WHEN_WRONG, ""), is_consistent, 1)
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


# How a model answers the exceptions in its training rows, after each epoch.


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
