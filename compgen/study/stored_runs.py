"""Find a study's runs and their data, check their code, and put another decoder on one."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compgen.decoding.decoders import DECODERS, Decoder
from compgen.execution.training_data import rows_trained_on
from compgen.recipe import Recipe
from compgen.store.record import RunRecord, RunSpec, describe_code, edited_code
from compgen.store.run_folder import RECORD, RunFolder
from compgen.store.study_folder import DATA, PREVIOUS, IndexedRun, StudyFolder
from compgen.store.training_rows import preamble
from generator.common.errors import InputError, SettingError, listed, suggest
from generator.common.registry import is_built_in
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


# Check that a stored run is being opened with the code that made it.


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


DecoderChoice = str | Mapping[str, Any] | None
_PROMPT_SETTINGS = set(Decoder.model_fields) - {"max_tokens"}


def with_decoder(run: RunSpec, choice: str | Mapping[str, Any], folder: Path) -> RunSpec:
    """Return the run with another decoder, given by its name or its settings.

    The settings that all decoders share, such as `shots`, stay as they were unless they are given.
    """
    if not isinstance(choice, str | Mapping):
        raise InputError("give the decoder's name, or its settings, as in {name: beam, width: 5}")
    given = {DECODERS.name_key: choice} if isinstance(choice, str) else dict(choice)
    old = run.recipe.decoder
    kept = old.resolved()
    if given.get(DECODERS.name_key, old.part_name) != old.part_name:
        kept = {key: kept[key] for key in Decoder.model_fields}
    try:
        recipe = Recipe.parse({**run.recipe.resolved(), "decoder": kept | given})
    except SettingError as error:
        raise InputError(f"this run cannot have that decoder: {error}") from None
    if recipe.decoder.model_dump(include=_PROMPT_SETTINGS) == old.model_dump(include=_PROMPT_SETTINGS):
        return replace(run, recipe=recipe)
    splits = splits_of(folder)
    if splits is None and (recipe.decoder.shots or recipe.decoder.text_characters):
        raise InputError(f"{folder} is not among a study's current runs, so there is no data to take shots from")
    text = preamble(recipe, run.vocabulary, splits, run.seed)
    run.vocabulary.encode(text)
    return replace(run, recipe=recipe, preamble=text)
