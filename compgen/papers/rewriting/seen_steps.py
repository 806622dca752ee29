"""Registers the diagnostic that counts how many of a rewriter's steps it could have memorised."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic
from compgen.metrics.measures import Measures, Row
from generator.formats.rewriting import Rewriting
from generator.formats.rewriting.loop import rewrites_in
from generator.problem import Problem

from .config import RewriterConfig

if TYPE_CHECKING:
    from compgen.evaluation.predictor import Predictor


@DIAGNOSTICS.register("seen-steps")
class SeenSteps(Diagnostic):
    """The share of the brackets that a rewriter solved which also occur, word for word, in its training examples."""

    section_title: ClassVar[str | None] = "Steps that the rewriter had seen in training"

    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        return config["model"]["arch"] == RewriterConfig.part_name

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        form = predictor.run.recipe.format
        if not isinstance(form, Rewriting) or predictor.training_prompts is None:
            return
        trained = predictor.training_prompts()
        for row in rows:
            pieces = [piece for piece, _ in rewrites_in(row["output"])]
            row["steps"] = len(pieces)
            row["steps_seen"] = sum(form.solver_prompt(piece) in trained for piece in pieces)

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        counted = [row for row in rows if "steps_seen" in row]
        seen = sum(row["steps_seen"] for row in counted)
        measures.share((split, "steps seen in training", ""), seen, sum(row["steps"] for row in counted), len(counted))
