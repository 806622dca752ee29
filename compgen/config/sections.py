"""The keys of a study that never shape its runs: `figures:`, `tables:`, `slurm:` and `track:`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from compgen.config.style import AxisRange, Inches, Width
from generator.common.errors import KeyPath, SettingError, suggest
from generator.common.settings import Count, CountOrZero, Settings

TrackerName = Literal["tensorboard", "wandb"]
FIT_THRESHOLD = 0.8  # the published study's rule
# compgen finds and requeues its jobs through these.
_RESERVED = ("array", "job-name", "output", "error", "signal", "chdir", "requeue", "no-requeue", "wrap", "clusters")
# sbatch's names for the settings of `Slurm`.
_SAME_OPTION = {
    "time": "minutes",
    "partition": "partition",
    "account": "account",
    "cpus-per-task": "cpus",
    "mem": "memory_gb",
    "gres": "gpus",
}


def _check_figure_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("this name becomes a file's, so use up to 64 letters, digits, '_' and '-'")
    return name


FigureName = Annotated[str, AfterValidator(_check_figure_name)]


class Declared(Settings):
    """What a study's own figures and tables share. Each role is `model`, `split`, `seed`, a swept key or a fact."""

    where: dict[str, Any] = Field(
        default_factory=dict, description="keep only these values, as in {split: [test, ood]}"
    )
    caption: str = Field(default="", description="the caption; by default it is made from the keys")

    @property
    def roles(self) -> list[str]:
        """The keys that tell one mark or cell from another."""
        raise NotImplementedError

    def facts(self, swept: list[str]) -> list[str]:
        """The names that are no column of every run."""
        return list(dict.fromkeys(name for name in (*self.roles, *self.where) if name not in columns(swept)))


class DeclaredFigure(Declared):
    """An entry of `figures:`."""

    x: str = Field(description="along the x axis: model, split, seed, a swept key, a fact or epoch")
    y: str = Field(default="accuracy", description="accuracy or, against epoch, a column of history.csv")
    hue: str | None = Field(default="model", description="what sets colour and marker")
    panels: str | None = Field(default=None, description="what gets a panel for each value")
    width: Width = Field(default="column", description="column, page or a number of inches")
    height: Inches | None = Field(default=None, description="in inches; null follows the number of panels")
    y_range: AxisRange | None = Field(default=None, description="the ends of the y axis, as in [50, 100]")
    formats: Annotated[list[Literal["pdf", "svg", "png"]], Field(min_length=1)] = Field(
        default=["pdf", "png"], description="any of pdf, svg and png"
    )
    x_label: str | None = Field(default=None, description="the title of the x axis")
    y_label: str | None = Field(default=None, description="the title of the y axis")

    @property
    def roles(self) -> list[str]:
        """The keys along the x axis, of the hue and of the panels."""
        return [name for name in (self.x, self.hue, self.panels) if name]


class DeclaredTable(Declared):
    """An entry of `tables:`."""

    rows: str | Annotated[list[str], Field(min_length=1)] = Field(
        default="model", description="what labels the rows: model, split, seed, a swept key or a fact, or a list"
    )
    columns: str = Field(default="split", description="what labels the columns")

    @property
    def roles(self) -> list[str]:
        """The keys of the rows, then that of the columns."""
        return [*([self.rows] if isinstance(self.rows, str) else self.rows), self.columns]


def columns(swept: list[str]) -> list[str]:
    return ["model", "split", "seed", *swept]


def check_figures(figures: Mapping[str, DeclaredFigure], swept: list[str]) -> None:
    """Facts are known only once the data is made, so the report says if one is not there."""
    for name, figure in figures.items():
        where = ("figures", name)
        if len(set(figure.roles)) < len(figure.roles):
            raise SettingError(where, "x, hue and panels must differ; `hue` is `model` unless you set it, or to null")
        _check_selection(figure, where, swept)
        is_by_epoch = "epoch" in figure.facts(swept)
        if is_by_epoch and "split" in (*figure.roles, *figure.where):
            raise SettingError(where, "against epoch, choose the split with `y`, as in val_accuracy or watched_test")
        if (figure.y != "accuracy") != is_by_epoch:
            raise SettingError((*where, "y"), "y is `accuracy` or, against `x: epoch`, a column such as val_accuracy")


def check_tables(tables: Mapping[str, DeclaredTable], swept: list[str]) -> None:
    """As `check_figures`, for the entries of `tables:`."""
    for name, table in tables.items():
        where = ("tables", name)
        if len(set(table.roles)) < len(table.roles):
            raise SettingError(where, "rows and columns must differ; they are `model` and `split` unless you set them")
        _check_selection(table, where, swept)
        if "epoch" in table.facts(swept):
            raise SettingError(where, "a table shows final accuracy; for a curve by epoch, declare a figure")


def _check_selection(declared: Declared, where: KeyPath, swept: list[str]) -> None:
    if empty := [key for key, values in declared.where.items() if values == []]:
        raise SettingError((*where, "where", empty[0]), "give at least one value to keep")
    if len(facts := declared.facts(swept)) > 1:
        hint = suggest(facts[1], columns(swept))
        raise SettingError(where, f"results are sliced by one fact at a time, not by {' and '.join(facts)}. {hint}")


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
    minutes: Annotated[Count, Field(ge=2)] = Field(
        default=60, description="time limit of each job; a run that needs longer requeues itself"
    )
    cpus: Count = Field(default=1, description="cores for each job")
    memory_gb: Annotated[float, Field(gt=0)] | None = Field(
        default=None, description="memory for each job; null is the cluster's default"
    )
    gpus: CountOrZero = Field(default=0, description="GPUs for each job")
    parallel: Count = Field(default=256, description="most jobs that run at once")
    array_size: Count = Field(default=1000, description="most jobs in one job array")
    requeues: CountOrZero = Field(default=20, description="most times that a job requeues itself")
    setup: list[str] = Field(default_factory=list, description="shell lines to run before each job")
    options: dict[Annotated[str, Field(pattern=r"^[a-z][a-z-]*$")], bool | int | Line] = Field(
        default_factory=dict, description="further sbatch options, by their long names"
    )

    def unused_settings(self) -> dict[str, str]:
        return {
            key: f"slurm.options.{option} replaces it"
            for option, key in _SAME_OPTION.items()
            if self.options.get(option)
        }

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: dict[str, bool | int | str]) -> dict[str, bool | int | str]:
        if reserved := [name for name in options if name in _RESERVED]:
            raise ValueError(f"compgen sets --{reserved[0]} itself; remove it")
        return options
