"""The figures of accuracy that every report has."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from compgen.metrics.size_facts import LENGTHS
from compgen.metrics.slices import ALL, REAL_DIVISION, value_order
from compgen.report.plots.facets import describe_marks, dot_panels, line_panels
from compgen.report.plots.heatmap import heat_map
from compgen.report.plots.style import Chart, current_look
from compgen.report.results import FinishedRun
from compgen.report.sections.curves import training_curves
from compgen.report.sections.sweep import sweep_charts
from compgen.report.tables import held_out, rows_by
from generator.problem import TRAIN, is_for_training

ACCURACY_AXIS = "Accuracy (%)"
_PLOTTED_SLICES = ("ops", "depth", "operator", "digits", "carries", "cascade_depth")
_MOST_MODELS = 12
_MOST_PANELS = 9
_MOST_MARKS = 48


def build_charts(summary: pd.DataFrame, runs: Sequence[FinishedRun], published: dict[str, Any]) -> Iterator[Chart]:
    """Yield the figures of accuracy and of training. `published` is the study's `published_curves`."""
    overall = summary[summary["slice"] == ALL]
    yield _by_split(overall)
    if summary["model"].nunique() <= _MOST_MODELS:
        # Lengths say less than a task's own measures of difficulty, so they are drawn where it has none.
        for name in _PLOTTED_SLICES if summary["slice"].isin(_PLOTTED_SLICES).any() else LENGTHS:
            rows = rows_by(name, summary)
            if rows["value"].nunique() > (name == "operator"):  # one operator alone would repeat the splits' figure
                yield from _by_slice(name, rows, overall)
    grids = dict.fromkeys(grid for run in runs for grid in run.summary.slice_counts.grids)
    yield from filter(None, (heat_map(runs, grid) for grid in grids))
    yield from sweep_charts(overall, runs, published)
    yield from _gap(overall)
    if trained := [run for run in runs if len(run.history)]:
        yield training_curves(trained)


def _by_split(rows: pd.DataFrame) -> Chart:
    caption = f"Accuracy on each split. {describe_marks(rows)}"
    splits = held_out(rows)["split"].unique()
    if rows["model"].nunique() > _MOST_MODELS and len(splits) < _MOST_PANELS:
        names = current_look().names
        rows = rows[rows["split"].isin([TRAIN, *splits])]
        dots = rows.assign(panel=rows["split"].map(names.split) + " (%)", mean=rows["accuracy"], is_share=True)
        dots = dots.sort_values("split", key=lambda own: own.map(partial(names.rank, "split")), kind="stable")
        return Chart("accuracy_by_split", caption, partial(dot_panels, dots), rows, is_main=True)
    marks = rows.assign(mean=rows["accuracy"])
    draw = partial(line_panels, marks, "split", "model", None, ("", ACCURACY_AXIS), width=_width_for(rows))
    return Chart("accuracy_by_split", caption, draw, rows, is_main=True)


def _width_for(rows: pd.DataFrame) -> str:
    splits = rows["split"].nunique()
    return "page" if splits > _MOST_PANELS or splits * rows["model"].nunique() > _MOST_MARKS else "column"


def _by_slice(name: str, all_rows: pd.DataFrame, overall: pd.DataFrame) -> Iterator[Chart]:
    """Splits are never pooled: they share one axis only if no value occurs in two of them."""
    names = current_look().names
    rows = _with_published(held_out(all_rows), overall)
    is_numeric = name != "operator" and bool(rows["value"].str.isdecimal().all())
    has_panels = rows.groupby("value")["split"].nunique().max() > 1
    if has_panels and rows["split"].nunique() > _MOST_PANELS:
        return
    trained = _trained_values(all_rows, set(rows["value"])) if is_numeric else set()
    marks = rows.assign(mean=rows["accuracy"])
    if not is_numeric:
        marks["value"] = pd.Categorical(rows["value"], sorted(set(rows["value"]), key=value_order))
    draw = partial(
        line_panels,
        marks,
        "value",
        "model",
        "split" if has_panels else None,
        (names.title(name), ACCURACY_AXIS),
        joined=is_numeric,
        trained=sorted(map(float, trained)),
    )
    overlap = " A row counts under every operator that it contains." if name == "operator" else ""
    if (rows["value"] == REAL_DIVISION).any():
        overlap += " A real division has no 0, and no divisor or quotient of 1 or -1."
    caption = f"Accuracy by {names.fact(name)}, on {names.splits(rows['split'])}.{overlap} {describe_marks(rows)}"
    yield Chart(f"accuracy_by_{name}", caption, draw, rows)


def _trained_values(rows: pd.DataFrame, shown: set[str]) -> set[str]:
    """The values to shade: none if models trained on different ones, or if that would shade everything."""
    by_model = {frozenset(values) for _, values in rows[rows["split"] == TRAIN].groupby("model")["value"]}
    if len(by_model) != 1:
        return set()
    trained = by_model.pop()
    return set() if trained >= shown else shown & trained


def _gap(overall: pd.DataFrame) -> Iterator[Chart]:
    """For the models that were scored on their training rows."""
    train = overall[overall["split"] == TRAIN].set_index("model")
    scored = held_out(overall)
    scored = scored[scored["model"].isin(train.index)]
    if all(map(is_for_training, scored["split"])):
        return
    gaps = scored[["model", "split"]].copy()
    gaps["by_seed"] = [
        [
            None if before is None or after is None else before - after
            for before, after in zip(train.at[row.model, "by_seed"], row.by_seed, strict=True)
        ]
        for row in scored.itertuples()
    ]
    gaps["gap"] = gaps["model"].map(train["accuracy"]) - scored["accuracy"]
    caption = (
        "The generalization gap: accuracy on the training rows minus that on each held-out split. A small gap means "
        f"little if the model did not fit its training data. {describe_marks(scored[['seeds', 'by_seed']])}"
    )
    yield Chart("generalization_gap", caption, partial(_draw_gap, gaps), gaps)


def _draw_gap(gaps: pd.DataFrame) -> Figure:
    marks = gaps.assign(mean=100 * gaps["gap"])
    marks["by_seed"] = [[100 * gap for gap in by_seed if gap is not None] for by_seed in gaps["by_seed"]]
    labels = "", "Train minus held-out (points)"
    figure = line_panels(marks, "split", "model", None, labels, width=_width_for(gaps), is_share=False)
    figure.axes[0].axhline(0, color="black", linewidth=0.6)
    return figure


def _with_published(rows: pd.DataFrame, overall: pd.DataFrame) -> pd.DataFrame:
    """A split's published figure also belongs to any slice that is the whole split."""
    whole = overall[["model", "split", "n", "published"]]
    return rows.drop(columns="published").merge(whole, how="left", on=["model", "split", "n"])
