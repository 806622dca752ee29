"""Accuracy against a swept number, a line per model."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from compgen.report.plots.facets import scale_x
from compgen.report.plots.style import GREY, Chart, legend_handle, model_styles, new_figure
from compgen.report.results import FinishedRun
from compgen.report.tables import held_out
from generator.problem import TEST

_LABELS = {"rows": "Training rows", "count": "Rows", "lr": "Learning rate"}
_MOST_PANELS = 4
_PUBLISHED: dict[str, Any] = {"linestyle": "--", "linewidth": 0.7, "markerfacecolor": "none", "markeredgewidth": 0.6}


def sweep_charts(overall: pd.DataFrame, runs: Sequence[FinishedRun], published: dict[str, Any]) -> Iterator[Chart]:
    """Nothing, unless each swept model has one swept number, and all are of one kind."""
    swept = [run for run in runs if run.entry.swept]
    kinds = {key.rpartition(".")[2] for run in swept for key in run.entry.swept}
    if len(kinds) != 1 or any(len(run.entry.swept) > 1 for run in swept):
        return
    arms = pd.DataFrame(
        [
            (run.entry.arm, run.entry.model, *run.entry.swept.values(), run.record.get("training_tokens"))
            for run in swept
        ],
        columns=["model", "line", "swept", "tokens"],
    ).drop_duplicates("model")
    arms["swept"] = pd.to_numeric(arms["swept"], errors="coerce")
    rows = held_out(overall).merge(arms, on="model")
    if arms["swept"].isna().any() or arms["swept"].nunique() < 2 or rows["split"].nunique() > _MOST_PANELS:
        return
    kind = kinds.pop()
    if published.get("against") and {key for run in swept for key in run.entry.swept} != {published["against"]}:
        published = {}
    yield _chart("accuracy_by_sweep", rows, "swept", _LABELS.get(kind, kind), published)
    if kind == "rows" and (rows := rows.dropna(subset="tokens"))["line"].nunique() > 1:
        yield _chart("accuracy_by_tokens", rows, "tokens", "Tokens in the training set", {})


def _chart(name: str, rows: pd.DataFrame, x: str, label: str, published: dict[str, Any]) -> Chart:
    styles = model_styles(list(rows["line"].unique()))
    splits = list(rows["split"].unique())
    curves = {line: curve for line, curve in published.get("accuracy", {}).items() if line in styles and TEST in splits}
    key = {line: legend_handle(**style) for line, style in styles.items()}
    if curves:
        key["published (full size)"] = legend_handle(color=GREY, marker="o", **_PUBLISHED)
    figure = new_figure(0.6 + 1.4 * len(splits), key)
    panels = figure.subplots(len(splits), sharex=True, squeeze=False)[:, 0]
    theirs = pd.DataFrame(
        [(line, TEST, float(value), share) for line, curve in curves.items() for value, share in curve.items()],
        columns=["line", "split", x, "published"],
    )
    for axes, split in zip(panels, splits, strict=True):
        for line, own in rows[rows["split"] == split].sort_values(x).groupby("line"):
            axes.vlines(own[x], 100 * own["low"], 100 * own["high"], color=styles[line]["color"], linewidth=0.8)
            axes.plot(own[x], 100 * own["accuracy"], clip_on=False, zorder=3, **styles[line])
        for line, own in theirs[theirs["split"] == split].sort_values(x).groupby("line"):
            axes.plot(own[x], 100 * own["published"], clip_on=False, **styles[line], **_PUBLISHED)
        axes.set(title=split, ylabel="Accuracy (%)", ylim=(0, min(max(axes.get_ylim()[1], 1), 102)))
    scale_x(panels[-1], sorted(set(rows[x])))
    panels[-1].set_xlabel(label)
    source = f" Dashed lines are from {published['source']}." if curves else ""
    caption = f"Accuracy against {label.lower()}. Marks are means over seeds, and bars 95% intervals.{source}"
    return Chart(name, caption, figure, pd.concat([rows, theirs]) if curves else rows)
