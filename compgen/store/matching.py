"""Find a study's stored data and runs by what their records say, whatever their folders are called."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compgen.config.arms import frozen
from compgen.config.study import Study
from compgen.config.yaml_reader import as_text, flow_yaml
from compgen.migrate import upgrade_extra_identity, upgrade_task_identity
from compgen.store.record import RunRecord, RunSpec, slug
from compgen.store.run_folder import CONTINUE, RunFolder
from compgen.store.study_folder import DATA, StudyFolder
from generator.common.errors import InputError, listed
from generator.common.seeding import stable_hash
from generator.common.settings import Settings
from generator.splits import MANIFEST, SplitSet
from generator.tasks import Task

_TO_KEEP = "Nothing is deleted; to go on with the earlier work, state the earlier values in the study."


class StoredData:
    """Finds each of a study's tasks among the sets of data in its output folder.

    Args:
        study: the study that is being planned.
        folder: its output folder, which need not exist.
        portable_paths: what the folder stores in place of each of the study's absolute paths.
    """

    def __init__(self, study: Study, folder: StudyFolder, portable_paths: Mapping[str, str]) -> None:
        self._study = study
        self._folder = folder
        recorded = folder.recorded_study()
        earlier = flow_yaml([recorded.get("data"), recorded.get("sweep")])
        self._has_same_files = all(portable_paths[path] in earlier for path in study.data_paths())
        pattern = f"{DATA}/{MANIFEST}" if len(study.tasks) == 1 else f"{DATA}/*/{MANIFEST}"
        self._sets = [SplitSet(path.parent) for path in sorted(folder.path.glob(pattern))]
        self._identities: dict[Any, list[SplitSet]] = defaultdict(list)
        for splits in self._sets:
            self._identities[frozen(upgrade_task_identity(splits.manifest))].append(splits)
        index = folder.read_index_if_valid()
        self._last_used = {
            frozen([run.model, run.swept]): run.dataset for run in (index.trials + index.runs if index else ())
        }

    def find(self, task: Task) -> tuple[str, SplitSet | None]:
        """Return the folder where a task's data belongs, and the verified data if it is there."""
        extra = self._study.extra_splits_of(task)
        sources = task.sources() | extra.sources()
        is_swept = len(self._study.tasks) > 1
        # A moved folder has its own copy of the data, so its own study runs without the source files.
        may_lack_sources = self._has_same_files and self._folder.is_study_file(self._study.source)
        for splits in self._identities.get(frozen(task.identity()), ()):
            home = splits.folder.relative_to(self._folder.path).as_posix()
            if upgrade_extra_identity(splits.manifest, task) != extra.identity():
                continue
            recorded = splits.manifest["sources"]
            changed = [name for name in sources if sources[name] != recorded.get(name)]
            if changed and self._has_same_files and not is_swept:
                raise InputError(
                    f"the data file {changed[0]} has changed (its checksum differs) since {splits.folder} was made "
                    f"from it; restore it, choose another --out, or move {splits.folder} elsewhere to go on with the "
                    "new file"
                )
            is_moved = may_lack_sources and not changed and (not is_swept or home == self._last_home(task))
            if sources == recorded or is_moved:
                return home, SplitSet.verified(splits.folder)
        return f"{DATA}/{stable_hash([task.identity(), task.sources()])[:10]}" if is_swept else DATA, None

    def changed_defaults(self, task: Task, new: SplitSet) -> list[str]:
        """Return a sentence if a task's new rows differ from the stored ones, as does a setting at its default."""
        if any(new.hashes == splits.hashes for splits in self._sets):
            return []
        earlier = [upgrade_task_identity(splits.manifest) for splits in self._sets]
        earlier = [identity for identity in earlier if identity[task.name_key] == task.part_name]
        differences = [changed_settings(task, task.identity(), identity, "data.") for identity in earlier]
        phrases = [phrase for phrase in min(differences, key=len, default=[]) if phrase]
        if not phrases:
            return []
        return [f"The data is made again, as by default {listed(phrases, len(phrases))}. {_TO_KEEP}"]

    def _last_home(self, task: Task) -> str | None:
        """Swept files of one name differ only in their hashes, so without the files the index must tell."""
        arm = next(arm for arm in self._study.arms if arm.task is task)
        return self._last_used.get(frozen([arm.model, arm.swept]))


