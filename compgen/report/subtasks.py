"""`diagnostics: [subtasks]`: digit accuracy by label and place, exact match by depth, and learning curves."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from compgen.report.curves import over_epochs
from compgen.report.measures import COVERED, Measures, coverage_notes, measure_table, summarise
from compgen.report.panels import line_panels
from compgen.report.section import Section
from compgen.report.style import COLUMN_INCHES, PAGE_INCHES, Chart
from compgen.report.tables import held_out
from compgen.study.run import LABEL_COLUMN, Row
from generator.digits.subtasks import LABELS, Naming, as_columnar, place_name

if TYPE_CHECKING:
    from compgen.report.results import Gathered

FAMILY = "subtasks"
_BY_DEPTH, _POOLED = re.compile(r"(add|sub)_([SCMB][0-9]+|random)"), "depth splits, pooled"
_LABEL, _PLACE, _EXACT = "digits by label", "digits by place", "exact"
_DEPTHS = {"cascade_depth": "exact by cascade depth", "chain_depth": "exact by chain depth"}
_ORDER = [label for scheme in LABELS.values() for labels in scheme.values() for label in labels]
_MOST_PANELS, _MOST_MODELS = 6, 10


def pooled(split: str) -> str:
    """The authors report their splits by depth as one."""
    return _POOLED if _BY_DEPTH.fullmatch(split) else split


def measure(split: str, rows: list[Row], measures: Measures, naming: Naming) -> None:
    outcomes: Counter[tuple[tuple[str, ...], tuple[bool, ...], tuple[int, ...], bool]] = Counter()
    for row in rows:
        if question := as_columnar(row["input"], row["target"]):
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


def section(gathered: "Gathered") -> Section:
    summary = summarise(gathered, FAMILY)
    part, shown = (
        Section("Carry sub-tasks", notes=coverage_notes(summary)),
        held_out(summary[summary["measure"] != COVERED]),
    )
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
    part.charts, part.numbers = _charts(shown, gathered), {FAMILY: summary}
    return part


def _charts(summary: pd.DataFrame, gathered: "Gathered") -> Iterator[Chart]:
    if len(gathered.arms) > _MOST_MODELS:
        return
    if summary["split"].nunique() <= _MOST_PANELS:
        rows = summary[summary["measure"] == _DEPTHS["cascade_depth"]]
        figure = line_panels(rows, "value", "model", "split", ("Cascade depth", "Exact match (%)"))
        caption = "Exact match by cascade depth. Marks are means over seeds, and bars 95% intervals."
        yield Chart("subtasks_by_cascade_depth", caption, figure, rows)
    if len(curves := over_epochs(gathered, LABEL_COLUMN, "label")):
        curves = curves.sort_values("label", key=lambda labels: labels.map(_ORDER.index), kind="stable")
        curves = curves.sort_values("model", key=lambda arms: arms.map(list(gathered.arms).index), kind="stable")
        width = PAGE_INCHES if len(gathered.arms) > 2 else COLUMN_INCHES
        figure = line_panels(curves, "step", "label", "model", ("Step", "Digits right (%)"), width=width)
        caption = "When each sub-task is learned: decoded digits of the split val, as means over seeds."
        yield Chart("subtasks_over_training", caption, figure, curves)
