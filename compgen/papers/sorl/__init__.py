"""SoRL: a GPT that learns to put abstraction tokens between the tokens of its text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from compgen.models.architecture import MODELS, DropoutRate, Layers
from compgen.models.transformer_config import GPTConfig, Init, Positions
from compgen.train_config import TrainConfig
from generator.common import limits
from generator.common.errors import InputError
from generator.common.settings import CountOrZero, Length, Width
from generator.digits.columns import naming_in
from generator.problem import Problem

if TYPE_CHECKING:
    import pandas as pd

    from compgen.evaluation.predictor import Predictor
    from compgen.models.base import SequenceModel
    from compgen.report.results import StudyResults
    from compgen.report.writer import Section

# The authors try single swaps on these.
_HARD_SPLITS = ("add_C4", "add_C5", "add_C6", "sub_B3", "sub_B4", "sub_B5")


@MODELS.register("sorl")
class SoRLConfig(GPTConfig):
    """A GPT that chooses an abstraction token for each slot between the tokens of its text."""

    width: Width = 128
    heads: Width = 1
    layers: Layers = 2
    dropout: DropoutRate = 0.0
    positions: Positions = "rope"
    bias: bool = False
    init: Init = "normal"
    abstractions: CountOrZero = Field(
        default=30, description="abstraction tokens to choose from; 0 is the plain baseline"
    )
    every: Length = Field(default=1, description="a slot stands after this many tokens")
    candidates: Annotated[int, Field(ge=1, le=limits.REPETITIONS)] = Field(
        default=4, description="fillings of the slots that are sampled for each training row"
    )

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if self.abstractions >= self.width:
            raise ValueError("the abstraction tokens start orthogonal, so there must be fewer of them than `width`")
        if self.sequence_limit() or self.number_limit():
            raise ValueError(f"slots move every token, which {self.positions} positions do not allow for; use rope")
        if self.abstractions and self.tie_embeddings:
            raise ValueError("abstraction tokens have separate input and output vectors; drop tie_embeddings")
        return self

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from .model import TrainableSoRL

        gpt = self.build_gpt(vocabulary_size)  # first, so that a seed starts the baseline alike
        return TrainableSoRL(gpt, self.abstractions, self.every, self.candidates) if self.abstractions else gpt

    def unused_settings(self) -> dict[str, str]:
        of_slots = {} if self.abstractions else dict.fromkeys(("every", "candidates"), "abstractions is 0")
        return super().unused_settings() | of_slots

    def supports_stacking(self) -> bool:
        return not self.abstractions and super().supports_stacking()

    def check_training(self, train: TrainConfig) -> None:
        if self.abstractions and train.is_running_text:
            raise InputError("abstraction tokens are trained on answers, so they cannot have windows or `loss: all`")
        super().check_training(train)


@DIAGNOSTICS.register("sorl")
class AbstractionTokens(Diagnostic):
    """What the abstraction tokens stand for, and what editing them does. Every SoRL run gets it."""

    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        return config["model"]["arch"] == SoRLConfig.part_name

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        from .interventions import add_slot_edits

        add_slot_edits(predictor, problems, rows, with_swaps=split in _HARD_SPLITS)

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        from .report import measure

        measure(split, rows, measures, naming_in(data))

    def section(self, summary: "pd.DataFrame", results: "StudyResults") -> "Section":
        from .report import section

        return section(summary, results, self.part_name)
