"""What a file and a server share as sources of replies, and the planning of their runs."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from compgen.config.arms import Arm
from compgen.data.vocabulary import Vocabulary
from compgen.evaluation.replies import (
    FIRST_NUMBER,
    FORMAT,
    LAST_NUMBER,
    NUMBER_RULES,
    Rule,
    extract_answer,
    is_same_number,
)
from compgen.evaluation.scoring import Judge, Source
from compgen.metrics.diagnostic import Diagnostic, Row
from compgen.models.architecture import Architecture
from compgen.recipe import Recipe
from compgen.store.record import RunSpec
from compgen.store.training_rows import preamble
from generator.arithmetic import read_number
from generator.common.errors import InputError, SettingError, suggest
from generator.formats import Format
from generator.problem import TRAIN, Problem, commonest_answer
from generator.readers.answers import AmbiguousNumber, plain_answer
from generator.splits import SplitSet


@dataclass(frozen=True)
class PlainText(Vocabulary):
    """Stands in for a tokenizer that we cannot see."""

    is_fixed: ClassVar[bool] = True

    target_separator: str

    def solved(self, prompt: str, target: str) -> str:
        return f"{prompt}{self.target_separator}{target}\n"


class ReplySource(Source):
    """One run of an external model, ready to give replies.

    Attributes:
        splits: the names of the splits that it is scored on.
        cautions: what a reader of its scores must know, as phrases.
        on_progress: a slow source calls it with the requests that are done, and their total.
    """

    takes_new_problems: ClassVar[bool] = False

    splits: list[str]

    def __init__(self, model: "ExternalModel", run: RunSpec, data: SplitSet) -> None:
        recipe = run.recipe
        self.run = run
        self.data = data
        self.judge = Judge(recipe.format, recipe.scorer, data.tokens, None, model.rule, model.extract_gold, True)
        self.cautions: list[str] = []
        self.on_progress: Callable[[int, int], None] = lambda done, total: None
        self._unanswered: dict[str, dict[str, int]] = {}

    @abstractmethod
    def describe(self) -> str:
        """Say where the replies came from, in words that complete "For this model, ..."."""

    def requests_left(self) -> int:
        """Return how many requests a server has yet to answer."""
        return 0

    def begin(self, data: SplitSet) -> dict[str, list[Problem]]:
        """Find the constant baseline, and return the problems of each split that is scored.

        `data` is where the splits now lie, which at planning may have been a staging folder.
        """
        self.data = data
        if TRAIN in self.data.hashes:
            constant = commonest_answer(map(self.judge.with_gold, self.data.problems(TRAIN)))
            self.judge = replace(self.judge, constant=constant)
        return {name: list(self.data.problems(name)) for name in self.splits}

    def score_split(
        self, name: str, problems: Sequence[Problem], diagnostics: Sequence[Diagnostic] = (), held_out: bool = True
    ) -> list[Row]:
        rows = super().score_split(name, problems, diagnostics, held_out)
        self._note_doubts(name, problems, rows)
        return rows

    def facts(self) -> dict[str, Any]:
        """Return what run.json says of the replies, once every split is scored."""
        description = f"{self.describe()}; {self._describe_scoring()}"
        return {"description": description, "unanswered": self._unanswered, "cautions": self.cautions}

    def _note_doubts(self, name: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        counts = Counter(row["unanswered"] for row in rows if row["unanswered"])
        self._unanswered[name] = dict(counts)
        if counts:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
            self.cautions.append(f"of the {len(rows):,} rows of {name}, those with no answer count as wrong: {kinds}")
        overlooked = 0 if self.judge.rule else _count_overlooked(rows)
        reformatted = _count_reformatted(rows)
        if reformatted > overlooked:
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
        if self.judge.rule not in NUMBER_RULES:
            reason = next(filter(None, map(self.judge.misreads_gold, problems)), None)
            if reason:
                self.cautions.append(f"on {name}, {reason}")

    def _describe_scoring(self) -> str:
        judge = self.judge
        sentence = ""
        if judge.rule:
            rules = {FIRST_NUMBER: "the first number", LAST_NUMBER: "the last number"}
            found = rules.get(judge.rule, f"the first match of {judge.rule}")
            gold = ", and likewise in each true answer" if judge.extract_gold else ""
            sentence = f"the answer was {found} in each output{gold}; "
        scorer = self.judge.scorer
        settings = ", ".join(f"{key} {value}" for key, value in scorer.model_dump(mode="json").items())
        sentence += f"the scorer was {scorer.part_name}" + (f" ({settings})" if settings else "")
        return f"{sentence}, and rows with no answer counted as wrong"


def _count_overlooked(rows: Sequence[Row]) -> int:
    """Count the wrong outputs whose first number is the right one, as in "It is 1,200" for 1200."""
    wrong = [row for row in rows if not row["correct"]]
    return sum(is_same_number(extract_answer(FIRST_NUMBER, row["output"]) or "", row["target"]) for row in wrong)


def _count_reformatted(rows: Sequence[Row]) -> int:
    """Count the wrong answers that are the right number as a spreadsheet may show it, such as 1.2E+03 or (7)."""
    count = 0
    for row in rows:
        if row["prediction"] and not row["correct"] and (true := read_number(row["target"])) is not None:
            with suppress(AmbiguousNumber):
                count += plain_answer(row["prediction"], true) == row["target"]
    return count


class ExternalModel(Architecture):
    """The settings of a model that compgen scores but does not train. Subclass it and provide `open`."""

    is_external: ClassVar[bool] = True
    fixed_sections: ClassVar[dict[str, Any]] = {"train": {"epochs": 0}}

    extract: Rule | None = Field(
        default=None, description="how to find the answer in an output: first-number, last-number or a regex"
    )
    extract_gold: bool = Field(default=False, description="apply `extract` to the true answers too, as GSM8K needs")
    splits: list[str] | None = Field(default=None, min_length=1, description="score only these splits")

    @model_validator(mode="after")
    def _check_gold(self) -> Self:
        if self.extract_gold and not self.rule:
            raise ValueError("extract_gold applies a rule to the true answers; give one as `extract`")
        return self

    @property
    def rule(self) -> str | None:
        """The rule that finds answers, or None if the format reads them."""
        return None if self.extract == FORMAT else self.extract

    def own_vocabulary(self, target_separator: str) -> Vocabulary:
        return PlainText("text", (), target_separator)

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if form.has_own_examples:
            raise InputError(f"the format {form.part_name!r} needs a model trained here; give this one `format: plain`")

    def for_run(self, index: int) -> Self:
        """Return the settings of the run of the model's `index`-th seed."""
        return self

    def chosen_splits(self, splits: SplitSet, default: Sequence[str]) -> list[str]:
        """Return the splits that the setting `splits` names, in the data's order, or else `default`."""
        for name in self.splits or ():
            if name not in splits.hashes:
                raise InputError(f"there is no split {name!r}. {suggest(name, splits.hashes)}")
        return [name for name in splits.hashes if name in (self.splits or default)]

    @abstractmethod
    def open(self, run: "RunSpec", splits: SplitSet, study_folder: Path) -> ReplySource:
        """Return the run's replies, or raise InputError. It must send no request and write no file."""


