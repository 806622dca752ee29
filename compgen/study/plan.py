"""Turn a study into verified data and a list of runs, then install them in the output folder.

Everything that can be refused is refused before the folder changes.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from compgen.config.arms.expansion import Arm
from compgen.config.arms.parents import find_parents
from compgen.config.study import Study
from compgen.config.template import annotated
from compgen.execution.tracking import require_trackers
from compgen.external.base import ReplySource
from compgen.external.planning import external_runs
from compgen.metrics.baselines import chance_baselines
from compgen.store.code_record import describe_code
from compgen.store.early_names import early_name_warning, record_code, under_early_name
from compgen.store.run_spec import RunSpec
from compgen.store.study_folder import DATA, STUDY, Index, IndexedRun, StudyFolder
from compgen.study.controls import with_controls
from compgen.study.design_warnings import design_warnings
from compgen.study.preflight import Preflight
from generator.audit import audit_splits
from generator.common.errors import InputError, SettingError
from generator.common.seeding import stable_hash
from generator.common.storage import write_file
from generator.common.user_code import without_further_code
from generator.extra_splits import EXTRA_SPLITS, ExtraSplits
from generator.splits import MANIFEST, SplitSet
from generator.tasks import Task

Log = Callable[[str], None]


@dataclass
class Plan:
    study: Study
    datasets: dict[str, SplitSet]  # by the folder where each belongs; a new one is still in staging
    runs: list[tuple[IndexedRun, RunSpec]]
    warnings: list[str] = field(default_factory=list)  # about the study's settings
    reply_sources: dict[str, ReplySource] = field(default_factory=dict)  # of the runs that are not trained here


def make_plan(study: Study, folder: StudyFolder, staging: Path, log: Log) -> Plan:
    try:
        if not study.arms:
            raise SettingError(("models",), "there is no model to train; add one, as in `lstm: {arch: lstm}`")
        require_trackers(study.config.track)
        plan = Plan(study, {}, [])
        dataset_dirs: dict[str, str] = {}
        old = folder.recorded_study()
        same_paths = all(old.get(section) == study.resolved[section] for section in ("data", "sweep"))
        is_own_study = folder.is_study_file(study.source)
        earlier_homes = _earlier_homes(folder) if same_paths and is_own_study else {}
        arms_of = defaultdict(list)
        for arm in study.arms:
            arms_of[id(arm.task)].append(arm)
        homes = {}
        for task in study.tasks:
            arms = arms_of[id(task)]
            home = DATA if len(study.tasks) == 1 else _swept_home(task, arms, earlier_homes)
            homes[id(task)] = home
            if home not in plan.datasets:
                extra = study.extra_splits_of(task)
                stored = _stored_splits(task, extra, folder.path / home, same_paths, is_own_study)
                if stored is None:
                    log("Making the data")
                plan.datasets[home] = stored or SplitSet.write(task, staging / home, extra)
            plan.runs += _runs_on(home, arms, plan, dataset_dirs, folder)
    except SettingError as error:
        raise study.document.explain(error) from None
    plan.warnings += design_warnings(study, [plan.datasets[homes[id(arm.task)]] for arm in study.arms])
    plan.warnings += early_name_warning([run for _, run in plan.runs], folder)
    return plan


def _earlier_homes(folder: StudyFolder) -> dict[str, Path]:
    """The folder of each arm's data in the last run."""
    index = folder.read_index_if_valid()
    runs = index.runs if index else []
    return {stable_hash([run.model, run.swept]): folder.path / DATA / Path(run.dataset).name for run in runs}


def _swept_home(task: Task, arms: list[Arm], earlier_homes: dict[str, Path]) -> str:
    """The name hashes the source files. A moved folder has lost those, and so goes by its index."""
    sources = task.sources()
    earlier = earlier_homes.get(stable_hash([arms[0].model, arms[0].swept])) if arms else None
    if earlier and (earlier / MANIFEST).is_file() and sources.items() < SplitSet(earlier).manifest["sources"].items():
        return f"{DATA}/{earlier.name}"
    return f"{DATA}/{stable_hash([without_further_code(task.identity()), sources])[:10]}"


