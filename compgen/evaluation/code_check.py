"""Check that a stored run is being opened with the code that made it."""

from pathlib import Path

from compgen.store.code_record import describe_code, edited_code
from compgen.store.record import RunRecord
from compgen.store.run_folder import RECORD
from compgen.store.run_spec import RunSpec
from generator.common.errors import InputError, listed
from generator.common.registry import is_built_in
from generator.tasks import TASKS

_HOW_TO_LOAD = "give its file with --plugin, or `plugins=` in Python"


def code_warnings(run: RunSpec, record: RunRecord, path: Path) -> list[str]:
    """Return a warning for edited code, and for a task that is not loaded.

    Args:
        run: the run, rebuilt from its record with the parts that are loaded now.
        record: its run.json.
        path: its folder.

    Raises:
        InputError: a built-in part stands in for the user's part of the same name, or a task that respells
            problems is not loaded.
    """
    own = run.recipe.user_parts()
    loaded = describe_code(own)
    recorded = [(kind, name) for kind, names in run.code.items() if kind != TASKS.kind for name in names]
    is_same = bool(record.imported) or run.is_described_by(record)
    if not is_same and (not own or any(name not in loaded.get(kind, ()) for kind, name in recorded)):
        raise InputError(
            f"{path} was not made with the built-in parts that its {RECORD} names. If a plugin has a part "
            f"of the same name, {_HOW_TO_LOAD}; otherwise restore the record"
        )
    edited = edited_code(run.code)
    if not (is_same or edited):  # a file that a setting names has changed, or one that the record does not list
        files = dict.fromkeys(part.part_sources[0][0] for part in own)
        edited = [f"the code or a file of {listed(repr(part.part_name) for part in own)} (in {', '.join(files)})"]
    warnings = []
    if edited:
        warnings.append(f"{listed(edited)} has changed since {path} was made, so its results may differ")
    task = TASKS.parts.get(record.task)
    is_missing = task is None or (TASKS.kind in run.code and is_built_in(task))
    if record.task and is_missing and record.task_normalizes is not False:
        message = f"the run's task {record.task!r} is not loaded, so problems would lack its spelling; {_HOW_TO_LOAD}"
        if record.task_normalizes:
            raise InputError(message)
        warnings.append(message)
    return warnings
