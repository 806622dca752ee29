"""`task: expressions`: fresh expression trees, in buckets of chosen size, depth and shape."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from generator.common.errors import InputError, SettingError, suggest
from generator.common.seeding import derive_seed, stable_hash
from generator.common.settings import Natural
from generator.expressions.rules import Bucket, Rules
from generator.expressions.sampler import BucketSampler
from generator.expressions.swaps import up_to_swaps
from generator.problem import TRAIN, Problem, Split, is_for_training, standard_order
from generator.published.release import FILES
from generator.tasks.base import TASKS, SplitName, Task, unused_rules, with_shared_rules, without_shared_rules
from generator.tasks.published import published_split

_BORROWABLE = {f"{file.study}/{file.split}": file for file in FILES if file.split != TRAIN}


@TASKS.register("expressions")
class Expressions(Rules, Task):
    seed: Natural = Field(default=0, description="seed of the data alone")
    splits: Annotated[dict[SplitName, Annotated[list[Bucket], Field(min_length=1)]], Field(min_length=1)] = Field(
        description="train is learned, val picks the checkpoint, the rest are only scored"
    )
    published: list[str] = Field(
        default_factory=list, description="published splits to score too, as in [study1/ood_ops7]"
    )
    commuted_overlap: bool = Field(
        default=True, description="false keeps out of other splits the training rows with sides of + or * swapped"
    )

    @model_validator(mode="before")
    @classmethod
    def _pass_rules_to_buckets(cls, values: Any) -> Any:
        return with_shared_rules(values, Rules)

    @model_validator(mode="after")
    def _check_published(self) -> Self:
        names = list(self.splits)
        for name in self.published:
            if name not in _BORROWABLE:
                raise ValueError(f"{name!r} is not a published split that can be scored. {suggest(name, _BORROWABLE)}")
            if (split := _BORROWABLE[name].split) in names:
                raise ValueError(f"the published {name} would be a second split named {split!r}; drop one of them")
            names.append(split)
        return self

    def resolved(self) -> dict[str, Any]:
        return without_shared_rules(super().resolved(), Rules)

    def unused_settings(self) -> dict[str, str]:
        return unused_rules(self, self.splits, Rules)

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "split_order": standard_order(self.splits)}

    def make_splits(self) -> Iterator[Split]:
        return self.splits_beside(set())

    def splits_beside(self, inputs: set[str]) -> Iterator[Split]:
        """As `make_splits`, but no row that is drawn is among `inputs`."""
        borrowed = [published_split(_BORROWABLE[name]) for name in self.published]
        seen = inputs | {problem.input for split in borrowed for problem in split.problems}
        taken: Counter[str] = Counter()
        # The rows so far, up to swaps, by whether they are for training.
        commuted: dict[bool, set[str]] = {True: set(), False: self._up_to_swaps(seen)}
        # Earlier splits win a contested row, so a split added later disturbs none of them.
        for name in standard_order(self.splits):
            notes: dict[str, Any] = {"buckets": []}
            yield Split(name, self._problems(name, seen, commuted, taken, notes), notes)
        yield from borrowed

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        avoided = self._up_to_swaps(taken)
        for index, bucket in enumerate(self.splits[TRAIN]):
            sampler = BucketSampler(bucket, Random(derive_seed(seed, self.seed, index)), taken, avoided)
            sampler.require_rows(0)
            yield from sampler.problems()

    def _up_to_swaps(self, inputs: set[str]) -> set[str]:
        return set() if self.commuted_overlap else set(map(up_to_swaps, inputs))

    def _problems(
        self, name: str, seen: set[str], commuted: dict[bool, set[str]], taken: Counter[str], notes: dict[str, Any]
    ) -> Iterator[Problem]:
        is_trained = is_for_training(name)
        for index, bucket in enumerate(self.splits[name]):
            population = stable_hash(bucket.population())
            rng = Random(derive_seed(self.seed, "bucket", name, index))
            sampler = BucketSampler(bucket, rng, seen, commuted[not is_trained])
            try:
                sampler.require_rows(taken[population])
                for problem in sampler.problems():
                    if not self.commuted_overlap:
                        commuted[is_trained].add(up_to_swaps(problem.input))
                    yield problem
                if shortfall := sampler.mix_shortfall():
                    if bucket.mix:
                        raise InputError(shortfall)
                    notes.setdefault("warnings", []).append(f"bucket {index}: {shortfall}")
            except InputError as error:
                raise SettingError(("data", "splits", name, index), str(error)) from None
            taken[population] += bucket.count
            notes["buckets"].append(sampler.notes())
