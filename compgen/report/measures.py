"""Means over a run's rows, and their summary over seeds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import TYPE_CHECKING

import pandas as pd

from compgen.analysis.intervals import accuracy_interval, mean_interval
from compgen.report.tables import Table, percent

if TYPE_CHECKING:
    from compgen.report.results import Gathered

Key = tuple[str, str, str]  # a split, a measure, and which of its values
_COLUMNS = ["model", "split", "measure", "value", "is_share", "n", "seeds", "mean", "sd", "low", "high", "by_seed"]
_AGAINST = ["control", "difference", "difference_low", "difference_high", "difference_by_seed"]
_SPREAD_NOTE = "Means over seeds, with the standard deviation in brackets."
_FEWEST_ROWS = 10
_THIN_NOTE = (
    f"A star marks a figure from under {_FEWEST_ROWS} rows a seed, or from only some seeds; the CSV has the counts."
)
COVERED = "covered"  # the measure of how many of a split's rows the others are about


class Measures:
    def __init__(self) -> None:
        self.sums: dict[Key, list[float]] = defaultdict(lambda: [0, 0, 0])  # the total, its count, and their rows
        self.amounts: set[str] = set()  # the measures that are not shares

    def share(self, key: Key, hits: float, count: int, rows: int | None = None) -> None:
        """`rows` is how many problems the `count` things come from, if not one each."""
        if count:
            sums = self.sums[key]
            sums[:] = sums[0] + hits, sums[1] + count, sums[2] + (count if rows is None else rows)

    def amount(self, key: Key, total: float, count: int) -> None:
        self.amounts.add(key[1])
        self.share(key, total, count)

    def mean(self, key: Key) -> float | None:
        return self.sums[key][0] / self.sums[key][1] if key in self.sums else None


def summarise(gathered: "Gathered", family: str) -> pd.DataFrame:
    """A row per arm and measure. A share's interval covers seeds and rows, and any other covers seeds."""
    rows = []
    for arm, runs in gathered.arms.items():
        own = {seed: run.digest.measures[family] for seed, run in runs.items()}
        control = gathered.controls.get(arm, "")
        theirs = {seed: run.digest.measures[family] for seed, run in gathered.arms.get(control, {}).items()}
        for key in dict.fromkeys(key for measures in own.values() for key in measures.sums):
            means = _means(own, key)
            values, n = list(means.values()), round(fmean(own[seed].sums[key][2] for seed in means))
            is_share = not any(key[1] in measures.amounts for measures in own.values())
            interval = accuracy_interval(values, n) if is_share else mean_interval(values)
            spread, by_seed = stdev(values) if len(values) > 1 else None, list(map(means.get, gathered.seeds[arm]))
            paired = {seed: means[seed] - mean for seed, mean in _means(theirs, key).items() if seed in means}
            gains, listed = list(paired.values()), list(map(paired.get, gathered.seeds[arm]))
            against = [control, fmean(gains), *mean_interval(gains), listed] if gains else [None] * len(_AGAINST)
            rows.append([arm, *key, is_share, n, len(values), fmean(values), spread, *interval, by_seed, *against])
    frame = pd.DataFrame(rows, columns=[*_COLUMNS, *_AGAINST])
    return frame if gathered.controls else frame[_COLUMNS]


def measure_table(
    name: str, title: str, summary: pd.DataFrame, columns: Mapping[tuple[str, str], str], notes: Sequence[str] = ()
) -> Table:
    """A line per split and model. `columns` gives the heading of each measure and value; absent ones are dropped."""
    cells: dict[tuple[str, str], dict[tuple[str, str], str]] = defaultdict(dict)
    for row in summary.itertuples():
        if (row.measure, row.value) in columns:
            is_thin = row.n < _FEWEST_ROWS or None in row.by_seed
            show = percent if row.is_share else "{:.2f}".format
            spread = "" if pd.isna(row.sd) else f" ({100 * row.sd:.1f})" if row.is_share else f" ({row.sd:.2f})"
            cells[row.split, row.model][row.measure, row.value] = show(row.mean) + spread + "*" * is_thin
    shown = [column for column in columns if any(column in line for line in cells.values())]
    splits = list(summary["split"].unique())
    lines = sorted(cells, key=lambda line: splits.index(line[0]))
    rows = [[*line, *(cells[line].get(column, "-") for column in shown)] for line in lines]
    is_starred = any(cell.endswith("*") for row in rows for cell in row[2:])
    notes = [*notes, *[_SPREAD_NOTE] * bool((summary["seeds"] > 1).any()), *[_THIN_NOTE] * is_starred]
    return Table(name, title, ["split", "model", *map(columns.__getitem__, shown)], rows, 2, notes)


def coverage_notes(summary: pd.DataFrame) -> list[str]:
    """For the measures of sums and differences, which pass over any other row."""
    short = summary[(summary["measure"] == COVERED) & (summary["mean"] < 1)].drop_duplicates("split")
    shares = ", ".join(f"{percent(row.mean)}% of {row.split}" for row in short.itertuples())
    return [f"These cover only plain sums and differences whose answer is not negative: {shares}."] * bool(shares)


def _means(by_seed: Mapping[int, Measures], key: Key) -> dict[int, float]:
    return {seed: mean for seed, measures in by_seed.items() if (mean := measures.mean(key)) is not None}
