"""Send runs to Slurm as a job array, and carry out each one on its node."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from compgen.config.plugins import load_plugins
from compgen.config.schema import Slurm
from compgen.execution.job import STOP_SIGNALS, Emit, Job, deferred_signals, worker_environment
from compgen.execution.progress import Reporter
from compgen.store.run_folder import RunFolder
from compgen.store.study_folder import SLURM, StudyFolder
from generator.common.errors import InputError
from generator.common.storage import read_record, write_record

# Send runs to Slurm as a job array, and find them again with `squeue` alone.
#
# Each submission is recorded under a unique job name before `sbatch` is called, so whenever this
# process dies, a later one still sees what is queued.


_SUBMISSION = "submission.json"
# Inside an allocation these describe that allocation. The SBATCH_ ones would overrule what compgen finds its jobs by.
_NOT_PASSED_ON = re.compile(
    r"(SLURMD?|SRUN|SUBMITIT)_(?!CONF|JWT).*"
    r"|SBATCH_(JOB_NAME|ARRAY_INX|OUTPUT|ERROR|SIGNAL|NO_REQUEUE|REQUEUE|CLUSTERS|WAIT)"
)
_WARNING_SECONDS = 90
_POLL_SECONDS = (1.0, 30.0)  # the wait between polls grows from one to the other


class QueuedRun(NamedTuple):
    job_id: str
    state: str  # Slurm's, such as PENDING
    logs: Path


class SlurmUnreachable(InputError):
    pass


def require_slurm(folder: StudyFolder) -> None:
    if find_spec("submitit") is None:
        raise InputError("--executor slurm needs submitit; in compgen's folder, run: pip install '.[slurm]'")
    if missing := [tool for tool in ("sbatch", "srun", "squeue") if not shutil.which(tool)]:
        raise InputError(f"--executor slurm needs `{missing[0]}`, which is not on the PATH; run it on a login node")
    path = str(folder.path.resolve())
    if not path.isprintable() or set(path) & set("%\\'\""):
        raise InputError(f"Slurm cannot write logs under {path!r}; choose an --out without %, \\ or quotes")


def submit(jobs: Sequence[Job], settings: Slurm, plugins: Sequence[str], folder: StudyFolder) -> None:
    import submitit

    for start in range(0, len(jobs), settings.array_size):
        array = jobs[start : start + settings.array_size]
        name = f"compgen-{uuid.uuid4().hex[:12]}"
        logs = folder.path.resolve() / SLURM / name
        write_record(logs / _SUBMISSION, {"folder": str(logs), "runs": [job.name for job in array]})
        executor = submitit.SlurmExecutor(logs)
        executor.update_parameters(job_name=name, **_parameters(settings, logs, _threads(array)))
        try:
            with _without_inherited_settings(), executor.batch():
                for job in array:
                    executor.submit(run_on_node, job.as_json(), list(plugins), settings.requeues)
        except submitit.core.utils.FailedJobError as error:
            reason = " ".join(str(error).split())
            raise InputError(f"Slurm refused the jobs: {reason}; check the study's `slurm:` section") from None


def asks_for_a_gpu(settings: Slurm) -> bool:
    """Through `gpus`, or through an option such as `gres: gpu:a100:1`."""
    options = settings.options
    resources = [options.get("gres", ""), options.get("tres-per-task", "")]
    if settings.gpus or any(re.search(r"(^|[,/])gpu\b(?!.*[:=]0$)", str(resource)) for resource in resources):
        return True
    return any(name.startswith("gpus") and value not in (0, "0") for name, value in options.items())


def _threads(jobs: Sequence[Job]) -> int:
    return max(job.record.train.threads for job in jobs)


@contextmanager
def _without_inherited_settings() -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if _NOT_PASSED_ON.fullmatch(name)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def queued_runs(folder: StudyFolder) -> dict[str, QueuedRun]:
    """The folder's runs that Slurm still holds, waiting or running."""
    submissions = {}
    for path in (folder.path.resolve() / SLURM).glob(f"*/{_SUBMISSION}"):
        record = read_record(path, "folder", "runs")
        if record["folder"] == str(path.parent):  # otherwise this is a copy, and the jobs write to the original
            submissions[path.parent.name] = path.parent, record["runs"]
    if not submissions or not shutil.which("squeue"):
        return {}
    queued = {}
    for line in _squeue(list(submissions)).splitlines():
        name, index, job_id, state = line.split()
        logs, runs = submissions[name]
        queued[runs[int(index) if index.isdecimal() else 0]] = QueuedRun(job_id, state, logs)
    return queued


