"""The cells. Each computes N nodes from their children."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .trees import CELL_OPERATORS

_DIGITS = 10
_PAIRS = _DIGITS * _DIGITS
_HEADS = 2
_SHARPNESS = 10.0  # so that small weights can switch a pair of places on or off
_FREQUENCY = 10.0  # so that small weights can span a whole period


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


class SineRNN(nn.Module):
    """A recurrent layer with sine activations and a small state.

    A digit is a periodic function of its column's total, which sines learn from far fewer rows than a GRU does.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        state = max(size // 4, 1)
        self.from_state = nn.Linear(state, size, bias=False)
        self.to_state = nn.Linear(2 * size, state)

    def forward(self, inputs: Tensor) -> Tensor:
        """[N, C, D] -> [N, C, D]."""
        first, *others = inputs.unbind(1)
        total = first
        outputs = [(_FREQUENCY * total).sin()]
        for column in others:
            state = self.to_state(torch.cat([outputs[-1], total], dim=-1)).tanh()
            total = column + self.from_state(state)
            outputs.append((_FREQUENCY * total).sin())
        return torch.stack(outputs, dim=1)


class ColumnCell(nn.Module):
    """A value is C distributions over digits, from the units up. An RNN passes along the columns, as a carry would.

    A column sees which digits meet in it, and which pairs of digits have places that add up to its own. It is never
    told what a pair of digits sums or multiplies to. With a `rank`, it must say that in a few numbers, which keeps
    it from learning each pair by heart.
    """

    def __init__(self, hidden: int, top_down: bool, rank: int | None) -> None:
        super().__init__()
        size = _PAIRS * (4 if top_down else 2)
        self.features = nn.ModuleList(_linear(size, hidden, rank) for _ in CELL_OPERATORS)
        self.upward = SineRNN(hidden)
        self.digits = nn.Linear(hidden, _DIGITS)
        self.downward = nn.GRU(hidden, hidden, batch_first=True) if top_down else None
        self.from_above = nn.Linear(hidden, hidden) if top_down else None

    def forward(self, left: Tensor, right: Tensor, operator_counts: list[int]) -> Tensor:
        """left and right [N, C, 10], sorted by operator -> the logits [N, C, 10] of the result's digits."""
        columns = left.shape[1]
        same_place = left[..., None] * right[..., None, :]
        # shifted[n, k, :, i] is the right digit at place k - i, or zeros where that is negative.
        shifted = functional.pad(right, (0, 0, columns - 1, 0)).unfold(1, columns, 1).flip(-1)
        adding_up = left.mT[:, None] @ shifted.mT
        pairs = [same_place, adding_up]
        if self.downward:  # each left digit beside the right operand's units and tens
            pairs += [left[..., None] * right[:, None, None, place] for place in (0, 1)]
        by_operator = torch.cat(pairs, dim=2).flatten(2).split(operator_counts)
        features = torch.cat([layer(nodes) for layer, nodes in zip(self.features, by_operator, strict=True)])
        if self.downward and self.from_above:
            features = features + self.from_above(self.downward(features.flip(1))[0].flip(1))
        return self.digits(self.upward(features))


def _linear(inputs: int, outputs: int, rank: int | None) -> nn.Module:
    if rank is None:
        return nn.Linear(inputs, outputs)
    return nn.Sequential(nn.Linear(inputs, rank, bias=False), nn.Linear(rank, outputs))


class SignedCell(nn.Module):
    """A value is a sign and the digits of its size, with no complement. Which digits meet in a column is learned.

    Each column attends, by place alone, to the pairs of a left and a right digit. A GRU reads the columns from the
    highest down, so that it can compare the operands, and gives the sign. An RNN then writes the digits upwards.
    """

    def __init__(self, hidden: int, places: int) -> None:
        super().__init__()
        self.attention = nn.Parameter(0.1 * torch.randn(len(CELL_OPERATORS), places * _HEADS, places * places))
        self.features = nn.ModuleList(nn.Linear(_HEADS * _PAIRS, 2 * hidden) for _ in CELL_OPERATORS)
        self.signs = nn.ModuleList(nn.Linear(4, hidden) for _ in CELL_OPERATORS)
        self.downward = nn.GRU(hidden, hidden, batch_first=True)
        self.sign = nn.Linear(hidden, _DIGITS)
        self.gate = nn.Linear(hidden, hidden)
        self.upward = SineRNN(hidden)
        self.digits = nn.Linear(hidden, _DIGITS)

    def forward(self, left: Tensor, right: Tensor, operator_counts: list[int]) -> Tensor:
        """left and right [N, C, 10], sorted by operator -> the result's logits [N, C, 10]. The sign is last."""
        pairs = (left[:, :-1, None, :, None] * right[:, None, :-1, None, :]).flatten(3).flatten(1, 2)
        signs = (left[:, -1, :2, None] * right[:, -1, None, :2]).flatten(1)
        features = []
        starts = []
        by_operator = zip(pairs.split(operator_counts), signs.split(operator_counts), strict=True)
        for index, (own_pairs, own_signs) in enumerate(by_operator):
            attended = (_SHARPNESS * self.attention[index]).sigmoid() @ own_pairs
            features.append(self.features[index](attended.unflatten(1, (-1, _HEADS)).flatten(2)))
            starts.append(self.signs[index](own_signs))
        to_compare, to_add = torch.cat(features).chunk(2, dim=-1)
        start = torch.cat(starts)
        summary = self.downward((to_compare + start[:, None]).flip(1))[1][0]
        digits = self.digits(self.upward(to_add * 2 * self.gate(summary).sigmoid()[:, None]))
        return torch.cat([digits, self.sign(summary)[:, None]], dim=1)
