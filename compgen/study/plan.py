"""Turn a study into verified data and a list of runs, then install them in the output folder.

Everything that can be refused is refused before the folder changes.
"""

import filecmp
import os
import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from compgen.config.arms import Arm, find_parents, frozen
from compgen.config.study import Study, annotated
from compgen.execution.tracking import require_trackers
from compgen.migrate import warnings_about_reuse
from compgen.sources.base import ReplySource, external_runs
from compgen.store.matching import StoredData, StoredRuns
from compgen.store.record import RunSpec, describe_code
from compgen.store.run_folder import is_locked, locked
from compgen.store.study_folder import RUNS, STUDY, Index, IndexedRun, StudyFolder
from compgen.study.baselines import chance_baselines
from compgen.study.preflight import design_warnings, with_controls
from compgen.study.tuning import Outcome, RunMaker, Tuner, grid_warnings
from generator.audit import audit_splits
from generator.common.errors import SettingError
from generator.common.paths import with_texts_replaced
from generator.common.storage import CHECKSUMS, FORMAT_VERSION, atomic_file, write_file
from generator.splits import MANIFEST, SplitSet
from generator.tasks import Task

Log = Callable[[str], None]
_FROM_THE_PLAN = {"run", "identity", "config", "fresh_from", "code"}
_LOCK_WAIT_SECONDS = 1


@dataclass
class Plan:
    study: Study
    portable_paths: dict[str, str]  # what the output folder stores in place of each absolute path
    datasets: dict[str, SplitSet] = field(default_factory=dict)  # by their folders; a new one is still in staging
    runs: list[tuple[IndexedRun, RunSpec]] = field(default_factory=list)
    trials: list[tuple[IndexedRun, RunSpec]] = field(default_factory=list)  # of `tune`, as far as they are known
    waiting: list[tuple[IndexedRun, RunSpec]] = field(default_factory=list)  # for trials, and so with untuned settings
    warnings: list[str] = field(default_factory=list)  # about the study's settings
    changed_defaults: list[str] = field(default_factory=list)  # why stored work is not reused
    reply_sources: dict[str, ReplySource] = field(default_factory=dict)  # of the runs that are not trained here


def make_plan(study: Study, folder: StudyFolder, staging: Path, log: Log) -> Plan:
    try:
        if not study.arms:
            raise SettingError(("models",), "there is no model to train; add one, as in `lstm: {arch: lstm}`")
        require_trackers(study.config.track)
        plan = Plan(study, study.portable_paths(folder.path))
        stored_data = StoredData(study, folder, plan.portable_paths)
        arms_of = defaultdict(list)
        for arm in study.arms:
            arms_of[id(arm.task)].append(arm)
        homes = {}
        for task in study.tasks:
            home, splits = stored_data.find(task)
            homes[id(task)] = home
            if splits is None and home not in plan.datasets:
                log("Making the data")
                splits = _copy_of_rows(study, task, staging / home)
                splits = splits or SplitSet.write(task, staging / home, study.extra_splits_of(task))
                plan.changed_defaults += stored_data.changed_defaults(task, splits)
            if splits is not None:
                splits.limit = study.config.limit
                plan.datasets[home] = splits
        stored = StoredRuns(folder.path / RUNS, {home: splits.hashes for home, splits in plan.datasets.items()})
        searches = []
        for task in study.tasks:
            searches += _add_runs(homes[id(task)], arms_of[id(task)], plan, stored, folder)
    except SettingError as error:
        raise study.document.explain(error) from None
    runs = [run for _, run in plan.runs]
    untuned = [run for entry, run in plan.runs if not entry.tuned]
    plan.changed_defaults = list(dict.fromkeys(plan.changed_defaults + stored.changed_defaults(untuned)))
    plan.warnings += grid_warnings(searches)
    plan.warnings += design_warnings(study, [plan.datasets[homes[id(arm.task)]] for arm in study.arms])
    reused = [(run, stored.records[run.name]) for run in runs if run.name in stored.records]
    plan.warnings += warnings_about_reuse(reused)
    return plan


