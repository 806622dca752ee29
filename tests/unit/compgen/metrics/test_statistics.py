import numpy as np
import pytest
from scipy import stats

import compgen
from compgen.metrics.diagnostic import Measures
from compgen.metrics.statistics import Difference, holm, mcnemar, mean_interval, ratio_interval
from compgen.report.sections import mistakes
from compgen.study.baselines import ChanceBaselines, chance_baselines
from generator.splits import SplitSet


@pytest.mark.parametrize(("first", "second"), [(288, 31), (0, 7), (5, 5), (12, 13), (1, 0), (900, 1000)])
def test_mcnemar_is_scipys_binomial_test(first, second):
    assert mcnemar(first, second) == pytest.approx(stats.binomtest(first, first + second).pvalue, rel=1e-9, abs=0)


def test_the_published_p_and_holms_worked_case():
    assert f"{mcnemar(288, 31):.2e}" == "2.34e-53"
    assert mcnemar(0, 0) == 1
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])


def test_one_seed_gives_the_published_bootstrap_interval():
    first, second = np.zeros((2, 1, 1000), dtype=bool)
    first[0, :336] = True
    second[0, 288:367] = True
    gap = Difference.of(first, second)
    assert gap.discordant == [(288, 31)]
    assert gap.p == mcnemar(288, 31)
    assert gap.interval() == pytest.approx((0.227, 0.289), abs=0.002)


def test_with_endless_rows_it_is_the_paired_t_test():
    gains = [0.05, 0.08, 0.04]
    gap = Difference(np.mean(gains), gains, [], 0.0, stats.sem(gains))
    expected = stats.ttest_1samp(gains, 0)
    assert gap.p == pytest.approx(expected.pvalue, rel=1e-5)
    assert gap.interval() == pytest.approx(tuple(expected.confidence_interval()))
    assert mean_interval(gains) == pytest.approx(gap.interval())
    assert mean_interval([1.0]) == (None, None)


def test_unpaired_seeds_have_welchs_error_and_no_more_certainty():
    first, second = (np.arange(1000) < np.array(right)[:, None] for right in ([900, 950, 990], [100, 550]))
    gap = Difference.of(first[1:2], second[:1]).over_all_runs(first, second)
    expected = stats.ttest_ind(first.mean(axis=1), second.mean(axis=1), equal_var=False)
    assert gap.mean / gap.seed_error == pytest.approx(expected.statistic)
    assert gap.p >= expected.pvalue > 0.05


@pytest.mark.parametrize(("seed_spread", "skill"), [(0, 0.4), (0.02, 0.4), (0.1, 0.4), (0.003, 0.02)])
@pytest.mark.parametrize("shared_rows", [0.0, 0.7, 1.0])
def test_three_seeds_cover_the_true_difference(seed_spread, skill, shared_rows):
    random = np.random.default_rng(0)
    covered = 0
    truth = skill / 8
    for _ in range(500):
        # A row may be hard for one model in every seed, or only for one run.
        hardness = np.where(random.random(300) < shared_rows, random.random((2, 1, 300)), random.random((2, 3, 300)))
        skills = random.normal([[[skill + truth]], [[skill]]], seed_spread, (2, 3, 1))
        low, high = Difference.of(*(hardness < skills)).interval()
        covered += low <= truth <= high
    assert covered >= 0.92 * 500


def test_the_bootstrap_is_scipys():
    values = np.random.default_rng(1).exponential(size=400)
    expected = stats.bootstrap([values], np.mean, method="percentile", random_state=0).confidence_interval
    assert ratio_interval(values, np.ones(400)) == pytest.approx(tuple(expected), abs=0.015)
    assert ratio_interval(values, values - values.mean()) == (None, None)


def test_the_four_baselines_are_the_published_ones():
    found = chance_baselines(SplitSet(compgen.generate({"data": {"task": "published", "study": "study1"}}, "data")))
    published = {
        "constant": [1.2, 1.6, 1.4, 2.2],
        "uniform": [0.98, 0.78, 0.59, 0.66],
        "unigram": [0.16, 0.13, 0.10, 0.11],
        "nearest": [0.5, 0.3, 0.6, 0.3],
    }
    for name, figures in published.items():
        assert [round(100 * found[f"ood_ops{ops}"][name], 2) for ops in range(4, 8)] == figures


def test_guessing_at_text():
    guesser = ChanceBaselines([compgen.Problem("abc", "xy"), compgen.Problem("q", "x")])
    scores = guesser.score([compgen.Problem("abd", "xy"), compgen.Problem("r", "z")])
    assert [scores[name] for name in ("constant", "uniform", "nearest")] == [0.5, 0.125, 0.5]
    assert scores["unigram"] == pytest.approx(2 / 5 * 1 / 5 * 2 / 5 / 2)


@pytest.mark.parametrize(
    ("target", "prediction", "kind", "place"),
    [
        ("125", None, "unreadable", None),
        ("125", "1-5", "not a number", "2nd"),
        ("125", "0125", "spelling", "1st"),
        ("125", "-125", "sign only", None),
        ("-125", "127", "sign and more", "3rd"),
        ("-125", "-250", "within 2x", "1st"),
        ("125", "1250", "size", "later"),
        ("0", "1", "size", "1st"),
        ("RUN", "JUMP", "other text", None),
    ],
)
def test_error_kinds(target, prediction, kind, place):
    assert (mistakes.error_kind(target, prediction), mistakes.first_wrong_digit(target, prediction)) == (kind, place)


def test_calibration_on_a_worked_case():
    rows = [{"confidence": c, "correct": r} for c, r in [(1.0, True), (0.9, False), (0.25, False), (0.25, True)]]
    mistakes.measure_calibration("test", [*rows, {"correct": False}], measures := Measures())
    means = [measures.mean(("test", name, "")) for name in ("covered", "confidence", "accuracy", "ece")]
    assert means == pytest.approx([0.8, 0.6, 0.5, 100 * (0.45 + 0.25) / 2])
