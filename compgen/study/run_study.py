"""`run_study` and `build_report`: everything from the study file, or from its finished runs, to the report."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.plugins import load_plugins
from compgen.config.study import Study
from compgen.execution import slurm
from compgen.execution.job import Job, can_share_a_gpu, in_stages
from compgen.execution.local import default_jobs, may_have_a_gpu, run_in_this_process, run_in_workers, visible_cards
from compgen.execution.progress import Reporter
from compgen.execution.run_attempt import RunAttempt, score_replies
from compgen.metrics.diagnostic import annotators, diagnostics_for
from compgen.report.build import Report, write_report
from compgen.report.results import StudyResults
from compgen.report.results_file import has_results
from compgen.store.record import DIVERGED, RunSpec, slug
from compgen.store.run_folder import LOCK, RunFolder, is_locked, locked
from compgen.store.study_folder import FIGURES, INDEX, RESULTS, RUNS, TABLES, DamagedIndex, Index, StudyFolder
from compgen.study.plan import Plan, commit_plan, index_of, make_plan
from generator.common import limits
from generator.common.errors import InputError, suggest
from generator.common.registry import is_built_in
from generator.common.storage import remove_partial_files
from generator.operators import OPERATORS
from generator.splits import STAGING_PREFIX, staging_folder

_LOCK_WAIT_SECONDS = 1  # `status` holds the lock for an instant


def run_study(
    study: StudySource,
    out: str | Path | None = None,
    *,
    overrides: Overrides = (),
    limit: int | None = None,
    jobs: int | None = None,
    device: str = "auto",
    executor: str | None = None,
    wait: bool = True,
    quiet: bool = False,
) -> Report:
    """Make the data, train what is not yet trained, and write the report.

    Args:
        study: a study file's path, a bundled study's name, or a mapping with the keys of a study file.
        out: the folder to write to. By default it is results/NAME.
        overrides: settings to change, as a mapping of dotted keys to values or a list of "key=value" texts.
        limit: score only this many rows of each held-out split. They are always the same, and keep its mix.
        jobs: the number of worker processes. By default it suits the cores or the GPUs.
        device: "auto", "cpu", "cuda" or "mps".
        executor: "local" for worker processes, "inline" for this process, as a debugger needs, or "slurm".
            By default it is $COMPGEN_EXECUTOR, or "local".
        wait: whether to wait for the runs that Slurm holds.
        quiet: whether to leave out progress and warnings, which go to stderr.

    Returns:
        The report. A run that failed, or that `wait=False` left in Slurm's queue, raises no error:
        it is listed in the report's `unfinished`.
    """
    loaded = load_study(study, overrides, limit)
    folder = output_folder(loaded, out)
    reporter = Reporter(quiet)
    executor = executor or os.environ.get("COMPGEN_EXECUTOR") or "local"
    device, start = _executor(executor, loaded, folder, device, jobs, reporter)
    with _claimed(folder):
        queued = slurm.queued_runs(folder)
        attempted: set[str] = set()
        on_slurm: list[Job] = []
        # The trials of `tune` decide what comes next, so the study is planned again after each round of them.
        while True:
            with staging_folder(folder.path) as staging:
                plan = make_plan(loaded, folder, staging, reporter.log)
                index = commit_plan(plan, folder, reporter.log)
            _mention_warnings(plan, index, reporter)
            pending = [job for job in _pending_jobs(plan, folder, device) if job.name not in attempted]
            if pending or not attempted:
                reporter.log(_describe_work(index, pending, queued, "Slurm" if executor == "slurm" else device))
            attempted.update(job.name for job in pending)
            with reporter.expect(len(pending)):
                external = plan.reply_sources
                for job in pending:
                    if job.name in external:
                        score_replies(RunAttempt(job, reporter, should_stop=lambda: False), external[job.name])
                for stage in in_stages([job for job in pending if job.name not in external]):
                    if on_slurm and not wait:
                        reporter.log("Runs that start from others are not queued; run this again when those end.")
                        break
                    start([job for job in stage if job.name not in queued])
                    on_slurm = [job for job in stage if executor == "slurm" or job.name in queued]
                    if on_slurm and wait:
                        reporter.log("Waiting for Slurm. Ctrl-C leaves the jobs queued; run this again to pick up.")
                        slurm.wait_for(on_slurm, folder, reporter)
            if (on_slurm and not wait) or not any(job.record.is_trial for job in pending):
                break
        report = write_report(StudyResults.read(folder), folder)
    # A run may have been unable to record why it failed. A trial that diverged has only lost.
    states = {run: f"failed: {error}" for run, error in reporter.failures.items() if not error.startswith(DIVERGED)}
    states |= {job.name: "queued" for job in on_slurm if not wait and job.name in report.unfinished}
    return replace(report, unfinished={**report.unfinished, **states})


def _describe_work(index: Index, pending: list[Job], queued: Collection[str], place: str) -> str:
    fresh = [job for job in pending if job.name not in queued]
    finished = len({entry.run for entry in (*index.trials, *index.runs)}) - len(pending)
    in_queue = f", {len(pending) - len(fresh)} already queued" if len(fresh) < len(pending) else ""
    text = f"Runs: {finished} already finished{in_queue}, {len(fresh)} to do on {place}{_kinds_of_work(fresh)}"
    trials = sum(job.record.is_trial for job in fresh)
    return f"{text}. Tuning trials among them: {trials}" if trials else text


def _executor(
    name: str, study: Study, folder: StudyFolder, device: str, jobs: int | None, reporter: Reporter
) -> tuple[str, Callable[[list[Job]], None]]:
    """The device to ask for, and the function that sets jobs going."""
    config = study.config
    if name in ("local", "inline"):
        device, count = resolve_resources(study, device, jobs)
        # One job of a user's own code stays in this process, where a debugger can read the terminal.
        is_debugged = name == "inline" or (jobs == 1 and bool(config.plugins))
        if is_debugged:
            reporter.use_plain_lines()
        if not is_debugged and _workers_can_import(study):
            return device, lambda todo: run_in_workers(todo, count, visible_cards(device), config.plugins, reporter)
        return device, lambda todo: run_in_this_process(todo, reporter)
    if name != "slurm":
        raise InputError(f"unknown executor {name!r}. {suggest(name, ['local', 'inline', 'slurm'])}")
    slurm.require_slurm(folder)
    if not _workers_can_import(study):
        raise InputError("Slurm's nodes cannot see parts defined in a script or notebook; list their file in plugins")
    if jobs is not None:
        raise InputError("--jobs is for the local executor; on Slurm, set slurm.parallel")
    # What this machine has says nothing about the nodes, so the request decides.
    usable = "cuda" if slurm.asks_for_a_gpu(config.slurm) else "cpu"
    if device not in ("auto", "cpu", usable):
        raise InputError(f"device {device!r} cannot be used on Slurm; for cuda, set slurm.gpus to 1")
    device = usable if device == "auto" else device
    _require_device(study, device)
    return device, lambda todo: slurm.submit(todo, config.slurm, config.plugins, folder)


def output_folder(study: Study, out: str | Path | None) -> StudyFolder:
    folder = StudyFolder(Path("results", slug(study.config.name)) if out is None else out)
    folder.require_ours_or_free(study.source)
    return folder


def resolve_resources(study: Study, device: str, jobs: int | None) -> tuple[str, int]:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    if jobs is not None and jobs > limits.RUNS:
        raise InputError(f"--jobs {jobs} passes the limit of {limits.RUNS:,}; lower it")
    if device == "auto" and (all(arm.recipe.model.is_external for arm in study.arms) or not may_have_a_gpu()):
        device = "cpu"  # so torch need not load
    if device != "cpu":
        from compgen.training.devices import choose_device

        device = choose_device(device).type
    _require_device(study, device)
    threads = max((arm.recipe.train.threads for arm in study.arms), default=1)
    share_gpus = all(can_share_a_gpu(arm.recipe) for arm in study.arms)
    return device, jobs or default_jobs(device, threads, share_gpus)


def _require_device(study: Study, device: str) -> None:
    for arm in study.arms:
        if device != "cuda" and (setting := arm.recipe.train.needs_cuda):
            raise InputError(f"{setting} needs a CUDA card, but {arm.model!r} would run on {device}; remove it")


@contextmanager
def _claimed(folder: StudyFolder) -> Iterator[None]:
    """Lock the folder and clear what a kill left. A study that is refused leaves no folder behind."""
    with ExitStack() as held:
        if not folder.path.exists():
            held.callback(_remove_if_unused, folder)  # after the lock is closed, as Windows needs
        held.enter_context(locked(folder.path, _LOCK_WAIT_SECONDS))
        for leftover in folder.path.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(leftover)
        for place in (folder.path, folder.path / TABLES, folder.path / FIGURES):
            remove_partial_files(place)
        yield


def _remove_if_unused(folder: StudyFolder) -> None:
    if not (folder.has_index() or is_locked(folder.path)):
        with suppress(OSError):
            (folder.path / LOCK).unlink(missing_ok=True)
            folder.path.rmdir()


def _kinds_of_work(jobs: list[Job]) -> str:
    """Say how many runs need no training, if any do not."""
    to_train = [job for job in jobs if job.record.train.epochs and not RunFolder(Path(job.folder)).is_trained()]
    if len(to_train) == len(jobs):
        return ""
    return f" ({len(to_train)} to train, {len(jobs) - len(to_train)} only to score)"


def _mention_warnings(plan: Plan, index: Index, reporter: Reporter) -> None:
    """Each is said once, however many sets of data a sweep makes, and however often the study is planned."""
    datasets = index.datasets.values()
    warnings = [*index.warnings, *(warning for each in datasets for warning in each["warnings"])]
    lines = [*plan.changed_defaults, *(f"Warning: {warning}" for warning in warnings)]
    serious = [finding for each in datasets for finding in each["audit"]["findings"] if finding["severity"] != "note"]
    if kinds := dict.fromkeys(finding["kind"].replace("_", " ") for finding in serious):
        lines.append(f"The data audit found: {', '.join(kinds)}. The report has the details.")
    for line in lines:
        reporter.log_once(line)


def _pending_jobs(plan: Plan, folder: StudyFolder, device: str) -> list[Job]:
    jobs = {}
    track = [str(name) for name in plan.study.config.track]
    diagnostics = [diagnostic.resolved() for diagnostic in plan.study.diagnostics]
    trials = {entry.run for entry, _ in plan.trials}
    # Seed by seed, so that a study stopped early can already compare its models.
    places = {seed: place for place, seed in enumerate(dict.fromkeys(run.seed for _, run in plan.runs))}
    for entry, run in (*plan.trials, *sorted(plan.runs, key=lambda pair: places[pair[1].seed])):
        run_folder = folder.run_folder(entry.run)
        source = plan.reply_sources.get(entry.run)
        is_trial = entry.run in trials
        if is_up_to_date(run, run_folder, plan.study, is_trial) and not (source and source.has_saved_failures()):
            continue
        limit = None if is_trial else plan.study.config.limit
        record = run.record(plan.portable_paths).updated(limit=limit, is_trial=is_trial)
        folders = str(run_folder.path.resolve()), str((folder.path / entry.dataset).resolve())
        jobs[entry.run] = Job(record, *folders, device, track, [] if is_trial else diagnostics)
    return list(jobs.values())


def is_up_to_date(run: RunSpec, folder: RunFolder, study: Study, is_trial: bool = False) -> bool:
    """Whether a run is finished, with the rows that the study asks for and the columns that its diagnostics add."""
    if folder.state(run.data)[0] != "finished":
        failed = folder.read_if_valid() if is_trial else None
        return bool(failed and failed.has_diverged)
    if is_trial:
        return True
    wanted = annotators(diagnostics_for(run.recipe.resolved(), study.diagnostics))
    record = folder.read()
    has_columns = all(record.annotated_by.get(name) == identity for name, identity in wanted.items())
    return has_columns and record.limit == study.config.limit and not record.is_trial


def _workers_can_import(study: Study) -> bool:
    parts = [part for arm in study.arms for part in arm.recipe.user_parts()]
    parts += [
        part for arm in study.arms if arm.search for each in arm.search.trials for part in each.recipe.user_parts()
    ]
    parts += [part for arm in study.arms for part in diagnostics_for(arm.recipe.resolved(), study.diagnostics)]
    parts += [arm.task for arm in study.arms if arm.recipe.train.fresh]
    modules = [type(part).__module__ for part in parts if not is_built_in(type(part))]
    modules += [operator.module for operator in OPERATORS.parts.values() if operator.code]
    return not modules or (bool(study.config.plugins) and "__main__" not in modules)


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
        planned = {run.name for _, run in (*plan.trials, *plan.runs)}
        has_others = any(path.name not in planned for path in folder.path.glob(f"{RUNS}/*/"))
        if has_others and any(run.code for run in absent):
            raise InputError(f"{cannot}, as a plugin is not the one that made its runs. {cure}")
        folder.write_index(replace(index_of(plan, None), study=folder.recorded_study()))
