"""The settings of the Transformer and of the GPTs."""

import math
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import MODELS, Architecture, DropoutRate, Layers, Limit
from compgen.models.position_config import POSITIONS, AttentionShape, PositionScheme, RandomizedPositions
from compgen.train_config import TrainConfig
from generator.common.errors import InputError, SettingError
from generator.common.registry import is_built_in
from generator.common.settings import Length, Width
from generator.formats.base import Format

if TYPE_CHECKING:
    from torch import nn

    from compgen.models.base import SequenceModel
    from compgen.models.transformer import GPTModel, TransformerOptions


def _resolve_positions(spec: Any) -> Any:
    """A scheme with no settings is kept as its bare name, so that both spellings give the same run."""
    try:
        scheme = POSITIONS.parse(spec)
    except SettingError as error:
        raise ValueError(error.reason if error.path == ("name",) else str(error)) from None
    return scheme.resolved() if type(scheme).model_fields else scheme.part_name


Positions = Annotated[Any, PlainValidator(_resolve_positions)]
Scale = Annotated[float, Field(gt=0)]
Norm = Literal["post", "pre"]
NormType = Literal["layer", "rms", "rms-gain"]
Activation = Literal["relu", "gelu", "swiglu"]
Init = Literal["xavier", "normal", "gpt2"]


class MultiHeadConfig(Architecture):
    """An architecture whose width is shared out among attention heads."""

    width: Width = Field(description="size of each token's hidden state")
    heads: Width = Field(description="attention heads in each layer")

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads ({self.heads})")
        return self