def _copy_of_rows(study: Study, task: Task, staging: Path) -> SplitSet | None:
    """An output folder's own study can be repeated elsewhere from that folder's rows, if their files are gone."""
    if study.source is None or all(map(os.path.exists, study.data_paths())):
        return None
    origin = StudyFolder(study.source.parent)
    if not (origin.is_study_file(study.source) and origin.has_index()):
        return None
    _, splits = StoredData(study, origin, study.portable_paths(origin.path)).find(task)
    return splits and SplitSet(shutil.copytree(splits.folder, staging))


def _add_runs(home: str, arms: list[Arm], plan: Plan, stored: StoredRuns, folder: StudyFolder) -> list[Outcome]:
    """Add the runs on one set of data to the plan, and return how far the tuning of each arm has come."""
    splits = plan.datasets[home]
    maker = RunMaker(arms, splits)
    searches = Tuner(arms, maker, stored, folder, home).outcomes()
    outcomes = {(each.arm.model, frozen(each.arm.swept)): each for each in searches}

    def entry_of(arm: Arm, run: RunSpec, tuned: dict[str, Any]) -> IndexedRun:
        return IndexedRun(
            run.name, arm.model, arm.recipe.model.part_name, run.seed, arm.swept, home, arm.control, tuned
        )

    for outcome in outcomes.values():
        for place, (trial, run) in enumerate(outcome.trials):
            entry = entry_of(outcome.arm, run, with_texts_replaced(trial.values, plan.portable_paths))
            plan.trials.append((replace(entry, is_chosen=place == outcome.chosen), run))
    arms = with_controls([outcome.arm for outcome in outcomes.values()], splits)
    # A control has the settings of the arm that it goes with.
    outcomes |= {
        (arm.control, frozen(arm.swept)): outcomes[arm.model, frozen(arm.swept)] for arm in arms if arm.control
    }
    parents = find_parents(arms)

    @cache
    def runs_of(index: int) -> list[RunSpec]:
        arm = arms[index]
        parent = parents[index]
        if not arm.recipe.model.is_external:
            runs = maker.runs(arm, None if parent is None else runs_of(parent))
            is_waiting = outcomes[arm.model, frozen(arm.swept)].is_waiting
            return runs if is_waiting else [stored.place(run, home) for run in runs]
        planned, sources = external_runs(arm, splits, folder.path)
        code = describe_code([arm.task, *arm.recipe.user_parts()])
        runs = [stored.place(replace(run, code=code), home) for run in planned]
        plan.reply_sources.update(zip((run.name for run in runs), sources, strict=True))
        return runs

    for index, arm in enumerate(arms):
        outcome = outcomes[arm.model, frozen(arm.swept)]
        tuned = with_texts_replaced(outcome.values, plan.portable_paths)
        entries = plan.waiting if outcome.is_waiting else plan.runs
        entries += [(entry_of(arm, run, tuned), run) for run in runs_of(index)]
    plan.warnings += [each for each in maker.preflight.warnings if each not in plan.warnings]
    return searches


def index_of(plan: Plan, old: Index | None) -> Index:
    """The audit of any data that the `old` index describes is not made again."""
    known = old.datasets if old else {}
    runs = defaultdict(list)
    for entry, run in (*plan.runs, *plan.waiting):
        runs[entry.dataset].append(run)
    datasets = {home: _describe(splits, known.get(home), runs[home]) for home, splits in plan.datasets.items()}
    study = with_texts_replaced(plan.study.resolved, plan.portable_paths) | {"format_version": FORMAT_VERSION}
    return Index(study, datasets, [entry for entry, _ in plan.runs], plan.warnings, [entry for entry, _ in plan.trials])


