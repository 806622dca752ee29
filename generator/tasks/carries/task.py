"""`task: carries`: sums and differences of one width, with a sub-task label for each answer digit."""

from collections.abc import Iterator
from random import Random
from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from generator.common.errors import InputError, SettingError, excerpt
from generator.common.seeding import derive_seed
from generator.common.settings import Natural, Settings
from generator.digits.columns import ColumnProblem, Naming, normalize_column_problem, try_column_problem
from generator.problem import TRAIN, Problem, Split, is_for_training, standard_order
from generator.tasks.base import TASKS, SplitName, unused_rules, with_shared_rules, without_shared_rules
from generator.tasks.carries.sampler import CarryBucket, CarryRules, draw_bucket, evaluation_buckets
from generator.tasks.sourced import OR_PATH, SourcedTask


@TASKS.register("carries")
class Carries(CarryRules, SourcedTask):
    shared_rules: ClassVar[type[Settings]] = CarryRules

    seed: Natural = Field(default=0, description="seed of the data alone")
    splits: Annotated[dict[SplitName, Annotated[list[CarryBucket], *OR_PATH]], Field(min_length=1)] = Field(
        description="buckets or a file for each split; train is learned, val picks the checkpoint"
    )
    evaluation: bool = Field(default=False, description="add a test split for each carry depth")
    naming: Naming = Field(default="card", description="the sub-task labels: card (the dataset card's) or later")
    either_order: bool = Field(default=True, description="keep b+a out of training too when a+b is held out")

    @model_validator(mode="before")
    @classmethod
    def _pass_rules_to_buckets(cls, values: Any) -> Any:
        return with_shared_rules(values, CarryRules)

    def resolved(self) -> dict[str, Any]:
        return without_shared_rules(super().resolved(), CarryRules)

    def unused_settings(self) -> dict[str, str]:
        return unused_rules(self, self._sources, CarryRules)

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "split_order": list(self._sources)}

    @classmethod
    def normalize_problem(cls, problem: Problem) -> Problem:
        return normalize_column_problem(problem, _facts)

    def make_splits(self) -> Iterator[Split]:
        read = {name: self.read_split(name, self._relabelled) for name in self.files}
        taken = {problem.input for split in read.values() for problem in split.problems}
        for name in self._sources:
            yield read.get(name) or Split(name, self._drawn(name, taken, self.seed))

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        self.require_drawn_training()
        return self._drawn(TRAIN, taken, derive_seed(seed, self.seed))

    @property
    def _sources(self) -> dict[str, Any]:
        """In the order of drawing. The splits by depth come last, so that asking for them changes no other."""
        names = sorted(standard_order(self.splits), key=lambda name: not is_for_training(name))
        by_depth = evaluation_buckets(self) if self.evaluation else {}
        own = {name: self.splits[name] for name in names}
        return own | {name: [bucket] for name, bucket in by_depth.items() if name not in own}

    def _drawn(self, name: str, taken: set[str], seed: int) -> Iterator[Problem]:
        if self.either_order:
            taken.update(["+".join(text.split("+")[::-1]) for text in taken])
        for index, bucket in enumerate(self._sources[name]):
            try:
                for question in draw_bucket(bucket, Random(derive_seed(seed, "carries", name, index)), taken):
                    labels = {"labels": question.labels(self.naming)}
                    yield Problem(str(question), question.answer, _facts(question), labels)
            except InputError as error:
                where = ("data", "splits", name, index) if name in self.splits else ("data", "evaluation")
                raise SettingError(where, f"{name}: {error}") from None

    def _relabelled(self, problem: Problem) -> Problem:
        if (question := try_column_problem(problem.input)) is None or not problem.answer.isdecimal():
            raise InputError(f"{excerpt(problem.input)} needs to be a sum or difference whose answer is a whole number")
        adopted = self.normalize_problem(problem)
        adopted.fields["labels"] = question.labels(self.naming)
        return adopted


def _facts(question: ColumnProblem) -> dict[str, Any]:
    return {"operator": question.operator, **question.depths()}
