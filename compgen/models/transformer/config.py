"""The settings of the Transformer encoder-decoder."""

from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from compgen.models.architecture import MODELS, Layers, Limit
from compgen.models.attention_config import AttentionConfig, Positions
from compgen.models.position_config import POSITIONS, AttentionShape, PositionScheme

if TYPE_CHECKING:
    from compgen.nn.base import SequenceModel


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
        from compgen.models.transformer.model import TransformerModel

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