def external_runs(arm: Arm, splits: SplitSet, study_folder: Path) -> tuple[list[RunSpec], list[ReplySource]]:
    """Return a run for each of the arm's seeds and its source of replies, having checked every row to be scored."""
    model = arm.recipe.model
    assert isinstance(model, ExternalModel)
    try:
        runs = [
            external_run(arm.model, replace(arm.recipe, model=model.for_run(index)), seed, splits)
            for index, seed in enumerate(arm.seeds)
        ]
        sources = [model.for_run(index).open(run, splits, study_folder) for index, run in enumerate(runs)]
        scored, *others = (source.splits for source in sources)
        for run, other in zip(runs[1:], others, strict=True):
            if other != scored:
                raise InputError(
                    f"the file of seed {runs[0].seed} answers {', '.join(scored)}, but that of seed {run.seed} answers "
                    f"{', '.join(other)}. `files` has one entry for each seed; put one seed's splits in a folder"
                )
        for name in scored:
            _check_rows(sources[0].judge, splits, name)
    except InputError as error:
        raise SettingError(("models", arm.model), str(error)) from None
    return runs, sources


def external_run(name: str, recipe: Recipe, seed: int, splits: SplitSet) -> RunSpec:
    """Return one run, with the few-shot examples that its seed draws."""
    vocabulary = recipe.model.own_vocabulary(recipe.format.target_separator)
    assert vocabulary is not None
    return RunSpec(
        name, seed, recipe, vocabulary, 0, splits.hashes, preamble=preamble(recipe, vocabulary, splits, seed)
    )


def _check_rows(judge: Judge, splits: SplitSet, name: str) -> None:
    for row, problem in enumerate(splits.problems(name), 1):
        try:
            judge.format.text(problem)
            judge.with_gold(problem)
            if judge.rule in NUMBER_RULES and (reason := judge.misreads_gold(problem)):
                raise InputError(reason)
        except InputError as error:
            raise InputError(f"split {name}, row {row}: {error}") from None
