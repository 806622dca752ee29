"""Follow three of the how-to pages as a reader would."""

from pathlib import Path

import pandas as pd
import pytest
from guides import follow
from helpers import run_folder
from tiny_seq2seq import save_encoder_decoder

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


def test_pretrained(no_figures):
    model = save_encoder_decoder("t5", Path("tiny-t5").resolve())
    ran, _ = follow("pretrained.md", {"google/flan-t5-small": str(model), "count: 400": "count: 100"})
    assert "fine-tuned" in ran.stdout
    assert not list(run_folder("results/t5", "prompted").glob("*.safetensors"))


def test_finished_runs(no_figures):
    _, whole, beam, _, added, longer = follow("finished-runs.md")
    assert "by seed" in whole.stdout
    assert "transformer" not in beam.stdout
    assert "0 to train, 4 only to score" in added.stderr
    assert longer.stderr.count("after epoch 2") == 4


def test_own_model(blank_figures):
    _, ran, analyzed = follow("own-model.md")
    history = pd.read_csv(run_folder("results/curriculum", "direct") / "history.csv")
    assert history["loss_depth"].iloc[-1] < history["loss_depth"].iloc[0]
    assert len(pd.read_csv("results/curriculum/figures/depth_loss.csv")) > 0
    assert len(pd.read_csv("results/curriculum/tables/planned_comparisons.csv")) == 2
    assert "Not shown: short" in ran.stdout
    assert "encoder" in analyzed.stdout
    assert "Not done: this model offers only its states" in analyzed.stdout
