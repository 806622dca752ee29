"""The profile's figure."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from compgen.battery.measures import CONSISTENCY
from compgen.recipe import UNKNOWN_SUPERVISION
from compgen.report.plots.style import GREY, current_look, hue_styles, legend_handle, new_figure, wrapped
from compgen.report.stored_baselines import SUFFIX

_FLOOR: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.0}
_LABEL_INCHES = 1.4
_SPREAD = 0.7  # the part of a line over which its models are set apart


def draw_profile(rows: pd.DataFrame) -> Figure:
    """Draw the rows of `profile_rows`, one column wide."""
    styles = hue_styles("model", list(rows["model"]))
    for model, style in styles.items():
        style |= {"linestyle": "none", "markersize": 3.7, "markeredgewidth": 0.6}
        if model.endswith(SUFFIX):
            style["markerfacecolor"] = "white"
    lines = rows.drop_duplicates(["test", "measure"])
    shifts = {model: _SPREAD * ((place + 0.5) / len(styles) - 0.5) for place, model in enumerate(styles)}
    marks = 100 * rows[["mean", "low", "high", "floor"]].astype(float)
    marks["model"] = rows["model"]
    marks["line"] = rows.groupby(["test", "measure"], sort=False).ngroup()
    marks["at"] = marks["line"] + rows["model"].map(shifts)

    legend = {_model_label(rows, model): legend_handle(**style) for model, style in styles.items()}
    legend["Best trivial baseline"] = legend_handle(**_FLOOR)
    line_inches = max(0.3, 0.07 * len(styles))
    figure = new_figure(0.5 + line_inches * len(lines), legend)
    axes = figure.subplots()
    palette = {model: style["color"] for model, style in styles.items()}
    scored = marks.dropna(subset="mean")
    for model, own in scored.groupby("model"):
        axes.plot(own["mean"], own["at"], clip_on=False, zorder=3, **styles[model])
    axes.hlines(scored["at"], scored["low"], scored["high"], colors=list(scored["model"].map(palette)), linewidth=0.8)
    floors = marks.dropna(subset="floor").drop_duplicates(["line", "floor"])
    axes.vlines(floors["floor"], floors["line"] - 0.45, floors["line"] + 0.45, **_FLOOR)
    for line, absent in marks[rows["not_run"] != ""].groupby("line"):
        # The absent models of a line stand side by side, as the text is taller than one model's place.
        for place, model in enumerate(absent["model"]):
            axes.text(10 + 25 * (place % 3), line + shifts[model], "not run", color=palette[model], va="center")
    for line, measure in enumerate(lines["measure"]):
        if line % 2:
            axes.axhspan(line - 0.5, line + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
        if measure == CONSISTENCY:
            axes.axhline(line - 0.5, color="black", linewidth=0.5)
    labels = [wrapped(label, _LABEL_INCHES) for label in lines["label"]]
    axes.set_yticks(range(len(lines)), labels, linespacing=0.9)
    measures = "Accuracy or consistency" if CONSISTENCY in set(lines["measure"]) else "Accuracy"
    axes.set(xlim=(-3, 103), ylim=(len(lines) - 0.5, -0.5), xlabel=f"{measures} (%)", ylabel="")
    axes.tick_params("y", length=0)
    axes.grid(False, axis="y")
    axes.grid(True, axis="x")
    return figure


def _model_label(rows: pd.DataFrame, model: str) -> str:
    row = rows[rows["model"] == model].iloc[0]
    seeds = pd.to_numeric(rows["seeds"]).groupby(rows["model"]).max()
    remarks = []
    if seeds[model] == 1 and seeds.max() > 1:  # its interval is narrow only because it leaves the seeds out
        remarks.append("one run")
    if row["help"] == UNKNOWN_SUPERVISION:
        remarks.append("training unknown")
    elif row["help"]:
        remarks.append("with extra supervision")
    if row["did_not_fit"]:
        remarks.append("underfit")
    name = current_look().names.model(model)
    return f"{name} ({'; '.join(remarks)})" if remarks else name
