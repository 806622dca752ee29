"""A study as typed, frozen objects: one arm per model and point of the sweep."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from compgen.config.comparisons import PlannedComparison, check_model_names
from compgen.config.overrides import RECIPE_SECTIONS, assign, merge
from compgen.config.recipe import Recipe
from compgen.config.sections import (
    FIT_THRESHOLD,
    DeclaredFigure,
    DeclaredTable,
    FigureName,
    Slurm,
    TrackerName,
    check_figures,
    check_tables,
)
from compgen.config.style import Style
from compgen.config.unused import SettingUse
from compgen.config.yaml_reader import Document, as_text
from compgen.decoding.decoders import DECODERS
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic
from compgen.metrics.scorers import SCORERS
from compgen.models.architecture import MODELS, Architecture
from compgen.train_config import TrainConfig
from generator.common import limits
from generator.common.errors import InputError, SettingError, suggest
from generator.common.paths import with_absolute_paths
from generator.common.settings import Settings
from generator.extra_splits import EXTRA_SPLITS, ExtraSplits, parse_data
from generator.formats import FORMATS
from generator.tasks import Task

_SWEEPABLE = ("data", "models", *RECIPE_SECTIONS)


def _check_name(name: str) -> str:
    if not (name.strip() and name.isprintable()):
        raise ValueError("a name must be one line of visible text")
    return name


def _check_pair(facts: Any) -> Any:
    if not isinstance(facts, list | tuple) or len(facts) != 2 or facts[0] == facts[1]:
        raise ValueError("a heat map is two different facts in brackets of their own, as in [[ops, depth]]")
    return facts


def _check_seeds(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is repeated, which would count one run twice")
    return seeds


Name = Annotated[str, AfterValidator(_check_name)]
FactPair = Annotated[tuple[Name, Name], BeforeValidator(_check_pair)]
Seeds = Annotated[list[Annotated[int, Field(ge=0, le=limits.SEED)]], Field(min_length=1), AfterValidator(_check_seeds)]


class _OwnSeeds(Settings):
    seeds: Seeds


class PublishedCurves(Settings):
    """Accuracy on `test` by model and swept value, to be drawn beside ours."""

    source: Name = Field(description="the paper that the figures are from")
    against: str | None = Field(default=None, description="the swept key; null is whichever is swept")
    accuracy: dict[str, dict[float, Annotated[float, Field(ge=0, le=1)]]] = Field(
        description="accuracy on test from 0 to 1, by model and then by swept value"
    )


class StudyConfig(Settings):
    """The top level of a study file. Each part checks its own section."""

    name: Name = Field(description="results go to results/<name>")
    description: str = Field(default="", description="the question, shown at the top of the report")
    cost: str = Field(default="", description="how long it takes, shown by `list`")
    # The loader has followed it. It is listed so that a misspelling gets the hint.
    extends: None = Field(default=None, description="a study whose settings this one starts from")
    plugins: list[str] = Field(
        default_factory=list, description="Python files or packages that register your own parts"
    )
    data: dict[str, Any] = Field(description="the task that makes the splits, and its settings")
    models: dict[Name, Any] = Field(
        default_factory=dict, description="any names; a model may carry its own train: and format:"
    )
    example_models: bool = Field(
        default=False, description="if true, a study that extends this one and lists models gets only those it lists"
    )
    format: Any = Field(default="plain", description="how a problem is written for the model")
    decoder: Any = Field(default="greedy", description="how the model's answer is generated")
    scorer: Any = Field(default="exact", description="how the answer is judged")
    train: dict[str, Any] = Field(default_factory=dict, description="training settings shared by all models")
    seeds: Seeds = Field(default_factory=lambda: [0, 1, 2], description="each model is trained once per seed")
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(
        default_factory=dict, description="a grid over any keys, as in {train.lr: [1e-3, 3e-3]}"
    )
    published_curves: PublishedCurves | None = Field(
        default=None, description="figures from a paper, to draw beside the sweep"
    )
    diagnostics: list[Any] = Field(
        default_factory=list, description="further measures for the report, such as ladder or subtasks"
    )
    fit_threshold: Annotated[float, Field(ge=0, le=1)] = Field(
        default=FIT_THRESHOLD, description="a run with a lower training accuracy gets a caution"
    )
    hidden_models: list[str] = Field(
        default_factory=list, description="models to leave out of tables and figures, such as a curriculum's stages"
    )
    comparisons: list[PlannedComparison] = Field(
        default_factory=list, description="comparisons to correct together, as in [{model: ours, against: lstm}]"
    )
    figures: dict[FigureName, DeclaredFigure] = Field(default_factory=dict, description="figures of your own, by name")
    tables: dict[FigureName, DeclaredTable] = Field(default_factory=dict, description="tables of your own, by name")
    style: Style = Field(
        default=Style(), description="how figures and tables look, as in {venue: acl, models: {lstm: Our LSTM}}"
    )
    heat_maps: list[FactPair] = Field(
        default_factory=list, description="pairs of facts to draw accuracy over, as in [[ops, intermediate_digits]]"
    )
    slurm: Slurm = Field(
        default=Slurm(), description="for --executor slurm, as in {partition: gpu, gpus: 1, minutes: 60}"
    )
    track: list[TrackerName] = Field(default_factory=list, description="tensorboard, wandb or both")

    @field_validator("name", "description", mode="before")
    @classmethod
    def _numbers_are_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | float) else value

    @classmethod
    def of(cls, values: dict[str, Any]) -> "StudyConfig":
        """A heading with nothing under it is as good as absent."""
        return cls.parse(
            {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
        )


@dataclass(frozen=True)
class Arm:
    model: str
    swept: dict[str, str]  # the sweep's values as text, without the keys of other models
    task: Task
    recipe: Recipe
    seeds: list[int]
    control: str = ""


@dataclass(frozen=True)
class Study:
    config: StudyConfig
    tasks: list[Task]  # more than one when the sweep moves the data
    arms: list[Arm]
    diagnostics: list[Diagnostic]
    resolved: dict[str, Any]
    document: Document
    source: Path | None
    unused: dict[str, str]  # the dotted keys that it states to no effect, and why
    extra_splits: list[tuple[Task, ExtraSplits]]  # of each task that has any

    def extra_splits_of(self, task: Task) -> ExtraSplits:
        return next((extra for owner, extra in self.extra_splits if owner == task), ExtraSplits())

    @classmethod
    def of(cls, document: Document, source: Path | None) -> "Study":
        config = StudyConfig.of(document.values)
        use = SettingUse(document, source, config.sweep)
        tasks, arms, extra_splits = _expand(config, document, use)
        require_beginnings(arms)
        check_model_names(config.comparisons, config.hidden_models, config.models)
        check_figures(config.figures, list(config.sweep))
        check_tables(config.tables, list(config.sweep))
        if (runs := sum(len(arm.seeds) for arm in arms)) > limits.RUNS:
            raise SettingError(("models",), f"{runs:,} runs pass the limit of {limits.RUNS:,}; split the study")
        diagnostics = _diagnostics(config)
        resolved = with_absolute_paths(_resolve(config, tasks[0], arms))
        use.add(("slurm",), document.values.get("slurm"), config.slurm)
        for index, spec in enumerate(config.diagnostics):
            use.add(("diagnostics", index), spec, DIAGNOSTICS.parse(spec))
        return cls(config, tasks, arms, diagnostics, resolved, document, source, use.unused(), extra_splits)


def _expand(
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
        of_data = _frozen([value for key, value in point.items() if key.partition(".")[0] == "data"])
        if of_data not in task_at:
            task, extra = parse_data(at_point.data)
            settings = _frozen(task.resolved())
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
    return list(tasks.values()), list(arms.values()), extra_splits


def _frozen(value: Any) -> Hashable:
    """A form of YAML values that a set can hold, and that is equal whenever they are."""
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _grid(config: StudyConfig) -> list[dict[str, Any]]:
    for key, values in config.sweep.items():
        section = key.partition(".")[0]
        if section not in _SWEEPABLE:
            raise SettingError(("sweep", key), f"{section!r} cannot be swept. {suggest(section, _SWEEPABLE)}")
        if len(set(map(_frozen, values))) < len(values):
            raise SettingError(("sweep", key), "a value is repeated")
    runs = math.prod(map(len, config.sweep.values())) * max(len(config.models), 1) * len(config.seeds)
    if runs > limits.RUNS:
        raise SettingError(("sweep",), f"{runs:,} runs pass the limit of {limits.RUNS:,}; split the study")
    return [dict(zip(config.sweep, point, strict=True)) for point in product(*config.sweep.values())]


def _values_at(point: dict[str, Any], document: Document) -> dict[str, Any]:
    """The keys that shape runs, at one point of the sweep. Copying the sweep itself for each would be quadratic."""
    values = _copy({key: value for key, value in document.values.items() if key in (*_SWEEPABLE, "name", "seeds")})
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


def _diagnostics(config: StudyConfig) -> list[Diagnostic]:
    by_name: dict[str, Diagnostic] = {}
    for index, spec in enumerate(config.diagnostics):
        diagnostic = DIAGNOSTICS.parse(spec, ("diagnostics", index))
        if by_name.setdefault(diagnostic.part_name, diagnostic) != diagnostic:
            raise SettingError(("diagnostics", index), "it is listed twice with different settings; keep one")
    return list(by_name.values())


def _shared_sections(config: StudyConfig) -> dict[str, Any]:
    return {
        "format": FORMATS.parse(config.format, ("format",)).resolved(),
        "decoder": DECODERS.parse(config.decoder, ("decoder",)).resolved(),
        "scorer": SCORERS.parse(config.scorer, ("scorer",)).resolved(),
        "train": TrainConfig.parse(config.train, ("train",)).model_dump(mode="json"),
    }


def _own_sections(model: Any) -> dict[str, Any]:
    given = model if isinstance(model, dict) else {}
    return {section: given[section] for section in RECIPE_SECTIONS if given.get(section) is not None}


def _own_seeds(model: Any) -> dict[str, Any]:
    return {"seeds": model["seeds"]} if isinstance(model, dict) and model.get("seeds") is not None else {}


def _seeds_of(name: str, recipe: Recipe, config: StudyConfig) -> list[int]:
    own = _own_seeds(config.models[name])
    seeds = _OwnSeeds.parse({"seeds": config.seeds, **own}, ("models", name)).seeds
    try:
        return recipe.model.choose_seeds(seeds, bool(own), recipe.parts)
    except InputError as error:
        raise SettingError(("models", name, "seeds"), str(error)) from None


def _recipes(config: StudyConfig) -> dict[str, Recipe]:
    shared = _shared_sections(config)
    recipes = {}
    for name, model in config.models.items():
        own = {section: merge(shared[section], given, (section,)) for section, given in _own_sections(model).items()}
        if isinstance(model, dict):
            model = {key: value for key, value in model.items() if key not in (*RECIPE_SECTIONS, "seeds")}
        recipes[name] = Recipe.parse({**shared, **own, "model": model}, ("models", name))
    return recipes


def _concerns(key: str, model: str, config: StudyConfig) -> bool:
    """Whether a swept key can affect this model, rather than belonging to another."""
    owners = [name for name in config.models if f"{key}.".startswith(f"models.{name}.")]
    return not owners or max(owners, key=len) == model


def _resolve(config: StudyConfig, task: Task, arms: list[Arm]) -> dict[str, Any]:
    """Every default filled in. A section that the sweep reshapes stays as the user wrote it."""
    recipes = {arm.model: arm.recipe for arm in arms}
    models = {
        name: {**recipes[name].model.resolved(), **_own_sections(model), **_own_seeds(model)}
        if name in recipes
        else model
        for name, model in config.models.items()
    }
    data = task.resolved()
    if config.data.get(EXTRA_SPLITS):
        data.setdefault(EXTRA_SPLITS, config.data[EXTRA_SPLITS])
    sections = {"data": data, "models": models, **_shared_sections(config)}
    for section in {key.partition(".")[0] for key in config.sweep} - {"train"}:
        sections[section] = getattr(config, section)
    heading = {"name": config.name, "description": config.description, "plugins": config.plugins}
    closing: dict[str, Any] = {
        "seeds": config.seeds,
        "sweep": config.sweep,
        "track": config.track,
        "slurm": config.slurm.changed(),
    }
    presentation = {"published_curves", "diagnostics", "fit_threshold", "figures", "heat_maps", "tables", "style"}
    presentation |= {"hidden_models", "comparisons"}
    closing |= {key: value for key, value in config.changed().items() if key in presentation}
    if config.diagnostics:
        closing["diagnostics"] = config.diagnostics  # as it was given, so that its paths are made absolute
    return {**heading, **sections, **closing}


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


def require_beginnings(arms: Sequence[Arm]) -> None:
    parents = find_parents(arms)
    for arm, earlier in zip(arms, parents, strict=True):
        met = {arm.model}
        while earlier is not None:
            if arms[earlier].model in met:
                raise SettingError(("models", arm.model), "models start from one another in a circle")
            met.add(arms[earlier].model)
            earlier = parents[earlier]
