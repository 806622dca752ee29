"""How the models were treated: their tuning, any choice among a sweep's settings, and where they differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import pandas as pd

from compgen.config.yaml_reader import as_text
from compgen.report.names import listed
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.tables import Table, percent
from compgen.report.writer import Section
from compgen.store.run_folder import RunFolder, ValidationScore, best_of
from generator.problem import VALIDATION

TUNING = "tuning"
_SAME_SIZE = 1.1  # the largest ratio of parameters that counts as equal
_COMPARED_SETTINGS = ("rows", "batch_size", "optimizer", "lr", "weight_decay", "until_fit", "patience")


def tuning_section(results: StudyResults) -> Section:
    """Return the table of every trial."""
    if not results.trials:
        return Section("Tuning")
    keys = list(dict.fromkeys(key for entry, _ in results.trials for key in entry.tuned))
    numbers = []
    rows = []
    for entry, score in results.trials:
        has_score = score is not None and score.accuracy >= 0
        accuracy, loss = score if score and has_score else (None, None)
        state = "finished" if has_score else "diverged" if score else "unfinished"
        if results.unfinished.get(entry.run, "").startswith("failed"):
            state = "failed"
        scores = {"val_accuracy": accuracy, "val_loss": loss, "chosen": entry.is_chosen, "state": state}
        numbers.append({"model": entry.model, **entry.swept, **entry.tuned, **scores, "run": entry.run})
        values = [as_text(entry.tuned[key]) if key in entry.tuned else "-" for key in keys]
        shown = [percent(accuracy), f"{loss:.4g}"] if has_score else [state, "-"]
        rows.append([entry.arm, *values, *shown, "yes" if entry.is_chosen else ""])
    swept = dict.fromkeys(key for entry, _ in results.trials for key in entry.swept)
    frame = pd.DataFrame(numbers, columns=["model", *swept, *keys, *scores, "run"])
    header = ["model", *keys, "validation accuracy (%)", "validation loss", "chosen"]
    note = (
        "Each trial is one run, on a seed that is not reported. The highest accuracy is chosen, then the lowest loss."
    )
    return Section("Tuning", [Table(TUNING, "The trials", header, rows, 1, [note])], numbers={TUNING: frame})


def searches(results: StudyResults) -> dict[str, dict[str, list[Any]]]:
    """Return, for each tuned arm, the values that it tried of each key."""
    tried: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for entry, _ in results.trials:
        for key, value in entry.tuned.items():
            if value not in tried[entry.arm][key]:
                tried[entry.arm][key].append(value)
    for arm, control in results.controls.items():
        if arm in tried:
            tried.setdefault(control, tried[arm])
    return dict(tried)


def describe_search(results: StudyResults, arm: str) -> str:
    """Say how an arm was tuned, in words that complete "For this model, ...". It is empty if it was not."""
    trials = [entry for entry, _ in results.trials if entry.arm == arm]
    if not trials:
        return ""
    grid = listed(f"{key} among {as_text(values)}" for key, values in searches(results)[arm].items())
    return (
        f"tuning chose {grid} in {len(trials)} trials on seed {trials[0].seed}, which is not reported, by accuracy "
        "and then loss on the validation split"
    )


def sweep_choices(results: StudyResults) -> dict[str, bool | None]:
    """Return whether each arm is its model's best on val, for the models with several arms on the same test rows.

    It is None where there is no val to choose on.
    """
    rivals = defaultdict(list)
    for arm, runs in results.arms.items():
        first = next(iter(runs.values()))
        held_out = {split: rows for split, rows in first.summary.fingerprints.items() if split != VALIDATION}
        rivals[first.entry.model, *held_out.items()].append(arm)
    choices: dict[str, bool | None] = {}
    for arms in rivals.values():
        scores = [_validation_score(list(results.arms[arm].values())) for arm in arms]
        if len(arms) > 1:
            choices |= {arm: None if None in scores else place == best_of(scores) for place, arm in enumerate(arms)}
    return choices


def _validation_score(runs: list[FinishedRun]) -> ValidationScore | None:
    if not all(VALIDATION in run.summary.verdicts for run in runs):
        return None
    stored = [RunFolder(run.path).validation_score() for run in runs]
    accuracy = fmean(run.summary.verdicts[VALIDATION].mean() for run in runs)
    return ValidationScore(round(accuracy, 12), fmean(score.loss if score else 0 for score in stored))


def unequal_treatment(results: StudyResults) -> str:
    """Return a footnote on how the models that were trained here differ, at any one point of a sweep."""
    tuned = searches(results)
    points = defaultdict(list)
    for by_seed in results.arms.values():
        run = next(iter(by_seed.values()))
        if run.steps:
            point = [(key, value) for key, value in run.entry.swept.items() if not key.startswith("models.")]
            points[tuple(point)].append(run)
    differences = {}
    for runs in points.values():
        if len({run.entry.model for run in runs}) > 1:
            differences.update(dict.fromkeys(_differences(runs, tuned)))
    return f"The models were not treated alike: they differ in {listed(differences)}." if differences else ""


def _differences(runs: list[FinishedRun], tuned: dict[str, dict[str, list[Any]]]) -> Iterator[str]:
    def differ(value_of: Callable[[FinishedRun], Any]) -> bool:
        return len({repr(value_of(run)) for run in runs}) > 1

    sizes = [run.record.parameters or 0 for run in runs]
    if max(sizes) > _SAME_SIZE * min(sizes):
        yield "parameters"
    if differ(_allowed_steps) and not all("train.epochs" in run.entry.tuned for run in runs):
        yield "the steps allowed"
    if differ(lambda run: sorted(tuned.get(run.entry.arm, {}).items())):
        yield "tuning"
    if differ(lambda run: run.record.config["format"]["name"] == "aligned"):
        yield "their task, as some label each token and others can read their earlier labels"
    for key in _COMPARED_SETTINGS:
        is_tuned = any(name.endswith(f"train.{key}") for run in runs for name in run.entry.tuned)
        if not is_tuned and len({run.last_trained.record.config["train"].get(key) for run in runs}) > 1:
            yield f"train.{key}"


def _allowed_steps(run: FinishedRun | None) -> int:
    """A run that stops early was still allowed all its epochs."""
    if run is None:
        return 0
    own = run.record.train.epochs * int(run.history["step"].iloc[0]) if len(run.history) else 0
    return own + _allowed_steps(run.origin)
