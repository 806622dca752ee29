"""The report's section on rule against exception over the epochs."""

from functools import partial
from statistics import fmean

import pandas as pd

from compgen.metrics.intervals import accuracy_interval
from compgen.report.plots.facets import describe_marks, line_panels
from compgen.report.plots.style import Chart
from compgen.report.results import StudyResults
from compgen.report.section import Section
from compgen.report.sections.curves import over_epochs
from compgen.report.tables import Table, percent, percent_range

from .overgeneralisation import BY_RULE, COLUMN, COUNT, MEMORISED

_NAME = "overgeneralisation"
_ANSWERS = {BY_RULE: "By the rule", MEMORISED: "As the exception"}
_COLUMNS = ["model", "n", "seeds", "peak", "low", "high", "by_seed", "peak_epoch", "last_by_rule", "last_memorised"]
_NOT_RUN = "Not run for {}: it needs exceptions in the training rows, and is measured while a model trains."


def section(results: StudyResults) -> Section:
    """Return the table of each model's peak, and the figure of its answers to the exceptions by epoch."""
    part = Section("Overgeneralisation")
    rows = []
    for arm, runs in results.arms.items():
        histories = [run.history for run in runs.values()]
        if all(COUNT in history and history[COUNT].notna().all() for history in histories):
            rows.append([arm, *_peak(histories)])
        else:
            part.notes.append(_NOT_RUN.format(arm))
    if not rows:
        return part
    peaks = pd.DataFrame(rows, columns=_COLUMNS)
    curves = over_epochs(results, COLUMN, "answer")
    curves = curves[curves["model"].isin(peaks["model"])].replace({"answer": _ANSWERS})
    draw = partial(line_panels, curves, "epoch", "answer", "model", ("Epoch", "Exceptions (%)"))
    caption = f"How the exceptions in the training rows are answered after each epoch. {describe_marks(curves)}"
    part.tables = [_table(peaks)]
    part.charts = [Chart(_NAME, caption, draw, curves)]
    part.numbers = {_NAME: peaks}
    return part


def _peak(histories: list[pd.DataFrame]) -> list[object]:
    by_seed = [float(history[COLUMN + BY_RULE].max()) for history in histories]
    epochs = [history["epoch"][history[COLUMN + BY_RULE].idxmax()] for history in histories]
    count = int(histories[0][COUNT].iloc[0])
    last = [fmean(history[COLUMN + answer].iloc[-1] for history in histories) for answer in _ANSWERS]
    return [count, len(by_seed), fmean(by_seed), *accuracy_interval(by_seed, count), by_seed, fmean(epochs), *last]


def _table(peaks: pd.DataFrame) -> Table:
    header = ["model", "exceptions", "peak by rule", "95% interval", "at epoch", "last: by rule", "last: memorised"]
    rows = [
        [
            *(row.model, str(row.n), percent(row.peak), percent_range(row.low, row.high)),
            *(f"{row.peak_epoch:.3g}", percent(row.last_by_rule), percent(row.last_memorised)),
        ]
        for row in peaks.itertuples()
    ]
    note = "The peak is the highest share over the epochs. Noise raises it, and the interval does not allow for that."
    return Table(_NAME, "Exceptions (%) that are answered by the rule", header, rows, 1, [note])
