"""Write results.csv, the tables, the figures and report.html, for one study or several."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from compgen.config.plugins import load_plugins
from compgen.config.yaml_reader import as_text
from compgen.metrics.diagnostic import Diagnostic
from compgen.metrics.slices import ALL, DIVISION
from compgen.report.aggregate import plain_section, summarise
from compgen.report.html.page import Front, render_front, render_page
from compgen.report.plots.look import callers_style, draw_for_caller, font_cautions, study_look
from compgen.report.plots.style import Look, current_look, paper_style
from compgen.report.prose.data import audit_issues, cautions_for
from compgen.report.prose.findings import opening
from compgen.report.prose.methods import legend
from compgen.report.prose.replies import marks, reading_notes
from compgen.report.results import StudyResults, csv_text
from compgen.report.results_file import archive_lost_rows
from compgen.report.sections import comparisons, custom
from compgen.report.sections.accuracy import build_charts, watched_chart, watched_splits
from compgen.report.sections.fairness import tuning_section, unequal_treatment
from compgen.report.sections.main_table import MAIN_TABLE, main_rows, main_table
from compgen.report.tables import slice_rows, slice_table
from compgen.report.writer import Section, SectionWriter
from compgen.store.study_folder import (
    REPORT,
    REPORT_FILES,
    RESULTS,
    WRITTEN,
    Index,
    IndexedRun,
    ReportFiles,
    StudyFolder,
)
from generator.common.errors import InputError, listed
from generator.common.paths import short_names


@dataclass(frozen=True, repr=False)
class Report:
    """A study's results, as `run_study` and `build_report` return them."""

    folder: Path
    results: pd.DataFrame  # as results.csv
    summary: pd.DataFrame  # as tables/summary.csv
    unfinished: dict[str, str]  # run name to its state and the reason
    text: str  # the table by split, with its notes
    tables: dict[str, pd.DataFrame]  # as the CSV files in tables/, by name
    figures: list[str]  # the names that `figure` takes
    _read: Callable[[], StudyResults] = field(compare=False)
    _front: Front = field(compare=False)

    @property
    def html(self) -> Path:
        """The path of report.html."""
        return self.folder / REPORT

    def figure(self, name: str, **style: Any) -> Figure:
        """Draw one of `figures` anew, as `load_figure` does. `style` takes the keys of a study's `style:`."""
        return _figure(self._read(), name, style)

    def _repr_html_(self) -> str:
        return render_front(self._front, self.folder)

    def __repr__(self) -> str:
        return f"{self.text}\n\nReport: {self.html}"


def load_figure(out: str | Path, name: str, *, plugins: Iterable[str | Path] = (), **style: Any) -> Figure:
    """Draw one of a study's figures from its finished runs, and write nothing.

    Whatever you have changed in `matplotlib.rcParams` overrules the report's own look.

    Args:
        out: the study's output folder.
        name: the figure's name in figures/, such as "accuracy_by_split".
        plugins: the files that define the study's own diagnostics.
        style: any keys of a study's `style:`, such as `venue="acl"` or `models={"lstm": "Ours"}`.

    Returns:
        A matplotlib figure, to change further and to save.
    """
    load_plugins(plugins)
    return _figure(StudyResults.read(StudyFolder(out)), name, style)


def write_report(
    results: StudyResults, folder: StudyFolder, read_again: Callable[[], StudyResults] | None = None
) -> Report:
    """Write every file of the report. `read_again` gives the results anew, if they are not those of `folder`."""
    counts = results.results()
    summary = results.summary()
    cautions = results.cautions()
    archive = archive_lost_rows(folder, counts)
    look = study_look(results)
    files = ReportFiles(folder.path, lambda: archive or folder.new_archive())
    files.write(RESULTS, csv_text(counts))
    writer = _writer(results, files.write, look)
    with paper_style(look):
        sections = _sections(results, summary)
        written = list(map(writer.write, sections))
        # The study's own tables are written last, so that they take no usual file's name, but are shown first.
        parts = [part for part in (written[-1], *written[:-1]) if part.tables or part.figures or part.notes]
        remarks = [*look.names.unmatched(), *font_cautions(look, writer.missing)]
        issues = audit_issues(results.index.datasets, look.names)
        main = written[1].tables[0] if results.finished else None
        shown = main.table.cautions if main else ()
        faults = [issue.meaning for issue in issues if issue.severity == "fault" and issue.meaning not in shown]
        shown_figures = [figure for part in parts for figure in part.figures]
        front = Front(
            opening(results, summary, writer.numbers.get(comparisons.PAIRS, pd.DataFrame()), look.names),
            next((figure for figure in reversed(shown_figures) if figure.is_main), None),
            main,
            [*(f"{caution}." for caution in cautions), *faults, *remarks],
        )
        files.write(REPORT, render_page(results, summary, folder.path, front, parts, look.names))
    files.finish()
    table = slice_table(ALL, summary[summary["slice"] == ALL], look.names, legend(results, summary))
    table = table.marked(marks(results), list(results.arms))
    sources = {run.entry.arm: run.record.description for run in reversed(results.finished) if run.record.external}
    notes = [*table.footnotes, *table.notes, *(f"For {arm}, {text}." for arm, text in reversed(sources.items()))]
    notes += reading_notes(results)
    notes += [*_treatment(results), *filter(None, [unequal_treatment(results)])]
    notes += [*(f"Caution: {caution}." for caution in cautions), *sections[0].notes, *sections[-1].notes]
    # A high score here would be read as knowing all four operators.
    notes += [issue.meaning for issue in issues if issue.hides_division]
    text = "\n".join([table.title, "", table.text(), "", *notes, *remarks])
    if archive:
        text += f"\nThe earlier report had rows that this one lacks, and is kept in {archive}."
    elif files.edited:
        text += f"\nA copy of the earlier {listed(files.edited)} is kept in {files.archive}."
    figures = [figure.name for figure in shown_figures]
    read_again = read_again or partial(StudyResults.read, folder)
    return Report(folder.path, counts, summary, results.unfinished, text, writer.numbers, figures, read_again, front)


