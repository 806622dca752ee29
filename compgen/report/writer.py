"""The sections of a report, and the writing of their tables and figures to files."""

import base64
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from compgen.report.plots.style import Chart, Look, paper_style
from compgen.report.results import csv_text
from compgen.report.tables import Mark, Table
from compgen.store.study_folder import FIGURES, TABLES
from generator.common.errors import InputError


@dataclass
class Section:
    """A titled part of the report.

    Attributes:
        tables: shown on the page, and written to tables/ as Markdown and LaTeX.
        charts: shown on the page, and written to figures/.
        numbers: written to tables/ as CSV files, by name.
        notes: sentences under the title.
    """

    title: str
    tables: list[Table] = field(default_factory=list)
    charts: Iterable[Chart] = ()
    numbers: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


# Write a section's tables and figures to files, and keep what the page shows of them.


_WIDE_INCHES = 4  # a wider figure takes the whole width of report.html


@dataclass(frozen=True)
class ShownFigure:
    """A figure as the page shows it. `files` has the path of each of its files from the page, by its link's text."""

    files: dict[str, str]
    caption: str
    is_wide: bool
    image: bytes
    cautions: Sequence[str] = ()
    is_main: bool = False

    @property
    def name(self) -> str:
        """The name of its files, without their endings."""
        return Path(self.files["CSV"]).stem

    @property
    def png(self) -> str:
        """The image, in Base64."""
        return base64.b64encode(self.image).decode()


@dataclass(frozen=True)
class ShownTable:
    """A table with its display names, and its `files` as for a figure."""

    table: Table
    files: dict[str, str]


@dataclass(frozen=True)
class ShownSection:
    """A section whose files have been written."""

    title: str
    notes: Sequence[str]
    tables: Sequence[ShownTable]
    figures: Sequence[ShownFigure]


def figure_files(stem: str, formats: Sequence[str] = ("pdf", "png")) -> dict[str, str]:
    """Return the files of the figure whose path starts with `stem`, by the text of their links."""
    return {kind.upper(): f"{stem}.{kind}" for kind in (*formats, "csv")}


def table_files(stem: str) -> dict[str, str]:
    """Return the files of the table whose path starts with `stem`, by the text of their links."""
    return {"LaTeX": f"{stem}.tex", "Markdown": f"{stem}.md", "CSV": f"{stem}.csv"}


class SectionWriter:
    """Gives the files of sections to `write_file`, in a study's `look`. `cautions` go under every table.

    Each of the `marks` goes with every figure, and every table that shows one of its models.
    `models` has all their names.
    """

    def __init__(
        self,
        write_file: Callable[[str, str | bytes], None],
        cautions: Sequence[str] = (),
        look: Look | None = None,
        marks: Sequence[Mark] = (),
        models: Collection[str] = (),
    ) -> None:
        self._marks = marks
        self._models = models
        self._look = look or Look()
        self.missing: set[str] = set()  # the characters of the figures that no installed font has
        self._write_file = write_file
        self._cautions = cautions
        self.numbers: dict[str, pd.DataFrame] = {}  # the CSV files written to tables/, by name
        self._taken: set[str] = set()

    def write(self, section: Section, draws: bool = True) -> ShownSection:
        """Write a section's files, and return what the page shows of it. Without `draws`, no image is made."""
        csv_files = {}
        for name, frame in section.numbers.items():
            csv_files[name] = f"{self._free(TABLES, name, '.csv')}.csv"
            self._write_file(csv_files[name], csv_text(frame))
            self.numbers[Path(csv_files[name]).stem] = frame
        tables = [self._write_table(table.displayed(self._look.names), csv_files) for table in section.tables]
        with paper_style(self._look):
            figures = [self._write_chart(chart, draws) for chart in section.charts]
        return ShownSection(section.title, section.notes, tables, figures)

    def _write_table(self, table: Table, csv_files: dict[str, str]) -> ShownTable:
        """A table without a CSV file of its own name takes its numbers from the first of its section's."""
        table = table.marked(self._marks, self._models)
        files = table_files(self._free(TABLES, table.name))
        self._write_file(files["Markdown"], table.markdown(self._cautions))
        self._write_file(files["LaTeX"], table.latex(self._cautions, self._look.style))
        del files["CSV"]
        if csv_files:
            files["CSV"] = csv_files.get(table.name) or next(iter(csv_files.values()))
        return ShownTable(table, files)

    def _write_chart(self, chart: Chart, draws: bool) -> ShownFigure:
        stem = self._free(FIGURES, chart.name)
        self._write_file(f"{stem}.csv", csv_text(chart.numbers))
        if not draws:
            return ShownFigure(figure_files(stem, ()), chart.caption, False, b"")
        png = chart.render("png")
        self.missing |= chart.missing
        for kind in chart.formats:
            self._write_file(f"{stem}.{kind}", png if kind == "png" else chart.render(kind))
        is_wide = isinstance(chart.figure, Figure) and bool(chart.figure.get_figwidth() > _WIDE_INCHES)
        cautions = [*chart.cautions, *(mark.footnote for mark in self._marks)]
        return ShownFigure(figure_files(stem, chart.formats), chart.caption, is_wide, png, cautions, chart.is_main)

    def _free(self, folder: str, name: str, suffix: str = "") -> str:
        """A path, without its suffix, that no other section has. Some file systems ignore letter case."""
        if not name or "/" in name or "\\" in name:
            raise InputError(
                f"{name!r} cannot name a table or figure, as it is the name of a file; leave out the slashes"
            )
        stem = f"{folder}/{name}"
        while (stem + suffix).casefold() in self._taken:
            stem += "_"
        self._taken.add((stem + suffix).casefold())
        return stem
