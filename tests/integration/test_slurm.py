"""Studies on a real one-node Slurm, with accounting off."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from helpers import ROOT, assert_refused, cli, outputs

import compgen

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("slurm"),  # there is one Slurm on a machine
    pytest.mark.skipif(not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs Slurm's daemons, and root"),
]
ON_SLURM = ["--executor", "slurm", "--set", "slurm={minutes: 10, memory_gb: 1.5, options: {comment: it's $HOME}}"]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, output_of("squeue")
        time.sleep(0.2)


@pytest.fixture(scope="module", autouse=True)
def cluster():
    # Not under pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        with subprocess.Popen([ROOT / "tests/one-node-slurm", folder]) as daemons:
            try:
                until(lambda: Path(folder, "slurmd.log").exists() and "idle" in output_of("sinfo"), 60)
                yield
            finally:
                output_of("scancel", "--partition=main")
                daemons.terminate()


def states(out):
    return [run.state for run in compgen.study_status(out).runs]


def test_requeued_jobs_give_the_local_results():
    run = ["run", "smoke", "--set", "train.epochs=120"]
    out = Path("my $results")
    output_of("scontrol", "update", "PartitionName=main", "State=DOWN")
    for _ in range(2):
        result = cli(*run, *ON_SLURM, "--out", out, "--no-wait")
        assert result.returncode == 0, result.stderr
    assert "2 already queued, 0 to do" in result.stderr
    jobs = output_of("squeue", "--noheader", "--array", "--format=%i").split()
    assert len(jobs) == 2
    assert "_" in jobs[0]
    assert states(out) == ["queued"] * 2
    assert output_of("squeue", "--noheader", "--format=%l %m %k").startswith("10:00 1.50G it's $HOME")

    output_of("scontrol", "update", "PartitionName=main", "State=UP")
    until(lambda: len(list(out.glob("runs/*/history.csv"))) == 2)
    output_of("scontrol", "requeue", jobs[0])  # as pre-emption does
    output_of("scancel", "--signal=USR2", jobs[1])  # as the time limit does
    until(lambda: states(out) == ["queued"] * 2)

    result = cli(*run, "--out", out, "--device", "cpu")  # even the local executor leaves them to Slurm
    assert result.returncode == 0, result.stderr
    assert "2 already queued, 0 to do" in result.stderr, result.stderr
    assert ["resuming from step" in log.read_text() for log in out.glob("slurm/*/*.out")] == [True] * 2
    assert cli(*run, "--out", "local", "--device", "cpu").returncode == 0
    assert outputs(out) == outputs("local")
    assert (out / "results.csv").read_bytes() == Path("local/results.csv").read_bytes()


def test_a_refused_or_cancelled_job_is_reported_and_sent_again():
    run = ["run", "smoke", "--set", "models.transformer=null", "--out", "out", *ON_SLURM]
    assert_refused(cli(*run, "--set", "slurm.partition=nowhere"), "Slurm refused", "partition")
    result = cli(*run, "--set", "slurm.setup=[exit 3]")
    assert result.returncode == 1
    assert "ended early" in result.stderr
    assert states("out") == ["pending"]
    # As if typed inside another allocation, whose settings would clash with ours or hide the job.
    inherited = {"SLURM_MEM_PER_CPU": "100", "SLURM_MEM_PER_NODE": "100", "SBATCH_JOB_NAME": "other"}
    assert cli(*run, "--set", "slurm.options={exclusive: true}", env=os.environ | inherited).returncode == 0
    assert states("out") == ["finished"]
    # With the whole node, srun would start a task on each of its CPUs.
    assert not list(Path("out").glob("slurm/*/*_1_log.out"))
    assert all("--ntasks-per-node=1" in script.read_text() for script in Path("out").glob("slurm/*/*submission.sh"))


def test_tuning_is_sent_in_rounds():
    changes = ["--set", "models.transformer=null", "--set", "train.epochs=1", "--set", "tune.train.lr=[0.01, 1e6]"]
    result = cli("run", "smoke", *changes, "--out", "out", *ON_SLURM)
    assert result.returncode == 0, result.stderr
    assert states("out") == ["finished", "diverged", "finished"]
    assert len(list(Path("out/slurm").iterdir())) == 2
