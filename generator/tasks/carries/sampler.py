"""Draw sums and differences of one width: enriched with carries, or at an exact depth."""

import re
from collections.abc import Iterator
from itertools import product
from random import Random
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from generator.common import limits
from generator.common.errors import InputError
from generator.common.seeding import randbelow
from generator.common.settings import Count, CountOrZero, Settings
from generator.digits.columns import GENERATES, PROPAGATES, STOPS, ColumnProblem, column_kind
from generator.digits.rules import Digits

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
            bucket = CarryBucket.parse({"operation": operation, "digits": digits, "enrichment": 0, "count": 100})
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
