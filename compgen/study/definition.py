"""A study as typed, frozen objects: one arm per model and point of the sweep."""

import math
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from compgen.evaluation.decoders import DECODERS
from compgen.evaluation.scorers import SCORERS
from compgen.study.overrides import RECIPE_SECTIONS, assign, merge
from compgen.study.presentation import FIT_THRESHOLD, DeclaredFigure, FigureName, check_figures
from compgen.study.recipe import Recipe
from compgen.study.slurm_settings import Slurm
from compgen.study.stages import require_beginnings
from compgen.study.tracking import TrackerName
from compgen.study.yaml_reader import Document, as_text
from compgen.training.settings import Training
from generator import limits
from generator.errors import SettingError, suggest
from generator.formats import FORMATS
from generator.settings import Natural, Settings
from generator.tasks import TASKS, Task

_SWEEPABLE = ("data", "models", *RECIPE_SECTIONS)


def _check_name(name: str) -> str:
    if not (name.strip() and name.isprintable()):
        raise ValueError("a name must be one line of visible text")
    return name


def _check_seeds(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is repeated, which would count one run twice")
    return seeds


Name = Annotated[str, AfterValidator(_check_name)]
Seeds = Annotated[list[Natural], Field(min_length=1), AfterValidator(_check_seeds)]


class _OwnSeeds(Settings):
    seeds: Seeds


class PublishedCurves(Settings):
    """Accuracy on `test` by model and swept value, to be drawn beside ours."""

    source: Name
    against: str | None = None  # the swept key; None: whichever is swept
    accuracy: dict[str, dict[float, Annotated[float, Field(ge=0, le=1)]]]


class Outline(Settings):
    """The top level of a study file. Each part checks its own section."""

    name: Name
    description: str = ""
    cost: str = ""
    extends: None = None  # the loader has followed it; listed so that a misspelling gets the hint
    plugins: list[str] = Field(default_factory=list)
    data: dict[str, Any]
    models: dict[Name, Any] = Field(default_factory=dict)
    format: Any = "plain"
    decoder: Any = "greedy"
    scorer: Any = "exact"
    train: dict[str, Any] = Field(default_factory=dict)
    seeds: Seeds = Field(default_factory=lambda: [0, 1, 2])
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    published_curves: PublishedCurves | None = None
    diagnostics: list[Literal["ladder", "subtasks"]] = Field(default_factory=list)
    fit_threshold: Annotated[float, Field(ge=0, le=1)] = FIT_THRESHOLD
    figures: dict[FigureName, DeclaredFigure] = Field(default_factory=dict)
    slurm: Slurm = Slurm()
    track: list[TrackerName] = Field(default_factory=list)

    @field_validator("name", "description", mode="before")
    @classmethod
    def _numbers_are_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | float) else value

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Outline":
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
    outline: Outline
    tasks: list[Task]  # more than one when the sweep moves the data
    arms: list[Arm]
    resolved: dict[str, Any]
    document: Document
    source: Path | None

    @classmethod
    def of(cls, document: Document, source: Path | None) -> "Study":
        outline = Outline.of(document.values)
        tasks: list[Task] = []
        arms: list[Arm] = []
        for point in _grid(outline):
            at_point = Outline.of(_values_at(point, document))
            task = TASKS.parse(at_point.data, ("data",))
            if task not in tasks:
                tasks.append(task)
            for name, recipe in _recipes(at_point).items():
                swept = {key: as_text(value) for key, value in point.items() if _concerns(key, name, at_point)}
                if not any((arm.model, arm.swept) == (name, swept) for arm in arms):
                    arms.append(Arm(name, swept, task, recipe, _seeds_of(name, at_point)))
        require_beginnings(arms)
        check_figures(outline.figures, list(outline.sweep))
        if (runs := sum(len(arm.seeds) for arm in arms)) > limits.RUNS:
            raise SettingError(("models",), f"{runs:,} runs pass the limit of {limits.RUNS:,}; split the study")
        return cls(outline, tasks, arms, _resolve(outline, tasks[0], arms), document, source)


