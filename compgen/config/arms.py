"""The arms of a study (each is one model at one point of the sweep), and the settings that none of them uses."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from compgen.config.overrides import RECIPE_SECTIONS, assign, merge
from compgen.config.schema import Seeds, StudyConfig
from compgen.config.tuning import Search, Trial, search_of, setting_of
from compgen.config.yaml_reader import Document, as_text
from compgen.decoding.decoders import DECODERS
from compgen.defaults import filled_data, filled_recipe
from compgen.metrics.scorers import SCORERS
from compgen.models.architecture import MODELS, Architecture
from compgen.recipe import Recipe
from compgen.train_config import TrainConfig
from generator.common import limits
from generator.common.errors import InputError, KeyPath, SettingError, dotted, listed, suggest
from generator.common.paths import paths_in, short_names, with_absolute_paths, with_texts_replaced
from generator.common.settings import Settings
from generator.extra_splits import ExtraSplits, parse_data
from generator.formats import FORMATS
from generator.formats.base import Aligned, Plain
from generator.tasks import Task

_OVERRULED = "every model has its own"
_TUNED = "`tune` chooses the value"
_SPELLED_OUT = 3  # a section that states this many defaults lists all its settings, as `init --all` does


class SettingUse:
    """Is told of each place where a setting applies, and warns of those that are unused in all of them.

    Args:
        document: the study's values, and where each came from.
        source: the study's own file, if it has one.
        swept: its swept keys.
    """

    def __init__(self, document: Document, source: Path | None, swept: Collection[str]) -> None:
        self._origins = document.origins
        self._source = source
        self._is_spelled_out = "format_version" in document.values  # by `run`, with the defaults of its day
        self._swept = swept
        self._used: set[KeyPath] = set()
        self._reasons: dict[KeyPath, str] = {}

    def add(
        self,
        path: KeyPath,
        given: Any,
        settings: Settings,
        overruled: Collection[str] = (),
        tuned: Collection[str] = (),
    ) -> None:
        """Note the values `given` at `path`, which became `settings` except for the `overruled` and `tuned` keys."""
        if not isinstance(given, Mapping) or not given:
            return
        unused = settings.unused_settings() | dict.fromkeys(overruled, _OVERRULED) | dict.fromkeys(tuned, _TUNED)
        kind: Any = type(settings)
        defaults = _defaults(kind)
        at_default = {key for key in given if key in defaults and given[key] == defaults[key]}
        for key in given:
            where = (*path, key)
            if key not in unused:
                self._used.add(where)
                continue
            is_listed = self._is_spelled_out or (key in at_default and len(at_default) >= _SPELLED_OUT)
            if self._is_changed(where) or not is_listed:
                self._reasons.setdefault(where, unused[key])

    def add_model(
        self, name: str, recipe: Recipe, model: Any, study: Mapping[str, Any], tuned: Collection[str]
    ) -> None:
        """Note a model's own settings, and the shared ones of the `study`, at one point of the sweep."""
        own = model if isinstance(model, dict) else {}
        settings_tuned = [setting_of(key, name).rpartition(".") for key in tuned]
        self.add(("models", name), own, recipe.model, tuned=[key for role, _, key in settings_tuned if not role])
        for role in RECIPE_SECTIONS:
            if role in recipe.model.fixed_sections:
                continue
            settings = getattr(recipe, role)
            shared = study.get(role)
            keys_tuned = [key for section, _, key in settings_tuned if section == role]
            self.add(("models", name, role), own.get(role), settings, tuned=keys_tuned)
            shared_name = shared.get("name") if isinstance(shared, dict) else shared
            if role != "train" and shared_name not in (None, settings.part_name) and not isinstance(settings, Aligned):
                self._reasons.setdefault((role,), _OVERRULED)
                continue
            self._used.add((role,))
            overruled = own[role].keys() - {"name"} if isinstance(own.get(role), dict) else ()
            self.add((role,), shared, settings, overruled, keys_tuned)
        if own.get("seeds") is None:
            self._used.add(("seeds",))
        elif self._is_changed(("seeds",)) or study.get("seeds") not in (None, [0, 1, 2]):
            self._reasons.setdefault(("seeds",), _OVERRULED)

    def unused(self) -> dict[str, str]:
        """Return the reason for each, by its dotted key."""
        return {
            dotted(path): reason
            for path, reason in self._reasons.items()
            if path not in self._used and not (reason in (_OVERRULED, _TUNED) and self._is_inherited(path))
        }

    def _is_changed(self, path: KeyPath) -> bool:
        """By --set or by the sweep."""
        return dotted(path) in self._swept or self._origins.get(path, "").startswith("--set")

    def _is_inherited(self, path: KeyPath) -> bool:
        """Overruling what another file states is what `extends` is for."""
        origin = self._origins.get(path)
        return not (origin is None or self._is_changed(path) or origin.startswith(f"{self._source}, line"))


