"""Whether two models that were scored on the same rows differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

_SMALLEST_LOG_P = -80.0
_HALVINGS = 30


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p, from the rows that one model alone gets right."""
    discordant = only_first + only_second
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), discordant, 0.5))) if discordant else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p corrected for the number of tests, whatever their dependence."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.maximum.accumulate(np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1))
    return np.minimum(scaled, 1.0)[np.argsort(order)].tolist()


@dataclass(frozen=True)
class Difference:
    """First minus second. As for an accuracy, the rows' and the seeds' shares of an interval add in quadrature."""

    mean: float
    by_seed: list[float]
    discordant: list[tuple[int, int]]  # by seed: rows that only the first, and only the second, gets right
    row_error: float
    seed_error: float
    unpaired_degrees: int | None = None

    @classmethod
    def of(cls, first: NDArray[Any], second: NDArray[Any]) -> "Difference":
        """Both are verdicts, [seeds, rows]."""
        gains = first.astype(np.int8) - second.astype(np.int8)
        by_seed = gains.mean(axis=1)
        discordant = [(int((seed > 0).sum()), int((seed < 0).sum())) for seed in gains]
        errors = _row_error(gains.mean(axis=0)), _seed_error(by_seed)
        return cls(float(by_seed.mean()), by_seed.tolist(), discordant, *errors)

    def over_all_runs(self, first: NDArray[Any], second: NDArray[Any]) -> "Difference":
        """For models whose seeds differ: verdicts [seeds, rows] of every run, taken as two independent samples."""
        by_row = first.mean(axis=0) - second.mean(axis=0)
        return replace(
            self,
            mean=float(by_row.mean()),
            row_error=_row_error(by_row),
            seed_error=math.hypot(_seed_error(first.mean(axis=1)), _seed_error(second.mean(axis=1))),
            # Never more than Welch's.
            unpaired_degrees=min((len(side) - 1 for side in (first, second) if len(side) > 1), default=None),
        )

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        reach = self._reach(alpha)
        return max(self.mean - reach, -1.0), min(self.mean + reach, 1.0)

    @property
    def p(self) -> float:
        """The least alpha whose interval leaves out 0. With one seed, or several alike, McNemar's."""
        if len(set(self.discordant)) == 1 and not self.unpaired_degrees:
            return mcnemar(*self.discordant[0])
        low = _SMALLEST_LOG_P
        high = 0.0
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (low, middle) if self._reach(math.exp(middle)) < abs(self.mean) else (middle, high)
        return math.exp(high)

    def _reach(self, alpha: float) -> float:
        degrees = self.unpaired_degrees or len(self.by_seed) - 1
        from_seeds = stdtrit(degrees, alpha / 2) * self.seed_error if self.seed_error else 0.0
        return math.hypot(ndtri(alpha / 2) * self.row_error, from_seeds)


def _row_error(by_row: NDArray[Any]) -> float:
    # Half a row more in each cell, after Agresti and Min, or models that always agree would have no interval.
    rows = len(by_row) + 2
    return math.sqrt(((by_row @ by_row + 1) / rows - (by_row.sum() / rows) ** 2) / rows)


def _seed_error(by_seed: NDArray[Any]) -> float:
    return float(by_seed.std(ddof=1)) / math.sqrt(len(by_seed)) if len(by_seed) > 1 else 0.0