class AttentionConfig(MultiHeadConfig):
    """The defaults were chosen on `val` of three small tasks, by benchmarks/defaults.py."""

    settings_of_scoring: ClassVar[tuple[str, ...]] = ("test_loops",)

    width: Width = 128
    heads: Width = 4
    layers: Layers = Field(default=2, description="Transformer blocks")
    feedforward: Width | None = Field(default=None, description="size of the feedforward layer; null is 4 times width")
    dropout: DropoutRate = Field(
        default=0.0, description="dropout rate on attention weights and each sublayer's output"
    )
    norm: Norm = Field(default="pre", description="normalize after each sublayer (post) or before it (pre)")
    embedding_scale: Scale | None = Field(
        default=1.0, description="multiplies the token embeddings; null is the square root of width"
    )
    positions: Positions = Field(
        default="sinusoidal",
        description="position scheme, such as sinusoidal, learned, rope, alibi, t5, fire, randomized or none",
    )
    max_positions: Length = Field(default=64, description="longest sequence for learned and randomized positions")
    position_range: Annotated[int, Field(ge=1, le=1_000_000)] = Field(
        default=2048, description="randomized positions are drawn from below this"
    )
    window: Length | None = Field(
        default=None, description="self-attention reaches this many positions each way; null is no limit"
    )
    loops: Layers = Field(default=1, description="passes through the same blocks")
    input_injection: bool = Field(default=False, description="add the embeddings again before each further loop")
    progressive_loss: Annotated[float, Field(ge=0, le=1)] = Field(
        default=0.0, description="weight of the loss after a random number of loops; the rest is on all the loops"
    )
    test_loops: Layers | None = Field(default=None, description="loops outside training; null is the same as loops")
    activation: Activation = Field(default="relu", description="relu, gelu in GPT-2's tanh form, or the gated swiglu")
    bias: bool = Field(default=True, description="whether linear layers and norms have biases")
    norm_type: NormType = Field(
        default="layer", description="layer for LayerNorm; rms or rms-gain for RMSNorm without a gain or with one"
    )
    embedding_norm: bool = Field(default=False, description="normalize the embeddings before the first block")
    final_norm: bool = Field(default=True, description="normalize after the last block")
    embedding_dropout: DropoutRate | None = Field(
        default=0.0, description="dropout rate on the embeddings; null is the same as dropout"
    )
    activation_dropout: DropoutRate | None = Field(
        default=None, description="dropout rate inside the feedforward layer; null is the same as dropout"
    )
    tie_embeddings: bool = Field(default=False, description="the output layer shares the token embeddings' weights")
    init: Init = Field(
        default="xavier",
        description="initial weights: xavier, normal, or gpt2 (normal, with smaller residual projections)",
    )
    init_std: Scale = Field(default=0.02, description="standard deviation for the normal and gpt2 initial weights")

    def stacks(self) -> list[tuple[PositionScheme, AttentionShape]]:
        """Return the position scheme and shape of each stack of blocks, an encoder's first."""
        raise NotImplementedError

    def shape(self, causal: bool) -> AttentionShape:
        return AttentionShape(
            self.width, self.heads, causal, self.is_causal, self.max_positions, self.position_range, self.window
        )

    def options(self) -> "TransformerOptions":
        """Return the settings as the torch modules take them, with every null filled in."""
        from compgen.models.transformer import TransformerOptions

        if_null = {
            "feedforward": 4 * self.width,
            "embedding_scale": math.sqrt(self.width),
            "test_loops": self.loops,
            "embedding_dropout": self.dropout,
            "activation_dropout": self.dropout,
        }
        values = {field.name: getattr(self, field.name) for field in fields(TransformerOptions)}
        values |= {name: value for name, value in if_null.items() if values[name] is None}
        return TransformerOptions(**values)

    def init_weights(self, model: "SequenceModel") -> None:
        from compgen.models.transformer import init_normal

        if self.init != "xavier":  # which the layers start with
            init_normal(model, self.init_std, self.layers if self.init == "gpt2" else None)

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from compgen.models.positions import PositionEncoding

        model = self.build(len(vocabulary))
        for module in list(model.modules()):
            if isinstance(module, PositionEncoding):
                module.set_vocabulary(vocabulary)
        return model

    def position_schemes(self) -> list[PositionScheme]:
        return [scheme for scheme, _ in self.stacks()]

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if any(scheme.part_sources for scheme in self.position_schemes()):
            identity["positions"] = [scheme.identity() for scheme in self.position_schemes()]
            identity.pop("decoder_positions", None)
        return identity

    def unused_settings(self) -> dict[str, str]:
        if not is_built_in(type(self)):  # a subclass may read any of them
            return {}
        stacks = self.stacks()
        unused = {"init_std": "init is xavier"} if self.init == "xavier" else {}
        if not all(is_built_in(type(scheme)) for scheme, _ in stacks):
            return unused
        reason = f"the positions are {' and '.join(dict.fromkeys(scheme.part_name for scheme, _ in stacks))}"
        limits = [scheme.length_limit(shape) or scheme.number_limit(shape) for scheme, shape in stacks]
        if not any(limit and limit[1].startswith("max_positions") for limit in limits):
            unused["max_positions"] = reason
        if not any(isinstance(scheme, RandomizedPositions) for scheme, _ in stacks):
            unused["position_range"] = reason
        return unused

    def extra_supervision(self) -> list[str]:
        return [phrase for scheme in self.position_schemes() for phrase in scheme.extra_supervision()]

    def number_limit(self) -> Limit:
        limits = [limit for scheme, shape in self.stacks() if (limit := scheme.number_limit(shape))]
        return min(limits, default=None)

    def supports_stacking(self) -> bool:
        schemes = self.position_schemes()
        if (
            self.norm_type == "rms-gain"
            or self.tie_embeddings
            or self.progressive_loss
            or any(scheme.is_random for scheme in schemes)
        ):
            return False
        return all(is_built_in(type(part)) for part in (self, *schemes))

    def check_format(self, form: Format, has_preamble: bool) -> None:
        for scheme in self.position_schemes():
            scheme.check_format(form, has_preamble)
        super().check_format(form, has_preamble)

    def check_training(self, train: TrainConfig) -> None:
        for scheme in self.position_schemes():
            scheme.check_training(train)
        super().check_training(train)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        try:
            for scheme, shape in self.stacks():
                scheme.check_shape(shape)
        except InputError as error:
            raise ValueError(str(error)) from None
        if self.input_injection and self.loops == 1:
            raise ValueError("input_injection adds the input between loops, so it needs loops of 2 or more")
        if self.progressive_loss and self.loops == 1:
            raise ValueError("progressive_loss varies the number of loops, so it needs loops of 2 or more")
        return self


