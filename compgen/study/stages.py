"""`train.start_from`: which arm another starts from, and the order in which their runs can be trained."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from compgen.study.job import Job
from generator.errors import SettingError, suggest

if TYPE_CHECKING:
    from compgen.study.definition import Arm


def parent_of(arm: "Arm", arms: Sequence["Arm"]) -> "Arm | None":
    """The named model at the same point of the sweep."""
    if (name := arm.recipe.train.start_from) is None:
        return None
    where = ("models", arm.model, "train", "start_from")
    if name not in (names := [other.model for other in arms]):
        raise SettingError(where, f"there is no model {name!r}. {suggest(name, dict.fromkeys(names))}")
    found = [other for other in arms if other.model == name and other.swept.items() <= arm.swept.items()]
    if not found:
        raise SettingError(where, f"the sweep makes several models {name!r}; give each a name of its own instead")
    if found[0].recipe.model != arm.recipe.model:
        raise SettingError(where, f"to take the weights of {name!r}, this model needs the same `arch` and settings")
    if lacking := [seed for seed in arm.seeds if seed not in found[0].seeds]:
        raise SettingError(where, f"{name!r} has no run of seed {lacking[0]} to start from; give it that seed too")
    return found[0]


def require_beginnings(arms: Sequence["Arm"]) -> None:
    for arm in arms:
        met, earlier = {arm.model}, parent_of(arm, arms)
        while earlier:
            if earlier.model in met:
                raise SettingError(("models", arm.model), "models start from one another in a circle")
            met.add(earlier.model)
            earlier = parent_of(earlier, arms)


def in_stages(jobs: Sequence[Job]) -> list[list[Job]]:
    """A job's parent, if it is among them, is in an earlier list."""
    stages, left = [], list(jobs)
    while left:
        names = {job.name for job in left}
        stages.append([job for job in left if job.record["origin"].get("run") not in names])
        left = [job for job in left if job.record["origin"].get("run") in names]
    return stages
