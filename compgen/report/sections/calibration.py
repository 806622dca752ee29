"""Whether the chance that a model gives to its own output says how often it is right."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from compgen.metrics.measures import COVERED, Measures, Row
from compgen.report.aggregate import measure_table
from compgen.report.names import listed
from compgen.report.plots.facets import describe_marks, line_panels
from compgen.report.plots.style import GREY, Chart, current_look
from compgen.report.results import StudyResults
from compgen.report.section import Section
from compgen.report.tables import held_out

FAMILY = "calibration"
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


def measure(split: str, rows: list[Row], measures: Measures) -> None:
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


def section(summary: pd.DataFrame, results: StudyResults) -> Section:
    if summary.empty:
        return Section("Calibration")
    notes = [
        "Confidence is the probability that a model gives to its whole output. Unreadable outputs are not covered.",
        f"ECE, the expected calibration error, is the mean gap between confidence and accuracy over {_BINS} equal "
        "bins, in points.",
    ]
    part = Section("Calibration", numbers={FAMILY: summary})
    if absent := [arm for arm in results.arms if arm not in set(summary["model"])]:
        part.notes.append(
            f"This leaves out {listed(map(current_look().names.model, absent))}. A confidence is kept only for "
            "readable outputs of a model that was trained here and writes no intermediate steps."
        )
    shown = held_out(summary)
    part.tables = [measure_table(FAMILY, "Confidence and accuracy (%)", shown, _COLUMNS, [*notes, *part.notes])]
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
        yield Chart(FAMILY, " ".join([caption, describe_marks(marks), *notes]), partial(_draw, marks), rows)


def _draw(marks: pd.DataFrame) -> Figure:
    figure = line_panels(marks, _CONFIDENCE, "model", "split", ("Confidence (%)", "Accuracy (%)"))
    for axes in figure.axes:
        axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=0.8)
        axes.set(xlim=(0, 102), ylim=(0, 102), xticks=[0, 50, 100])
    return figure
