"""Each architecture's settings, kept free of torch so that studies are read quickly.

The defaults of the LSTM and the Transformer are the published models'.
"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from compgen.models.hub import TokenizerVocabulary, open_config, open_vocabulary
from compgen.training.settings import Training
from compgen.vocabulary import Vocabulary
from generator.formats.base import DigitOrder, Format
from generator.parts import Part, Registry, is_built_in
from generator.settings import Count

if TYPE_CHECKING:
    from compgen.models.base import SequenceModel

Dropout = Annotated[float, Field(ge=0, lt=1)]
Layers = Annotated[int, Field(ge=1, le=1000)]
PositionName = Literal[
    "sinusoidal",
    "learned",
    "rope",
    "alibi",
    "t5",
    "fire",
    "randomized",
    "none",
    "coupled",
    "abacus",
    "significance",
    "symmetric",
]
# The schemes that go by the places of digits, and how each needs its numbers written.
BY_DIGIT = {
    "coupled": DigitOrder(answer_reversed=True),
    "abacus": DigitOrder(operands_reversed=True, answer_reversed=True),
    "significance": DigitOrder(),
    "symmetric": DigitOrder(),
}
WITH_ROLES = ("significance", "symmetric")
_WITH_NOISE = {"randomized", "coupled", "abacus"}
Limit = tuple[int, str] | None  # a number of tokens, and the setting that decides it


class Architecture(Part):
    is_causal: ClassVar[bool] = False  # whether it reads prompt and target alike, as one running text
    largest_batch: ClassVar[int | None] = None  # in scoring

    def build(self, vocabulary_size: int) -> "SequenceModel":
        """A freshly initialised model. torch's generator has been seeded for the run."""
        raise NotImplementedError(f"the architecture {self.part_name!r} has no `build`")

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        """Override this instead if the model must know which token is which."""
        return self.build(len(vocabulary))

    def own_vocabulary(self, joint: str) -> Vocabulary | None:
        """None for a model that takes its tokens from the data. `joint` is the format's."""
        return None

    def number_limit(self) -> Limit:
        """The most digits that a number may have, and the setting that decides it."""
        return None

    def source_limit(self) -> Limit:
        """The most tokens a prompt may have, and the setting that decides it."""
        return None

    def target_limit(self) -> Limit:
        """The most tokens the model can write, END included, and the setting that decides it."""
        return None

    def sequence_limit(self) -> Limit:
        """The most tokens that a prompt and its target, END included, may have between them."""
        return None

    def text_refusal(self, form: Format, has_preamble: bool) -> str | None:
        """Why the model cannot read text that is written so, and the cure."""
        if has_preamble and not self.is_causal:
            return "text and shots before a prompt are for causal models, such as gpt"
        return None

    def has_fast_paths(self) -> bool:
        """Whether it is known to draw no noise and take no branch that a stack or a graph would change in silence."""
        return False

    def refusal(self, train: Training) -> str | None:
        """Why the model cannot be trained with these settings, and the cure."""
        for setting in ("stack", "cuda_graph"):
            if getattr(train, setting) and not self.has_fast_paths():
                return f"this model cannot use train.{setting}; give it `train: {{{setting}: false}}`"
        if train.is_running_text and not self.is_causal:
            return "train.windows and `loss: all` are for causal models, such as gpt; give this one neither"
        # The others hold recurrent layers, for which many processors have no such kernel.
        if train.precision == "bf16" and is_built_in(type(self)) and not isinstance(self, AttentionModel | Pretrained):
            return "this model does not train in bf16; give it `train: {precision: fp32}`, or tf32"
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
    thinking_steps: Annotated[int, Field(ge=0, le=10_000)] = 0

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.lstm import LSTMModel

        return LSTMModel(self, vocabulary_size)

    def source_limit(self) -> Limit:
        return (self.source_width, "source_width") if self.source_width else None

    def has_fast_paths(self) -> bool:
        return is_built_in(type(self))

    def refusal(self, train: Training) -> str | None:
        if train.cuda_graph and not self.source_width:
            return "a CUDA graph needs a fixed source_width; give the model `train: {cuda_graph: false}`"
        return super().refusal(train)


class MultiHead(Architecture):
    """An architecture whose width is shared out among attention heads."""

    width: Count
    heads: Count

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads ({self.heads})")
        return self


