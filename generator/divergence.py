"""How far a test set is from a training set, in its atoms and in its compounds."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from random import Random
from typing import Any, NamedTuple

from generator.arithmetic import NEGATE, Expression
from generator.common.seeding import derive_seed, shuffled

# The atoms and compounds of an expression, and the weights of its compounds.
#
# Atoms are operators and operands. A compound is a connected group of two or three operators, with their sides and
# without their operands. It is written as in `((_+_)*_)`.


BLANK = "_"
Skeleton = tuple[str, ...]


class Parts(NamedTuple):
    """All that the divergences need of one expression."""

    skeleton: Skeleton  # its operators in postfix order, with a blank for each operand
    atoms: tuple[str, ...]

    @classmethod
    def of(cls, expression: Expression) -> "Parts":
        """Take an expression apart. A minus before a bracket is no operator, and is left out."""
        items = [item for item in expression.postfix if item != NEGATE]
        skeleton = tuple(item if isinstance(item, str) else BLANK for item in items)
        return cls(skeleton, tuple(map(str, items)))


class _Pair(NamedTuple):
    """One occurrence of a compound of two operators."""

    compound: str
    enclosing: tuple[str, ...]  # the compounds of three that it lies inside


_shared_pair = cache(_Pair)  # there are few kinds of them, and many occurrences


def compound_weights(skeletons: Mapping[Skeleton, int]) -> dict[Skeleton, dict[str, float]]:
    """Return, for each skeleton, the weight of each of its compounds.

    So that nested compounds do not count twice, an occurrence weighs 1 - P. Among the larger compounds that enclose
    it, P is the largest share of all its compound's occurrences that one of them encloses. A row gives each compound
    the weight of its heaviest occurrence.

    Args:
        skeletons: how many rows have each skeleton, in all the data that the shares are taken from.
    """
    found = {skeleton: _occurrences(skeleton) for skeleton in skeletons}
    pairs: Counter[_Pair] = Counter()
    for skeleton, rows in skeletons.items():
        for pair in found[skeleton]:
            pairs[pair] += rows
    totals: Counter[str] = Counter()
    inside: Counter[tuple[str, str]] = Counter()
    for pair, count in pairs.items():
        totals[pair.compound] += count
        for larger in pair.enclosing:
            inside[pair.compound, larger] += count
    weight_of = {}
    for pair in pairs:
        most_enclosed = max((inside[pair.compound, larger] for larger in pair.enclosing), default=0)
        weight_of[pair] = 1 - most_enclosed / totals[pair.compound]

    weights: dict[Skeleton, dict[str, float]] = {}
    for skeleton, own in found.items():
        heaviest = weights.setdefault(skeleton, {})
        for pair in own:
            heaviest[pair.compound] = max(heaviest.get(pair.compound, 0.0), weight_of[pair])
            heaviest.update(dict.fromkeys(pair.enclosing, 1.0))  # nothing encloses a compound of three
    return weights


@lru_cache(maxsize=1 << 15)
def _occurrences(skeleton: Skeleton) -> tuple[_Pair, ...]:
    """One for each operator that has a parent. Every compound of three encloses two of them."""
    sides: dict[int, tuple[int, int]] = {}  # for the place of each operator, those of its children
    stack: list[int] = []
    for place, item in enumerate(skeleton):
        if item != BLANK:
            right = stack.pop()
            sides[place] = (stack.pop(), right)
        stack.append(place)

    def written(top: int, *members: int) -> str:
        left, right = (written(side, *members) if side in members else BLANK for side in sides[top])
        return f"({left}{skeleton[top]}{right})"

    below = {place: [side for side in sides[place] if side in sides] for place in sides}
    enclosing = defaultdict(set)  # by the place of a pair's lower operator
    for top, children in below.items():
        groups = [(child, grandchild) for child in children for grandchild in below[child]]
        if len(children) == 2:
            groups.append((children[0], children[1]))
        for group in groups:
            compound = written(top, *group)
            for member in group:
                enclosing[member].add(compound)
    return tuple(
        _shared_pair(written(top, child), tuple(sorted(enclosing[child]))) for top in below for child in below[top]
    )


# How far a test set is from a training set, in its atoms and in its compounds.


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
    train: Sequence[Parts], test: Sequence[Parts], weights: Mapping[Skeleton, Mapping[str, float]]
) -> tuple[float, float] | None:
    train_compounds = _compounds(train, weights)
    test_compounds = _compounds(test, weights)
    if not (train_compounds and test_compounds):
        return None
    atoms = chernoff_divergence(_atoms(train), _atoms(test), ATOM_ALPHA)
    return atoms, chernoff_divergence(train_compounds, test_compounds, COMPOUND_ALPHA)


def _atoms(rows: Sequence[Parts]) -> Counter[str]:
    return Counter(chain.from_iterable(row.atoms for row in rows))


def _compounds(rows: Sequence[Parts], weights: Mapping[Skeleton, Mapping[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for skeleton, count in Counter(row.skeleton for row in rows).items():
        for compound, weight in weights[skeleton].items():
            totals[compound] += count * weight
    return totals
