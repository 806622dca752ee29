"""The Transformer's layers and their stack, which encoders and decoders share."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.models.architectures import AttentionModel, PositionName
from compgen.models.attention import Attention, KeysValues, Span, additive_mask
from compgen.models.dropout import Dropout
from compgen.models.linear import Linear
from compgen.models.packing import Packing
from compgen.models.positions import SCHEMES, distances
from compgen.vocabulary import PAD

Memory = tuple[KeysValues, Tensor]  # one layer's view of the source, and its mask


def _norm(settings: AttentionModel) -> nn.Module:
    if settings.has_gains:
        return nn.LayerNorm(settings.width, bias=settings.has_biases)
    return nn.RMSNorm(settings.width, eps=1e-5, elementwise_affine=False)


class Residual(nn.Module):
    """The norm and dropout around one sublayer."""

    def __init__(self, settings: AttentionModel) -> None:
        super().__init__()
        self.norm_first = settings.norm == "pre"
        self.norm = _norm(settings)
        self.dropout = Dropout(settings.dropout)

    def enter(self, stream: Tensor) -> Tensor:
        return self.norm(stream) if self.norm_first else stream

    def leave(self, stream: Tensor, update: Tensor) -> Tensor:
        stream = stream + self.dropout(update)
        return stream if self.norm_first else self.norm(stream)


class Layer(nn.Module):
    def __init__(self, settings: AttentionModel, reads_memory: bool) -> None:
        super().__init__()
        width, inner = settings.width, settings.feedforward or 4 * settings.width
        bias, self.uses_gelu = settings.has_biases, settings.follows_gpt2
        self.self_attention = Attention(width, settings.heads, settings.dropout, bias)
        self.around_self = Residual(settings)
        if reads_memory:
            self.cross_attention = Attention(width, settings.heads, settings.dropout)
            self.around_cross = Residual(settings)
        self.expand, self.contract = Linear(width, inner, bias), Linear(inner, width, bias)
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
        inner = self.expand(self.around_feedforward.enter(stream))
        return self.around_feedforward.leave(stream, self.contract(self._activate(inner))), present

    def _activate(self, inner: Tensor) -> Tensor:
        if self.uses_gelu:
            return functional.gelu(inner, approximate="tanh")
        # In a stack of runs it is a view, and changing one in place makes the backward pass copy it.
        return self.dropout(functional.relu(inner, inplace=inner._base is None))


class Stack(nn.Module):
    def __init__(
        self,
        settings: AttentionModel,
        vocabulary_size: int,
        positions: PositionName,
        depth: int,
        causal: bool,
        reads_memory: bool = False,
    ) -> None:
        super().__init__()
        self.scale, self.causal, self.window = settings.scale, causal, settings.window
        self.loops, self.input_injection = settings.loops, settings.input_injection
        self.embedding = nn.Embedding(vocabulary_size, settings.width)
        self.embedding_norm: nn.Module = nn.Identity()
        self.dropout = Dropout(settings.dropout * settings.follows_gpt2)
        self.layers = nn.ModuleList(Layer(settings, reads_memory) for _ in range(depth))
        self.norm = _norm(settings)
        # Its own draws, so that one seed gives every scheme the same shared weights.
        seed = int(torch.randint(1 << 31, (), device="cpu"))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.positions = SCHEMES[positions](settings, causal)

    def forward(
        self,
        tokens: Tensor,
        key_places: Tensor,
        key_is_token: Tensor | None,
        keep_padding: bool,
        pasts: Sequence[KeysValues] | None = None,
        memories: Sequence[Memory] | None = None,
        biases: Sequence[Tensor] | None = None,
    ) -> tuple[Tensor, Packing, list[KeysValues]]:
        """tokens [B, T] -> the packed stream [N, D], its packing, and `pasts` extended by these tokens.

        The keys are the L tokens of `pasts` and then these. key_places is [L + T] or [B, L + T].
        key_is_token [B, L + T] may be None where the causal mask already hides the padding.
        biases are each layer's own addition to its scores, [B, H, T, L + T].
        """
        places, is_token = key_places[..., -tokens.shape[1] :], tokens != PAD
        mask = additive_mask(self._allowed(places, key_places, key_is_token), self.positions(places, key_places))
        span = Span(Packing(is_token, keep_padding), places, self.positions, mask)
        placed = self.positions.embed(self.embedding(tokens) * self.scale, places, is_token)
        stream = embedded = self.dropout(self.embedding_norm(span.packing.pack(placed)))
        presents: list[KeysValues] = []
        for loop in range(self.loops):
            if loop and self.input_injection:
                stream = stream + embedded
            for index, layer in enumerate(self.layers):
                own = replace(span, mask=mask + biases[index]) if biases else span
                stream, present = layer(stream, own, pasts and pasts[len(presents)], memories and memories[index])
                presents.append(present)
        return self.norm(stream), span.packing, presents

    def _allowed(self, places: Tensor, key_places: Tensor, key_is_token: Tensor | None) -> Tensor:
        """Broadcasts to [B, H, T, L + T]."""
        if not (self.causal or self.window) and key_is_token is not None:
            return key_is_token[:, None, None]
        slots = torch.arange(key_places.shape[-1], device=places.device)
        order = distances(slots[-places.shape[-1] :], slots)
        allowed = order >= 0 if self.causal else torch.ones_like(order, dtype=torch.bool)
        if key_is_token is not None:
            allowed = allowed & key_is_token[:, None, None]
        if self.window:
            allowed = allowed & (distances(places, key_places).abs() <= self.window).unsqueeze(-3)
        return allowed | (order == 0)  # padding too must have something to attend to
