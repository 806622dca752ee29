"""Accuracy per token, and every model on every task of a sweep over the data."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from compgen.metrics.diagnostic import Measures, Row
from compgen.metrics.slices import ALL
from compgen.report.aggregate import measure_table
from compgen.report.plots.facets import describe_marks, line_panels
from compgen.report.plots.heatmap import SHADES, draw_shares
from compgen.report.plots.style import Chart, current_look, new_figure
from compgen.report.results import StudyResults
from compgen.report.sections.accuracy import ACCURACY_AXIS, trained_values
from compgen.report.sections.fairness import sweep_choices
from compgen.report.sections.main_table import UNFIT, pivot_table, with_majority
from compgen.report.stored_baselines import provenance, with_stored
from compgen.report.tables import held_out
from compgen.report.writer import Section

_EXACT = "exact match"
_PER_TOKEN = "per token"
_LENGTH = "length"
_TASKS = "tasks"
_REFERENCE = "length-suite"


def measure_tokens(split: str, rows: list[Row], measures: Measures) -> None:
    """Each row counts once, whatever its length. A token that is missing or one too many is wrong."""
    for row in rows:
        true = row["target"].split()
        given = (row["output"] if row["prediction"] is None else row["prediction"]).split()
        right = sum(one == other for one, other in zip(true, given, strict=False))
        measures.share((split, _EXACT, ""), row["correct"], 1)
        measures.share((split, _PER_TOKEN, ""), right / max(len(true), len(given), 1), 1)


def tokens_section(summary: pd.DataFrame) -> Section:
    if summary.empty:
        return Section("Accuracy per token")
    columns = {(measure, ""): f"{measure} (%)" for measure in (_EXACT, _PER_TOKEN)}
    note = "Per token is the mean over rows of the share of places that are right, in the model's own output."
    table = measure_table("token_accuracy", "Exact match, and accuracy per token", held_out(summary), columns, [note])
    return Section("Accuracy per token", [table], numbers={table.name: summary})


def tasks_section(results: StudyResults) -> Section:
    """A task is one point of the sweep over the data. Of any other swept settings, those best on val are shown."""
    part = Section("Models by tasks")
    choices = sweep_choices(results)
    arms = []
    for arm, runs in results.arms.items():
        entry = next(iter(runs.values())).entry
        if choices.get(arm, True):
            task = ", ".join(value for key, value in entry.swept.items() if key.startswith("data"))
            arms.append((arm, entry.model, task or results.index.study.get("data", {}).get("kind", "")))
    if not arms:
        return part
    summary = results.summary().rename(columns={"model": "arm"})
    summary = held_out(summary.merge(pd.DataFrame(arms, columns=["arm", "model", "task"])))
    summary = summary.assign(mean=summary["accuracy"])
    cells = summary[summary["slice"] == ALL].drop(columns=["slice", "value"])
    origins = [provenance(results, arm, split) for arm, split in zip(cells["arm"], cells["split"], strict=True)]
    cells = cells.join(pd.DataFrame(origins, cells.index))
    shown, about_stored = with_stored(_REFERENCE, _TASKS, cells, ["split"], ["task"])
    marks = shown.assign(contest=list(zip(shown["task"], shown["split"], strict=True)))
    marks = with_majority(marks, ["task", "split"])
    table = pivot_table(_TASKS, "Exact match (%) by task", marks, ["task", "split"], "model", results)
    part.tables = [replace(table, footnotes=[*table.footnotes, *filter(None, [about_stored])])]
    part.numbers = {_TASKS: cells}
    caption = (
        "Exact match on each task, as the mean over seeds. The top row always gives the commonest answer in train."
    )
    charts = [Chart(_TASKS, f"{caption} {about_stored}".strip(), partial(_draw_tasks, shown), shown, is_main=True)]
    by_length = summary[summary["slice"] == _LENGTH].rename(columns={"value": _LENGTH})
    # Where two splits have rows of one length, the first stands for it.
    by_length = by_length.drop_duplicates(["arm", _LENGTH]).drop(columns=["slice", "constant"])
    if len(by_length):
        trained = set().union(*(trained_values(list(results.arms[arm].values()), _LENGTH) for arm, _, _ in arms))
        labels = "Length", ACCURACY_AXIS
        marks = by_length.drop(columns="by_seed")
        draw = partial(line_panels, marks, _LENGTH, "model", "task", labels, width="page", across=4, trained=trained)
        charts.append(Chart("tasks_by_length", f"Exact match by length. {describe_marks(marks)}", draw, by_length))
    part.charts = charts
    return part


def _draw_tasks(cells: pd.DataFrame) -> Figure:
    names = current_look().names
    models = names.ordered("model", cells["model"])
    tasks = list(cells["task"].unique())
    splits = names.ordered("split", cells["split"])
    panel_inches = 0.2 * (len(models) + 1)
    figure = new_figure(len(splits) * (panel_inches + 0.3) + 0.7, {}, "page")
    panels = figure.subplots(len(splits), squeeze=False)[:, 0]
    for axes, split in zip(panels, splits, strict=True):
        own = cells[cells["split"] == split]
        by_model = own.pivot(index="model", columns="task").reindex(models[::-1])
        constants = own.groupby("task")["constant"].first().rename("Majority baseline")
        shares = pd.concat([by_model["accuracy"].rename(index=names.model), constants.to_frame().T])
        shares = shares.reindex(columns=tasks)
        unfit = by_model["did_not_fit"].reindex(columns=tasks).eq(True).to_numpy()
        signs = np.where(np.vstack([unfit, [False] * len(tasks)]), UNFIT, "")
        draw_shares(axes, shares, (figure.get_figwidth() - 1.5, panel_inches), signs)
        axes.set_xticks(
            [place + 0.5 for place in range(len(tasks))], tasks if axes is panels[-1] else [""] * len(tasks)
        )
        axes.tick_params("x", labelrotation=45)
        axes.set_title(names.split(split))
    if cells["did_not_fit"].any():
        panels[-1].set_xlabel(f"{UNFIT} underfit in at least one seed")
    figure.colorbar(SHADES, ax=list(panels), label=ACCURACY_AXIS)
    return figure
