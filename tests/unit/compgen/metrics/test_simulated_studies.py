"""Coverage, false alarms and power of the report's statistics, on simulated runs that share their rows."""

import numpy as np
import pytest
from scipy.stats import binomtest

from compgen.metrics.statistics import Difference, above_baseline, accuracy_interval, solving_seeds

ROWS = 400
REPEATS = 300


def verdicts(rng, difficulty, mean, spread, seeds):
    """[seeds, rows]. Half of a verdict's chance is the row's own, so that runs get the same rows wrong."""
    skills = rng.normal(mean, spread, (seeds, 1))
    return np.where(rng.random((seeds, ROWS)) < 0.5, difficulty, rng.random((seeds, ROWS))) < skills


def rate(event):
    rng = np.random.default_rng(0)
    return np.mean([event(rng, rng.random(ROWS)) for _ in range(REPEATS)])


def against(runs, baseline):
    return above_baseline([(int((run & ~baseline).sum()), int((~run & baseline).sum())) for run in runs])


def test_the_test_against_a_baseline_is_scipys_for_the_weakest_run():
    assert above_baseline([(30, 2), (9, 4)]) == pytest.approx(binomtest(9, 13, alternative="greater").pvalue)
    assert above_baseline([(30, 2), (0, 0)]) == 1


@pytest.mark.parametrize("spread", [0, 0.02, 0.1])
@pytest.mark.parametrize("seeds", [3, 5])
def test_the_interval_covers_the_true_mean(spread, seeds):
    def covers(rng, difficulty):
        low, high = accuracy_interval(verdicts(rng, difficulty, 0.5, spread, seeds).mean(axis=1).tolist(), ROWS)
        return low <= 0.5 <= high

    assert rate(covers) >= 0.92


def test_where_one_run_in_five_fails_the_interval_misses_and_any_split_is_noticed():
    def outcomes(rng):
        return np.where(rng.random(5) < 0.2, 0.5, 0.99).tolist()

    def covers(rng, _):
        low, high = accuracy_interval(outcomes(rng), ROWS)
        return low <= 0.2 * 0.5 + 0.8 * 0.99 <= high

    assert rate(covers) < 0.8
    assert [solving_seeds(seeds) for seeds in ([1, 0.99, 0.5], [0.95, 0.85], [0.6, 0.2], [1])] == [2, None, None, None]


@pytest.mark.parametrize("seeds", [1, 2, 3, 5])
def test_a_model_far_above_the_baseline_passes_at_any_number_of_seeds(seeds):
    def passes(rng, difficulty):
        return against(verdicts(rng, difficulty, 0.479, 0.098, seeds), rng.random(ROWS) < 0.042) < 0.05 / 27

    assert rate(passes) >= 0.99


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_model_at_the_baseline_seldom_passes(seeds):
    def passes(rng, difficulty):
        baseline, *runs = verdicts(rng, difficulty, 0.3, 0, seeds + 1)
        return against(runs, baseline) < 0.05

    assert rate(passes) <= 0.075  # 5%, and two standard errors of this simulation


@pytest.mark.parametrize(
    ("gap", "spread", "seeds", "least", "most"),
    [(0, 0.02, 3, 0, 0.06), (0, 0.1, 3, 0, 0.07), (0, 0.1, 5, 0, 0.07), (0.2, 0.02, 3, 0.9, 1), (0, 0.1, 1, 0.5, 1)],
)
def test_how_often_two_models_are_told_apart(gap, spread, seeds, least, most):
    """The last case is why one seed is said to compare only runs."""

    def differ(rng, difficulty):
        first, second = (verdicts(rng, difficulty, mean, spread, seeds) for mean in (0.4 + gap, 0.4))
        return Difference.of(first, second).p < 0.05

    assert least <= rate(differ) <= most
