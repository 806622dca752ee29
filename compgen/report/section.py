"""One part of a report."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from compgen.report.plots.style import Chart
from compgen.report.tables import Table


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
