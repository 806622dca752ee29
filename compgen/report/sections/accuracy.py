"""The report's figures."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from compgen.metrics.slices import ALL, value_order
from compgen.report.plots.facets import dot_panels, label_x
from compgen.report.plots.heatmap import HEAT_MAPS, heat_map
from compgen.report.plots.style import COLUMN_INCHES, GREY, PAGE_INCHES, Chart, legend_handle, model_styles, new_figure
from compgen.report.results import FinishedRun
from compgen.report.sections.sweep import sweep_charts
from compgen.report.tables import SLICE_TITLES, held_out
from generator.problem import TRAIN, is_for_training

Styles = dict[str, dict[str, Any]]
_PLOTTED_SLICES = ("ops", "depth", "operator", "digits", "carries", "cascade_depth")
_MOST_MODELS = 12
_MOST_PANELS = 9
_MOST_MARKS = 48
_CONSTANT: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.0}
_PUBLISHED: dict[str, Any] = {"markerfacecolor": "none", "markersize": 6, "markeredgewidth": 0.7, "linestyle": "none"}
_MARKS = "Marks are means over seeds, bars 95% intervals, and faint dots single seeds."


def build_charts(summary: pd.DataFrame, runs: Sequence[FinishedRun], published: dict[str, Any]) -> Iterator[Chart]:
    styles = model_styles(list(summary["model"].unique()))
    overall = summary[summary["slice"] == ALL]
    yield _by_split(overall, styles)
    if len(styles) <= _MOST_MODELS:
        for name in _PLOTTED_SLICES:
            rows = summary[summary["slice"] == name]
            if rows["value"].nunique() > (name == "operator"):  # one operator alone would repeat the splits' figure
                yield from _by_slice(name, rows, overall, styles)
    yield from filter(None, (heat_map(runs, grid) for grid in HEAT_MAPS))
    yield from sweep_charts(overall, runs, published)
    if not all(map(is_for_training, overall["split"])):
        yield _gap(overall, styles)
    if trained := [run for run in runs if len(run.history)]:
        yield _curves(trained, {run.entry.arm: styles[run.entry.arm] for run in trained})


def _by_split(rows: pd.DataFrame, styles: Styles) -> Chart:
    caption = f"Accuracy on each split. {_MARKS}"
    if len(styles) > _MOST_MODELS and len(splits := held_out(rows)["split"].unique()) < _MOST_PANELS:
        rows = rows[rows["split"].isin([TRAIN, *splits])]
        dots = rows.assign(panel=rows["split"] + " (%)", mean=rows["accuracy"], is_share=True)
        return Chart("accuracy_by_split", caption, dot_panels(dots), rows)
    figure = new_figure(2.0, _key(rows, styles), _width_for(rows))
    axes = figure.subplots()
    _plot_accuracy(axes, rows, "split", list(rows["split"].unique()), styles, joined=False)
    axes.set_ylabel("Accuracy (%)")
    _fit_accuracy_axis(axes, rows)
    return Chart("accuracy_by_split", caption, figure, rows)


def _width_for(rows: pd.DataFrame) -> float:
    splits = rows["split"].nunique()
    return PAGE_INCHES if splits > _MOST_PANELS or splits * rows["model"].nunique() > _MOST_MARKS else COLUMN_INCHES


def _by_slice(name: str, all_rows: pd.DataFrame, overall: pd.DataFrame, styles: Styles) -> Iterator[Chart]:
    """Splits are never pooled: they share one axis only if no value occurs in two of them."""
    rows = _with_published(held_out(all_rows), overall)
    is_numeric = name != "operator" and bool(rows["value"].str.isdecimal().all())
    one_axis = rows.groupby("value")["split"].nunique().max() == 1
    panels = [("", rows)] if one_axis else list(rows.groupby("split", sort=False))
    if len(panels) > _MOST_PANELS:
        return
    columns = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    lines = math.ceil(len(panels) / columns)
    trained = _trained_values(all_rows, set(rows["value"])) if is_numeric else set()
    key = _key(rows, styles)
    if trained:
        key["seen in training"] = legend_handle(color="#EDEDED", linewidth=7, solid_capstyle="butt")
    figure = new_figure(2.0 if lines == 1 else 0.5 + 1.05 * lines, key)
    values = sorted(set(rows["value"]), key=value_order)
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False).flatten()
    for axes, (title, panel) in zip(grid, panels, strict=False):
        places = _plot_accuracy(axes, panel, "value", values, styles, joined=is_numeric)
        axes.set_title(title)
        for value in trained:
            axes.axvspan(places[value] - 0.5, places[value] + 0.5, color="#EDEDED", linewidth=0, zorder=0)
    for axes in grid[len(panels) :]:
        axes.remove()
    _fit_accuracy_axis(grid[0], rows)
    label = SLICE_TITLES.get(name, name)
    bottom = grid[max(len(panels) - columns, 0) : len(panels)]
    for axes in bottom if columns < 3 else [grid[min((lines - 1) * columns + 1, len(panels) - 1)]]:
        axes.set_xlabel(textwrap.fill(label.capitalize(), 24 if columns == 2 else 50))
    for axes in grid[::columns]:
        axes.set_ylabel("Accuracy (%)")
    overlap = " A row counts under every operator that it contains." if name == "operator" else ""
    splits = ", ".join(rows["split"].unique())
    yield Chart(f"accuracy_by_{name}", f"Accuracy by {label}, on {splits}.{overlap} {_MARKS}", figure, rows)


def _trained_values(rows: pd.DataFrame, shown: set[str]) -> set[str]:
    """The values to shade: none if models trained on different ones, or if that would shade everything."""
    trained, *others = {frozenset(values) for _, values in rows[rows["split"] == TRAIN].groupby("model")["value"]} or {
        frozenset[str]()
    }
    return set() if others or trained >= shown else shown & trained


def _gap(overall: pd.DataFrame, styles: Styles) -> Chart:
    train = overall[overall["split"] == TRAIN].set_index("model")
    gaps = held_out(overall)[["model", "split"]].copy()
    gaps["by_seed"] = [
        [
            None if before is None else before - after
            for before, after in zip(train.at[row.model, "by_seed"], row.by_seed, strict=True)
        ]
        for row in held_out(overall).itertuples()
    ]
    gaps["gap"] = gaps["model"].map(train["accuracy"]) - held_out(overall)["accuracy"]
    figure = new_figure(
        2.0, {model: legend_handle(**style, linestyle="none") for model, style in styles.items()}, _width_for(gaps)
    )
    axes = figure.subplots()
    places = _lay_out(axes, list(gaps["split"].unique()), numeric=False)
    for model, shift in _shifts(styles, 0.6).items():
        own = gaps[gaps["model"] == model]
        x = own["split"].map(places) + shift
        axes.vlines(x, 0, 100 * own["gap"], color=styles[model]["color"], linewidth=1.1)
        axes.plot(x, 100 * own["gap"], linestyle="none", **styles[model])
        _plot_seeds(axes, x, own["by_seed"], styles[model])
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_ylabel("Train minus held-out (points)")
    caption = "The generalization gap. A small gap means little if the model did not fit its training data."
    return Chart("generalization_gap", caption, figure, gaps)


def _curves(runs: Sequence[FinishedRun], styles: Styles) -> Chart:
    key = {model: legend_handle(**style) for model, style in styles.items()}
    key |= {"training": legend_handle(color=GREY, linestyle="--"), "validation": legend_handle(color=GREY)}
    figure = new_figure(2.9, key, PAGE_INCHES if len(styles) > _MOST_MODELS else COLUMN_INCHES)
    loss_axes, accuracy_axes = figure.subplots(2, 1, sharex=True)
    for run in runs:
        history = run.history
        style = styles[run.entry.arm]
        scored = run.record["best_epoch"] if run.record["config"]["train"]["select"] == "best" else len(history)
        for axes, measure, scale in ((loss_axes, "loss", 1), (accuracy_axes, "accuracy", 100)):
            axes.plot(history["epoch"], scale * history[f"train_{measure}"], "--", color=style["color"], linewidth=0.8)
            if f"val_{measure}" in history:
                axes.plot(
                    history["epoch"], scale * history[f"val_{measure}"], linewidth=0.8, markevery=[scored - 1], **style
                )
    loss_axes.set(ylabel="Loss", ylim=(0, None))
    accuracy_axes.set(xlabel="Epoch", ylabel="Accuracy (%)", ylim=(0, min(max(accuracy_axes.get_ylim()[1], 1), 102)))
    accuracy_axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    figure.align_ylabels()
    numbers = pd.concat([run.history.assign(model=run.entry.arm, seed=run.entry.seed) for run in runs])
    caption = (
        "Training curves, a line per seed; the mark is the checkpoint that was scored. Training figures are "
        "running, teacher-forced means over each epoch, with dropout on."
    )
    return Chart("training_curves", caption, figure, numbers)


def _with_published(rows: pd.DataFrame, overall: pd.DataFrame) -> pd.DataFrame:
    """A split's published figure also belongs to any slice that is the whole split."""
    whole = overall[["model", "split", "n", "published"]]
    return rows.drop(columns="published").merge(whole, how="left", on=["model", "split", "n"])


