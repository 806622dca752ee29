"""The profile: each model's score on each test, as a table and a figure."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from compgen.battery.measures import ACCURACY, AGAINST_CONSTANT, CONSISTENCY, CONSTANT, ConsistencyTest
from compgen.battery.sections import why_not_run
from compgen.metrics.diagnostic import Diagnostic
from compgen.metrics.statistics import above_baseline, holm
from compgen.report.aggregate import summarise
from compgen.report.plots.facets import describe_marks
from compgen.report.plots.style import GREY, Chart, current_look, hue_styles, legend_handle, new_figure, wrapped
from compgen.report.results import StudyResults
from compgen.report.sections.comparisons import ALPHA
from compgen.report.sections.main_table import model_signs
from compgen.report.tables import Table, held_out, percent, percent_range
from compgen.report.writer import Section

_CONSTANT: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.0}
_LABEL_INCHES = 1.4
_SPREAD = 0.7  # the part of a line over which its models are set apart


def draw_profile(rows: pd.DataFrame) -> Figure:
    """Draw the rows of `profile_rows`, one column wide."""
    import seaborn as sns

    styles = hue_styles("model", list(rows["model"]))
    lines = rows.drop_duplicates(["test", "measure"])
    shifts = {model: _SPREAD * ((place + 0.5) / len(styles) - 0.5) for place, model in enumerate(styles)}
    marks = 100 * rows[["mean", "low", "high", "constant"]].astype(float)
    marks["model"] = rows["model"]
    marks["line"] = rows.groupby(["test", "measure"], sort=False).ngroup()
    marks["at"] = marks["line"] + rows["model"].map(shifts)

    legend = {_model_label(rows, model): legend_handle(linestyle="none", **style) for model, style in styles.items()}
    legend["Constant answer"] = legend_handle(**_CONSTANT)
    line_inches = max(0.3, 0.1 * len(styles))
    figure = new_figure(0.5 + line_inches * len(lines), legend)
    axes = figure.subplots()
    palette = {model: style["color"] for model, style in styles.items()}
    markers = {model: style["marker"] for model, style in styles.items()}
    scored = marks.dropna(subset="mean")
    shared: dict[str, Any] = {"hue": "model", "style": "model", "palette": palette, "markers": markers, "legend": False}
    sns.scatterplot(scored, x="mean", y="at", s=14, linewidth=0, clip_on=False, zorder=3, ax=axes, **shared)
    axes.hlines(scored["at"], scored["low"], scored["high"], colors=list(scored["model"].map(palette)), linewidth=0.8)
    constants = marks.dropna(subset="constant").drop_duplicates(["line", "constant"])
    axes.vlines(constants["constant"], constants["line"] - 0.45, constants["line"] + 0.45, **_CONSTANT)
    for line, absent in marks[marks["mean"].isna()].groupby("line"):
        # The absent models of a line stand side by side, as the text is taller than one model's place.
        for place, model in enumerate(absent["model"]):
            axes.text(10 + 25 * (place % 3), line + shifts[model], "not run", color=palette[model], va="center")
    for line, measure in enumerate(lines["measure"]):
        if line % 2:
            axes.axhspan(line - 0.5, line + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
        if measure == CONSISTENCY:
            axes.axhline(line - 0.5, color="black", linewidth=0.5)
    labels = [wrapped(label, _LABEL_INCHES) for label in lines["label"]]
    axes.set_yticks(range(len(lines)), labels, linespacing=0.9)
    axes.set(xlim=(-3, 103), ylim=(len(lines) - 0.5, -0.5), xlabel="Accuracy or consistency (%)", ylabel="")
    axes.tick_params("y", length=0)
    axes.grid(False, axis="y")
    axes.grid(True, axis="x")
    return figure


def _model_label(rows: pd.DataFrame, model: str) -> str:
    row = rows[rows["model"] == model].iloc[0]
    remarks = []
    if row["help"]:
        remarks.append(f"help: {row['help']}")
    if row["did_not_fit"]:
        remarks.append("did not fit its training data")
    name = current_look().names.model(model)
    return f"{name} ({'; '.join(remarks)})" if remarks else name


# The profile: one table of every model on every test, beside the constant answer and tested against it.


_NAME = "profile"
_STATISTICS = ["n", "seeds", "mean", "low", "high", "by_seed"]
_COLUMNS = ["model", "test", "measure", "label", *_STATISTICS, "constant", "p", "not_run"]
_NOT_ABOVE = "*"
_NOT_RUN = "not run"


def section(profile: Diagnostic, tests: Sequence[ConsistencyTest], results: StudyResults) -> Section:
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


def profile_rows(profile: Diagnostic, tests: Sequence[ConsistencyTest], results: StudyResults) -> pd.DataFrame:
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
    frame["above_constant"] = (frame["p_corrected"] < ALPHA).where(tested)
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
            cell |= {"constant": constant["mean"], "p": _against_constant(arm, split, diagnostic, results)}
        yield cell


def _against_constant(arm: str, split: str, diagnostic: Diagnostic, results: StudyResults) -> float:
    discordant = []
    for run in results.arms[arm].values():
        counts = run.summary.measures[diagnostic.part_name].counts[AGAINST_CONSTANT]
        gains = [gain for (name, _), gain in counts.items() if name == split]
        discordant.append((gains.count(1), gains.count(-1)))
    return above_baseline(discordant)


def _table(rows: pd.DataFrame, results: StudyResults) -> Table:
    names = current_look().names
    models = list(rows["model"].unique())
    signs, footnotes = model_signs(results, set(models))
    lines = []
    for _, line in rows.groupby(["test", "measure"], sort=False):
        constants = dict.fromkeys(map(percent, line["constant"].dropna()))
        lines.append([line["label"].iloc[0], *map(_cell, line.itertuples()), ", ".join(constants) or "-"])
    if rows["above_constant"].eq(False).any():
        footnotes.insert(0, f"{_NOT_ABOVE} Not every run is significantly above the constant answer.")
    notes = [
        "Cells are accuracies, unless the line says otherwise, with 95% confidence intervals over rows and any seeds.",
        "Each run is tested against always giving the commonest training answer, on the same rows, by McNemar's exact "
        "one-sided test. A cell has the largest p of its runs, so it is a claim about those runs. Holm's method "
        f"corrects for all {rows['p'].count()} cells, at a level of {ALPHA}.",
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
