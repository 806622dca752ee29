"""The figures that a study declares."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import pandas as pd

from compgen.config.sections import DeclaredFigure, columns
from compgen.config.yaml_reader import as_text
from compgen.metrics.intervals import accuracy_interval, mean_interval
from compgen.metrics.slices import ALL, value_order
from compgen.report.plots.facets import line_panels
from compgen.report.plots.style import COLUMN_INCHES, PAGE_INCHES, Chart
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.section import Section
from compgen.report.tables import SLICE_TITLES, held_out
from generator.common.errors import InputError, suggest

_WIDTHS = {"column": COLUMN_INCHES, "page": PAGE_INCHES}
_MOST_PANELS = 36


def section(results: StudyResults) -> Section:
    """A figure that cannot be drawn is a note, so that it costs no other part of the report."""
    part = Section("The study's own figures")
    plans = []
    if results.finished:
        for name, settings in results.index.study.get("figures", {}).items():
            try:
                figure = DeclaredFigure.parse(settings, ("figures", name))
                plans.append((name, figure, numbers(figure, results)))
            except InputError as error:
                part.notes.append(f"The figure {name} is not drawn: {error}")
    part.charts = (_chart(*plan, list(results.index.study["sweep"])) for plan in plans)
    return part


def numbers(figure: DeclaredFigure, results: StudyResults) -> pd.DataFrame:
    """A row per mark. Only seeds are averaged: whatever else varies must have a role, or be fixed by `where`."""
    swept = list(results.index.study["sweep"])
    roles = list(figure.roles.values())
    (fact,) = figure.facts(swept) or [ALL]
    points = [
        {"model": run.entry.model, "seed": str(run.entry.seed), **dict.fromkeys(swept, ""), **run.entry.swept, **point}
        for run in results.finished
        for point in _points(run, fact, figure.y)
    ]
    if not points:
        run = results.finished[0]
        wanted = figure.y if fact == "epoch" else fact
        known = run.history.columns if fact == "epoch" else [*columns(swept), *(row["slice"] for row in run.counts)]
        raise InputError(f"no run has {wanted!r}. {suggest(wanted, dict.fromkeys(known))}")
    rows = pd.DataFrame(points)
    for key, wanted in figure.where.items():
        texts = list(map(as_text, wanted if isinstance(wanted, list) else [wanted]))
        if absent := [text for text in texts if text not in set(rows[key])]:
            raise InputError(f"no row has {key} {absent[0]!r}. {suggest(absent[0], rows[key].unique())}")
        rows = pd.concat([rows[rows[key] == text] for text in dict.fromkeys(texts)])
    rows = rows if "split" in figure.where or fact == "epoch" else held_out(rows)
    if fact in roles:
        rows = rows.sort_values(fact, key=lambda values: values.map(value_order), kind="stable")
    if figure.panels and rows[figure.panels].nunique() > _MOST_PANELS:
        raise InputError(f"it would have over {_MOST_PANELS} panels; choose among them with `where`.")
    marks = []
    for place, own in rows.groupby(roles, sort=False):
        if loose := [key for key in ("model", "split", *swept, fact) if key in own and own[key].nunique() > 1]:
            raise InputError(
                f"one mark would mix several values of {loose[0]}; give it a role, or choose one in `where`."
            )
        values = list(own["y"])
        interval = mean_interval(values) if fact == "epoch" else accuracy_interval(values, own["n"].min())
        marks.append([*place, len(values), fmean(values), *interval, values])
    return pd.DataFrame(marks, columns=[*roles, "seeds", "mean", "low", "high", "by_seed"])


def _points(run: FinishedRun, fact: str, y: str) -> Iterator[dict[str, Any]]:
    if fact != "epoch":
        for row in run.counts:
            if row["slice"] == fact:
                yield {"split": row["split"], fact: row["value"], "n": row["n"], "y": row["accuracy"]}
    elif y in run.history:
        for epoch, value in zip(run.history["epoch"], run.history[y], strict=True):
            if pd.notna(value):
                yield {"epoch": str(epoch), "y": value}


def _chart(name: str, figure: DeclaredFigure, rows: pd.DataFrame, swept: list[str]) -> Chart:
    is_share = figure.y not in ("step", "seconds", "lr", "train_loss", "val_loss")
    x_label = figure.x_label or SLICE_TITLES.get(figure.x, figure.x).replace("_", " ").capitalize()
    y_label = figure.y_label or figure.y.replace("_", " ").capitalize() + (" (%)" if is_share else "")
    named = rows.copy()
    for key in {figure.hue, figure.panels} - {None, "model", "split"}:  # a bare number would not say what it is
        named[key] = [f"{str(key).rpartition('.')[2]} = {value or 'not swept'}" for value in rows[key]]
    width = _WIDTHS[figure.width] if isinstance(figure.width, str) else figure.width
    drawn = line_panels(
        named,
        figure.x,
        figure.hue,
        figure.panels,
        (x_label, y_label),
        width=width,
        is_share=is_share,
        may_be_logarithmic=figure.x in swept,
    )
    caption = figure.caption or f"{y_label} against {x_label.lower()}: means over seeds, with 95% intervals."
    return Chart(name, caption, drawn, rows, figure.formats)
