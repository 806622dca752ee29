"""How figures look: their sizes, fonts and colours."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from compgen.config.schema import Style
from compgen.report.names import Names

# matplotlib takes a character that the chosen font lacks from the first of these that has it.
_FALLBACK_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei")
_SAMPLE = "LSTM Transformer 4 operators Accuracy (%) 100"


@cache
def is_installed(family: str) -> bool:
    """Whether matplotlib can find a font of this name."""
    try:
        findfont(FontProperties(family=[family]), fallback_to_default=False)
    except ValueError:
        return False
    return True


def character_points() -> float:
    """Return the mean width of a character of matplotlib's current font, at its current size."""
    font = FontProperties()
    return font.get_size_in_points() * _character_ems(findfont(font))


@cache
def _character_ems(file: str) -> float:
    width, _, _ = text_to_path.get_text_width_height_descent(_SAMPLE, FontProperties(fname=file, size=1), ismath=False)
    return width / len(_SAMPLE)


def missing_characters(figure: Figure) -> set[str]:
    """Return the characters of the figure that none of their text's fonts has."""
    missing = set()
    for text in figure.findobj(Text):
        lacking = {character for character in text.get_text() if not character.isascii()}
        for family in text.get_fontfamily() if lacking else []:
            font = get_font(findfont(FontProperties(family=[family])))
            lacking = {character for character in lacking if not font.get_char_index(ord(character))}
        missing |= lacking
    return missing


# The look that all figures share: as wide as a paper's column, and legible without colour.
#
# Like matplotlib's own settings, the study's style and display names are set around the drawing, with `paper_style`.


GREY = "#666666"
ROW_INCHES = 2.0  # the height of a figure with one row of panels, before its legend
# Okabe and Ito's palette, without its yellow, then three of Paul Tol's.
_COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
)
# Markers repeat on another cycle than colours, so pairs stay distinct.
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
_HANDLE_CHARACTERS = 7  # the room that a legend takes for a line and the gaps beside it
# Without dates, a rebuild gives the same bytes.
_SAVING: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}
_SETTINGS = {
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "font.family": ["STIXGeneral"],  # looks like the Times of most papers, and comes with matplotlib
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5,
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "compgen",  # or every rebuild would differ
    "text.parse_math": False,  # a $ in a model's name is a dollar sign
}


@dataclass(frozen=True)
class Look:
    """A study's `style:` key, and the display names that follow from it."""

    style: Style = field(default_factory=Style)
    names: Names = field(default_factory=lambda: Names(Style()))


_LOOK: ContextVar[Look] = ContextVar("look")


def current_look() -> Look:
    """Return the look of the study that is being drawn."""
    return _LOOK.get(Look())


