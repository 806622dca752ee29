"""Score one run of an external model, and say in run.json what the report must tell of it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from compgen.external.base import ReplySource
from compgen.external.extract import FIRST_NUMBER, LAST_NUMBER, NUMBER_RULES
from compgen.external.predictor import ExternalPredictor, count_reformatted
from compgen.metrics.diagnostic import Diagnostic, annotate_rows, annotators, overrides
from compgen.metrics.measures import Row
from compgen.store.run_spec import RunSpec
from generator.problem import TRAIN, Problem, is_for_training
from generator.splits import SplitSet


class ExternalEvaluator:
    """Call `rows` for each of `split_names`, and then `facts`."""

    def __init__(
        self,
        run: RunSpec,
        splits: SplitSet,
        source: ReplySource,
        diagnostics: Sequence[Diagnostic],
        on_progress: Callable[[int, int], None],
    ) -> None:
        self.splits = splits
        self.source = source
        self.split_names = self.source.splits
        self.predictor = ExternalPredictor(run, self.source, on_progress)
        self.judge = self.predictor.judge
        self.diagnostics = [each for each in diagnostics if overrides(each, "annotate")]
        self.usable = [each for each in self.diagnostics if self.source.takes_new_problems and not each.needs_weights]
        self.constant = self._commonest_training_answer()
        self.unanswered: dict[str, dict[str, int]] = {}
        self.cautions = list(self.source.cautions)

    def rows(self, name: str) -> list[Row]:
        """Return the rows of predictions.jsonl for one split."""
        problems = list(self.splits.problems(name))
        rows = [{"split": name, **row} for row in self.predictor.score_split(problems, name)]
        if self.constant is not None:
            for row, problem in zip(rows, problems, strict=True):
                row["constant_correct"] = bool(
                    self.judge.scorer.is_correct(self.constant, self.judge.with_gold(problem))
                )
        if not is_for_training(name):
            for diagnostic in self.usable:
                annotate_rows(diagnostic, self.predictor, name, problems, rows)
        self._note_doubts(name, problems, rows)
        return rows

    def facts(self) -> dict[str, Any]:
        """Return the further keys of run.json."""
        return {
            "description": f"{self.source.describe()}; {self._describe_scoring()}",
            "unanswered": self.unanswered,
            "cautions": self.cautions,
            "constant_answer": self.constant,
            "task": self.splits.manifest["data"]["task"],
            "annotated_by": annotators(self.diagnostics),
            "not_annotated": [each.part_name for each in self.diagnostics if each not in self.usable],
        }

    def _commonest_training_answer(self) -> str | None:
        if TRAIN not in self.splits.hashes:
            return None
        answers = Counter(self.judge.with_gold(problem).answer for problem in self.splits.problems(TRAIN))
        return answers.most_common(1)[0][0]

    def _note_doubts(self, name: str, problems: list[Problem], rows: list[Row]) -> None:
        counts = Counter(row["unanswered"] for row in rows if row["unanswered"])
        self.unanswered[name] = dict(counts)
        if counts:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
            self.cautions.append(f"of the {len(rows):,} rows of {name}, those with no answer count as wrong: {kinds}")
        overlooked = self.judge.count_overlooked(rows)
        if (reformatted := count_reformatted(rows)) > overlooked:
            self.cautions.append(
                f"{reformatted:,} of the wrong answers on {name} are the right number in another spelling; "
                "if a spreadsheet did that, save the predictions as text"
            )
        if overlooked:
            self.cautions.append(
                f"in {overlooked:,} of the wrong outputs on {name}, the first number is the right one; "
                f"`extract: {FIRST_NUMBER}` would count them"
            )
        # Planning has refused a number rule that does this.
        if self.judge.model.rule not in NUMBER_RULES:
            reason = next(filter(None, map(self.judge.misreads_gold, problems)), None)
            if reason:
                self.cautions.append(f"on {name}, {reason}")

    def _describe_scoring(self) -> str:
        model = self.judge.model
        sentence = ""
        if model.rule:
            rules = {FIRST_NUMBER: "the first number", LAST_NUMBER: "the last number"}
            found = rules.get(model.rule, f"the first match of {model.rule}")
            gold = ", and likewise in each true answer" if model.extract_gold else ""
            sentence = f"the answer was {found} in each output{gold}; "
        scorer = self.judge.scorer
        settings = ", ".join(f"{key} {value}" for key, value in scorer.model_dump(mode="json").items())
        sentence += f"the scorer was {scorer.part_name}" + (f" ({settings})" if settings else "")
        return f"{sentence}, and rows with no answer counted as wrong"
