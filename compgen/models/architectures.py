"""Each architecture's settings, kept free of torch so that studies are read quickly.

The defaults are the published models'.
"""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from compgen.training.settings import Training
from generator.parts import Part, Registry, is_built_in
from generator.settings import Count

if TYPE_CHECKING:
    from compgen.models.base import SequenceModel

Dropout = Annotated[float, Field(ge=0, lt=1)]
Layers = Annotated[int, Field(ge=1, le=1000)]
PositionName = Literal["sinusoidal", "learned", "rope", "alibi", "none"]


class Architecture(Part):
    @abstractmethod
    def build(self, vocabulary_size: int) -> "SequenceModel":
        """A freshly initialised model. torch's generator has been seeded for the run."""

    def source_limit(self) -> tuple[int, str] | None:
        """The most tokens a prompt may have, and the setting that decides it."""
        return None

    def target_limit(self) -> tuple[int, str] | None:
        """The most tokens the model can write, END included, and the setting that decides it."""
        return None

    def refusal(self, train: Training) -> str | None:
        """Why the model cannot be trained with these settings, and the cure."""
        # Another's model may draw noise or branch in ways that a stack or a graph would change in silence.
        for setting in ("stack", "cuda_graph"):
            if getattr(train, setting) and not is_built_in(type(self)):
                return f"train.{setting} is for built-in architectures; give the model `train: {{{setting}: false}}`"
        return None


MODELS: Registry[Architecture] = Registry("architecture", name_key="arch")


@MODELS.register("lstm")
class LSTM(Architecture):
    embedding: Count = 128
    hidden: Count = 256  # per encoder direction; the decoder has twice as many
    layers: Layers = 1
    dropout: Dropout = 0.2
    source_width: Count | None = 64  # None stops at each row's length
    attention: bool = False

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.lstm import LSTMModel

        return LSTMModel(self, vocabulary_size)

    def source_limit(self) -> tuple[int, str] | None:
        return (self.source_width, "source_width") if self.source_width else None

    def refusal(self, train: Training) -> str | None:
        if train.precision == "bf16":  # many processors have no such kernel
            return "an LSTM does not train in bf16; give the model `train: {precision: fp32}`, or tf32"
        if train.cuda_graph and not self.source_width:
            return "a CUDA graph needs a fixed source_width; give the model `train: {cuda_graph: false}`"
        return super().refusal(train)


@MODELS.register("transformer")
class Transformer(Architecture):
    width: Count = 256
    heads: Count = 8
    layers: Layers = 3
    decoder_layers: Layers | None = None  # None: as `layers`
    feedforward: Count | None = None  # None: four times `width`
    dropout: Dropout = 0.1
    norm: Literal["post", "pre"] = "post"
    embedding_scale: Annotated[float, Field(gt=0)] | None = None  # None: the square root of `width`
    positions: PositionName = "sinusoidal"
    decoder_positions: PositionName | None = None  # None: as `positions`
    max_positions: Count = 64  # rows of a learned position table

    @property
    def scale(self) -> float:
        return self.embedding_scale or math.sqrt(self.width)

    @property
    def target_positions(self) -> PositionName:
        return self.decoder_positions or self.positions

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.transformer import TransformerModel

        return TransformerModel(self, vocabulary_size)

    def source_limit(self) -> tuple[int, str] | None:
        return (self.max_positions, "max_positions") if self.positions == "learned" else None

    def target_limit(self) -> tuple[int, str] | None:
        return (self.max_positions, "max_positions") if self.target_positions == "learned" else None

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads ({self.heads})")
        if "rope" in (self.positions, self.target_positions) and self.width // self.heads % 2:
            raise ValueError("rope turns pairs of channels, so width / heads must be even")
        return self
