"""Shintani's failure ladder: where in a sum the errors are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from compgen.metrics.slices import SLICE_TITLES
from generator.problem import Problem

if TYPE_CHECKING:
    import pandas as pd

    from compgen.evaluation.predictor import Predictor
    from compgen.report.results import StudyResults
    from compgen.report.writer import Section

SLICE_TITLES.update(c1="the carry into the tens", c2="the carry into the hundreds", c3="the carry into the thousands")


@DIAGNOSTICS.register("ladder")
class LadderDiagnostic(Diagnostic):
    """Where in a sum the errors are, and what the model does at the hundreds digit."""

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        from .forced_digits import add_forced_digits

        add_forced_digits(predictor, problems, rows)

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from .report import measure

        measure(split, rows, measures)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from .report import section

        return section(summary, results)
