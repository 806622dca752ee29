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
    count: Annotated[Count, Field(le=limits.ROWS)]
    sampling: Sampling = "uniform"
    min_digits: Digits = 1  # of the longer operand
    equal_lengths: bool = False
    excluded: Literal["never", "always", "allowed"] | None = None  # None: never in training or val, else allowed
    repeats: bool = False
    stands_in_for: str | None = None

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
    digit: Annotated[int, Field(ge=1, le=9)]  # not 0, which a shorter number has unseen in every higher place
    place: Annotated[int, Field(ge=0, lt=limits.GENERATED_DIGITS)]  # 0 is the units