class StoredRuns:
    """Gives each planned run its folder among those in `runs`, or a new one.

    Args:
        runs: the study's runs/ folder, which need not exist.
        datasets: the hashes of the splits of each of the plan's sets of data, by the set's folder.
    """

    def __init__(self, runs: Path, datasets: Mapping[str, dict[str, str]]) -> None:
        self.records: dict[str, RunRecord] = {}  # by the name of their folder
        self._datasets = datasets
        self._names: dict[tuple[str, int], list[str]] = defaultdict(list)  # by model and seed
        self._by_identity: dict[Any, list[str]] = defaultdict(list)
        self._taken: dict[str, str] = {}  # the set of data that each folder has been given to
        for path in sorted(runs.glob("*/")):
            if record := RunFolder(path).read_if_valid():
                self.records[path.name] = record
                self._names[slug(record.model), record.seed].append(path.name)
                self._by_identity[slug(record.model), frozen(record.identity)].append(path.name)

    def place(self, run: RunSpec, dataset: str) -> RunSpec:
        """Return the run with the name of its folder. A sweep may score one training on several sets of data."""
        alike = self._by_identity.get((slug(run.model), frozen(run.identity)))
        alike = alike or [name for name in self._of(run) if run.is_described_by(self.records[name])]
        same_splits = [name for name in alike if self.records[name].data == run.data]
        unwanted = [name for name in alike if self.records[name].data not in self._datasets.values()]
        new = [name for name in (run.name, f"{run.name}-{Path(dataset).name}") if name not in self.records]
        names = (*same_splits, *unwanted, *new, *alike)
        name = next(name for name in names if self._taken.setdefault(name, dataset) == dataset)
        return replace(run, folder_name=name)

    def changed_defaults(self, runs: Iterable[RunSpec]) -> list[str]:
        """Return a sentence for each model whose new runs differ from its stored ones in a setting at its default."""
        changes: dict[str, list[str]] = defaultdict(list)
        for run in runs:
            left_out = [self.records[name] for name in self._of(run) if name not in self._taken]
            left_out = [record for record in left_out if _has_same_parts(run, record)]
            if run.name in self.records or not left_out:
                continue
            nearest = min((_differences(run, record) for record in left_out), key=len)
            if phrases := [phrase for phrase in nearest if phrase]:
                changes[listed(phrases, len(phrases))].append(run.model)
        return [
            f"New runs start for {listed(dict.fromkeys(models))}, as by default {phrases}. {_TO_KEEP}"
            for phrases, models in changes.items()
        ]

    def _of(self, run: RunSpec) -> list[str]:
        return self._names.get((slug(run.model), run.seed), [])


def changed_settings(settings: Settings, now: Mapping[str, Any], earlier: Mapping[str, Any], prefix: str) -> list[str]:
    """Return an entry for each of the values `now` that differs from its `earlier` one.

    The entry says what has changed if the setting is at its default, and is otherwise empty.
    """
    stated = settings.changed()
    phrases = []
    for key, value in now.items():
        if key in earlier and earlier[key] != value:
            is_default = key in type(settings).model_fields and key not in stated
            phrases.append(f"{prefix}{key} is {as_text(value)} (it was {as_text(earlier[key])})" if is_default else "")
    return phrases


def _has_same_parts(run: RunSpec, record: RunRecord) -> bool:
    return all(record.config[role].get(part.name_key) == part.part_name for role, part in run.recipe.parts.items())


def _differences(run: RunSpec, record: RunRecord) -> list[str]:
    identity = run.identity["settings"]
    phrases = changed_settings(run.recipe.train, identity["train"], record.config["train"], "train.")
    for role, part in run.recipe.parts.items():
        phrases += changed_settings(part, identity[role], record.config[role], "" if role == "model" else f"{role}.")
    return phrases


def run_to_continue(run: RunSpec, runs: Path) -> RunFolder | None:
    """Return the longest trained run in the folder `runs` that differs from `run` only in having fewer epochs.

    With `train.horizon`, a run with more epochs takes the same steps as one with fewer, and can go on from its end.
    """
    train = run.recipe.train
    if not train.horizon:
        return None
    by_epochs = {}
    for checkpoint in runs.glob(f"{slug(run.model)}-seed{run.seed}-*/{CONTINUE}"):
        folder = RunFolder(checkpoint.parent)
        record = folder.read_if_valid()
        if not (record and record.is_trained):
            continue
        epochs = record.config["train"]["epochs"]
        shorter = replace(run, recipe=replace(run.recipe, train=train.model_copy(update={"epochs": epochs})))
        if epochs < train.epochs and shorter.is_described_by(record):
            by_epochs[epochs] = folder
    return by_epochs[max(by_epochs)] if by_epochs else None
