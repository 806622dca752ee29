"""Which arm each one takes its first weights from, by `train.start_from`."""

from collections import defaultdict
from collections.abc import Sequence

from compgen.config.arms.expansion import Arm
from compgen.models.architecture import MODELS, Architecture
from generator.common.errors import SettingError, suggest


def find_parents(arms: Sequence[Arm]) -> list[int | None]:
    """For each arm, the index of the one that it starts from: the named model at the same point of the sweep."""
    # By model, by its swept keys, and by their values.
    places: dict[str, dict[tuple[str, ...], dict[tuple[str | None, ...], int]]] = defaultdict(lambda: defaultdict(dict))
    for index, arm in enumerate(arms):
        places[arm.model][tuple(arm.swept)][tuple(arm.swept.values())] = index

    def parent_of(arm: Arm) -> int | None:
        if (name := arm.recipe.train.start_from) is None:
            return None
        where = ("models", arm.model, "train", "start_from")
        if name not in places:
            raise SettingError(where, f"there is no model {name!r}. {suggest(name, places)}")
        candidates = (by_values.get(tuple(map(arm.swept.get, keys))) for keys, by_values in places[name].items())
        found = next((index for index in candidates if index is not None), None)
        if found is None:
            raise SettingError(where, f"the sweep makes several models {name!r}; give each a name of its own instead")
        if differing := _differing_settings(arm.recipe.model, arms[found].recipe.model):
            reason = f"to take the weights of {name!r}, this model needs the same `arch` and settings"
            raise SettingError(where, f"{reason}, but its {differing[0]} differs")
        seeds = set(arms[found].seeds)
        if lacking := [seed for seed in arm.seeds if seed not in seeds]:
            raise SettingError(where, f"{name!r} has no run of seed {lacking[0]} to start from; give it that seed too")
        return found

    return list(map(parent_of, arms))


def _differing_settings(model: Architecture, other: Architecture) -> list[str]:
    if type(model) is not type(other):
        return [MODELS.name_key]
    return [key for key, value in model if value != getattr(other, key) and key not in model.settings_of_scoring]


def check_parents(arms: Sequence[Arm]) -> None:
    parents = find_parents(arms)
    for arm, earlier in zip(arms, parents, strict=True):
        met = {arm.model}
        while earlier is not None:
            if arms[earlier].model in met:
                raise SettingError(("models", arm.model), "models start from one another in a circle")
            met.add(arms[earlier].model)
            earlier = parents[earlier]
