"""From the runs' files to tables of numbers, and what a reader must know before trusting them."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compgen.config.schema import FIT_THRESHOLD
from compgen.data.replies import CUT_OFF, FAILED, MISSING
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row, annotators, diagnostics_for
from compgen.metrics.slices import ALL, MAX_SLICE_VALUES, SliceCounts
from compgen.metrics.statistics import over_seeds, solving_seeds
from compgen.migrate import upgrade_prediction
from compgen.report.names import Names
from compgen.store.record import RunRecord, edited_code
from compgen.store.run_folder import HISTORY, PREDICTIONS, WATCHED_COLUMN, ValidationScore, best_of
from compgen.store.study_folder import Index, IndexedRun, StudyFolder
from generator.common.errors import SettingError, listed
from generator.common.escaping import escape_csv
from generator.common.registry import is_built_in
from generator.common.seeding import stable_hash
from generator.problem import TRAIN, is_unseen

# rows of a report, and of one run's split
_BROWSED_IN_ALL = 24_000
_MOST_BROWSED = 1000
_FEWEST_BROWSED = 10


class RunSummary:
    """One run's slices and measures. `study` is resolved, and `unit` is what the lengths of its data count."""

    def __init__(
        self, predictions: Path, diagnostics: list[Diagnostic], study: dict[str, Any], unit: str, splits_in_report: int
    ) -> None:
        self.measures: dict[str, Measures] = defaultdict(Measures)  # by diagnostic
        self.verdicts: dict[str, NDArray[np.bool_]] = {}  # these three are of the splits that are not for training
        self.fingerprints: dict[str, str] = {}
        self.against_constant: dict[str, tuple[int, int]] = {}  # rows that only the run, and only the constant, gets
        self.browsed: dict[str, list[Row]] = {}
        self.diagnostics = diagnostics
        self._data = study["data"]
        self._unit = unit
        self._browsed_rows = min(max(_BROWSED_IN_ALL // splits_in_report, _FEWEST_BROWSED), _MOST_BROWSED)
        self.slice_counts = SliceCounts(self._read(predictions), list(map(tuple, study.get("heat_maps", ()))))

    def _read(self, path: Path) -> Iterator[Row]:
        with path.open(encoding="utf-8", newline="\n") as file:
            for split, group in groupby(map(json.JSONDecoder().decode, file), itemgetter("split")):
                rows = [upgrade_prediction(row, self._unit) for row in group]
                self._keep_for_browsing(split, rows)
                if is_unseen(split):
                    self._measure(split, rows)
                yield from rows

    def _keep_for_browsing(self, split: str, rows: list[Row]) -> None:
        """Evenly spaced, and so the same for every run; and more of the right or the wrong rows, if rare."""
        step = math.ceil(len(rows) / self._browsed_rows)
        is_rare = 2 * sum(map(itemgetter("correct"), rows)) < len(rows)
        rare = [place for place, row in enumerate(rows) if row["correct"] == is_rare]
        rare = rare[:: math.ceil(4 * len(rare) / self._browsed_rows) or 1]
        self.browsed[split] = [rows[place] for place in sorted({*range(0, len(rows), step), *rare})]

    def _measure(self, split: str, rows: list[Row]) -> None:
        self.verdicts[split] = np.array(list(map(itemgetter("correct"), rows)), dtype=bool)
        self.fingerprints[split] = stable_hash(list(map(itemgetter("input", "target"), rows)))
        gains = [row["correct"] - row["constant_correct"] for row in rows if "constant_correct" in row]
        self.against_constant[split] = gains.count(1), gains.count(-1)
        for diagnostic in self.diagnostics:
            diagnostic.measure(split, rows, self.measures[diagnostic.part_name], self._data)


# From the runs' files to tables of numbers, and results.csv in both directions.


COUNT_COLUMNS = ["split", "slice", "value", "n", "correct", "accuracy"]
_NOT_LOADED = "its plugin is not loaded; give the file with --plugin, or `plugins=` in Python"
_CELL = ["split", "slice", "value"]


@dataclass
class FinishedRun:
    entry: IndexedRun
    path: Path
    data_folder: Path
    record: RunRecord
    history: pd.DataFrame
    summary: RunSummary
    fit_threshold: float
    origin: "FinishedRun | None" = None  # with `train.start_from`, that run

    @cached_property
    def counts(self) -> list[dict[str, Any]]:
        return list(self.summary.slice_counts.rows())

    @property
    def train_accuracy(self) -> float:
        return next(row["accuracy"] for row in self.counts if (row["split"], row["slice"]) == (TRAIN, ALL))

    @property
    def did_not_fit(self) -> bool:
        """Whether its weights were trained here, and still get too many of their training rows wrong."""
        trained = self.last_trained
        return bool(len(trained.history)) and trained.train_accuracy < self.fit_threshold

    @property
    def steps(self) -> int | None:
        """The optimizer steps behind its weights, those of earlier stages included."""
        own = int(self.history["step"].iloc[-1]) if len(self.history) else 0
        return own + ((self.origin and self.origin.steps) or 0) or None

    @property
    def reached_its_cap(self) -> bool:
        """Whether it was to train until it fit, and its epochs ran out first."""
        wanted = self.record.train.until_fit
        is_whole = len(self.history) == self.record.train.epochs > 0
        return bool(wanted and is_whole and max(self.train_accuracy, self.history["train_accuracy"].max()) < wanted)

    @property
    def last_trained(self) -> "FinishedRun":
        """This run or, if it only scores another's weights, the one that trained them."""
        return self.origin.last_trained if self.origin and self.history.empty else self

    @property
    def extra_supervision(self) -> list[str]:
        """The help that it had, and that its weights had before."""
        earlier = self.origin.extra_supervision if self.origin else []
        return list(dict.fromkeys([*self.record.extra_supervision, *earlier]))

    def describe_fit(self) -> str:
        """Say how much of the training data its weights get right, and whether later weights did better."""
        trained = self.last_trained
        text = f"seed {self.entry.seed}: {trained.train_accuracy:.1%} right"
        chosen = trained.record.best_epoch
        epochs = len(trained.history)
        fit_later = trained.history["train_accuracy"].iloc[-1] >= self.fit_threshold
        if trained.record.train.select == "best" and chosen != epochs and fit_later:
            text += f" at epoch {chosen} of {epochs}, since val was no better at the later epochs that fit"
        return text


@dataclass
class StudyResults:
    index: Index
    finished: list[FinishedRun] = field(default_factory=list)
    unfinished: dict[str, str] = field(default_factory=dict)  # run name to state and reason
    studies: dict[Path, dict[str, Any]] = field(default_factory=dict)  # resolved, by folder; several in a comparison
    skipped: dict[str, str] = field(default_factory=dict)  # the diagnostics that cannot be reported, and why
    hidden: list[FinishedRun] = field(default_factory=list)  # those of `hidden_models`, which only results.csv shows
    trials: list[tuple[IndexedRun, ValidationScore | None]] = field(default_factory=list)  # of `tune`

    @classmethod
    def read(cls, folder: StudyFolder, folders: int = 1) -> "StudyResults":
        """`folders` share one report."""
        index = folder.read_index()
        hidden = index.study.get("hidden_models", [])
        results = cls(replace(index, runs=[entry for entry in index.runs if entry.model not in hidden]))
        threshold = index.study.get("fit_threshold", FIT_THRESHOLD)
        results.studies[folder.path] = index.study
        for entry in index.runs:
            run = folder.run_folder(entry.run)
            # Weights are not checked: results can be shared without them.
            state, reason = run.state(index.hashes(entry), needed=(HISTORY, PREDICTIONS))
            if state == "pending" and reason and folder.archived_from():
                state = "scored on other splits now"
                reason = "its earlier numbers are in the archive's results.csv"
            if state != "finished":
                results.unfinished[entry.run] = f"{state}: {reason}" if reason else state
                continue
            record = run.read()
            splits_in_report = folders * len(index.runs) * len(index.hashes(entry))
            diagnostics = results._usable_diagnostics(record)
            tokens = index.datasets[entry.dataset]["audit"]["files"][0]["tokens"]
            summary = RunSummary(run.path / PREDICTIONS, diagnostics, index.study, tokens, splits_in_report)
            runs = results.hidden if entry.model in hidden else results.finished
            data = (folder.archived_from() or folder.path) / entry.dataset
            runs.append(FinishedRun(entry, run.path, data, record, _history(run.path, record), summary, threshold))
        results._read_trials(folder)
        by_name = {run.entry.run: run for run in (*results.hidden, *results.finished)}
        for finished in by_name.values():
            finished.origin = by_name.get(finished.record.origin or "")
        return results

    def _read_trials(self, folder: StudyFolder) -> None:
        """A model whose search has not ended has no runs yet, and its trials stand for it among the unfinished."""
        index = folder.read_index()
        started = {entry.arm for entry in index.runs}
        waiting: dict[str, list[ValidationScore | None]] = {}
        for entry in index.trials:
            run = folder.run_folder(entry.run)
            score = run.validation_score()
            if entry.tuned:
                self.trials.append((entry, score))
            if entry.arm in started:
                continue
            if score is None:
                state, reason = run.state(index.hashes(entry), needed=())
                self.unfinished[entry.run] = f"{state}: {reason}" if reason else state
            waiting.setdefault(entry.arm, []).append(score)
        for arm, scores in waiting.items():
            if None not in scores:
                has_diverged = best_of(scores) is None
                self.unfinished[arm] = "failed: every trial diverged" if has_diverged else "waiting for its tuning"

    def _usable_diagnostics(self, record: RunRecord) -> list[Diagnostic]:
        """A run's diagnostics, less those whose plugin is not loaded or is not the one that annotated it."""
        chosen = []
        for spec in self.index.study.get("diagnostics", ()):
            try:
                chosen.append(DIAGNOSTICS.parse(spec))
            except SettingError as error:
                name = spec if isinstance(spec, str) else spec["name"]
                self.skipped[name] = error.reason if name in DIAGNOSTICS.parts else _NOT_LOADED
        stored = record.annotated_by
        self.skipped |= dict.fromkeys(stored.keys() - DIAGNOSTICS.parts.keys(), _NOT_LOADED)
        diagnostics = diagnostics_for(record.config, chosen)
        wanted = annotators(diagnostics)
        stale = [name for name, identity in wanted.items() if stored.get(name) != identity]
        self.skipped |= dict.fromkeys(stale, "it has changed since the runs were scored; run the study again")
        return [each for each in diagnostics if each.part_name not in stale and can_measure(each, record)]

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Those that measured any run."""
        by_name = {each.part_name: each for run in self.finished for each in run.summary.diagnostics}
        return list(by_name.values())

    @cached_property
    def seeds(self) -> dict[str, list[int]]:
        """By arm, finished or not."""
        seeds = defaultdict(list)
        for entry in self.index.runs:
            seeds[entry.arm].append(entry.seed)
        return dict(seeds)

    @cached_property
    def arms(self) -> dict[str, dict[int, FinishedRun]]:
        """Each arm's finished runs, by seed."""
        arms: dict[str, dict[int, FinishedRun]] = defaultdict(dict)
        for run in self.finished:
            arms[run.entry.arm][run.entry.seed] = run
        return dict(arms)

    @cached_property
    def controls(self) -> dict[str, str]:
        """For each arm that adds data, the arm of its control."""
        return {entry.arm: entry.control_arm for entry in self.index.runs if entry.control}

    def partial_slices(self, facts: Collection[str], splits: Collection[str], names: Names) -> list[str]:
        """Return a sentence for each of these facts that only some rows of these splits have."""
        shares: dict[str, dict[str, None]] = defaultdict(dict)
        for run in self.finished:
            covered = run.summary.slice_counts.covered
            for (split, fact), rows in covered.items():
                if fact in facts and split in splits and rows < covered[split, ALL]:
                    shares[fact][f"{rows:,} of the {covered[split, ALL]:,} rows of {names.split(split)}"] = None
        return [f"The slices by {names.fact(fact)} cover only {listed(parts)}." for fact, parts in shares.items()]

    def results(self) -> pd.DataFrame:
        columns = ["run", "model", "seed", *self.index.study["sweep"], *COUNT_COLUMNS]
        rows = [
            {"run": run.entry.run, "model": run.entry.model, "seed": run.entry.seed, **run.entry.swept, **counts}
            for run in [*self.hidden, *self.finished]
            for counts in run.counts
        ]
        return pd.DataFrame(rows, columns=columns)

    def summary(self) -> pd.DataFrame:
        """A row per arm and cell, over its seeds. `by_seed` has None for a run that did not finish."""
        cells: dict[tuple[str, ...], tuple[IndexedRun, dict[int, dict[str, Any]]]] = {}
        for run in self.finished:
            for counts in run.counts:
                key = (run.entry.arm, *(counts[column] for column in _CELL))
                cells.setdefault(key, (run.entry, {}))[1][run.entry.seed] = counts
        rows = [self._summarise(entry, by_seed) for entry, by_seed in cells.values()]
        statistics = ["n", "seeds", "accuracy", "sd", "low", "high", "by_seed", "constant", "published"]
        further = [
            name for name in ("solved", "cut_off", "missing", "rows_in_split") if any(name in row for row in rows)
        ]
        return pd.DataFrame(rows, columns=["model", *_CELL, *statistics, *further])

    def cautions(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        cautions = [*self._left_out(), *self._not_fitted()]
        if capped := [f"{run.entry.arm} (seed {run.entry.seed})" for run in self.finished if run.reached_its_cap]:
            cautions.append(
                f"for {listed(capped)}, training reached its cap before train.until_fit; raise train.epochs"
            )
        cautions += dict.fromkeys(
            f"the logits of {run.entry.arm} depend on {breach}"
            for run in self.finished
            for breach in run.record.breaches
        )
        cautions += self.index.warnings
        cautions += self._edited_code()
        cautions += external_cautions(self.finished)
        cautions += [f"the diagnostic {name!r} is left out, as {reason}" for name, reason in self.skipped.items()]
        unsliced = {name for run in self.finished for name in run.summary.slice_counts.unsliced}
        cautions += [f"{name} has over {MAX_SLICE_VALUES:,} values and is not sliced" for name in sorted(unsliced)]
        cautions += dict.fromkeys(
            f"no heat map is drawn over {fact!r}, as no row has that fact. {hint.removesuffix('.')}"
            for run in self.finished
            for fact, hint in run.summary.slice_counts.absent_facts().items()
        )
        met = defaultdict(set)
        for run in self.finished:
            for split, fingerprint in run.summary.fingerprints.items():
                met[run.entry.swept.get("data.kind"), split].add(fingerprint)
        if differing := sorted({split for (_, split), fingerprints in met.items() if len(fingerprints) > 1}):
            cautions.append(
                f"the rows of {', '.join(differing)} are not the same for every model, and only models with the "
                "same rows are compared"
            )
        return cautions

    def _left_out(self) -> list[str]:
        """One caution for each reason, however many runs it holds for."""
        by_state = defaultdict(list)
        for run, state in self.unfinished.items():
            by_state[state].append(run)
        return [
            f"{listed(runs)} {'is left out; it is' if len(runs) == 1 else 'are left out; they are'} {state}"
            for state, runs in by_state.items()
        ]

    def _not_fitted(self) -> list[str]:
        """One caution for all such runs."""
        scores = defaultdict(list)
        for run in self.finished:
            if run.did_not_fit:
                scores[run.entry.arm].append(run.describe_fit())
        if not scores:
            return []
        models = [f"{arm} ({', '.join(by_seed)})" for arm, by_seed in scores.items()]
        subject = models[0] if len(models) == 1 else f"each of {listed(models, len(models))}"
        return [f"{subject} is underfit, so its other scores say little about generalization"]

    def _edited_code(self) -> list[str]:
        """A task is left out, since its rows are stored and checked."""
        cautions = {}
        for run in self.finished:
            code = {kind: parts for kind, parts in run.record.code.items() if kind != "task"}
            for phrase in edited_code(code):
                cautions[phrase] = f"{phrase} has changed since these runs were made; run the study again"
            for phrase in edited_code(run.record.validated_by):
                cautions[phrase] = (
                    f"{phrase} has changed since training, so its columns of history.csv are the old code's"
                )
        return list(cautions.values())

    def _summarise(self, entry: IndexedRun, by_seed: dict[int, dict[str, Any]]) -> dict[str, Any]:
        cell = min(by_seed.values(), key=lambda counts: counts["n"])  # a pack's slices differ from seed to seed
        accuracies = [counts["accuracy"] for counts in by_seed.values()]
        solving = solving_seeds(accuracies)
        published = (self.index.datasets[entry.dataset]["published"] or {}).get("accuracy", {})
        return {
            **cell,
            "model": entry.arm,
            **over_seeds(accuracies, cell["n"]),
            "by_seed": [by_seed[seed]["accuracy"] if seed in by_seed else None for seed in self.seeds[entry.arm]],
            "published": published.get(entry.architecture, {}).get(cell["split"]) if cell["slice"] == ALL else None,
            **({"solved": solving / len(accuracies)} if solving else {}),
            **(self._gaps(entry.arm, cell["split"]) if cell["slice"] == ALL else {}),
        }

    def _gaps(self, arm: str, split: str) -> dict[str, float]:
        """The mean number of a split's replies that are cut off or missing, and its size if it is scored in part."""
        records = [run.record for run in self.arms[arm].values()]
        gaps: dict[str, float] = {}
        for name, reasons in (("cut_off", [CUT_OFF]), ("missing", [MISSING, FAILED])):
            total = sum(record.unanswered.get(split, {}).get(reason, 0) for record in records for reason in reasons)
            if total:
                gaps[name] = total / len(records)
        for record in records:
            if split in record.sampled:
                gaps["rows_in_split"] = record.sampled[split][1]
        return gaps


def _history(folder: Path, record: RunRecord) -> pd.DataFrame:
    """Without the curves of splits that have changed since the run was trained."""
    history = pd.read_csv(folder / HISTORY)
    current = {WATCHED_COLUMN + name for name, _ in record.watched.items() & record.data.items()}
    return history[[column for column in history if column in current or not column.startswith(WATCHED_COLUMN)]]


def csv_text(frame: pd.DataFrame) -> str:
    def cell(value: Any) -> Any:
        return escape_csv(value) if isinstance(value, str) else json.dumps(value) if isinstance(value, list) else value

    escaped = frame.astype(object).map(cell).rename(columns=escape_csv)
    return escaped.to_csv(index=False, lineterminator="\n")


# What a report must tell of the models that were not trained here.


def can_measure(diagnostic: Diagnostic, record: RunRecord) -> bool:
    """Built-in diagnostics measure what they can without their `annotate`. A user's may count on its columns."""
    return is_built_in(type(diagnostic)) or diagnostic.part_name not in record.not_annotated


def external_cautions(runs: Iterable["FinishedRun"]) -> list[str]:
    """Return what each run noted of its own replies, and the diagnostics that could not be run for it."""
    cautions = []
    not_run = defaultdict(list)
    for run in runs:
        cautions += [f"for {run.entry.arm}, seed {run.entry.seed}: {text}" for text in run.record.cautions]
        in_use = [*run.record.annotated_by, *(each.part_name for each in run.summary.diagnostics)]
        for name in run.record.not_annotated:
            if name in in_use:
                not_run[name].append(run.entry.arm)
    for name, models in not_run.items():
        named = listed(dict.fromkeys(models))
        cautions.append(f"the diagnostic {name!r} needs the model itself, so it was not run in full for {named}")
    return cautions
