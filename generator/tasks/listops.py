"""`task: listops`: nested lists of digits under MIN, MAX, MED and SM, drawn as Nangia and Bowman drew them."""

from collections.abc import Iterator
from random import Random
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from generator.common import limits
from generator.common.errors import InputError, SettingError, excerpt
from generator.common.seeding import derive_seed, randbelow
from generator.common.settings import Natural, Settings
from generator.derived_facts import with_expression_facts
from generator.listops import CLOSE, DIGITS, OPERATIONS, try_listops
from generator.problem import TEST, TRAIN, VALIDATION, Problem, Split, standard_order
from generator.tasks.base import OR_PATH, TASKS, SourcedTask, SplitName, with_shared_rules, without_shared_rules

_OPENERS = [f"[{name}" for name in OPERATIONS]
_DEFAULT_SPLITS = {TRAIN: {"count": 90_000}, VALIDATION: {"count": 1000}, TEST: {"count": 10_000}}
_BRANCHING = 0.25  # the chance that a node which may be an operator is one
_PATIENCE = 5_000_000  # tokens drawn for one row before a bucket counts as dry

Depth = Annotated[int, Field(ge=1, le=limits.LISTOPS_DEPTH)]
Tokens = Annotated[int, Field(ge=1, le=limits.LISTOPS_TOKENS)]


class ListRules(Settings):
    """Given once for the task; any bucket may override any of them."""

    depth: tuple[Depth, Depth] = Field(default=(1, 19), description="fewest and most operators on the longest path")
    max_arguments: Annotated[int, Field(ge=2, le=limits.LISTOPS_TOKENS)] = Field(
        default=5, description="each operator has from 2 to this many arguments"
    )
    length: tuple[Tokens, Tokens] = Field(
        default=(1, limits.LISTOPS_TOKENS), description="fewest and most tokens in an input"
    )

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for name, (low, high) in (("depth", self.depth), ("length", self.length)):
            if low > high:
                raise ValueError(f"the lowest {name} comes first: write [{high}, {low}]")
        if (shortest := 3 * self.depth[0] + 1) > self.length[1]:
            raise ValueError(f"a depth of {self.depth[0]} needs {shortest} tokens; raise length or lower depth")
        return self


class ListBucket(ListRules):
    """Rows that are drawn by the same rules."""

    count: Annotated[int, Field(ge=1, le=limits.ROWS)] = Field(description="rows to draw")


@TASKS.register("listops")
class ListOps(ListRules, SourcedTask):
    """The defaults are the rules of the original data set."""

    shared_rules: ClassVar[type[Settings]] = ListRules

    seed: Natural = Field(default=0, description="seed of the data alone")
    splits: Annotated[dict[SplitName, Annotated[list[ListBucket], *OR_PATH]], Field(min_length=1)] = Field(
        description="buckets or a file for each split; train is learned, val picks the checkpoint"
    )
    commuted_overlap: bool = Field(
        default=False, description="true lets a held-out row be a training row with its arguments in another order"
    )

    @model_validator(mode="before")
    @classmethod
    def _pass_rules_to_buckets(cls, values: Any) -> Any:
        if isinstance(values, dict):
            values = {"splits": _DEFAULT_SPLITS, **values}
        return with_shared_rules(values, ListRules)

    def resolved(self) -> dict[str, Any]:
        return without_shared_rules(super().resolved(), ListRules)

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "split_order": standard_order(self.splits)}

    def make_splits(self) -> Iterator[Split]:
        read = {name: self.read_split(name, self._normalize_strictly) for name in self.files}
        seen = {problem.input for split in read.values() for problem in split.problems}
        for name in standard_order(self.splits):
            split = read.get(name) or Split(name, self._problems(name, self.seed, seen))
            split.notes["tokens"] = "words"
            yield split

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        self.require_drawn_training()
        return self._problems(TRAIN, derive_seed(seed, self.seed), taken)

    @classmethod
    def normalize_problem(cls, problem: Problem) -> Problem:
        if (expression := try_listops(problem.input)) is None:
            return problem
        facts = with_expression_facts(problem.facts, expression)
        return Problem(expression.text, problem.answer, facts, problem.fields)

    def _normalize_strictly(self, problem: Problem) -> Problem:
        if problem.input in DIGITS:  # the original files have such rows
            facts = {"ops": 0, "depth": 0, "operator": []}
            return Problem(problem.input, problem.answer, facts, problem.fields)
        if try_listops(problem.input) is None:
            raise InputError(f"{excerpt(problem.input)} is not ListOps, such as [MAX 2 9 ]; mend it or remove the row")
        return self.normalize_problem(problem)

    def _problems(self, name: str, seed: int, seen: set[str]) -> Iterator[Problem]:
        earlier = () if self.commuted_overlap else map(try_listops, seen)
        avoided = {expression.sorted_text for expression in earlier if expression}
        for index, bucket in enumerate(self.splits[name]):
            rng = Random(derive_seed(seed, "listops", name, index))
            for found in range(bucket.count):
                try:
                    yield _draw_problem(bucket, rng, seen, avoided)
                except InputError as error:
                    reason = f"only {found:,} of {bucket.count:,} rows were found: {error}"
                    raise SettingError(("data", "splits", name, index), reason) from None


def _draw_problem(rules: ListRules, rng: Random, seen: set[str], avoided: set[str]) -> Problem:
    """`seen` gains the row's text. `avoided` holds the `sorted_text` of other splits' rows."""
    drawn = 0
    while drawn < _PATIENCE:
        tokens = _draw_tokens(rules, rng)
        drawn += len(tokens)
        text = " ".join(tokens)
        if rules.length[0] <= len(tokens) <= rules.length[1] and text not in seen:
            expression = try_listops(text)
            if expression and expression.depth >= rules.depth[0] and expression.sorted_text not in avoided:
                seen.add(text)
                return Problem(text, str(expression.value), expression.facts())
    raise InputError("new ones of this depth and length are too rare; lower the count or widen the ranges")


def _draw_tokens(rules: ListRules, rng: Random) -> list[str]:
    """A tree whose root is an operator. One that passes the longest length is left unfinished."""
    tokens: list[str] = []
    to_come: list[int] = []  # for each open list, how many arguments it still lacks
    while len(tokens) <= rules.length[1]:
        if not to_come or (len(to_come) < rules.depth[1] and rng.random() < _BRANCHING):
            tokens.append(_OPENERS[randbelow(rng, len(_OPENERS))])
            to_come.append(2 + randbelow(rng, rules.max_arguments - 1))
            continue
        tokens.append(DIGITS[randbelow(rng, len(DIGITS))])
        to_come[-1] -= 1
        while to_come[-1] == 0:
            tokens.append(CLOSE)
            to_come.pop()
            if not to_come:
                return tokens
            to_come[-1] -= 1
    return tokens
