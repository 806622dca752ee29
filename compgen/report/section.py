"""One part of a report."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from compgen.report.style import Chart
from compgen.report.tables import Table


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    charts: Iterable[Chart] = ()
    numbers: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the name of a CSV file in tables/
    notes: list[str] = field(default_factory=list)
