"""Accuracy against a swept number, a line per model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from compgen.report.plots.facets import describe_marks, line_panels
from compgen.report.plots.style import Chart, current_look
from compgen.report.results import FinishedRun
from compgen.report.tables import held_out
from generator.problem import TEST

_MOST_PANELS = 4


def sweep_charts(overall: pd.DataFrame, runs: Sequence[FinishedRun], published: dict[str, Any]) -> Iterator[Chart]:
    """Nothing, unless each swept model has one swept number, and all are of one kind."""
    swept = [run for run in runs if run.entry.swept]
    kinds = {key.rpartition(".")[2] for run in swept for key in run.entry.swept}
    if len(kinds) != 1 or any(len(run.entry.swept) > 1 for run in swept):
        return
    arms = pd.DataFrame(
        [(run.entry.arm, run.entry.model, *run.entry.swept.values(), run.record.training_tokens) for run in swept],
        columns=["model", "line", "swept", "tokens"],
    ).drop_duplicates("model")
    arms["swept"] = pd.to_numeric(arms["swept"], errors="coerce")
    rows = held_out(overall).merge(arms, on="model")
    if arms["swept"].isna().any() or arms["swept"].nunique() < 2 or rows["split"].nunique() > _MOST_PANELS:
        return
    kind = kinds.pop()
    if published.get("against") and {key for run in swept for key in run.entry.swept} != {published["against"]}:
        published = {}
    label = current_look().names.title(next(iter(swept[0].entry.swept)))
    yield _chart("accuracy_by_sweep", rows, "swept", label, published)
    if kind == "rows" and (rows := rows.dropna(subset="tokens"))["line"].nunique() > 1:
        yield _chart("accuracy_by_tokens", rows, "tokens", "Tokens in the training set", {})


def _chart(name: str, rows: pd.DataFrame, x: str, label: str, published: dict[str, Any]) -> Chart:
    curves = published.get("accuracy", {}) if TEST in set(rows["split"]) else {}
    theirs = pd.DataFrame(
        [
            (line, TEST, float(value), share)
            for line, curve in curves.items()
            if line in set(rows["line"])
            for value, share in curve.items()
        ],
        columns=["line", "split", x, "published"],
    )
    ours = rows[["line", "split", x, "seeds", "low", "high"]].assign(mean=rows["accuracy"])
    marks = (pd.concat([ours, theirs]) if len(theirs) else ours).rename(columns={"line": "model"})
    labels = label, "Accuracy (%)"
    draw = partial(line_panels, marks, x, "model", "split", labels, may_be_logarithmic=True, across=1)
    source = f" Dashed lines are from {published['source']}." if len(theirs) else ""
    caption = f"Accuracy against {label.lower()}. {describe_marks(ours)}{source}"
    return Chart(name, caption, draw, pd.concat([rows, theirs]) if len(theirs) else rows, is_main=x == "swept")
