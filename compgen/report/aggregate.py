"""A diagnostic's measures as means and intervals over seeds, and as tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import pandas as pd

from compgen.metrics.diagnostic import COVERED, Key, Measures
from compgen.metrics.statistics import mean_interval, over_seeds
from compgen.report.results import StudyResults
from compgen.report.tables import Table, held_out, percent
from compgen.report.writer import Section
from compgen.store.record import slug

_COLUMNS = ["model", "split", "measure", "value", "is_share", "n", "seeds", "mean", "sd", "low", "high", "by_seed"]
_AGAINST = ["control", "difference", "difference_low", "difference_high", "difference_by_seed"]
_SPREAD_NOTE = "Means over seeds, with the standard deviation in brackets."
_FEWEST_ROWS = 10
_THIN_NOTE = f"A star marks a figure from under {_FEWEST_ROWS} rows a seed, or from only some seeds."


def summarise(results: StudyResults, diagnostic: str) -> pd.DataFrame:
    """A row per arm and measure. A share's interval covers seeds and rows, and any other covers seeds."""
    rows = []
    for arm, runs in results.arms.items():
        own = {seed: run.summary.measures[diagnostic] for seed, run in runs.items()}
        control = results.controls.get(arm, "")
        theirs = {seed: run.summary.measures[diagnostic] for seed, run in results.arms.get(control, {}).items()}
        for key in dict.fromkeys(key for measures in own.values() for key in measures.sums):
            means = _means(own, key)
            values = list(means.values())
            n = round(fmean(own[seed].sums[key][2] for seed in means))
            is_share = not any(key[1] in measures.amounts for measures in own.values())
            summary = over_seeds(values, n if is_share else None)
            by_seed = list(map(means.get, results.seeds[arm]))
            paired = {seed: means[seed] - mean for seed, mean in _means(theirs, key).items() if seed in means}
            gains = list(paired.values())
            listed = list(map(paired.get, results.seeds[arm]))
            against = [control, fmean(gains), *mean_interval(gains), listed] if gains else [None] * len(_AGAINST)
            rows.append([arm, *key, is_share, n, *summary.values(), by_seed, *against])
    frame = pd.DataFrame(rows, columns=[*_COLUMNS, *_AGAINST])
    return frame if results.controls else frame[_COLUMNS]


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
            cells[row.split, row.model][row.measure, row.value] = show(row.mean) + spread + ("*" if is_thin else "")
    shown = [column for column in columns if any(column in line for line in cells.values())]
    splits = list(summary["split"].unique())
    lines = sorted(cells, key=lambda line: splits.index(line[0]))
    rows = [[*line, *(cells[line].get(column, "-") for column in shown)] for line in lines]
    is_starred = any(cell.endswith("*") for row in rows for cell in row[2:])
    notes = list(notes)
    if (summary["seeds"] > 1).any():
        notes.append(_SPREAD_NOTE)
    if is_starred:
        notes.append(_THIN_NOTE)
    return Table(name, title, ["split", "model", *map(columns.__getitem__, shown)], rows, 2, notes)


def plain_section(name: str, title: str, summary: pd.DataFrame) -> Section:
    """One table of every measure, for a diagnostic that has no section of its own."""
    if summary.empty:
        return Section(title)
    columns = {}
    for row in summary.itertuples():
        heading = f"{row.measure} {row.value}".strip()
        columns[row.measure, row.value] = f"{heading} (%)" if row.is_share else heading
    return Section(title, [measure_table(slug(name), title, held_out(summary), columns)], numbers={slug(name): summary})


def counts_by_run(results: StudyResults, diagnostic: str, name: str, columns: list[str]) -> pd.DataFrame:
    """A row for each run and key of `Measures.counts[name]`. `columns` names the parts of the key, then the count."""
    rows = [
        (run.entry.arm, run.entry.seed, *key, count)
        for run in results.finished
        for key, count in sorted(run.summary.measures[diagnostic].counts[name].items())
    ]
    return pd.DataFrame(rows, columns=["model", "seed", *columns])


def coverage_notes(summary: pd.DataFrame) -> list[str]:
    """For the measures of sums and differences, which pass over any other row."""
    short = summary[(summary["measure"] == COVERED) & (summary["mean"] < 1)].drop_duplicates("split")
    shares = ", ".join(f"{percent(row.mean)}% of {row.split}" for row in short.itertuples())
    return [f"These cover only plain sums and differences whose answer is not negative: {shares}."] if shares else []


def _means(by_seed: Mapping[int, Measures], key: Key) -> dict[int, float]:
    return {seed: mean for seed, measures in by_seed.items() if (mean := measures.mean(key)) is not None}
