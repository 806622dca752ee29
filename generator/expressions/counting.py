"""How many distinct rows a bucket has, so that asking for more fails at once."""

from collections import Counter
from functools import cache

from generator.expressions.filler import step_function
from generator.expressions.rules import Bucket
from generator.expressions.shapes import Family, count_shapes, live_branches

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
    if bucket.with_operand_above is not None or bucket.swapped_pairs:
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
