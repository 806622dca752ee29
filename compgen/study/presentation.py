"""The keys of a study that shape its report, and never its runs."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from generator.errors import SettingError, suggest
from generator.settings import Settings

FIT_THRESHOLD = 0.8  # the published study's rule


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
        where, facts = ("figures", name), figure.facts(swept)
        if len(set(figure.roles.values())) < len(figure.roles):
            raise SettingError(where, "x, hue and panels must differ; `hue` is `model` unless you set it, or to null")
        if empty := [key for key, values in figure.where.items() if values == []]:
            raise SettingError((*where, "where", empty[0]), "give at least one value to keep")
        if len(facts) > 1:
            cure = suggest(facts[1], columns(swept))
            raise SettingError(where, f"results are sliced by one fact at a time, not by {' and '.join(facts)}. {cure}")
        if "epoch" in facts and "split" in (*figure.roles.values(), *figure.where):
            raise SettingError(where, "against epoch, choose the split with `y`, as in val_accuracy or watched_test")
        if (figure.y != "accuracy") != ("epoch" in facts):
            raise SettingError((*where, "y"), "y is `accuracy` or, against `x: epoch`, a column such as val_accuracy")
