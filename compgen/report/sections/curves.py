"""Columns of the runs' histories, as means over seeds."""

from collections.abc import Iterator

import pandas as pd

from compgen.report.plots.facets import line_panels
from compgen.report.plots.style import Chart
from compgen.report.results import StudyResults
from compgen.store.run_folder import WATCHED_COLUMN

_MOST_DRAWN = 9


def over_epochs(results: StudyResults, prefix: str, name: str) -> pd.DataFrame:
    """A row per arm, epoch and column that starts with `prefix`; the rest of its heading goes under `name`."""
    rows = [
        (run.entry.arm, column.removeprefix(prefix), *point)
        for run in results.finished
        for column in run.history
        if column.startswith(prefix)
        for point in zip(run.history["epoch"], run.history["step"], run.history[column], strict=True)
    ]
    points = pd.DataFrame(rows, columns=["model", name, "epoch", "step", "mean"]).dropna()
    groups = points.groupby(["model", name, "epoch", "step"], sort=False, as_index=False)
    return groups.agg(seeds=("mean", "size"), mean=("mean", "mean"))


def watched_chart(watched: pd.DataFrame, arms: list[str]) -> Iterator[Chart]:
    if 0 < max(watched["split"].nunique(), watched["model"].nunique()) <= _MOST_DRAWN:
        figure = line_panels(watched, "epoch", "model", "split", ("Epoch", "Accuracy (%)"), order=arms)
        caption = (
            "Held-out accuracy over training, on a sample of each split, as means over seeds. Nothing is chosen by it."
        )
        yield Chart("held_out_over_training", caption, figure, watched)


def watched_splits(results: StudyResults) -> pd.DataFrame:
    return over_epochs(results, WATCHED_COLUMN, "split")
