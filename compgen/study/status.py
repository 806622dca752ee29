"""`study_status`: where each run in an output folder stands."""

from dataclasses import dataclass
from pathlib import Path

from compgen.config.yaml_reader import as_text
from compgen.execution.slurm import queued_runs
from compgen.store.record import DIVERGED
from compgen.store.run_folder import HISTORY, RESUME, RunFolder, is_locked
from compgen.store.study_folder import RUNS, StudyFolder
from generator.common.errors import InputError


@dataclass(frozen=True)
class RunStatus:
    run: str
    model: str
    seed: int | None
    state: str  # pending, queued, running, interrupted, finished, failed, damaged, superseded or, of a trial, diverged
    epochs: int
    detail: str


@dataclass(frozen=True)
class StudyStatus:
    in_use: bool
    runs: list[RunStatus]


def study_status(out: str | Path) -> StudyStatus:
    """Say where each run in a study's folder stands, checking its files. Nothing is written.

    Args:
        out: the study's output folder.

    Returns:
        Whether the folder is `in_use` by another process, and its `runs`. Each has a `state`, such as "finished"
        or "damaged", the `epochs` that it has trained, and a `detail` that explains the state.
    """
    folder = StudyFolder(out)
    index = folder.read_index()
    runs = []
    queued = queued_runs(folder)
    for entry in (*index.trials, *index.runs):
        run = folder.run_folder(entry.run)
        state, detail = run.state(index.hashes(entry))
        if entry.run in queued and state != "finished":
            job = queued[entry.run]
            state = "running" if job.state == "RUNNING" else "queued"
            detail = f"Slurm job {job.job_id}"
        elif state == "interrupted" and (damage := _checkpoint_damage(run)):
            state = "damaged"
            detail = damage
        if entry in index.trials:
            state = DIVERGED if detail.startswith(DIVERGED) else state
            detail = f"a trial of {as_text(entry.tuned)}" + (f"; {detail}" if detail else "")
        runs.append(RunStatus(entry.run, entry.arm, entry.seed, state, epochs_done(run), detail))
    current = {entry.run for entry in (*index.trials, *index.runs)}
    for path in sorted((folder.path / RUNS).glob("*/")):
        if path.name not in current:
            record = RunFolder(path).read_if_valid()
            epochs = epochs_done(RunFolder(path))
            detail = "from earlier settings; kept, but not in the results"
            model, seed = (record.model, record.seed) if record else ("", None)
            runs.append(RunStatus(path.name, model, seed, "superseded", epochs, detail))
    return StudyStatus(is_locked(folder.path), runs)


def epochs_done(run: RunFolder) -> int:
    history = run.path / HISTORY
    return max(history.read_bytes().count(b"\n") - 1, 0) if history.is_file() else 0


def _checkpoint_damage(run: RunFolder) -> str | None:
    if not (run.path / RESUME).exists():
        return None
    from compgen.training.checkpoint import load_tensors

    try:
        load_tensors(run.path / RESUME)
    except InputError as error:
        return str(error)
    return None
