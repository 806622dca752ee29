"""The settings of the GPT and of the architectures that are built on it; free of torch, as `architectures` is."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from compgen.models.architectures import (
    BY_DIGIT,
    MODELS,
    WITH_ROLES,
    AttentionModel,
    Dropout,
    Layers,
    Limit,
    MultiHead,
    PositionName,
)
from compgen.training.settings import Training
from compgen.vocabulary import Vocabulary
from generator.formats import Format
from generator.settings import Count, Natural

if TYPE_CHECKING:
    from compgen.models.base import SequenceModel


@MODELS.register("gpt")
class GPT(AttentionModel):
    is_causal: ClassVar[bool] = True

    norm: Literal["post", "pre"] = "pre"
    embedding_scale: Annotated[float, Field(gt=0)] | None = 1.0
    max_positions: Count = 256

    def build(self, vocabulary_size: int, is_digit: list[bool] | None = None) -> "SequenceModel":
        from compgen.models.gpt import GPTModel

        return GPTModel(self, vocabulary_size, is_digit=is_digit)

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        return self.build(len(vocabulary), vocabulary.is_digit) if self.number_limit() else self.build(len(vocabulary))

    def sequence_limit(self) -> Limit:
        return self.table_limit(self.positions)

    def number_limit(self) -> Limit:
        return (self.max_positions - 1, "max_positions less one") if self.positions in BY_DIGIT else None

    def aids(self) -> list[str]:
        return ["digit places"] if self.positions in BY_DIGIT else []

    def refusal(self, train: Training) -> str | None:
        if self.positions in ("coupled", *WITH_ROLES) and train.is_running_text:
            return f"{self.positions} positions look ahead within a prompt, so they cannot have windows or `loss: all`"
        return super().refusal(train)

    def text_refusal(self, form: Format, has_preamble: bool) -> str | None:
        if self.positions in WITH_ROLES and has_preamble:
            return f"{self.positions} positions need the problem to stand alone, with no text or shots before it"
        if self.positions in BY_DIGIT and form.digit_order not in (None, BY_DIGIT[self.positions]):
            cure = "padded" if self.positions in WITH_ROLES else self.positions
            return f"{self.positions} positions would not line up this format's digits; give it `format: {cure}`"
        return None


@MODELS.register("nanogpt")
class NanoGPT(GPT):
    """The defaults are Lee et al.'s."""

    has_biases: ClassVar[bool] = False
    follows_gpt2: ClassVar[bool] = True

    width: Count = 384
    heads: Count = 6
    layers: Layers = 6
    dropout: Dropout = 0.2
    positions: PositionName = "learned"

    def build(self, vocabulary_size: int, is_digit: list[bool] | None = None) -> "SequenceModel":
        from compgen.models.nanogpt import NanoGPTModel

        return NanoGPTModel(self, vocabulary_size, is_digit)


@MODELS.register("microgpt")
class MicroGPT(GPT):
    """The defaults are Shintani's small model."""

    has_biases: ClassVar[bool] = False
    has_gains: ClassVar[bool] = False

    width: Count = 16
    heads: Count = 4
    layers: Layers = 1
    dropout: Dropout = 0.0
    positions: PositionName = "learned"
    max_positions: Count = 13

    def build(self, vocabulary_size: int, is_digit: list[bool] | None = None) -> "SequenceModel":
        from compgen.models.microgpt import MicroGPTModel

        return MicroGPTModel(self, vocabulary_size, is_digit)


@MODELS.register("sorl")
class SoRL(GPT):
    has_biases: ClassVar[bool] = False

    width: Count = 128
    heads: Count = 1
    layers: Layers = 2
    dropout: Dropout = 0.0
    positions: PositionName = "rope"
    abstractions: Natural = 30  # 0 is the baseline
    every: Count = 1
    candidates: Count = 4

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if self.abstractions >= self.width:
            raise ValueError("the abstraction tokens start orthogonal, so there must be fewer of them than `width`")
        if self.sequence_limit() or self.number_limit():
            raise ValueError(f"slots move every token, which {self.positions} positions do not allow for; use rope")
        return self

    def build(self, vocabulary_size: int, is_digit: list[bool] | None = None) -> "SequenceModel":
        from compgen.models.sorl import SoRLModel, plain_gpt

        return (SoRLModel if self.abstractions else plain_gpt)(self, vocabulary_size)

    def has_fast_paths(self) -> bool:
        return not self.abstractions and super().has_fast_paths()

    def refusal(self, train: Training) -> str | None:
        if self.abstractions and train.is_running_text:
            return "abstraction tokens are trained on answers, so they cannot have windows or `loss: all`"
        return super().refusal(train)


@MODELS.register("rewriter")
class Rewriter(MultiHead):
    partners: ClassVar[dict[str, str]] = {"format": "rewriting", "decoder": "rewriting"}

    width: Count = 64
    heads: Count = 4
    layers: Layers = 3
    feedforward: Count | None = None  # None: four times `width`
    dropout: Dropout = 0.0
    selector_hidden: Count = 16

    @property
    def solver(self) -> GPT:
        return GPT(positions="none", **self.model_dump(exclude={"selector_hidden"}))

    def aids(self) -> list[str]:
        return ["digit places"]

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from compgen.models.rewriter import RewriterModel

        return RewriterModel(self, vocabulary)
