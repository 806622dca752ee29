"""`task: sequences`: parity, copying, recall and the other standard tasks, at chosen lengths."""

import hashlib
from collections.abc import Iterator
from random import Random
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from generator.arithmetic import parse
from generator.common import limits
from generator.common.errors import InputError, SettingError, suggest
from generator.common.seeding import derive_seed, randbelow
from generator.common.settings import Natural, Settings
from generator.problem import TRAIN, Problem, Split, is_for_training, standard_order
from generator.sequences import KINDS, MODULUS, Kind
from generator.tasks.base import TASKS, SplitName, Task

_LONGEST = 1000
_RESERVED_ONE_IN = 4
_LONGEST_NEVER_RESERVED = 2
_TRIES_AT_A_LENGTH = 40
_PATIENCE = 4000  # draws for one row before a bucket counts as dry

Length = Annotated[int, Field(ge=1, le=_LONGEST)]


class LengthBucket(Settings):
    """Rows whose lengths are uniform on a range."""

    length: tuple[Length, Length] = Field(description="fewest and most symbols in an input, or one number")
    count: Annotated[int, Field(ge=1, le=limits.ROWS)] = Field(description="rows to draw")

    @field_validator("length", mode="before")
    @classmethod
    def _one_length_is_a_range(cls, length: Any) -> Any:
        return [length, length] if isinstance(length, int) else length


@TASKS.register("sequences")
class Sequences(Task):
    """At the lengths that are trained on, a fixed quarter of all inputs is kept for the held-out splits.

    So no held-out row is ever a training row, fresh ones included, and adding a split changes no training row.
    """

    kind: str = Field(description=", ".join(KINDS))
    symbols: Annotated[int, Field(ge=2, le=10_000)] | None = Field(
        default=None, description="of majority, copy, reverse, sort and recall; null is the task's own number"
    )
    targets: Literal["last", "every"] | None = Field(
        default=None, description="of parity, cycle and the groups: ask for the last state, or that at every position"
    )
    seed: Natural = Field(default=0, description="seed of the data alone")
    splits: Annotated[dict[SplitName, Annotated[list[LengthBucket], Field(min_length=1)]], Field(min_length=1)] = Field(
        description="train is learned, val picks the checkpoint, the rest are only scored"
    )

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        if kind not in KINDS:
            raise ValueError(f"unknown kind {kind!r}. {suggest(kind, KINDS)}")
        return kind

    @field_validator("splits", mode="before")
    @classmethod
    def _one_bucket_is_a_list(cls, splits: Any) -> Any:
        if not isinstance(splits, dict):
            return splits
        return {name: [buckets] if isinstance(buckets, dict) else buckets for name, buckets in splits.items()}

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        for name, buckets in self.splits.items():
            for bucket in buckets:
                lengths = self._lengths(bucket)
                if not lengths:
                    raise ValueError(
                        f"{name} has the lengths {list(bucket.length)}, but those of {self.kind} start at "
                        f"{self._kind.shortest} and go up by {self._kind.step}; write the lowest first, or widen them"
                    )
                if self.kind == "recall" and lengths[-1] > 3 * self._symbols:
                    raise ValueError(f"a length of {lengths[-1]} has {lengths[-1] // 3} keys; raise symbols to that")
        return self

    def unused_settings(self) -> dict[str, str]:
        unused = {} if self._kind.symbols else {"symbols": "this kind's symbols are fixed"}
        return unused if self._kind.targets else unused | {"targets": "this kind tracks no state"}

    def identity(self) -> dict[str, Any]:
        arithmetic = {"modulus": MODULUS} if self.kind == "arithmetic" else {"arithmetic": False}
        return {**super().identity(), "split_order": standard_order(self.splits), **arithmetic}

    def decides_overlap(self, split: str) -> bool:
        return True

    def labels_every_token(self) -> bool:
        return bool(self._kind.targets) and (self.targets or self._kind.targets) == "every"

    def make_splits(self) -> Iterator[Split]:
        held_out: set[str] = set()
        for name in standard_order(self.splits):
            notes = {"tokens": "words", "words": self._kind.words(self._symbols), "may_repeat": is_for_training(name)}
            yield Split(name, self._problems(name, self.seed, held_out), notes)

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        return self._problems(TRAIN, derive_seed(seed, self.seed), taken)

    @classmethod
    def normalize_problem(cls, problem: Problem) -> Problem:
        words = problem.input.split()
        facts = {**problem.facts, "length": len(words)}
        return Problem(" ".join(words), " ".join(problem.answer.split()), facts, problem.fields)

    @property
    def _kind(self) -> Kind:
        return KINDS[self.kind]

    @property
    def _symbols(self) -> int:
        return self.symbols or self._kind.symbols

    def _lengths(self, bucket: LengthBucket) -> list[int]:
        low, high = bucket.length
        return [length for length in range(self._kind.shortest, high + 1, self._kind.step) if length >= low]

    def _problems(self, name: str, seed: int, held_out: set[str]) -> Iterator[Problem]:
        """No row is among `held_out`, which gains those of a held-out split."""
        is_training = is_for_training(name)
        training = [bucket for split in filter(is_for_training, self.splits) for bucket in self.splits[split]]
        trained = {length for bucket in training for length in self._lengths(bucket)}
        for index, bucket in enumerate(self.splits[name]):
            rng = Random(derive_seed(seed, "sequences", self.kind, name, index))
            lengths = self._lengths(bucket)
            for row in range(bucket.count):
                # Few short strings are balanced, so drawing distinct ones would otherwise favour the others.
                label = str(row % 2) if self.kind == "dyck" else None
                try:
                    problem = self._draw(rng, lengths, label, is_training, trained, held_out)
                except InputError as error:
                    reason = f"only {row:,} of {bucket.count:,} rows were found: {error}"
                    raise SettingError(("data", "splits", name, index), reason) from None
                if not is_training:
                    held_out.add(self._key(problem.input))
                yield problem

    def _draw(
        self, rng: Random, lengths: list[int], label: str | None, is_training: bool, trained: set[int], taken: set[str]
    ) -> Problem:
        for _ in range(_PATIENCE // _TRIES_AT_A_LENGTH):
            length = lengths[randbelow(rng, len(lengths))]
            for _ in range(_TRIES_AT_A_LENGTH):
                inputs, labels = self._kind.draw(rng, length, self._symbols)
                text = " ".join(inputs)
                is_state = self._kind.targets and not self.labels_every_token()
                answer = labels[-1] if is_state else " ".join(labels)
                key = self._key(text)
                # With needless brackets, a long expression can be a short one again.
                may_be_trained = length in trained or self.kind == "arithmetic"
                is_ours = not may_be_trained or _is_reserved(key) != is_training
                if is_ours and label in (None, answer) and key not in taken:
                    modulus = {"modulus": MODULUS} if self.kind == "arithmetic" else {}
                    return Problem(text, answer, {"length": length, **modulus}, {"kind": self.kind})
        raise InputError(
            "held-out rows never repeat, and come from a quarter of the inputs of a trained length; "
            "lower the count or allow longer rows"
        )

    def _key(self, text: str) -> str:
        """Expressions that differ only in needless brackets or in swapped sides are one problem."""
        return parse(text, MODULUS).bracketed(sort_sides=True) if self.kind == "arithmetic" else text


def _is_reserved(key: str) -> bool:
    is_short = len(key.split()) <= _LONGEST_NEVER_RESERVED
    return not is_short and hashlib.sha256(key.encode()).digest()[0] % _RESERVED_ONE_IN == 0
