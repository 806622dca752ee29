"""Position encodings: what a Transformer is told of each token's place."""

import math

import torch
from torch import Tensor, nn

from compgen.data.vocabulary import Vocabulary


def places_in_reading_order(is_digit: Tensor) -> Tensor:
    """[B, S] -> [B, S]: 1 for the first of a run of digits, and 0 for any other token."""
    so_far = is_digit.cumsum(dim=1)
    return so_far - so_far.masked_fill(is_digit, 0).cummax(dim=1).values


# Position encodings. Each acts on the embeddings, on queries and keys, or on attention scores.
#
# Position ids are [T] when every row has the same ones, and [B, T] otherwise.


_T5_BUCKETS = 32
_T5_FARTHEST = 128
_FIRE_HIDDEN = 32
_FIRE_STRETCH = 0.1
_FIRE_THRESHOLD = 512.0


class PositionEncoding(nn.Module):
    """Tells a Transformer where its tokens stand. As it is, it gives no signal; override any of its four methods.

    Position ids are [T] when every row has the same ones, and [B, T] otherwise.
    """

    num_positions: int | None = None  # if set, a GPT's row that reaches this position id ends unfinished

    def position_ids(self, tokens: Tensor) -> Tensor | None:
        """Number the tokens [B, T], among which id 0 is padding. Return [B, T], or None to count them from 0."""
        return None

    def embed(self, embedded: Tensor, position_ids: Tensor, is_token: Tensor) -> Tensor:
        """Add positions to the token embeddings [B, T, D]. `is_token` [B, T] is False for padding."""
        return embedded

    def rotate(self, heads: Tensor, position_ids: Tensor) -> Tensor:
        """Change the queries or keys [B, H, T, D / H] of self-attention, keeping their shape."""
        return heads

    def attention_bias(self, query_position_ids: Tensor, key_position_ids: Tensor) -> Tensor | None:
        """From ids [..., T] and [..., S], return what to add to the self-attention scores: [..., H, T, S]."""
        return None

    def forward(self, query_position_ids: Tensor, key_position_ids: Tensor) -> Tensor | None:
        return self.attention_bias(query_position_ids, key_position_ids)

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Called once after the model is built, for an encoding that must know which token is which."""


class Sinusoidal(PositionEncoding):
    def embed(self, embedded: Tensor, position_ids: Tensor, is_token: Tensor) -> Tensor:
        return embedded + sinusoids(position_ids, embedded.shape[-1])


class Randomized(Sinusoidal):
    """Sinusoids at a sorted random choice of places (Ruoss et al. 2023), drawn afresh for each training batch.

    Evaluation uses one draw, kept with the weights, so that an answer does not depend on its batch.
    """

    shuffled: Tensor

    def __init__(self, max_positions: int, position_range: int, causal: bool) -> None:
        super().__init__()
        self.most = max_positions
        self.causal = causal
        self.register_buffer("shuffled", torch.randperm(position_range))

    def embed(self, embedded: Tensor, position_ids: Tensor, is_token: Tensor) -> Tensor:
        return super().embed(embedded, self.scatter(position_ids, is_token), is_token)

    def scatter(self, position_ids: Tensor, is_token: Tensor) -> Tensor:
        drawn = torch.randperm(len(self.shuffled), device=position_ids.device) if self.training else self.shuffled
        if not self.causal:
            return torch.where(is_token, drawn[: is_token.shape[1]], len(drawn)).sort().values
        # The length is not known while writing, so one draw covers all that could be written.
        # Training draws fewer at times, or short rows would never reach the far positions.
        drawn = drawn[: self.most]
        if self.training:
            is_drawn = torch.arange(self.most, device=drawn.device) <= self._last_drawn(position_ids.max())
            drawn = torch.where(is_drawn, drawn, len(self.shuffled))
        return drawn.sort().values[position_ids]

    def _last_drawn(self, highest_id: Tensor) -> Tensor:
        """A random index from `highest_id` up. A GPU draws it without making the host wait for `highest_id`."""
        if highest_id.is_cpu:
            return torch.randint(int(highest_id), self.most, ())
        return highest_id + torch.randint(1 << 31, (), device=highest_id.device) % (self.most - highest_id)


class Learned(PositionEncoding):
    def __init__(self, max_positions: int, width: int) -> None:
        super().__init__()
        # As large as the sinusoids that it stands in for.
        self.weight = nn.Parameter(torch.randn(max_positions, width) * math.sqrt(0.5))

    def embed(self, embedded: Tensor, position_ids: Tensor, is_token: Tensor) -> Tensor:
        return embedded + self.weight[position_ids]


class Rotary(PositionEncoding):
    def rotate(self, heads: Tensor, position_ids: Tensor) -> Tensor:
        angles = _angles(position_ids, heads.shape[-1]).unsqueeze(-3)
        # Turning each pair of channels is one complex product, which is several times as fast as four real ones.
        pairs = torch.view_as_complex(heads.to(angles.dtype).unflatten(-1, (-1, 2)))
        turns = torch.complex(angles.cos(), angles.sin())
        return torch.view_as_real(pairs * turns).flatten(-2)


class ALiBi(PositionEncoding):
    """A penalty in proportion to distance, with a slope for each head (Press et al. 2022)."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def attention_bias(self, query_position_ids: Tensor, key_position_ids: Tensor) -> Tensor:
        slopes = 2.0 ** (-8 / self.heads * torch.arange(1, self.heads + 1, device=key_position_ids.device))
        return -slopes[:, None, None] * distances(query_position_ids, key_position_ids).abs().unsqueeze(-3)


