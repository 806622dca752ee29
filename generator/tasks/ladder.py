"""`task: ladder`: every two-digit sum, the four suites, and the packs that repair each stage."""

from collections.abc import Iterable, Iterator
from itertools import product
from random import Random
from typing import Annotated

from pydantic import Field

from generator.digits.subtasks import Columnar, restated
from generator.problem import TRAIN, Problem, Split
from generator.seeding import derive_seed
from generator.settings import Natural
from generator.tasks.base import TASKS, Task

_NARROW, _WIDE = 2, 3


@TASKS.register("ladder")
class Ladder(Task):
    suite_rows: Annotated[int, Field(ge=1, le=4000)] = 2000
    pack_rows: Annotated[int, Field(ge=1, le=100_000)] = 2000
    draws: Annotated[int, Field(ge=1, le=100)] = 10
    seed: Natural = 0

    def make_splits(self) -> Iterator[Split]:
        from generator.digits.packs import PACKS, SUITES, Pools  # builds tables of a million pairs

        def stream(*purpose: str | int) -> Random:
            return Random(derive_seed(self.seed, "ladder", *purpose))

        pools = Pools()
        yield Split(TRAIN, _problems(product(range(100), range(100)), _NARROW))
        for name in SUITES:
            yield Split(name, _problems(pools.suite(name, self.suite_rows, stream(name)), _WIDE))
        yield Split(f"{TRAIN}_mixed", _problems(pools.mixed(), _WIDE))
        for name in PACKS:
            pairs = pools.draws(name, self.pack_rows, [stream(name, draw) for draw in range(self.draws)])
            yield Split(f"{TRAIN}_{name}", _problems(pairs, _WIDE), {"draws": self.draws})

    @classmethod
    def adopt(cls, problem: Problem) -> Problem:
        return restated(problem, _facts)


def _problems(pairs: Iterable[tuple[int, int]], width: int) -> Iterator[Problem]:
    for a, b in pairs:
        question = Columnar(f"{a:0{width}}", "+", f"{b:0{width}}")
        yield Problem(str(question), question.answer, _facts(question))


def _facts(question: Columnar) -> dict[str, int]:
    return dict(zip(("c1", "c2", "c3"), question.carries_in()[1:], strict=False))
