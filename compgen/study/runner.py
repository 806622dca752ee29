"""`run_study`: everything from the study file to the report."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from compgen.report.build import Report, write_report
from compgen.study.definition import Study
from compgen.study.folder import Index, StudyFolder
from compgen.study.job import Job
from compgen.study.loading import StudySource, load_study
from compgen.study.local import default_jobs, run_in_this_process, run_in_workers
from compgen.study.overrides import Overrides
from compgen.study.prepare import Plan, install, make_plan
from compgen.study.progress import Reporter
from compgen.study.run import LOCK, locked, slug
from generator.errors import InputError
from generator.parts import is_built_in
from generator.splits import STAGING_PREFIX, staging_folder
from generator.storage import remove_partial_files

_LOCK_WAIT_SECONDS = 1  # `status` holds the lock for an instant


def run_study(
    study: StudySource,
    out: str | Path | None = None,
    *,
    overrides: Overrides = (),
    jobs: int | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> Report:
    """Make the data, train what is not yet trained, and write the report.

    `study` is a path, a bundled name or a mapping. `overrides` maps dotted keys to values, or lists
    "key=value" texts. A failed run does not raise: it is listed in the result's `unfinished`.
    """
    loaded = load_study(study, overrides)
    folder = output_folder(loaded, out)
    device, jobs = resolve_resources(device, jobs)
    reporter = Reporter(quiet)
    with _claimed(folder):
        with staging_folder(folder.path) as staging:
            plan = make_plan(loaded, folder, staging, reporter.say)
            index = install(plan, folder, reporter.say)
        _mention_audit(index, reporter)
        pending = _pending_jobs(plan, folder, device)
        total = len({entry.run for entry in index.runs})
        reporter.say(f"Runs: {total - len(pending)} already finished, {len(pending)} to do on {device}")
        with reporter.expect(len(pending)):
            if _workers_can_import(loaded):
                run_in_workers(pending, jobs, loaded.outline.plugins, reporter)
            else:
                run_in_this_process(pending, reporter)
        report = write_report(folder)
    # A run may have been unable to record why it failed.
    failures = {run: f"failed: {error}" for run, error in reporter.failures.items()}
    return replace(report, unfinished={**report.unfinished, **failures})


def output_folder(study: Study, out: str | Path | None) -> StudyFolder:
    folder = StudyFolder(Path("results", slug(study.outline.name)) if out is None else out)
    folder.require_ours_or_free(study.source)
    return folder


def resolve_resources(device: str, jobs: int | None) -> tuple[str, int]:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    if device != "cpu":
        from compgen.training.devices import choose_device

        device = choose_device(device).type
    return device, jobs or default_jobs(device)


@contextmanager
def _claimed(folder: StudyFolder) -> Iterator[None]:
    """Lock the folder and clear what a kill left. A study that is refused leaves no folder behind."""
    is_new = not folder.path.exists()
    with locked(folder.path, _LOCK_WAIT_SECONDS):
        for leftover in folder.path.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(leftover)
        remove_partial_files(folder.path)
        try:
            yield
        finally:
            if is_new and not folder.has_index():
                with suppress(OSError):
                    (folder.path / LOCK).unlink()
                    folder.path.rmdir()


def _mention_audit(index: Index, reporter: Reporter) -> None:
    for dataset in index.datasets.values():
        for warning in dataset["warnings"]:
            reporter.say(f"Warning: {warning}")
        serious = [finding for finding in dataset["audit"]["findings"] if finding["severity"] != "note"]
        if kinds := dict.fromkeys(finding["kind"].replace("_", " ") for finding in serious):
            reporter.say(f"The data audit found: {', '.join(kinds)}. The report has the details.")


def _pending_jobs(plan: Plan, folder: StudyFolder, device: str) -> list[Job]:
    jobs = {}
    # Seed by seed, so that a study stopped early can already compare its models.
    for entry, run in sorted(plan.runs, key=lambda pair: plan.study.outline.seeds.index(pair[1].seed)):
        run_folder = folder.run_folder(entry.run)
        if run_folder.state(run.data)[0] != "finished":
            data_folder = (folder.path / entry.dataset).resolve()
            jobs[entry.run] = Job(run.record(), str(run_folder.path.resolve()), str(data_folder), device)
    return list(jobs.values())


def _workers_can_import(study: Study) -> bool:
    own = [type(part) for arm in study.arms for part in arm.recipe.parts.values() if not is_built_in(type(part))]
    return not own or (bool(study.outline.plugins) and all(part.__module__ != "__main__" for part in own))
