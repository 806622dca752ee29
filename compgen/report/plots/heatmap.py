"""Accuracy on a grid of two facts, with the trained region outlined."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from compgen.metrics.slices import GRIDS, Grid
from compgen.report.plots.style import Chart, legend_handle, new_figure
from compgen.report.tables import SLICE_TITLES, held_out
from generator.problem import TRAIN

if TYPE_CHECKING:
    from compgen.report.results import FinishedRun

HEAT_MAPS = {grid: "accuracy_by_{}_and_{}".format(*grid) for grid in GRIDS}
SHADES = ScalarMappable(Normalize(0, 100), "viridis")
_OUTLINE = "#D55E00"
_MOST_LABELLED = 12
_MOST_MODELS = 8


def heat_map(runs: Sequence["FinishedRun"], grid: Grid) -> Chart | None:
    """None unless the held-out splits make a grid. A cell that is in several comes from the one with most cells."""
    across, up = grid
    counts = pd.DataFrame(
        [
            (run.entry.arm, *cell, n, right / n)
            for run in runs
            for cell, (n, right) in run.summary.slice_counts.grids[grid].items()
        ],
        columns=["model", "split", across, up, "n", "accuracy"],
    )
    means = counts.groupby(["model", "split", across, up], sort=False, as_index=False).agg(
        n=("n", "first"), seeds=("n", "size"), accuracy=("accuracy", "mean")
    )
    # A record without `trained_cells` leaves only the training rows that were scored.
    recorded = [
        (run.entry.arm, *cell) for run in runs for cell in run.record.get("trained_cells", {}).get(" ".join(grid), [])
    ]
    scored = means[means["split"] == TRAIN][["model", *grid]].to_numpy().tolist()
    cells = held_out(means)
    trained = pd.DataFrame([*recorded, *scored], columns=["model", *grid])
    widest_first = cells.groupby(["model", "split"])["n"].transform("size").sort_values(ascending=False, kind="stable")
    cells = cells.loc[widest_first.index].drop_duplicates(["model", across, up]).sort_index()
    is_grid = (cells.groupby(across)[up].nunique() > 1).sum() > 1
    if not is_grid or cells["model"].nunique() > _MOST_MODELS:
        return None
    models = list(cells["model"].unique())
    (xs, ys) = (sorted({*cells[name], *trained[name]}) for name in grid)
    height = len(models) * (0.3 + min(0.22 * len(ys), 1.8)) + 0.4
    figure = new_figure(height, {"seen in training": legend_handle(color=_OUTLINE, linewidth=1.4)})
    panels = figure.subplots(len(models), sharex=True, squeeze=False)[:, 0]
    for axes, model in zip(panels, models, strict=True):
        own = cells[cells["model"] == model].pivot(index=up, columns=across, values="accuracy")
        draw_shares(axes, own.reindex(index=ys, columns=xs))
        _outline(axes, {(xs.index(x), ys.index(y)) for x, y in trained[trained["model"] == model][[*grid]].to_numpy()})
        axes.set(title=textwrap.fill(model, 50), ylabel=SLICE_TITLES.get(up, up).capitalize())
    panels[-1].set_xlabel(SLICE_TITLES[across].capitalize())
    figure.colorbar(SHADES, ax=list(panels), label="Accuracy (%)", aspect=12 * height)
    caption = f"Mean accuracy over seeds, on {', '.join(cells['split'].unique())}. A blank cell has no held-out rows."
    return Chart(HEAT_MAPS[grid], caption, figure, cells)


def draw_shares(axes: Axes, accuracies: pd.DataFrame, most_labelled: int = _MOST_LABELLED) -> None:
    axes.imshow(100 * accuracies, cmap=SHADES.cmap, vmin=0, vmax=100, origin="lower", aspect="auto")
    axes.grid(False)
    for axis, values in ((axes.xaxis, accuracies.columns), (axes.yaxis, accuracies.index)):
        step = math.ceil(len(values) / most_labelled)
        axis.set_ticks(range(0, len(values), step), list(map(str, values[::step])))
    if max(accuracies.shape) > most_labelled:
        return
    for y, row in enumerate(accuracies.to_numpy()):
        for x, share in enumerate(row):
            if not math.isnan(share):
                label = ">99" if 0.995 <= share < 1 else "<1" if 0 < share <= 0.005 else f"{100 * share:.0f}"
                axes.text(x, y, label, ha="center", va="center", fontsize=6, color="black" if share > 0.55 else "white")


def _outline(axes: Axes, cells: set[tuple[int, int]]) -> None:
    for x, y in sorted(cells):
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            if (x + dx, y + dy) not in cells:
                edge = [x + (dx - dy) / 2, x + (dx + dy) / 2], [y + (dy - dx) / 2, y + (dy + dx) / 2]
                axes.plot(*edge, color=_OUTLINE, linewidth=1.4, clip_on=False, scalex=False, scaley=False, zorder=3)
