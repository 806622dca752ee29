"""Families of binary tree shapes: count them, and pick one by its rank."""

from functools import cache, lru_cache
from typing import NamedTuple

from generator.arithmetic import NEGATE, parse


class Shape(NamedTuple):
    """A node and its subtrees; None is an operand."""

    left: "Shape | None"
    right: "Shape | None"
    ops: int


class Family(NamedTuple):
    """All shapes of one kind with `ops` operators; only 'exact' and 'up-to' look at `depth`."""

    kind: str
    ops: int
    depth: int = 0


def family_for(shape: str, ops: int, depth: int | None) -> Family:
    if shape != "any":
        return Family(shape, ops)
    return _up_to(ops, ops) if depth is None else Family("exact", ops, depth)


def possible_depths(shape: str, ops: int) -> range:
    least = ops if shape.startswith("chain") else ops.bit_length()
    return range(least, (least if shape == "balanced" else ops) + 1)


def branches(family: Family) -> list[tuple[Family, Family]]:
    """The ways to split a family at its root. No shape falls under two of them."""
    kind, ops, depth = family
    below = ops - 1
    if kind == "balanced":
        sizes = sorted({below // 2, below - below // 2})
        return [(Family(kind, left), Family(kind, below - left)) for left in sizes]
    if kind.startswith("chain"):
        operand = Family("chain", 0)
        left = (Family("chain-left", below), operand)
        right = (operand, Family("chain-right", below))
        if kind == "chain":
            return [left, right] if below else [left]
        return [left if kind == "chain-left" else right]
    pairs = []
    for size in range(ops):
        rest = below - size
        if kind == "up-to":
            pairs.append((_up_to(size, depth - 1), _up_to(rest, depth - 1)))
        else:
            pairs.append((Family(kind, size, depth - 1), _up_to(rest, depth - 1)))
            pairs.append((_up_to(size, depth - 2), Family(kind, rest, depth - 1)))
    return pairs


@cache
def count_shapes(family: Family) -> int:
    kind, ops, depth = family
    if kind in ("exact", "up-to") and not ops.bit_length() <= depth <= ops:
        return 0
    if ops == 0:
        return 1
    if kind == "exact":
        return count_shapes(_up_to(ops, depth)) - count_shapes(_up_to(ops, depth - 1))
    total = 0
    for left, right in branches(family):  # a loop, as sum() would double the recursion depth
        total += count_shapes(left) * count_shapes(right)
    return total


@cache
def live_branches(family: Family) -> list[tuple[Family, Family, int]]:
    """The branches that hold any shapes, each with how many."""
    sized = [(left, right, count_shapes(left) * count_shapes(right)) for left, right in branches(family)]
    return [branch for branch in sized if branch[2]]


@lru_cache(maxsize=1 << 14)
def shape_at(family: Family, rank: int) -> Shape | None:
    """The family's shape number `rank`, so that a uniform rank gives a uniform shape."""
    if family.ops == 0:
        return None
    for left, right, size in live_branches(family):
        if rank < size:
            left_rank, right_rank = divmod(rank, count_shapes(right))
            return Shape(shape_at(left, left_rank), shape_at(right, right_rank), family.ops)
        rank -= size
    raise IndexError(f"{family} has no shape of that rank")


def shape_of(text: str) -> Shape | None:
    """The shape of an expression."""
    stack: list[Shape | None] = []
    for item in parse(text).postfix:
        if not isinstance(item, str):
            stack.append(None)
        elif item != NEGATE:
            right = stack.pop()
            left = stack.pop()
            stack.append(Shape(left, right, 1 + sum(side.ops for side in (left, right) if side)))
    return stack[0]


def is_in_family(shape: Shape | None, family: Family) -> bool:
    """Whether `shape_at` gives the shape at some rank."""
    if shape is None or shape.ops != family.ops:
        return shape is None and family.ops == 0
    return any(
        is_in_family(shape.left, left) and is_in_family(shape.right, right) for left, right, _ in live_branches(family)
    )


def _up_to(ops: int, depth: int) -> Family:
    return Family("up-to", ops, min(depth, ops))
