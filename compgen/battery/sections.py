"""The report's sections on the consistency tests and on overgeneralisation."""

from functools import partial
from statistics import fmean

import pandas as pd

from compgen.battery.measures import (
    ACCURACY,
    BROKEN_OFF,
    BY_RULE,
    COLUMN,
    CONSISTENCY,
    CONSISTENT_WHEN_WRONG,
    COUNT,
    DIRECT_ACCURACY,
    MEMORISED,
    OUT_OF_RANGE,
    ConsistencyTest,
)
from compgen.metrics.diagnostic import COVERED
from compgen.metrics.statistics import accuracy_interval
from compgen.report.aggregate import measure_table
from compgen.report.plots.facets import describe_marks, line_panels
from compgen.report.plots.style import Chart, current_look
from compgen.report.results import StudyResults
from compgen.report.sections.accuracy import over_epochs
from compgen.report.tables import Table, percent, percent_range
from compgen.report.writer import Section

_EXPLANATIONS = {
    CONSISTENCY: "Consistency is how often the two answers are the same, right or wrong. One fixed answer scores 100.",
    CONSISTENT_WHEN_WRONG: "Consistency when wrong is over the pairs with at least one wrong answer.",
    BROKEN_OFF: "A row is broken off, and inconsistent, when a step's answer cannot be read or substituted.",
    OUT_OF_RANGE: "A step is out of range if no single operation in training could have its operands.",
}


def consistency_section(test: ConsistencyTest, summary: pd.DataFrame, results: StudyResults) -> Section:
    """Return a table of the test's measures, and a note for each model on which it was not run."""
    title = test.part_name.capitalize()
    part = Section(title)
    names = current_look().names
    for arm in results.arms:
        if reason := why_not_run(test, arm, results):
            part.notes.append(f"Not run for {names.model(arm)}: {reason}.")
    measured = set(summary["measure"])
    if CONSISTENCY not in measured:
        return part
    notes = [text for measure, text in _EXPLANATIONS.items() if measure in measured]
    if (covered := summary[summary["measure"] == COVERED]["mean"].min()) < 1:
        notes.append(f"Only {percent(covered)}% of the rows are fully bracketed, with several steps in whole numbers.")
    measures = (CONSISTENCY, ACCURACY, CONSISTENT_WHEN_WRONG, DIRECT_ACCURACY, BROKEN_OFF, OUT_OF_RANGE)
    columns = {(measure, ""): test.accuracy_title if measure == ACCURACY else measure for measure in measures}
    part.tables = [measure_table(test.part_name, f"{title} (%)", summary, columns, notes)]
    part.numbers = {test.part_name: summary}
    return part


def why_not_run(test: ConsistencyTest, arm: str, results: StudyResults) -> str:
    """Return why a model has no result on the test, or nothing if it has one."""
    run = next(iter(results.arms[arm].values()))
    if (test.split, CONSISTENCY, "") in run.summary.measures[test.part_name].sums:
        return ""
    if test.split not in run.record.data:
        return f"the data has no split {test.split!r}"
    if test.part_name in run.record.not_annotated:
        return "it must ask the model new questions, which a file of predictions cannot answer"
    if test.split not in run.summary.verdicts:
        return f"it was not scored on the split {test.split!r}"
    return f"no row of the split {test.split!r} suits the test"


# The report's section on rule against exception over the epochs.


_NAME = "overgeneralisation"
_ANSWERS = {BY_RULE: "By the rule", MEMORISED: "As the exception"}
_COLUMNS = ["model", "n", "seeds", "peak", "low", "high", "by_seed", "peak_epoch", "last_by_rule", "last_memorised"]
_NOT_RUN = "Not run for {}: it needs exceptions in the training rows, and is measured while a model trains."


def overgeneralisation_section(results: StudyResults) -> Section:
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
