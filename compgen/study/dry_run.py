"""`plan_study`: list a study's runs and time a few steps of each, leaving its folder untouched."""

import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.yaml_reader import as_text
from compgen.data.datasets import epoch_batches
from compgen.evaluation.model_checks import check_shapes
from compgen.evaluation.predictor import initial_model_of
from compgen.execution.job import largest_stack
from compgen.execution.training_data import training_dataset
from compgen.store.matching import run_to_continue
from compgen.store.record import RunSpec, slug
from compgen.store.training_rows import training_rows
from compgen.study.plan import make_plan
from compgen.study.run_study import is_up_to_date, output_folder, resolve_resources
from compgen.study.status import epochs_done
from compgen.train_config import TrainConfig
from compgen.training.devices import controlled_torch
from compgen.training.fast import StackedTrainer, stacked_step, trainer_class
from compgen.training.trainer import batch_loss, loss_reads_facts
from generator.common.errors import InputError, place_in_user_code
from generator.common.seeding import stable_hash
from generator.problem import VALIDATION
from generator.splits import SplitSet

_TIMING_SECONDS = 1.5
_TIMED_STEPS = 30
_FORWARD_SHARE = 0.4  # scoring a row, relative to training on it
_VALIDATION_SHARE = 0.5  # that, and its loss
_MATERIAL = ("split", "rows", "packs", "adds", "repeats", "also", "loss", "windows", "text", "optimizer")
_WAITING = "waits for tuning"
_START_SECONDS = 3  # importing torch in a worker


@dataclass(frozen=True)
class PlannedRun:
    run: str
    model: str
    seed: int
    state: str
    parameters: int | None  # None for a model that is not trained here
    epochs: int
    seconds: float  # still to go, if it never stops early
    requests: int = 0  # that a served model has yet to answer


@dataclass(frozen=True)
class Estimate:
    runs: list[PlannedRun]
    device: str
    jobs: int
    warnings: list[str] = field(default_factory=list)  # about the study's settings

    @property
    def seconds(self) -> float:
        """Wall time, with each run going to the worker that is free first."""
        loads = [0.0] * self.jobs
        for run in {run.run: run for run in sorted(self.runs, key=lambda run: run.seed)}.values():
            loads[loads.index(min(loads))] += run.seconds
        return max(loads) and max(loads) + _START_SECONDS


@dataclass(frozen=True)
class _Timing:
    parameters: int
    examples: int  # that the training material gives
    per_example: float
    per_row: float  # a row may be several examples, or part of a window

    def seconds(self, splits: SplitSet, settings: TrainConfig, epochs: int) -> float:
        rows = {name: splits.rows(name) for name in splits.hashes}
        trained = settings.steps_per_epoch(self.examples) * min(settings.batch_size, self.examples)
        scored = sum(min(rows[name], splits.limit or rows[name]) for name in splits.held_out)
        scored += sum(min(count, settings.scored_rows) for count in _training_rows(splits, settings))
        judged = epochs * _VALIDATION_SHARE * rows.get(VALIDATION, 0) + _FORWARD_SHARE * scored
        return self.per_example * epochs * trained + self.per_row * judged


