"""Multi-head attention on packed tokens, for self- and cross-attention alike."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.nn.dropout import Dropout
from compgen.nn.linear import Linear
from compgen.nn.packing import Packing
from compgen.nn.positions import PositionEncoding

_SHORT_ROW = 64
_VECTOR = 16

KeysValues = tuple[Tensor, Tensor]  # each [B, H, S, D / H]


@dataclass(frozen=True)
class AttentionContext:
    """The tokens passing through a stack, and how they attend to one another."""

    packing: Packing
    position_ids: Tensor  # [T] or [B, T]
    positions: PositionEncoding
    mask: Tensor  # added to the scores; broadcasts to [B, H, T, S]


def additive_mask(allowed: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.where(allowed, 0.0 if bias is None else bias, -math.inf)


class ScaledDotProductAttention(nn.Module):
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
        self.heads = heads
        self.mixing = ScaledDotProductAttention(dropout)
        self.query = Linear(width, width, bias)
        self.key_value = Linear(width, 2 * width, bias)
        self.output = Linear(width, width, bias)
        # Stock PyTorch draws the three projections as one Xavier matrix of [3D, D].
        bound = math.sqrt(6 / (4 * width))
        nn.init.uniform_(self.query.weight, -bound, bound)
        nn.init.uniform_(self.key_value.weight, -bound, bound)
        nn.init.xavier_uniform_(self.output.weight)
        if bias:
            for projection in (self.query, self.key_value, self.output):
                nn.init.zeros_(projection.bias)

    def keys_values(self, tokens: Tensor, packing: Packing) -> KeysValues:
        """tokens [N, D] -> what queries can attend to."""
        keys, values = packing.unpack(self.key_value(tokens)).chunk(2, dim=-1)
        return self._split_heads(keys), self._split_heads(values)

    def attend_to_self(
        self, tokens: Tensor, context: AttentionContext, kv_cache: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        """tokens [N, D] -> [N, D], and `kv_cache` extended by these tokens."""
        keys, values = self.keys_values(tokens, context.packing)
        keys = context.positions.rotate(keys, context.position_ids)
        if kv_cache is not None:
            keys = torch.cat([kv_cache[0], keys], dim=2)
            values = torch.cat([kv_cache[1], values], dim=2)
        queries = context.positions.rotate(self._queries(tokens, context.packing), context.position_ids)
        return self._mix(queries, (keys, values), context.mask, context.packing), (keys, values)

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
