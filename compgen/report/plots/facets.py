"""Two plain kinds of figure, drawn from a table with a row for each mark."""

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from compgen.report.plots.style import (
    GREY,
    ROW_INCHES,
    characters_in,
    current_look,
    hue_styles,
    legend_handle,
    new_figure,
    wrapped,
)

_SIGNS = {"-": "−", "*": "×", "/": "÷"}
_WIDE_RANGE = 8  # from this ratio of the ends, an axis is logarithmic
_MOST_MARKED = 15
_LARGEST_PLACE = 1e15
_PANEL_INCHES = 1.05
_Y_AXIS_INCHES = 0.5
_NUMBERS = ["mean", "low", "high", "constant", "published"]
_SHADE = "#EDEDED"
_CONSTANT: dict[str, Any] = {"linestyle": ":", "linewidth": 1.0}
_HOLLOW: dict[str, Any] = {"markerfacecolor": "none", "markersize": 6, "markeredgewidth": 0.7}


def line_panels(
    rows: pd.DataFrame,
    x: str,
    hue: str | None,
    panels: str | None,
    labels: tuple[str, str],
    *,
    width: float | str = "column",
    is_share: bool = True,
    may_be_logarithmic: bool = False,
    joined: bool = True,
    across: int = 0,
    trained: Collection[str] = (),
) -> Figure:
    """Draw means with their intervals. Numbers in `x` are joined by lines, and texts are set side by side.

    Args:
        rows: a row for each mark, with its `mean`. These columns are drawn too if they are there: the interval
            `low` to `high`, the list `by_seed`, the `constant` baseline and a `published` figure.
        x: the column along the x axis. Columns called `model` or `split` get the study's display names and order.
            Other texts stand in the order of their rows, or of their categories.
        hue: the column that sets colour and marker, if any.
        panels: the column that has a panel for each value, if any.
        labels: the titles of the x and y axes.
        width: "column", "page" or inches.
        is_share: whether the numbers run from 0 to 1, and are to be shown in percent.
        may_be_logarithmic: whether a wide range of `x` gets a logarithmic axis.
        joined: if False, numbers in `x` are treated as texts.
        across: the most panels in a row; by default, as many as fit.
        trained: the values of `x` to shade as seen in training.
    """
    look = current_look()
    inches = look.style.inches(width)
    marks = _marks(rows, 100 if is_share else 1)
    marks["hue"] = rows[hue].astype(str).to_numpy() if hue else ""
    marks["panel"] = rows[panels].astype(str).to_numpy() if panels else ""
    marks["x"] = list(map(_place, rows[x]))
    texts = []
    if marks["x"].isna().any() or not joined or x in ("model", "split"):
        is_ordered = isinstance(rows[x].dtype, pd.CategoricalDtype)
        texts = look.names.ordered(x, (rows[x].sort_values() if is_ordered else rows[x]).astype(str))
        marks["x"] = [texts.index(value) for value in rows[x].astype(str)]
    values = sorted(set(marks["x"]))
    styles = hue_styles(hue, list(marks["hue"]))
    are_counts = not may_be_logarithmic and len(values) <= _MOST_MARKED and all(value % 1 == 0 for value in values)
    # Marks at the same x are moved apart, so that one does not hide another.
    spread = 0.7 if texts else min(0.12 * len(styles), 0.6) if are_counts else 0
    shifts = {name: spread * ((place + 0.5) / len(styles) - 0.5) for place, name in enumerate(styles)}
    marks["at"] = marks["x"] + marks["hue"].map(shifts)

    titles = look.names.ordered(panels, marks["panel"])
    lines = math.ceil(len(titles) / (across or max(round(inches / _PANEL_INCHES), 1)))
    columns = math.ceil(len(titles) / lines)
    panel_inches = (inches - _Y_AXIS_INCHES) / columns
    row_inches = min(max(0.65 * inches / columns, 1.15), 1.6)
    shaded = [] if texts else _spans(trained, values)
    # The axis reaches the trained range, even if no held-out row lies in it.
    if shaded:
        values = sorted({*values, min(values[0], shaded[0][1]), max(values[-1], shaded[-1][0])})
    legend = _legend(marks, hue, styles, bool(shaded), not texts)
    figure = new_figure(ROW_INCHES if lines == 1 else 0.5 + row_inches * lines, legend, width)
    grid = [figure.add_subplot(lines, columns, 1)]
    grid += [figure.add_subplot(lines, columns, place + 1, sharey=grid[0]) for place in range(1, len(titles))]
    for place, (axes, title) in enumerate(zip(grid, titles, strict=True)):
        _draw_marks(axes, marks[marks["panel"] == title], styles, not texts)
        for start, end in shaded:
            axes.axvspan(start - 0.5, end + 0.5, color=_SHADE, linewidth=0, zorder=0)
        if texts or are_counts or shaded:
            axes.set_xlim(values[0] - 0.5, values[-1] + 0.5)
        if texts:
            _label_x(axes, [look.names.show(x, text) for text in texts], panel_inches)
        else:
            _scale_x(axes, values, may_be_logarithmic, panel_inches)
        axes.set(title=wrapped(look.names.show(panels, title), panel_inches), xlabel="", ylabel="")
        if place >= len(titles) - columns:
            axes.set_xlabel(wrapped(labels[0], panel_inches))
        if place % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel(wrapped(labels[1], 1.3 if lines == 1 else row_inches))
    if is_share:
        set_accuracy_range(grid, max(marks[_NUMBERS].max(axis=None), _seeds(marks)["seed"].max()))
    return figure


