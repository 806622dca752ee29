"""The report's section on one consistency test."""

from typing import TYPE_CHECKING

import pandas as pd

from compgen.metrics.measures import COVERED
from compgen.report.aggregate import measure_table
from compgen.report.plots.style import current_look
from compgen.report.results import StudyResults
from compgen.report.section import Section
from compgen.report.tables import percent

from .commutativity import CONSISTENT_WHEN_WRONG
from .localism import BROKEN_OFF, DIRECT_ACCURACY, OUT_OF_RANGE
from .scores import ACCURACY, CONSISTENCY

if TYPE_CHECKING:
    from .config import ConsistencyTest

_EXPLANATIONS = {
    CONSISTENCY: "Consistency is how often the two answers are the same, right or wrong. A constant answer scores 100.",
    CONSISTENT_WHEN_WRONG: "Consistency when wrong is over the pairs with at least one wrong answer.",
    BROKEN_OFF: "A row is broken off, and inconsistent, when a step's answer cannot be read or substituted.",
    OUT_OF_RANGE: "A step is out of range if no single operation in training could have its operands.",
}


def section(test: "ConsistencyTest", summary: pd.DataFrame, results: StudyResults) -> Section:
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


def why_not_run(test: "ConsistencyTest", arm: str, results: StudyResults) -> str:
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