def unused_warnings(unused: Mapping[str, str]) -> list[str]:
    """Return one warning for each reason."""
    by_reason = defaultdict(list)
    for key, reason in unused.items():
        by_reason[reason].append(key)
    return [
        f"{listed(keys)} {'has' if len(keys) == 1 else 'have'} no effect, since {reason}"
        for reason, keys in by_reason.items()
    ]


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    fields = {key: field for key, field in kind.model_fields.items() if not field.is_required()}
    values = {key: None if field.default_factory else field.default for key, field in fields.items()}
    return to_jsonable_python(values, serialize_unknown=True)


# From a study's models and sweep to its arms: one for each model at each point of the sweep.


_SWEEPABLE = ("data", "models", "parameters", *RECIPE_SECTIONS)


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
    search: Search | None = None  # with `tune`
    parameters: int | str | None = None  # the number that its width is fitted to, or the model that has it

    @property
    def trials(self) -> list[Trial]:
        """Every setting that it may be trained with. Without `tune`, that is only its own."""
        return self.search.trials if self.search else [Trial({}, self.recipe)]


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
            if task_at[of_data].labels_every_token() and recipe.can_label_in_place and recipe.format == Plain():
                recipe = replace(recipe, format=Aligned())
            swept = {
                key: labels[id(value)]
                for key, value in point.items()
                if _concerns(key, name, at_point) and key.partition(".")[0] not in recipe.model.fixed_sections
            }
            if (place := (name, *swept.items())) not in arms:
                model = at_point.models[name]
                search = search_of(name, recipe, config.tune, own_tune(model).get("tune"), config.models)
                seeds = _seeds_of(name, recipe, at_point)
                arms[place] = Arm(name, swept, task_at[of_data], recipe, seeds, "", search, at_point.parameters)
                _check_free_settings(arms[place], config.models, document)
                use.add_model(name, recipe, model, values, search.keys if search else ())
    extra_splits = [(tasks[settings], extra) for settings, extra in extras.items() if extra.given]
    return list(tasks.values()), _with_short_paths(list(arms.values()), config), extra_splits


def _check_free_settings(arm: Arm, models: Collection[str], document: Document) -> None:
    """Refuse a setting that two of `sweep`, `tune`, `parameters` and --set would decide."""
    if isinstance(arm.parameters, str) and arm.parameters not in models:
        reason = f"give a whole number, or a model's name. {suggest(arm.parameters, models)}"
        raise SettingError(("parameters",), reason)
    tuned = {setting_of(key, arm.model) for key in arm.search.keys} if arm.search else set()
    swept = {setting_of(key, arm.model) for key in arm.swept}
    changed = {
        setting_of(dotted(path), arm.model) for path, origin in document.origins.items() if origin.startswith("--set")
    }
    for setting in sorted(tuned & (swept | changed)):
        cure = "keep one of them" if setting in swept else "turn it off with --set tune=null"
        raise SettingError(("tune",), f"{setting} is tuned, which would overrule its other value; {cure}")
    widths = set(arm.recipe.model.width_settings()) if arm.parameters else set()
    for setting in sorted(widths & (tuned | swept)):
        raise SettingError(("parameters",), f"it decides the {setting} of {arm.model!r}, so do not sweep or tune that")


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
        "train": TrainConfig.from_values(given["train"], ("train",)).model_dump(mode="json"),
    }


def own_sections(model: Any) -> dict[str, Any]:
    given = model if isinstance(model, dict) else {}
    return {section: given[section] for section in RECIPE_SECTIONS if given.get(section) is not None}


def own_seeds(model: Any) -> dict[str, Any]:
    return {"seeds": model["seeds"]} if isinstance(model, dict) and model.get("seeds") is not None else {}


def own_tune(model: Any) -> dict[str, Any]:
    return {"tune": model["tune"]} if isinstance(model, dict) and model.get("tune") is not None else {}


def _seeds_of(name: str, recipe: Recipe, config: StudyConfig) -> list[int]:
    own = own_seeds(config.models[name])
    seeds = _OwnSeeds.from_values({"seeds": config.seeds, **own}, ("models", name)).seeds
    try:
        return recipe.model.choose_seeds(seeds, bool(own), {**recipe.parts, "train": recipe.train})
    except InputError as error:
        raise SettingError(("models", name, "seeds"), str(error)) from None


def _recipes(config: StudyConfig) -> dict[str, Recipe]:
    shared = shared_sections(config)
    recipes = {}
    for name, model in config.models.items():
        own = {section: merge(shared[section], given, (section,)) for section, given in own_sections(model).items()}
        if isinstance(model, dict):
            model = {key: value for key, value in model.items() if key not in (*RECIPE_SECTIONS, "seeds", "tune")}
        sections = filled_recipe({**shared, **own, "model": model}, config.defaults)
        recipes[name] = Recipe.parse(sections, ("models", name))
    return recipes


def _concerns(key: str, model: str, config: StudyConfig) -> bool:
    """Whether a swept key can affect this model, rather than belonging to another."""
    owners = [name for name in config.models if f"{key}.".startswith(f"models.{name}.")]
    return not owners or max(owners, key=len) == model


# Which arm each one takes its first weights from, by `train.start_from`.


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
        for each in (arm, arms[found]):
            if each.search and any(trial.recipe.model != each.recipe.model for trial in each.search.trials):
                raise SettingError(where, f"these two share weights, so tune only the `train` keys of {each.model!r}")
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