class T5(PositionEncoding):
    """A learned bias per head and bucket of distance; exact nearby, logarithmic farther off (Raffel et al. 2020)."""

    def __init__(self, heads: int, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.weight = nn.Parameter(torch.randn(_T5_BUCKETS, heads))

    def attention_bias(self, query_position_ids: Tensor, key_position_ids: Tensor) -> Tensor:
        return self.weight[self.buckets(distances(query_position_ids, key_position_ids))].movedim(-1, -3)

    def buckets(self, distance: Tensor) -> Tensor:
        per_side = _T5_BUCKETS if self.causal else _T5_BUCKETS // 2
        exact = per_side // 2
        size = distance.abs()
        # The nudge keeps a distance that lies exactly on a boundary from being rounded below it.
        far = exact + (size.clamp(min=exact) / exact).log() / math.log(_T5_FARTHEST / exact) * exact + 1e-4
        bucket = torch.where(size < exact, size, far.long().clamp(max=per_side - 1))
        return bucket if self.causal else bucket + per_side * (distance < 0)


class FIRE(PositionEncoding):
    """A small network of the log distance, relative to the query's place (Li et al. 2024).

    It was defined for decoders. In an encoder the distance keeps its sign, so that left and right differ.
    """

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(1, _FIRE_HIDDEN), nn.ReLU(), nn.Linear(_FIRE_HIDDEN, heads))
        self.stretch = nn.Parameter(torch.tensor(_FIRE_STRETCH))
        self.threshold_scale = nn.Parameter(torch.tensor(1.0))

    def attention_bias(self, query_position_ids: Tensor, key_position_ids: Tensor) -> Tensor:
        distance = distances(query_position_ids, key_position_ids)
        reach = torch.maximum(query_position_ids[..., None], (self.threshold_scale * _FIRE_THRESHOLD).abs())
        relative = (self.stretch * distance).abs().log1p() / ((self.stretch * reach).abs().log1p() + 1e-6)
        return self.network((relative * distance.sign())[..., None]).movedim(-1, -3)


def distances(query_position_ids: Tensor, key_position_ids: Tensor) -> Tensor:
    """-> [..., T, S], positive where the key comes first."""
    return query_position_ids[..., :, None] - key_position_ids[..., None, :]


def sinusoids(position_ids: Tensor, width: int) -> Tensor:
    """position_ids [...] -> [..., width]."""
    angles = _angles(position_ids, width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)[..., :width]


def _angles(position_ids: Tensor, width: int) -> Tensor:
    """position_ids [...] -> [..., width / 2], for wavelengths up to 10,000."""
    return position_ids[..., None] * torch.exp(
        torch.arange(0, width, 2, device=position_ids.device) * (-math.log(10_000) / width)
    )
