"""The profile: every model on every test, tested against the best of the trivial baselines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from statistics import fmean
from typing import Any

import pandas as pd

from compgen.battery.figure import draw_profile
from compgen.battery.floors import IGNORING_BRACKETS, MAJORITY, SLICES, TrainingRows, Traits
from compgen.battery.measures import ACCURACY, CONSISTENCY, CONSISTENT_WHEN_WRONG, SCORED, ConsistencyTest, Scored
from compgen.battery.sections import why_not_run
from compgen.metrics.diagnostic import Diagnostic
from compgen.metrics.statistics import above_baseline, holm, over_seeds
from compgen.report.aggregate import summarise
from compgen.report.plots.facets import describe_marks
from compgen.report.plots.style import Chart, current_look
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.sections.comparisons import ALPHA
from compgen.report.sections.main_table import HELPED, model_signs
from compgen.report.stored_baselines import provenance, with_stored
from compgen.report.tables import Table, held_out, percent, percent_range
from compgen.report.writer import Section
from generator.common.errors import InputError
from generator.problem import TRAIN
from generator.splits import SplitSet

_NAME = "profile"
_SLICES_NAME = "profile_slices"
_STATISTICS = ["n", "seeds", "mean", "low", "high", "by_seed"]
_COLUMNS = ["model", "test", "measure", "label", *_STATISTICS, "constant", "floor", "floor_is", "p", "not_run"]
_REFERENCE = "battery-reference"
_NOT_ABOVE = "*"


class Floors:
    """Gives each scored row its traits, from the training rows in the study's folder.

    Attributes:
        faults: why some run's training rows could not be read. Such a run is not tested.
    """

    def __init__(self, results: StudyResults) -> None:
        self.faults: list[str] = []
        self._training: dict[str, TrainingRows | None] = {}
        self._traits: dict[tuple[str, str, str], Traits] = {}
        for run in results.finished:
            if run.entry.dataset not in self._training:
                self._training[run.entry.dataset] = self._read(run)

    def rows(self, run: FinishedRun, diagnostic: Diagnostic, split: str) -> list[tuple[Scored, bool, Traits]]:
        """Return each row behind the diagnostic's accuracy on a split, whether it is right, and its traits."""
        training = self._training[run.entry.dataset]
        found = []
        for row, correct in run.summary.measures[diagnostic.part_name].counts[SCORED].items():
            if training and row.split == split:
                key = (run.entry.dataset, row.input, row.target)
                if key not in self._traits:
                    self._traits[key] = training.traits(row.input, row.target, row.modulus)
                found.append((row, bool(correct), self._traits[key]))
        return found

    def _read(self, run: FinishedRun) -> TrainingRows | None:
        try:
            splits = SplitSet(run.data_folder)
            if splits.hashes.get(TRAIN) != run.record.data.get(TRAIN):
                raise InputError("the folder holds other data")
            return TrainingRows(splits.problems(TRAIN) if TRAIN in splits.hashes else ())
        except (InputError, OSError):
            self.faults.append("The training rows are missing or changed, so no cell is tested against a baseline.")
            return None


def section(profile: Diagnostic, tests: Sequence[ConsistencyTest], results: StudyResults) -> Section:
    """Return the profile's tables, figure and numbers. `tests` are the consistency tests that the study lists."""
    floors = Floors(results)
    part = Section("Profile", notes=floors.faults[:1])
    rows = profile_rows(profile, tests, results, floors)
    if rows["mean"].isna().all():
        return part
    shown, about_stored = with_stored(_REFERENCE, _NAME, rows, ["test", "measure"], ["label"])
    caption = (
        "Each model on each test. Always giving one answer is perfectly consistent, so read each consistency with the "
        f"accuracy below it. {describe_marks(shown.dropna(subset='mean'))} {about_stored}"
    )
    part.tables = [_table(shown, results, about_stored)]
    part.charts = [Chart(_NAME, caption.strip(), partial(draw_profile, shown), shown, is_main=True)]
    part.numbers = {_NAME: rows}
    slices = _slice_rows(profile, list(rows["test"].unique()), results, floors)
    if len(slices):
        part.tables.append(_slice_table(slices))
        part.numbers[_SLICES_NAME] = slices
    return part


