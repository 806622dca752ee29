"""What kinds of mistake the wrong answers are."""

from collections import Counter
from itertools import zip_longest

import pandas as pd

from compgen.metrics.measures import Measures, Row
from compgen.metrics.slices import ALL
from compgen.report.aggregate import measure_table
from compgen.report.names import capitalised
from compgen.report.results import StudyResults
from compgen.report.section import Section
from compgen.report.tables import Table, held_out
from generator.arithmetic import magnitude, read_number

FAMILY = "error_kinds"
_KIND = "kind"
_FIRST = "first wrong digit"
_KINDS = {
    "unreadable": "no answer could be read from the output",
    "not a number": "the answer should be a number, and is not",
    "spelling": "the right value, written another way",
    "sign only": "right but for its sign",
    "sign and more": "the wrong sign and the wrong size",
    "within 2x": "at most twice and at least half the right value",
    "size": "further from the right value than that",
    "other text": "the right answer is not a number",
}
# Only a file of predictions or a served model has these.
_UNANSWERED = {
    "missing": "the file or the server gave no output for the row",
    "failed": "the request failed or was filtered",
    "cut off": "the output reached the token limit",
}
_PLACES = ("1st", "2nd", "3rd", "later")


def error_kind(target: str, prediction: str | None) -> str:
    if prediction is None:
        return "unreadable"
    true = read_number(target)
    given = read_number(prediction)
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
    wrong = [row for row in rows if not row["correct"]]
    kinds = Counter(row.get("unanswered") or error_kind(row["target"], row["prediction"]) for row in wrong)
    places = Counter(first_wrong_digit(row["target"], row["prediction"]) for row in wrong)
    possible = _KINDS | _UNANSWERED if any("unanswered" in row for row in rows[:1]) else _KINDS
    for name, counts, classes in ((_KIND, kinds, possible), (_FIRST, places, _PLACES)):
        for value in classes:
            measures.share((split, name, value), counts[value], len(wrong))


def section(summary: pd.DataFrame, results: StudyResults) -> Section:
    part = Section("Errors")
    if len(summary):
        met = set(summary[summary["mean"] > 0]["value"])
        meanings = _UNANSWERED | _KINDS
        kinds = {(_KIND, kind): kind for kind in meanings if kind in met}
        places = {(_FIRST, place): f"{place} digit" for place in _PLACES if place in met}
        notes = [f"{capitalised(kind)}: {meanings[kind]}." for kind in kinds.values()]
        part.tables.append(
            measure_table(FAMILY, "Share (%) of wrong answers, by kind", held_out(summary), kinds, notes)
        )
        if places:
            title = "Share (%) of wrong answers, by their first wrong digit"
            notes = ["Digits are counted from the left of the answer, without its sign."]
            part.tables.append(measure_table("error_places", title, held_out(summary), places, notes))
        part.numbers[FAMILY] = summary
    if len(faults := _faults(results)):
        title = "Wrong rows by their first mistake, summed over seeds"
        rows = faults.astype(str).to_numpy().tolist()
        note = "Each wrong row counts once, under the kind of step that first went wrong. Predictions shows that step."
        part.tables.append(Table("first_mistakes", title, list(faults.columns), rows, 2, [note]))
        part.numbers["first_mistakes"] = faults
    return part


def _faults(results: StudyResults) -> pd.DataFrame:
    """For the arms whose format can name a mistake."""
    kinds = sorted({kind for run in results.finished for _, kind in run.summary.slice_counts.faults})
    arms = {run.entry.arm for run in results.finished if run.summary.slice_counts.faults}
    rows = [
        [cell["split"], run.entry.arm, cell["n"], cell["n"] - cell["correct"]]
        + [run.summary.slice_counts.faults[cell["split"], kind] for kind in kinds]
        for run in results.finished
        for cell in run.counts
        if run.entry.arm in arms and cell["slice"] == ALL
    ]
    frame = pd.DataFrame(rows, columns=["split", "model", "rows", "wrong", *kinds])
    return frame.groupby(["split", "model"], sort=False, as_index=False).sum()