def dot_panels(rows: pd.DataFrame, controls: Sequence[str] = ()) -> Figure:
    """Draw a line for each `model` and a column for each `panel`, across the page.

    Args:
        rows: a row for each mark, with `model`, `panel`, `is_share`, `mean`, `low`, `high` and `by_seed`.
        controls: the models to draw in grey. Models whose names share a stem are banded together.
    """
    look = current_look()
    models = look.names.ordered("model", rows["model"])
    labels = [look.names.model(model) for model in models]
    groups = list(rows.groupby("panel", sort=False))
    line_inches = 1.35 * matplotlib.rcParams["font.size"] / 72
    labels = [wrapped(label, 2.4) for label in labels]
    tallest = max(label.count("\n") + 1 for label in labels)
    figure = new_figure(0.9 + line_inches * tallest * len(models), {}, "page")
    panel_inches = (figure.get_figwidth() - min(max(map(len, labels)) / characters_in(1), 2.4)) / len(groups)
    stems: list[str] = []
    for model in models:
        stems.append(stems[-1] if stems and model in controls else model.rpartition("-")[0])
    colour = hue_styles(None, [""])[""]["color"]
    palette = {model: GREY if model in controls else colour for model in models}
    grid = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (title, panel) in zip(grid, groups, strict=True):
        is_share = panel["is_share"].all()
        marks = _marks(panel, 100 if is_share else 1)
        marks["hue"] = panel["model"].to_numpy()
        marks["at"] = marks["hue"].map(models.index)
        if len(seeds := _seeds(marks)):
            axes.scatter(seeds["seed"], seeds["at"], 4, list(seeds["hue"].map(palette)), alpha=0.4, linewidth=0)
        colours = list(marks["hue"].map(palette))
        axes.scatter(marks["mean"], marks["at"], 12, colours, linewidth=0, clip_on=False, zorder=3)
        axes.hlines(marks["at"], marks["low"], marks["high"], colors=colours, linewidth=0.8)
        for y in range(1, len(models)):
            if stems[y] != stems[y - 1]:
                axes.axhline(y - 0.5, color="#BBBBBB", linewidth=0.5)
        axes.grid(False, axis="y")
        axes.grid(True, axis="x")
        if is_share:
            axes.set(xlim=(-4, 104), xticks=[0, 50, 100] if panel_inches > 0.7 else [0, 100])
        else:
            axes.axvline(0, color="black", linewidth=0.6)
        axes.set(title=wrapped(title, panel_inches), xlabel="", ylabel="")
    grid[0].set_yticks(range(len(models)), labels)
    grid[0].set_ylim(len(models) - 0.5, -0.5)
    return figure


def describe_marks(rows: pd.DataFrame) -> str:
    """Return a caption's sentence on what the marks of these rows are. `rows` needs the number of `seeds`."""
    has_bars = "low" in rows and rows["low"].notna().any()
    if rows["seeds"].max() == 1:
        return "One seed; bars are 95% confidence intervals over rows." if has_bars else "One seed."
    bars = "; bars are 95% confidence intervals" if has_bars else ""
    dots = "; faint dots are single seeds" if "by_seed" in rows else ""
    return f"Marks are means over seeds{bars}{dots}."


def set_accuracy_range(panels: Sequence[Axes], highest: float) -> None:
    """Set the y axis to the study's `accuracy_range`, or else from 0 to just over `highest`, in percent."""
    set_y_range(panels, current_look().style.accuracy_range or (0, min(max(1, 1.08 * highest), 102)))


def set_y_range(panels: Sequence[Axes], ends: tuple[float, float]) -> None:
    """Set the ends of the y axis of these panels, and cut off whatever lies beyond them."""
    for axes in panels:
        axes.set_ylim(*ends)
        for line in axes.lines:
            heights = np.asarray(line.get_ydata(), dtype=float)
            if ((heights < ends[0]) | (heights > ends[1])).any():
                line.set_clip_on(True)


def _spans(trained: Collection[str], shown: Sequence[float]) -> list[tuple[float, float]]:
    """Join the trained values into ranges, which end only at a value that is shown and was not trained on."""
    places = {place for place in map(_place, trained) if not math.isnan(place)}
    spans = []
    for is_trained, group in groupby(sorted({*places, *shown}), places.__contains__):
        run = list(group)
        if is_trained:
            spans.append((run[0], run[-1]))
    return spans


def _place(value: Any) -> float:
    """NaN for a text, and for a number that is too large for an axis to tell it from its neighbours."""
    try:
        number = float(str(value))
    except ValueError:
        return math.nan
    return number if abs(number) < _LARGEST_PLACE else math.nan