def commit_plan(plan: Plan, folder: StudyFolder, log: Log) -> Index:
    """Move new data in and write the index. Whatever that displaces goes to an archive."""
    old = folder.read_index_if_valid()
    index = index_of(plan, old)
    staged = {home: splits for home, splits in plan.datasets.items() if splits.folder != folder.path / home}
    displaced = [home for home, splits in staged.items() if _holds_other_data(folder.path / home, splits)]
    if displaced or (old and not old.scored() <= index.scored()):
        archive = folder.new_archive()
        if old:
            write_file(archive / STUDY, annotated(old.study))
            folder.archive_results(archive, old, index)
        for home in displaced:
            (archive / home).parent.mkdir(exist_ok=True)
            os.replace(folder.path / home, archive / home)
        log(f"The study has changed. Its earlier results are kept in {archive}, and no run is deleted.")
    # The index goes first: it is what marks the folder as ours after a kill.
    folder.write_index(index)
    for home, splits in staged.items():
        _move_in(splits, folder.path / home)
    for file, place in plan.study.files_to_copy(folder.path).items():
        if os.path.isfile(file) and not (folder.path / place).exists():
            with open(file, "rb") as original, atomic_file(folder.path / place) as copy:
                shutil.copyfileobj(original, copy)
    folder.write_study(annotated(index.study))
    _update_records(plan, folder)
    return index


def _holds_other_data(home: Path, splits: SplitSet) -> bool:
    """Other settings may give the very same rows, which need no copy."""
    if not home.exists():
        return False
    names = [path.name for path in home.iterdir() if path.name not in (MANIFEST, CHECKSUMS)]
    same, _, _ = filecmp.cmpfiles(home, splits.folder, names, shallow=False)
    return len(same) < len(names)


def _move_in(splits: SplitSet, home: Path) -> None:
    if home.exists():
        os.replace(home, splits.folder.with_name(f"{home.name}.replaced"))  # which goes with the staging folder
    home.parent.mkdir(exist_ok=True)
    os.replace(splits.folder, home)


def _update_records(plan: Plan, folder: StudyFolder) -> None:
    """A run that is reused gets today's identity and paths, which differ if it is old or its project has moved."""
    for run in {run.name: run for _, run in (*plan.trials, *plan.runs)}.values():
        run_folder = folder.run_folder(run.name)
        stored = run_folder.read_if_valid()
        if stored is None:
            continue
        current = run.record(plan.portable_paths).model_dump(include=_FROM_THE_PLAN)
        if stored.model_dump(include=_FROM_THE_PLAN) != current and not is_locked(run_folder.path):
            with locked(run_folder.path, _LOCK_WAIT_SECONDS):
                run_folder.write(run_folder.read().updated(**current))


def _describe(splits: SplitSet, known: dict[str, Any] | None, runs: list[RunSpec]) -> dict[str, Any]:
    used = {name for run in runs for name in (run.recipe.train.split, *run.recipe.train.further_splits)}
    warnings = [
        f"{name}: no model trains on it, and so none is scored on it"
        for name in splits.for_training
        if name not in used and not all(run.recipe.model.is_external for run in runs)
    ]
    overlapping = dict.fromkeys(run.model for run in runs if run.fresh_from and run.recipe.train.fresh_overlap)
    if splits.extra and overlapping:
        warnings.append(
            f"{', '.join(splits.extra)}: with train.fresh_overlap, {', '.join(overlapping)} may have been trained on "
            "any of its rows that the training buckets can draw"
        )
    unchanged = known and (known["splits"], known["audit"]["files"][0]["tokens"]) == (splits.hashes, splits.tokens)
    return {
        "splits": splits.hashes,
        "draws": {name: splits.draws(name) for name in splits.for_training},
        "published": splits.manifest.get("published"),
        "warnings": splits.warnings() + warnings,
        "audit": known["audit"] if known and unchanged else audit_splits(splits),
        "chance": known["chance"] if known and unchanged else chance_baselines(splits),
    }
