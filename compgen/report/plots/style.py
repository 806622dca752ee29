"""The look that all figures share: one column wide, and legible without colour."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

COLUMN_INCHES = 3.3
PAGE_INCHES = 6.9
# Okabe and Ito's palette, without its yellow, then three of Paul Tol's.
# Markers repeat on another cycle, so pairs stay distinct.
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
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
GREY = "#666666"
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_SETTINGS: Any = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "compgen",  # or every rebuild would differ
    "text.parse_math": False,  # a $ in a model's name is a dollar sign
}


@dataclass(frozen=True)
class Chart:
    """A figure of the report.

    Attributes:
        name: names its files in figures/.
        caption: shown under it.
        figure: the matplotlib figure.
        numbers: what is drawn; written beside it as a CSV file.
        formats: the kinds of file to write.
    """

    name: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame
    formats: Sequence[str] = ("pdf", "png")

    def render(self, kind: str) -> bytes:
        file = io.BytesIO()
        self.figure.savefig(file, format=kind, dpi=300, metadata=_UNDATED.get(kind))
        return file.getvalue()


@contextmanager
def paper_style() -> Iterator[None]:
    """Whatever the user's matplotlibrc says, and leaving it as it was."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        yield


def model_styles(models: Sequence[str]) -> dict[str, dict[str, Any]]:
    return {
        model: {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}
        for index, model in enumerate(models)
    }


def new_figure(height: float, key: dict[str, Line2D], width: float = COLUMN_INCHES) -> Figure:
    """A figure with `height` inches for its axes, and the key below them."""
    if not key:
        return Figure(figsize=(width, height), layout="constrained")
    labels = ["\n".join(textwrap.wrap(label, int(15 * width))) for label in key]
    columns = max(min(int(width / (0.5 + 0.052 * max(map(len, labels)))), len(labels)), 1)
    lines = -(-sum(label.count("\n") + 1 for label in labels) // columns)
    figure = Figure(figsize=(width, height + 0.15 * lines + 0.1), layout="constrained")
    legend = figure.legend(
        list(key.values()), ["-"] * len(key), loc="outside lower center", ncols=columns, frameon=False
    )
    # Set afterwards, as matplotlib drops a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return figure


def legend_handle(**style: Any) -> Line2D:
    return Line2D([], [], **style)
