"""`build_report`: a study's report made again from its runs, and its index too if that is damaged."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from compgen.config.load import load_study
from compgen.config.plugins import load_plugins
from compgen.report.build import Report, write_report
from compgen.report.results import StudyResults
from compgen.report.results_file import has_results
from compgen.store.run_folder import locked
from compgen.store.study_folder import INDEX, RESULTS, RUNS, DamagedIndex, StudyFolder
from compgen.study.plan import index_of, make_plan
from generator.common.errors import InputError

_LOCK_WAIT_SECONDS = 1


def build_report(out: str | Path, *, plugins: Iterable[str | Path] = ()) -> Report:
    """Rebuild a study's tables, figures and report from its finished runs.

    A damaged index.json is rebuilt too. If rows of results.csv would be lost, the earlier report is kept in previous/.

    Args:
        out: the study's output folder. An archive in previous/ is refused.
        plugins: the files that define its own diagnostics. No code that the folder names is run unasked.

    Returns:
        The report, whose files are written into `out`.
    """
    folder = StudyFolder(out)
    folder.require_outside_archives()
    load_plugins(plugins)
    try:
        folder.read_index()
    except DamagedIndex:
        _rebuild_index(folder)
    results = StudyResults.read(folder)
    if not results.finished and has_results(folder):
        raise InputError(
            f"{folder.path / RUNS} has no finished run of this study, so a new report would be empty; "
            f"{RESULTS} is left as it is. Restore the runs, or run the study again"
        )
    return write_report(results, folder)


def _rebuild_index(folder: StudyFolder) -> None:
    """Plan the folder's own study again, which names the same runs."""
    cannot = f"{folder.path / INDEX} is damaged or missing, and cannot be rebuilt from the folder alone"
    cure = f"Run the study again with --out {folder.path}, which keeps its finished runs"
    if (study_file := folder.written_study()) is None:
        raise InputError(f"{cannot}, as its study.yaml is gone or edited. {cure}")
    with locked(folder.path, _LOCK_WAIT_SECONDS), TemporaryDirectory() as staging:
        try:
            study = load_study(study_file, {"plugins": [], "track": []})
            plan = make_plan(study, folder, Path(staging), lambda _: None)
        except InputError as error:
            raise InputError(f"{cannot}: {error} Give any plugin with --plugin. {cure}") from None
        if any(splits.folder != folder.path / home for home, splits in plan.datasets.items()):
            raise InputError(f"{cannot}, as its data is gone or was made by other code. {cure}")
        # Otherwise an edited plugin would pass finished runs off as never started.
        absent = [run for _, run in plan.runs if not folder.run_folder(run.name).path.exists()]
        planned = {run.name for _, run in plan.runs}
        has_others = any(path.name not in planned for path in folder.path.glob(f"{RUNS}/*/"))
        if has_others and any(run.code for run in absent):
            raise InputError(f"{cannot}, as a plugin is not the one that made its runs. {cure}")
        folder.write_index(replace(index_of(plan, None), study=folder.recorded_study()))
