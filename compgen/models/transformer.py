"""The Transformer encoder-decoder: `nn.Transformer`'s function, with no work on padding."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from compgen.models.architectures import Transformer
from compgen.models.attention import KeysValues, additive_mask
from compgen.models.base import CachingModel
from compgen.models.layers import Layer, Memory, Stack
from compgen.vocabulary import PAD


class TransformerState(NamedTuple):
    memories: list[Memory]  # per decoder layer
    pasts: list[KeysValues] | None  # per pass through a decoder layer
    length: int  # target tokens so far


class TransformerModel(CachingModel):
    def __init__(self, settings: Transformer, vocabulary_size: int) -> None:
        super().__init__()
        depth = settings.decoder_layers or settings.layers
        self.encoder = Stack(settings, vocabulary_size, settings.positions, settings.layers, causal=False)
        self.decoder = Stack(
            settings, vocabulary_size, settings.target_positions, depth, causal=True, reads_memory=True
        )
        self.output = nn.Linear(settings.width, vocabulary_size)

    def encode(self, source: Tensor) -> TransformerState:
        places, is_token = torch.arange(source.shape[1], device=source.device), source != PAD
        stream, packing, _ = self.encoder(source, places, is_token, self.fixed_shapes)
        mask = additive_mask(is_token[:, None, None])
        readers = [layer.cross_attention for layer in self.decoder.layers if isinstance(layer, Layer)]
        return TransformerState([(reader.keys_values(stream, packing), mask) for reader in readers], None, 0)

    def decode(self, state: TransformerState, tokens: Tensor) -> tuple[Tensor, TransformerState]:
        places = torch.arange(state.length + tokens.shape[1], device=tokens.device)
        stream, packing, pasts = self.decoder(tokens, places, None, self.fixed_shapes, state.pasts, state.memories)
        return packing.unpack(self.output(stream)), TransformerState(state.memories, pasts, len(places))
