"""Runs that the first release named, when it hashed only the file that registers a part.

Such a run is kept rather than trained again. Its record then gains today's hashes, so that a later edit is noticed.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compgen.store.code_record import CodeRecord
from compgen.store.run_folder import is_locked, locked
from compgen.store.run_spec import RunSpec
from compgen.store.study_folder import DATA, StudyFolder
from generator.common.errors import listed
from generator.common.storage import read_record
from generator.splits import MANIFEST
from generator.tasks import TASKS

_LOCK_WAIT_SECONDS = 1


def under_early_name(run: RunSpec, folder: StudyFolder) -> RunSpec:
    """Return the run under its early name if the folder has it so, and its code is not known to differ."""
    early = replace(run, has_early_name=True)
    if not run.code or early.identity == run.identity or folder.run_folder(run.name).path.exists():
        return run
    record = folder.run_folder(early.name).read_if_valid()
    is_the_same = record and ("code" not in record or record.get("full_identity") == run.full_identity)
    return early if is_the_same else run


def early_name_warning(runs: Sequence[RunSpec], folder: StudyFolder) -> list[str]:
    """Return a warning if any of the runs is being kept on trust."""
    unchecked = _unchecked(runs, folder)
    if not unchecked:
        return []
    files = {file for run in unchecked for parts in run.code.values() for each in parts.values() for file, _ in each}
    return [
        f"{listed(run.name for run in unchecked)} came from an earlier compgen, which did not record all of "
        f"{listed(sorted(files))}. If you have edited those files since, delete these runs to train them again"
    ]


def record_code(runs: Sequence[RunSpec], folder: StudyFolder) -> None:
    for run in _unchecked(runs, folder):
        stored = folder.run_folder(run.name)
        if not is_locked(stored.path):
            with locked(stored.path, _LOCK_WAIT_SECONDS):
                stored.write({**stored.read(), "code": run.code, "full_identity": run.full_identity})


def early_task_code(record: dict[str, Any], run: Path) -> CodeRecord:
    """What the first release kept of a user's task: the hash of its file, in the manifest of the study's data."""
    manifest = run.resolve().parent.parent / DATA / MANIFEST
    task = TASKS.parts.get(record.get("task", ""))
    if "code" in record or not (task and task.part_sources and manifest.is_file()):
        return {}
    source = read_record(manifest, "data")["data"].get("source_sha256")
    # Nothing is known of the other files, so they count as unchanged.
    return {TASKS.kind: {task.part_name: [["", source], *task.part_sources[1:]]}} if source else {}


def _unchecked(runs: Sequence[RunSpec], folder: StudyFolder) -> list[RunSpec]:
    return [run for run in runs if run.has_early_name and "code" not in folder.run_folder(run.name).read()]
