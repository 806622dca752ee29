"""Dropout whose masks are cheap to draw on a CPU, where PyTorch's cost an eighth of a training step."""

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
        self._dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def forward(self, values: Tensor) -> Tensor:
        if not self.active:
            return values
        if values.device.type != "cpu":
            return functional.dropout(values, self.rate)
        # Seeded from torch's generator, which is then the only random state a checkpoint needs.
        bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(values.numel() // 4 + 1)
        kept = bits.view(np.uint16)[: values.numel()] >= self._dropped_levels
        mask = np.multiply(kept, _LEVELS / (_LEVELS - self._dropped_levels), dtype=np.float32)
        return values * torch.from_numpy(mask).view(values.shape).to(values.dtype)