def _marks(rows: pd.DataFrame, scale: int) -> pd.DataFrame:
    marks = scale * rows.reindex(columns=_NUMBERS).astype(float).reset_index(drop=True)
    by_seed = rows["by_seed"] if "by_seed" in rows else [[]] * len(rows)
    marks["seed"] = [[scale * value for value in values if value is not None] for values in by_seed]
    return marks


def _seeds(marks: pd.DataFrame) -> pd.DataFrame:
    """A row for each seed of the marks that have several."""
    return marks[marks["seed"].map(len) > 1].explode("seed", ignore_index=True).astype({"seed": float})


def _legend(
    marks: pd.DataFrame, hue: str | None, styles: Mapping[str, dict[str, Any]], is_shaded: bool, joined: bool
) -> dict[str, Line2D]:
    legend = {}
    if hue:
        names = current_look().names
        line = "-" if joined else "none"
        legend = {names.show(hue, name): legend_handle(linestyle=line, **style) for name, style in styles.items()}
    if marks["constant"].notna().any():
        legend["Majority baseline"] = legend_handle(color=GREY, **_CONSTANT)
    if marks["published"].notna().any():
        legend["Published (full size)"] = legend_handle(color=GREY, marker="o", linestyle="none", **_HOLLOW)
    if is_shaded:
        legend["Seen in training"] = legend_handle(color=_SHADE, linewidth=7, solid_capstyle="butt")
    return legend


def _draw_marks(axes: Axes, marks: pd.DataFrame, styles: Mapping[str, dict[str, Any]], joined: bool) -> None:
    def plot(rows: pd.DataFrame, column: str, **look: Any) -> None:
        for name, style in styles.items():
            own = rows[rows["hue"] == name].sort_values("at")
            if len(own):
                axes.plot(own["at"], own[column], clip_on=False, **style, **look)

    palette = {name: style["color"] for name, style in styles.items()}
    ours = marks.dropna(subset="mean")
    longest = ours["hue"].value_counts().max() if joined and len(ours) else 1
    plot(ours, "mean", linestyle="-" if joined else "none", markevery=math.ceil(longest / _MOST_MARKED), zorder=3)
    bars = ours.dropna(subset="low")
    if longest > _MOST_MARKED:
        for name, own in bars.sort_values("at").groupby("hue"):
            axes.fill_between(own["at"], own["low"], own["high"], color=palette[name], alpha=0.15, linewidth=0)
    elif len(bars):
        axes.vlines(bars["at"], bars["low"], bars["high"], colors=list(bars["hue"].map(palette)), linewidth=0.8)
    if len(seeds := _seeds(ours)):
        axes.scatter(seeds["at"], seeds["seed"], 5, list(seeds["hue"].map(palette)), alpha=0.45, linewidth=0)
    if len(theirs := marks.dropna(subset="published")):
        # A published curve has points of its own, while a published figure stands at one of ours.
        line = "--" if theirs["mean"].isna().all() else "none"
        plot(theirs, "published", linestyle=line, linewidth=0.7, **_HOLLOW)
    constants = marks.dropna(subset="constant")
    if len(constants) and constants.groupby("x")["constant"].nunique().max() == 1:
        own = constants.drop_duplicates("x")
        axes.hlines(own["constant"], own["x"] - 0.45, own["x"] + 0.45, color=GREY, **_CONSTANT)
    elif len(constants):  # a sweep over the data can give each model its own baseline
        colours = list(constants["hue"].map(palette))
        axes.hlines(constants["constant"], constants["at"] - 0.15, constants["at"] + 0.15, colors=colours, **_CONSTANT)


def _label_x(axes: Axes, texts: Sequence[str], inches: float) -> None:
    """Upright labels if their words fit, and slanted ones if not."""
    labels = [_SIGNS.get(text, text) for text in texts]
    room = max(characters_in(inches / len(labels)), 1)
    upright = [textwrap.wrap(label, room, break_long_words=False) for label in labels]
    if all(len(lines) <= 3 and all(len(line) <= room for line in lines) for lines in upright):
        axes.set_xticks(range(len(labels)), ["\n".join(lines) for lines in upright])
        return
    shortened = [label if len(label) <= 30 else f"{label[:14]}…{label[-15:]}" for label in labels]
    axes.set_xticks(range(len(labels)), shortened, rotation=35 if room > 3 else 60, ha="right", rotation_mode="anchor")


def _scale_x(axes: Axes, values: list[float], may_be_logarithmic: bool, inches: float) -> None:
    def text(value: float, _: object = None) -> str:
        return f"{value:,.0f}" if value >= 1000 else f"{value:g}"

    fitting = max(characters_in(inches) // (max(len(text(round(value, 6))) for value in values) + 1), 2)
    if may_be_logarithmic and 0 < _WIDE_RANGE * values[0] <= values[-1]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        is_whole = all(value % 1 == 0 for value in values)
        axes.xaxis.set_major_locator(MaxNLocator(min(fitting, 7), steps=[1, 2, 5, 10], integer=is_whole, min_n_ticks=1))
    axes.xaxis.set_major_formatter(text)
    if len(values) <= min(fitting, 8):
        axes.set_xticks(values)
