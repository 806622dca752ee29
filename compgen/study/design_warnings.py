"""Warn where a study's results would not show what their labels say. This needs the data, so it is part of planning."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from compgen.config.arms.expansion import Arm
from compgen.config.arms.parents import find_parents
from compgen.config.study import Study
from compgen.config.unused import unused_warnings
from generator.common.errors import listed
from generator.common.seeding import stable_hash
from generator.splits import SplitSet


def design_warnings(study: Study, data: Sequence[SplitSet]) -> list[str]:
    """Return the warnings for a study. `data` holds the splits of each of its arms, in their order."""
    return [*unused_warnings(study.unused), *_sweep_warnings(study, data), *_schedule_warnings(study.arms, data)]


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


def _schedule_warnings(arms: Sequence[Arm], data: Sequence[SplitSet]) -> Iterable[str]:
    """How many steps an epoch has is known only from the data."""
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for arm, splits in zip(arms, data, strict=True):
        train = arm.recipe.train
        if train.horizon and train.epochs > train.horizon and not train.min_lr:
            warning = "the epochs after train.horizon have no effect, since the learning rate is 0 there"
            models[warning][arm.model] = None
        if train.epoch_steps or not train.epochs or arm.recipe.format.has_own_examples:
            continue
        rows = (train.rows or splits.rows(train.split)) + train.repeats + sum(train.also.values())
        steps = train.epochs * train.steps_per_epoch(rows + sum(map(splits.rows, train.further_splits)))
        if train.warmup_steps and train.warmup_steps > steps:
            warning = (
                f"training ends after {steps:,} of its {train.warmup_steps:,} warm-up steps, so the learning rate "
                "never reaches train.lr and train.schedule has no effect"
            )
            models[warning][arm.model] = None
    return [f"for {listed(names)}, {warning}" for warning, names in models.items()]
