"""`task: mcd`: generated expressions, split so that train and test share their atoms but not their compounds."""

from collections.abc import Iterator
from random import Random
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from generator.arithmetic import parse_problem
from generator.common import limits
from generator.common.errors import SettingError
from generator.common.seeding import derive_seed, shuffled
from generator.common.settings import Natural, Settings
from generator.divergence import Parts, divergences
from generator.expressions.rules import Bucket, Rules
from generator.problem import TEST, TRAIN, VALIDATION, Problem, Split
from generator.tasks.base import TASKS, Task, with_shared_rules, without_shared_rules
from generator.tasks.expressions import Expressions

_DEFAULT_POOL = [{"ops": 4, "count": 20_000}]
_TOLERANCE = 0.02  # a divergence this near its target has reached it

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[int, Field(ge=1, le=limits.MCD_POOL)]


@TASKS.register("mcd")
class MaximumCompoundDivergence(Rules, Task):
    """Keysers et al.'s split. `val` is drawn at random from the training side, so it says nothing about `test`."""

    shared_rules: ClassVar[type[Settings]] = Rules

    seed: Natural = Field(default=0, description="seed of the pool and of the split")
    pool: Annotated[list[Bucket], Field(min_length=1)] = Field(
        description="buckets of expressions to choose from; about twice the rows that are chosen"
    )
    train: Size = Field(default=8000, description="rows to choose for train")
    val: Size = Field(default=1000, description="rows to choose for val")
    test: Size = Field(default=1000, description="rows to choose for test")
    divergence: Share = Field(default=1.0, description="the compound divergence to aim for; 1 is as high as possible")
    atom_divergence: Share = Field(default=0.02, description="the atom divergence to stay below")
    commuted_overlap: bool = Field(
        default=False, description="true lets a held-out row be a training row with sides of + or * swapped"
    )

    @model_validator(mode="before")
    @classmethod
    def _pass_rules_to_buckets(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        pool = {"pool": values.get("pool", _DEFAULT_POOL)}
        return {**values, **with_shared_rules({**values, "splits": pool}, Rules)["splits"]}

    @model_validator(mode="after")
    def _check_pool(self) -> Self:
        rows = sum(bucket.count for bucket in self.pool)
        if rows < (chosen := self.train + self.val + self.test):
            raise ValueError(f"train, val and test need {chosen:,} rows, but the pool has {rows:,}; enlarge it")
        if (operators := sum(bucket.count * bucket.ops for bucket in self.pool)) > limits.MCD_POOL:
            raise ValueError(f"the pool has {operators:,} operators, past the limit of {limits.MCD_POOL:,}; shrink it")
        if min(bucket.ops for bucket in self.pool) < 2:
            raise ValueError("a compound needs two operators; give every bucket of the pool `ops` of 2 or more")
        return self

    def resolved(self) -> dict[str, Any]:
        values = super().resolved()
        return {**values, **without_shared_rules({**values, "splits": {"pool": values["pool"]}}, Rules)["splits"]}

    def identity(self) -> dict[str, Any]:
        return super().identity() | self.operator_code(self.pool)

    def decides_overlap(self, split: str) -> bool:
        return True

    def make_splits(self) -> Iterator[Split]:
        from generator.tasks.mcd_splitter import split_by_divergence  # numpy is slow to import

        pool, warnings = self._draw_pool()
        parts = [Parts.of(parse_problem(problem)) for problem in pool]
        rng = Random(derive_seed(self.seed, "mcd"))
        sizes = (self.train + self.val, self.test)
        training_side, test = split_by_divergence(parts, sizes, self.divergence, self.atom_divergence, rng)
        training_side = shuffled(training_side, rng)
        train = training_side[: self.train]
        reached = divergences([parts[row] for row in train], [parts[row] for row in test])
        assert reached is not None
        yield Split(TRAIN, [pool[row] for row in train], {"warnings": warnings})
        yield Split(VALIDATION, [pool[row] for row in training_side[self.train :]])
        rounded = {name: round(value, 6) for name, value in reached.items()}
        yield Split(TEST, [pool[row] for row in test], {"divergence": rounded, "warnings": self._misses(reached)})

    def _draw_pool(self) -> tuple[list[Problem], list[str]]:
        source = Expressions(seed=self.seed, splits={"pool": self.pool}, commuted_overlap=self.commuted_overlap)
        split = source.draw_pool("pool")
        try:
            return list(split.problems), split.notes.get("warnings", [])
        except SettingError as error:
            raise SettingError(("data", "pool", error.path[-1]), error.reason) from None

    def _misses(self, reached: dict[str, float]) -> list[str]:
        misses = []
        if self.divergence < 1 and abs(reached["compounds"] - self.divergence) > _TOLERANCE:
            misses.append(f"the compound divergence is {reached['compounds']:.3f}, not {self.divergence:g}")
        if round(reached["atoms"], 3) > self.atom_divergence:
            misses.append(f"the atom divergence is {reached['atoms']:.3f}, above {self.atom_divergence:g}")
        return [f"{miss}; a larger pool may help" for miss in misses]
