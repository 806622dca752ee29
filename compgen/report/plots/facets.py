"""Two plain kinds of figure, drawn from a table with the columns `mean`, `low` and `high`."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from compgen.report.plots.style import COLUMN_INCHES, GREY, PAGE_INCHES, legend_handle, model_styles, new_figure

_SIGNS = {"-": "−", "*": "×", "/": "÷"}
_WIDE_RANGE = 8  # from this ratio of the ends, an axis is logarithmic
_MOST_TICKS = 7
_MOST_MARKED = 15
_PANEL_INCHES = 1.1


def line_panels(
    rows: pd.DataFrame,
    x: str,
    hue: str | None,
    panels: str | None,
    labels: tuple[str, str],
    *,
    width: float = COLUMN_INCHES,
    is_share: bool = True,
    may_be_logarithmic: bool = False,
    joined: bool = True,
    across: int = 0,
    order: Sequence[str] = (),
) -> Figure:
    """Numbers in `x` are joined by lines, and texts are set side by side.

    `across` is the most panels in a line. Hues take their looks by `order`, so a model looks the same in every figure.
    """
    rows = rows.assign(_hue=rows[hue].astype(str) if hue else "", _panel=rows[panels].astype(str) if panels else "")
    numbers = pd.to_numeric(rows[x], errors="coerce")
    texts = list(rows[x].astype(str).unique()) if numbers.isna().any() or not joined else []
    rows["_x"] = rows[x].astype(str).map(texts.index) if texts else numbers
    hues = list(rows["_hue"].unique())
    groups = list(rows.groupby("_panel", sort=False))
    styles = {name: style for name, style in model_styles(list(dict.fromkeys([*order, *hues]))).items() if name in hues}
    lines = math.ceil(len(groups) / (across or max(round(width / _PANEL_INCHES), 1)))
    columns = math.ceil(len(groups) / lines)
    key = {name: legend_handle(**style) for name, style in styles.items()} if hue else {}
    figure = new_figure(2.0 if lines == 1 else 0.5 + min(max(0.65 * width / columns, 1.05), 1.6) * lines, key, width)
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False).flatten()
    scale = 100 if is_share else 1
    are_counts = not (texts or may_be_logarithmic) and numbers.nunique() <= _MOST_MARKED and (numbers % 1 == 0).all()
    spread = 0.7 if texts else 0.3 if are_counts else 0  # so that one mark does not hide another
    for axes, (title, panel) in zip(grid, groups, strict=False):
        for name, own in panel.sort_values("_x").groupby("_hue"):
            at = own["_x"] + spread * ((list(styles).index(name) + 0.5) / len(styles) - 0.5)
            _draw_line(
                axes, at, scale * own.reindex(columns=["mean", "low", "high"]).astype(float), styles[name], not texts
            )
        axes.set_title(textwrap.fill(title, int(14 * width / columns)))
        if texts:
            axes.set_xlim(-0.5, len(texts) - 0.5)
            label_x(axes, range(len(texts)), texts, width / columns)
        else:
            scale_x(axes, sorted(set(rows["_x"])), may_be_logarithmic, _MOST_TICKS * width / columns / 2)
    for axes in grid[len(groups) :]:
        axes.remove()
    if is_share:
        grid[0].set_ylim(0, min(max(grid[0].get_ylim()[1], 1), 102))
    for axes in grid[max(len(groups) - columns, 0) : len(groups)]:
        axes.set_xlabel(textwrap.fill(labels[0], int(15 * width / columns)))
    for axes in grid[::columns]:
        axes.set_ylabel(labels[1] if lines == 1 else textwrap.fill(labels[1], 18))
    return figure


def dot_panels(rows: pd.DataFrame, controls: Sequence[str] = ()) -> Figure:
    """A line for each `model` and a column for each `panel`. Models whose names share a stem are banded together."""
    models = list(rows["model"].unique())
    groups = list(rows.groupby("panel", sort=False))
    figure = new_figure(0.8 + 0.14 * len(models), {}, PAGE_INCHES)
    grid = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    stems: list[str] = []
    for model in models:
        stems.append(stems[-1] if stems and model in controls else model.rpartition("-")[0])
    for axes, (title, panel) in zip(grid, groups, strict=True):
        scale = 100 if panel["is_share"].all() else 1
        for row in panel.itertuples():
            y = models.index(row.model)
            colour = GREY if row.model in controls else "#0072B2"
            seeds = [scale * value for value in row.by_seed if value is not None]
            axes.scatter(seeds, [y] * len(seeds), s=4, color=colour, alpha=0.4, linewidths=0)
            axes.plot(scale * row.mean, y, "o", color=colour, markersize=3, clip_on=False, zorder=3)
            if pd.notna(row.low):
                axes.hlines(y, scale * row.low, scale * row.high, color=colour, linewidth=0.8)
        for y in range(1, len(models)):
            if stems[y] != stems[y - 1]:
                axes.axhline(y - 0.5, color="#BBBBBB", linewidth=0.5)
        axes.grid(False, axis="y")
        axes.grid(True, axis="x")
        if scale == 100:
            axes.set(xlim=(-4, 104), xticks=[0, 50, 100])
        else:
            axes.axvline(0, color="black", linewidth=0.6)
        axes.set_title(textwrap.fill(title, max(112 // len(groups), 12)), fontsize=6.5)
    grid[0].set_yticks(range(len(models)), [_shortened(model, 40) for model in models])
    grid[0].set_ylim(len(models) - 0.5, -0.5)
    return figure


def label_x(axes: Axes, places: Sequence[float], texts: Sequence[str], inches: float = COLUMN_INCHES) -> None:
    labels = [_SIGNS.get(text, _shortened(text, 20)) for text in texts]
    crowded = max(map(len, labels)) * len(labels) > 13 * inches
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(places, labels, **slant)


def scale_x(axes: Axes, values: list[float], may_be_logarithmic: bool = True, ticks: float = _MOST_TICKS) -> None:
    if may_be_logarithmic and 0 < _WIDE_RANGE * values[0] <= values[-1]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.locator_params("x", integer=all(value == int(value) for value in values))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1000 else f"{value:g}")
    if len(values) <= ticks:
        axes.set_xticks(values)


def _draw_line(axes: Axes, at: pd.Series, values: pd.DataFrame, style: dict[str, Any], joined: bool) -> None:
    if joined and len(at) > _MOST_MARKED:
        axes.fill_between(at, values["low"], values["high"], color=style["color"], alpha=0.15, linewidth=0)
    else:
        axes.vlines(at, values["low"], values["high"], color=style["color"], linewidth=0.8)
    every = math.ceil(len(at) / _MOST_MARKED) if joined else 1
    line: dict[str, Any] = {"linestyle": "-" if joined else "none", "markevery": every, "markersize": 3, **style}
    axes.plot(at, values["mean"], clip_on=bool((values["mean"] < 0).any()), zorder=3, **line)


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
