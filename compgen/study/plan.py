"""Turn a study into verified data and a list of runs, then install them in the output folder.

Everything that can be refused is refused before the folder changes.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from compgen.config.schema import Arm, Study, parent_of
from compgen.config.template import annotated
from compgen.execution.tracking import require_trackers
from compgen.external.planning import external_runs
from compgen.metrics.baselines import chance_baselines
from compgen.store.run_spec import RunSpec
from compgen.store.study_folder import DATA, STUDY, Index, IndexedRun, StudyFolder
from compgen.study.controls import with_controls
from compgen.study.preflight import Preflight
from generator.audit import audit_splits
from generator.common.errors import InputError, SettingError
from generator.common.seeding import stable_hash
from generator.common.storage import write_file
from generator.extra_splits import EXTRA_SPLITS, ExtraSplits
from generator.splits import MANIFEST, SplitSet
from generator.tasks import Task

Log = Callable[[str], None]


@dataclass
class Plan:
    study: Study
    datasets: dict[str, SplitSet]  # by the folder where each belongs; a new one is still in staging
    runs: list[tuple[IndexedRun, RunSpec]]


def make_plan(study: Study, folder: StudyFolder, staging: Path, log: Log) -> Plan:
    try:
        if not study.arms:
            raise SettingError(("models",), "there is no model to train; add one, as in `lstm: {arch: lstm}`")
        require_trackers(study.config.track)
        plan = Plan(study, {}, [])
        dataset_dirs: dict[str, str] = {}
        old = folder.read_index().study if folder.has_index() else {}
        same_paths = all(old.get(section) == study.resolved[section] for section in ("data", "sweep"))
        for task in study.tasks:
            home = DATA if len(study.tasks) == 1 else f"{DATA}/{stable_hash([task.identity(), task.sources()])[:10]}"
            if home not in plan.datasets:
                extra = study.extra_splits_of(task)
                stored = _stored_splits(task, extra, folder.path / home, same_paths, folder.is_study_file(study.source))
                if stored is None:
                    log("Making the data")
                plan.datasets[home] = stored or SplitSet.write(task, staging / home, extra)
            plan.runs += _runs_on(home, [arm for arm in study.arms if arm.task == task], plan, dataset_dirs, folder)
    except SettingError as error:
        raise study.document.explain(error) from None
    return plan


def _runs_on(
    home: str, arms: list[Arm], plan: Plan, dataset_dirs: dict[str, str], folder: StudyFolder
) -> Iterator[tuple[IndexedRun, RunSpec]]:
    """`homes` gives, by a run's name, the data on which it was first met."""
    preflight = Preflight(plan.datasets[home])
    arms = with_controls(arms, plan.datasets[home])

    @cache
    def runs_of(index: int) -> list[RunSpec]:
        parent = parent_of(arms[index], arms)
        origins = runs_of(arms.index(parent)) if parent else None
        if arms[index].recipe.model.is_external:
            runs = external_runs(arms[index], plan.datasets[home], folder.path)
        else:
            runs = preflight.runs(arms[index], origins)
        suffix = f"-{Path(home).name}"
        return [run if dataset_dirs.setdefault(run.name, home) == home else replace(run, suffix=suffix) for run in runs]

    for index, arm in enumerate(arms):
        for run in runs_of(index):
            yield (
                IndexedRun(run.name, arm.model, arm.recipe.model.part_name, run.seed, arm.swept, home, arm.control),
                run,
            )


def commit_plan(plan: Plan, folder: StudyFolder, log: Log) -> Index:
    """Move new data in and write the index. Whatever that displaces goes to an archive."""
    old = folder.read_index() if folder.has_index() else None
    known = old.datasets if old else {}
    datasets = {home: _describe(splits, known.get(home), plan) for home, splits in plan.datasets.items()}
    index = Index(plan.study.resolved, datasets, [entry for entry, _ in plan.runs])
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


def _describe(splits: SplitSet, known: dict[str, Any] | None, plan: Plan) -> dict[str, Any]:
    used = {name for _, run in plan.runs for name in (run.recipe.train.split, *run.recipe.train.further_splits)}
    warnings = [
        f"{name}: no model trains on it, and so none is scored on it"
        for name in splits.for_training
        if name not in used and not all(run.recipe.model.is_external for _, run in plan.runs)
    ]
    drawn = dict.fromkeys(run.model for _, run in plan.runs if run.fresh_from)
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
