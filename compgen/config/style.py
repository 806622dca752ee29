"""The `style:` key: how a study's figures and tables look. It never shapes a run or a CSV file."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from generator.common.settings import Settings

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

    def inches(self, width: float | str) -> float:
        """Return a width in inches. `width` is "column", "page" or already a number of inches."""
        if not isinstance(width, str):
            return width
        column, page = _WIDTHS[self.venue]
        column = self.column_width or column
        return column if width == "column" else max(page, column)
