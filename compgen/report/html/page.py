"""report.html, which is one file that needs no network, and the part of it that a notebook shows."""

import base64
import hashlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from compgen.config.study import annotated
from compgen.metrics.diagnostic import Row
from compgen.metrics.slices import ALL, slices_of
from compgen.report.html.analyses import analysis_options, read_analysis
from compgen.report.names import Names, capitalised
from compgen.report.prose.data import audit_issues, splits_table
from compgen.report.prose.findings import Opening, terms_in
from compgen.report.prose.methods import methods
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.tables import Table
from compgen.report.writer import ShownFigure, ShownSection, ShownTable
from compgen.store.run_folder import PREDICTIONS
from compgen.store.study_folder import REPORT, RESOLVED_STUDY, RUNS, STUDY
from generator.arithmetic import NEGATE, modulus_of, try_parse
from generator.common.errors import InputError
from generator.common.paths import portable_path, stated_in
from generator.formats import FORMATS, Format
from generator.problem import VALIDATION, Problem, is_for_training

_LONGEST_TEXT = 600
_OUTPUT_CHARACTERS = 20_000_000  # in one report
_LARGEST_TREE = 255
Node = tuple[str, int, str]  # a sign or number, how many children it has, and its value; in postfix order


def browser_data(results: StudyResults, names: Names, folder: Path) -> dict[str, Any]:
    """Return what browser.js reads. `problems` and `slices` are listed once, and rows refer to them by number."""
    problems: dict[tuple[str, str, str], tuple[int, list[Any]]] = {}
    slices: dict[tuple[str, str], int] = {}

    def number(row: Row) -> int:
        key = row["input"], row["target"], repr(row["facts"])
        if key not in problems:
            own = [(name, value) for name, values in slices_of(row["facts"]).items() for value in values if name != ALL]
            numbers = [slices.setdefault(pair, len(slices)) for pair in own]
            problems[key] = len(problems), [_cut(row["input"]), _cut(row["target"]), numbers, tree(row)]
        return problems[key][0]

    longest = _longest_output(results)
    runs = []
    for run in sorted(results.finished, key=lambda run: names.rank("model", run.entry.arm)):
        text_format = _format(run)
        splits: list[dict[str, Any]] = [
            {
                "name": names.split(split),
                "held_out": not is_for_training(split) and split != VALIDATION,
                "split": split,
                "rows": [[number(row), *_answered(row, text_format, longest)] for row in run.summary.browsed[split]],
            }
            for split in names.ordered("split", run.summary.browsed)
        ]
        for each in splits:
            each["totals"] = _totals(run, each.pop("split"), slices)
        name = f"{names.model(run.entry.arm)}, seed {run.entry.seed}"
        file = quote(Path(os.path.relpath(run.path / PREDICTIONS, folder)).as_posix())
        runs.append({"name": name, "key": (text_format or Format).output_key, "file": file, "splits": splits})
    titled = [(names.fact(name), value) for name, value in slices]
    return {"runs": runs, "problems": [problem for _, problem in problems.values()], "slices": titled}


def _totals(run: FinishedRun, split: str, slices: dict[tuple[str, str], int]) -> dict[str, tuple[int, int]]:
    """The rows and the right answers of a whole split under "", and of each of its slices under that one's number."""
    numbers = {(ALL, ALL): "", **slices}
    cells = [cell for cell in run.counts if cell["split"] == split and (cell["slice"], cell["value"]) in numbers]
    return {str(numbers[cell["slice"], cell["value"]]): (cell["n"], cell["correct"]) for cell in cells}


def tree(row: Row) -> list[Node]:
    expression = try_parse(row["input"], modulus_of(row["facts"])) if len(row["input"]) <= _LONGEST_TEXT else None
    if expression is None or len(expression.postfix) > _LARGEST_TREE:
        return []
    return [
        ("-", 1, str(value))
        if item == NEGATE
        else (item, 2, str(value))
        if isinstance(item, str)
        else (str(item), 0, "")
        for item, value in zip(expression.postfix, expression.node_values(), strict=True)
    ]


def _format(run: FinishedRun) -> Format | None:
    try:
        return FORMATS.parse(stated_in(run.record.config["format"], run.path.parent.parent))
    except InputError:  # its plugin is not loaded
        return None


def _longest_output(results: StudyResults) -> int:
    """Outputs are shown whole, unless the page would be too large to open. Then the longest are cut."""
    lengths = [len(row["output"]) for run in results.finished for rows in run.summary.browsed.values() for row in rows]
    longest = max(lengths, default=0)
    while longest > _LONGEST_TEXT and sum(min(length, longest) for length in lengths) > _OUTPUT_CHARACTERS:
        longest //= 2
    return longest


def _answered(row: Row, text_format: Format | None, longest: int) -> list[Any]:
    """Whether it is right, and its prediction. Then, if it has any: its output, its first mistake, and its steps."""
    answered: list[Any] = [int(row["correct"]), row["prediction"] and _cut(row["prediction"]), None, None, None]
    span = None
    if row["output"] != row["prediction"]:
        if text_format and row.get("fault"):
            span = text_format.locate_error(Problem(row["input"], row["target"], row["facts"]), row["output"])
        answered[2] = _cut(row["output"], max(longest, span[1]) if span else longest)
    if span:
        answered[3] = [*span, row["fault"]]
    if isinstance(row.get("steps"), list):
        answered[4] = row["steps"]
    while len(answered) > 2 and answered[-1] is None:
        answered.pop()
    return answered


