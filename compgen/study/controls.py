"""`train.adds`: the volume-matched control that goes with each intervention."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from compgen.config.arms.expansion import Arm
from compgen.training.rows import require_training_split
from generator.common.errors import InputError, SettingError
from generator.common.seeding import stable_hash
from generator.splits import SplitSet


def with_controls(arms: Sequence[Arm], splits: SplitSet) -> list[Arm]:
    """A control repeats as many of the starting rows as its arm adds. Arms that would have the same one share it."""
    sharing: dict[str, list[int]] = defaultdict(list)
    for index, arm in enumerate(arms):
        if arm.recipe.train.adds:
            sharing[stable_hash([_control(arm, splits).recipe.identity(), arm.swept, arm.seeds])].append(index)
    taken = {(arm.model, *arm.swept.items()) for arm in arms}
    placed = [[arm] for arm in arms]  # a control follows the last arm that shares it
    for group in sharing.values():
        first = arms[group[0]]
        name = _name([arms[index].model for index in group], taken, first.swept)
        taken.add((name, *first.swept.items()))
        for index in group:
            placed[index] = [replace(arms[index], control=name)]
        placed[group[-1]].append(replace(_control(first, splits), model=name))
    return [arm for place in placed for arm in place]


def _control(arm: Arm, splits: SplitSet) -> Arm:
    train = arm.recipe.train
    try:
        require_training_split(splits, str(train.adds))
    except InputError as error:
        raise SettingError(("models", arm.model, "train", "adds"), str(error)) from None
    matched = train.model_copy(update={"adds": None, "repeats": splits.rows(str(train.adds))})
    return replace(arm, recipe=replace(arm.recipe, train=matched))


def _name(models: list[str], taken: set[tuple[Any, ...]], swept: dict[str, str]) -> str:
    """`3-tail` and `3-tailhigh` share `3-control`."""
    stems = ["", *(f"{models[0]}-"[: mark.end()] for mark in re.finditer("[-_ ]", f"{models[0]}-"))]
    stem = [stem for stem in stems if all(f"{model}-".startswith(stem) for model in models)][-1]
    for name in (f"{stem}control", f"{models[0]}-control"):
        if (name, *swept.items()) not in taken:
            return name
    raise SettingError(("models", name), f"this is the name of the control for {models[0]!r}; choose another")
