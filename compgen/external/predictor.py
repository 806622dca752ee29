"""From an external model's replies to the rows of predictions.jsonl."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from compgen.external.base import ExternalModel, ReplySource
from compgen.external.extract import FIRST_NUMBER, NUMBER_RULES, extract_answer, is_same_number
from compgen.external.replies import UNREADABLE, Reply
from compgen.metrics.measures import Row
from compgen.store.run_spec import RunSpec
from generator.arithmetic import read_number
from generator.common.errors import InputError, excerpt
from generator.derived_facts import with_derived_facts
from generator.problem import Problem
from generator.readers.answers import AmbiguousNumber, plain_answer


def model_of(run: RunSpec) -> ExternalModel:
    """Return the settings of an external run's model."""
    assert isinstance(run.recipe.model, ExternalModel)
    return run.recipe.model


class Judge:
    """Reads and scores replies by a run's `extract`, format and scorer."""

    def __init__(self, run: RunSpec) -> None:
        self.model = model_of(run)
        self.format = run.recipe.format
        self.scorer = run.recipe.scorer

    def read(self, reply: Reply) -> str | None:
        """Return the answer in a reply, or None if it has none."""
        text = reply.text.strip()
        if reply.unanswered or not text:
            return None
        if self.model.rule:
            return extract_answer(self.model.rule, text)
        return text if reply.is_answer else self.format.read_answer(text)

    def with_gold(self, problem: Problem) -> Problem:
        """Return the problem with the answer that predictions are compared with."""
        if not (self.model.extract_gold and self.model.rule):
            return problem
        gold = extract_answer(self.model.rule, problem.answer)
        if gold is None:
            raise InputError(f"`extract` finds nothing in the true answer {excerpt(problem.answer)}; mend the rule")
        return replace(problem, answer=gold)

    def row(self, problem: Problem, reply: Reply) -> Row:
        """Return a row of predictions.jsonl, without its split."""
        judged = self.with_gold(problem)
        answer = self.read(reply)
        if answer is not None and self.model.rule in NUMBER_RULES and is_same_number(answer, judged.answer):
            answer = judged.answer
        row = {
            "input": problem.input,
            "target": judged.answer,
            "prediction": answer,
            "correct": answer is not None and bool(self.scorer.is_correct(answer, judged)),
            "output": reply.text,
            "facts": with_derived_facts(problem.input, problem.facts),
            "unanswered": reply.unanswered or (UNREADABLE if answer is None else None),
        }
        was_written_in_format = not (reply.unanswered or reply.is_answer or self.model.rule)
        if was_written_in_format and not row["correct"]:
            fault = self.format.classify_error(problem, reply.text)
            if fault:
                row["fault"] = fault
        return row

    def misreads_gold(self, problem: Problem) -> str | None:
        """Say how the rule would have even the true answer scored wrong, if it would."""
        if not self.model.rule:
            return None
        row = self.row(problem, Reply(problem.answer))
        # A regular expression may look for words that stand around an answer.
        if row["correct"] or (row["prediction"] is None and self.model.rule not in NUMBER_RULES):
            return None
        return (
            f"even the true answer {excerpt(problem.answer)} would be scored wrong, as `extract` reads "
            f"{row['prediction']!r} from it. Mend the rule or, if the true answers hold working, "
            "set `extract_gold: true` (--extract-gold)"
        )

    def count_overlooked(self, rows: Sequence[Row]) -> int:
        """Count the wrong outputs whose first number is the right one, as in "It is 1,200" for 1200."""
        if self.model.rule:
            return 0
        outputs = [(row["output"], row["target"]) for row in rows if not row["correct"]]
        return sum(is_same_number(extract_answer(FIRST_NUMBER, text) or "", gold) for text, gold in outputs)


def count_reformatted(rows: Sequence[Row]) -> int:
    """Count the wrong answers that are the right number as a spreadsheet may show it, such as 1.2E+03 or (7)."""
    count = 0
    for row in rows:
        if row["prediction"] and not row["correct"] and (true := read_number(row["target"])) is not None:
            with suppress(AmbiguousNumber):
                count += plain_answer(row["prediction"], true) == row["target"]
    return count


class ExternalPredictor:
    """What a diagnostic's `annotate` gets for an external model. It has no `model`."""

    def __init__(self, run: RunSpec, source: ReplySource, on_progress: Callable[[int, int], None]) -> None:
        self.run = run
        self.judge = Judge(run)
        self._source = source
        self._on_progress = on_progress

    def score(self, problems: Sequence[Problem], judged: bool = True) -> list[Row]:
        """Ask the model new problems, and return a row for each. Unless `judged`, none is marked correct."""
        rows = self.score_split(problems, None)
        return rows if judged else [row | {"correct": False} for row in rows]

    def score_split(self, problems: Sequence[Problem], split: str | None) -> list[Row]:
        """Return a row for each of the problems of a split."""
        replies = self._source.replies(problems, split, self._on_progress)
        return [self.judge.row(problem, reply) for problem, reply in zip(problems, replies, strict=True)]
