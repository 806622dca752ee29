"""Position schemes. Each acts on the embeddings, on queries and keys, or on attention scores."""

import math

import torch
from torch import Tensor, nn

from compgen.models.architectures import PositionName, Transformer


class Positions(nn.Module):
    """No position signal, and the base of the schemes that give one."""

    def __init__(self, settings: Transformer) -> None:
        super().__init__()
        self.heads = settings.heads

    def embed(self, embedded: Tensor, places: Tensor) -> Tensor:
        """embedded [B, T, D] at places [T] -> [B, T, D]."""
        return embedded

    def rotate(self, heads: Tensor, places: Tensor) -> Tensor:
        """Queries or keys [B, H, T, D / H] at places [T] -> the same shape."""
        return heads

    def bias(self, query_places: Tensor, key_places: Tensor) -> Tensor | None:
        """places [T] and [S] -> [H, T, S], to add to the scores."""
        return None


class Sinusoidal(Positions):
    def embed(self, embedded: Tensor, places: Tensor) -> Tensor:
        width = embedded.shape[-1]
        angles = _angles(places, width)
        return embedded + torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class Learned(Positions):
    def __init__(self, settings: Transformer) -> None:
        super().__init__(settings)
        # As large as the sinusoids that it stands in for.
        self.weight = nn.Parameter(torch.randn(settings.max_positions, settings.width) * math.sqrt(0.5))

    def embed(self, embedded: Tensor, places: Tensor) -> Tensor:
        return embedded + self.weight[places]


class Rotary(Positions):
    def rotate(self, heads: Tensor, places: Tensor) -> Tensor:
        angles = _angles(places, heads.shape[-1])
        cos, sin = angles.cos(), angles.sin()
        even, odd = heads[..., 0::2], heads[..., 1::2]
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(-2)


class ALiBi(Positions):
    def bias(self, query_places: Tensor, key_places: Tensor) -> Tensor:
        slopes = 2.0 ** (-8 / self.heads * torch.arange(1, self.heads + 1, device=key_places.device))
        return -slopes[:, None, None] * (query_places[:, None] - key_places).abs()


SCHEMES: dict[PositionName, type[Positions]] = {
    "sinusoidal": Sinusoidal,
    "learned": Learned,
    "rope": Rotary,
    "alibi": ALiBi,
    "none": Positions,
}


def _angles(places: Tensor, width: int) -> Tensor:
    """places [T] -> [T, width / 2], for wavelengths up to 10,000."""
    return places[:, None] * torch.exp(torch.arange(0, width, 2, device=places.device) * (-math.log(10_000) / width))
