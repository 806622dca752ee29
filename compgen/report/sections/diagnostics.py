"""The diagnostics that every report has. Their code is imported late, as it needs pandas and matplotlib."""

from typing import TYPE_CHECKING, Any

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic
from compgen.metrics.measures import Measures, Row

if TYPE_CHECKING:
    import pandas as pd

    from compgen.report.results import StudyResults
    from compgen.report.section import Section


class _Standard(Diagnostic):
    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        return True


@DIAGNOSTICS.register("errors")
class ErrorKinds(_Standard):
    """What kinds of mistake the wrong answers are."""

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from compgen.report.sections.errors import measure

        measure(split, rows, measures)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.report.sections.errors import section

        return section(summary, results)


@DIAGNOSTICS.register("calibration")
class Calibration(_Standard):
    """Whether a model's confidence says how often it is right."""

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from compgen.report.sections.calibration import measure

        measure(split, rows, measures)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.report.sections.calibration import section

        return section(summary, results)
