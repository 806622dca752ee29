"""`task: exceptions`: expressions whose training rows hold a few exceptions to the rules of arithmetic."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from generator.arithmetic import OPERATORS, parse, try_parse
from generator.common import limits
from generator.common.errors import InputError, SettingError
from generator.common.seeding import derive_seed
from generator.expressions.rules import Bucket, Rules
from generator.expressions.sampler import BucketSampler
from generator.problem import ANSWER_BY_RULE, TRAIN, Problem, Split
from generator.tasks.base import TASKS
from generator.tasks.expressions import Expressions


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
            if len(pair) != 2 or len(meaning) != 1 or not set(pair + meaning) <= set(OPERATORS) or meaning == pair[1]:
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
