"""The Transformer encoder-decoder: `nn.Transformer`'s function, with no work on padding."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from compgen.models.architectures import PositionName, Transformer
from compgen.models.attention import Attention, KeysValues, Span, additive_mask
from compgen.models.base import CachingModel
from compgen.models.dropout import Dropout
from compgen.models.packing import Packing
from compgen.models.positions import SCHEMES
from compgen.vocabulary import PAD

Memory = tuple[KeysValues, Tensor]  # one layer's view of the source, and its mask


class TransformerState(NamedTuple):
    memories: list[Memory]  # per decoder layer
    pasts: list[KeysValues | None]  # per decoder layer
    length: int  # target tokens so far


class Residual(nn.Module):
    """The norm and dropout around one sublayer."""

    def __init__(self, settings: Transformer) -> None:
        super().__init__()
        self.norm_first = settings.norm == "pre"
        self.norm = nn.LayerNorm(settings.width)
        self.dropout = Dropout(settings.dropout)

    def enter(self, stream: Tensor) -> Tensor:
        return self.norm(stream) if self.norm_first else stream

    def leave(self, stream: Tensor, update: Tensor) -> Tensor:
        stream = stream + self.dropout(update)
        return stream if self.norm_first else self.norm(stream)


class Layer(nn.Module):
    def __init__(self, settings: Transformer, reads_memory: bool) -> None:
        super().__init__()
        width, inner = settings.width, settings.feedforward or 4 * settings.width
        self.self_attention = Attention(width, settings.heads, settings.dropout)
        self.around_self = Residual(settings)
        if reads_memory:
            self.cross_attention = Attention(width, settings.heads, settings.dropout)
            self.around_cross = Residual(settings)
        self.expand, self.contract = nn.Linear(width, inner), nn.Linear(inner, width)
        self.dropout = Dropout(settings.dropout)
        self.around_feedforward = Residual(settings)
        nn.init.xavier_uniform_(self.expand.weight)
        nn.init.xavier_uniform_(self.contract.weight)

    def forward(
        self, stream: Tensor, span: Span, past: KeysValues | None = None, memory: Memory | None = None
    ) -> tuple[Tensor, KeysValues]:
        """stream [N, D] -> [N, D], and `past` extended by these tokens."""
        update, present = self.self_attention.attend_to_self(self.around_self.enter(stream), span, past)
        stream = self.around_self.leave(stream, update)
        if memory is not None:
            update = self.cross_attention.attend_to(self.around_cross.enter(stream), span.packing, *memory)
            stream = self.around_cross.leave(stream, update)
        update = self.contract(self.dropout(self.expand(self.around_feedforward.enter(stream)).relu()))
        return self.around_feedforward.leave(stream, update), present


class Stack(nn.Module):
    def __init__(self, settings: Transformer, vocabulary_size: int, positions: PositionName, decodes: bool) -> None:
        super().__init__()
        depth = (decodes and settings.decoder_layers) or settings.layers
        self.scale, self.causal = settings.scale, decodes
        self.embedding = nn.Embedding(vocabulary_size, settings.width)
        self.layers = nn.ModuleList(Layer(settings, reads_memory=decodes) for _ in range(depth))
        self.norm = nn.LayerNorm(settings.width)
        # Its own draws, so that one seed gives every scheme the same shared weights.
        seed = int(torch.randint(1 << 31, (), device="cpu"))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.positions = SCHEMES[positions](settings)

    def embed(self, tokens: Tensor, start: int, keep_padding: bool) -> tuple[Tensor, Span]:
        """tokens [B, T], the first at place `start` -> the packed stream [N, D] and its span."""
        key_places = torch.arange(start + tokens.shape[1], device=tokens.device)
        places, is_token = key_places[start:], tokens != PAD
        # Padding comes last, so a causal mask already hides it from every real token.
        allowed = key_places <= places[:, None] if self.causal else is_token[:, None, None]
        mask = additive_mask(allowed, self.positions.bias(places, key_places))
        span = Span(Packing(is_token, keep_padding), places, self.positions, mask)
        return span.packing.pack(self.positions.embed(self.embedding(tokens) * self.scale, places)), span


class TransformerModel(CachingModel):
    def __init__(self, settings: Transformer, vocabulary_size: int) -> None:
        super().__init__()
        self.encoder = Stack(settings, vocabulary_size, settings.positions, decodes=False)
        self.decoder = Stack(settings, vocabulary_size, settings.target_positions, decodes=True)
        self.output = nn.Linear(settings.width, vocabulary_size)

    def encode(self, source: Tensor) -> TransformerState:
        stream, span = self.encoder.embed(source, 0, self.fixed_shapes)
        for layer in self.encoder.layers:
            stream, _ = layer(stream, span)
        stream = self.encoder.norm(stream)
        mask = additive_mask((source != PAD)[:, None, None])
        memories = [(layer.cross_attention.keys_values(stream, span.packing), mask) for layer in self._decoder_layers()]
        return TransformerState(memories, [None] * len(memories), 0)

    def decode(self, state: TransformerState, tokens: Tensor) -> tuple[Tensor, TransformerState]:
        stream, span = self.decoder.embed(tokens, state.length, self.fixed_shapes)
        presents = []
        for layer, past, memory in zip(self.decoder.layers, state.pasts, state.memories, strict=True):
            stream, present = layer(stream, span, past, memory)
            presents.append(present)
        logits = span.packing.unpack(self.output(self.decoder.norm(stream)))
        return logits, TransformerState(state.memories, presents, state.length + tokens.shape[1])

    def _decoder_layers(self) -> list[Layer]:
        return [layer for layer in self.decoder.layers if isinstance(layer, Layer)]
