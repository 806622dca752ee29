"""What one task of the job array does on its node."""

import os
import signal
import subprocess
from typing import Any

from compgen.config.plugins import load_plugins
from compgen.execution.job import Job
from compgen.execution.progress import Reporter
from compgen.execution.signals import STOP_SIGNALS, deferred_signals


def run_on_node(job_fields: dict[str, Any], plugins: list[str], requeues: int) -> None:
    """Train until done or signalled.

    Slurm warns of the time limit with SIGUSR2, and the job then requeues itself. SIGTERM means that
    Slurm is requeueing or cancelling it, so it only saves.
    """
    # Replaces submitit's handlers, which would leave in the middle of a step without saving.
    with deferred_signals((*STOP_SIGNALS, signal.SIGUSR2)) as stop:
        from compgen.execution.pipeline import execute

        load_plugins(plugins)
        (status,) = execute([Job.from_json(job_fields)], Reporter().expect(1), stop.asked)
        may_requeue = int(os.environ.get("SLURM_RESTART_COUNT", "0")) < requeues
        if status == "interrupted" and signal.SIGUSR2 in stop.signals and may_requeue:
            subprocess.run(["scontrol", "requeue", _job_id()], check=False)


def _job_id() -> str:
    """The last task's plain id is also the array's, and would requeue all of it."""
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]
