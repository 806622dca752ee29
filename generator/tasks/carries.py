"""`task: carries`: sums and differences of one width, with a sub-task label for each answer digit."""

import re
from collections.abc import Iterator
from itertools import product
from random import Random
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from generator.common import limits
from generator.common.errors import InputError, SettingError, excerpt
from generator.common.seeding import derive_seed, randbelow
from generator.common.settings import Count, CountOrZero, Natural, Settings
from generator.digits.columns import (
    GENERATES,
    PROPAGATES,
    STOPS,
    ColumnProblem,
    Naming,
    column_kind,
    normalize_column_problem,
    try_column_problem,
)
from generator.digits.sampler import Digits
from generator.problem import TRAIN, Problem, Split, is_for_training, standard_order
from generator.tasks.base import (
    OR_PATH,
    TASKS,
    SourcedTask,
    SplitName,
    unused_rules,
    with_shared_rules,
    without_shared_rules,
)

# of an enriched row's columns; of enriched differences, with equal operands
_COLUMN_SHARE = 0.4
_EQUAL_SHARE = 0.01
_BUILT_FROM = {"+": 5, "-": 4}  # the cascade depth from which rejection is too slow
_MOST_MISSES = 50_000
_COLUMNS = {
    (operator, kind): [pair for pair in product(range(10), repeat=2) if column_kind(pair[0], operator, pair[1]) == kind]
    for operator, kind in product("+-", (STOPS, GENERATES, PROPAGATES))
}
_FAR_FROM_CARRYING = [pair for pair in _COLUMNS["+", STOPS] if sum(pair) <= 7]
_BY_DEPTH = re.compile(r"(add|sub)_([SCMB][0-9]+|random)")


class CarryRules(Settings):
    """Those that a task shares out to its buckets."""

    operation: Literal["add", "sub", "add_sub"] = Field(default="add", description="add, sub or add_sub")
    digits: Digits = Field(default=6, description="digits in each operand")
    enrichment: Annotated[float, Field(ge=0, le=1)] = Field(
        default=0.6, description="fraction of rows that are altered to have long carry chains"
    )


class CarryBucket(CarryRules):
    count: Annotated[Count, Field(le=limits.ROWS)] = Field(description="rows to draw")
    cascade_depth: CountOrZero | None = Field(
        default=None,
        description="longest run of a column that makes a carry and those that only pass it on; null is any",
    )
    chain_depth: Count | None = Field(
        default=None, description="longest run of columns that carry for any reason; null is any"
    )

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if self.cascade_depth is not None and self.chain_depth:
            raise ValueError("give cascade_depth or chain_depth, not both")
        deepest = self.digits - (self.operation != "add")  # the top column never borrows
        if (self.cascade_depth or self.chain_depth or 0) > deepest:
            raise ValueError(f"with {self.digits} digits, this operation reaches only depth {deepest}")
        return self


def evaluation_buckets(rules: CarryRules) -> dict[str, CarryBucket]:
    """The authors' splits by depth: 24 for both operations on six digits."""
    buckets = {}
    digits = rules.digits
    for operation, cascade, chain, shortest, deepest in (
        ("add", "S", "C", 1, digits),
        ("sub", "M", "B", 3, digits - 1),
    ):
        if operation in rules.operation:
            bucket = CarryBucket.from_values({"operation": operation, "digits": digits, "enrichment": 0, "count": 100})
            for depth in range(deepest + 1):
                changes = {"cascade_depth": depth, "enrichment": float(depth >= 2)}
                buckets[f"{operation}_{cascade}{depth}"] = bucket.model_copy(update=changes)
            for depth in range(shortest, deepest + 1):
                buckets[f"{operation}_{chain}{depth}"] = bucket.model_copy(update={"chain_depth": depth})
            buckets[f"{operation}_random"] = bucket.model_copy(update={"count": 200})
    return buckets


def draw_bucket(bucket: CarryBucket, rng: Random, taken: set[str]) -> Iterator[ColumnProblem]:
    """`taken` are the inputs that may not be drawn; it gains those that are."""
    for row in range(bucket.count):
        operator = {"add": "+", "sub": "-"}.get(bucket.operation) or "+-"[rng.getrandbits(1)]
        for _ in range(_MOST_MISSES):
            if (question := _candidate(bucket, operator, rng)) and str(question) not in taken:
                break
        else:
            raise InputError(
                f"only {row:,} of {bucket.count:,} rows could be drawn that fit these settings and are not "
                "already taken; ask for fewer, or for more digits"
            )
        taken.add(str(question))
        yield question


def _candidate(bucket: CarryBucket, operator: str, rng: Random) -> ColumnProblem | None:
    depth = bucket.cascade_depth
    if bucket.chain_depth or (depth or 0) >= _BUILT_FROM[operator]:
        return _built(bucket, operator, rng)
    left, right = (str(randbelow(rng, 10**bucket.digits)).zfill(bucket.digits) for _ in range(2))
    if rng.random() < bucket.enrichment:
        share = 1 if operator == "-" and rng.random() < _EQUAL_SHARE else _COLUMN_SHARE
        passing = str(10**bucket.digits - 1 - int(left)).zfill(bucket.digits) if operator == "+" else left
        right = "".join([new if rng.random() < share else old for new, old in zip(passing, right, strict=True)])
    if operator == "-" and left < right:
        left, right = right, left
    question = ColumnProblem(left, operator, right)
    return question if depth is None or question.depths()["cascade_depth"] == depth else None


def _built(bucket: CarryBucket, operator: str, rng: Random) -> ColumnProblem:
    depth = bucket.chain_depth or bucket.cascade_depth or 0
    start = randbelow(rng, bucket.digits - (operator == "-") - depth + 1)
    is_chain = bool(bucket.chain_depth)
    choices = [_FAR_FROM_CARRYING if is_chain and operator == "+" else _COLUMNS[operator, STOPS]] * bucket.digits
    for place in range(start, start + depth):
        generates = place == start or (is_chain and rng.getrandbits(1))
        choices[place] = _COLUMNS[operator, GENERATES if generates else PROPAGATES]
    columns = [pairs[randbelow(rng, len(pairs))] for pairs in choices]
    left, right = ("".join(map(str, digits)) for digits in zip(*reversed(columns), strict=True))
    return ColumnProblem(left, operator, right)


def pooled(split: str) -> str:
    """The name that a split is reported under: the splits by depth count as one."""
    return "depth splits, pooled" if _BY_DEPTH.fullmatch(split) else split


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
