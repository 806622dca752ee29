"""Kills, signals, full disks and failing runs, through the real command line."""

import errno
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers import COMMAND, assert_refused, cli, outputs, run_folder, write

import compgen
from compgen.store.run_folder import is_locked
from generator.common.storage import write_file

RUN = ["run", "smoke", "--device", "cpu", "--jobs", "2", "--set", "train.epochs=24", "--set", "train.batch_size=16"]


def start(out):
    return subprocess.Popen(
        [*COMMAND, *RUN, "--out", out],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_for_an_epoch(process):
    assert any(": epoch" in line for line in process.stderr)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert cli(*RUN, "--jobs", "1", "--out", out).returncode == 0
    assert len(outputs(out)) == 6
    return outputs(out)


@pytest.mark.slow
def test_kills_and_signals_lose_nothing(unbroken):
    delays = random.Random(0)
    for number, send in [
        (signal.SIGKILL, os.killpg),
        (signal.SIGINT, os.killpg),
        (signal.SIGTERM, os.kill),
        (signal.SIGKILL, os.kill),
    ]:
        with start("out") as process:
            wait_for_an_epoch(process)
            time.sleep(delays.uniform(0, 0.1))
            send(process.pid, number)
            said = process.stderr.read()  # returns only when every worker has gone too
        assert "Traceback" not in said
        assert not any(map(is_locked, Path("out/runs").iterdir()))
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number
            assert "saved" in said
        assert "interrupted" in {run.state for run in compgen.study_status("out").runs}
    result = cli(*RUN, "--out", "out")
    assert result.returncode == 0
    assert "resuming from step" in result.stderr
    assert outputs("out") == unbroken
    assert not [*Path("out").rglob("*.partial"), *Path("out").rglob("resume.*")]


@pytest.mark.slow
def test_a_second_process_and_a_damaged_checkpoint(unbroken):
    with start("out") as process:
        wait_for_an_epoch(process)
        os.killpg(process.pid, signal.SIGSTOP)
        try:
            assert_refused(cli(*RUN, "--out", "out"), "in use by another")
            assert "running" in cli("status", "out").stdout
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.stderr.read()
    checkpoint = next(Path("out").glob("runs/*/resume.safetensors"))
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert "damaged" in {run.state for run in compgen.study_status("out").runs}
    assert "resume.safetensors is damaged" in cli(*RUN, "--out", "out").stderr
    assert outputs("out") == unbroken


FAULTY = """
import os, signal, compgen

@compgen.MODELS.register("faulty")
class Faulty(compgen.Architecture):
    how: str

    def build(self, vocabulary_size):
        print("a stray print")
        if self.how == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.how == "memory":
            import torch
            torch.empty(1 << 60, dtype=torch.uint8)
        raise ValueError("no such layer")
"""


@pytest.mark.slow
def test_failing_runs_are_marked_while_the_others_finish():
    write("faulty.py", FAULTY)
    models = {how: f"{{arch: faulty, how: {how}}}" for how in ("killed", "memory", "crash")}
    models |= {
        name: f"{{arch: lstm, hidden: 8, train: {{lr: {rate}}}}}" for name, rate in (("nan", 1e38), ("wild", 1e4))
    }
    changes = [word for name, model in models.items() for word in ("--set", f"models.{name}={model}")]
    result = cli("run", "smoke", "--out", "out", "--device", "cpu", "--set", "plugins=[faulty.py]", *changes)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "stray" not in result.stdout
    found = {run.model: f"{run.state} {run.detail}" for run in compgen.study_status("out").runs}
    expected = {
        "killed": "process died",
        "memory": "out of memory",
        "crash": "no such layer",
        "nan": "diverged",
        "wild": "diverged",
    }
    assert all(found[model].startswith("failed") and cause in found[model] for model, cause in expected.items()), found
    assert set(compgen.load_results("out")["model"]) == {"lstm", "transformer"}
    assert "diverged" in Path("out/report.html").read_text()
    assert "ValueError" in (run_folder("out", "crash") / "error.log").read_text()


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_study_recovers(smoke):
    def limit_file_size():  # room for the data, but not for the transformer's checkpoint
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = cli("run", "smoke", "--out", "out", "--device", "cpu", preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "the disk is full" in result.stderr
    assert "resume.safetensors" in result.stderr
    compgen.run_study("smoke", "out", device="cpu", quiet=True)
    assert outputs("out") == outputs(smoke.folder)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write("file", "old")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="file"):
        write_file(path, "new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]
