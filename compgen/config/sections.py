"""The keys of a study that never shape its runs: `figures:`, `slurm:` and `track:`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from generator.common.errors import SettingError, suggest
from generator.common.settings import Count, Natural, Settings

TrackerName = Literal["tensorboard", "wandb"]
FIT_THRESHOLD = 0.8  # the published study's rule
# compgen finds and requeues its jobs through these.
_RESERVED = ("array", "job-name", "output", "error", "signal", "chdir", "requeue", "no-requeue", "wrap")


def _check_figure_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("a figure's name is its file's, so use up to 64 letters, digits, '_' and '-'")
    return name


FigureName = Annotated[str, AfterValidator(_check_figure_name)]


class DeclaredFigure(Settings):
    """`x`, `hue` and `panels` are each `model`, `split`, `seed` or a swept key; one may be a fact or `epoch`."""

    x: str
    y: str = "accuracy"  # against `epoch`, a column of history.csv
    hue: str | None = "model"
    panels: str | None = None
    where: dict[str, Any] = Field(default_factory=dict)
    width: Annotated[float, Field(ge=1.5, le=20)] | Literal["column", "page"] = "column"
    formats: Annotated[list[Literal["pdf", "svg", "png"]], Field(min_length=1)] = ["pdf", "png"]  # noqa: RUF012
    x_label: str | None = None
    y_label: str | None = None
    caption: str = ""

    @property
    def roles(self) -> dict[str, str]:
        return {role: name for role in ("x", "hue", "panels") if (name := getattr(self, role))}

    def facts(self, swept: list[str]) -> list[str]:
        """The names that are no column of every run."""
        return list(dict.fromkeys(name for name in (*self.roles.values(), *self.where) if name not in columns(swept)))


def columns(swept: list[str]) -> list[str]:
    return ["model", "split", "seed", *swept]


def check_figures(figures: Mapping[str, DeclaredFigure], swept: list[str]) -> None:
    """Facts are known only once the data is made, so the report says if one is not there."""
    for name, figure in figures.items():
        where = ("figures", name)
        facts = figure.facts(swept)
        if len(set(figure.roles.values())) < len(figure.roles):
            raise SettingError(where, "x, hue and panels must differ; `hue` is `model` unless you set it, or to null")
        if empty := [key for key, values in figure.where.items() if values == []]:
            raise SettingError((*where, "where", empty[0]), "give at least one value to keep")
        if len(facts) > 1:
            hint = suggest(facts[1], columns(swept))
            raise SettingError(where, f"results are sliced by one fact at a time, not by {' and '.join(facts)}. {hint}")
        if "epoch" in facts and "split" in (*figure.roles.values(), *figure.where):
            raise SettingError(where, "against epoch, choose the split with `y`, as in val_accuracy or watched_test")
        if (figure.y != "accuracy") != ("epoch" in facts):
            raise SettingError((*where, "y"), "y is `accuracy` or, against `x: epoch`, a column such as val_accuracy")


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line, as it goes into a job script")
    return text


Line = Annotated[str, AfterValidator(_one_line)]


class Slurm(Settings):
    """What each run asks for. None leaves it to the cluster."""

    partition: Line | None = Field(
        default=None, description="the partition to submit to; null is the cluster's default"
    )
    account: Line | None = Field(default=None, description="the account to charge")
    minutes: Annotated[int, Field(ge=2)] = Field(
        default=60, description="time limit of each job; a run that needs longer requeues itself"
    )
    cpus: Count = Field(default=1, description="cores for each job")
    memory_gb: Annotated[float, Field(gt=0)] | None = Field(
        default=None, description="memory for each job; null is the cluster's default"
    )
    gpus: Natural = Field(default=0, description="GPUs for each job")
    parallel: Count = Field(default=256, description="most jobs that run at once")
    requeues: Natural = Field(default=20, description="most times that a job requeues itself")
    setup: list[str] = Field(default_factory=list, description="shell lines to run before each job")
    options: dict[Annotated[str, Field(pattern=r"^[a-z][a-z-]*$")], bool | int | Line] = Field(
        default_factory=dict, description="further sbatch options, by their long names"
    )

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: dict[str, bool | int | str]) -> dict[str, bool | int | str]:
        if reserved := [name for name in options if name in _RESERVED]:
            raise ValueError(f"compgen sets --{reserved[0]} itself; remove it")
        return options
