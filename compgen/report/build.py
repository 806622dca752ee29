"""Write results.csv, the tables, the figures and report.html from a study's folder."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from compgen.report.figures import CHART_NAMES, build_charts
from compgen.report.results import Gathered, write_csv
from compgen.report.style import paper_style
from compgen.report.tables import FAULTS, Table, build_tables, fault_table
from compgen.study.annotate import annotated
from compgen.study.folder import FIGURES, REPORT, RESULTS, TABLES, StudyFolder
from generator.errors import excerpt
from generator.storage import write_file


@dataclass(frozen=True, repr=False)
class Report:
    folder: Path
    results: pd.DataFrame  # as results.csv
    summary: pd.DataFrame  # as tables/summary.csv
    unfinished: dict[str, str]  # run name to its state and the reason
    text: str  # the table by split, with its notes

    @property
    def html(self) -> Path:
        return self.folder / REPORT

    def __repr__(self) -> str:
        return f"{self.text}\n\nReport: {self.html}"


def build_report(out: str | Path) -> Report:
    """Rebuild a study's tables, figures and report from its finished runs."""
    return write_report(StudyFolder(out))


def write_report(folder: StudyFolder) -> Report:
    gathered = Gathered.read(folder)
    results, summary = gathered.results(), gathered.summary()
    tables, legend, cautions = build_tables(summary), _legend(gathered, summary), gathered.cautions()
    write_csv(folder.path / RESULTS, results)
    write_csv(folder.path / TABLES / "summary.csv", summary)
    if len(faults := gathered.faults()):
        write_csv(folder.path / TABLES / f"{FAULTS}.csv", faults)
        tables.append(fault_table(faults))
    table_names = _write_tables(folder.path / TABLES, tables, legend + cautions)
    figures = _write_figures(folder.path / FIGURES, summary, gathered) if gathered.finished else []
    _set_aside_stale_files(folder, {TABLES: table_names, FIGURES: {figure["name"] for figure in figures}})
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html.j2").render(
        index=gathered.index,
        study_text=annotated(gathered.index.study),
        runs=gathered.finished,
        tables=tables,
        figures=figures,
        legend=legend,
        cautions=cautions,
    )
    write_file(folder.path / REPORT, page)
    notes = [*legend, *(f"Caution: {caution}." for caution in cautions)]
    text = "\n".join([tables[0].title, "", tables[0].text(), "", *notes])
    return Report(folder.path, results, summary, gathered.unfinished, text)


def _legend(gathered: Gathered, summary: pd.DataFrame) -> list[str]:
    seeds = gathered.index.study["seeds"]
    if len(seeds) == 1:
        legend = [f"One seed ({seeds[0]}): the interval covers the choice of rows, not the spread between seeds."]
    else:
        legend = [f"Accuracy is the mean of seeds {', '.join(map(str, seeds))}; the interval covers seeds and rows."]
        if (summary["seeds"] == 1).any():
            legend.append("Where only one seed finished, the interval covers rows alone.")
    answers = ", ".join(dict.fromkeys(excerpt(run.record["constant_answer"], 40) for run in gathered.finished))
    legend.append(f"Constant: always giving the commonest training answer{f' ({answers})' if answers else ''}.")
    aids = {run.entry.arm: run.record["aids"] for run in gathered.finished if run.record.get("aids")}
    legend += [f"Help that {model} had: {', '.join(given)}." for model, given in aids.items()]
    if summary["published"].notna().any():
        published = (dataset["published"] for dataset in gathered.index.datasets.values())
        sources = "; ".join(dict.fromkeys(figures["source"] for figures in published if figures))
        legend.append(
            f"Published: the full-size model of that architecture in {sources}. Only their settings replicate it."
        )
    return legend


def _write_tables(folder: Path, tables: list[Table], notes: list[str]) -> set[str]:
    names: set[str] = set()
    for table in tables:
        name = table.name
        while name.casefold() in map(str.casefold, names):
            name += "_"
        names.add(name)
        write_file(folder / f"{name}.md", table.markdown(notes))
        write_file(folder / f"{name}.tex", table.latex(notes))
    return names


def _set_aside_stale_files(folder: StudyFolder, current: dict[str, set[str]]) -> None:
    """A table or figure of runs that are now left out must not pass for a current one."""
    ours = {
        TABLES: rf"accuracy_by_.*\.(md|tex)|{FAULTS}\.(md|tex|csv)",
        FIGURES: rf"({'|'.join(CHART_NAMES)})\.(png|pdf|csv)",
    }
    stale = [
        path
        for kind, names in current.items()
        for path in (folder.path / kind).glob("*")
        if re.fullmatch(ours[kind], path.name) and path.stem not in names
    ]
    if stale:
        archive = folder.new_archive()
        for path in stale:
            path.rename(archive / path.name)


def _write_figures(folder: Path, summary: pd.DataFrame, gathered: Gathered) -> list[dict[str, str]]:
    figures = []
    with paper_style():
        for chart in build_charts(summary, gathered.finished, gathered.index.study.get("published_curves") or {}):
            png = chart.render("png")
            chart.figure.set_layout_engine("none")  # laying it out is the slow part, and is done
            write_file(folder / f"{chart.name}.png", png)
            write_file(folder / f"{chart.name}.pdf", chart.render("pdf"))
            write_csv(folder / f"{chart.name}.csv", chart.numbers)
            figures.append({"name": chart.name, "caption": chart.caption, "png": base64.b64encode(png).decode()})
    return figures
