"""`hidden_models` and `comparisons`."""

import pytest
from scipy.stats import binomtest
from small_models import SMALL_LSTM

import compgen
from compgen.config.load import load_study

SPLITS = {name: {"ops": 1, "count": 8} for name in ("train", "val", "test", "other")}
STUDY = {
    "data": {"task": "expressions", "operands": [1, 4], "splits": SPLITS},
    "models": {
        "stage": {**SMALL_LSTM, "train": {"epochs": 8}},
        "after": {**SMALL_LSTM, "train": {"start_from": "stage"}},
        "alone": SMALL_LSTM,
        "wide": {**SMALL_LSTM, "hidden": 16},
    },
    "train": {"epochs": 0, "lr": 0.05, "warmup_steps": 0, "watched_rows": 0},
    "seeds": [0],
    "hidden_models": ["stage"],
    "comparisons": [
        {"model": "after", "against": "alone", "splits": ["val", "gone"]},
        {"model": "wide", "against": "after"},
    ],
}


def test_a_stage_is_only_in_results_csv_and_named_comparisons_are_one_family(no_figures):
    report = compgen.run_study(STUDY, "out", device="cpu", quiet=True)
    assert set(compgen.load_results("out")["model"]) == {"stage", "after", "alone", "wide"}
    assert {model for table in report.tables.values() for model in table.get("model", [])} == {"after", "alone", "wide"}
    assert "Not shown: stage" in report.text
    planned = report.tables["planned_comparisons"]
    assert sorted(zip(planned["model"], planned["against"], planned["split"], strict=True)) == [
        ("after", "alone", "val"),
        ("wide", "after", "other"),
        ("wide", "after", "test"),
    ]
    smallest = min(
        binomtest(one, one + other).pvalue if one + other else 1 for ((one, other),) in planned["discordant"]
    )
    assert planned["p_corrected"].min() == pytest.approx(min(3 * smallest, 1))
    assert "after is not compared with alone on gone" in report.html.read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_models": ["stag"]}, "hidden_models.0: there is no model 'stag'"),
        ({"hidden_models": list(STUDY["models"]), "comparisons": []}, "every model is hidden"),
        ({"comparisons": [{"model": "after", "against": "lone"}]}, "comparisons.0.against: there is no model"),
        ({"comparisons": [{"model": "after", "against": "stage"}]}, "is in hidden_models"),
        ({"comparisons": [{"model": "after", "against": "after"}]}, "with itself"),
        ({"comparisons": [{"model": "after", "against": "wide"}, {"model": "wide", "against": "after"}]}, "already"),
    ],
)
def test_a_wrong_name_is_refused(change, message):
    with pytest.raises(compgen.InputError, match=message):
        load_study(STUDY | change)
