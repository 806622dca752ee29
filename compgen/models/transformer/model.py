"""The Transformer encoder-decoder: `nn.Transformer`'s function, with no work on padding."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from compgen.nn.attention import KeysValues, additive_mask
from compgen.nn.looped import LoopedModel
from compgen.nn.positions import PositionEncoding
from compgen.nn.transformer import Memory, TransformerBlock, TransformerOptions, TransformerStack
from compgen.vocabulary import PAD


class TransformerState(NamedTuple):
    memories: list[Memory]  # per decoder layer
    kv_cache: list[KeysValues] | None  # per pass through a decoder layer
    read: Tensor  # [B, L]: the target tokens so far


class TransformerModel(LoopedModel):
    """Each `*_positions` argument makes that stack's position encoding."""

    def __init__(
        self,
        options: TransformerOptions,
        vocabulary_size: int,
        encoder_layers: int,
        decoder_layers: int,
        encoder_positions: Callable[[], PositionEncoding],
        decoder_positions: Callable[[], PositionEncoding],
        tie_embeddings: bool = False,
    ) -> None:
        super().__init__(options)
        self.encoder = TransformerStack(options, vocabulary_size, encoder_layers, encoder_positions, causal=False)
        self.decoder = TransformerStack(
            options, vocabulary_size, decoder_layers, decoder_positions, causal=True, cross_attention=True
        )
        self.output = nn.Linear(options.width, vocabulary_size, bias=options.bias)
        if tie_embeddings:
            self.output.weight = self.decoder.embedding.weight

    def encode(self, source: Tensor) -> TransformerState:
        attention_mask = source != PAD
        position_ids = _position_ids(self.encoder, source)
        hidden_states, packing, _ = self.encoder(source, position_ids, attention_mask, self.fixed_shapes)
        mask = additive_mask(attention_mask[:, None, None])
        readers = [layer.cross_attention for layer in self.decoder.layers if isinstance(layer, TransformerBlock)]
        memories = [(reader.keys_values(hidden_states, packing), mask) for reader in readers]
        return TransformerState(memories, None, source[:, :0])

    def decode(self, state: TransformerState, tokens: Tensor) -> tuple[Tensor, TransformerState]:
        read = torch.cat([state.read, tokens], dim=1)
        hidden_states, packing, kv_cache = self.decoder(
            tokens, _position_ids(self.decoder, read), None, self.fixed_shapes, state.kv_cache, state.memories
        )
        return packing.unpack(self.output(hidden_states)), TransformerState(state.memories, kv_cache, read)


def _position_ids(stack: TransformerStack, tokens: Tensor) -> Tensor:
    own = stack.positions.position_ids(tokens)
    return torch.arange(tokens.shape[1], device=tokens.device) if own is None else own
