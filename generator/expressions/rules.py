"""The shapes of trees, and the settings that say which expressions a bucket holds."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from generator.arithmetic import BASIC_OPERATORS, NEGATE, parse, plain_signs
from generator.common import limits
from generator.common.errors import InputError
from generator.common.settings import Count, Natural, Settings
from generator.operators import OPERATORS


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


# The settings that say which expressions a bucket holds.


DEFAULT_CAP = 10_000
Operand = Annotated[int, Field(ge=-limits.GENERATED_OPERAND, le=limits.GENERATED_OPERAND)]
Cap = Annotated[int, Field(ge=0, le=10**100)]


class Rules(Settings):
    """Given once for the task; any bucket may override any of them."""

    operands: tuple[Operand, Operand] = Field(default=(1, 20), description="lowest and highest operand")
    operators: tuple[str, ...] = Field(
        default=tuple(BASIC_OPERATORS), description='the operators to use, as in "+-*/" or ["+", max, min, "%"]'
    )
    mix: dict[str, Annotated[float, Field(gt=0)]] | None = Field(
        default=None, description='operator weights, as in {"+": 2, "*": 1}; null is equal shares'
    )
    max_result: Cap = Field(default=DEFAULT_CAP, description="largest size of the answer")
    max_intermediate: Cap | None = Field(
        default=None, description="largest size of any value; null is 10000, or max_result if larger"
    )
    min_divisor: Count = Field(default=2, description="smallest size of a divisor; 2 rules out dividing by 1 and -1")
    modulus: Annotated[int, Field(ge=2, le=limits.GENERATED_OPERAND)] | None = Field(
        default=None, description="reduce every step modulo this; null is ordinary arithmetic"
    )
    answer_digits: Annotated[tuple[Count, ...], Field(min_length=1)] | None = Field(
        default=None, description="rows take these answer lengths in turn, as in [1, 2, 3]; null is any"
    )
    with_pairs: tuple[str, ...] = Field(
        default=(), description='every row has these operator pairs; "*+" is a sum inside a product'
    )
    without_pairs: tuple[str, ...] = Field(default=(), description="no row has these operator pairs")
    with_shapes: tuple[str, ...] = Field(
        default=(), description='every row has the shape of one of these examples, as in ["(1 + (2 + 3))"]'
    )
    without_shapes: tuple[str, ...] = Field(default=(), description="no row has the shape of one of these examples")
    with_operand_above: Natural | None = Field(
        default=None, description="every row has an operand larger than this in size; null asks for none"
    )
    trivial_steps: bool = Field(
        default=True, description="false rules out any 0, and a factor, divisor or quotient of 1 or -1"
    )

    @field_validator("operands")
    @classmethod
    def _check_range(cls, operands: tuple[int, int]) -> tuple[int, int]:
        if operands[0] > operands[1]:
            raise ValueError(f"the lowest operand comes first: write [{operands[1]}, {operands[0]}]")
        return operands

    @field_validator("operators", mode="before")
    @classmethod
    def _read_operators(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = OPERATORS.split(plain_signs(given))
        if not isinstance(given, list | tuple) or not given:
            raise ValueError('give at least one operator, as in "+-*/"')
        signs = {_operator(sign) for sign in given}
        return tuple(operator for operator in OPERATORS if operator in signs)

    @field_validator("mix", mode="before")
    @classmethod
    def _read_mix(cls, given: Any) -> Any:
        return {_operator(sign): weight for sign, weight in given.items()} if isinstance(given, dict) else given

    @field_validator("answer_digits", mode="before")
    @classmethod
    def _read_digits(cls, given: Any) -> Any:
        return [given] if isinstance(given, int) else given

    @field_validator("with_pairs", "without_pairs", mode="before")
    @classmethod
    def _read_pairs(cls, given: Any) -> Any:
        listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
        pairs = [list(map(_operator, OPERATORS.split(plain_signs(str(pair))))) for pair in listed]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError('a pair is two operators, the parent first: "*+" is a sum inside a product')
        return sorted(set(map(pair_name, pairs)))

    @field_validator("with_shapes", "without_shapes", mode="before")
    @classmethod
    def _read_shapes(cls, given: Any) -> Any:
        examples = given if isinstance(given, list | tuple) else [] if given is None else [given]
        try:
            by_shape = {shape_of(str(example)): str(example) for example in examples}
        except InputError as error:
            raise ValueError(f'{error}; give a shape as an example of it, such as "(1 + (2 + 3))"') from None
        return list(by_shape.values())

    @property
    def cap(self) -> int:
        """The bound on every value in a tree, operands and result included."""
        return max(DEFAULT_CAP, self.max_result) if self.max_intermediate is None else self.max_intermediate

    def operator_code(self, buckets: Iterable["Rules"]) -> dict[str, Any]:
        """Return what a task's identity must hold of the user's operators in these buckets, if there are any."""
        code = OPERATORS.code_of(operator for bucket in buckets for operator in bucket.operators)
        return {"operator_code": code} if code else {}

    def shares(self) -> dict[str, float]:
        weights = self.mix or dict.fromkeys(self.operators, 1.0)
        total = math.fsum(weights.values())
        return {operator: weights[operator] / total for operator in self.operators}


class Bucket(Rules):
    ops: Annotated[int, Field(ge=1, le=limits.GENERATED_OPERATORS)] = Field(description="operators in each expression")
    depth: Natural | None = Field(default=None, description="depth of each tree; null is any")
    shape: Literal["any", "balanced", "chain", "chain-left", "chain-right"] = Field(
        default="any", description="any, balanced, chain, chain-left or chain-right"
    )
    count: Annotated[int, Field(ge=1, le=limits.ROWS)] = Field(description="rows to draw")
    swapped_pairs: bool = Field(
        default=False, description="every second row is the one before it, with the sides of one + or * swapped"
    )
    trained_steps: bool = Field(default=False, description="every step of every row, such as 7 * 8, occurs in train")
    with_untrained: tuple[str, ...] = Field(
        default=(), description='every row has a step that train lacks, of one of these operators, as in "/"'
    )

    @field_validator("with_untrained", mode="before")
    @classmethod
    def _read_untrained(cls, given: Any) -> Any:
        return cls._read_operators(given) if given else ()

    @property
    def looks_at_training(self) -> bool:
        return self.trained_steps or bool(self.with_untrained)

    @property
    def family(self) -> Family:
        return family_for(self.shape, self.ops, self.depth)

    def unused_settings(self) -> dict[str, str]:
        unused = {}
        if "/" not in self.operators:
            unused["min_divisor"] = "there is no division"
        if len(self.operators) == 1:
            unused["mix"] = "there is only one operator"
        return unused

    def population(self) -> dict[str, Any]:
        """The settings that decide which rows can be drawn, and how often: all but the count."""
        return {key: value for key, value in self.changed().items() if key != "count"}

    @model_validator(mode="after")
    def _check_possible(self) -> Self:
        depths = possible_depths(self.shape, self.ops)
        if self.depth is not None and self.depth not in depths:
            kind = "a" if self.shape == "any" else f"a {self.shape}"
            allowed = f"{depths[0]} to {depths[-1]}" if len(depths) > 1 else depths[0]
            raise ValueError(
                f"impossible bucket: {kind} tree of {self.ops} operators has depth {allowed}, "
                f"not {self.depth}; change ops, depth or shape"
            )
        largest = max(map(abs, self.operands))
        if largest > self.cap:
            raise ValueError(
                f"impossible bucket: operands reach {largest:,}, past the cap of {self.cap:,} on every value; "
                f"raise {'max_result' if self.max_intermediate is None else 'max_intermediate'}"
            )
        if "/" in self.operators and largest > limits.DIVISION_OPERAND:
            raise ValueError(f"with division, operands are limited to {limits.DIVISION_OPERAND:,} in size")
        if self.mix is not None and set(self.mix) != set(self.operators):
            raise ValueError(
                f"mix weighs {' '.join(self.mix)} but operators are {' '.join(self.operators)}; make them the same"
            )
        return self

    @model_validator(mode="after")
    def _check_values_and_pairs(self) -> Self:
        if self.modulus and "/" in self.operators:
            raise ValueError('a modulus rules out division; set operators, as in "+*"')
        largest = min(self.max_result, self.cap, (self.modulus or self.cap + 1) - 1)
        if max(self.answer_digits or [0]) > len(str(largest)):
            raise ValueError(f"impossible bucket: no answer is above {largest:,}; lower answer_digits or raise the cap")
        for pair in self.with_pairs:
            if pair in self.without_pairs:
                raise ValueError(f"{pair!r} is in with_pairs and without_pairs; give this bucket `without_pairs: []`")
            if self.ops < 2 or not set(OPERATORS.split(pair)) <= set(self.operators):
                raise ValueError(f"impossible bucket: the pair {pair!r} needs 2 ops or more, and its own operators")
        return self

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        banned = {shape for shape in map(shape_of, self.without_shapes) if is_in_family(shape, self.family)}
        if len(banned) == count_shapes(self.family):
            raise ValueError("impossible bucket: without_shapes rules out every shape of these ops and depth")
        for example in self.with_shapes:
            if not is_in_family(shape_of(example), self.family):
                raise ValueError(f"impossible bucket: {example!r} in with_shapes has other ops, depth or shape")
            if shape_of(example) in banned:
                raise ValueError(
                    f"{example!r} is in with_shapes and without_shapes; give this bucket `without_shapes: []`"
                )
        return self

    @model_validator(mode="after")
    def _check_operands_and_swaps(self) -> Self:
        if self.with_operand_above is not None and max(map(abs, self.operands)) <= self.with_operand_above:
            raise ValueError(f"impossible bucket: no operand is above {self.with_operand_above:,}; widen the operands")
        if self.with_untrained and (self.trained_steps or not set(self.with_untrained) <= set(self.operators)):
            raise ValueError("impossible bucket: with_untrained needs its own operators, and `trained_steps: false`")
        if self.swapped_pairs and self.looks_at_training:
            raise ValueError("swapped_pairs changes a row's steps, so it rules out trained_steps and with_untrained")
        if self.swapped_pairs and self.count % 2:
            raise ValueError("swapped_pairs makes rows two at a time; give an even count")
        if self.swapped_pairs and not any(OPERATORS[operator].commutes for operator in self.operators):
            raise ValueError(
                "impossible bucket: swapped_pairs needs one that commutes, such as + or *, among the operators"
            )
        return self


def pair_name(pair: Sequence[str]) -> str:
    """Return a parent and its child as `with_pairs` spells them: "*+", or "max +" where either is longer."""
    return ("" if max(map(len, pair)) == 1 else " ").join(pair)


def _operator(sign: object) -> str:
    operator = plain_signs(str(sign))
    if operator not in OPERATORS:
        raise ValueError(f"unknown operator {sign!r}; choose from {' '.join(OPERATORS)}, or register it in a plugin")
    return operator
