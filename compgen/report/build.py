"""Write results.csv, the tables, the figures and report.html from a study's folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from compgen.config.plugins import load_plugins
from compgen.metrics.diagnostic import Diagnostic
from compgen.report.aggregate import plain_section, summarise
from compgen.report.html.page import render_page
from compgen.report.html.text import findings, legend
from compgen.report.plots.style import paper_style
from compgen.report.results import StudyResults, write_csv
from compgen.report.section import Section
from compgen.report.sections import comparisons, custom
from compgen.report.sections.accuracy import build_charts
from compgen.report.sections.curves import watched_chart, watched_splits
from compgen.report.tables import build_tables
from compgen.report.writer import SectionWriter
from compgen.store.study_folder import REPORT, RESULTS, StudyFolder
from generator.common.storage import write_file


@dataclass(frozen=True, repr=False)
class Report:
    """A study's results, as `run_study` and `build_report` return them."""

    folder: Path
    results: pd.DataFrame  # as results.csv
    summary: pd.DataFrame  # as tables/summary.csv
    unfinished: dict[str, str]  # run name to its state and the reason
    text: str  # the table by split, with its notes
    tables: dict[str, pd.DataFrame]  # as the CSV files in tables/, by name

    @property
    def html(self) -> Path:
        return self.folder / REPORT

    def __repr__(self) -> str:
        return f"{self.text}\n\nReport: {self.html}"


def build_report(out: str | Path, *, plugins: Iterable[str | Path] = ()) -> Report:
    """Rebuild a study's tables, figures and report from its finished runs.

    Args:
        out: the study's output folder.
        plugins: the files that define its own diagnostics. No code that the folder names is run unasked.

    Returns:
        The report, whose files are written into `out`.
    """
    load_plugins(plugins)
    folder = StudyFolder(out)
    return write_report(StudyResults.read(folder), folder)


def write_report(results: StudyResults, folder: StudyFolder) -> Report:
    counts = results.results()
    summary = results.summary()
    cautions = results.cautions()
    write_csv(folder.path / RESULTS, counts)
    accuracy = _accuracy(results, summary)
    own = custom.section(results)
    sections = [own, accuracy, comparisons.section(results)]
    sections += [_diagnostic_section(diagnostic, results) for diagnostic in results.diagnostics]
    writer = SectionWriter(folder.path, cautions)
    parts = [part for part in map(writer.write, sections) if part.tables or part.figures or part.notes]
    writer.set_aside_stale_files(folder.new_archive)
    numbers = writer.numbers
    found = findings(results, summary, numbers.get(comparisons.PAIRS, pd.DataFrame()))
    write_file(folder.path / REPORT, render_page(results, folder.path, found, cautions, parts))
    table = accuracy.tables[0]
    notes = [*table.notes, *(f"Caution: {caution}." for caution in cautions), *own.notes]
    text = "\n".join([table.title, "", table.text(), "", *notes])
    return Report(folder.path, counts, summary, results.unfinished, text, numbers)


def _accuracy(results: StudyResults, summary: pd.DataFrame) -> Section:
    part = Section("Accuracy", build_tables(summary, legend(results, summary)), numbers={"summary": summary})
    if results.finished:
        watched = watched_splits(results)
        published = results.index.study.get("published_curves") or {}
        part.charts = chain(
            build_charts(summary, results.finished, published), watched_chart(watched, list(results.arms))
        )
        part.numbers |= {"held_out_over_training": watched} if len(watched) else {}
    return part


def _diagnostic_section(diagnostic: Diagnostic, results: StudyResults) -> Section:
    summary = summarise(results, diagnostic.part_name)
    with paper_style():
        section = diagnostic.section(summary, results)
    return plain_section(diagnostic.part_name, summary) if section is None else section
