"""The standard tests of compositionality, after Hupkes et al. (2020), and the profile that gathers them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from compgen.battery.measures import (
    ConsistencyTest,
    add_accuracy,
    add_unrolled_answers,
    measure_commutativity,
    measure_localism,
    rule_against_exception,
)
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from generator.problem import TEST, Problem

if TYPE_CHECKING:
    import pandas as pd

    from compgen.evaluation.predictor import Predictor
    from compgen.report.results import StudyResults
    from compgen.report.writer import Section


class _WithSection(ConsistencyTest):
    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.battery.sections import consistency_section

        return consistency_section(self, summary, results)


@DIAGNOSTICS.register("localism")
class Localism(_WithSection):
    """Whether a model's direct answer is what its own answers give when they are substituted step by step."""

    accuracy_title: ClassVar[str] = "stepwise accuracy"
    needs_weights: ClassVar[bool] = False

    split: str = Field(default=TEST, description="the split whose rows are also worked out step by step")

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        if split == self.split:
            add_unrolled_answers(predictor, problems, rows)

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        if split == self.split:
            measure_localism(split, rows, measures, data)


@DIAGNOSTICS.register("commutativity")
class Commutativity(_WithSection):
    """Whether a model gives the same answer when the sides of one + or * are swapped."""

    accuracy_title: ClassVar[str] = "accuracy"
    has_own_split: ClassVar[bool] = True

    split: str = Field(default="commutativity", description="a split that was drawn with `swapped_pairs: true`")

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        if split == self.split:
            measure_commutativity(split, rows, measures)


@DIAGNOSTICS.register("profile")
class Profile(Diagnostic):
    """Every model on every held-out split and consistency test, tested against the best trivial baseline."""

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        add_accuracy(measures, split, [[row] for row in rows])

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.battery.profile import section

        tests = [test for test in results.diagnostics if isinstance(test, ConsistencyTest)]
        return section(self, tests, results)


@DIAGNOSTICS.register("overgeneralisation")
class Overgeneralisation(Diagnostic):
    """Whether a model answers the exceptions in its training rows by the rule, or as it was taught."""

    def training_metrics(self, predictor: "Predictor", problems: Sequence[Problem]) -> dict[str, float]:
        return rule_against_exception(predictor, problems)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from compgen.battery.sections import overgeneralisation_section

        return overgeneralisation_section(results)