@MODELS.register("transformer")
class TransformerConfig(AttentionConfig):
    """An encoder reads the prompt, and a decoder with cross-attention writes the target."""

    decoder_layers: Layers | None = Field(default=None, description="decoder blocks; null is the same as layers")
    decoder_positions: Positions | None = Field(
        default=None, description="the decoder's position scheme; null is the same as positions"
    )

    def stacks(self) -> list[tuple[PositionScheme, AttentionShape]]:
        return [
            (POSITIONS.parse(self.positions), self.shape(causal=False)),
            (POSITIONS.parse(self.decoder_positions or self.positions), self.shape(causal=True)),
        ]

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.transformer import TransformerModel

        encoder_positions, decoder_positions = (partial(scheme.build, shape) for scheme, shape in self.stacks())
        model = TransformerModel(
            self.options(),
            vocabulary_size,
            encoder_layers=self.layers,
            decoder_layers=self.decoder_layers or self.layers,
            encoder_positions=encoder_positions,
            decoder_positions=decoder_positions,
            tie_embeddings=self.tie_embeddings,
        )
        self.init_weights(model)
        return model

    def source_limit(self) -> Limit:
        scheme, shape = self.stacks()[0]
        return scheme.length_limit(shape)

    def target_limit(self) -> Limit:
        scheme, shape = self.stacks()[1]
        return scheme.length_limit(shape)


# The settings of the decoder-only Transformer. `nanogpt` and `microgpt` differ from `gpt` only in their defaults.


@MODELS.register("gpt")
class GPTConfig(AttentionConfig):
    """One causal stack reads the prompt and writes the target."""

    is_causal: ClassVar[bool] = True

    max_positions: Length = 256

    def stacks(self) -> list[tuple[PositionScheme, AttentionShape]]:
        return [(POSITIONS.parse(self.positions), self.shape(causal=True))]

    def build(self, vocabulary_size: int) -> "SequenceModel":
        return self.build_gpt(vocabulary_size)

    def build_gpt(
        self, vocabulary_size: int, attention_bias: "nn.Module | None" = None, kind: "type[GPTModel] | None" = None
    ) -> "GPTModel":
        """As `build`, for an architecture that has a GPT inside it. `kind` is a subclass of `GPTModel` to build."""
        from compgen.models.transformer import GPTModel

        scheme, shape = self.stacks()[0]
        limit = self.sequence_limit()
        model = (kind or GPTModel)(
            self.options(),
            vocabulary_size,
            layers=self.layers,
            make_positions=partial(scheme.build, shape),
            context_length=limit[0] if limit else None,
            tie_embeddings=self.tie_embeddings,
            attention_bias=attention_bias,
        )
        self.init_weights(model)
        return model

    def sequence_limit(self) -> Limit:
        scheme, shape = self.stacks()[0]
        return scheme.length_limit(shape)


@MODELS.register("nanogpt")
class NanoGPTConfig(GPTConfig):
    """Karpathy's nanoGPT, at the size of its character-level example."""

    width: Width = 384
    heads: Width = 6
    layers: Layers = 6
    dropout: DropoutRate = 0.2
    positions: Positions = "learned"
    activation: Activation = "gelu"
    bias: bool = False
    embedding_dropout: DropoutRate | None = None
    activation_dropout: DropoutRate | None = 0.0
    tie_embeddings: bool = True
    init: Init = "gpt2"


@MODELS.register("microgpt")
class MicroGPTConfig(GPTConfig):
    """Karpathy's microGPT: one narrow block, with no biases or gains."""

    width: Width = 16
    heads: Width = 4
    layers: Layers = 1
    dropout: DropoutRate = 0.0
    positions: Positions = "learned"
    max_positions: Length = 13
    bias: bool = False
    norm_type: NormType = "rms"
    embedding_norm: bool = True
    final_norm: bool = False
    init: Init = "normal"
    init_std: Scale = 0.08
