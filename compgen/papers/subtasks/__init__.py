"""Quirke et al.'s sub-tasks of addition and subtraction."""

from collections import defaultdict
from statistics import fmean
from typing import TYPE_CHECKING, Any

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from generator.digits.columns import Naming, as_column_problem, naming_in

if TYPE_CHECKING:
    import pandas as pd

    from compgen.report.results import StudyResults
    from compgen.report.writer import Section


@DIAGNOSTICS.register("subtasks")
class SubtasksDiagnostic(Diagnostic):
    """The accuracy of answer digits by their sub-task, such as making or using a carry."""

    def validation_metrics(self, rows: list[Row], data: dict[str, Any]) -> dict[str, float]:
        return accuracy_by_label(rows, naming_in(data))

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from .report import measure

        measure(split, rows, measures, naming_in(data))

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from .report import section

        return section(summary, results, LABEL_COLUMN)


# The accuracy of each sub-task on the validation split, after every epoch.


LABEL_COLUMN = "val_label_"  # how these columns of history.csv begin


def accuracy_by_label(rows: list[Row], naming: Naming) -> dict[str, float]:
    verdicts = defaultdict(list)
    for row in rows:
        if problem := as_column_problem(row["input"], row["target"]):
            for label, right in zip(problem.labels(naming), problem.digits_right(row["prediction"]), strict=True):
                verdicts[label].append(right)
    return {LABEL_COLUMN + label: fmean(rights) for label, rights in sorted(verdicts.items())}
