"""What needs no training: `make_data`, `generate`, `init_study`, and what `export` and `score` share with them."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from compgen.config.arms import unused_warnings
from compgen.config.load import STUDY_SUFFIXES, StudySource, bundled_paths, load_study
from compgen.config.overrides import Overrides
from compgen.config.schema import StudyConfig
from compgen.config.study import Study, annotated
from compgen.decoding.decoders import DECODERS
from compgen.metrics.scorers import SCORERS
from compgen.store.study_folder import StudyFolder
from generator.common.errors import DataWarning, InputError, SettingError
from generator.common.paths import with_absolute_paths
from generator.common.storage import write_file
from generator.formats import FORMATS
from generator.formats.base import Aligned, Plain
from generator.problem import Problems
from generator.published import write_published
from generator.splits import SplitSet, generate_into
from generator.tasks import Task
from generator.tasks.sequences import Sequences

PUBLISHED = "published"
_REGISTRIES: dict[str, Any] = {"format": FORMATS, "decoder": DECODERS, "scorer": SCORERS}


def generate(study: StudySource, out: str | Path, *, overrides: Overrides = ()) -> Path:
    """Write a study's splits, with their manifest and checksums. Nothing is trained.

    Args:
        study: a study file's path, a bundled study's name, or a mapping with the keys of a study file.
            The name "published" rebuilds the authors' eleven files under `out`/datasets_v2.
        out: the folder to write to. It may gain splits, but no file in it is replaced by other data.
        overrides: settings to change, as a mapping of dotted keys to values or a list of "key=value" texts.

    Returns:
        The folder that holds the files.
    """
    StudyFolder(out).require_outside_archives()
    if study == PUBLISHED:
        if overrides:
            raise InputError("the published files have no settings to change; drop --set")
        return write_published(Path(out))
    loaded = load_study(study, overrides)
    with tasks_by_folder(loaded) as tasks:
        for folder, task in tasks.items():
            generate_into(task, Path(out, folder), loaded.extra_splits_of(task))
    return Path(out)


def make_data(data: StudySource, *, overrides: Overrides = ()) -> dict[str, Problems]:
    """Return the rows that a study would train and score on, as a list of `Problem` for each split.

    Args:
        data: the `data:` section of a study, as a mapping. Or a whole study: a bundled one's name, a path or a mapping.
        overrides: settings to change, as for `run_study`.
    """
    if isinstance(data, Mapping) and not data.keys() & {"data", "extends"}:
        data = {"data": data}
    loaded = load_study(data, overrides)
    # The splits pass through the same writer as a study's, so that they get the same checks and the same rows.
    with single_task(loaded) as task, TemporaryDirectory() as scratch:
        splits = SplitSet.write(task, Path(scratch), loaded.extra_splits_of(task))
        made = {name: Problems(splits.problems(name)) for name in splits.hashes}
    for warning in splits.warnings():
        warnings.warn(warning, DataWarning, stacklevel=2)
    held_out = [problem for name in splits.own_held_out for problem in made[name]]
    for name, rows in made.items():
        rows.split = name
        rows.unit = splits.tokens
        rows.characters = splits.characters
        rows.words = splits.words
        rows.held_out = held_out
    return made


def common_part(study: Study, role: str) -> Any:
    """Return the format, decoder or scorer that all the study's models have, or else the study's shared one."""
    parts = [arm.recipe.parts[role] for arm in study.arms if role not in arm.recipe.model.fixed_sections]
    parts = [Plain() if isinstance(part, Aligned) else part for part in parts]  # only our own models label in place
    if parts and all(part == parts[0] for part in parts):
        return parts[0]
    return _REGISTRIES[role].parse(getattr(study.config, role))


@contextmanager
def single_task(study: Study) -> Iterator[Task]:
    """Give the study's one task, and point any fault in its settings at the study file."""
    with tasks_by_folder(study, may_be_several=False) as tasks:
        yield tasks[""]


@contextmanager
def tasks_by_folder(study: Study, may_be_several: bool = True) -> Iterator[dict[str, Task]]:
    """As `single_task`, but a sweep over `data.kind` gives each kind's task. A study's only task is under ""."""
    is_several = len(study.tasks) > 1
    tasks = {task.kind if is_several and isinstance(task, Sequences) else "": task for task in study.tasks}
    try:
        if len(study.tasks) > (len(tasks) if may_be_several else 1):
            raise SettingError(
                ("sweep",), "the sweep makes several sets of data; fix one with --set sweep=null --set data.KEY=VALUE"
            )
        of_data = {key: reason for key, reason in study.unused.items() if key.startswith("data.")}
        for warning in unused_warnings(of_data):
            warnings.warn(warning, DataWarning, stacklevel=4)
        yield tasks
    except SettingError as error:
        raise study.document.explain(error) from None


_STARTER = "fair-comparison"


def init_study(name: str | Path, source: str | Path | None = None, *, all_keys: bool = False) -> Path:
    """Write a new study file to edit, with a comment on each setting.

    Args:
        name: the file is NAME.yaml, which must not exist yet.
        source: the path or bundled name of the study to start from. By default it is `fair-comparison`.
        all_keys: whether to write every setting, as `init --all` does, or only those that the study states.

    Returns:
        The new file's path.
    """
    path = Path(name) if Path(name).suffix in STUDY_SUFFIXES else Path(f"{name}.yaml")
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    study = load_study(source or bundled_paths()[_STARTER])
    heading = "# Run with: python -m compgen run THIS_FILE    (add --dry-run to see the cost first)\n"
    if all_keys:
        settings = {**study.resolved, "name": path.stem, "description": ""}
    else:
        heading += "# For every other setting and its default, use `init --all`.\n"
        stated = with_absolute_paths({**study.document.values, "name": path.stem, "description": None, "cost": None})
        stated["defaults"] = study.resolved.get("defaults")  # only those that it needs
        settings = {key: stated[key] for key in StudyConfig.model_fields if stated.get(key) is not None}
    write_file(path, heading + annotated(settings))
    return path
