"""From a study's models and sweep to its arms: one for each model at each point of the sweep."""

import math
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from compgen.config.overrides import RECIPE_SECTIONS, assign, merge
from compgen.config.recipe import Recipe
from compgen.config.schema import Seeds, StudyConfig
from compgen.config.unused import SettingUse
from compgen.config.yaml_reader import Document, as_text
from compgen.decoding.decoders import DECODERS
from compgen.defaults import filled_data, filled_recipe
from compgen.metrics.scorers import SCORERS
from compgen.train_config import TrainConfig
from generator.common import limits
from generator.common.errors import InputError, SettingError, suggest
from generator.common.paths import paths_in, short_names, with_absolute_paths, with_texts_replaced
from generator.common.settings import Settings
from generator.extra_splits import ExtraSplits, parse_data
from generator.formats import FORMATS
from generator.tasks import Task

_SWEEPABLE = ("data", "models", *RECIPE_SECTIONS)


class _OwnSeeds(Settings):
    seeds: Seeds


@dataclass(frozen=True)
class Arm:
    model: str
    swept: dict[str, str]  # the sweep's values as text, without the keys of other models
    task: Task
    recipe: Recipe
    seeds: list[int]
    control: str = ""


def expand(
    config: StudyConfig, document: Document, use: SettingUse
) -> tuple[list[Task], list[Arm], list[tuple[Task, ExtraSplits]]]:
    """The distinct tasks, an arm for each model at each point of the sweep that concerns it, and any extra splits."""
    tasks: dict[Hashable, Task] = {}
    task_at: dict[Hashable, Task] = {}  # by the swept values of the data
    extras: dict[Hashable, ExtraSplits] = {}  # by the same keys as `tasks`
    arms: dict[Hashable, Arm] = {}
    labels: dict[int, str] = {}  # by the `id` of a swept value
    for point in _grid(config):
        values = _values_at(point, document)
        at_point = StudyConfig.of(values)
        of_data = frozen([value for key, value in point.items() if key.partition(".")[0] == "data"])
        if of_data not in task_at:
            task, extra = parse_data(filled_data(at_point.data, config.defaults))
            settings = frozen(task.resolved())
            task_at[of_data] = tasks.setdefault(settings, task)
            if extras.setdefault(settings, extra) != extra:
                raise SettingError(("sweep",), "extra splits need no sweep; list them all under data.extra_splits")
            # The task's shared rules reach its extra splits too.
            if extra.generator and type(extra.generator) is type(task):
                use.add(("data",), at_point.data, extra.generator)
            use.add(("data",), at_point.data, task)
        recipes = _recipes(at_point)
        for value in point.values():
            if id(value) not in labels:
                labels[id(value)] = as_text(with_absolute_paths(value))
        for name, recipe in recipes.items():
            swept = {
                key: labels[id(value)]
                for key, value in point.items()
                if _concerns(key, name, at_point) and key.partition(".")[0] not in recipe.model.fixed_sections
            }
            if (place := (name, *swept.items())) not in arms:
                arms[place] = Arm(name, swept, task_at[of_data], recipe, _seeds_of(name, recipe, at_point))
                use.add_model(name, recipe, at_point.models[name], values)
    extra_splits = [(tasks[settings], extra) for settings, extra in extras.items() if extra.given]
    return list(tasks.values()), _with_short_paths(list(arms.values()), config), extra_splits


def _with_short_paths(arms: list[Arm], config: StudyConfig) -> list[Arm]:
    """A swept file is labelled by its name, since results are passed on."""
    names = short_names(paths_in(config.sweep))
    if not names:
        return arms
    values = with_absolute_paths([value for listed in config.sweep.values() for value in listed])
    labels = {as_text(value): as_text(with_texts_replaced(value, names)) for value in values}
    return [replace(arm, swept=with_texts_replaced(arm.swept, labels)) for arm in arms]


