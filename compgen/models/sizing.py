"""Fit a model's width to a number of parameters."""

from collections.abc import Callable
from functools import cache

import torch

from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import Architecture
from generator.common.errors import InputError, place_in_user_code

_LARGEST = 65_536
_LARGEST_STEP = 256  # between two widths that a model accepts, such as the multiples of its heads
_CLOSE = 0.02
_FAR = 0.5


def count_parameters(architecture: Architecture, vocabulary: Vocabulary) -> int:
    with torch.random.fork_rng(devices=[]):
        return sum(parameter.numel() for parameter in architecture.build_for(vocabulary).parameters())


def fitted(architecture: Architecture, vocabulary: Vocabulary, budget: int) -> Architecture:
    """Return the settings with the width whose number of parameters is nearest to `budget`.

    Its other `width_settings` keep their ratio to the width. Heads allow only some widths, so the last of those
    settings then closes any gap.
    """
    width, *others = architecture.width_settings()
    given = architecture.resolved()
    ratios = {name: given[name] / given[width] for name in others if given[name]}

    def with_width(size: int) -> dict[str, int]:
        return {width: size} | {name: max(round(ratio * size), 1) for name, ratio in ratios.items()}

    changes, count = _nearest(architecture, vocabulary, budget, with_width)
    if others and abs(count - budget) > _CLOSE * budget:
        usual = changes.get(others[-1], 3 * changes[width])
        closer, closer_count = _nearest(architecture, vocabulary, budget, lambda size: changes | {others[-1]: size})
        if usual / 4 <= closer[others[-1]] <= usual * 2:
            changes = closer
            count = closer_count
    if abs(count - budget) > _FAR * budget:
        raise InputError(
            f"no {width} gives it about {budget:,} parameters: the nearest is {changes[width]}, with {count:,}. "
            "Change `parameters`, or the model's other sizes"
        )
    return _changed(architecture, changes)


def _changed(architecture: Architecture, changes: dict[str, int]) -> Architecture:
    return type(architecture).from_values(architecture.model_dump() | changes)


def _nearest(
    architecture: Architecture, vocabulary: Vocabulary, budget: int, changes_at: Callable[[int], dict[str, int]]
) -> tuple[dict[str, int], int]:
    """Bisect over a size with which the count grows. Returns the changed settings, and their count."""

    @cache
    def first_usable(start: int) -> tuple[int, int]:
        for size in range(start, start + _LARGEST_STEP):
            try:
                return size, count_parameters(_changed(architecture, changes_at(size)), vocabulary)
            except Exception as error:  # a user's model may refuse a width in any way
                failure = error
        raise InputError(f"it cannot be built at a width near {start}: {failure}{place_in_user_code(failure)}")

    low = high = 1
    while first_usable(high)[1] < budget and high < _LARGEST:
        low = high
        high *= 2
    while high - low > 1:
        middle = (low + high) // 2
        if first_usable(middle)[1] < budget:
            low = middle
        else:
            high = middle
    size, count = min(first_usable(low), first_usable(high), key=lambda found: abs(found[1] - budget))
    return changes_at(size), count
