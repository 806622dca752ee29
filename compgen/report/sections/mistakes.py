"""What kinds of mistake the wrong answers are, and whether a model's confidence foretells them."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from compgen.metrics.diagnostic import COVERED, Measures, Row
from compgen.metrics.slices import ALL
from compgen.report.aggregate import measure_table
from compgen.report.names import capitalised, listed
from compgen.report.plots.facets import describe_marks, line_panels
from compgen.report.plots.style import GREY, Chart, current_look
from compgen.report.results import StudyResults
from compgen.report.tables import Table, held_out
from compgen.report.writer import Section
from generator.arithmetic import magnitude, read_number

ERRORS = "error_kinds"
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


def measure_errors(split: str, rows: list[Row], measures: Measures) -> None:
    wrong = [row for row in rows if not row["correct"]]
    kinds = Counter(row.get("unanswered") or error_kind(row["target"], row["prediction"]) for row in wrong)
    places = Counter(first_wrong_digit(row["target"], row["prediction"]) for row in wrong)
    possible = _KINDS | _UNANSWERED if any("unanswered" in row for row in rows[:1]) else _KINDS
    for name, counts, classes in ((_KIND, kinds, possible), (_FIRST, places, _PLACES)):
        for value in classes:
            measures.share((split, name, value), counts[value], len(wrong))


def errors_section(summary: pd.DataFrame, results: StudyResults) -> Section:
    part = Section("Errors")
    if len(summary):
        met = set(summary[summary["mean"] > 0]["value"])
        meanings = _UNANSWERED | _KINDS
        kinds = {(_KIND, kind): kind for kind in meanings if kind in met}
        places = {(_FIRST, place): f"{place} digit" for place in _PLACES if place in met}
        notes = [f"{capitalised(kind)}: {meanings[kind]}." for kind in kinds.values()]
        part.tables.append(
            measure_table(ERRORS, "Share (%) of wrong answers, by kind", held_out(summary), kinds, notes)
        )
        if places:
            title = "Share (%) of wrong answers, by their first wrong digit"
            notes = ["Digits are counted from the left of the answer, without its sign."]
            part.tables.append(measure_table("error_places", title, held_out(summary), places, notes))
        part.numbers[ERRORS] = summary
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


# Whether the chance that a model gives to its own output says how often it is right.


CALIBRATION = "calibration"
_BINS = 10
_FEWEST_DRAWN = 10
_MOST_DRAWN = 9
_ACCURACY = "accuracy"
_CONFIDENCE = "confidence"
_COLUMNS = {
    (COVERED, ""): "rows covered",
    (_CONFIDENCE, ""): _CONFIDENCE,
    (_ACCURACY, ""): _ACCURACY,
    ("ece", ""): "ECE",
}


def measure_calibration(split: str, rows: list[Row], measures: Measures) -> None:
    if not (known := [(row["confidence"], row["correct"]) for row in rows if "confidence" in row]):
        return
    confidence, correct = np.array(known, dtype=float).T
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    counts, expected, right = (np.bincount(bins, weights, _BINS) for weights in (None, confidence, correct))
    measures.share((split, COVERED, ""), len(known), len(rows))
    measures.amount((split, "ece", ""), 100 * float(np.abs(expected - right).sum()), len(known))
    for name, totals in ((_CONFIDENCE, expected), (_ACCURACY, right)):
        measures.share((split, name, ""), float(totals.sum()), len(known))
        for index in range(_BINS):
            measures.share((split, name, f"bin {index + 1}"), float(totals[index]), int(counts[index]))


def calibration_section(summary: pd.DataFrame, results: StudyResults) -> Section:
    if summary.empty:
        return Section("Calibration")
    notes = [
        "Confidence is the probability that a model gives to its whole output. Unreadable outputs are not covered.",
        f"ECE, the expected calibration error, is the mean gap between confidence and accuracy over {_BINS} equal "
        "bins, in points.",
    ]
    part = Section("Calibration", numbers={CALIBRATION: summary})
    if absent := [arm for arm in results.arms if arm not in set(summary["model"])]:
        part.notes.append(
            f"This leaves out {listed(map(current_look().names.model, absent))}. A confidence is kept only for "
            "readable outputs of a model that was trained here and writes no intermediate steps."
        )
    shown = held_out(summary)
    part.tables = [measure_table(CALIBRATION, "Confidence and accuracy (%)", shown, _COLUMNS, [*notes, *part.notes])]
    part.charts = _reliability(shown, part.notes)
    return part


def _reliability(summary: pd.DataFrame, notes: list[str]) -> Iterator[Chart]:
    bins = summary[(summary["value"] != "") & (summary["n"] >= _FEWEST_DRAWN)]
    keys = ["model", "split", "value"]
    stated = bins[bins["measure"] == _CONFIDENCE].assign(confidence=lambda rows: 100 * rows["mean"])
    rows = bins[bins["measure"] == _ACCURACY].merge(stated[[*keys, _CONFIDENCE]], on=keys)
    if 0 < max(rows["split"].nunique(), rows["model"].nunique()) <= _MOST_DRAWN:
        marks = rows.drop(columns=["low", "high", "by_seed"])
        caption = f"Calibration, in bins of {_FEWEST_DRAWN} rows or more. A model below the line is overconfident."
        yield Chart(CALIBRATION, " ".join([caption, describe_marks(marks), *notes]), partial(_draw, marks), rows)


def _draw(marks: pd.DataFrame) -> Figure:
    figure = line_panels(marks, _CONFIDENCE, "model", "split", ("Confidence (%)", "Accuracy (%)"))
    for axes in figure.axes:
        axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=0.8)
        axes.set(xlim=(0, 102), ylim=(0, 102), xticks=[0, 50, 100])
    return figure