def _key(rows: pd.DataFrame, styles: Styles) -> dict[str, Line2D]:
    key = {model: legend_handle(**style) for model, style in styles.items() if model in set(rows["model"])}
    key["constant answer"] = legend_handle(**_CONSTANT)
    if rows["published"].notna().any():
        key["published (full size)"] = legend_handle(color=GREY, marker="o", **_PUBLISHED)
    return key


def _plot_accuracy(
    axes: Axes, rows: pd.DataFrame, column: str, values: list[str], styles: Styles, joined: bool
) -> dict[str, int]:
    places = _lay_out(axes, values, joined)
    constants = rows[[column, "constant"]].drop_duplicates()
    is_shared = constants[column].is_unique  # a sweep over the data can give each model its own baseline
    if is_shared:
        x = constants[column].map(places)
        axes.hlines(100 * constants["constant"], x - 0.45, x + 0.45, **_CONSTANT)
    for model, shift in _shifts(styles, min(0.12 * len(styles), 0.7) if joined else 0.7).items():
        own = rows[rows["model"] == model].sort_values(column, key=lambda labels: labels.map(places))
        if own.empty:
            continue
        x = own[column].map(places) + shift
        mean = 100 * own["accuracy"]
        axes.vlines(x, 100 * own["low"], 100 * own["high"], color=styles[model]["color"], linewidth=0.8)
        axes.plot(x, mean, linestyle="-" if joined else "none", clip_on=False, zorder=3, **styles[model])
        axes.plot(x, 100 * own["published"].astype(float), clip_on=False, **styles[model], **_PUBLISHED)
        _plot_seeds(axes, x, own["by_seed"], styles[model])
        if not is_shared:
            axes.hlines(100 * own["constant"], x - 0.15, x + 0.15, **{**_CONSTANT, "color": styles[model]["color"]})
    return places


