"""`task: expressions`, which draws trees of chosen size, depth and shape, and `task: exceptions`."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from random import Random
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from generator.arithmetic import BASIC_OPERATORS, Step, parse, parse_problem, try_parse
from generator.common import limits
from generator.common.errors import InputError, SettingError, suggest
from generator.common.seeding import derive_seed, stable_hash
from generator.common.settings import Natural, Settings
from generator.expressions import up_to_swaps
from generator.expressions.rules import Bucket, Rules
from generator.expressions.sampler import BucketSampler
from generator.problem import ANSWER_BY_RULE, TRAIN, Problem, Split, is_for_training, standard_order
from generator.published import FILES
from generator.tasks.base import (
    TASKS,
    SplitName,
    Task,
    drawn_in_an_order_that_fits,
    unused_rules,
    with_shared_rules,
    without_shared_rules,
)
from generator.tasks.published import published_split

_BORROWABLE = {f"{file.study}/{file.split}": file for file in FILES if file.split != TRAIN}
_MOST_REDRAWN = 100_000  # more rows than this are written as they are drawn, to save memory


@TASKS.register("expressions")
class Expressions(Rules, Task):
    shared_rules: ClassVar[type[Settings]] = Rules

    seed: Natural = Field(default=0, description="seed of the data alone")
    splits: Annotated[dict[SplitName, Annotated[list[Bucket], Field(min_length=1)]], Field(min_length=1)] = Field(
        description="train is learned, val picks the checkpoint, the rest are only scored"
    )
    published: list[str] = Field(
        default_factory=list, description="published splits to score too, as in [study1/ood_ops7]"
    )
    commuted_overlap: bool = Field(
        default=False, description="true lets a held-out row be a training row with sides of + or * swapped"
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
        code = self.operator_code(bucket for buckets in self.splits.values() for bucket in buckets)
        return {**super().identity(), "split_order": standard_order(self.splits), **code}

    def decides_overlap(self, split: str) -> bool:
        return True

    def make_splits(self) -> Iterator[Split]:
        borrowed = [published_split(_BORROWABLE[name]) for name in self.published]
        held_out = {problem.input for split in borrowed for problem in split.problems}
        names = standard_order(self.splits)
        draw = partial(self.splits_beside, trained=set(), held_out=held_out)
        rows = sum(bucket.count for buckets in self.splits.values() for bucket in buckets)
        if self.commuted_overlap or rows > _MOST_REDRAWN or self._looks_at_training(names):
            yield from draw(names)
        else:
            yield from drawn_in_an_order_that_fits(draw, names)
        yield from borrowed

    def splits_beside(self, names: list[str], trained: set[str], held_out: set[str]) -> Iterator[Split]:
        """Draw these splits in turn, so that one which is added later disturbs none of them.

        Args:
            names: some or all of the task's splits.
            trained: the inputs of the training rows that exist already.
            held_out: those of the other rows that do.
        """
        seen = trained | held_out
        taken: Counter[str] = Counter()
        for name in self.splits.keys() - names:
            for bucket in self.splits[name]:
                taken[stable_hash(bucket.population())] += bucket.count
        # The rows so far, up to swaps, by whether they are for training.
        commuted = {True: self._up_to_swaps(trained), False: self._up_to_swaps(held_out)}
        steps: set[Step] = set()
        needs_steps = self._looks_at_training(names)
        for expression in map(try_parse, trained if needs_steps else (), repeat(self.modulus)):
            steps.update(expression.steps if expression else ())
        for place, name in enumerate(names):
            notes: dict[str, Any] = {"buckets": []}
            side = is_for_training(name)
            is_needed = any(is_for_training(later) != side for later in names[place:])
            own = commuted[side] if is_needed else None
            problems = self._problems(name, seen, own, commuted[not side], taken, notes, () if side else steps)
            yield Split(name, _noting_steps(problems, steps) if name == TRAIN and needs_steps else problems, notes)

    def _looks_at_training(self, names: list[str]) -> bool:
        return any(bucket.looks_at_training for name in names for bucket in self.splits[name])

    def draw_pool(self, name: str) -> Split:
        """Draw one split whose rows can be divided in any way, as none is another with its sides swapped."""
        notes: dict[str, Any] = {"buckets": []}
        commuted: set[str] = set()
        return Split(name, self._problems(name, set(), commuted, commuted, Counter(), notes), notes)

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        avoided = self._up_to_swaps(taken)
        for index, bucket in enumerate(self.splits[TRAIN]):
            sampler = BucketSampler(bucket, Random(derive_seed(seed, self.seed, index)), taken, avoided)
            sampler.require_rows(0)
            yield from sampler.problems()

    def _up_to_swaps(self, inputs: set[str]) -> set[str]:
        """These may come from a user's file, and so be spelled in any way."""
        expressions = () if self.commuted_overlap else map(try_parse, inputs)
        return {expression.bracketed(sort_sides=True) for expression in expressions if expression}

    def _problems(
        self,
        name: str,
        seen: set[str],
        own: set[str] | None,
        avoided: set[str],
        taken: Counter[str],
        notes: dict[str, Any],
        steps: Collection[Step] = (),
    ) -> Iterator[Problem]:
        """`own` gains each row up to swaps, and no row is among `avoided` up to swaps."""
        for index, bucket in enumerate(self.splits[name]):
            population = stable_hash(bucket.population())
            rng = Random(derive_seed(self.seed, "bucket", name, index))
            try:
                sampler = BucketSampler(bucket, rng, seen, avoided, steps)
                sampler.require_rows(taken[population])
                for problem in sampler.problems():
                    if own is not None and not self.commuted_overlap:
                        own.add(up_to_swaps(problem.input))
                    yield problem
                if shortfall := sampler.mix_shortfall():
                    if bucket.mix:
                        raise InputError(shortfall)
                    if not bucket.trained_steps:  # there the training rows decide which operators can occur
                        notes.setdefault("warnings", []).append(f"bucket {index}: {shortfall}")
            except InputError as error:
                raise SettingError(("data", "splits", name, index), str(error)) from None
            taken[population] += bucket.count
            notes["buckets"].append(sampler.notes())


