"""The figures and tables that a study declares."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from compgen.config.schema import Declared, DeclaredFigure, DeclaredTable, columns
from compgen.config.yaml_reader import as_text
from compgen.metrics.slices import ALL, value_order
from compgen.metrics.statistics import accuracy_interval, mean_interval
from compgen.report.names import capitalised
from compgen.report.plots.facets import describe_marks, line_panels, set_y_range
from compgen.report.plots.style import Chart, current_look
from compgen.report.prose.data import audit_issues, cautions_for
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.sections.accuracy import trained_values
from compgen.report.sections.main_table import pivot_table
from compgen.report.tables import held_out
from compgen.report.writer import Section
from generator.common.errors import InputError, suggest

_MOST_PANELS = 36
_STATISTICS = ["seeds", "mean", "low", "high", "by_seed"]
# A user's fact may have any name, including one that a table of marks needs for itself.
_RESERVED = {*_STATISTICS, "n", "y", "constant", "published", "contest", "minus", "against", "control"}


def figures_section(results: StudyResults) -> Section:
    """Return the study's own figures. One that cannot be drawn is a note, so that it costs no other part."""
    part = Section("The study's own figures")
    charts = []
    for name, settings in _declared(results, "figures"):
        try:
            figure = DeclaredFigure.from_values(settings, ("figures", name))
            rows = numbers(figure, results, figure.y)
            chart = _chart(name, figure, rows, results)
            charts.append(replace(chart, cautions=_cautions(figure, rows, results)))
        except InputError as error:
            part.notes.append(f"The figure {name} is not drawn: {error}")
    part.charts = charts
    return part


def tables_section(results: StudyResults) -> Section:
    """Return the study's own tables. One that cannot be made is a note."""
    part = Section("The study's own tables")
    for name, settings in _declared(results, "tables"):
        try:
            table = DeclaredTable.from_values(settings, ("tables", name))
            rows = numbers(table, results)
        except InputError as error:
            part.notes.append(f"The table {name} is not made: {error}")
            continue
        *down, across = roles = list(map(_column, table.roles))
        others = [role for role in roles if role != "model"]
        marks = rows.assign(contest=list(rows[others].itertuples(index=False)))
        made = pivot_table(name, table.caption or _title(table), marks, down, across, results)
        part.tables.append(replace(made, cautions=_cautions(table, rows, results)))
        part.numbers[name] = rows
    return part


def numbers(declared: Declared, results: StudyResults, y: str = "accuracy") -> pd.DataFrame:
    """A row per mark. Only seeds are averaged: whatever else varies must have a role, or be fixed by `where`."""
    swept = list(results.index.study["sweep"])
    roles = list(map(_column, declared.roles))
    (fact,) = declared.facts(swept) or [ALL]
    points = [
        {"model": run.entry.model, "seed": str(run.entry.seed), **dict.fromkeys(swept, ""), **run.entry.swept, **point}
        for run in results.finished
        for point in _points(run, fact, y)
    ]
    if not points:
        run = results.finished[0]
        wanted = y if fact == "epoch" else fact
        known = run.history.columns if fact == "epoch" else [*columns(swept), *(row["slice"] for row in run.counts)]
        raise InputError(f"no run has {wanted!r}. {suggest(wanted, dict.fromkeys(known))}")
    rows = pd.DataFrame(points)
    for key, wanted in declared.where.items():
        texts = list(map(as_text, wanted if isinstance(wanted, list) else [wanted]))
        present = rows[_column(key)]
        if absent := [text for text in texts if text not in set(present)]:
            raise InputError(f"no row has {key} {absent[0]!r}. {suggest(absent[0], present.unique())}")
        rows = pd.concat([rows[present == text] for text in dict.fromkeys(texts)])
    rows = rows if "split" in declared.where or fact == "epoch" else held_out(rows)
    if fact in declared.roles:
        rows = rows.sort_values(_column(fact), key=lambda values: values.map(value_order), kind="stable")
    marks = []
    for place, own in rows.groupby(roles, sort=False):
        keys = ("model", "split", *swept, fact)
        if loose := [key for key in keys if _column(key) in own and own[_column(key)].nunique() > 1]:
            raise InputError(
                f"one number would mix several values of {loose[0]}; give it a role, or choose one in `where`."
            )
        values = list(own["y"])
        interval = mean_interval(values) if fact == "epoch" else accuracy_interval(values, own["n"].min())
        marks.append([*place, len(values), fmean(values), *interval, values])
    return pd.DataFrame(marks, columns=[*roles, *_STATISTICS])


