"""A study's `tune:`, as the trials of each model."""

import math
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from typing import Any

from compgen.config.overrides import assign
from compgen.config.yaml_reader import as_text
from compgen.recipe import Recipe
from generator.common.errors import KeyPath, SettingError, dotted
from generator.common.paths import with_absolute_paths

AUTO = "auto"
RATE = "train.lr"
# `tune: auto` starts with FIRST_RATES, and goes on along RATES while the best one is at an end.
RATES = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 3e-1)
FIRST_RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
_MOST_TRIALS = 1000
_SECTIONS = ("train", "format", "decoder")
_NOT_TUNED = ("data", "scorer", "seeds", "arch", "parameters", "train.start_from")
_EXAMPLE = "give `auto`, or keys with lists of values, as in {train.lr: [1e-3, 3e-3, 1e-2]}"


@dataclass(frozen=True)
class Trial:
    values: dict[str, Any]  # by the keys of `tune`
    recipe: Recipe


@dataclass(frozen=True)
class Search:
    """The trials that one model may get. With `tune: auto`, only some of them are run."""

    trials: list[Trial]
    is_auto: bool = False

    @property
    def keys(self) -> list[str]:
        return list(self.trials[0].values)


def search_of(name: str, recipe: Recipe, shared: Any, own: Any, models: Collection[str]) -> Search | None:
    """Return a model's search, or None if it is not tuned.

    Args:
        name: the model's.
        recipe: its settings before tuning.
        shared: the study's `tune`.
        own: the model's, which takes the place of that. False turns tuning off.
        models: the names of all the study's models.
    """
    path: KeyPath = ("tune",) if own is None else ("models", name, "tune")
    given = shared if own is None else own
    if not given:
        return None
    if not recipe.train.epochs:
        if own:
            raise SettingError(path, "this model is not trained, so it has nothing to tune; remove it")
        return None
    if given == AUTO:
        rates = [rate for rate in RATES if rate >= recipe.train.min_lr]
        if not set(rates) & set(FIRST_RATES):
            raise SettingError(path, "train.min_lr is above the learning rates that `auto` tries; lower it")
        return Search([_trial(name, recipe, {RATE: rate}, path) for rate in rates], is_auto=True)
    if not isinstance(given, dict):
        raise SettingError(path, _EXAMPLE)
    grid = {}
    for key, values in given.items():
        if not (isinstance(values, list) and values):
            raise SettingError((*path, key), _EXAMPLE)
        if len(set(map(as_text, values))) < len(values):
            raise SettingError((*path, key), "a value is repeated")
        owners = [model for model in models if key.startswith(f"models.{model}.")]
        if not owners or max(owners, key=len) == name:
            grid[key] = values
    if math.prod(map(len, grid.values())) > _MOST_TRIALS:
        raise SettingError(path, f"its trials pass the limit of {_MOST_TRIALS:,} for a model; list fewer values")
    points = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
    return Search([_trial(name, recipe, point, path) for point in points]) if grid else None


def setting_of(key: str, model: str) -> str:
    """Return a tuned or swept key as it would stand under the model, such as `train.lr` or `dropout`."""
    return key.removeprefix(f"models.{model}.")


def _trial(name: str, recipe: Recipe, values: dict[str, Any], path: KeyPath) -> Trial:
    config = deepcopy(recipe.resolved())
    for key, value in values.items():
        setting = setting_of(key, name)
        section = setting.partition(".")[0]
        if section == "models":
            raise SettingError((*path, key), "there is no such model")
        if section in _NOT_TUNED or setting in _NOT_TUNED:
            raise SettingError((*path, key), "this changes what is measured, so it cannot be tuned; use `sweep`")
        assign(config, setting if section in _SECTIONS else f"model.{setting}", value)
    try:
        tuned = Recipe.parse(config)
    except SettingError as error:
        where = f"{dotted(error.path)}: " if error.path else ""
        raise SettingError(path, f"for the model {name!r}, with {as_text(values)}: {where}{error.reason}") from None
    if not tuned.train.epochs:
        raise SettingError(path, "a trial must train, so train.epochs cannot be 0")
    return Trial(with_absolute_paths(values), tuned)
