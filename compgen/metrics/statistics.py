"""95% confidence intervals, and tests of whether two models differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist, fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

SOLVED = 0.9  # the accuracy at which a run is said to solve a task
_FAILING_GAP = 0.3
_UPPER_TAIL = 0.975
_DRAWS = 1000
_DRAWN_AT_ONCE = 1 << 20  # rows, over several draws; more would only take memory
_Z = NormalDist().inv_cdf(_UPPER_TAIL)


def wilson(accuracy: float, rows: int) -> tuple[float, float]:
    shrink = 1 + _Z**2 / rows
    centre = (accuracy + _Z**2 / (2 * rows)) / shrink
    reach = _Z * math.sqrt(accuracy * (1 - accuracy) / rows + _Z**2 / (4 * rows**2)) / shrink
    return max(min(centre - reach, accuracy), 0.0), min(max(centre + reach, accuracy), 1.0)


def accuracy_interval(accuracies: Sequence[float], rows: int) -> tuple[float, float]:
    """For the mean over seeds, each scored on the same `rows` rows.

    The rows' share is Wilson's and the seeds' is Student's; they add in quadrature. More seeds do not
    shrink the rows' share, since the rows are the same. One seed gives Wilson's interval alone.
    """
    mean = fmean(accuracies)
    low, high = wilson(mean, rows)
    from_seeds = _student_reach(accuracies) if len(accuracies) > 1 else 0.0
    return max(mean - math.hypot(mean - low, from_seeds), 0.0), min(mean + math.hypot(high - mean, from_seeds), 1.0)


def over_seeds(values: Sequence[float], rows: int | None) -> dict[str, Any]:
    """Return the `seeds`, `accuracy` (the mean), `sd`, `low` and `high` of one value from each seed.

    `rows` is the number of rows behind a proportion. For any other value it is None, and the interval covers seeds.
    """
    low, high = mean_interval(values) if rows is None else accuracy_interval(values, rows)
    spread = stdev(values) if len(values) > 1 else None
    return {"seeds": len(values), "accuracy": fmean(values), "sd": spread, "low": low, "high": high}


def solving_seeds(accuracies: Sequence[float]) -> int | None:
    """How many seeds solve a task, if they split into solving and failing. An interval then covers too little."""
    is_split = max(accuracies) >= SOLVED and max(accuracies) - min(accuracies) >= _FAILING_GAP
    return sum(accuracy >= SOLVED for accuracy in accuracies) if is_split else None


def mean_interval(values: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    """Student's. One value has none."""
    if len(values) < 2:
        return None, None
    mean = fmean(values)
    reach = _student_reach(values)
    return mean - reach, mean + reach


def ratio_interval(parts: NDArray[Any], wholes: NDArray[Any]) -> tuple[float, float] | tuple[None, None]:
    """For sum(parts) / sum(wholes), both [rows]: a percentile bootstrap over rows. None if the wholes may sum to 0."""
    stream = np.random.default_rng(0)
    at_once = max(_DRAWN_AT_ONCE // len(parts), 1)
    shapes = [(min(at_once, _DRAWS - done), len(parts)) for done in range(0, _DRAWS, at_once)]
    draws = (stream.integers(len(parts), size=shape) for shape in shapes)
    sums = np.concatenate([np.column_stack([parts[rows].sum(axis=1), wholes[rows].sum(axis=1)]) for rows in draws])
    if not ((sums[:, 1] > 0).all() or (sums[:, 1] < 0).all()):
        return None, None
    low, high = np.quantile(sums[:, 0] / sums[:, 1], [1 - _UPPER_TAIL, _UPPER_TAIL])
    return float(low), float(high)


def _student_reach(values: Sequence[float]) -> float:
    return _student(len(values) - 1) * float(np.std(values, ddof=1)) / math.sqrt(len(values))


@cache
def _student(degrees: int) -> float:
    return float(stdtrit(degrees, _UPPER_TAIL))


# Whether two models that were scored on the same rows differ.


_SMALLEST_LOG_P = -80.0
_HALVINGS = 30


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p, from the rows that one model alone gets right."""
    discordant = only_first + only_second
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), discordant, 0.5))) if discordant else 1.0


def above_baseline(discordant: Sequence[tuple[int, int]]) -> float:
    """The p of the claim that every run beats a baseline: the largest of the runs' exact one-sided McNemar tests.

    Args:
        discordant: for each run, the rows that only it gets right, and those that only the baseline does.
    """
    return max(float(bdtr(theirs, ours + theirs, 0.5)) if ours else 1.0 for ours, theirs in discordant)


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
