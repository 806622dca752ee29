"""What kinds of mistake the wrong answers are."""

from collections import Counter
from itertools import zip_longest
from typing import TYPE_CHECKING

import pandas as pd

from compgen.report.measures import Measures, measure_table, summarise
from compgen.report.section import Section
from compgen.report.tables import Table, held_out
from compgen.report.tally import ALL
from compgen.study.run import Row
from generator.arithmetic import magnitude, read_number

if TYPE_CHECKING:
    from compgen.report.results import Gathered

FAMILY = "error_kinds"
_KIND, _FIRST = "kind", "first wrong digit"
_KINDS = ("unreadable", "not a number", "spelling", "sign only", "sign and more", "within 2x", "size", "other text")
_PLACES = ("1st", "2nd", "3rd", "later")


def error_kind(target: str, prediction: str | None) -> str:
    if prediction is None:
        return "unreadable"
    true, given = read_number(target), read_number(prediction)
    if true is None or given is None:
        return "other text" if true is None else "not a number"
    if given in (true, -true):
        return "spelling" if given == true else "sign only"
    if given * true < 0:
        return "sign and more"
    smaller, larger = sorted(map(magnitude, (given, true)))
    return "within 2x" if larger <= 2 * smaller else "size"


def first_wrong_digit(target: str, prediction: str | None) -> str | None:
    """From the left of the answer, its sign aside. A digit that is missing, or one too many, is wrong."""
    if prediction is None or read_number(target) is None:
        return None
    pairs = zip_longest(target.removeprefix("-"), prediction.removeprefix("-"))
    return next((_PLACES[min(place, 3)] for place, (true, given) in enumerate(pairs) if true != given), None)


def measure(split: str, rows: list[Row], measures: Measures) -> None:
    wrong = [(row["target"], row["prediction"]) for row in rows if not row["correct"]]
    for name, classify, classes in ((_KIND, error_kind, _KINDS), (_FIRST, first_wrong_digit, _PLACES)):
        counts = Counter(classify(*pair) for pair in wrong)
        for value in classes:
            measures.share((split, name, value), counts[value], len(wrong))


def section(gathered: "Gathered") -> Section:
    part, summary = Section("Errors"), summarise(gathered, FAMILY)
    if len(summary):
        met = set(summary[summary["mean"] > 0]["value"])
        columns = {(_KIND, kind): kind for kind in _KINDS if kind in met}
        columns |= {(_FIRST, place): f"from {place} digit" for place in _PLACES if place in met}
        notes = [
            "Each wrong answer is of one kind. The last columns say where a number first goes wrong, as it is written."
        ]
        part.tables.append(measure_table(FAMILY, "Share (%) of wrong answers", held_out(summary), columns, notes))
        part.numbers[FAMILY] = summary
    if len(faults := _faults(gathered)):
        title, rows = "Wrong rows by their first mistake, summed over seeds", faults.astype(str).to_numpy().tolist()
        part.tables.append(Table("first_mistakes", title, list(faults.columns), rows, 2))
        part.numbers["first_mistakes"] = faults
    return part


def _faults(gathered: "Gathered") -> pd.DataFrame:
    """For the arms whose format can name a mistake."""
    kinds = sorted({kind for run in gathered.finished for _, kind in run.digest.tally.faults})
    arms = {run.entry.arm for run in gathered.finished if run.digest.tally.faults}
    rows = [
        [cell["split"], run.entry.arm, cell["n"], cell["n"] - cell["correct"]]
        + [run.digest.tally.faults[cell["split"], kind] for kind in kinds]
        for run in gathered.finished
        for cell in run.counts
        if run.entry.arm in arms and cell["slice"] == ALL
    ]
    frame = pd.DataFrame(rows, columns=["split", "model", "rows", "wrong", *kinds])
    return frame.groupby(["split", "model"], sort=False, as_index=False).sum()
