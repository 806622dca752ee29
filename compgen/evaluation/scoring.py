"""The one way to score. A source replies to problems, and a judge turns each reply into a row of predictions.

A trained model, a file, a server and a plain function are all sources. Nothing here imports torch.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

from compgen.data import extraction
from compgen.data.extraction import AUTO, FORMAT, NUMBER_RULES, Found
from compgen.data.replies import CUT_OFF, UNREADABLE, Reply
from compgen.metrics.diagnostic import Diagnostic, Row, annotate_rows, overrides
from compgen.metrics.scorers import Scorer
from compgen.metrics.slices import with_size_facts
from generator.arithmetic import read_number
from generator.common.errors import InputError, excerpt
from generator.formats import Format
from generator.formats.base import DigitOrder
from generator.problem import Problem

_BY_FORMAT = "what the format read"
_BY_RULE = "what `extract` found"


@dataclass(frozen=True)
class Judge:
    """Reads and scores replies.

    Attributes:
        format: the one that the model was asked in.
        scorer: compares an answer with the true one.
        unit: the data's `tokens` setting, in which lengths are counted.
        constant: the answer of the majority baseline, if the training rows are known.
        rule: the model's `extract`. It is None for a model that was trained here, whose output is read exactly.
        extract_gold: whether the rule applies to the true answers too.
    """

    format: Format
    scorer: Scorer
    unit: str
    constant: str | None = None
    rule: str | None = None
    extract_gold: bool = False

    def read(self, problem: Problem, reply: Reply) -> Found | str:
        """Return the answer in a reply, or else why it has none."""
        if self.rule is None:
            answer = None if reply.unanswered else self.format.read_answer(reply.text)
            if answer is None:
                return reply.unanswered or UNREADABLE
            return Found(answer, _BY_FORMAT)
        if reply.unanswered not in (None, CUT_OFF):
            return str(reply.unanswered)
        text = extraction.without_reasoning(reply.text)
        if text is None:
            return CUT_OFF
        ended = self._up_to_end(problem, reply, text)
        if ended is None and reply.unanswered:
            return CUT_OFF
        text = (text if ended is None else ended).strip()
        gold = self.with_gold(problem).answer
        found = self._find(text, reply, gold) if text else None
        if found is None:
            return UNREADABLE
        if self.rule != FORMAT and extraction.is_same_number(found.answer, gold, "operator" in problem.facts):
            return Found(gold, found.how)
        if self.rule == AUTO and extraction.is_same_text(found.answer, gold):
            return Found(gold, found.how)
        return found

    def majority(self, problem: Problem, replies: Sequence[Reply]) -> Reply:
        """Return the first of several samples that gives their commonest answer, with all their tokens and votes."""
        if len(replies) == 1:
            return replies[0]
        readings = [self.read(problem, reply) for reply in replies]
        answers = [reading.answer if isinstance(reading, Found) else None for reading in readings]
        votes = Counter(answer for answer in answers if answer is not None)
        chosen = replies[answers.index(votes.most_common(1)[0][0]) if votes else 0]
        details = {**chosen.details, "votes": dict(votes)}
        for name in details.keys() & {"prompt_tokens", "completion_tokens"}:
            details[name] = sum(reply.details.get(name, 0) for reply in replies)
        return chosen._replace(details=details)

    def with_gold(self, problem: Problem) -> Problem:
        """Return the problem with the answer that predictions are compared with, which leaves out any working."""
        if self.rule in (None, FORMAT) or read_number(problem.answer) is not None:
            return problem
        if self.extract_gold and self.rule != AUTO:
            gold = extraction.extract_answer(str(self.rule), problem.answer)
            if gold is None:
                raise InputError(f"`extract` finds nothing in the true answer {excerpt(problem.answer)}; mend the rule")
            return replace(problem, answer=gold)
        found = extraction.final_answer(problem.answer, is_number=True)
        if found is None and "####" in problem.answer:
            found = extraction.final_answer(problem.answer, is_number=False)
        if found:
            return replace(problem, answer=found.answer)
        if re.fullmatch(r"-?\$?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?", problem.answer):
            return replace(problem, answer=str(extraction.as_number(problem.answer)))
        return problem

    def row(self, problem: Problem, reply: Reply, judged: bool = True) -> Row:
        """Return a row of predictions.jsonl, without its split. Unless `judged`, it is not marked correct."""
        gold = self.with_gold(problem)
        reading = self.read(problem, reply)
        answer, found_by = reading if isinstance(reading, Found) else (None, None)
        row: Row = {
            "input": problem.input,
            "target": gold.answer,
            "prediction": answer,
            "correct": judged and answer is not None and bool(self.scorer.is_correct(answer, gold)),
            "output": reply.text,
            "facts": with_size_facts(gold.input, gold.answer, gold.facts, self.unit),
            **reply.details,
        }
        if self.rule:
            row["found_by"] = found_by
            row["unanswered"] = reading if answer is None else None
        if judged and not row["correct"]:
            fault = self._fault(problem, reply)
            if fault:
                row["fault"] = fault
        if judged and self.constant is not None:
            row["constant_correct"] = bool(self.scorer.is_correct(self.constant, gold))
        return row

    def misreads_gold(self, problem: Problem) -> str | None:
        """Say how a rule of the user's would have even the true answer scored wrong, if it would."""
        if self.rule in (None, AUTO, FORMAT):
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

    def _up_to_end(self, problem: Problem, reply: Reply, text: str) -> str | None:
        """A language model may finish its answer and go on to invent further examples."""
        form = self.format
        if reply.continues_prompt and form.up_to_end(form.target(problem)) is None:
            ended = form.up_to_end(text.lstrip("\n") if self.rule == AUTO else text)
            if ended is not None:
                return ended
        return None if self.rule == FORMAT else extraction.before_next_question(text, problem.input)

    def _find(self, text: str, reply: Reply, gold: str) -> Found | None:
        form = self.format
        if self.rule not in (AUTO, FORMAT):
            answer = extraction.extract_answer(str(self.rule), text)
            return Found(answer, _BY_RULE) if answer else None
        is_plain = reply.is_answer or type(form).read_answer is Format.read_answer
        is_number = read_number(gold) is not None or not gold  # a typed problem may have no known answer
        if self.rule == FORMAT or not is_plain:
            answer = text if is_plain else form.read_answer(text)
            if answer is not None:
                return Found(answer, _BY_FORMAT)
            # Where digits are reversed or binary, a number in a sentence could mean either.
            is_usual = form.has_scratchpad or form.digit_order == DigitOrder()
            return extraction.final_answer(text, is_number) if is_usual and self.rule == AUTO else None
        if text == gold or "\n" in gold:
            return Found(text, extraction.WHOLE)
        found = extraction.find_answer(text, is_number)
        first = extraction.leading_number(text) if reply.continues_prompt and is_number else None
        if first and found and found.how == extraction.LAST:
            return Found(first, "the number after the prompt")
        return found

    def _fault(self, problem: Problem, reply: Reply) -> str | None:
        if reply.fault:
            return reply.fault
        if reply.unanswered not in (None, CUT_OFF) or reply.is_answer or self.rule not in (None, AUTO, FORMAT):
            return None
        ended = self._up_to_end(problem, reply, reply.text) if self.rule else None
        return self.format.classify_error(problem, reply.text if ended is None else ended)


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

    def __init__(self, function: Callable[[list[str]], Iterable[Any]], judge: Judge) -> None:
        self.function = function
        self.judge = judge

    def replies(self, problems: Sequence[Problem], split: str | None = None) -> list[Reply]:
        inputs = [problem.input for problem in problems]
        returned = self.function(inputs)
        if returned is not inputs and inputs != [problem.input for problem in problems]:
            raise InputError("the function changed its list of inputs, so its answers may be out of order; copy it")
        if isinstance(returned, str | dict | set) or not isinstance(returned, Iterable):
            raise InputError(f"the function returned a {type(returned).__name__}; return a list of answers, in order")
        answers = list(returned)
        if len(answers) != len(problems):
            raise InputError(
                f"the function gave {len(answers):,} answers to {len(problems):,} inputs; "
                "give one for each, with None where there is none"
            )
        answers = [answer.item() if getattr(answer, "ndim", None) == 0 else answer for answer in answers]
        for answer in answers:
            if isinstance(answer, bool) or not isinstance(answer, str | Real | None):
                raise InputError(f"the function gave the answer {answer!r}; return text, numbers or None")
        return [Reply("" if answer is None else str(answer), is_answer=True) for answer in answers]
