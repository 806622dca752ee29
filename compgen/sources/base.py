"""What a file and a server share as sources of replies, and the planning of their runs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field

from compgen.config.arms import Arm
from compgen.data.extraction import AUTO, FIRST_NUMBER, FORMAT, LAST_NUMBER, NUMBER_RULES
from compgen.data.prompts import Prompter
from compgen.data.vocabulary import Vocabulary
from compgen.evaluation.scoring import Judge, Source
from compgen.models.architecture import ReadsReplies
from compgen.recipe import Recipe
from compgen.store.record import RunSpec
from compgen.store.training_rows import preamble
from generator.common.errors import InputError, SettingError, suggest
from generator.formats import Format
from generator.problem import TRAIN, Problem, commonest_answer
from generator.splits import SplitSet

_RULES_IN_WORDS = {
    AUTO: "the boxed or stated answer, or else the last number (for a text answer, the last line),",
    FIRST_NUMBER: "the first number",
    LAST_NUMBER: "the last number",
    FORMAT: "what the format read",
}


@dataclass(frozen=True)
class PlainText(Vocabulary):
    """Stands in for a tokenizer that we cannot see."""

    is_fixed: ClassVar[bool] = True

    @classmethod
    def of(cls, prompter: Prompter) -> Self:
        return cls("text", (), prompter=prompter)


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
        self.judge = Judge(recipe.format, recipe.scorer, data.tokens, None, model.rule, model.extract_gold)
        self.cautions: list[str] = []
        self.on_progress: Callable[[int, int], None] = lambda done, total: None

    @abstractmethod
    def describe(self) -> str:
        """Say where the replies came from, in words that complete "For this model, ..."."""

    def requests_left(self) -> int:
        """Return how many requests a server has yet to answer."""
        return 0

    def has_saved_failures(self) -> bool:
        """Whether the run's stored scores may count a server's failure as a wrong answer."""
        return False

    def rows_to_score(self, name: str) -> dict[int, Problem]:
        """Return the problems of a split that are scored, by their row numbers."""
        return dict(self.data.sample(name))

    def begin(self, data: SplitSet) -> dict[str, list[Problem]]:
        """Find the majority baseline, and return the problems of each split that is scored.

        `data` is where the splits now lie, which at planning may have been a staging folder.
        """
        self.data = data
        if TRAIN in self.data.hashes:
            constant = commonest_answer(map(self.judge.with_gold, self.data.problems(TRAIN)))
            self.judge = replace(self.judge, constant=constant)
        problems = {name: list(self.rows_to_score(name).values()) for name in self.splits}
        for name, rows in problems.items():
            reason = next(filter(None, map(self.judge.misreads_gold, rows)), None)
            if reason:
                self.cautions.append(f"on {name}, {reason}")
        return problems

    def facts(self) -> dict[str, Any]:
        """Return what run.json says of the replies, once every split is scored."""
        judge = self.judge
        found = _RULES_IN_WORDS.get(str(judge.rule), f"the first match of {judge.rule}")
        gold = ", and likewise in each true answer" if judge.extract_gold else ""
        settings = ", ".join(f"{key} {value}" for key, value in judge.scorer.model_dump(mode="json").items())
        scorer = judge.scorer.part_name + (f" ({settings})" if settings else "")
        description = f"{self.describe()}; the answer was {found} in each output{gold}, and the scorer was {scorer}"
        return {"description": description, "cautions": self.cautions}


class ExternalModel(ReadsReplies):
    """The settings of a model that compgen scores but does not train. Subclass it and provide `open`."""

    is_external: ClassVar[bool] = True
    fixed_sections: ClassVar[dict[str, Any]] = {"train": {"epochs": 0}}

    extract_gold: bool = Field(default=False, description="apply your `extract` rule to the true answers too")
    splits: list[str] | None = Field(default=None, min_length=1, description="score only these splits")

    def own_vocabulary(self, target_separator: str, is_prompted: bool = False) -> Vocabulary:
        return PlainText.of(Prompter(target_separator))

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
    vocabulary = recipe.own_vocabulary()
    assert vocabulary is not None
    return RunSpec(
        name, seed, recipe, vocabulary, 0, splits.hashes, preamble=preamble(recipe, vocabulary, splits, seed)
    )


def _check_rows(judge: Judge, splits: SplitSet, name: str) -> None:
    for row, problem in splits.sample(name):
        try:
            judge.format.text(problem)
            judge.with_gold(problem)
            if judge.rule in NUMBER_RULES and (reason := judge.misreads_gold(problem)):
                raise InputError(reason)
        except InputError as error:
            raise InputError(f"split {name}, row {row + 1}: {error}") from None
