"""The sections of a report. The diagnostics that every report has are registered here, and import their code late."""

from typing import TYPE_CHECKING, Any

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row

if TYPE_CHECKING:
    import pandas as pd

    from compgen.report.results import StudyResults
    from compgen.report.writer import Section


class _Standard(Diagnostic):
    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        return True


@DIAGNOSTICS.register("errors")
class ErrorKinds(_Standard):
    """What kinds of mistake the wrong answers are."""

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from compgen.report.sections.mistakes import measure_errors

        measure_errors(split, rows, measures)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.report.sections.mistakes import errors_section

        return errors_section(summary, results)


@DIAGNOSTICS.register("calibration")
class Calibration(_Standard):
    """Whether a model's confidence says how often it is right."""

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from compgen.report.sections.mistakes import measure_calibration

        measure_calibration(split, rows, measures)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.report.sections.mistakes import calibration_section

        return calibration_section(summary, results)


@DIAGNOSTICS.register("tokens")
class TokenAccuracy(_Standard):
    """Accuracy per token beside exact match, where answers are several words."""

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from compgen.report.sections.lengths import measure_tokens

        if data.get("task") == "sequences" or all(" " in row["target"] for row in rows):
            measure_tokens(split, rows, measures)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.report.sections.lengths import tokens_section

        return tokens_section(summary)


@DIAGNOSTICS.register("tasks")
class Tasks(Diagnostic):
    """Every model on every task of a sweep over the data, in and beyond the trained lengths."""

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.report.sections.lengths import tasks_section

        return tasks_section(results)
