import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import outputs, run_folder

import compgen
from compgen.execution import tracking


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))


def test_a_failing_tracker_is_dropped_with_one_note(monkeypatch, tmp_path):
    def offline(*_):
        raise ConnectionError("no network")

    monkeypatch.setitem(tracking._TRACKERS, "wandb", offline)
    notes = []
    trackers = tracking.Tracking(["wandb"], {}, tmp_path, notes.append)
    for epoch in (1, 2):
        trackers.log({"train_loss": 1.0}, epoch)
    trackers.close()
    assert len(notes) == 1
    assert "no network" in notes[0]


@pytest.mark.slow
def test_trackers_get_the_history_and_change_nothing(smoke):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    report = compgen.run_study("smoke", "out", overrides={"track": ["tensorboard", "wandb"]}, device="cpu", quiet=True)
    assert outputs("out") == outputs(smoke.folder)
    folder = run_folder("out", "lstm")
    losses = list(map(float, pd.read_csv(folder / "history.csv", dtype=str)["train_loss"]))
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("train_loss")] == pytest.approx(losses)
    test = report.results.query("model == 'lstm' and split == 'test' and slice == 'all'")["accuracy"].item()
    assert events.Scalars("final/test")[0].value == pytest.approx(test)
    (log,) = folder.glob("wandb/offline-run-*/*.wandb")
    assert all(json.dumps(loss).encode() in log.read_bytes() for loss in losses)
    assert b"final/test" in log.read_bytes()


@pytest.mark.slow
def test_the_runs_of_a_stack_are_tracked_apart():
    changes = {"track": ["wandb"], "train.stack": True, "train.epochs": 2, "seeds": [0, 1], "models.lstm": None}
    compgen.run_study("smoke", "out", overrides=changes, jobs=1, device="cpu", quiet=True)
    folders = sorted(Path("out/runs").iterdir())
    losses = [pd.read_csv(folder / "history.csv", dtype=str)["train_loss"][1].encode() for folder in folders]
    logs = [next(folder.glob("wandb/offline-run-*/*.wandb")).read_bytes() for folder in folders]
    assert [[loss in log for loss in losses] for log in logs] == [[True, False], [False, True]]


def test_a_wandb_id_is_kept_by_one_folder_and_shared_with_no_other(tmp_path):
    ids = [tracking._wandb_id(tmp_path / out / "lstm-seed0") for out in ("first", "first", "second")]
    assert ids[0] == ids[1]
    assert ids[0] != ids[2]
