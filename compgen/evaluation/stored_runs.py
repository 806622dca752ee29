"""Find the runs of a study by model and seed, and the data that a run was made from."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from compgen.store.record import RunRecord
from compgen.store.run_folder import RECORD, RunFolder
from compgen.store.run_spec import RunSpec
from compgen.store.study_folder import DATA, PREVIOUS, IndexedRun, StudyFolder
from compgen.training.data import rows_trained_on
from generator.common.errors import InputError, suggest
from generator.overlap import SeenRows
from generator.splits import MANIFEST, SplitSet
from generator.tasks import TASKS


def select_runs(study: StudyFolder, models: Collection[str] = (), seeds: Collection[int] = ()) -> list[IndexedRun]:
    """Return the study's runs of these models and seeds. Giving none asks for all.

    A model is named as in the study file or, for one point of a sweep, as in the report.
    """
    runs = study.read_index().runs
    names = dict.fromkeys(name for entry in runs for name in (entry.model, entry.arm))
    for model in models:
        if model not in names:
            raise InputError(f"{study.path} has no model {model!r}. {suggest(str(model), names)}")
    runs = [entry for entry in runs if not models or entry.model in models or entry.arm in models]
    known = list(dict.fromkeys(entry.seed for entry in runs))
    for seed in seeds:
        if seed not in known:
            raise InputError(
                f"{study.path} has no such run of seed {seed!r}. Choose from: {', '.join(map(str, known))}."
            )
    return [entry for entry in runs if not seeds or entry.seed in seeds]


def find_run(path: Path, model: str | None = None, seed: int | None = None) -> RunFolder:
    """Return the run in the folder `path` or, if that is a study's, its one run of this model and seed."""
    if (path / RECORD).is_file():
        if model is not None or seed is not None:
            raise InputError(f"{path} is one run already; --model and --seed choose among a study folder's runs")
        return RunFolder(path)
    study = StudyFolder(path)
    if not study.has_index():
        raise InputError(f"{path} is not a run's folder: it has no {RECORD}; give one such as OUT/runs/NAME")
    runs = select_runs(study, [] if model is None else [model], [] if seed is None else [seed])
    if len(runs) > 1:
        first = runs[0]
        raise InputError(
            f"{path} holds {len(runs)} runs{'' if model is None and seed is None else ' of that kind'}; "
            f"choose one, as in --model {first.arm!r} --seed {first.seed}, or give its folder, "
            f"{study.run_folder(first.run).path}"
        )
    return study.run_folder(runs[0].run)


def splits_of(run: Path) -> SplitSet | None:
    """Return the data of the study that the run's folder lies in, or None if it is not among a study's current runs."""
    study = StudyFolder(run.resolve().parent.parent)
    if study.has_index():
        for entry in study.read_index().runs:
            if entry.run == run.resolve().name:
                return SplitSet(study.path / entry.dataset)
    return None


def trained_rows(folder: Path, run: RunSpec, record: RunRecord) -> SeenRows | None:
    """Return the rows that a run, or one that it started from, was trained on and that a score should leave out.

    None means that its data, or the task that draws its fresh rows, is not at hand.
    """
    rows = SeenRows((), record.arithmetic)
    while True:
        splits = _data_of(folder, record)
        if splits is None or (run.fresh_from and run.fresh_from.settings["task"] not in TASKS.parts):
            return None
        if splits.manifest["data"].get("count_trained_rows"):
            return rows
        # A model with no epochs has learned nothing here, unless it has a closed form or shows rows in its prompt.
        if record.epochs or not (run.origin or run.recipe.model.builds_fixed_weights()) or run.recipe.decoder.shots:
            rows.update(rows_trained_on(run, splits, record.epochs or 0))
        if not run.origin:
            return rows
        folder = folder.resolve().parent / Path(run.origin).name
        earlier = RunFolder(folder).read_if_valid()
        if earlier is None:
            return None
        record = earlier
        recipe = replace(run.recipe, train=record.train)
        run = replace(run, recipe=recipe, fresh_from=record.fresh_from, origin=record.origin)


def _data_of(run: Path, record: RunRecord) -> SplitSet | None:
    """The study's data, or for a run from earlier settings, its archived data."""
    study = run.resolve().parent.parent
    for pattern in (DATA, f"{DATA}/*", f"{PREVIOUS}/*/{DATA}", f"{PREVIOUS}/*/{DATA}/*"):
        for manifest in study.glob(f"{pattern}/{MANIFEST}"):
            splits = SplitSet(manifest.parent)
            if record.data and record.data.items() <= splits.hashes.items():
                return splits
    return None
