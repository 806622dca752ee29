"""95% intervals for accuracy."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev

from scipy.special import stdtrit

_UPPER_TAIL = 0.975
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
    mean, seeds = fmean(accuracies), len(accuracies)
    low, high = wilson(mean, rows)
    from_seeds = _student(seeds - 1) * stdev(accuracies) / math.sqrt(seeds) if seeds > 1 else 0.0
    return max(mean - math.hypot(mean - low, from_seeds), 0.0), min(mean + math.hypot(high - mean, from_seeds), 1.0)


@cache
def _student(degrees: int) -> float:
    return float(stdtrit(degrees, _UPPER_TAIL))
