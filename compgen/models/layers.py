"""The layers that the models share: attention and dropout, on the real tokens of a batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.models.positions import PositionEncoding

# Dropout whose masks are cheap to draw on a CPU, where PyTorch's cost an eighth of a training step.


_LEVELS = 1 << 16


class Dropout(nn.Module):
    """As `nn.Dropout`. On a CPU the rate is rounded to a multiple of 1 / 65,536."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def forward(self, values: Tensor) -> Tensor:
        if not self.active:
            return values
        if values.device.type != "cpu":
            return functional.dropout(values, self.rate)
        # Seeded from torch's generator, which is then the only random state a checkpoint needs.
        return values * draw_mask([np.random.SFC64(int(torch.randint(1 << 62, ())))], self.rate, values)


def draw_mask(rngs: Sequence[np.random.BitGenerator], rate: float, like: Tensor) -> Tensor:
    """Zeros and 1 / (1 - rate). Each stream fills an equal share, in order."""
    share = like.numel() // len(rngs)
    dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    kept = np.empty((len(rngs), share), dtype=bool)
    for rng, row in zip(rngs, kept, strict=True):
        np.greater_equal(rng.random_raw(share // 4 + 1).view(np.uint16)[:share], dropped, out=row)
    mask = np.multiply(kept, _LEVELS / (_LEVELS - dropped), dtype=np.float32)
    return torch.from_numpy(mask).view(like.shape).to(like)


# Run position-wise layers on a batch's real tokens only.


# Packed sizes are rounded up to whole vectors. Changing this changes the dropout masks that a seed gives.
_SIZE_STEP = 16


class Packing:
    """Moves between padded [B, T, ...] and packed [N, ...], N being the real tokens and a little padding."""

    def __init__(self, is_token: Tensor, keep_padding: bool = False) -> None:
        self.is_token = is_token
        self.rows, self.width = is_token.shape
        # Counting the real tokens would make the host wait for a GPU, on which padding costs little.
        places = None if keep_padding or not is_token.is_cpu else _kept_places(is_token.flatten())
        self._places = None if places is None or len(places) == is_token.numel() else places

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self._places is None else flat.index_select(0, self._places)

    def unpack(self, packed: Tensor) -> Tensor:
        """Padding that was left out comes back as zeros."""
        if self._places is not None:
            blank = packed.new_zeros(self.rows * self.width, *packed.shape[1:])
            packed = blank.index_copy_(0, self._places, packed)
        return packed.unflatten(0, (self.rows, self.width))


def _kept_places(is_token: Tensor) -> Tensor:
    is_padding = ~is_token
    is_filler = is_padding & (is_padding.cumsum(dim=0) <= -is_token.sum() % _SIZE_STEP)
    return (is_token | is_filler).nonzero().squeeze(1)


# Multi-head attention on packed tokens, for self- and cross-attention alike.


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
        self.query = nn.Linear(width, width, bias)
        self.key_value = nn.Linear(width, 2 * width, bias)
        self.output = nn.Linear(width, width, bias)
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
        # Parted after the heads are, their gradients are joined again in one copy.
        keys, values = packing.unpack(self.key_value(tokens)).unflatten(-1, (2, self.heads, -1)).unbind(2)
        return keys.transpose(1, 2).contiguous(), values.transpose(1, 2).contiguous()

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
        return packing.unpack(self.query(tokens)).unflatten(-1, (self.heads, -1)).transpose(1, 2).contiguous()

    def _mix(self, queries: Tensor, memory: KeysValues, mask: Tensor, packing: Packing) -> Tensor:
        heads = self.mixing(queries, *memory, mask)
        return self.output(packing.pack(heads.transpose(1, 2).flatten(2)))
