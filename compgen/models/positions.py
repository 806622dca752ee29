"""Position schemes. Each acts on the embeddings, on queries and keys, or on attention scores.

Places are [T] when every row has the same ones, and [B, T] otherwise.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.models.architectures import AttentionModel, PositionName
from compgen.models.digit_places import ROLES

_T5_BUCKETS, _T5_FARTHEST = 32, 128
_FIRE_HIDDEN, _FIRE_STRETCH, _FIRE_THRESHOLD = 32, 0.1, 512.0


class Positions(nn.Module):
    """No position signal, and the base of the schemes that give one."""

    def __init__(self, settings: AttentionModel, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.causal = settings.heads, causal

    def embed(self, embedded: Tensor, places: Tensor, is_token: Tensor) -> Tensor:
        """embedded [B, T, D], is_token [B, T] -> [B, T, D]."""
        return embedded

    def rotate(self, heads: Tensor, places: Tensor) -> Tensor:
        """Queries or keys [B, H, T, D / H] -> the same shape."""
        return heads

    def forward(self, query_places: Tensor, key_places: Tensor) -> Tensor | None:
        """places [..., T] and [..., S] -> [..., H, T, S], to add to the scores."""
        return None


class Sinusoidal(Positions):
    def embed(self, embedded: Tensor, places: Tensor, is_token: Tensor) -> Tensor:
        return embedded + sinusoids(places, embedded.shape[-1])


class Randomized(Sinusoidal):
    """Sinusoids at a sorted random choice of places (Ruoss et al. 2023), drawn afresh for each training batch.

    Evaluation uses one draw, kept with the weights, so that an answer does not depend on its batch.
    """

    shuffled: Tensor

    def __init__(self, settings: AttentionModel, causal: bool = False) -> None:
        super().__init__(settings, causal)
        self.most = settings.max_positions
        self.register_buffer("shuffled", torch.randperm(settings.position_range))

    def embed(self, embedded: Tensor, places: Tensor, is_token: Tensor) -> Tensor:
        return super().embed(embedded, self.scatter(places, is_token), is_token)

    def scatter(self, places: Tensor, is_token: Tensor) -> Tensor:
        drawn = torch.randperm(len(self.shuffled)).to(places.device) if self.training else self.shuffled
        if not self.causal:
            return torch.where(is_token, drawn[: is_token.shape[1]], len(drawn)).sort().values
        # The length is not known while writing, so one draw covers all that could be written.
        # Training draws fewer at times, or short rows would never reach the far places.
        count = int(torch.randint(int(places.max()), self.most, ())) + 1 if self.training else self.most
        return drawn[:count].sort().values[places]


class Learned(Positions):
    def __init__(self, settings: AttentionModel, causal: bool = False) -> None:
        super().__init__(settings, causal)
        # As large as the sinusoids that it stands in for.
        self.weight = nn.Parameter(torch.randn(settings.max_positions, settings.width) * math.sqrt(0.5))

    def embed(self, embedded: Tensor, places: Tensor, is_token: Tensor) -> Tensor:
        return embedded + self.weight[places]


class Coupled(Learned):
    """By digit place (Cho et al. 2024). Training shifts each row's places at random, and so reaches the whole table."""

    def embed(self, embedded: Tensor, places: Tensor, is_token: Tensor) -> Tensor:
        if self.training:
            room = len(self.weight) - places.amax(dim=1, keepdim=True)
            places = self.shifted(places, torch.randint(1 << 31, room.shape, device=room.device) % room)
        return embedded + functional.embedding(places, self.weight)

    def shifted(self, places: Tensor, offsets: Tensor) -> Tensor:
        return places + offsets


class Abacus(Coupled):
    """As McLeish et al.'s (2024): tokens that are not digits keep place 0."""

    def shifted(self, places: Tensor, offsets: Tensor) -> Tensor:
        return (places + offsets) * (places > 0)