def _noting_steps(problems: Iterable[Problem], steps: set[Step]) -> Iterator[Problem]:
    for problem in problems:
        steps.update(parse_problem(problem).steps)
        yield problem


@TASKS.register("exceptions")
class Exceptions(Expressions):
    """The data of Hupkes et al.'s overgeneralisation test.

    No ordinary row has one of the exceptional pairs of operators. A few rows of just such a pair are added to `train`,
    with the answer that the child's other operator gives.
    """

    exceptions: Annotated[dict[str, str], Field(min_length=1)] = Field(
        description='a pair of operators and what its child means there: {"*+": "-"} subtracts a sum inside a product'
    )
    share: Annotated[float, Field(gt=0, le=1)] = Field(
        default=0.001, description="exceptions for each pair, as a fraction of the count of its rarer operator in train"
    )

    @field_validator("exceptions")
    @classmethod
    def _check_exceptions(cls, exceptions: dict[str, str]) -> dict[str, str]:
        for pair, meaning in exceptions.items():
            if (
                len(pair) != 2
                or len(meaning) != 1
                or not set(pair + meaning) <= set(BASIC_OPERATORS)
                or meaning == pair[1]
            ):
                raise ValueError(
                    f"{pair!r}: {meaning!r} is no exception; write a parent and its child, then another operator for "
                    'the child, as in {"*+": "-"}'
                )
        return exceptions

    @model_validator(mode="after")
    def _check_buckets(self) -> Self:
        if TRAIN not in self.splits:
            raise ValueError(f"the exceptions are added to the split {TRAIN}; give one")
        if self.modulus or self.published:
            raise ValueError("exceptions cannot be combined with modulus or published")
        for pair in self.exceptions:
            if not set(pair) <= set(self.operators):
                raise ValueError(f"the exception {pair!r} needs its operators; add them to `operators`")
            if not all(pair in bucket.without_pairs for buckets in self.splits.values() for bucket in buckets):
                raise ValueError(f"ordinary rows would contradict the exception {pair!r}; add it to without_pairs")
        return self

    def make_splits(self) -> Iterator[Split]:
        for split in super().make_splits():
            yield replace(split, problems=self._with_exceptions(split.problems)) if split.name == TRAIN else split

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        raise InputError("train.fresh would replace the exceptions that a model is to memorise; turn it off")

    def _with_exceptions(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        used: Counter[str] = Counter()
        for problem in problems:
            used.update(problem.fields["operator_counts"])
            yield problem
        for pair in self.exceptions:
            wanted = max(round(self.share * min(used[operator] for operator in pair)), 1)
            try:
                yield from self._draw_exceptions(pair, wanted)
            except InputError:
                reason = f"there are fewer than {wanted:,} such rows; lower share or widen the operands"
                raise SettingError(("data", "exceptions", pair), reason) from None

    def _draw_exceptions(self, pair: str, wanted: int) -> Iterator[Problem]:
        rules: dict[str, Any] = {name: getattr(self, name) for name in Rules.model_fields}
        rules |= {"operators": pair, "mix": None, "with_pairs": [pair], "without_pairs": []}
        bucket = Bucket(ops=2, count=limits.ROWS, **rules)
        candidates = BucketSampler(bucket, Random(derive_seed(self.seed, "exception", pair)), set()).problems()
        while wanted:
            problem = next(candidates)
            answer = self._exceptional_answer(problem.input, pair)
            if answer not in (None, problem.answer):
                wanted -= 1
                facts = {**problem.facts, "answer_digits": len(str(answer).lstrip("-")), "exception": pair}
                yield Problem(problem.input, str(answer), facts, {**problem.fields, ANSWER_BY_RULE: problem.answer})

    def _exceptional_answer(self, text: str, pair: str) -> str | None:
        """None unless it is a whole number that an ordinary row could have too."""
        (left, child, right), _ = parse(text).steps
        changed = text.replace(f"({left} {child} {right})", f"({left} {self.exceptions[pair]} {right})")
        expression = try_parse(changed)
        if expression and isinstance(expression.value, int) and abs(expression.value) <= self.max_result:
            return str(expression.value)
        return None
