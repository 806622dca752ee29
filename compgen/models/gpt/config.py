"""The settings of the decoder-only Transformer. `nanogpt` and `microgpt` differ from `gpt` only in their defaults."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from compgen.models.architecture import MODELS, DropoutRate, Layers, Limit
from compgen.models.attention_config import Activation, AttentionConfig, Init, NormType, Positions, Scale
from compgen.models.position_config import POSITIONS, AttentionShape, PositionScheme
from generator.common.settings import Length, Width

if TYPE_CHECKING:
    from torch import nn

    from compgen.models.gpt.model import GPTModel
    from compgen.nn.base import SequenceModel


@MODELS.register("gpt")
class GPTConfig(AttentionConfig):
    """One causal stack reads the prompt and writes the target."""

    is_causal: ClassVar[bool] = True

    max_positions: Length = 256

    def stacks(self) -> list[tuple[PositionScheme, AttentionShape]]:
        return [(POSITIONS.parse(self.positions), self.shape(causal=True))]

    def build(self, vocabulary_size: int) -> "SequenceModel":
        return self.build_gpt(vocabulary_size)

    def build_gpt(self, vocabulary_size: int, attention_bias: "nn.Module | None" = None) -> "GPTModel":
        """As `build`, for an architecture that has a GPT inside it. See `GPTModel` for `attention_bias`."""
        from compgen.models.gpt.model import GPTModel

        scheme, shape = self.stacks()[0]
        limit = self.sequence_limit()
        model = GPTModel(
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
