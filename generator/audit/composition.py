"""What the audit says of how a split's expressions are put together: trivial steps, and divergence from training."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from random import Random
from typing import Any

from generator.arithmetic import Expression
from generator.common.seeding import shuffled
from generator.divergence.compounds import BLANK, Parts
from generator.divergence.measure import divergences
from generator.expressions.trivial_steps import has_wiped_subtree, trivial_steps

# Past either, the divergences are those of a random sample.
_MOST_ROWS = 20_000
_MOST_OPERANDS = 100_000


class Composition:
    """Add a split's expressions, and then ask for its figures. The arguments are as for `Profile`."""

    def __init__(self, train: "Composition | None", is_compared: bool) -> None:
        self.train = train
        self.is_compared = is_compared
        self.rows = 0
        self.steps = 0
        self.trivial_steps = 0
        self.wiped_rows = 0
        self._has_compound = False
        self._kept: list[Parts] = []
        self._rng = Random(0)

    def add(self, expression: Expression) -> None:
        """Count one row."""
        self.rows += 1
        self.steps += len(expression.steps)
        self._has_compound |= len(expression.steps) > 1
        if trivial := sum(trivial_steps(expression)):
            self.trivial_steps += trivial
            # Only a zero wipes anything out.
            self.wiped_rows += 0 in expression.values and has_wiped_subtree(expression)
        if self.is_compared:
            self._offer_to_sample(expression)

    def _offer_to_sample(self, expression: Expression) -> None:
        """Keep a row with the same chance as any other."""
        if len(self._kept) < _MOST_ROWS:
            self._kept.append(Parts.of(expression))
        elif (place := int(self._rng.random() * self.rows)) < _MOST_ROWS:
            self._kept[place] = Parts.of(expression)

    @cached_property
    def sample(self) -> list[Parts]:
        """The rows that the divergences are measured on."""
        rows = shuffled(self._kept, self._rng)
        operands = accumulate(row.skeleton.count(BLANK) for row in rows)
        return [row for row, total in zip(rows, operands, strict=True) if total <= _MOST_OPERANDS]

    @cached_property
    def divergence(self) -> dict[str, float] | None:
        """From the training split. None unless both have an expression of several operators."""
        if self.train is None or not (self._has_compound and self.train._has_compound):
            return None
        found = divergences(self.train.sample, self.sample)
        return found and {name: round(value, 6) for name, value in found.items()}

    def figures(self) -> dict[str, Any]:
        """Return its part of the audit's figures. A count is None where there was no step to look at."""
        counts = {"steps": self.steps, "trivial_steps": self.trivial_steps, "wiped_rows": self.wiped_rows}
        return {**(counts if self.steps else dict.fromkeys(counts)), "divergence": self.divergence}

    def findings(self, train_name: str) -> Iterator[tuple[str, str, int, str]]:
        """Yield the severity, kind, count and message of each finding."""
        if self.trivial_steps:
            share = _share(self.trivial_steps, self.steps)
            message = f"trivial steps, which have a 0, or a factor, divisor or quotient of 1 or -1: {share}"
            yield "note", "trivial_steps", self.trivial_steps, message
        if self.wiped_rows:
            message = f"rows in which a zero wipes out a subtree: {_share(self.wiped_rows, self.rows)}"
            yield "note", "wiped_subtrees", self.wiped_rows, message
        if self.train and (found := self.divergence):
            is_sampled = len(self.sample) + len(self.train.sample) < self.rows + self.train.rows
            message = (
                f"divergence from {train_name}{', on a sample' if is_sampled else ''}: "
                f"{found['atoms']:.3f} in atoms (operators and operands) and {found['compounds']:.3f} in compounds "
                f"(groups of 2 or 3 operators); a random split has {found['random_atoms']:.3f} and "
                f"{found['random_compounds']:.3f}"
            )
            yield "note", "divergence", self.rows, message


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})"
