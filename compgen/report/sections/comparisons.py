"""Is the difference real? Paired comparisons of models, and what guessing scores."""

from collections.abc import Iterable, Mapping
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from compgen.config.schema import PlannedComparison
from compgen.metrics.statistics import Difference, holm, mcnemar
from compgen.report.results import StudyResults
from compgen.report.tables import Table, held_out, signed, signed_range
from compgen.report.writer import Section

PAIRS = "comparisons"
INTERVENTIONS = "interventions"
PLANNED = "planned_comparisons"
ALPHA = 0.05
_MOST_PAIRED = 30
_MOST_LINES = 200
_COLUMNS = ["split", "model", "against", "n", "seeds", "difference", "low", "high", "by_seed", "p"]
_BASELINES = {"constant": "majority", "uniform": "uniform by length", "unigram": "unigram", "nearest": "nearest row"}


def section(results: StudyResults) -> Section:
    part = Section("Comparisons")
    arms = list(results.arms)
    pairs: Iterable[tuple[str, str]] = combinations(arms, 2)
    if len(arms) > _MOST_PAIRED:
        pairs = [(arm, arms[0]) for arm in arms[1:]]
        part.notes.append(f"With over {_MOST_PAIRED} models, each is compared with the first alone.")
    controlled = [pair for pair in results.controls.items() if set(pair) <= set(arms)]
    for name, title, compared in (
        (PLANNED, "The comparisons that the study names", _planned(results, part.notes)),
        (INTERVENTIONS, "Each arm minus its volume-matched control", compare(results, controlled)),
        (PAIRS, "One model minus another", compare(results, pairs)),
    ):
        if len(compared):
            part.numbers[name] = compared
            if len(compared) <= _MOST_LINES or name != PAIRS:
                part.tables.append(_table(name, title, compared))
            else:
                part.notes.append(f"All {len(compared):,} comparisons of two models are in tables/{name}.csv.")
    if len(chance := _chance(results)):
        part.numbers["chance"] = chance
        part.tables.append(_chance_table(chance))
    return part


def _planned(results: StudyResults, notes: list[str]) -> pd.DataFrame:
    """The study's `comparisons:`, at each point of its sweep. `notes` gains any that cannot be made."""
    entries = {arm: next(iter(runs.values())).entry for arm, runs in results.arms.items()}
    pairs = []
    chosen_splits = {}
    named = [PlannedComparison.from_values(given) for given in results.index.study.get("comparisons", [])]
    for comparison in named:
        sides = (
            [arm for arm in entries if entries[arm].model == name] for name in (comparison.model, comparison.against)
        )
        made = set()
        for first, second in product(*sides):
            swept = entries[second].swept
            if all(swept.get(key, value) == value for key, value in entries[first].swept.items()):
                pairs.append((first, second))
                made |= {split for split, *_ in _paired(results, first, second)}
                if comparison.splits:
                    chosen_splits[first, second] = comparison.splits
        missing = [split for split in comparison.splits or () if split not in made]
        if missing or not made:
            where = f" on {', '.join(missing)}" if missing else ""
            notes.append(
                f"{comparison.model} is not compared with {comparison.against}{where}, as they have no such held-out "
                "rows in common. The correction counts only the comparisons that were made."
            )
    return compare(results, pairs, chosen_splits)