def _cut(text: str, longest: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text):,} characters in all)"


# report.html, which is one file that needs no network, and the part of it that a notebook shows.


_HERE = Path(__file__).parent
_SCRIPTS = ("figures.js", "browser.js")


@dataclass(frozen=True)
class Front:
    """What a report opens with. The figure and the table are None if no run has finished."""

    opening: Opening
    main_figure: ShownFigure | None
    main_table: ShownTable | None
    cautions: list[str]


def render_front(front: Front, folder: Path) -> str:
    """Return the top of the report as a piece of HTML, for a notebook."""
    return _templates().get_template("notebook.html.j2").render(vars(front), path=folder / REPORT)


def render_page(
    results: StudyResults,
    summary: pd.DataFrame,
    folder: Path,
    front: Front,
    parts: Sequence[ShownSection],
    names: Names,
) -> str:
    """Return the whole page, for the file in `folder`. What `front` shows is left out of its `parts`."""
    script = "".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    datasets = results.index.datasets
    analyses = [part for run in results.finished for part in read_analysis(run, folder, names)]
    shown_parts = [
        replace(
            part,
            tables=[table for table in part.tables if table is not front.main_table],
            figures=[figure for figure in part.figures if figure is not front.main_figure],
        )
        for part in parts
    ]
    return (
        _templates()
        .get_template("report.html.j2")
        .render(
            vars(front),
            index=results.index,
            runs=results.finished,
            parts=[part for part in shown_parts if part.tables or part.figures or part.notes],
            analyses=analyses,
            split_tables={home: splits_table(results, home, summary, names) for home in datasets},
            warnings=dict.fromkeys(warning for dataset in datasets.values() for warning in dataset["warnings"]),
            issues=audit_issues(datasets, names),
            audit_notes=_audit_notes(datasets, names),
            predictions=browser_data(results, names, folder),
            script=script,
            script_hash=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
            commands=_commands(results, folder),
            machines=dict.fromkeys(map(_machine, results.finished)),
            runs_table=_runs_table(results.finished, names),
            study_texts=[(study["name"], annotated(study)) for study in results.studies.values()],
            methods=methods(results, summary, names) if results.finished else [],
            terms=terms_in(
                [front.opening.headline, front.opening.qualifications, "slice", *_words([*parts, *analyses])]
            ),
        )
    )


@cache
def _templates() -> Environment:
    templates = Environment(loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def _words(parts: Sequence[ShownSection]) -> list[str]:
    """The headings, notes and captions, in which a reader may meet a term."""
    tables = [shown.table for part in parts for shown in part.tables]
    words = [text for table in tables for text in (table.title, *table.header, *table.notes, *table.footnotes)]
    return words + [figure.caption for part in parts for figure in part.figures]


def _audit_notes(datasets: dict[str, dict[str, Any]], names: Names) -> list[str]:
    return [
        f"{f'{home}, ' if len(datasets) > 1 else ''}{names.split(finding['file'])}: {finding['message']}"
        for home, dataset in datasets.items()
        for finding in dataset["audit"]["findings"]
        if finding["severity"] == "note"
    ]


def _commands(results: StudyResults, folder: Path) -> list[str]:
    studies = list(results.studies)
    outs = [f"again/{study.resolve().name}" for study in studies]
    if len(set(outs)) < len(outs):
        outs = [f"{out}-{number}" for number, out in enumerate(outs, 1)]
    commands = []
    for study, out in zip(studies, outs, strict=True):
        file = study / RESOLVED_STUDY if (study / RESOLVED_STUDY).exists() else study / STUDY
        stored_path = portable_path(str(file.resolve()), folder, f"{study.resolve().name}/{file.name}")
        commands.append(["run", stored_path.removeprefix("./"), "--out", out])
        plugins = [word for plugin in results.studies[study].get("plugins", ()) for word in ("--plugin", plugin)]
        for run in results.finished:
            if run.path.parent.parent == study:
                for options in analysis_options(run):
                    commands.append(["analyze", f"{out}/{RUNS}/{run.path.name}", *options, *plugins])
    if studies != [folder]:
        commands.append(["report", *outs, "--out", "again/compared"])
    return [f"python -m compgen {shlex.join(command)}" for command in commands]


def _machine(run: FinishedRun) -> str:
    facts = {**run.record.versions, **(run.record.hardware)}
    return "; ".join(f"{name}: {value}" for name, value in facts.items())


def _runs_table(runs: Sequence[FinishedRun], names: Names) -> Table:
    """A model that was not trained here has no parameters, epochs or hardware."""
    counts = {"parameters": "parameters", "epochs": "epochs", "best_epoch": "best epoch", "seconds": "seconds"}
    rows = []
    for run in runs:
        hardware = run.record.hardware
        device = hardware.get("gpu") or hardware.get("cpu") or "-"
        values = [getattr(run.record, key) for key in counts]
        numbers = ["-" if value is None else f"{value:,.0f}" for value in values]
        rows.append([names.model(run.entry.arm), run.entry.run, device, *numbers])
    return Table("runs", "Runs", ["Model", "Folder", "Device", *map(capitalised, counts.values())], rows, 3)
