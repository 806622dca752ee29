"""A study's data without its training: `generate`, and what `export` and `score` share with it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.study import Study
from compgen.config.unused import unused_warnings
from compgen.decoding.decoders import DECODERS
from compgen.metrics.scorers import SCORERS
from compgen.store.study_folder import StudyFolder
from generator.common.errors import DataWarning, InputError, SettingError
from generator.formats import FORMATS
from generator.published.procedure import write_published
from generator.splits import generate_into
from generator.tasks import Task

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
    with single_task(loaded) as task:
        return generate_into(task, Path(out), loaded.extra_splits_of(task)).folder


def common_part(study: Study, role: str) -> Any:
    """Return the format, decoder or scorer that all the study's models have, or else the study's shared one."""
    parts = [arm.recipe.parts[role] for arm in study.arms if role not in arm.recipe.model.fixed_sections]
    if parts and all(part == parts[0] for part in parts):
        return parts[0]
    return _REGISTRIES[role].parse(getattr(study.config, role))


@contextmanager
def single_task(study: Study) -> Iterator[Task]:
    """Give the study's one task, and point any fault in its settings at the study file."""
    try:
        if len(study.tasks) > 1:
            raise SettingError(
                ("sweep",), "the sweep makes several sets of data; fix one with --set sweep=null --set data.KEY=VALUE"
            )
        of_data = {key: reason for key, reason in study.unused.items() if key.startswith("data.")}
        for warning in unused_warnings(of_data):
            warnings.warn(warning, DataWarning, stacklevel=4)
        yield study.tasks[0]
    except SettingError as error:
        raise study.document.explain(error) from None