def plan_study(
    study: StudySource,
    out: str | Path | None = None,
    *,
    overrides: Overrides = (),
    limit: int | None = None,
    jobs: int | None = None,
    device: str = "auto",
) -> Estimate:
    """Check the study as `run_study` would, and estimate its time on this machine. Nothing is written.

    Args:
        study: a study file's path, a bundled study's name, or a mapping with the keys of a study file.
        out: the folder that it would write to, whose finished runs cost no time. By default it is results/NAME.
        overrides: settings to change, as a mapping of dotted keys to values or a list of "key=value" texts.
        limit: score only this many rows of each held-out split.
        jobs: the number of worker processes. By default it suits the cores or the GPUs.
        device: "auto", "cpu", "cuda" or "mps".

    Returns:
        The estimate: its `runs`, the wall time in `seconds`, and any `warnings` about the study's settings.
    """
    loaded = load_study(study, overrides, limit)
    folder = output_folder(loaded, out)
    device, jobs = resolve_resources(loaded, device, jobs)
    timings: dict[str, _Timing] = {}
    runs = []
    with TemporaryDirectory() as staging, controlled_torch(torch.device(device)):
        plan = make_plan(loaded, folder, Path(staging), lambda _: None)
        planned = [*plan.trials, *plan.runs, *plan.waiting]
        trials = {entry.run for entry, _ in plan.trials}
        waiting = {entry.run for entry, _ in plan.waiting}
        alike = Counter(_cost_key(run, entry.dataset) for entry, run in planned)
        for entry, run in planned:
            splits = plan.datasets[entry.dataset]
            run_folder = folder.run_folder(entry.run)
            state = run_folder.state(run.data)[0]
            if run.recipe.model.is_external:
                requests = plan.reply_sources[entry.run].requests_left()
                runs.append(PlannedRun(entry.run, entry.arm, run.seed, state, None, 0, 0.0, requests))
                continue
            settings = run.recipe.train
            cost = _cost_key(run, entry.dataset)
            if cost not in timings:
                together = min(alike[cost], largest_stack(len(planned), jobs)) if settings.stack else 1
                timings[cost] = _time_steps(run, splits, torch.device(device), together)
            timing = timings[cost]
            if entry.run in waiting:
                seconds = timing.seconds(splits, settings, settings.epochs)
                name = f"{slug(entry.arm)}-seed{run.seed}"
                runs.append(
                    PlannedRun(name, entry.arm, run.seed, _WAITING, timing.parameters, settings.epochs, seconds)
                )
                continue
            done = epochs_done(run_folder) or epochs_done(run_to_continue(run, run_folder.path.parent) or run_folder)
            epochs_left = 0 if run_folder.is_trained() else settings.epochs - done
            is_done = is_up_to_date(run, run_folder, loaded, entry.run in trials)
            seconds = 0.0 if is_done else timing.seconds(splits, settings, epochs_left)
            model = f"{entry.arm}, trial of {as_text(entry.tuned)}" if entry.run in trials else entry.arm
            runs.append(PlannedRun(entry.run, model, run.seed, state, timing.parameters, settings.epochs, seconds))
    warnings = [*plan.changed_defaults, *plan.warnings]
    if waiting and any(arm.search and arm.search.is_auto for arm in loaded.arms):
        warnings.append("if a model's best learning rate is at an end of the grid, every model gets a further trial")
    return Estimate(runs, device, jobs, warnings)


def _training_rows(splits: SplitSet, settings: TrainConfig) -> list[int]:
    return [settings.rows or splits.rows(settings.split), *map(splits.rows, settings.further_splits)]


def _cost_key(run: RunSpec, dataset: str) -> str:
    paths = run.recipe.train.model_dump(
        include={"batch_size", "batches", "precision", "threads", "stack", "cuda_graph", *_MATERIAL}
    )
    return stable_hash([run.recipe.model.identity(), run.recipe.format.identity(), paths, dataset])


def _time_steps(run: RunSpec, splits: SplitSet, device: torch.device, together: int) -> _Timing:
    torch.set_num_threads(run.recipe.train.threads)
    settings = run.recipe.train

    def step(rows: torch.Tensor) -> None:
        first = trainers[0]
        if settings.stack:
            stacked_step({each: each.collate(rows) for each in trainers if isinstance(each, StackedTrainer)})
        elif any(weight.requires_grad for weight in first.model.parameters()):
            first.train_step(first.collate(rows))
        else:
            batch_loss(first.model, first.collate(rows))

    try:
        models = [initial_model_of(run, device) for _ in range(together)]
        check_shapes(models[0], run, training_rows(splits, run.recipe.train))
        examples = training_dataset(run, splits, device, loss_reads_facts(models[0]))
        trainers = [trainer_class(settings)(model.train(), examples, settings, run.seed) for model in models]
        batches = epoch_batches(examples.lengths, settings, run.seed, 0)
        for _ in range(2):  # the first steps pay for set-up
            step(batches[0])
        start = _clock(device)
        rows = 0
        for batch in batches[:_TIMED_STEPS]:
            step(batch)
            rows += len(batch) * together
            if _clock(device) - start > _TIMING_SECONDS:
                break
    except InputError:
        raise
    except Exception as error:
        summary = traceback.format_exception_only(error)[0].splitlines()[0]
        raise InputError(
            f"the model {run.model!r} fails on its first steps: {summary}{place_in_user_code(error)}. "
            f"For the whole traceback, use `check STUDY --model {run.model}`"
        ) from error
    per_example = (_clock(device) - start) / rows
    in_all = examples.tokens / settings.windows if settings.windows else len(examples)
    per_row = per_example * in_all / (sum(_training_rows(splits, settings)) + settings.repeats)
    parameters = sum(parameter.numel() for parameter in trainers[0].model.parameters())
    return _Timing(parameters, len(examples), per_example, per_row)


def _clock(device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    return time.perf_counter()
