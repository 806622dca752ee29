"""The one way to score. A source replies to problems, and a judge turns each reply into a row of predictions.

A trained model, a file, a server and a plain function are all sources. Nothing here imports torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import ClassVar

from compgen.evaluation.replies import CUT_OFF, NUMBER_RULES, UNREADABLE, Reply, extract_answer, is_same_number
from compgen.metrics.diagnostic import Diagnostic, Row, annotate_rows, overrides
from compgen.metrics.scorers import Scorer
from compgen.metrics.slices import with_size_facts
from generator.common.errors import InputError, excerpt
from generator.formats import Format
from generator.problem import Problem


@dataclass(frozen=True)
class Judge:
    """Reads and scores replies.

    Attributes:
        format: reads the answer from a reply, unless there is a `rule`.
        scorer: compares that answer with the true one.
        unit: the data's `tokens` setting, in which lengths are counted.
        constant: the answer of the constant baseline, if the training rows are known.
        rule: an `extract` rule, which finds the answer in free text.
        extract_gold: whether the rule applies to the true answers too.
        is_external: whether the replies were made elsewhere. Space around them is then ignored, and a row
            says why it has no answer.
    """

    format: Format
    scorer: Scorer
    unit: str
    constant: str | None = None
    rule: str | None = None
    extract_gold: bool = False
    is_external: bool = False

    def read(self, reply: Reply) -> str | None:
        """Return the answer in a reply, or None if it has none."""
        text = reply.text.strip() if self.is_external else reply.text
        if reply.unanswered or (self.is_external and not text):
            return None
        if self.rule:
            return extract_answer(self.rule, text)
        return text if reply.is_answer else self.format.read_answer(text)

    def with_gold(self, problem: Problem) -> Problem:
        """Return the problem with the answer that predictions are compared with."""
        if not (self.extract_gold and self.rule):
            return problem
        gold = extract_answer(self.rule, problem.answer)
        if gold is None:
            raise InputError(f"`extract` finds nothing in the true answer {excerpt(problem.answer)}; mend the rule")
        return replace(problem, answer=gold)

    def row(self, problem: Problem, reply: Reply, judged: bool = True) -> Row:
        """Return a row of predictions.jsonl, without its split. Unless `judged`, it is not marked correct."""
        gold = self.with_gold(problem)
        answer = self.read(reply)
        if answer is not None and self.rule in NUMBER_RULES and is_same_number(answer, gold.answer):
            answer = gold.answer
        row: Row = {
            "input": problem.input,
            "target": gold.answer,
            "prediction": answer,
            "correct": judged and answer is not None and bool(self.scorer.is_correct(answer, gold)),
            "output": reply.text,
            "facts": with_size_facts(gold.input, gold.answer, gold.facts, self.unit),
        }
        if self.is_external:
            row["unanswered"] = reply.unanswered or (UNREADABLE if answer is None else None)
        if judged and not row["correct"]:
            fault = self._fault(problem, reply)
            if fault:
                row["fault"] = fault
        if judged and self.constant is not None:
            row["constant_correct"] = bool(self.scorer.is_correct(self.constant, gold))
        return row

    def misreads_gold(self, problem: Problem) -> str | None:
        """Say how the rule would have even the true answer scored wrong, if it would."""
        if not self.rule:
            return None
        row = self.row(problem, Reply(problem.answer))
        # A regular expression may look for words that stand around an answer.
        if row["correct"] or (row["prediction"] is None and self.rule not in NUMBER_RULES):
            return None
        return (
            f"even the true answer {excerpt(problem.answer)} would be scored wrong, as `extract` reads "
            f"{row['prediction']!r} from it. Mend the rule or, if the true answers hold working, "
            "set `extract_gold: true` (--extract-gold)"
        )

    def _fault(self, problem: Problem, reply: Reply) -> str | None:
        if reply.fault:
            return reply.fault
        is_in_format = reply.unanswered in (None, CUT_OFF) and not (reply.is_answer or self.rule)
        return self.format.classify_error(problem, reply.text) if is_in_format else None


class Source(ABC):
    """Whatever replies to problems. A diagnostic's `annotate` gets it as `predictor`."""

    has_weights: ClassVar[bool] = False
    takes_new_problems: ClassVar[bool] = True  # whether it can answer problems that are in no split

    judge: Judge

    @abstractmethod
    def replies(self, problems: Sequence[Problem], split: str | None = None) -> list[Reply]:
        """Return a reply to each problem. They are all the rows of `split`, or new problems if that is None."""

    def add_confidence(self, problems: Sequence[Problem], rows: Sequence[Row]) -> None:  # noqa: B027
        """Add to each row the probability of its output, if the source knows it."""

    def rows(self, problems: Sequence[Problem], replies: Sequence[Reply], judged: bool = True) -> list[Row]:
        """Return the judge's row for each problem and its reply."""
        return [self.judge.row(problem, reply, judged) for problem, reply in zip(problems, replies, strict=True)]

    def score(self, problems: Sequence[Problem], judged: bool = True) -> list[Row]:
        """Ask new problems, and return a row for each. Unless `judged`, none is marked correct."""
        return self.rows(problems, self.replies(problems), judged)

    def score_split(
        self, name: str, problems: Sequence[Problem], diagnostics: Sequence[Diagnostic] = (), held_out: bool = True
    ) -> list[Row]:
        """Return a split's rows of predictions.jsonl. Those that are `held_out` get the diagnostics' columns."""
        rows = [{"split": name, **row} for row in self.rows(problems, self.replies(problems, name))]
        if held_out:
            self.add_confidence(problems, rows)
            for diagnostic in filter(self.supports, diagnostics):
                annotate_rows(diagnostic, self, name, problems, rows)
        return rows

    def supports(self, diagnostic: Diagnostic) -> bool:
        """Whether the diagnostic can add its columns, if it has any, to this source's rows."""
        if self.has_weights or not overrides(diagnostic, "annotate"):
            return True
        return self.takes_new_problems and not diagnostic.needs_weights


class FunctionSource(Source):
    """A plain function from a list of inputs to their answers."""

    def __init__(self, function: Callable[[list[str]], Iterable[str | int | None]], judge: Judge) -> None:
        self.function = function
        self.judge = judge

    def replies(self, problems: Sequence[Problem], split: str | None = None) -> list[Reply]:
        returned = self.function([problem.input for problem in problems])
        if isinstance(returned, str | dict | set) or not isinstance(returned, Iterable):
            raise InputError(f"the function returned a {type(returned).__name__}; return a list of answers, in order")
        answers = list(returned)
        if len(answers) != len(problems):
            raise InputError(
                f"the function gave {len(answers):,} answers to {len(problems):,} inputs; "
                "give one for each, with None where there is none"
            )
        for answer in answers:
            # A float's spelling is Python's and not the model's: 12.0 would be scored wrong for 12.
            if isinstance(answer, bool) or not isinstance(answer, str | Integral | None):
                raise InputError(f"the function gave the answer {answer!r}; return text, whole numbers or None")
        return [Reply("" if answer is None else str(answer), is_answer=True) for answer in answers]
