"""Greedily pick a training and a test set whose compound divergence is near a target."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from generator.common.seeding import randbelow
from generator.divergence import ATOM_ALPHA, COMPOUND_ALPHA, Parts, compound_weights

_TRAIN = 0
_TEST = 1
_CANDIDATES = 200  # unused rows that are tried at each step
_DECIMALS = 9  # processors differ in the last bits of a power, and that must not decide between two rows


def split_by_divergence(
    pool: Sequence[Parts], sizes: tuple[int, int], target: float, atom_limit: float, rng: Random
) -> tuple[list[int], list[int]]:
    """Return the places in `pool` of the training rows and of the test rows.

    The sets take turns in proportion to their sizes. Each takes the candidate with the least
    |compound divergence - target| + atom divergence, where an atom divergence below `atom_limit` counts as 0.

    Args:
        pool: the rows to choose from.
        sizes: how many rows to choose for training, and for test.
        target: the compound divergence to aim for.
        atom_limit: the atom divergence that costs nothing.
        rng: draws the candidates.
    """
    weights = compound_weights(Counter(row.skeleton for row in pool))
    compounds = _RunningDivergence([weights[row.skeleton] for row in pool], COMPOUND_ALPHA)
    atoms = _RunningDivergence([Counter(row.atoms) for row in pool], ATOM_ALPHA)
    unused = np.arange(len(pool))
    chosen: tuple[list[int], list[int]] = ([], [])
    for step in range(sum(sizes)):
        is_test_behind = len(chosen[_TEST]) * sizes[_TRAIN] < len(chosen[_TRAIN]) * sizes[_TEST]
        side = _TEST if is_test_behind else _TRAIN
        left = len(pool) - step
        places = [randbelow(rng, left) for _ in range(_CANDIDATES if step else 1)]
        rows = unused[places]
        atom_cost = atoms.if_added(side, rows)
        costs = np.abs(compounds.if_added(side, rows) - target) + np.where(atom_cost < atom_limit, 0, atom_cost)
        place = places[int(costs.round(_DECIMALS).argmin())]
        row = int(unused[place])
        unused[place] = unused[left - 1]
        chosen[side].append(row)
        compounds.add(side, row)
        atoms.add(side, row)
    return chosen


class _RunningDivergence:
    """The divergence of two growing sets. Adding a row changes only the terms of its own atoms or compounds."""

    def __init__(self, rows: Sequence[Mapping[str, float]], alpha: float) -> None:
        ids: dict[str, int] = {}
        widest = max(map(len, rows))
        # Both are [rows, widest]. Id 0 is padding, and has no weight.
        self._ids = np.zeros((len(rows), widest), dtype=np.int32)
        self._weights = np.zeros((len(rows), widest))
        for place, row in enumerate(rows):
            self._ids[place, : len(row)] = [ids.setdefault(key, len(ids) + 1) for key in row]
            self._weights[place, : len(row)] = list(row.values())
        self._powers = (alpha, 1 - alpha)
        self._counts = np.zeros((2, len(ids) + 1))  # of each id, in training and in test
        self._totals = [0.0, 0.0]
        self._overlap = 0.0  # the Chernoff coefficient, before the counts are scaled to sum to 1

    def if_added(self, side: int, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """For each of `rows` [C], the divergence if that row alone were added. It is 1 while a set is empty."""
        own_total = self._totals[side] + self._weights[rows].sum(axis=1)
        scale = own_total ** self._powers[side] * self._totals[1 - side] ** self._powers[1 - side]
        overlap = self._overlap + self._gains(side, rows)
        return 1 - np.divide(overlap, scale, out=np.zeros(len(rows)), where=scale > 0)

    def add(self, side: int, row: int) -> None:
        self._overlap += self._gains(side, np.array([row]))[0]
        self._counts[side, self._ids[row]] += self._weights[row]
        self._totals[side] += self._weights[row].sum()

    def _gains(self, side: int, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        ids = self._ids[rows]
        own = self._counts[side, ids]
        other = self._counts[1 - side, ids] ** self._powers[1 - side]
        growth = (own + self._weights[rows]) ** self._powers[side] - own ** self._powers[side]
        return (growth * other).sum(axis=1)
