"""Warn where a study's results would not show what their labels say. This needs the data, so it is part of planning."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

from compgen.config.arms.expansion import Arm
from compgen.config.arms.parents import find_parents
from compgen.config.study import Study
from compgen.config.unused import unused_warnings
from compgen.training.rows import bucket_sizes
from generator.common.errors import listed
from generator.common.seeding import stable_hash
from generator.problem import fact_values
from generator.splits import SplitSet

_NOTICEABLE_SHIFT = 0.02  # in the share of a bucket, or of a fact's value
_STANDARD_ERRORS = 4.5  # a random sample is almost never this far from the whole, even over many facts
_MOST_VALUES = 100  # a fact with more is an identifier, such as a row number


def design_warnings(study: Study, data: Sequence[SplitSet]) -> list[str]:
    """Return the warnings for a study. `data` holds the splits of each of its arms, in their order."""
    return [*unused_warnings(study.unused), *_sweep_warnings(study, data), *_mix_warnings(study.arms, data)]


def _sweep_warnings(study: Study, data: Sequence[SplitSet]) -> Iterable[str]:
    keys = [key for key in study.config.sweep if key not in study.unused]
    effects = _effects(study.arms, data) if keys else []
    for key in keys:
        # By a model and the other swept values: the values of this key, grouped by the run that they give.
        groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for arm, effect in zip(study.arms, effects, strict=True):
            if key in arm.swept:
                others = [f"{other}={value}" for other, value in arm.swept.items() if other != key]
                label = f"{arm.model} with {', '.join(others)}" if others else arm.model
                groups[label][effect].append(arm.swept[key])
        alike = {label: values for label, runs in groups.items() if len(values := max(runs.values(), key=len)) > 1}
        if not alike:
            continue
        values = next(iter(alike.values()))
        labels = [label for label in alike if alike[label] == values]
        where = "" if len(labels) == len(groups) else f" on {listed(labels)}"
        between = "" if len(values) == len(study.config.sweep[key]) else " between some of its values"
        yield f"the swept key {key} has no effect{where}{between}: {listed(values)} give the same data and training"


def _effects(arms: Sequence[Arm], data: Sequence[SplitSet]) -> list[str]:
    """For each arm, a hash of all that can change its results."""
    own = []
    for arm, splits in zip(arms, data, strict=True):
        recipe = arm.recipe
        identity = recipe.identity()
        for role, settings in {**recipe.parts, "train": recipe.train}.items():
            unused = settings.unused_settings()
            identity[role] = {key: value for key, value in identity[role].items() if key not in unused}
        rows: list[Any] = [splits.hashes, splits.tokens, splits.characters]
        if recipe.train.text or recipe.decoder.text_characters:
            rows.append(splits.manifest.get("text"))
        if recipe.train.fresh:
            rows.append(arm.task.identity())
        own.append(stable_hash([identity, arm.seeds, rows]))
    parents = find_parents(arms)

    def with_earlier_stages(index: int | None) -> str:
        return "" if index is None else own[index] + with_earlier_stages(parents[index])

    return list(map(with_earlier_stages, range(len(arms))))


def _mix_warnings(arms: Sequence[Arm], data: Sequence[SplitSet]) -> Iterable[str]:
    sizes: dict[tuple[SplitSet, str, str], set[int]] = defaultdict(set)
    for arm, splits in zip(arms, data, strict=True):
        train = arm.recipe.train
        if train.subset == "first" and train.rows:
            sizes[splits, train.split, "train.rows"].add(train.rows)
        if train.subset == "first" and train.also:
            sizes[splits, train.split, "train.also"].update(train.also.values())
    warnings = {}
    for (splits, name, key), counts in sizes.items():
        smaller = sorted(count for count in counts if count < splits.rows(name))
        buckets = bucket_sizes(splits, name)
        shift = smaller and (_bucket_shift(buckets, smaller) if buckets else _fact_shift(splits, name, smaller))
        if shift:
            warnings[name, key] = (
                f"{key} takes the first rows of {name!r}, and so changes their mix as well as their number: "
                f"{shift}. To keep the mix, set train.subset to stratified"
            )
    return warnings.values()


def _bucket_shift(buckets: list[int], counts: list[int]) -> str | None:
    total = sum(buckets)
    for count in counts:
        taken = [min(max(count - end + size, 0), size) for size, end in zip(buckets, accumulate(buckets), strict=True)]
        gaps = [rows / count - size / total for rows, size in zip(taken, buckets, strict=True)]
        # A sum, since each of many small buckets can only move a little.
        if sum(map(abs, gaps)) / 2 > _NOTICEABLE_SHIFT or 0 in taken:
            index = gaps.index(min(gaps))
            share = taken[index] / count
            return (
                f"bucket {index} is {buckets[index] / total:.0%} of the split, but {share:.0%} of its first {count:,}"
            )
    return None


def _fact_shift(splits: SplitSet, name: str, counts: list[int]) -> str | None:
    whole: dict[str, Counter[str]] = defaultdict(Counter)
    firsts = {}
    wanted = set(counts)
    for row, problem in enumerate(splits.problems(name), 1):
        for fact, value in problem.facts.items():
            if len(whole[fact]) <= _MOST_VALUES:
                whole[fact].update(fact_values(value))
        if row in wanted:
            firsts[row] = {fact: values.copy() for fact, values in whole.items()}
    facts = {fact: values for fact, values in whole.items() if len(values) <= _MOST_VALUES}
    total = splits.rows(name)
    for count, first in firsts.items():
        for fact, values in facts.items():
            for value, rows in values.items():
                share = rows / total
                found = first.get(fact, Counter())[value] / count
                error = math.sqrt(share * (1 - share) / count * (1 - count / total))
                # The last term keeps a single row of a rare value from counting as a shift.
                if abs(found - share) > max(_NOTICEABLE_SHIFT, _STANDARD_ERRORS * error + 1 / count):
                    return f"{fact} is {value} in {share:.0%} of the split, but in {found:.0%} of its first {count:,}"
    return None
