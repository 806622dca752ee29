"""The settings of a bucket of digit arithmetic."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from generator.common import limits
from generator.common.settings import Count, Settings
from generator.digits.questions import DOMAINS

Digits = Annotated[int, Field(ge=1, le=limits.GENERATED_DIGITS)]
Sampling = Literal["uniform", "balanced", "balanced-digits", "balanced-carries", "rising", "grid"]


class DigitRules(Settings):
    """Those that a task shares out to its buckets."""

    operation: Literal["add", "sub", "mul", "sin", "sqrt"] = Field(
        default="add", description="add, sub, mul, sin or sqrt"
    )
    digits: Digits = Field(default=3, description="most digits in an operand")


class DigitBucket(DigitRules):
    count: Annotated[Count, Field(le=limits.ROWS)] = Field(description="rows to draw")
    sampling: Sampling = Field(
        default="uniform", description="uniform, balanced, balanced-digits, balanced-carries, rising or grid"
    )
    min_digits: Digits = Field(default=1, description="fewest digits in the longer operand")
    equal_lengths: bool = Field(default=False, description="both operands have the same number of digits")
    excluded: Literal["never", "always", "allowed"] | None = Field(
        default=None,
        description="excluded operands are never, always or allowed in a row; null is never in training and val",
    )
    repeats: bool = Field(default=False, description="draw with replacement, and with no regard to other splits")
    stands_in_for: str | None = Field(
        default=None, description="the dataset that these rows stand in for, which the report names"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_digits > self.digits:
            raise ValueError(f"min_digits ({self.min_digits}) is above digits ({self.digits})")
        if self.operation in DOMAINS:
            if given := sorted({"sampling", "min_digits", "equal_lengths", "excluded"} & self.changed().keys()):
                raise ValueError(f"{given[0]} is for pairs of whole numbers, not for {self.operation}")
        elif self.balances_carries and (self.equal_lengths or self.excluded == "always"):
            raise ValueError("balanced carries cannot be combined with equal_lengths or with `excluded: always`")
        return self

    @property
    def balances_carries(self) -> bool:
        return self.sampling in ("balanced", "balanced-carries")


class ExcludedDigit(Settings):
    # Not 0, which a shorter number has unseen in every higher place.
    digit: Annotated[int, Field(ge=1, le=9)] = Field(description="the digit to exclude, from 1 to 9")
    place: Annotated[int, Field(ge=0, lt=limits.GENERATED_DIGITS)] = Field(
        description="its place in the number; 0 is the units"
    )
