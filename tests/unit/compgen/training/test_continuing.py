"""With `train.horizon`, more epochs go on from a finished run."""

from pathlib import Path

import pandas as pd
import pytest
from small_models import SMALL_TRANSFORMER

import compgen

pytestmark = pytest.mark.usefixtures("no_figures", "in_process")
STUDY = {
    "data": {"task": "expressions", "splits": {"train": {"ops": 1, "count": 12}, "val": {"ops": 1, "count": 4}}},
    "models": {"m": {**SMALL_TRANSFORMER, "layers": 1, "dropout": 0.2}},
    "train": {"horizon": 6, "batch_size": 4, "warmup_steps": 2},
    "seeds": [0],
}


def run(out, epochs, **train):
    overrides = {f"train.{key}": value for key, value in {"epochs": epochs, **train}.items()}
    report = compgen.run_study(STUDY, out, overrides=overrides, device="cpu")
    return Path(out, "runs", report.results["run"][0])


def assert_same_run(found, expected):
    for name in ("best.safetensors", "last.safetensors", "predictions.jsonl"):
        assert (found / name).read_bytes() == (expected / name).read_bytes(), name
    pd.testing.assert_frame_equal(
        *(pd.read_csv(run / "history.csv").drop(columns="seconds") for run in (found, expected))
    )


@pytest.mark.parametrize(
    "way",
    [{}, *(pytest.param(way, marks=pytest.mark.slow) for way in ({"stack": True}, {"fresh": True}, {"patience": 1}))],
    ids=str,
)
def test_more_epochs_reach_the_weights_of_an_unbroken_run_without_repeating_any(way, capsys):
    unbroken = run("unbroken", 4, **way)
    shorter = run("out", 2, **way)
    capsys.readouterr()
    assert_same_run(run("out", 4, **way), unbroken)
    progress = capsys.readouterr().err
    assert f"continuing {shorter.name} after epoch 2" in progress
    assert "epoch 1/4" not in progress


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"lr": 0.01}, {"horizon": 5}, {"horizon": None}], ids=str)
def test_a_run_that_differs_in_more_than_its_epochs_starts_afresh(change, capsys):
    run("out", 1)
    run("out", 2, **change)
    assert "epoch 1/2" in capsys.readouterr().err


@pytest.mark.slow
def test_a_damaged_checkpoint_is_not_continued(capsys):
    (run("out", 1) / "continue.safetensors").write_bytes(b"cut")
    assert_same_run(run("out", 2), run("unbroken", 2))
    assert "is damaged" in capsys.readouterr().err
