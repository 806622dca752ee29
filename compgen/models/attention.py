"""Multi-head attention on packed tokens, for self- and cross-attention alike."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.models.dropout import Dropout
from compgen.models.linear import Linear
from compgen.models.packing import Packing
from compgen.models.positions import Positions

_SHORT_ROW, _VECTOR = 64, 16

KeysValues = tuple[Tensor, Tensor]  # each [B, H, S, D / H]


@dataclass(frozen=True)
class Span:
    """The tokens passing through a stack, and how they attend to one another."""

    packing: Packing
    places: Tensor  # [T] or [B, T]
    positions: Positions
    mask: Tensor  # added to the scores; broadcasts to [B, H, T, S]


def additive_mask(allowed: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.where(allowed, 0.0 if bias is None else bias, -math.inf)


class Mixing(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        """queries [B, H, T, D / H], keys and values [B, H, S, D / H] -> as the queries."""
        # The fused CPU kernel has no dropout, and on short rows it is slower than the plain products.
        if queries.device.type == "cpu" and (self.dropout.active or keys.shape[2] <= _SHORT_ROW):
            return self.dropout(attention_weights(queries, keys, mask)) @ values
        rate = self.dropout.rate if self.dropout.active else 0.0
        return functional.scaled_dot_product_attention(queries, keys, values, mask.to(queries.dtype), rate)


def attention_weights(queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """-> [B, H, T, S]."""
    scores = torch.add(mask, queries @ keys.mT, alpha=queries.shape[-1] ** -0.5)
    if (width := scores.shape[-1]) >= _VECTOR or not scores.is_cpu:
        return scores.softmax(dim=-1)
    # On rows shorter than a vector, the CPU's softmax is several times slower than on padded ones.
    return functional.pad(scores, (0, _VECTOR - width), value=-math.inf).softmax(dim=-1)[..., :width]


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float, bias: bool = True) -> None:
        super().__init__()
        self.heads, self.mixing = heads, Mixing(dropout)
        self.query = Linear(width, width, bias)
        self.key_value = Linear(width, 2 * width, bias)
        self.output = Linear(width, width, bias)
        # Stock PyTorch draws the three projections as one Xavier matrix of [3D, D].
        bound = math.sqrt(6 / (4 * width))
        nn.init.uniform_(self.query.weight, -bound, bound)
        nn.init.uniform_(self.key_value.weight, -bound, bound)
        nn.init.xavier_uniform_(self.output.weight)
        for projection in (self.query, self.key_value, self.output) if bias else ():
            nn.init.zeros_(projection.bias)

    def keys_values(self, tokens: Tensor, packing: Packing) -> KeysValues:
        """tokens [N, D] -> what queries can attend to."""
        keys, values = packing.unpack(self.key_value(tokens)).chunk(2, dim=-1)
        return self._split_heads(keys), self._split_heads(values)

    def attend_to_self(self, tokens: Tensor, span: Span, past: KeysValues | None) -> tuple[Tensor, KeysValues]:
        """tokens [N, D] -> [N, D], and `past` extended by these tokens."""
        keys, values = self.keys_values(tokens, span.packing)
        keys = span.positions.rotate(keys, span.places)
        if past is not None:
            keys, values = torch.cat([past[0], keys], dim=2), torch.cat([past[1], values], dim=2)
        queries = span.positions.rotate(self._queries(tokens, span.packing), span.places)
        return self._mix(queries, (keys, values), span.mask, span.packing), (keys, values)

    def attend_to(self, tokens: Tensor, packing: Packing, memory: KeysValues, mask: Tensor) -> Tensor:
        """tokens [N, D], mask [B, 1, 1, S] -> [N, D]."""
        return self._mix(self._queries(tokens, packing), memory, mask, packing)

    def _queries(self, tokens: Tensor, packing: Packing) -> Tensor:
        return self._split_heads(packing.unpack(self.query(tokens)))

    def _mix(self, queries: Tensor, memory: KeysValues, mask: Tensor, packing: Packing) -> Tensor:
        heads = self.mixing(queries, *memory, mask)
        return self.output(packing.pack(heads.transpose(1, 2).flatten(2)))

    def _split_heads(self, padded: Tensor) -> Tensor:
        return padded.unflatten(-1, (self.heads, -1)).transpose(1, 2).contiguous()
