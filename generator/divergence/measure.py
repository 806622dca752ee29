"""How far a test set is from a training set, in its atoms and in its compounds."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from random import Random
from typing import Any

from generator.common.seeding import derive_seed, shuffled
from generator.divergence.compounds import Parts, compound_weights

ATOM_ALPHA = 0.5
COMPOUND_ALPHA = 0.1  # so that it mostly asks whether a test compound occurs in training at all


def chernoff_divergence(train: Mapping[Any, float], test: Mapping[Any, float], alpha: float) -> float:
    """Return 1 - sum(p ** alpha * q ** (1 - alpha)), where p and q are the frequencies, each scaled to sum to 1."""
    shared = math.fsum(train.get(key, 0) ** alpha * weight ** (1 - alpha) for key, weight in test.items())
    scale = math.fsum(train.values()) ** alpha * math.fsum(test.values()) ** (1 - alpha)
    return max(1 - shared / scale, 0.0)


def divergences(train: Sequence[Parts], test: Sequence[Parts]) -> dict[str, float] | None:
    """Return the `atoms` and `compounds` divergences, or None if either set has no compound.

    `random_atoms` and `random_compounds` are those of a random split of the same rows into the same sizes.
    """
    pooled = [*train, *test]
    weights = compound_weights(Counter(row.skeleton for row in pooled))
    given = _of_split(train, test, weights)
    mixed = shuffled(pooled, Random(derive_seed(0, "random split")))
    random = _of_split(mixed[: len(train)], mixed[len(train) :], weights)
    if given is None or random is None:
        return None
    return {"atoms": given[0], "compounds": given[1], "random_atoms": random[0], "random_compounds": random[1]}


def _of_split(
    train: Sequence[Parts], test: Sequence[Parts], weights: Mapping[str, Mapping[str, float]]
) -> tuple[float, float] | None:
    train_compounds = _compounds(train, weights)
    test_compounds = _compounds(test, weights)
    if not (train_compounds and test_compounds):
        return None
    atoms = chernoff_divergence(_atoms(train), _atoms(test), ATOM_ALPHA)
    return atoms, chernoff_divergence(train_compounds, test_compounds, COMPOUND_ALPHA)


def _atoms(rows: Sequence[Parts]) -> Counter[str]:
    return Counter(chain.from_iterable(row.atoms for row in rows))


def _compounds(rows: Sequence[Parts], weights: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for skeleton, count in Counter(row.skeleton for row in rows).items():
        for compound, weight in weights[skeleton].items():
            totals[compound] += count * weight
    return totals
