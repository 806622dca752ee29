"""`diagnostics: [ladder]`: where in a sum the errors are, and what happens at the hundreds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from compgen.metrics.diagnostic import COVERED, Measures, Row
from compgen.report.aggregate import coverage_notes, measure_table
from compgen.report.plots.facets import describe_marks, dot_panels
from compgen.report.plots.style import Chart, current_look
from compgen.report.results import StudyResults
from compgen.report.tables import Table, held_out, signed, signed_range
from compgen.report.writer import Section
from generator.digits.columns import as_column_problem, digits_right, place_name

FAMILY = "ladder"
_EXACT = "exact"
_GIVEN = "exact given high2"
_MARGIN = "flag margin"
_RATE = "flag rate"
_CLASS = "error class"
_FORCED = "forced accuracy"
_ATTENTION = "attention"
_TENS = "tens error"
_CLASSES = ("high2", "tens only", "units only", "tens and units")
_ATTENDED = ("hundreds", "tens and units", "rest")
_MOST_SUITES = 5


class _Outcome(NamedTuple):
    """Few rows differ in all of these."""

    right: tuple[bool, ...]  # from the units up
    forced: tuple[bool, ...]
    carry: int  # into the hundreds
    tens: int
    tens_error: int
    is_correct: bool  # right digits can still be spelled wrong


@lru_cache(maxsize=1 << 16)
def _truth(text: str, target: str) -> tuple[str, int] | None:
    """The answer, of three digits or more, and the carry into its hundreds."""
    question = as_column_problem(text, target)
    return (question.answer, question.carries_in()[2]) if question and len(question.left) > 1 else None


def measure(split: str, rows: list[Row], measures: Measures) -> None:
    outcomes: Counter[_Outcome] = Counter()
    margins = []
    flags = 0
    for row in rows:
        if truth := _truth(row["input"], row["target"]):
            (answer, carry) = truth
            forced = row.get("forced", "")
            right = tuple(digits_right(answer, row["prediction"])[::-1])
            error = int(row["prediction"].zfill(2)[-2]) - int(answer[-2]) if right[0] else 0
            forced_right = tuple(map(str.__eq__, forced[::-1], answer[::-1]))
            outcomes[_Outcome(right, forced_right, carry, int(answer[-2]), error, row["correct"])] += 1
            if "flag_margin" in row:
                margins.append(row["flag_margin"])
                flags += forced[-3] == str(carry)
    measures.share((split, COVERED, ""), outcomes.total(), len(rows))
    for outcome, count in outcomes.items():
        _count(split, outcome, count, measures)
    measures.amount((split, _MARGIN, ""), sum(margins), len(margins))
    measures.share((split, _RATE, ""), flags, len(margins))
    attention = [row["attention"] for row in rows if "attention" in row]
    if not attention:
        return
    for layer, totals in enumerate(np.sum(attention, axis=0).tolist(), 1):
        for name, total in zip(_ATTENDED, [*totals, len(attention) - sum(totals)], strict=True):
            measures.amount((split, _ATTENTION, f"layer {layer}: {name}"), total, len(attention))


def _count(split: str, outcome: _Outcome, count: int, measures: Measures) -> None:
    units, tens, *upper = outcome.right
    high = all(upper)
    low = units and tens
    side = f"c2={outcome.carry}"
    for name, hit in ((_EXACT, outcome.is_correct), ("high2", high), ("low2", low)):
        measures.share((split, name, ""), hit * count, count)
    measures.share((split, _GIVEN, ""), outcome.is_correct * count, high * count)
    measures.share((split, _FORCED, "all"), sum(outcome.forced) * count, len(outcome.forced) * count, count)
    for place, hit in enumerate(outcome.forced):
        measures.share((split, _FORCED, place_name(place)), hit * count, count)
    # The mean of guess minus truth over the nine wrong digits.
    measures.amount((split, _TENS, f"{side}: guessing"), (45 - 10 * outcome.tens) / 9 * count, count)
    if high and low:
        return
    kind = _CLASSES[0 if not high else 1 if units else 2 if tens else 3]
    for name in _CLASSES:
        measures.share((split, _CLASS, name), (name == kind) * count, count)
    if kind == "tens only":
        measures.amount((split, _TENS, f"{side}: mean"), outcome.tens_error * count, count)
        measures.share((split, "tens too low", side), (outcome.tens_error < 0) * count, count)
        measures.share((split, "tens too high", side), (outcome.tens_error > 0) * count, count)


def section(summary: pd.DataFrame, results: StudyResults) -> Section:
    sides = ("c2=0", "c2=1")
    part = Section("The failure ladder", notes=coverage_notes(summary))
    shown = held_out(summary[summary["measure"] != COVERED])
    if shown.empty:
        return part
    halves = {(name, ""): name for name in (_EXACT, "high2", "low2", _GIVEN)}
    halves |= {(_CLASS, name): f"errors: {name}" for name in _CLASSES}
    forced = {(_FORCED, value): value for value in shown[shown["measure"] == _FORCED]["value"]}
    flag = {(_MARGIN, ""): _MARGIN, (_RATE, ""): f"{_RATE} (%)"}
    flag |= {(_ATTENTION, value): value for value in shown[shown["measure"] == _ATTENTION]["value"]}
    tens: dict[tuple[str, str], str] = {}
    for side in sides:
        tens |= {(_TENS, f"{side}: {name}"): f"{side}: {name}" for name in ("mean", "guessing")}
        tens["tens too low", side] = f"{side}: too low (%)"
    tables = [
        measure_table("ladder_errors", "Halves right, and the classes of error (%)", shown, halves),
        measure_table("ladder_forced", "Digits right (%) given the true ones before", shown, forced),
        measure_table("ladder_flag", "The carry flag, and shares of attention, at the hundreds", shown, flag),
        measure_table("ladder_tens", "Predicted minus true tens digit, where only that is wrong", shown, tens),
        *([_against_controls(shown)] if results.controls else []),
    ]
    part.tables = [replace(table, notes=[*table.notes, *part.notes]) for table in tables if table.rows]
    part.numbers = {FAMILY: summary}
    part.charts = _stages(shown, list(results.controls.values()))
    if results.controls:
        part.notes.append(
            "Once a model trains on sums as long as a suite's, it measures held-out pairs, not an unseen length."
        )
    return part


def _against_controls(summary: pd.DataFrame) -> Table:
    chosen = summary[summary["control"].notna() & summary["measure"].isin([_GIVEN, _MARGIN, _RATE, _ATTENTION])]
    rows = []
    for row in chosen.itertuples():
        form = (100, 1) if row.is_share else (1, 2)
        numbers = signed(row.difference, *form), signed_range(row.difference_low, row.difference_high, *form)
        rows.append([row.model, row.split, f"{row.measure} {row.value}".strip(), *numbers])
    header = ["model", "split", "measure", "difference", "95% interval"]
    notes = ["Paired by seed. The intervals cover seeds, and are not corrected for their number."]
    return Table("ladder_controls", "Each arm minus its control", header, rows, 3, notes)


def _stages(summary: pd.DataFrame, controls: list[str]) -> Iterator[Chart]:
    if len(suites := list(summary["split"].unique())) > _MOST_SUITES:
        return
    names = current_look().names
    panels = [(suite, _EXACT, "", f"{names.split(suite)}: exact (%)") for suite in suites]
    panels += [
        (suites[-1], _MARGIN, "", "Flag margin*"),
        (suites[-1], _GIVEN, "", "Exact given high2* (%)"),
        (suites[-1], _CLASS, "tens only", "Errors in the tens only* (%)"),
    ]
    keys = ["split", "measure", "value"]
    rows = pd.DataFrame(panels, columns=[*keys, "panel"]).merge(summary, on=keys)
    caption = (
        f"The ladder, stage by stage; controls are grey, and starred panels are on {names.split(suites[-1])}. "
        + describe_marks(rows)
    )
    yield Chart(FAMILY, caption, partial(dot_panels, rows, controls), rows, is_main=True)
