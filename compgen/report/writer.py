"""Write a section's tables and figures to files, and keep what the page shows of them."""

import base64
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from compgen.report.plots.style import Chart, Look, paper_style
from compgen.report.results import write_csv
from compgen.report.section import Section
from compgen.report.tables import Table
from compgen.store.study_folder import FIGURES, TABLES, WRITTEN
from generator.common.errors import InputError
from generator.common.storage import read_record, write_file, write_record

# For a folder that has lost its list of written files.
_USUAL = re.compile(r"(accuracy_by_.*|first_mistakes|generalization_gap|training_curves)\.(md|tex|csv|png|pdf)")
_WIDE_INCHES = 4  # a wider figure takes the whole width of report.html


@dataclass(frozen=True)
class ShownFigure:
    file: str
    caption: str
    is_wide: bool
    image: bytes

    @property
    def png(self) -> str:
        return base64.b64encode(self.image).decode()


@dataclass(frozen=True)
class ShownSection:
    title: str
    notes: Sequence[str]
    tables: Sequence[Table]
    figures: Sequence[ShownFigure]


class SectionWriter:
    """Writes sections under `root`, in a study's `look`. `cautions` go under every table."""

    def __init__(self, root: Path, cautions: Sequence[str] = (), look: Look | None = None) -> None:
        self._look = look or Look()
        self.missing: set[str] = set()  # the characters of the figures that no installed font has
        self._root = root
        self._cautions = cautions
        self.numbers: dict[str, pd.DataFrame] = {}  # the CSV files written to tables/, by name
        self._written: list[str] = []
        self._taken: set[str] = set()

    def write(self, section: Section) -> ShownSection:
        for name, frame in section.numbers.items():
            file = f"{self._free(TABLES, name, '.csv')}.csv"
            write_csv(self._path(file), frame)
            self.numbers[Path(file).stem] = frame
        tables = [table.displayed(self._look.names) for table in section.tables]
        for table in tables:
            stem = self._free(TABLES, table.name)
            write_file(self._path(f"{stem}.md"), table.markdown(self._cautions))
            write_file(self._path(f"{stem}.tex"), table.latex(self._cautions, self._look.style))
        with paper_style(self._look):
            figures = list(map(self._write_chart, section.charts))
        return ShownSection(section.title, section.notes, tables, figures)

    def set_aside_stale_files(self, new_archive: Callable[[], Path]) -> None:
        """A table or figure of runs that are now left out must not pass for a current one. Users' files stay."""
        earlier = None
        with suppress(InputError):
            earlier = read_record(self._root / WRITTEN, "files")["files"]
        present = [f"{kind}/{path.name}" for kind in (TABLES, FIGURES) for path in (self._root / kind).glob("*")]
        ours = [name for name in present if (name in earlier if earlier else _USUAL.fullmatch(Path(name).name))]
        if stale := [name for name in ours if name not in self._written]:
            archive = new_archive()
            for name in stale:
                (archive / name).parent.mkdir(exist_ok=True)
                (self._root / name).rename(archive / name)
        write_record(self._root / WRITTEN, {"files": self._written})

    def _write_chart(self, chart: Chart) -> ShownFigure:
        stem = self._free(FIGURES, chart.name)
        png = chart.render("png")
        self.missing |= chart.missing
        for kind in chart.formats:
            write_file(self._path(f"{stem}.{kind}"), png if kind == "png" else chart.render(kind))
        write_csv(self._path(f"{stem}.csv"), chart.numbers)
        is_wide = isinstance(chart.figure, Figure) and bool(chart.figure.get_figwidth() > _WIDE_INCHES)
        return ShownFigure(f"{stem}.{chart.formats[0]}", chart.caption, is_wide, png)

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

    def _path(self, name: str) -> Path:
        self._written.append(name)
        return self._root / name
