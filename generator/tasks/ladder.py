"""`task: ladder`: every two-digit sum, the four suites, and the packs that repair each stage."""

from collections.abc import Iterable, Iterator
from itertools import product
from random import Random
from typing import Annotated

from pydantic import Field

from generator.common.seeding import derive_seed
from generator.common.settings import Natural
from generator.digits.columns import ColumnProblem, normalize_column_problem
from generator.problem import TRAIN, Problem, Split
from generator.tasks.base import TASKS, Task

_NARROW = 2
_WIDE = 3


@TASKS.register("ladder")
class Ladder(Task):
    suite_rows: Annotated[int, Field(ge=1, le=4000)] = Field(default=2000, description="rows in each test suite")
    pack_rows: Annotated[int, Field(ge=1, le=100_000)] = Field(
        default=2000, description="rows in each extra training set"
    )
    draws: Annotated[int, Field(ge=1, le=100)] = Field(
        default=10, description="independent draws of each extra training set, one for each seed"
    )
    seed: Natural = Field(default=0, description="seed of the data alone")

    def decides_overlap(self, split: str) -> bool:
        return True

    def make_splits(self) -> Iterator[Split]:
        from generator.tasks.ladder_pools import PACKS, SUITES, Pools  # builds tables of a million pairs

        def rng(*purpose: str | int) -> Random:
            return Random(derive_seed(self.seed, "ladder", *purpose))

        pools = Pools()
        yield Split(TRAIN, _problems(product(range(100), range(100)), _NARROW))
        for name in SUITES:
            yield Split(name, _problems(pools.suite(name, self.suite_rows, rng(name)), _WIDE))
        yield Split(f"{TRAIN}_mixed", _problems(pools.mixed(), _WIDE))
        for name in PACKS:
            pairs = pools.draws(name, self.pack_rows, [rng(name, draw) for draw in range(self.draws)])
            yield Split(f"{TRAIN}_{name}", _problems(pairs, _WIDE), {"draws": self.draws})

    @classmethod
    def normalize_problem(cls, problem: Problem) -> Problem:
        return normalize_column_problem(problem, _facts)


def _problems(pairs: Iterable[tuple[int, int]], width: int) -> Iterator[Problem]:
    for a, b in pairs:
        question = ColumnProblem(f"{a:0{width}}", "+", f"{b:0{width}}")
        yield Problem(str(question), question.answer, _facts(question))


def _facts(question: ColumnProblem) -> dict[str, int]:
    return dict(zip(("c1", "c2", "c3"), question.carries_in()[1:], strict=False))
