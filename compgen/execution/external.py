"""Carry out the runs of models that are not trained here.

They wait on files or a server, so they run in this process, one after another, whatever the executor.
"""

import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import compgen
from compgen.execution.job import Emit, Job, describe_os_error
from compgen.external.api.client import ServerError
from compgen.external.base import ReplySource
from compgen.external.evaluate import ExternalEvaluator
from compgen.metrics.diagnostic import DIAGNOSTICS, diagnostics_for
from compgen.store.run_folder import ERROR_LOG, HISTORY, PREDICTIONS, RunFolder, locked
from compgen.store.run_spec import RunSpec
from generator.common.errors import InputError
from generator.common.storage import atomic_file, remove_partial_files, write_file
from generator.splits import SplitSet

_LOCK_WAIT_SECONDS = 1  # `status` holds the lock for an instant
_encode = json.JSONEncoder(ensure_ascii=False).encode


def run_external(jobs: Sequence[Job], sources: Mapping[str, ReplySource], emit: Emit) -> None:
    """Score each job from the source of its name, and end it with one `end` event. A failure stops no other run."""
    for job in jobs:
        folder = RunFolder(Path(job.folder))
        versions = {"compgen": compgen.__version__, "python": platform.python_version()}
        record = job.record.updated(external=True, has_weights=False, versions=versions)
        with locked(folder.path, _LOCK_WAIT_SECONDS):
            try:
                # After a kill or Ctrl-C, a run that is left "running" counts as interrupted.
                folder.write(record.updated(status="running"))
                folder.write(record.updated(**_score(job, folder, sources[job.name], emit), status="finished"))
            except Exception as error:
                folder.write_failure(record, _describe(error), error)
                emit({"run": job.name, "kind": "end", "status": "failed", "error": _describe(error)})
            else:
                emit({"run": job.name, "kind": "end", "status": "finished", "error": ""})


def _score(job: Job, folder: RunFolder, source: ReplySource, emit: Emit) -> dict[str, Any]:
    """Write the run's files, and return what run.json says of them."""

    def on_progress(done: int, total: int) -> None:
        if not done:
            emit({"run": job.name, "kind": "note", "text": f"sending {total:,} requests"})
        emit({"run": job.name, "kind": "step", "step": done, "steps": total})

    remove_partial_files(folder.path)
    run = RunSpec.from_record(job.record, folder.path)
    splits = SplitSet(Path(job.data_folder))
    if not run.is_described_by(job.record) or splits.hashes != run.data:
        raise InputError("a file or the data changed while the study was running; run it again")
    diagnostics = diagnostics_for(job.record.config, map(DIAGNOSTICS.parse, job.diagnostics))
    evaluator = ExternalEvaluator(run, splits, source, diagnostics, on_progress)
    with atomic_file(folder.path / PREDICTIONS) as file:
        for name in evaluator.split_names:
            lines = (_encode(row) + "\n" for row in evaluator.rows(name))
            # Half of a surrogate pair, which a cut-off output can end in, stays a JSON escape.
            file.writelines(line.encode(errors="backslashreplace") for line in lines)
    write_file(folder.path / HISTORY, "epoch\n")
    (folder.path / ERROR_LOG).unlink(missing_ok=True)
    return {**evaluator.facts(), "epochs": 0, "files": folder.hashes(HISTORY, PREDICTIONS)}


def _describe(error: Exception) -> str:
    if isinstance(error, InputError | ServerError):
        return str(error)
    if isinstance(error, OSError):
        return describe_os_error(error)
    return f"crashed: {error!r} (the traceback is in the run's {ERROR_LOG})"