def wait_for(jobs: Sequence[Job], folder: StudyFolder, emit: Emit) -> None:
    """Return once Slurm holds none of the jobs. Stopping this leaves them in the queue."""
    waiting = {job.name: job for job in jobs}
    last_seen: dict[str, QueuedRun] = {}
    pause = _POLL_SECONDS[0]
    while waiting:
        try:
            queued = queued_runs(folder)
        except SlurmUnreachable as error:  # busy controllers time out now and then
            emit({"run": next(iter(waiting)), "kind": "note", "text": f"{error}; still waiting"})
            time.sleep(_POLL_SECONDS[1])
            continue
        for name in list(waiting):
            if name not in queued:
                emit({"run": name, "kind": "end", **_outcome(waiting.pop(name), last_seen.get(name))})
            elif queued[name] != last_seen.get(name):
                last_seen[name] = now = queued[name]
                emit({"run": name, "kind": "note", "text": f"Slurm job {now.job_id} is {now.state.lower()}"})
        if waiting:
            time.sleep(pause)
            pause = min(pause * 1.1, _POLL_SECONDS[1])


def _outcome(job: Job, last_seen: QueuedRun | None) -> dict[str, str]:
    state, detail = RunFolder(Path(job.folder)).state(job.record.data)
    if state in ("finished", "failed"):
        return {"status": state, "error": detail}
    logs = last_seen.logs if last_seen else Path(job.folder).parents[1] / SLURM
    causes = "cancelled, out of memory, or out of requeues"
    return {"status": "failed", "error": f"its Slurm job ended early ({causes}); the logs are in {logs}"}


def _parameters(settings: Slurm, logs: Path, threads: int) -> dict[str, Any]:
    exports = [f"export {name}={shlex.quote(value)}" for name, value in worker_environment().items()]
    options = {name: value for name, value in settings.options.items() if value is not False}
    return {
        "partition": settings.partition,
        "account": settings.account,
        "time": settings.minutes,
        "ntasks_per_node": 1,  # or srun starts the run once for each CPU that it was given
        "cpus_per_task": max(settings.cpus, threads),
        "mem": settings.memory_gb and f"{round(settings.memory_gb * 1024)}M",
        "gres": f"gpu:{settings.gpus}" if settings.gpus else None,
        "array_parallelism": settings.parallel,
        # Slurm may signal up to a minute early, so a short job needs a short warning to get any work done.
        "signal_delay_s": min(_WARNING_SECONDS, settings.minutes * 10),
        "wckey": None,
        "stderr_to_stdout": True,
        "setup": [*settings.setup, *exports],
        "additional_parameters": {**options, "requeue": True, "chdir": str(logs)},
    }


def _squeue(names: list[str]) -> str:
    command = ["squeue", "--noheader", "--all", "--array", f"--name={','.join(names)}", "--format=%j %K %i %T"]
    # A user's SQUEUE_STATES or SLURM_CLUSTERS would hide jobs, and they would be sent twice.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SLURM_CLUSTERS"))
    }
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode:
        reason = " ".join(result.stderr.split())
        raise SlurmUnreachable(f"squeue failed ({reason}), so it is not known which runs are queued; try again")
    return result.stdout


# What one task of the job array does on its node.


def run_on_node(job_fields: dict[str, Any], plugins: list[str], requeues: int) -> None:
    """Train until done or signalled.

    Slurm warns of the time limit with SIGUSR2, and the job then requeues itself. SIGTERM means that
    Slurm is requeueing or cancelling it, so it only saves.
    """
    # Replaces submitit's handlers, which would leave in the middle of a step without saving.
    with deferred_signals((*STOP_SIGNALS, signal.SIGUSR2)) as stop:
        from compgen.execution.training_step import execute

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