def frozen(value: Any) -> Hashable:
    """A form of YAML values that a set can hold, and that is equal whenever they are."""
    if isinstance(value, dict):
        return frozenset((key, frozen(item)) for key, item in value.items())
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def _grid(config: StudyConfig) -> list[dict[str, Any]]:
    for key, values in config.sweep.items():
        section = key.partition(".")[0]
        if section not in _SWEEPABLE:
            raise SettingError(("sweep", key), f"{section!r} cannot be swept. {suggest(section, _SWEEPABLE)}")
        if len(set(map(frozen, values))) < len(values):
            raise SettingError(("sweep", key), "a value is repeated")
    runs = math.prod(map(len, config.sweep.values())) * max(len(config.models), 1) * len(config.seeds)
    if runs > limits.RUNS:
        raise SettingError(("sweep",), f"{runs:,} runs pass the limit of {limits.RUNS:,}; split the study")
    return [dict(zip(config.sweep, point, strict=True)) for point in product(*config.sweep.values())]


def _values_at(point: dict[str, Any], document: Document) -> dict[str, Any]:
    """The keys that shape runs, at one point of the sweep. Copying the sweep itself for each would be quadratic."""
    values = _copy({key: value for key, value in document.values.items() if key in (*_SWEEPABLE, "name", "seeds")})
    values["defaults"] = document.values.get("defaults")
    for key, value in point.items():
        path = assign(values, key, value)
        document.origins[path] = document.origins.get(("sweep", key), "sweep")
    # If setting a key again changes anything, another key has overruled it and its column would lie.
    if len(point) > 1:
        for key, value in point.items():
            again = _copy(values)
            with suppress(SettingError):  # what null dropped cannot be dropped again
                assign(again, key, value)
            if again != values:
                raise SettingError(("sweep", key), "another swept key sets the same thing; keep one of them")
    return values


def _copy(value: Any) -> Any:
    """A deep copy of YAML values, several times faster than `deepcopy`."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return list(map(_copy, value)) if isinstance(value, list) else value


def shared_sections(config: StudyConfig) -> dict[str, Any]:
    given = filled_recipe({section: getattr(config, section) for section in RECIPE_SECTIONS}, config.defaults)
    return {
        "format": FORMATS.parse(given["format"], ("format",)).resolved(),
        "decoder": DECODERS.parse(given["decoder"], ("decoder",)).resolved(),
        "scorer": SCORERS.parse(given["scorer"], ("scorer",)).resolved(),
        "train": TrainConfig.parse(given["train"], ("train",)).model_dump(mode="json"),
    }


def own_sections(model: Any) -> dict[str, Any]:
    given = model if isinstance(model, dict) else {}
    return {section: given[section] for section in RECIPE_SECTIONS if given.get(section) is not None}


def own_seeds(model: Any) -> dict[str, Any]:
    return {"seeds": model["seeds"]} if isinstance(model, dict) and model.get("seeds") is not None else {}


def _seeds_of(name: str, recipe: Recipe, config: StudyConfig) -> list[int]:
    own = own_seeds(config.models[name])
    seeds = _OwnSeeds.parse({"seeds": config.seeds, **own}, ("models", name)).seeds
    try:
        return recipe.model.choose_seeds(seeds, bool(own), recipe.parts)
    except InputError as error:
        raise SettingError(("models", name, "seeds"), str(error)) from None


def _recipes(config: StudyConfig) -> dict[str, Recipe]:
    shared = shared_sections(config)
    recipes = {}
    for name, model in config.models.items():
        own = {section: merge(shared[section], given, (section,)) for section, given in own_sections(model).items()}
        if isinstance(model, dict):
            model = {key: value for key, value in model.items() if key not in (*RECIPE_SECTIONS, "seeds")}
        sections = filled_recipe({**shared, **own, "model": model}, config.defaults)
        recipes[name] = Recipe.parse(sections, ("models", name))
    return recipes


def _concerns(key: str, model: str, config: StudyConfig) -> bool:
    """Whether a swept key can affect this model, rather than belonging to another."""
    owners = [name for name in config.models if f"{key}.".startswith(f"models.{name}.")]
    return not owners or max(owners, key=len) == model
