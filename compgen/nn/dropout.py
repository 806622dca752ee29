"""Dropout whose masks are cheap to draw on a CPU, where PyTorch's cost an eighth of a training step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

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
