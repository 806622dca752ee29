"""The settings that say which expressions a bucket holds."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from generator.arithmetic import OPERATORS, plain_signs
from generator.common import limits
from generator.common.errors import InputError
from generator.common.settings import Count, Natural, Settings
from generator.expressions.shapes import Family, count_shapes, family_for, is_in_family, possible_depths, shape_of

DEFAULT_CAP = 10_000
Operand = Annotated[int, Field(ge=-limits.GENERATED_OPERAND, le=limits.GENERATED_OPERAND)]
Cap = Annotated[int, Field(ge=0, le=10**100)]


class Rules(Settings):
    """Given once for the task; any bucket may override any of them."""

    operands: tuple[Operand, Operand] = Field(default=(1, 20), description="lowest and highest operand")
    operators: tuple[str, ...] = Field(default=tuple(OPERATORS), description='the operators to use, as in "+-*/"')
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
            given = list(given.replace(" ", "").replace(",", ""))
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
        pairs = {"".join(map(_operator, str(pair).replace(" ", ""))) for pair in listed}
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError('a pair is two operators, the parent first: "*+" is a sum inside a product')
        return sorted(pairs)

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
            if self.ops < 2 or not set(pair) <= set(self.operators):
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
        if self.swapped_pairs and self.count % 2:
            raise ValueError("swapped_pairs makes rows two at a time; give an even count")
        if self.swapped_pairs and not {"+", "*"} & set(self.operators):
            raise ValueError("impossible bucket: swapped_pairs needs + or * among the operators")
        return self


def _operator(sign: object) -> str:
    operator = plain_signs(str(sign))
    if operator not in tuple(OPERATORS):
        raise ValueError(f"unknown operator {sign!r}; choose from + - * /")
    return operator
