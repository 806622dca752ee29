"""`diagnostics: [subtasks]`: digit accuracy by label and place, exact match by depth, and learning curves."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import pandas as pd

from compgen.metrics.diagnostic import COVERED, Measures, Row
from compgen.report.aggregate import coverage_notes, measure_table
from compgen.report.plots.facets import describe_marks, line_panels
from compgen.report.plots.style import Chart
from compgen.report.results import StudyResults
from compgen.report.sections.accuracy import over_epochs
from compgen.report.tables import held_out
from compgen.report.writer import Section
from generator.digits.columns import LABELS, Naming, as_column_problem, place_name
from generator.tasks.carries import pooled

FAMILY = "subtasks"
_LABEL = "digits by label"
_PLACE = "digits by place"
_EXACT = "exact"
_DEPTHS = {"cascade_depth": "exact by cascade depth", "chain_depth": "exact by chain depth"}
_ORDER = [label for scheme in LABELS.values() for labels in scheme.values() for label in labels]
_MOST_PANELS = 6
_MOST_MODELS = 10


def measure(split: str, rows: list[Row], measures: Measures, naming: Naming) -> None:
    outcomes: Counter[tuple[tuple[str, ...], tuple[bool, ...], tuple[int, ...], bool]] = Counter()
    for row in rows:
        if question := as_column_problem(row["input"], row["target"]):
            right = tuple(question.digits_right(row["prediction"]))
            outcomes[tuple(question.labels(naming)), right, tuple(question.depths().values()), row["correct"]] += 1
    group = pooled(split)
    measures.share((group, COVERED, ""), outcomes.total(), len(rows))
    for (labels, right, depths, is_exact), count in outcomes.items():
        measures.share((group, _EXACT, ""), is_exact * count, count)
        for name, depth in zip(_DEPTHS.values(), depths, strict=True):
            measures.share((group, name, str(depth)), is_exact * count, count)
        for place, hit in enumerate(reversed(right)):
            measures.share((group, _PLACE, place_name(place)), hit * count, count)
        for label in dict.fromkeys(labels):
            hits = [hit for own, hit in zip(labels, right, strict=True) if own == label]
            measures.share((group, _LABEL, label), sum(hits) * count, len(hits) * count, count)


def section(summary: pd.DataFrame, results: StudyResults, label_column: str) -> Section:
    part = Section("Carry sub-tasks", notes=coverage_notes(summary))
    shown = held_out(summary[summary["measure"] != COVERED])
    if shown.empty:
        return part

    def values(measure: str) -> list[str]:
        return list(shown[shown["measure"] == measure]["value"].unique())

    by_label = {(_LABEL, label): label for label in _ORDER}
    by_place = {(_PLACE, place): place for place in reversed(values(_PLACE))}
    part.tables = [
        measure_table("subtasks_by_label", "Digits right (%) by sub-task", shown, by_label, part.notes),
        measure_table("subtasks_by_place", "Digits right (%) by place", shown, by_place, part.notes),
    ]
    for fact, name in _DEPTHS.items():
        columns = {(_EXACT, ""): "overall"} | {(name, depth): depth for depth in sorted(values(name), key=int)}
        part.tables.append(measure_table(f"subtasks_by_{fact}", f"{name.capitalize()} (%)", shown, columns, part.notes))
    part.charts = _charts(shown, results, label_column)
    part.numbers = {FAMILY: summary}
    return part


def _charts(summary: pd.DataFrame, results: StudyResults, label_column: str) -> Iterator[Chart]:
    if len(results.arms) > _MOST_MODELS:
        return
    if summary["split"].nunique() <= _MOST_PANELS:
        rows = summary[summary["measure"] == _DEPTHS["cascade_depth"]]
        draw = partial(line_panels, rows, "value", "model", "split", ("Cascade depth", "Exact match (%)"))
        caption = f"Exact match by cascade depth. {describe_marks(rows)}"
        yield Chart("subtasks_by_cascade_depth", caption, draw, rows)
    if len(curves := over_epochs(results, label_column, "label")):
        curves = curves.sort_values("label", key=lambda labels: labels.map(_ORDER.index), kind="stable")
        curves = curves.sort_values("model", key=lambda arms: arms.map(list(results.arms).index), kind="stable")
        width = "page" if len(results.arms) > 2 else "column"
        draw = partial(line_panels, curves, "step", "label", "model", ("Step", "Digits right (%)"), width=width)
        caption = f"When each sub-task is learned: decoded digits of the validation split. {describe_marks(curves)}"
        yield Chart("subtasks_over_training", caption, draw, curves)
