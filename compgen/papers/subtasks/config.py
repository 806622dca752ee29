"""Registers `diagnostics: [subtasks]`."""

from typing import TYPE_CHECKING, Any

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic
from compgen.metrics.measures import Measures, Row
from generator.digits.columns import naming_in

from .history import accuracy_by_label

if TYPE_CHECKING:
    import pandas as pd

    from compgen.report.results import StudyResults
    from compgen.report.section import Section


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

        return section(summary, results)
