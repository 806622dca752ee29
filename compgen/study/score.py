"""`score`: files of predictions as the models of a study."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides, read_overrides
from compgen.data.extraction import AUTO
from compgen.report.build import Report
from compgen.store.study_folder import StudyFolder
from compgen.study.data import common_part, tasks_by_folder
from compgen.study.run_study import run_study
from generator.common.errors import InputError

_OUR_OVERRIDE = "--set models: "  # how an error begins that blames the models made here, which the user never typed
_ABOUT_ITS_OWN_MODELS = ("figures", "tables", "comparisons", "hidden_models", "published_curves")


def score(
    study: StudySource,
    files: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    extract: str | None = None,
    extract_gold: bool = False,
    missing: str = "refuse",
    limit: int | None = None,
    splits: str | Sequence[str] | None = None,
    columns: Mapping[str, Any] | None = None,
    overrides: Overrides = (),
    quiet: bool = False,
) -> Report:
    """Score predictions that were made elsewhere on a study's data. Nothing is trained, and torch is not imported.

    Args:
        study: a path, a bundled name or a mapping. Its own models are left out.
        files: each is one model, named after it. A folder is one model whose splits are in several files.
            With a sweep over `data.kind`, a file or a subfolder of it is named after its kind, or rows have a `kind`.
        out: the folder for the usual results, tables, figures and report.
        extract: how to find the answer in an output: "first-number", "last-number", "format" or a regular
            expression. By default it is the boxed or stated answer, or else the last number.
        extract_gold: apply `extract` to the true answers too.
        missing: what to do with rows that a file leaves unanswered: "refuse", "wrong" or "skip".
        limit: score only this many rows of each held-out split: those that `export` writes with the same limit.
        splits: score only these. Plain lines need it where several splits have their length.
        columns: the `input` and `prediction` columns, if they have other names.
        overrides: changes to the study, as for `run_study`.
        quiet: print no progress.

    Returns:
        The report.
    """
    paths = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    if not paths:
        raise InputError("give at least one file of predictions")
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path")
    _require_no_other_models(StudyFolder(out))
    changes = dict(read_overrides(overrides))
    loaded = load_study(study, changes)
    with tasks_by_folder(loaded) as tasks:
        settings = {
            "arch": "predictions",
            "extract": extract or AUTO,
            "missing": missing,
            "extract_gold": extract_gold,
            "splits": [splits] if isinstance(splits, str) else splits or None,
            "columns": dict(columns or {}),
        }
    changes |= {
        **dict.fromkeys(_ABOUT_ITS_OWN_MODELS),
        "sweep": {"data.kind": list(tasks)} if len(tasks) > 1 else None,
        "format": common_part(loaded, "format").resolved(),
        "scorer": common_part(loaded, "scorer").resolved(),
        "models": {name: {**settings, "files": [str(path)]} for name, path in _named(paths).items()},
    }
    try:
        return run_study(study, out, overrides=changes, limit=limit, device="cpu", quiet=quiet)
    except InputError as error:
        if str(error).startswith(_OUR_OVERRIDE):
            raise InputError(str(error).removeprefix(_OUR_OVERRIDE)) from None
        raise


def _named(paths: list[Path]) -> dict[str, Path]:
    """By the name without its suffix or, where two share that, by the path as it was given."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a file is given twice; give each once")
    stems = [path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem for path in paths]
    return {stem if stems.count(stem) == 1 else str(path): path for stem, path in zip(stems, paths, strict=True)}


def _require_no_other_models(folder: StudyFolder) -> None:
    if folder.has_index() and any(run.architecture != "predictions" for run in folder.read_index().runs):
        raise InputError(
            f"{folder.path} holds the results of other models, which these would replace. Choose another --out; "
            f"`report {folder.path} OUT --out BOTH` then compares the two"
        )