def _treatment(results: StudyResults) -> Iterator[str]:
    """Say what `parameters` and `tune` gave each model."""
    for arm, runs in results.arms.items():
        run = next(iter(runs.values()))
        chosen = [f"{key} {as_text(value)}" for key, value in run.entry.tuned.items()]
        phrases = [f"tuning on val chose {listed(chosen)}"] if chosen else []
        if results.index.study.get("parameters") and run.record.parameters:
            phrases.append(f"it has {run.record.parameters:,} parameters")
        if phrases:
            yield f"For {arm}, {', and '.join(phrases)}."


def computed_files(results: StudyResults) -> dict[str, str]:
    """Return the text of results.csv, each table and each figure's numbers, by path. Nothing is drawn or written."""
    files: dict[str, Any] = {RESULTS: csv_text(results.results())}
    look = study_look(results)
    writer = _writer(results, files.__setitem__, look)
    with paper_style(look):
        for section in _sections(results, results.summary()):
            writer.write(section, draws=False)
    return files


def _writer(results: StudyResults, write_file: Callable[[str, str | bytes], None], look: Look) -> SectionWriter:
    footnotes = marks(results, look.names.model, look.names.split)
    models = {look.names.model(name) for entry in results.index.runs for name in (entry.arm, entry.model)}
    return SectionWriter(write_file, results.cautions(), look, footnotes, models)


def _figure(results: StudyResults, name: str, style: dict[str, Any]) -> Figure:
    look = study_look(results, style)
    with callers_style(look, style):
        charts = chain.from_iterable(section.charts for section in _sections(results, results.summary()))
        return draw_for_caller(charts, name)


def _sections(results: StudyResults, summary: pd.DataFrame) -> list[Section]:
    """Call it within `paper_style`. The study's own figures come first, and its own tables last."""
    return [
        custom.figures_section(results),
        _accuracy(results, summary),
        comparisons.section(results),
        tuning_section(results),
        *(_diagnostic_section(diagnostic, results) for diagnostic in results.diagnostics),
        custom.tables_section(results),
    ]


def _accuracy(results: StudyResults, summary: pd.DataFrame) -> Section:
    names = current_look().names
    notes = legend(results, summary, names)
    issues = audit_issues(results.index.datasets, names)

    def cautions(rows: pd.DataFrame) -> list[str]:
        """What a reader must know of these rows of a table or a figure."""
        if "split" not in rows:
            return []
        facts = set(rows["slice"]) if "slice" in rows else set(rows.columns)
        splits = set(rows["split"])
        sliced = facts - {DIVISION} if "operator" in facts else facts  # there it is one more operator
        return [*cautions_for(issues, facts, splits), *results.partial_slices(sliced, splits, names)]

    part = Section("Accuracy", numbers={"summary": summary}, notes=reading_notes(results, names.model))
    if results.finished:
        part.numbers[MAIN_TABLE] = main_rows(results, summary)
        part.tables.append(replace(main_table(results, summary), cautions=cautions(part.numbers[MAIN_TABLE])))
    for name, rows in slice_rows(summary).items():
        table = slice_table(name, rows, names, notes)
        part.tables.append(replace(table, cautions=cautions(rows)))
        part.numbers.setdefault(table.name, rows)
    if results.finished:
        watched = watched_splits(results)
        published = results.index.study.get("published_curves") or {}
        charts = chain(build_charts(summary, results.finished, published), watched_chart(watched, results.arms))
        part.charts = (replace(chart, cautions=cautions(chart.numbers)) for chart in charts)
        part.numbers |= {"held_out_over_training": watched} if len(watched) else {}
    return part


def _diagnostic_section(diagnostic: Diagnostic, results: StudyResults) -> Section:
    summary = summarise(results, diagnostic.part_name)
    section = diagnostic.section(summary, results)
    if section is None:
        return plain_section(diagnostic.part_name, diagnostic.section_title or diagnostic.part_name, summary)
    return section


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
        return replace(entry, run=names["run"], model=names["model"], dataset=names["dataset"], control=control)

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
    merged.trials += [(renamed(entry), score) for entry, score in own.trials]
    merged.unfinished |= {f"{label}/{run}": state for run, state in own.unfinished.items()}