def profile_rows(
    profile: Diagnostic, tests: Sequence[ConsistencyTest], results: StudyResults, floors: Floors
) -> pd.DataFrame:
    """Return a row for each test, measure and model. `not_run` says why a test was not taken."""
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
            rows += _cells(heading, split, profile, summary, reasons, results, floors)
    for test in tests:
        summary = summarise(results, test.part_name)
        reasons = {arm: why_not_run(test, arm, results) for arm in results.arms}
        for measure in (CONSISTENCY, CONSISTENT_WHEN_WRONG, ACCURACY):
            title = test.accuracy_title if measure == ACCURACY else measure
            heading = {"test": test.part_name, "measure": measure, "label": f"{test.part_name.capitalize()}: {title}"}
            rows += _cells(heading, test.split, test, summary, reasons, results, floors)
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys(chain(_COLUMNS, *rows))))
    tested = frame["p"].notna()
    frame["p_corrected"] = pd.Series(holm(list(frame["p"][tested])), frame.index[tested], dtype=float)
    frame["above_floor"] = (frame["p_corrected"] < ALPHA).where(tested)
    return frame


def _cells(
    heading: dict[str, str],
    split: str,
    diagnostic: Diagnostic,
    summary: pd.DataFrame,
    reasons: dict[str, str],
    results: StudyResults,
    floors: Floors,
) -> Iterator[dict[str, Any]]:
    """One line of the profile, model by model."""
    found = {(row["model"], row["measure"]): row for row in summary[summary["split"] == split].to_dict("records")}
    for arm in current_look().names.ordered("model", results.arms):
        cell: dict[str, Any] = {"model": arm, **heading, "not_run": "", **provenance(results, arm, split)}
        own = found.get((arm, heading["measure"]))
        if own is None:
            yield {**cell, "not_run": reasons[arm]}
            continue
        cell |= {column: own[column] for column in _STATISTICS}
        if heading["measure"] == ACCURACY:
            cell |= _against_floor([floors.rows(run, diagnostic, split) for run in results.arms[arm].values()])
        yield cell


def _against_floor(runs: list[list[tuple[Scored, bool, Traits]]]) -> dict[str, Any]:
    """The best trivial baseline, and the p of the claim that every run beats every one of them."""
    scores = defaultdict(list)
    discordant = []
    for rows in runs:
        solved = [traits.solved_by | {MAJORITY: row.majority_correct} for row, _, traits in rows]
        for name in dict.fromkeys(name for by_name in solved for name in by_name):
            verdicts = [by_name.get(name, False) for by_name in solved]
            # Where no bracket matters, ignoring them is the whole task.
            if None in verdicts or (name == IGNORING_BRACKETS and all(verdicts)):
                continue
            scores[name].append(fmean(map(bool, verdicts)))
            pairs = zip(rows, verdicts, strict=True)
            gains = [correct - bool(theirs) for (row, correct, _), theirs in pairs if row.is_tested]
            discordant.append((gains.count(1), gains.count(-1)))
    if not scores:
        return {}
    means = {name: fmean(values) for name, values in sorted(scores.items(), key=lambda item: item[0] != MAJORITY)}
    best = max(means, key=means.__getitem__)
    return {"constant": means.get(MAJORITY), "floor": means[best], "floor_is": best, "p": above_baseline(discordant)}