class PlaceAndRole(Positions):
    """A vector for a digit's place, and one for the number that it is in."""

    def __init__(self, settings: AttentionModel, causal: bool = False) -> None:
        super().__init__(settings, causal)
        self.place, self.role = (nn.Embedding(rows, settings.width) for rows in (settings.max_positions + 1, ROLES))

    def embed(self, embedded: Tensor, places: Tensor, is_token: Tensor) -> Tensor:
        return embedded + self.place(places // ROLES) + self.role(places % ROLES)


class Rotary(Positions):
    def rotate(self, heads: Tensor, places: Tensor) -> Tensor:
        angles = _angles(places, heads.shape[-1]).unsqueeze(-3)
        cos, sin = angles.cos(), angles.sin()
        even, odd = heads[..., 0::2], heads[..., 1::2]
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(-2)


class ALiBi(Positions):
    def forward(self, query_places: Tensor, key_places: Tensor) -> Tensor:
        slopes = 2.0 ** (-8 / self.heads * torch.arange(1, self.heads + 1, device=key_places.device))
        return -slopes[:, None, None] * distances(query_places, key_places).abs().unsqueeze(-3)


class T5(Positions):
    """A learned bias per head and bucket of distance; exact nearby, logarithmic farther off (Raffel et al. 2020)."""

    def __init__(self, settings: AttentionModel, causal: bool = False) -> None:
        super().__init__(settings, causal)
        self.weight = nn.Parameter(torch.randn(_T5_BUCKETS, settings.heads))

    def forward(self, query_places: Tensor, key_places: Tensor) -> Tensor:
        return self.weight[self.buckets(distances(query_places, key_places))].movedim(-1, -3)

    def buckets(self, distance: Tensor) -> Tensor:
        per_side = _T5_BUCKETS if self.causal else _T5_BUCKETS // 2
        exact, size = per_side // 2, distance.abs()
        # The nudge keeps a distance that lies exactly on a boundary from being rounded below it.
        far = exact + (size.clamp(min=exact) / exact).log() / math.log(_T5_FARTHEST / exact) * exact + 1e-4
        bucket = torch.where(size < exact, size, far.long().clamp(max=per_side - 1))
        return bucket if self.causal else bucket + per_side * (distance < 0)


class FIRE(Positions):
    """A small network of the log distance, relative to the query's place (Li et al. 2024).

    It was defined for decoders. In an encoder the distance keeps its sign, so that left and right differ.
    """

    def __init__(self, settings: AttentionModel, causal: bool = False) -> None:
        super().__init__(settings, causal)
        self.network = nn.Sequential(nn.Linear(1, _FIRE_HIDDEN), nn.ReLU(), nn.Linear(_FIRE_HIDDEN, settings.heads))
        self.stretch = nn.Parameter(torch.tensor(_FIRE_STRETCH))
        self.threshold_scale = nn.Parameter(torch.tensor(1.0))

    def forward(self, query_places: Tensor, key_places: Tensor) -> Tensor:
        distance = distances(query_places, key_places)
        reach = torch.maximum(query_places[..., None], (self.threshold_scale * _FIRE_THRESHOLD).abs())
        relative = (self.stretch * distance).abs().log1p() / ((self.stretch * reach).abs().log1p() + 1e-6)
        return self.network((relative * distance.sign())[..., None]).movedim(-1, -3)


SCHEMES: dict[PositionName, type[Positions]] = {
    "sinusoidal": Sinusoidal,
    "randomized": Randomized,
    "learned": Learned,
    "rope": Rotary,
    "alibi": ALiBi,
    "t5": T5,
    "fire": FIRE,
    "coupled": Coupled,
    "abacus": Abacus,
    "significance": PlaceAndRole,
    "symmetric": PlaceAndRole,
    "none": Positions,
}


def distances(query_places: Tensor, key_places: Tensor) -> Tensor:
    """-> [..., T, S], positive where the key comes first."""
    return query_places[..., :, None] - key_places[..., None, :]


def sinusoids(places: Tensor, width: int) -> Tensor:
    """places [...] -> [..., width]."""
    angles = _angles(places, width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)[..., :width]


def _angles(places: Tensor, width: int) -> Tensor:
    """places [...] -> [..., width / 2], for wavelengths up to 10,000."""
    return places[..., None] * torch.exp(torch.arange(0, width, 2, device=places.device) * (-math.log(10_000) / width))
