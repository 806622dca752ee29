"""95% intervals."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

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