def compare(
    results: StudyResults,
    pairs: Iterable[tuple[str, str]],
    chosen_splits: Mapping[tuple[str, str], list[str]] | None = None,
) -> pd.DataFrame:
    """A row per pair and held-out split on which both have the same rows. These are one family of tests.

    A pair that is in `chosen_splits` is compared on those splits alone.
    """
    rows: list[list[Any]] = [
        [split, *pair, n, seeds, gap.mean, *gap.interval(), gap.by_seed, gap.p, gap]
        for pair in pairs
        for split, n, seeds, gap in _paired(results, *pair)
    ]
    frame = pd.DataFrame(rows, columns=[*_COLUMNS, "gap"])
    usual = set(held_out(frame)["split"])
    kept = [split in (chosen_splits or {}).get((first, second), usual) for split, first, second, *_ in rows]
    frame = frame[np.array(kept, dtype=bool)]
    splits = list(frame["split"].unique())
    frame = frame.sort_values("split", key=lambda names: names.map(splits.index), kind="stable")
    gaps = list(frame.pop("gap"))
    exact = [[mcnemar(*counts) for counts in gap.discordant] for gap in gaps]
    corrected = iter(holm([p for by_seed in exact for p in by_seed]))
    wide = [gap.interval(ALPHA / len(gaps)) for gap in gaps]
    return frame.assign(
        compares=["models" if seeds > 1 else "runs" for seeds in frame["seeds"]],
        p_corrected=holm(list(frame["p"])),
        low_corrected=[low for low, _ in wide],
        high_corrected=[high for _, high in wide],
        discordant=[list(map(list, gap.discordant)) for gap in gaps],
        mcnemar_p=exact,
        mcnemar_p_corrected=[[next(corrected) for _ in by_seed] for by_seed in exact],
    )


def _paired(results: StudyResults, first: str, second: str) -> Iterable[tuple[str, int, int, Difference]]:
    """Runs pair by seed. If the arms' seeds differ, every run counts, and only the figures by seed are of pairs."""
    ours = results.arms[first]
    theirs = results.arms[second]
    seeds = [(seed, seed) for seed in ours if seed in theirs] or list(zip(ours, theirs, strict=False))
    for split, fingerprint in ours[seeds[0][0]].summary.fingerprints.items():
        if theirs[seeds[0][1]].summary.fingerprints.get(split) == fingerprint:
            left, right = ({seed: run.summary.verdicts[split] for seed, run in arm.items()} for arm in (ours, theirs))
            gap = Difference.of(*np.stack([(left[one], right[other]) for one, other in seeds], axis=1))
            if left.keys() != right.keys():
                gap = gap.over_all_runs(np.stack([*left.values()]), np.stack([*right.values()]))
            yield split, len(left[seeds[0][0]]), min(len(left), len(right)), gap


def _table(name: str, title: str, compared: pd.DataFrame) -> Table:
    rows = [
        [
            *(
                row.split,
                row.model,
                row.against,
                str(row.seeds),
                signed(row.difference),
                signed_range(row.low, row.high),
            ),
            *(_p(row.p_corrected) if row.seeds > 1 else "-", " ".join(map(_p, row.mcnemar_p_corrected))),
        ]
        for row in compared.itertuples()
    ]
    header = ["split", "model", "minus", "seeds", "points", "95% interval", "p", "McNemar p by seed"]
    notes = [
        "The interval and p count both rows and seeds as noise. McNemar's exact test says only that two runs differ. "
        "With one seed there is no p for the models, and the interval is of the two runs.",
        f"Each p is corrected by Holm's method for the lines of this table ({len(compared)}), or for their seeds. "
        f"The intervals are not; tables/{name}.csv has corrected ones.",
    ]
    return Table(name, title, header, rows, 3, notes)


def _p(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.0e}" if p > 1e-30 else "<1e-30"


def _chance(results: StudyResults) -> pd.DataFrame:
    rows: list[dict[str, Any]] = [
        {"data": home, "split": split, **baselines}
        for home, dataset in results.index.datasets.items()
        for split, baselines in dataset["chance"].items()
    ]
    return pd.DataFrame(rows)


def _chance_table(chance: pd.DataFrame) -> Table:
    labels = ["data", "split"] if chance["data"].nunique() > 1 else ["split"]
    rows = [
        [*(row[key] for key in labels), str(row["n"])]
        + ["-" if pd.isna(row[key]) else f"{100 * row[key]:.2f}" for key in _BASELINES]
        + [str(row["nearest_n"])]
        for row in chance.to_dict("records")
    ]
    note = "Exact match, from the whole of the split train. The nearest row is by edit distance, and may be sampled."
    header = [*labels, "n", *_BASELINES.values(), "rows for nearest"]
    return Table("chance", "What guessing scores (%)", header, rows, len(labels), [note])