def _plot_seeds(axes: Axes, x: pd.Series, by_seed: pd.Series, style: dict[str, Any]) -> None:
    dots = [
        (place, 100 * share) for place, seeds in zip(x, by_seed, strict=True) for share in seeds if share is not None
    ]
    if len(dots) > len(x):
        places, shares = zip(*dots, strict=True)
        axes.scatter(places, shares, s=5, color=style["color"], alpha=0.45, linewidths=0)


def _lay_out(axes: Axes, values: list[str], numeric: bool) -> dict[str, int]:
    places = {value: int(value) if numeric else index for index, value in enumerate(values)}
    axes.set_xlim(min(places.values()) - 0.5, max(places.values()) + 0.5)
    if numeric and len(values) > 8:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    else:
        label_x(axes, list(places.values()), values)
    return places


def _shifts(styles: Styles, width: float) -> dict[str, float]:
    """Sideways offsets that keep the models' marks apart."""
    return {model: width * ((index + 0.5) / len(styles) - 0.5) for index, model in enumerate(styles)}


def _fit_accuracy_axis(axes: Axes, rows: pd.DataFrame) -> None:
    highest = rows[["high", "constant", "published"]].astype(float).max(axis=None)
    axes.set_ylim(0, min(100 * highest * 1.08, 102))
