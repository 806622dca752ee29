"""`evaluate_study`: score every finished run of a study on other data."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from compgen.evaluation.predictor import BATCH_SIZE
from compgen.metrics.slices import SliceCounts
from compgen.metrics.statistics import over_seeds
from compgen.store.study_folder import IndexedRun, StudyFolder
from compgen.study.stored_runs import DecoderChoice, select_runs
from compgen.study.trained_run import DataSource, load_run
from generator.common.errors import DataWarning, InputError

_CELL = ("split", "slice", "value")


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate_study` returns."""

    predictions: pd.DataFrame  # a row for each run and problem
    summary: pd.DataFrame  # a row for each model and slice, over its seeds


def evaluate_study(
    out: str | Path,
    data: "DataSource | Iterable[DataSource]",
    *,
    models: str | Iterable[str] = (),
    seeds: Iterable[int] = (),
    decoder: DecoderChoice = None,
    columns: Mapping[str, Any] | None = None,
    batch_size: int = BATCH_SIZE,
    weights: str | None = None,
    device: str = "auto",
    plugins: Iterable[str] = (),
) -> Evaluation:
    """Score a study's trained runs on other data. Nothing is trained, and the folder does not change.

    Args:
        out: the study's output folder.
        data: a data file, a DataFrame or the name of one of the study's splits, or a list of these.
        models: the models to score; by default, all that the report shows.
        seeds: the seeds to score; by default, all.
        decoder: a decoder to use in place of each run's own, as for `load_run`.
        columns: the columns of the input and the output, as in {"output": "gold"}.
        batch_size: changes speed and memory, never the answers.
        weights: "best" or "last"; by default, those that each run was scored with.
        device: auto, cpu, cuda or mps.
        plugins: the files that define the study's own parts.

    Returns:
        Its `predictions`, with each row's `model` and `seed`, and a `summary` with means over seeds and 95% intervals.
        A run that is left out, such as one that has not finished training, gives a warning.
    """
    study = StudyFolder(out)
    sources = _distinct([data] if isinstance(data, str | PathLike | pd.DataFrame) else list(data))
    plugins = list(plugins)
    scored: dict[str, dict[int, list[dict[str, Any]]]] = defaultdict(dict)
    counts: dict[str, list[SliceCounts]] = defaultdict(list)
    for entry in _trained_runs(study, [models] if isinstance(models, str) else list(models), list(seeds)):
        try:
            folder = study.run_folder(entry.run).path
            run = load_run(folder, device=device, weights=weights, plugins=plugins, decoder=decoder)
            frames = [run.evaluate(source, batch_size, columns) for source in sources]
        except InputError as error:
            raise InputError(f"{error} (while scoring {entry.arm}, seed {entry.seed})") from None
        scored[entry.arm][entry.seed] = [row for frame in frames for row in frame.to_dict("records")]
        counts[entry.arm].append(SliceCounts(scored[entry.arm][entry.seed]))
    rows = [
        {"model": model, "seed": seed, **row}
        for model, by_seed in scored.items()
        for seed, own in by_seed.items()
        for row in own
    ]
    predictions = pd.DataFrame(rows, dtype=object)
    predictions = predictions.where(predictions.notna(), None).astype({"seed": int, "correct": bool})
    summary = [cell for model, by_seed in counts.items() for cell in _summarise(model, by_seed)]
    return Evaluation(predictions, pd.DataFrame(summary))


def _distinct(sources: list[DataSource]) -> list[DataSource]:
    """Two sources of one name would be counted as one."""
    frames = [source for source in sources if isinstance(source, pd.DataFrame)]
    if len(frames) > 1 or not sources:
        raise InputError("give one DataFrame at a time" if sources else "give a data file or a split's name to score")
    return [*dict.fromkeys(str(source) for source in sources if not isinstance(source, pd.DataFrame)), *frames]


def _trained_runs(study: StudyFolder, models: list[str], seeds: list[int]) -> list[IndexedRun]:
    hidden = [] if models else study.read_index().study.get("hidden_models", [])
    trained = []
    for entry in select_runs(study, models, seeds):
        if entry.model in hidden:
            continue
        record = study.run_folder(entry.run).read_if_valid()
        if record and record.external:
            reason = "its answers come from a file or a server; add the data to the study as data.extra_splits"
        elif not (record and record.is_trained):
            reason = "it has not finished training"
        else:
            trained.append(entry)
            continue
        warnings.warn(f"{entry.arm}, seed {entry.seed}, is left out: {reason}", DataWarning, stacklevel=3)
    if not trained:
        raise InputError(f"{study.path} has no such run that has finished training here; see `status {study.path}`")
    return trained


def _summarise(model: str, by_seed: list[SliceCounts]) -> Iterable[dict[str, Any]]:
    cells: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for slices in by_seed:
        for counts in slices.rows():
            cells[tuple(counts[key] for key in _CELL)].append(counts)
    for cell, runs in cells.items():
        accuracies = [counts["accuracy"] for counts in runs]
        constants = [counts["constant"] for counts in runs]
        yield {
            "model": model,
            **dict(zip(_CELL, cell, strict=True)),
            "n": runs[0]["n"],
            **over_seeds(accuracies, runs[0]["n"]),
            "by_seed": accuracies,
            "constant": None if None in constants else fmean(constants),
        }
