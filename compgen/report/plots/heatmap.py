"""Accuracy on a grid of two facts, with the trained region outlined."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from compgen.metrics.slices import Grid, value_order
from compgen.report.plots.style import Chart, characters_in, current_look, legend_handle, new_figure, wrapped
from compgen.report.tables import held_out
from compgen.store.record import slug
from generator.problem import TRAIN

if TYPE_CHECKING:
    from compgen.report.results import FinishedRun

SHADES = ScalarMappable(Normalize(0, 100), "viridis")
_OUTLINE = "#D55E00"
_MOST_MODELS = 8


def heat_map(runs: Sequence["FinishedRun"], grid: Grid) -> Chart | None:
    """Return the heat map of two facts. A cell that is in several splits comes from the one with most cells.

    One that the study has not declared is None unless the held-out splits make a grid, for a few models.
    """
    is_declared = any(grid in run.summary.slice_counts.declared for run in runs)
    if any(run.summary.slice_counts.unsliced & set(grid) for run in runs):
        return None
    across, up = columns = _column(grid[0]), _column(grid[1])
    counts = pd.DataFrame(
        [
            (run.entry.arm, *cell, n, right / n)
            for run in runs
            for cell, (n, right) in run.summary.slice_counts.grids.get(grid, {}).items()
        ],
        columns=["model", "split", across, up, "n", "accuracy"],
    )
    if is_declared:  # its values are texts, as those of a slice are
        counts = counts.astype(dict.fromkeys(columns, str))
    means = counts.groupby(["model", "split", across, up], sort=False, as_index=False).agg(
        n=("n", "first"), seeds=("n", "size"), accuracy=("accuracy", "mean")
    )
    recorded = [(run.entry.arm, *cell) for run in runs for cell in run.record.trained_cells.get(" ".join(grid), [])]
    scored = means[means["split"] == TRAIN][["model", *columns]].to_numpy().tolist()
    cells = held_out(means)
    trained = pd.DataFrame([*recorded, *scored], columns=["model", *columns])
    if is_declared:
        trained = trained.astype(str)
    widest_first = cells.groupby(["model", "split"])["n"].transform("size").sort_values(ascending=False, kind="stable")
    cells = cells.loc[widest_first.index].drop_duplicates(["model", across, up]).sort_index()
    is_grid = (cells.groupby(across)[up].nunique() > 1).sum() > 1
    if cells.empty or not (is_declared or (is_grid and cells["model"].nunique() <= _MOST_MODELS)):
        return None
    average = "Mean accuracy over seeds" if cells["seeds"].max() > 1 else "Accuracy"
    splits = current_look().names.splits(cells["split"])
    caption = f"{average}, on {splits}. A blank cell has no held-out rows."
    if len(trained) and not recorded:
        caption += " The outline is that of the training rows that were scored."
    name = "accuracy_by_{}_and_{}".format(*map(slug, grid))
    return Chart(name, caption, partial(heat_map_panels, cells, columns, trained), cells)


def _column(fact: str) -> str:
    return f"{fact} (fact)" if fact in ("model", "split", "n", "seeds", "accuracy") else fact


def heat_map_panels(cells: pd.DataFrame, grid: Grid, trained: pd.DataFrame) -> Figure:
    """Draw a heat map for each model, one column wide.

    Args:
        cells: a row for each `model` and cell, with its `accuracy` and a column for each fact of `grid`.
        grid: the facts across and up.
        trained: a row for each `model` and cell that it was trained on; these are outlined. It may be empty.
    """
    names = current_look().names
    across, up = grid
    models = names.ordered("model", cells["model"])
    xs, ys = (sorted({*cells[name], *trained[name]}, key=lambda value: value_order(str(value))) for name in grid)
    panel_inches = min(max(0.2 * len(ys), 0.6), 1.8, max(7.0 / len(models) - 0.3, 0.5))
    height = len(models) * (0.35 + panel_inches) + 0.4
    legend = {"Seen in training": legend_handle(color=_OUTLINE, linewidth=1.4)} if len(trained) else {}
    figure = new_figure(height, legend)
    inches = figure.get_figwidth() - 1.2
    panels = figure.subplots(len(models), squeeze=False)[:, 0]
    for axes, model in zip(panels, models, strict=True):
        own = cells[cells["model"] == model].pivot(index=up, columns=across, values="accuracy")
        draw_shares(axes, own.reindex(index=ys, columns=xs), (inches, panel_inches))
        seen = trained[trained["model"] == model]
        _outline(axes, {(xs.index(x), ys.index(y)) for x, y in zip(seen[across], seen[up], strict=True)})
        axes.set(title=wrapped(names.model(model), inches), ylabel=wrapped(names.title(up), panel_inches + 0.2))
    panels[-1].set_xlabel(wrapped(names.title(across), inches))
    figure.colorbar(SHADES, ax=list(panels), label="Accuracy (%)", aspect=12 * height)
    return figure


def draw_shares(axes: Axes, shares: pd.DataFrame, inches: tuple[float, float], signs: np.ndarray | str = "") -> None:
    """Draw a table of shares from 0 to 1 as a heat map, with its first row at the bottom.

    `inches` is about how wide and high the axes will be. Cells show their percentage and `signs`, if those fit.
    """
    import seaborn as sns

    rows, columns = shares.shape
    lines = int(72 * inches[1] / (1.1 * matplotlib.rcParams["font.size"]))
    longest = max(len(str(value)) for value in shares.columns)
    has_room = rows <= lines and 3 * columns <= characters_in(inches[0])
    sns.heatmap(
        100 * shares.astype(float),
        cmap=SHADES.cmap,
        vmin=0,
        vmax=100,
        cbar=False,
        annot=shares.map(_cell_label).to_numpy(object) + signs if has_room else None,
        fmt="",
        xticklabels=math.ceil(columns * min(longest + 1, 4) / characters_in(inches[0])),
        yticklabels=math.ceil(rows / max(lines, 1)),
        rasterized=not has_room,
        ax=axes,
    )
    axes.set(ylim=(0, rows), xlabel="", ylabel="")
    axes.grid(False)
    axes.tick_params(length=0)
    axes.tick_params("y", labelrotation=0)
    axes.tick_params("x", labelrotation=90 if longest > 3 and (longest + 1) * columns > characters_in(inches[0]) else 0)


def _cell_label(share: float) -> str:
    """Rounding never turns a near miss into 0 or 100."""
    if 0.995 <= share < 1:
        return ">99"
    return "<1" if 0 < share <= 0.005 else f"{100 * share:.0f}"


def _outline(axes: Axes, cells: set[tuple[int, int]]) -> None:
    for x, y in sorted(cells):
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            if (x + dx, y + dy) not in cells:
                xs = [x + (1 + dx - dy) / 2, x + (1 + dx + dy) / 2]
                ys = [y + (1 + dy - dx) / 2, y + (1 + dy + dx) / 2]
                axes.plot(xs, ys, color=_OUTLINE, linewidth=1.4, clip_on=False, scalex=False, scaley=False, zorder=3)
