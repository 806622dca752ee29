"""The profile: one table of every model on every test, beside the constant answer and tested against it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from compgen.metrics.diagnostic import Diagnostic
from compgen.metrics.significance import Difference, holm
from compgen.report.aggregate import summarise
from compgen.report.plots.facets import describe_marks
from compgen.report.plots.style import Chart, current_look
from compgen.report.results import StudyResults
from compgen.report.section import Section
from compgen.report.sections.comparisons import ALPHA
from compgen.report.sections.main_table import model_signs
from compgen.report.tables import Table, held_out, percent, percent_range

from .consistency_report import why_not_run
from .profile_figure import draw_profile
from .scores import ACCURACY, AGAINST_CONSTANT, CONSISTENCY, CONSTANT

if TYPE_CHECKING:
    from .config import ConsistencyTest

_NAME = "profile"
_STATISTICS = ["n", "seeds", "mean", "low", "high", "by_seed"]
_COLUMNS = ["model", "test", "measure", "label", *_STATISTICS, "constant", "is_higher", "p", "not_run"]
_NOT_ABOVE = "*"
_NOT_RUN = "not run"


def section(profile: Diagnostic, tests: Sequence["ConsistencyTest"], results: StudyResults) -> Section:
    """Return the profile's table, figure and numbers. `tests` are the consistency tests that the study lists."""
    part = Section("Profile")
    rows = profile_rows(profile, tests, results)
    if rows["mean"].isna().all():
        return part
    caption = (
        "Each model on each test. A constant answer is perfectly consistent, so read each consistency with the "
        f"accuracy below it. {describe_marks(rows.dropna(subset='mean'))}"
    )
    part.tables = [_table(rows, results)]
    part.charts = [Chart(_NAME, caption, partial(draw_profile, rows), rows, is_main=True)]
    part.numbers = {_NAME: rows}
    return part


def profile_rows(profile: Diagnostic, tests: Sequence["ConsistencyTest"], results: StudyResults) -> pd.DataFrame:
    """Return a row for each test, measure and model. Where there is no `mean`, `not_run` says why."""
    names = current_look().names
    every_split = [split for dataset in results.index.datasets.values() for split in dataset["splits"]]
    splits = names.ordered("split", held_out(pd.DataFrame({"split": every_split}))["split"])
    rows: list[dict[str, Any]] = []
    summary = summarise(results, profile.part_name)
    paired = {test.split for test in tests if test.has_own_split}
    for split in splits:
        if split not in paired:
            heading = {"test": split, "measure": ACCURACY, "label": names.split(split)}
            reasons = dict.fromkeys(results.arms, f"it was not scored on the split {split!r}")
            rows += _cells(heading, split, profile, summary, reasons, results)
    for test in tests:
        summary = summarise(results, test.part_name)
        reasons = {arm: why_not_run(test, arm, results) for arm in results.arms}
        for measure, title in ((CONSISTENCY, CONSISTENCY), (ACCURACY, test.accuracy_title)):
            heading = {"test": test.part_name, "measure": measure, "label": f"{test.part_name.capitalize()}: {title}"}
            rows += _cells(heading, test.split, test, summary, reasons, results)
    frame = pd.DataFrame(rows, columns=_COLUMNS)
    tested = frame["p"].notna()
    frame["p_corrected"] = pd.Series(holm(list(frame["p"][tested])), frame.index[tested], dtype=float)
    frame["above_constant"] = (frame.pop("is_higher").eq(True) & (frame["p_corrected"] < ALPHA)).where(tested)
    runs = {arm: list(by_seed.values()) for arm, by_seed in results.arms.items()}
    frame["help"] = [", ".join(runs[arm][0].extra_supervision) for arm in frame["model"]]
    frame["did_not_fit"] = [any(run.did_not_fit for run in runs[arm]) for arm in frame["model"]]
    return frame


def _cells(
    heading: dict[str, str],
    split: str,
    diagnostic: Diagnostic,
    summary: pd.DataFrame,
    reasons: dict[str, str],
    results: StudyResults,
) -> Iterator[dict[str, Any]]:
    """One line of the profile, model by model."""
    found = {(row["model"], row["measure"]): row for row in summary[summary["split"] == split].to_dict("records")}
    for arm in current_look().names.ordered("model", results.arms):
        cell: dict[str, Any] = {"model": arm, **heading}
        if (own := found.get((arm, heading["measure"]))) is None:
            yield {**cell, "not_run": reasons[arm]}
            continue
        cell |= {column: own[column] for column in _STATISTICS}
        if heading["measure"] == CONSISTENCY:
            cell["constant"] = 1.0
        elif constant := found.get((arm, CONSTANT)):
            difference = _against_constant(arm, split, diagnostic, own["n"], results)
            cell |= {"constant": constant["mean"], "is_higher": difference.mean > 0, "p": difference.p}
        yield cell


def _against_constant(arm: str, split: str, diagnostic: Diagnostic, rows: int, results: StudyResults) -> Difference:
    by_seed = [
        run.summary.measures[diagnostic.part_name].counts[AGAINST_CONSTANT] for run in results.arms[arm].values()
    ]
    gains = np.array([[counts[split, place] for place in range(rows)] for counts in by_seed])
    return Difference.of(gains > 0, gains < 0)


def _table(rows: pd.DataFrame, results: StudyResults) -> Table:
    names = current_look().names
    models = list(rows["model"].unique())
    signs, footnotes = model_signs(results, set(models))
    lines = []
    for _, line in rows.groupby(["test", "measure"], sort=False):
        constants = dict.fromkeys(map(percent, line["constant"].dropna()))
        lines.append([line["label"].iloc[0], *map(_cell, line.itertuples()), ", ".join(constants) or "-"])
    if rows["above_constant"].eq(False).any():
        footnotes.insert(0, f"{_NOT_ABOVE} Not significantly above the constant answer.")
    notes = [
        "Cells are accuracies, unless the line says otherwise, with 95% confidence intervals over rows and any seeds.",
        "Each accuracy is tested against always giving the commonest training answer, on the same rows. Holm's method "
        f"corrects for all {rows['p'].count()} tests, at a level of {ALPHA}.",
    ]
    for row in rows.dropna(subset="not_run").drop_duplicates(["model", "test"]).itertuples():
        notes.append(f"{names.model(row.model)}, {row.label.partition(':')[0]}: not run, as {row.not_run}.")
    header = ["Test", *(names.model(model) + signs.get(model, "") for model in models), "Constant"]
    return Table(_NAME, "Profile (%)", header, lines, 1, notes, footnotes=footnotes)


def _cell(row: Any) -> str:
    if pd.isna(row.mean):
        return _NOT_RUN
    is_not_above = pd.notna(row.above_constant) and not row.above_constant
    return f"{percent(row.mean)}{_NOT_ABOVE if is_not_above else ''} ({percent_range(row.low, row.high)})"
