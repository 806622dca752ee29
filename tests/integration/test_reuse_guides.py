"""New questions for finished runs, and the example of a model with a loss of its own."""

import shutil

import pandas as pd
import pytest
from helpers import ROOT, cli_here, run_folder, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


def test_finished_runs(no_figures):
    write("first.yaml", "{extends: smoke, train: {epochs: 2, horizon: 4}, seeds: [0, 1]}")
    write("more.yaml", "{extends: first.yaml, data: {extra_splits: {far: [{ops: 5, count: 50}], mine: mine.csv}}}")
    write("mine.csv", "input,output\n(3 + 4),7\n((2 * 5) - 1),9\n")
    assert cli_here("run", "first.yaml", "--out", "out").returncode == 0
    assert "by seed" in cli_here("eval", "out", "mine.csv").stdout
    beam = cli_here("eval", "out", "test", "--model", "lstm", "--decoder", "beam").stdout
    assert "lstm" in beam
    assert "transformer" not in beam
    assert "0 to train, 4 only to score" in cli_here("run", "more.yaml", "--out", "out").stderr
    assert cli_here("run", "more.yaml", "--out", "out", "--set", "train.epochs=4").stderr.count("after epoch 2") == 4


def test_own_model(blank_figures):
    for name in ("depth_gru.py", "curriculum.yaml"):
        shutil.copy(ROOT / "docs/examples" / name, name)
    assert "Not shown: short" in cli_here("run", "curriculum.yaml").stdout
    history = pd.read_csv(run_folder("results/curriculum", "direct") / "history.csv")
    assert history["loss_depth"].iloc[-1] < history["loss_depth"].iloc[0]
    assert len(pd.read_csv("results/curriculum/figures/depth_loss.csv")) > 0
    assert len(pd.read_csv("results/curriculum/tables/planned_comparisons.csv")) == 2
    analyzed = cli_here(
        "analyze", "results/curriculum", "--model", "curriculum", "--plugin", "depth_gru.py", "--rows", "12"
    )
    assert "encoder" in analyzed.stdout
    assert "Not done: this model offers only its states" in analyzed.stdout