class AttentionModel(MultiHead):
    """The settings that the Transformer and the GPT share."""

    has_biases: ClassVar[bool] = True
    has_gains: ClassVar[bool] = True  # without them, a norm only divides by the root mean square
    follows_gpt2: ClassVar[bool] = False  # GELU, and dropout on the embeddings instead of after the activation

    width: Count = 256
    heads: Count = 8
    layers: Layers = 3
    feedforward: Count | None = None  # None: four times `width`
    dropout: Dropout = 0.1
    norm: Literal["post", "pre"] = "post"
    embedding_scale: Annotated[float, Field(gt=0)] | None = None  # None: the square root of `width`
    positions: PositionName = "sinusoidal"
    max_positions: Count = 64  # rows of a learned table; places drawn for a randomized decoder
    position_range: Annotated[int, Field(ge=1, le=1_000_000)] = 2048  # that randomized places are drawn from
    window: Count | None = None
    loops: Layers = 1
    input_injection: bool = False

    @property
    def scale(self) -> float:
        return self.embedding_scale or math.sqrt(self.width)

    @property
    def target_positions(self) -> PositionName:
        return self.positions

    @property
    def schemes(self) -> set[PositionName]:
        return {self.positions, self.target_positions}

    def table_limit(self, causal_positions: PositionName) -> Limit:
        return (self.max_positions, "max_positions") if causal_positions in ("learned", "randomized") else None

    def has_fast_paths(self) -> bool:
        return is_built_in(type(self)) and not self.follows_gpt2 and not self.schemes & _WITH_NOISE

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if "rope" in self.schemes and self.width // self.heads % 2:
            raise ValueError("rope turns pairs of channels, so width / heads must be even")
        if self.target_positions == "randomized" and self.max_positions > self.position_range:
            raise ValueError(f"{self.max_positions} places (max_positions) cannot be drawn from {self.position_range}")
        if self.schemes & BY_DIGIT.keys() and not self.is_causal:
            raise ValueError("positions by digit place are for gpt, nanogpt and microgpt")
        if self.window and self.positions in WITH_ROLES:
            raise ValueError(f"{self.positions} positions cannot have a window")
        if self.input_injection and self.loops == 1:
            raise ValueError("input_injection adds the input between loops, so it needs loops of 2 or more")
        return self


@MODELS.register("transformer")
class Transformer(AttentionModel):
    decoder_layers: Layers | None = None  # None: as `layers`
    decoder_positions: PositionName | None = None  # None: as `positions`

    @property
    def target_positions(self) -> PositionName:
        return self.decoder_positions or self.positions

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.transformer import TransformerModel

        return TransformerModel(self, vocabulary_size)

    def source_limit(self) -> Limit:
        if self.positions == "randomized":
            return self.position_range, "position_range"
        return self.table_limit(self.positions)

    def target_limit(self) -> Limit:
        return self.table_limit(self.target_positions)


@MODELS.register("pretrained")
class Pretrained(Architecture):
    is_causal: ClassVar[bool] = True
    largest_batch: ClassVar[int | None] = 32  # the logits of tens of thousands of tokens fill memory

    model: Annotated[str, Field(min_length=1)]
    revision: str | None = None
    weights: Literal["pretrained", "random"] = "pretrained"

    def aids(self) -> list[str]:
        return [f"the pretrained weights of {self._short_name}"] if self.weights == "pretrained" else []

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "model": self._short_name}

    def text_refusal(self, form: Format, has_preamble: bool) -> str | None:
        return None if form.marks_end else "a pretrained model's tokens are not digits; give it `format: padded`"

    def own_vocabulary(self, joint: str) -> Vocabulary:
        return open_vocabulary(self.model, self.revision, joint)

    def sequence_limit(self) -> Limit:
        places = getattr(open_config(self.model, self.revision), "max_position_embeddings", None)
        return (places, "model's context") if places else None

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from compgen.models.pretrained import PretrainedModel

        assert isinstance(vocabulary, TokenizerVocabulary)
        return PretrainedModel(self, vocabulary)

    @property
    def _short_name(self) -> str:
        """A folder counts by its name and content, not by its place."""
        return Path(self.model).name if Path(self.model).is_absolute() else self.model


@MODELS.register("matrix-completion")
class MatrixCompletion(Architecture):
    partners: ClassVar[dict[str, str]] = {"format": "plain"}

    size: Annotated[int, Field(ge=2, le=1000)] = 100

    def aids(self) -> list[str]:
        return ["a hand-written rule"]

    def refusal(self, train: Training) -> str | None:
        return "this model takes no steps; give it `train: {epochs: 0}`" if train.epochs else super().refusal(train)

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from compgen.models.completion import CompletionModel

        return CompletionModel(self.size, vocabulary)


@MODELS.register("ndr")
class DataRouter(MultiHead):
    width: Count = 256
    heads: Count = 4
    steps: Layers = 15
    feedforward: Count | None = None  # None: four times `width`
    dropout: Dropout = 0.5
    gate_dropout: Dropout = 0.1

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.router import RouterModel

        return RouterModel(self, vocabulary_size)


@MODELS.register("stack-rnn")
class StackRNN(Architecture):
    embedding: Count = 32
    hidden: Count = 256
    cell: Count = 8

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.stack_rnn import StackRNNModel

        return StackRNNModel(self, vocabulary_size)
