"""Lee et al.'s measure of how well a model that is trained on sums and text has learned the text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from generator.problem import Problem

if TYPE_CHECKING:
    from compgen.evaluation.predictor import Predictor

_TEXT = "held-out text"  # stands in the table where a split's name would


@DIAGNOSTICS.register("perplexity")
class Perplexity(Diagnostic):
    """The perplexity per token of the held-out text."""

    section_title: ClassVar[str | None] = "Perplexity"

    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        return bool(config.get("train", {}).get("text"))

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        from .perplexity import text_perplexity

        train = predictor.run.recipe.train
        if train.text and train.windows and predictor.held_out_passages:
            passages = predictor.held_out_passages()
            # The text belongs to no row, so the split's first row carries its numbers.
            rows[0]["text"] = text_perplexity(predictor.model, predictor.run.vocabulary, passages, train.windows)

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        if (text := rows[0].get("text")) and not measures.sums:  # every split has the same numbers
            measures.amount((_TEXT, "perplexity", ""), text["perplexity"] * text["tokens"], text["tokens"])
            measures.share((_TEXT, "passages scored", ""), text["known_passages"], text["passages"])