def _cautions(declared: Declared, rows: pd.DataFrame, results: StudyResults) -> list[str]:
    """What the data audit found in the splits that it shows, and whether only some of their rows have its fact."""
    splits = rows["split"] if "split" in rows else declared.where.get("split")
    if splits is None:
        splits = [split for run in results.finished for split in run.summary.fingerprints]
    facts = declared.facts(list(results.index.study["sweep"])) or [ALL]
    names = current_look().names
    shown = [splits] if isinstance(splits, str) else list(splits)
    issues = audit_issues(results.index.datasets, names)
    return [*cautions_for(issues, facts, shown), *results.partial_slices(facts, shown, names)]


def _declared(results: StudyResults, key: str) -> list[tuple[str, Any]]:
    return list(results.index.study.get(key, {}).items()) if results.finished else []


def _column(key: str) -> str:
    return f"{key} (fact)" if key in _RESERVED else key


def _points(run: FinishedRun, fact: str, y: str) -> Iterator[dict[str, Any]]:
    if fact != "epoch":
        for row in run.counts:
            if row["slice"] == fact:
                yield {"split": row["split"], _column(fact): row["value"], "n": row["n"], "y": row["accuracy"]}
    elif y in run.history:
        for epoch, value in zip(run.history["epoch"], run.history[y], strict=True):
            if pd.notna(value):
                yield {"epoch": str(epoch), "y": value}


def _title(table: DeclaredTable) -> str:
    names = current_look().names
    chosen = [
        f"{names.fact(key)} {', '.join(names.show(key, as_text(value)) for value in values)}"
        for key, wanted in table.where.items()
        for values in [wanted if isinstance(wanted, list) else [wanted]]
        if key not in table.roles
    ]
    return "Accuracy (%)" + (f" for {' and '.join(chosen)}" if chosen else "")


def _chart(name: str, figure: DeclaredFigure, rows: pd.DataFrame, results: StudyResults) -> Chart:
    swept = list(results.index.study["sweep"])
    names = current_look().names
    if figure.panels and rows[_column(figure.panels)].nunique() > _MOST_PANELS:
        raise InputError(f"it would have over {_MOST_PANELS} panels; choose among them with `where`.")
    is_share = figure.y not in ("step", "seconds", "lr", "train_loss", "val_loss")
    x_label = figure.x_label or names.title(figure.x)
    y_label = figure.y_label or capitalised(figure.y.replace("_", " ")) + (" (%)" if is_share else "")
    marks = rows.drop(columns="by_seed")
    for key in {figure.hue, figure.panels} - {"model", "split"}:
        if key:  # a bare number would not say what it is
            marks[_column(key)] = [f"{names.title(key)}: {value or 'not swept'}" for value in rows[_column(key)]]
    caption = figure.caption or f"{y_label} against {x_label.lower()}. {describe_marks(marks)}"
    trained = trained_values(results.finished, figure.x)
    draw = partial(_draw, figure, marks, (x_label, y_label), is_share, figure.x in swept, trained)
    return Chart(name, caption, draw, rows, figure.formats)


def _draw(
    figure: DeclaredFigure,
    marks: pd.DataFrame,
    labels: tuple[str, str],
    is_share: bool,
    is_swept: bool,
    trained: set[str],
) -> Figure:
    drawn = line_panels(
        marks,
        _column(figure.x),
        figure.hue and _column(figure.hue),
        figure.panels and _column(figure.panels),
        labels,
        width=figure.width,
        is_share=is_share,
        may_be_logarithmic=is_swept,
        trained=trained,
    )
    if figure.height:
        drawn.set_figheight(figure.height)
    if figure.y_range:
        set_y_range(drawn.axes, figure.y_range)
    return drawn
