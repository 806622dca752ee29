"""Write results.csv, the tables, the figures and report.html from a study's folder."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from compgen.report import abstractions, calibration, comparisons, declared, errors, ladder, prose, subtasks
from compgen.report.curves import watched_chart, watched_splits
from compgen.report.figures import build_charts
from compgen.report.files import SectionWriter
from compgen.report.page import render_page
from compgen.report.results import Gathered, write_csv
from compgen.report.section import Section
from compgen.report.tables import build_tables
from compgen.study.folder import REPORT, RESULTS, StudyFolder
from generator.storage import write_file


@dataclass(frozen=True, repr=False)
class Report:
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


def build_report(out: str | Path) -> Report:
    """Rebuild a study's tables, figures and report from its finished runs."""
    folder = StudyFolder(out)
    return write_report(Gathered.read(folder), folder)


def write_report(gathered: Gathered, folder: StudyFolder) -> Report:
    results, summary, cautions = gathered.results(), gathered.summary(), gathered.cautions()
    write_csv(folder.path / RESULTS, results)
    accuracy, own = _accuracy(gathered, summary), declared.section(gathered)
    further = (comparisons, errors, calibration, ladder, subtasks, abstractions)
    sections = [own, accuracy, *(module.section(gathered) for module in further)]
    writer = SectionWriter(folder.path, cautions)
    parts = [part for part in map(writer.write, sections) if part.tables or part.figures or part.notes]
    writer.set_aside_stale_files(folder.new_archive)
    numbers = {name: frame for section in sections for name, frame in section.numbers.items()}
    findings = prose.findings(gathered, summary, numbers.get(comparisons.PAIRS, pd.DataFrame()))
    write_file(folder.path / REPORT, render_page(gathered, folder.path, findings, cautions, parts))
    table = accuracy.tables[0]
    notes = [*table.notes, *(f"Caution: {caution}." for caution in cautions), *own.notes]
    text = "\n".join([table.title, "", table.text(), "", *notes])
    return Report(folder.path, results, summary, gathered.unfinished, text, numbers)


def _accuracy(gathered: Gathered, summary: pd.DataFrame) -> Section:
    part = Section("Accuracy", build_tables(summary, prose.legend(gathered, summary)), numbers={"summary": summary})
    if gathered.finished:
        watched, published = watched_splits(gathered), gathered.index.study.get("published_curves") or {}
        part.charts = chain(
            build_charts(summary, gathered.finished, published), watched_chart(watched, list(gathered.arms))
        )
        part.numbers |= {"held_out_over_training": watched} if len(watched) else {}
    return part