@contextmanager
def paper_style(look: Look | None = None, overrides: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Draw in a study's look, whatever the user's matplotlibrc says, and leave matplotlib as it was.

    Args:
        look: the study's; by default, that of an enclosing `paper_style`.
        overrides: matplotlib settings that overrule the look.
    """
    look = look or current_look()
    settings: Any = {**_SETTINGS, "font.size": look.style.font_size}
    if look.style.font and is_installed(look.style.font):
        settings["font.family"] = [look.style.font]
    settings["font.family"] = list(dict.fromkeys([*settings["font.family"], *filter(is_installed, _FALLBACK_FONTS)]))
    token = _LOOK.set(look)
    try:
        with matplotlib.rc_context(), warnings.catch_warnings():
            # matplotlib would warn for each character of each figure. `Chart.missing` lets the report say it once.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(settings | dict(overrides or {}))
            yield
    finally:
        _LOOK.reset(token)


@dataclass
class Chart:
    """A figure of the report.

    Attributes:
        name: names its files in figures/.
        caption: shown under it.
        figure: the matplotlib figure, or a function that draws it when it is needed.
        numbers: what is drawn; written beside it as a CSV file.
        formats: the kinds of file to write.
        cautions: what a reader must know about these numbers.
        is_main: whether the report should open with it. Of several, the last one does.
        missing: once it is drawn, the characters in it that its fonts lack.
    """

    name: str
    caption: str
    figure: Figure | Callable[[], Figure]
    numbers: pd.DataFrame
    formats: Sequence[str] = ("pdf", "png")
    cautions: Sequence[str] = ()
    is_main: bool = False
    missing: set[str] = field(default_factory=set, init=False)

    def draw(self) -> Figure:
        """Return the figure, which is drawn if need be."""
        if not isinstance(self.figure, Figure):
            self.figure = self.figure()
            for text in self.figure.findobj(Text):
                if "\n" in text.get_text():  # STIX leaves room for mathematics, which would run labels together
                    text.set_linespacing(1.1)
        self.missing = missing_characters(self.figure)
        return self.figure

    def render(self, kind: str) -> bytes:
        """Return the figure as a file of this kind: pdf, png or svg."""
        figure = self.draw()
        if engine := figure.get_layout_engine():
            # Left to savefig, the layout would be done again for each file, and with one more drawing.
            engine.execute(figure)
            figure.set_layout_engine(None)
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=300, **_SAVING.get(kind, {}))
        return file.getvalue()


class _NotebookFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has drawn one."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=150)
        return file.getvalue()


def hue_styles(column: str | None, values: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Return the colour and marker of each value, in the order shown. A model has the same in every figure."""
    names = current_look().names
    shown = names.ordered(column, values)
    everyone = names.arms if column == "model" and set(shown) <= set(names.arms) else shown
    colours = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", _COLOURS)
    places = {value: everyone.index(value) for value in shown}
    return {
        value: {"color": colours[place % len(colours)], "marker": _MARKERS[place % len(_MARKERS)]}
        for value, place in places.items()
    }


def new_figure(height: float, legend: Mapping[str, Line2D], width: float | str = "column") -> Figure:
    """Return an empty figure with a legend at its foot.

    Args:
        height: inches for the axes, which the study's `style.height` scales.
        legend: the handle of each label; it may be empty.
        width: "column", "page" or inches.
    """
    style = current_look().style
    inches = style.inches(width)
    labels = [wrapped(label, inches - 0.5) for label in legend]
    columns, lines = _legend_shape(labels, inches)
    legend_inches = (1.5 * lines + 0.8) * matplotlib.rcParams["font.size"] / 72 if labels else 0
    total = height * style.height / ROW_INCHES if style.height else height + legend_inches
    figure = _NotebookFigure(figsize=(inches, total), layout="constrained")
    if labels:
        drawn = figure.legend(list(legend.values()), ["-"] * len(labels), loc="outside lower center", ncols=columns)
        # Set afterwards, as matplotlib drops a label that starts with an underscore.
        for text, label in zip(drawn.get_texts(), labels, strict=True):
            text.set_text(label)
    return figure


def _legend_shape(labels: Sequence[str], inches: float) -> tuple[int, int]:
    """The most columns that fit, and the lines of text in the tallest. matplotlib fills them one after another."""
    for count in range(len(labels), 0, -1):
        columns = [
            [line for place in places for line in labels[place].split("\n")]
            for places in np.array_split(range(len(labels)), count)
        ]
        if count == 1 or sum(max(map(len, lines)) + _HANDLE_CHARACTERS for lines in columns) <= characters_in(inches):
            return count, max(map(len, columns))
    return 0, 0


def legend_handle(**style: Any) -> Line2D:
    """Return a line for a legend, with matplotlib's keywords for its look."""
    return Line2D([], [], **style)


def characters_in(inches: float) -> int:
    """Return about how many characters fit in this width, at the current font size."""
    return max(int(72 * inches / character_points()), 1)


def wrapped(text: str, inches: float) -> str:
    """Return the text in lines that fit this width."""
    return textwrap.fill(text, max(characters_in(inches), 12))