def _table(rows: pd.DataFrame, results: StudyResults, about_stored: str) -> Table:
    names = current_look().names
    models = list(rows["model"].unique())
    own = rows[rows["model"].isin(results.arms)]
    signs, footnotes = model_signs(results, set(own["model"]))
    lines = []
    for _, line in rows.groupby(["test", "measure"], sort=False):
        floors = dict.fromkeys(
            f"{percent(row.floor)} ({row.floor_is})" for row in line.dropna(subset="floor").itertuples()
        )
        cells = {row.model: _cell(row) for row in line.itertuples()}
        lines.append([line["label"].iloc[0], *(cells.get(model, "-") for model in models), ", ".join(floors) or "-"])
    if about_stored:
        helped = set(rows[rows["help"] != ""]["model"]) - set(own["model"])
        signs |= dict.fromkeys(helped, HELPED)
        if helped:
            footnotes.append(f"{HELPED} On a stored model, this marks extra supervision.")
        footnotes.append(f"{about_stored} Their stars are from that study's tests.")
        for column in ("parameters", "steps", "batch_size", "seeds"):
            counts = rows.groupby("model", sort=False)[column].max()
            texts = [f"{count:,.0f}" if pd.notna(count) else "-" for count in counts]
            lines.append([names.title(column), *texts, "-"])
    if rows["above_floor"].eq(False).any():
        footnotes.insert(0, f"{_NOT_ABOVE} Not every run is significantly above every trivial baseline.")
    notes = [
        "Cells are accuracies, unless the line says otherwise, with 95% confidence intervals over rows and any seeds.",
        "The trivial baselines are the commonest training answer (majority), the commonest for the root operator and "
        "its two children (root look-up), and the value with no brackets. Each run is tested against each on the same "
        "rows, by McNemar's exact one-sided test. A cell has the largest p, so it is a claim about those runs. Holm's "
        f"method corrects for all {own['p'].count()} cells of this study, at a level of {ALPHA}.",
    ]
    for row in rows[rows["not_run"] != ""].drop_duplicates(["model", "test"]).itertuples():
        notes.append(f"{names.model(row.model)}, {row.label.partition(':')[0]}: not run, as {row.not_run}.")
    header = ["Test", *(names.model(model) + signs.get(model, "") for model in models), "Best trivial baseline"]
    return Table(_NAME, "Profile (%)", header, lines, 1, notes, footnotes=footnotes)


def _cell(row: Any) -> str:
    if pd.isna(row.mean):
        return "not run" if row.not_run else "never wrong"
    is_not_above = pd.notna(row.above_floor) and not row.above_floor
    return f"{percent(row.mean)}{_NOT_ABOVE if is_not_above else ''} ({percent_range(row.low, row.high)})"


def _slice_rows(profile: Diagnostic, splits: list[str], results: StudyResults, floors: Floors) -> pd.DataFrame:
    """Return each model's accuracy on each of `SLICES` of these splits."""
    cells = []
    for split in splits:
        for arm in current_look().names.ordered("model", results.arms):
            runs = [floors.rows(run, profile, split) for run in results.arms[arm].values()]
            for name in SLICES:
                seeds = [[correct for _, correct, traits in rows if name in traits.slices] for rows in runs]
                if all(seeds):
                    count = min(map(len, seeds))
                    by_seed = list(map(fmean, seeds))
                    cell = {"model": arm, "split": split, "value": name, "n": count}
                    cells.append(cell | over_seeds(by_seed, count) | {"by_seed": by_seed})
    return pd.DataFrame(cells)


def _slice_table(cells: pd.DataFrame) -> Table:
    names = current_look().names
    models = list(cells["model"].unique())
    lines = []
    for (split, value), line in cells.groupby(["split", "value"], sort=False):
        texts = {
            row.model: f"{percent(row.accuracy)} ({percent_range(row.low, row.high)})" for row in line.itertuples()
        }
        counts = ", ".join(f"{count:,}" for count in line["n"].unique())
        lines.append([names.split(split), value, counts, *(texts.get(model, "-") for model in models)])
    notes = [f"{name.capitalize()}: {meaning}." for name, meaning in SLICES.items() if meaning]
    header = ["Test", "Rows", "n", *map(names.model, models)]
    return Table(_SLICES_NAME, "Accuracy (%) by what a row shares with the training rows", header, lines, 2, notes)
