"""`compare_studies`: one report over the runs of several folders."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from compgen.config.plugins import load_plugins
from compgen.report.build import Report, write_report
from compgen.report.results import StudyResults
from compgen.store.study_folder import REPORT_FILES, WRITTEN, Index, IndexedRun, StudyFolder
from generator.common.errors import InputError
from generator.common.paths import short_names


def compare_studies(folders: Iterable[str | Path], out: str | Path, *, plugins: Iterable[str | Path] = ()) -> Report:
    """Write one report over several studies, in which each model is named FOLDER/MODEL.

    Args:
        folders: the studies' output folders, which are only read.
        out: a new folder for the comparison.
        plugins: the files that define the studies' own diagnostics.

    Returns:
        The report.
    """
    load_plugins(plugins)
    sources = [StudyFolder(folder) for folder in ([folders] if isinstance(folders, str | Path) else folders)]
    places = [source.path.resolve() for source in sources]
    target = StudyFolder(out)
    if not places or len(set(places)) < len(places):
        raise InputError("give each folder to compare once")
    _require_free(target)
    labels = short_names(list(map(str, places)))
    read = partial(_merged, sources, [labels[str(place)] for place in places])
    return write_report(read(), target, read)


def _merged(sources: list[StudyFolder], labels: list[str]) -> StudyResults:
    study = {"name": " and ".join(labels), "description": "A comparison of studies.", "sweep": {}}
    merged = StudyResults(Index(study, {}, []))
    for label, source in zip(labels, sources, strict=True):
        _add(merged, StudyResults.read(source, len(sources)), label)
    return merged


def _require_free(target: StudyFolder) -> None:
    target.require_outside_archives()
    if target.has_index() or target.holds_runs() or target.path.is_file():
        raise InputError(f"--out {target.path} is a file or a study's own folder; give a new folder")
    if not (target.path / WRITTEN).exists():
        for path in (target.path / name for name in REPORT_FILES if (target.path / name).exists()):
            raise InputError(f"{path} exists, and the comparison would overwrite it; choose another --out")


def _add(merged: StudyResults, own: StudyResults, label: str) -> None:
    def renamed(entry: IndexedRun) -> IndexedRun:
        control = entry.control and f"{label}/{entry.control}"
        names = {key: f"{label}/{getattr(entry, key)}" for key in ("run", "model", "dataset")}
        return IndexedRun(architecture=entry.architecture, seed=entry.seed, swept=entry.swept, control=control, **names)

    # Each study names its own models. The rest of the style is that of the first study that has one.
    style = own.index.study.get("style", {})
    earlier = merged.index.study.get("style", {})
    models = {f"{label}/{model}": f"{label}/{name}" for model, name in style.get("models", {}).items()}
    merged.index.study["style"] = {**style, **earlier, "models": earlier.get("models", {}) | models, "model_order": []}
    merged.index.warnings.extend(f"in {label}, {warning}" for warning in own.index.warnings)
    merged.studies |= own.studies
    merged.skipped |= own.skipped
    merged.index.study["sweep"] |= own.index.study["sweep"]
    merged.index.datasets.update({f"{label}/{home}": dataset for home, dataset in own.index.datasets.items()})
    merged.index.runs.extend(map(renamed, own.index.runs))
    merged.finished += [replace(run, entry=renamed(run.entry)) for run in own.finished]
    merged.unfinished |= {f"{label}/{run}": state for run, state in own.unfinished.items()}