def _runs_on(
    home: str, arms: list[Arm], plan: Plan, dataset_dirs: dict[str, str], folder: StudyFolder
) -> Iterator[tuple[IndexedRun, RunSpec]]:
    """`dataset_dirs` gives, by a run's name, the data on which it was first met."""
    preflight = Preflight(plan.datasets[home])
    arms = with_controls(arms, plan.datasets[home])
    parents = find_parents(arms)

    @cache
    def runs_of(index: int) -> list[RunSpec]:
        arm = arms[index]
        parent = parents[index]
        code = describe_code([arm.task, *arm.recipe.user_parts()])
        if arm.recipe.model.is_external:
            planned, sources = external_runs(arm, plan.datasets[home], folder.path)
        else:
            planned = preflight.runs(arm, None if parent is None else runs_of(parent))
        runs = []
        for run in planned:
            is_first = dataset_dirs.setdefault(run.name, home) == home
            placed = replace(run, code=code, suffix="" if is_first else f"-{Path(home).name}")
            runs.append(under_early_name(placed, folder))
        if arm.recipe.model.is_external:
            plan.reply_sources.update(zip((run.name for run in runs), sources, strict=True))
        return runs

    for index, arm in enumerate(arms):
        for run in runs_of(index):
            yield (
                IndexedRun(run.name, arm.model, arm.recipe.model.part_name, run.seed, arm.swept, home, arm.control),
                run,
            )


def index_of(plan: Plan, old: Index | None) -> Index:
    """The audit of any data that the `old` index describes is not made again."""
    known = old.datasets if old else {}
    runs = defaultdict(list)
    for entry, run in plan.runs:
        runs[entry.dataset].append(run)
    datasets = {home: _describe(splits, known.get(home), runs[home]) for home, splits in plan.datasets.items()}
    return Index(plan.study.resolved, datasets, [entry for entry, _ in plan.runs], plan.warnings)


def commit_plan(plan: Plan, folder: StudyFolder, log: Log) -> Index:
    """Move new data in and write the index. Whatever that displaces goes to an archive."""
    old = folder.read_index_if_valid()
    index = index_of(plan, old)
    staged = {home: splits for home, splits in plan.datasets.items() if splits.folder != folder.path / home}
    displaced = [home for home in staged if (folder.path / home).exists()]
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
        (folder.path / home).parent.mkdir(exist_ok=True)
        os.replace(splits.folder, folder.path / home)
    folder.write_study(annotated(index.study))
    record_code([run for _, run in plan.runs], folder)
    return index


def _stored_splits(
    task: Task, extra: ExtraSplits, home: Path, same_paths: bool, is_folders_own_study: bool
) -> SplitSet | None:
    """The data in `home`, if it is the task's. `same_paths`: the last run named the very same files."""
    if not (home / MANIFEST).exists():
        return None
    stored = SplitSet.verified(home)
    if stable_hash(stored.manifest["data"]) != stable_hash(task.identity()):
        return None
    if stable_hash(stored.manifest.get(EXTRA_SPLITS, [])) != stable_hash(extra.identity()):
        return None
    sources = task.sources() | extra.sources()
    recorded = stored.manifest["sources"]
    changed = [name for name in sources if sources[name] != recorded.get(name)]
    if changed and same_paths:
        raise InputError(
            f"the data file {changed[0]} has changed (its checksum differs) since {home} was made from it; "
            f"restore it, choose another --out, or move {home} elsewhere to go on with the new file"
        )
    # A moved folder has its own copy of the data, so its own study runs without the source files.
    is_moved = same_paths and is_folders_own_study
    return stored if sources == recorded or is_moved else None


def _describe(splits: SplitSet, known: dict[str, Any] | None, runs: list[RunSpec]) -> dict[str, Any]:
    used = {name for run in runs for name in (run.recipe.train.split, *run.recipe.train.further_splits)}
    warnings = [
        f"{name}: no model trains on it, and so none is scored on it"
        for name in splits.for_training
        if name not in used and not all(run.recipe.model.is_external for run in runs)
    ]
    drawn = dict.fromkeys(run.model for run in runs if run.fresh_from)
    if splits.extra and drawn:
        warnings.append(
            f"{', '.join(splits.extra)}: train.fresh does not avoid an extra split, so {', '.join(drawn)} may have "
            "been trained on any of its rows that the training buckets can draw"
        )
    unchanged = known and (known["splits"], known["audit"]["files"][0]["tokens"]) == (splits.hashes, splits.tokens)
    return {
        "splits": splits.hashes,
        "draws": {name: splits.draws(name) for name in splits.for_training},
        "published": splits.manifest.get("published"),
        "warnings": splits.warnings() + warnings,
        "audit": known["audit"] if known and unchanged else audit_splits(splits),
        "chance": known["chance"] if known and unchanged and "chance" in known else chance_baselines(splits),
    }
