"""The keys of a study file, apart from those of its parts."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from generator.common import limits
from generator.common.errors import KeyPath, SettingError, suggest
from generator.common.settings import Count, CountOrZero, Settings

# The widths of a column and of the page, in inches, from each venue's LaTeX style.
_WIDTHS = {None: (3.3, 6.9), "acl": (3.03, 6.29), "icml": (3.25, 6.75), "neurips": (5.5, 5.5)}


def _check_label(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise ValueError("a display name must be one line of visible text")
    return text


def _check_distinct(names: dict[str, str]) -> dict[str, str]:
    shown = list(names.values())
    if repeated := [name for name in shown if shown.count(name) > 1]:
        raise ValueError(f"two are called {repeated[0]!r}, so a reader could not tell them apart; rename one")
    return names


def _check_range(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("give the lower end first, as in [50, 100]")
    return ends


Label = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_check_label)]
DisplayNames = Annotated[dict[str, Label], AfterValidator(_check_distinct)]
AxisRange = Annotated[tuple[float, float], AfterValidator(_check_range)]
Inches = Annotated[float, Field(ge=1, le=20)]
Width = Annotated[float, Field(ge=1.5, le=20)] | Literal["column", "page"]


class Style(Settings):
    """Display names, order, font and sizes, for every figure and table of a study."""

    models: DisplayNames = Field(default_factory=dict, description="display names of models, as in {lstm: Our LSTM}")
    splits: DisplayNames = Field(default_factory=dict, description="display names of splits, as in {ood: Longer}")
    labels: dict[str, Label] = Field(
        default_factory=dict, description="axis titles of facts and swept keys, as in {ops: Operators}"
    )
    model_order: list[str] = Field(default_factory=list, description="the models to show first, in this order")
    split_order: list[str] = Field(default_factory=list, description="the splits to show first, in this order")
    venue: Literal["acl", "icml", "neurips"] | None = Field(
        default=None, description="fit the columns of acl, icml or neurips; null is 3.3 inches, on a page of 6.9"
    )
    column_width: Annotated[float, Field(ge=2, le=20)] | None = Field(
        default=None, description="the width of a column in inches, in place of the venue's"
    )
    height: Inches | None = Field(
        default=None, description="the height in inches of a figure with one row of panels; taller ones scale with it"
    )
    font: Label | None = Field(
        default=None, description="an installed font, or sans-serif; null is STIXGeneral, like Times"
    )
    font_size: Annotated[float, Field(ge=4, le=30)] = Field(
        default=8.5, description="the size of the text in figures, in points"
    )
    accuracy_range: AxisRange | None = Field(
        default=None, description="the ends of accuracy axes in percent, as in [0, 100]; null fits the data"
    )
    stored_baselines: bool = Field(
        default=True, description="show the results that come with compgen, where they are for the same data"
    )

    def inches(self, width: float | str) -> float:
        """Return a width in inches. `width` is "column", "page" or already a number of inches."""
        if not isinstance(width, str):
            return width
        column, page = _WIDTHS[self.venue]
        column = self.column_width or column
        return column if width == "column" else max(page, column)


# `comparisons:` and `hidden_models:`, which say what the report shows of a study's models.


class PlannedComparison(Settings):
    """An entry of `comparisons:`."""

    model: str = Field(description="the model whose accuracy comes first")
    against: str = Field(description="the model whose accuracy is subtracted from it")
    splits: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="the splits to compare them on; null is every test split"
    )

    @field_validator("splits", mode="before")
    @classmethod
    def _list_one(cls, splits: Any) -> Any:
        return [splits] if isinstance(splits, str) else splits


def check_model_names(comparisons: Sequence[PlannedComparison], hidden: Sequence[str], models: Collection[str]) -> None:
    """Raise SettingError unless they name the study's models, and leave something to report."""

    def require_model(name: str, where: KeyPath) -> None:
        if name not in models:
            raise SettingError(where, f"there is no model {name!r}. {suggest(name, models)}")

    for index, name in enumerate(hidden):
        require_model(name, ("hidden_models", index))
    if hidden and set(models) <= set(hidden):
        raise SettingError(("hidden_models",), "every model is hidden; leave at least one to report")
    met = set()
    for index, comparison in enumerate(comparisons):
        pair = {"model": comparison.model, "against": comparison.against}
        for key, name in pair.items():
            require_model(name, ("comparisons", index, key))
            if name in hidden:
                raise SettingError(("comparisons", index, key), f"{name!r} is in hidden_models; take it out of either")
        if comparison.model == comparison.against:
            raise SettingError(("comparisons", index), "a model is compared with itself; name another")
        if frozenset(pair.values()) in met:
            raise SettingError(("comparisons", index), "these two are compared already; list all their splits there")
        met.add(frozenset(pair.values()))


# The keys of a study that never shape its runs: `figures:`, `tables:`, `slurm:` and `track:`.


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
    parameters: Annotated[int, Field(ge=1, le=10**10)] | Name | None = Field(
        default=None, description="fit each model's width to this many parameters, or to those of the model so named"
    )
    tune: Any = Field(
        default=None, description="choose settings on val: auto, or a grid as in {train.lr: [1e-3, 3e-3, 1e-2]}"
    )
    limit: Annotated[int, Field(ge=1, le=limits.ROWS)] | None = Field(
        default=None, description="score only a fixed sample of this many rows of each held-out split (--limit)"
    )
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

    @field_validator("parameters", mode="before")
    @classmethod
    def _whole_numbers_are_counts(cls, value: Any) -> Any:
        """YAML gives 5e4 as a float."""
        return int(value) if isinstance(value, float) and value.is_integer() else value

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
        return cls.from_values(
            {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
        )
