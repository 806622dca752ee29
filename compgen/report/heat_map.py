"""Accuracy on a grid of operator count by depth."""

import math
import textwrap
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from compgen.report.results import FinishedRun
from compgen.report.style import Chart, key_line, new_figure
from compgen.report.tables import held_out
from generator.problem import TRAIN

HEAT_MAP = "accuracy_by_ops_and_depth"
_CELL = ["model", "ops", "depth"]
_SHADES = ScalarMappable(Normalize(0, 100), "viridis")
_OUTLINE = "#D55E00"
_MOST_LABELLED, _MOST_MODELS = 12, 8


def heat_map(runs: Sequence[FinishedRun]) -> Chart | None:
    """None unless the held-out splits make a grid, each cell of which comes from one split."""
    counts = pd.DataFrame(
        [(run.entry.arm, *cell, n, correct / n) for run in runs for cell, (n, correct) in run.tally.grid.items()],
        columns=["model", "split", "ops", "depth", "n", "accuracy"],
    )
    means = counts.groupby(["model", "split", "ops", "depth"], sort=False, as_index=False).agg(
        n=("n", "first"), seeds=("n", "size"), accuracy=("accuracy", "mean")
    )
    cells, trained = held_out(means), means[means["split"] == TRAIN]
    is_grid = (cells.groupby("ops")["depth"].nunique() > 1).sum() > 1
    if not is_grid or cells.duplicated(_CELL).any() or cells["model"].nunique() > _MOST_MODELS:
        return None
    models, (ops, depths) = list(cells["model"].unique()), (sorted(set(cells[name])) for name in ("ops", "depth"))
    height = len(models) * (0.3 + min(0.22 * len(depths), 1.8)) + 0.4
    figure = new_figure(height, {"seen in training": key_line(color=_OUTLINE, linewidth=1.4)})
    panels = figure.subplots(len(models), sharex=True, squeeze=False)[:, 0]
    for axes, model in zip(panels, models, strict=True):
        _draw(axes, cells[cells["model"] == model], trained[trained["model"] == model], ops, depths)
        axes.set(title=textwrap.fill(model, 50), ylabel="Depth")
    panels[-1].set_xlabel("Operator count")
    figure.colorbar(_SHADES, ax=list(panels), label="Accuracy (%)", aspect=12 * height)
    return Chart(HEAT_MAP, "Mean accuracy over seeds on held-out rows. A blank cell has no rows.", figure, cells)


def _draw(axes: Axes, cells: pd.DataFrame, trained: pd.DataFrame, ops: list[int], depths: list[int]) -> None:
    grid = 100 * cells.pivot(index="depth", columns="ops", values="accuracy").reindex(index=depths, columns=ops)
    axes.imshow(grid, cmap=_SHADES.cmap, vmin=0, vmax=100, origin="lower", aspect="auto")
    axes.grid(False)
    for axis, values in ((axes.xaxis, ops), (axes.yaxis, depths)):
        step = math.ceil(len(values) / _MOST_LABELLED)
        axis.set_ticks(range(0, len(values), step), list(map(str, values[::step])))
    seen = set(zip(trained["ops"], trained["depth"], strict=True))
    for count, depth, accuracy in zip(cells["ops"], cells["depth"], cells["accuracy"], strict=True):
        x, y = ops.index(count), depths.index(depth)
        if (count, depth) in seen:
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, color=_OUTLINE, lw=1.4, clip_on=False))
        if max(len(ops), len(depths)) <= _MOST_LABELLED:
            label = ">99" if 0.995 <= accuracy < 1 else "<1" if 0 < accuracy <= 0.005 else f"{100 * accuracy:.0f}"
            axes.text(x, y, label, ha="center", va="center", fontsize=6, color="black" if accuracy > 0.55 else "white")
