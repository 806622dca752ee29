"""Which device, how many workers and how many threads a study gets."""

import json
import os

import pytest
import torch
from helpers import run_folder
from plans import job_of

import compgen
from compgen.config.load import load_study
from compgen.config.schema import Slurm
from compgen.execution import local, slurm
from compgen.execution.training_step import TrainingStep
from compgen.study.run_study import resolve_resources
from compgen.training.devices import is_out_of_memory, move_to
from generator.common.storage import write_file


@pytest.mark.parametrize(
    ("options", "is_asked"),
    [
        ({"gres": "gpu:a100:1"}, True),
        ({"gres": "tmpdisk:9,gpu"}, True),
        ({"gpus": 1}, True),
        ({"gpus-per-node": "a100:1"}, True),
        ({"tres-per-task": "gres/gpu:1"}, True),
        ({"gres": "gpu:0"}, False),
        ({"gpus": 0}, False),
        ({"gres": "tmpdisk:9", "constraint": "gpu"}, False),
    ],
)
def test_any_way_of_asking_slurm_for_a_gpu_counts(options, is_asked):
    assert slurm.asks_for_a_gpu(Slurm(options=options)) == is_asked


def test_an_allocations_own_variables_are_hidden_from_sbatch_and_then_restored(monkeypatch):
    hidden = {"SLURM_MEM_PER_CPU", "SRUN_CPUS_PER_TASK", "SBATCH_JOB_NAME"}
    kept = {"SLURM_CONF", "SBATCH_ACCOUNT"}
    for name in hidden | kept:
        monkeypatch.setenv(name, "1")
    with slurm._without_inherited_settings():
        assert (hidden | kept) & os.environ.keys() == kept
    assert hidden <= os.environ.keys()


@pytest.mark.parametrize(
    ("device", "changes", "workers"),
    [
        ("cpu", {}, 16),
        ("cpu", {"train.threads": 4}, 4),
        ("cuda", {}, 8),
        ("cuda", {"models.transformer.width": 1024}, 2),
    ],
)
def test_workers_fill_the_cores_and_small_runs_share_a_gpu(device, changes, workers, monkeypatch):
    monkeypatch.setattr(local, "usable_cores", lambda: 16)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert resolve_resources(load_study("smoke", changes), device, None) == (device, workers)


def test_an_lstm_with_dropout_between_layers_is_refused_on_mps():
    with pytest.raises(compgen.InputError, match="on MPS"):
        move_to(torch.nn.Sequential(torch.nn.LSTM(2, 2, num_layers=2, dropout=0.1)), torch.device("mps"))


@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_threads_are_used_and_recorded(threads, monkeypatch, no_figures, in_process):
    seen = set()
    monkeypatch.setattr(TrainingStep, "on_step", lambda *_: seen.add(torch.get_num_threads()))
    before = torch.get_num_threads()
    changes = {"models.transformer": None, "train.epochs": 1, "train.threads": threads}
    compgen.run_study("smoke", "out", overrides=changes, device="cpu")
    assert seen == {threads}
    assert torch.get_num_threads() == before
    assert json.loads((run_folder("out", "lstm") / "run.json").read_text())["config"]["train"]["threads"] == threads


@pytest.mark.parametrize("message", ["CUDA error: out of memory", "MPS backend out of memory (MPS allocated: 9 GB)"])
def test_a_full_gpu_is_named_with_its_cure(message, smoke, monkeypatch):
    def full(*_):
        raise RuntimeError(message)

    assert is_out_of_memory(RuntimeError(message))
    assert "--jobs" in job_of("run", device="cuda").memory_advice
    monkeypatch.setattr(torch.nn.Module, "to", full)
    with pytest.raises(compgen.InputError, match=r"out of memory.*--device cpu"):
        compgen.load_run(run_folder(smoke.folder, "lstm"), device="cpu")


def test_a_file_that_is_briefly_held_open_is_still_replaced(tmp_path, monkeypatch):
    replace = os.replace
    refusals = [PermissionError(), PermissionError()]

    def as_on_windows(new, old):
        if refusals:
            raise refusals.pop()
        replace(new, old)

    monkeypatch.setattr(os, "replace", as_on_windows)
    write_file(tmp_path / "run.json", "new")
    assert (tmp_path / "run.json").read_text() == "new"
