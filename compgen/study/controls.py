"""`train.adds`: the volume-matched control that goes with each intervention."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from compgen.config.schema import Arm
from compgen.training.rows import require_training_split
from generator.common.errors import InputError, SettingError
from generator.common.seeding import stable_hash
from generator.splits import SplitSet


def with_controls(arms: Sequence[Arm], splits: SplitSet) -> list[Arm]:
    """A control repeats as many of the starting rows as its arm adds. Arms that would have the same one share it."""
    sharing: dict[str, list[Arm]] = defaultdict(list)
    for arm in arms:
        if arm.recipe.train.adds:
            sharing[stable_hash([_control(arm, splits).recipe.identity(), arm.swept, arm.seeds])].append(arm)
    listed = list(arms)
    for group in sharing.values():
        name = _name([arm.model for arm in group], listed, group[0].swept)
        for arm in group:
            last = listed.index(arm)
            listed[last] = replace(arm, control=name)
        listed.insert(last + 1, replace(_control(group[0], splits), model=name))
    return listed


def _control(arm: Arm, splits: SplitSet) -> Arm:
    train = arm.recipe.train
    try:
        require_training_split(splits, str(train.adds))
    except InputError as error:
        raise SettingError(("models", arm.model, "train", "adds"), str(error)) from None
    matched = train.model_copy(update={"adds": None, "repeats": splits.rows(str(train.adds))})
    return replace(arm, recipe=replace(arm.recipe, train=matched))


def _name(models: list[str], arms: list[Arm], swept: dict[str, str]) -> str:
    """`3-tail` and `3-tailhigh` share `3-control`."""
    stems = ["", *(f"{models[0]}-"[: mark.end()] for mark in re.finditer("[-_ ]", f"{models[0]}-"))]
    stem = [stem for stem in stems if all(f"{model}-".startswith(stem) for model in models)][-1]
    for name in (f"{stem}control", f"{models[0]}-control"):
        if not any((arm.model, arm.swept) == (name, swept) for arm in arms):
            return name
    raise SettingError(("models", name), f"this is the name of the control for {models[0]!r}; choose another")
