"""A study's data without its training: `generate` and `export`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.schema import Study
from generator.common.errors import InputError, SettingError
from generator.formats import FORMATS
from generator.published.procedure import write_published
from generator.splits import SplitSet, generate_into
from generator.tasks import Task

PUBLISHED = "published"


def generate(study: StudySource, out: str | Path, *, overrides: Overrides = ()) -> Path:
    """Write the study's splits, manifest and checksums, and return their folder.

    The name "published" rebuilds the authors' eleven files under `out`/datasets_v2.
    """
    if study == PUBLISHED:
        if overrides:
            raise InputError("the published files have no settings to change; drop --set")
        return write_published(Path(out))
    loaded = load_study(study, overrides)
    with _single_task(loaded) as task:
        return generate_into(task, Path(out), loaded.extra_splits_of(task)).folder


def export(study: StudySource, out: str | Path, *, kind: str, overrides: Overrides = (), stop: str = "") -> list[str]:
    """Write the splits as parquet, csv, jsonl or prompt-completion, with a dataset card.

    `stop` ends each completion. Returns any warnings.
    """
    from generator.export import check_kind, export_splits

    check_kind(kind)
    if stop and kind != "prompt-completion":
        raise InputError("--stop ends a completion, so it needs --as prompt-completion")
    loaded = load_study(study, overrides)
    formats = [arm.recipe.format for arm in loaded.arms] or [FORMATS.parse(loaded.config.format)]
    if kind == "prompt-completion" and (several := [form.part_name for form in formats if form.has_own_examples]):
        raise InputError(
            f"the format {several[0]!r} has no single prompt and completion for a row; "
            "leave out the model that uses it, with --set models.NAME=null"
        )
    if kind == "prompt-completion" and any(form != formats[0] for form in formats):
        raise InputError("the study's models use different formats; choose one with --set format=NAME")
    with _single_task(loaded) as task, TemporaryDirectory() as staging:
        splits = SplitSet.write(task, Path(staging), loaded.extra_splits_of(task))
        return export_splits(splits, Path(out), kind, loaded.config.name, formats[0], stop, task)


@contextmanager
def _single_task(study: Study) -> Iterator[Task]:
    try:
        if len(study.tasks) > 1:
            raise SettingError(
                ("sweep",), "the sweep makes several sets of data; fix one with --set sweep=null --set data.KEY=VALUE"
            )
        yield study.tasks[0]
    except SettingError as error:
        raise study.document.explain(error) from None