def _grid(outline: Outline) -> list[dict[str, Any]]:
    for key, values in outline.sweep.items():
        section = key.partition(".")[0]
        if section not in _SWEEPABLE:
            raise SettingError(("sweep", key), f"{section!r} cannot be swept. {suggest(section, _SWEEPABLE)}")
        if any(value in values[:place] for place, value in enumerate(values[: limits.RUNS])):
            raise SettingError(("sweep", key), "a value is repeated")
    runs = math.prod(map(len, outline.sweep.values())) * max(len(outline.models), 1) * len(outline.seeds)
    if runs > limits.RUNS:
        raise SettingError(("sweep",), f"{runs:,} runs pass the limit of {limits.RUNS:,}; split the study")
    return [dict(zip(outline.sweep, point, strict=True)) for point in product(*outline.sweep.values())]


def _values_at(point: dict[str, Any], document: Document) -> dict[str, Any]:
    values = deepcopy(document.values)
    for key, value in point.items():
        path = assign(values, key, value)
        document.origins[path] = document.origins.get(("sweep", key), "sweep")
    # If setting a key again changes anything, another key has overruled it and its column would lie.
    for key, value in point.items() if len(point) > 1 else ():
        again = deepcopy(values)
        with suppress(SettingError):  # what null dropped cannot be dropped again
            assign(again, key, value)
        if again != values:
            raise SettingError(("sweep", key), "another swept key sets the same thing; keep one of them")
    return values


def _shared_sections(outline: Outline) -> dict[str, Any]:
    return {
        "format": FORMATS.parse(outline.format, ("format",)).resolved(),
        "decoder": DECODERS.parse(outline.decoder, ("decoder",)).resolved(),
        "scorer": SCORERS.parse(outline.scorer, ("scorer",)).resolved(),
        "train": Training.parse(outline.train, ("train",)).model_dump(mode="json"),
    }


def _own_sections(model: Any) -> dict[str, Any]:
    given = model if isinstance(model, dict) else {}
    return {section: given[section] for section in RECIPE_SECTIONS if given.get(section) is not None}


def _own_seeds(model: Any) -> dict[str, Any]:
    return {"seeds": model["seeds"]} if isinstance(model, dict) and model.get("seeds") is not None else {}


def _seeds_of(name: str, outline: Outline) -> list[int]:
    return _OwnSeeds.parse({"seeds": outline.seeds, **_own_seeds(outline.models[name])}, ("models", name)).seeds


def _recipes(outline: Outline) -> dict[str, Recipe]:
    shared = _shared_sections(outline)
    recipes = {}
    for name, model in outline.models.items():
        own = {section: merge(shared[section], given, (section,)) for section, given in _own_sections(model).items()}
        if isinstance(model, dict):
            model = {key: value for key, value in model.items() if key not in (*RECIPE_SECTIONS, "seeds")}
        recipes[name] = Recipe.parse({**shared, **own, "model": model}, ("models", name))
    return recipes


def _concerns(key: str, model: str, outline: Outline) -> bool:
    """Whether a swept key can affect this model, rather than belonging to another."""
    owners = [name for name in outline.models if f"{key}.".startswith(f"models.{name}.")]
    return not owners or max(owners, key=len) == model


def _resolve(outline: Outline, task: Task, arms: list[Arm]) -> dict[str, Any]:
    """Every default filled in. A section that the sweep reshapes stays as the user wrote it."""
    recipes = {arm.model: arm.recipe for arm in arms}
    models = {
        name: {**recipes[name].model.resolved(), **_own_sections(model), **_own_seeds(model)}
        if name in recipes
        else model
        for name, model in outline.models.items()
    }
    sections = {"data": task.resolved(), "models": models, **_shared_sections(outline)}
    for section in {key.partition(".")[0] for key in outline.sweep} - {"train"}:
        sections[section] = getattr(outline, section)
    heading = {"name": outline.name, "description": outline.description, "plugins": outline.plugins}
    closing: dict[str, Any] = {
        "seeds": outline.seeds,
        "sweep": outline.sweep,
        "track": outline.track,
        "slurm": outline.slurm.changed(),
    }
    presentation = {"published_curves", "diagnostics", "fit_threshold", "figures"}
    closing |= {key: value for key, value in outline.changed().items() if key in presentation}
    return {**heading, **sections, **closing}
