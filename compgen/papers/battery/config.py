"""Registers the diagnostics `localism`, `commutativity`, `profile` and `overgeneralisation`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic
from compgen.metrics.measures import Measures, Row
from generator.problem import TEST, Problem

from . import commutativity, localism, overgeneralisation
from .scores import add_accuracy

if TYPE_CHECKING:
    import pandas as pd

    from compgen.evaluation.predictor import Predictor
    from compgen.report.results import StudyResults
    from compgen.report.section import Section


class ConsistencyTest(Diagnostic):
    """A test of whether two answers of one model agree. It measures `consistency` and `accuracy` on one split."""

    accuracy_title: ClassVar[str]  # whose accuracy stands beside the consistency
    has_own_split: ClassVar[bool] = False  # if so, the profile gives the split no other line

    split: str

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from .consistency_report import section

        return section(self, summary, results)


@DIAGNOSTICS.register("localism")
class Localism(ConsistencyTest):
    """Whether a model's direct answer is what its own answers give when they are substituted step by step."""

    accuracy_title: ClassVar[str] = "stepwise accuracy"
    needs_weights: ClassVar[bool] = False

    split: str = Field(default=TEST, description="the split whose rows are also worked out step by step")

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        if split == self.split:
            localism.add_unrolled_answers(predictor, problems, rows)

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        if split == self.split:
            localism.measure(split, rows, measures, data)


@DIAGNOSTICS.register("commutativity")
class Commutativity(ConsistencyTest):
    """Whether a model gives the same answer when the sides of one + or * are swapped."""

    accuracy_title: ClassVar[str] = "accuracy"
    has_own_split: ClassVar[bool] = True

    split: str = Field(default="commutativity", description="a split that was drawn with `swapped_pairs: true`")

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        if split == self.split:
            commutativity.measure(split, rows, measures)


@DIAGNOSTICS.register("profile")
class Profile(Diagnostic):
    """Every model on every held-out split and consistency test, beside the constant answer and tested against it."""

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        add_accuracy(measures, split, [[row] for row in rows])

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from .profile import section

        tests = [test for test in results.diagnostics if isinstance(test, ConsistencyTest)]
        return section(self, tests, results)


@DIAGNOSTICS.register("overgeneralisation")
class Overgeneralisation(Diagnostic):
    """Whether a model answers the exceptions in its training rows by the rule, or as it was taught."""

    def training_metrics(self, predictor: "Predictor", problems: Sequence[Problem]) -> dict[str, float]:
        return overgeneralisation.rule_against_exception(predictor, problems)

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from .overgeneralisation_report import section

        return section(results)
