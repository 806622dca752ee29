"""The two cells. Each computes N nodes from their children."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from generator.arithmetic import OPERATORS

_DIGITS = 10
_PAIRS = _DIGITS * _DIGITS


class GatedCell(nn.Module):
    """The gated recursive cell of Shen et al. (2019): a parent is a gated sum of its children and a new vector."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(2 * size, 4 * size), nn.GELU(), nn.Linear(4 * size, 4 * size))
        self.norm = nn.LayerNorm(size)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        """left and right [N, D] -> [N, D]."""
        keep_left, keep_right, add, new = self.network(torch.cat([left, right], dim=-1)).chunk(4, dim=-1)
        return self.norm(keep_left.sigmoid() * left + keep_right.sigmoid() * right + add.sigmoid() * new)


class ColumnCell(nn.Module):
    """A value is C distributions over digits, from the units up. A GRU passes along the columns, as a carry would.

    A column sees which digits meet in it, and which pairs of digits have places that add up to its own. It is never
    told what a pair of digits sums or multiplies to.
    """

    def __init__(self, hidden: int, top_down: bool) -> None:
        super().__init__()
        size = hidden // 2
        self.features = nn.Linear(_PAIRS * (4 if top_down else 2), len(OPERATORS) * size)
        self.downward = nn.GRU(size, size, batch_first=True) if top_down else None
        self.upward = nn.GRU(2 * size if top_down else size, hidden, batch_first=True)
        self.digits = nn.Linear(hidden, _DIGITS)

    def forward(self, left: Tensor, right: Tensor, operators: Tensor) -> Tensor:
        """left and right [N, C, 10], operators [N] -> the logits [N, C, 10] of the result's digits."""
        nodes, columns, _ = left.shape
        same_place = left[..., None] * right[..., None, :]
        # shifted[n, k, :, i] is the right digit at place k - i, or zeros where that is negative.
        shifted = functional.pad(right, (0, 0, columns - 1, 0)).unfold(1, columns, 1).flip(-1)
        adding_up = left.mT[:, None] @ shifted.mT
        pairs = [same_place, adding_up]
        if self.downward:  # each left digit beside the right operand's units and tens
            pairs += [left[..., None] * right[:, None, None, place] for place in (0, 1)]
        by_operator = self.features(torch.cat(pairs, dim=2).flatten(2)).view(nodes, columns, len(OPERATORS), -1)
        features = by_operator.take_along_dim(operators[:, None, None, None], dim=2)[:, :, 0]
        if self.downward:
            features = torch.cat([features, self.downward(features.flip(1))[0].flip(1)], dim=-1)
        return self.digits(self.upward(features)[0])
