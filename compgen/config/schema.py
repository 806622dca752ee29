"""The top-level keys of a study file."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from compgen.config.comparisons import PlannedComparison
from compgen.config.sections import (
    FIT_THRESHOLD,
    DeclaredFigure,
    DeclaredTable,
    FigureName,
    Slurm,
    TrackerName,
)
from compgen.config.style import Style
from generator.common import limits
from generator.common.settings import Settings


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
    defaults: dict[str, dict[str, Any]] = Field(
        default_factory=dict, description="written by `run`: the values of the settings that a part leaves unstated"
    )
    format_version: int | None = Field(default=None, description="written by `run`")
    track: list[TrackerName] = Field(default_factory=list, description="tensorboard, wandb or both")

    @field_validator("name", "description", mode="before")
    @classmethod
    def _numbers_are_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | float) else value

    @field_validator("defaults")
    @classmethod
    def _check_defaults(cls, defaults: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for kind, by_name in defaults.items():
            if kind != "train" and not all(isinstance(settings, dict) for settings in by_name.values()):
                raise ValueError(f"{kind} needs settings by a part's name; restore the file, or remove `defaults`")
        return defaults

    @classmethod
    def of(cls, values: dict[str, Any]) -> "StudyConfig":
        """A heading with nothing under it is as good as absent."""
        return cls.parse(
            {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
        )
