"""Draw a bucket's rows: uniform shapes, no repeats, and the operator mix that was asked for."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from random import Random
from typing import Any

from generator.arithmetic import BASIC_OPERATORS, Step, expression_facts, parse
from generator.common.errors import InputError
from generator.common.seeding import randbelow
from generator.expressions import single_swaps, up_to_swaps
from generator.expressions.filler import NoOperatorFits, Subtree, TreeFiller, step_function
from generator.expressions.rules import (
    Bucket,
    Family,
    Shape,
    count_shapes,
    is_in_family,
    live_branches,
    pair_name,
    shape_at,
    shape_of,
)
from generator.problem import Problem

_WORK_LIMIT = 2_000_000  # steps tried; about a second


class _TooManyToCount(Exception):
    pass


def upper_bound(bucket: Bucket) -> int:
    low, high = bucket.operands
    return count_shapes(bucket.family) * len(bucket.operators) ** bucket.ops * (high - low + 1) ** (bucket.ops + 1)


def count_rows(bucket: Bucket) -> int | None:
    """The exact number, or None where counting would take too long, or a rule is not one of values alone."""
    if bucket.with_pairs or bucket.without_pairs or bucket.with_shapes or bucket.without_shapes:
        return None
    if bucket.with_operand_above is not None or bucket.swapped_pairs or bucket.looks_at_training:
        return None
    low, high = bucket.operands
    apply_step = step_function(bucket)
    work = 0

    @cache
    def trees_by_value(family: Family) -> Counter[int]:
        nonlocal work
        if family.ops == 0:
            return Counter(range(low, high + 1))
        trees: Counter[int] = Counter()
        for left_family, right_family, _ in live_branches(family):
            lefts = trees_by_value(left_family)
            rights = trees_by_value(right_family)
            work += len(lefts) * len(rights) * len(bucket.operators) + 1
            if work > _WORK_LIMIT:
                raise _TooManyToCount
            for operator in bucket.operators:
                for left, left_count in lefts.items():
                    for right, right_count in rights.items():
                        value = apply_step(left, operator, right)
                        if not isinstance(value, str):
                            trees[value] += left_count * right_count
        return trees

    if high - low > _WORK_LIMIT:
        return None
    try:
        trees = trees_by_value(bucket.family)
    except _TooManyToCount:
        return None
    sizes = [(abs(value), count) for value, count in trees.items() if abs(value) <= bucket.max_result]
    return sum(count for size, count in sizes if not bucket.answer_digits or len(str(size)) in bucket.answer_digits)


# Draw a bucket's rows: uniform shapes, no repeats, and the operator mix that was asked for.


# Rejections for which a row keeps its shape and steered weights. Changing it changes the bytes.
INSISTENCE = 50
MIX_TOLERANCE = 0.02
_DIGITS = re.compile("[0-9]+")
_PATIENCE = 1_000_000  # steps tried for one row before a bucket counts as dry


class BucketSampler:
    def __init__(
        self, bucket: Bucket, rng: Random, seen: set[str], avoided: Collection[str] = (), steps: Collection[Step] = ()
    ) -> None:
        """`seen` holds the rows of every earlier bucket, and gains this one's.

        `avoided` holds rows, as `up_to_swaps` writes them, that must not be drawn with their sides in any order.
        `steps` are those of the training rows, for a bucket that looks at them.
        """
        if bucket.looks_at_training and not steps:
            raise InputError(
                "trained_steps and with_untrained are for a held-out split of `task: expressions` with a train"
            )
        self._trained_steps = steps
        self.bucket = bucket
        self.rng = rng
        self.seen = seen
        self.operator_counts = dict.fromkeys([*BASIC_OPERATORS, *bucket.operators], 0)
        self._filler = TreeFiller(bucket, rng, steps if bucket.trained_steps else None)
        self._family = bucket.family
        self._shares = bucket.shares()
        self._avoided = avoided
        self._listed_shapes = list(map(shape_of, bucket.with_shapes))
        self._banned_shapes = list(map(shape_of, bucket.without_shapes))
        self._shapes = len(self._listed_shapes) or count_shapes(self._family)
        self._rejected: Counter[str] = Counter()
        self._outlines: dict[int, tuple[int, str]] = {}  # depth and name of shape, by rank
        self._rows = 0
        self._patience = _PATIENCE
        # Steering aims to be on target this many operators ahead: nearer is tighter but less random.
        self._horizon = max(16, 4 * bucket.ops)

    def require_rows(self, taken: int) -> None:
        """Refuse a bucket that is too small, given that its twins took `taken` rows."""
        wanted = self.bucket.count + taken
        bound = upper_bound(self.bucket)
        if wanted * 1000 < bound:
            return
        exact = count_rows(self.bucket)
        if wanted > (bound if exact is None else exact):
            raise self._too_few(f"at most {bound:,}" if exact is None else f"only {exact:,}", taken)
        # The last rows of a nearly used-up bucket take many draws to find.
        self._patience += 1000 * (exact or 0)

    def problems(self) -> Iterator[Problem]:
        while self._rows < self.bucket.count:
            rank, (value, text, peak) = self._draw()
            yield self._problem(text, value, peak, *self._outline(rank, text))
            if self.bucket.swapped_pairs:
                twins = self._twins(text)
                twin = twins[randbelow(self.rng, len(twins))]
                self.seen.add(twin)
                expression = parse(twin)
                yield self._problem(twin, value, peak, expression.depth, expression.shape)

    def notes(self) -> dict[str, Any]:
        return {
            "ops": self.bucket.ops,
            "depth": self.bucket.depth,
            "shape": self.bucket.shape,
            "count": self._rows,
            "operator_counts": self.operator_counts,
            **_rejection_notes(self._rows, self._rejected),
            "subtrees": _rejection_notes(
                self._filler.steps_tried - self._filler.rejected_steps.total(), self._filler.rejected_steps
            ),
        }

    def mix_shortfall(self) -> str | None:
        """Say so if too few rows exist, or too few nodes admit an operator, to reach the mix."""
        total = self._rows * self.bucket.ops
        gaps = {operator: share * total - self.operator_counts[operator] for operator, share in self._shares.items()}
        operator = max(gaps, key=gaps.__getitem__)
        if gaps[operator] <= max(MIX_TOLERANCE * total, self._horizon):
            return None
        return (
            f"{operator!r} makes up {self.operator_counts[operator] / total:.1%} of the operators, not "
            f"{self._shares[operator]:.1%}, because too few distinct rows can hold it; "
            "lower the count, widen the operands or change the mix"
        )

    def _problem(self, text: str, value: int, peak: int, depth: int, shape: str) -> Problem:
        counts = {}
        for operator in self.operator_counts:
            count = text.count(f" {operator} ")  # a minus sign has no space after it
            self.operator_counts[operator] += count
            if count or operator in BASIC_OPERATORS:
                counts[operator] = count
        fields = published_fields(self._rows, depth, value, peak, counts, text)
        facts = expression_facts(counts, depth, shape, value)
        if self.bucket.modulus:
            facts["modulus"] = self.bucket.modulus
        self._rows += 1
        return Problem(text, str(value), facts, fields)

    def _draw(self) -> tuple[int, Subtree]:
        aim = self._rows * self.bucket.ops + self._horizon
        owed = [max(share * aim - self.operator_counts[operator], 0.0) for operator, share in self._shares.items()]
        self._filler.set_weights(owed)
        rank = self._draw_rank()
        failures = 0
        steps_before = self._filler.steps_tried
        while isinstance(tree := self._attempt(rank), str):
            self._rejected[tree] += 1
            failures += 1
            if failures >= INSISTENCE:
                self._filler.set_weights(list(self._shares.values()))
                rank = self._draw_rank()
                if failures + self._filler.steps_tried - steps_before > self._patience:
                    raise self._ran_dry(failures)
        self.seen.add(tree[1])
        return rank, tree

    def _draw_rank(self) -> int:
        while True:
            rank = randbelow(self.rng, self._shapes)
            if not self._banned_shapes or self._shape(rank) not in self._banned_shapes:
                return rank

    def _shape(self, rank: int) -> Shape | None:
        return self._listed_shapes[rank] if self._listed_shapes else shape_at(self._family, rank)

    def _attempt(self, rank: int) -> Subtree | str:
        """A new tree, or the reason why this one was rejected."""
        try:
            tree = self._filler.fill(self._shape(rank))
        except NoOperatorFits:
            return "no_operator_fits"
        if abs(tree[0]) > self.bucket.max_result:
            return "result_too_large"
        turn = self._rows // 2 if self.bucket.swapped_pairs else self._rows
        if (digits := self.bucket.answer_digits) and len(str(abs(tree[0]))) != digits[turn % len(digits)]:
            return "other_answer_digits"
        if self.bucket.with_pairs or self.bucket.without_pairs:
            pairs = _pairs_in(tree[1])
            if not (pairs.issuperset(self.bucket.with_pairs) and pairs.isdisjoint(self.bucket.without_pairs)):
                return "other_operator_pairs"
        bound = self.bucket.with_operand_above
        if bound is not None and max(map(int, _DIGITS.findall(tree[1]))) <= bound:
            return "no_large_operand"
        if self.bucket.with_untrained:
            steps = parse(tree[1], self.bucket.modulus).steps
            if all(step in self._trained_steps for step in steps if step[1] in self.bucket.with_untrained):
                return "no_untrained_step"
        if self.bucket.swapped_pairs and not self._twins(tree[1]):
            return "nothing_to_swap"
        if self._avoided and up_to_swaps(tree[1]) in self._avoided:
            return "duplicate_up_to_swaps"
        return "duplicate" if tree[1] in self.seen else tree

    def _twins(self, text: str) -> list[str]:
        """The new rows, with a shape that the bucket allows, that are one swap away."""
        return [twin for twin in single_swaps(text) if twin not in self.seen and self._allows(shape_of(twin))]

    def _allows(self, shape: Shape | None) -> bool:
        if self._listed_shapes:
            return shape in self._listed_shapes
        return is_in_family(shape, self._family) and shape not in self._banned_shapes

    def _outline(self, rank: int, text: str) -> tuple[int, str]:
        if rank not in self._outlines:
            expression = parse(text)
            self._outlines[rank] = expression.depth, expression.shape
        return self._outlines[rank]

    def _too_few(self, available: str, taken: int) -> InputError:
        if available == "only 0":
            return InputError(
                "impossible bucket: no expression meets these rules; "
                "raise max_result or max_intermediate, or change the operands or operators"
            )
        others = f", and earlier buckets use {taken:,}" if taken else ""
        return InputError(
            f"{self.bucket.count:,} rows were asked for, but {available} distinct rows exist{others}; "
            "lower the count or widen the operands"
        )

    def _ran_dry(self, failures: int) -> InputError:
        exact = count_rows(self.bucket)
        if exact is not None and exact < self.bucket.count:
            return self._too_few(f"only {exact:,}", 0)
        reason = self._rejected.most_common(1)[0][0].replace("_", " ")
        swaps = ". A training row with its sides swapped counts as taken, unless `commuted_overlap` is true"
        return InputError(
            f"only {self._rows:,} of {self.bucket.count:,} rows were found, then none in {failures:,} attempts "
            f"(commonest reason: {reason}): too few distinct rows exist outside the earlier buckets, or they "
            "are too rare; lower the count, widen the operands or raise the caps"
            + (swaps if self._rejected["duplicate_up_to_swaps"] else "")
        )


def _pairs_in(text: str) -> set[str]:
    """Return the operator pairs of a generated row. Most rows are rejected, so it is not worth a parse."""
    words = text.split(" ")
    waiting: list[tuple[str, str]] = []  # each operator whose bracket is still open, and its left child
    child = ""
    pairs: set[tuple[str, str]] = set()
    for operator, operand in zip(words[1::2], words[2::2], strict=True):
        waiting.append((operator, child))
        child = ""
        for _ in range(operand.count(")")):
            parent, left = waiting.pop()
            pairs.update(((parent, left), (parent, child)))
            child = parent
    return {pair_name(pair) for pair in pairs if pair[1]}


def published_fields(
    index: int, depth: int, value: int, peak: int, counts: dict[str, int], text: str
) -> dict[str, Any]:
    """The published rows' columns, in their order, up to `input` and `output`."""
    return {
        "seed_id": index,
        "depth": depth,
        "num_operations": sum(counts.values()),
        "result": value,
        "intermediate_max": peak,
        "operator_counts": counts,
        "expression": text,
    }


def _rejection_notes(accepted: int, rejected: Counter[str]) -> dict[str, Any]:
    attempts = accepted + rejected.total()
    return {
        "attempts": attempts,
        "rejection_rate": rejected.total() / attempts,
        "rejections": dict(sorted(rejected.items())),
    }
