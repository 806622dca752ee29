"""The step of a run that trains a model, and the carrying out of jobs that have one."""

import csv
import io
import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor

from compgen.evaluation.model_checks import check_invariances, check_shapes, require_invariances
from compgen.evaluation.predictor import Predictor, initial_model_of
from compgen.evaluation.validation import Validation, accuracy_of, add_columns
from compgen.execution.job import Emit, Job
from compgen.execution.run_attempt import RunAttempt, versions
from compgen.execution.training_data import EpochResampler, training_dataset, training_prompts
from compgen.metrics.diagnostic import overrides
from compgen.metrics.slices import GRIDS, grid_cell
from compgen.migrate import upgrade_weights
from compgen.models.base import SequenceModel
from compgen.store.matching import run_to_continue
from compgen.store.record import RunRecord, RunSpec, describe_code
from compgen.store.run_folder import CONTINUE, HISTORY, RESUME, TRAINING_FILES, WATCHED_COLUMN, WEIGHTS, RunFolder
from compgen.store.training_rows import all_training_rows, passages, training_parts
from compgen.training.checkpoint import DamagedCheckpoint, load_tensors, save_tensors
from compgen.training.devices import choose_device, controlled_torch, describe_hardware
from compgen.training.fast import StackedTrainer, fit_together, trainer_class
from compgen.training.trainer import Callbacks, Trainer, TrainState, loss_reads_facts
from generator.common.errors import InputError
from generator.common.registry import is_built_in
from generator.common.seeding import derive_seed
from generator.common.storage import share_file, write_file
from generator.problem import TRAIN, VALIDATION, Problem, commonest_answer
from generator.tasks import TASKS
from generator.tasks.adoption import spelling_of
from generator.tasks.base import can_normalize

_STEP_EVENT_SECONDS = 0.2
_SPELLING_ROWS = 2000
_WATCHED_EPOCHS = 6


def execute(jobs: Sequence[Job], emit: Emit, should_stop: Callable[[], bool]) -> list[str]:
    """Carry out one run, or several that have `train.stack` and share an architecture.

    Each job ends with one `end` event, whatever goes wrong. Returns the jobs' statuses.
    """
    attempts = [RunAttempt(job, emit, should_stop) for job in jobs]
    try:
        device = choose_device(jobs[0].device)
    except InputError as error:
        for attempt in attempts:
            attempt.end(error)
        return [attempt.status for attempt in attempts]
    with controlled_torch(device), ExitStack() as cleanup:
        stacked: dict[StackedTrainer, TrainingStep] = {}
        for attempt in attempts:
            cleanup.callback(attempt.close)
            with attempt.ending_on_error():
                attempt.begin()
                step = TrainingStep(attempt, device)
                trainer = step.set_up()
                if isinstance(trainer, StackedTrainer):
                    stacked[trainer] = step
                    continue
                if trainer:
                    trainer.fit()
                step.finish(trainer)
        for trainer, failure in fit_together(list(stacked)):
            with stacked[trainer].attempt.ending_on_error():
                if failure:
                    raise failure
                stacked[trainer].finish(trainer)
    return [attempt.status for attempt in attempts]


class TrainingStep(Callbacks):
    """Makes a run's model a source of replies. Call `set_up`, fit the trainer that it returns, and call `finish`."""

    def __init__(self, attempt: RunAttempt, device: torch.device) -> None:
        run = attempt.run
        self.attempt = attempt
        self.folder = attempt.folder
        self.splits = attempt.splits
        self.device = device
        self._step_event_at = 0.0
        self._trained_on = training_parts(self.splits, run.recipe.train, run.seed)
        torch.set_num_threads(run.recipe.train.threads)
        model = initial_model_of(run, device)
        constant = commonest_answer(self._trained_on[TRAIN])
        self.predictor = Predictor(run, model, unit=self.splits.tokens, constant=constant)

    def set_up(self) -> Trainer | None:
        """Return the model's trainer, restored from any checkpoint. None if there is nothing to train."""
        attempt = self.attempt
        run = attempt.run
        model = self.predictor.model
        damaged = self.folder.damaged_files(attempt.record, TRAINING_FILES) if attempt.record.is_trained else []
        if damaged:
            attempt.save(files={})
            attempt.set_aside(f"{self.folder.path / damaged[0]} is missing or damaged", *TRAINING_FILES)
        if run.recipe.train.epochs:
            check_shapes(model, run, self._trained_on[TRAIN])
            if loss_reads_facts(model):
                attempt.save(extra_supervision=[*attempt.record.extra_supervision, "the rows' facts in its loss"])
        if attempt.record.is_trained:
            return None
        self._begin(run)
        if run.recipe.train.epochs:
            if not (self.folder.path / RESUME).exists():
                require_invariances(self.predictor, self._trained_on[TRAIN])
            return self._make_trainer(run)
        model.fit_closed_form(all_training_rows(self.splits, run.recipe.train, run.seed))
        check_shapes(model, run, self._trained_on[TRAIN])
        self._keep_untrained(model, run)
        return None

    def finish(self, trainer: Trainer | None) -> None:
        """Store what the trainer learned, and score the chosen weights on the training rows and every other split."""
        run = self.attempt.run
        if trainer:
            trainer.require_convergence(len(run.vocabulary))
            self._keep_trained(trainer)
        (self.folder.path / RESUME).unlink(missing_ok=True)
        self._load_weights(self.folder, self.attempt.record)
        self.predictor.training_prompts = cache(partial(training_prompts, run, self.splits))
        self.predictor.held_out_passages = partial(passages, self.splits, held_out=True)
        if self.attempt.record.is_trial:
            self.attempt.finish(self.predictor, {VALIDATION: list(self.splits.problems(VALIDATION))}, dict)
            return
        count = run.recipe.train.scored_rows
        if self.predictor.judge.rule:  # a prompted model, whose training rows cost as much as any others
            count = min(count, self.splits.limit or count)
        problems = {name: sample(rows, count) for name, rows in self._trained_on.items()}
        for name in self.splits.held_out:
            problems[name] = [problem for _, problem in self.splits.sample(name)]
        self.attempt.finish(self.predictor, problems, self._facts)

    def should_stop(self) -> bool:
        return self.attempt.should_stop()

    @torch.no_grad()
    def validate(self, trainer: Trainer) -> dict[str, float]:
        metrics = self._validation() if self._validation else {}
        for diagnostic in self._monitors:
            self.predictor.model.eval()
            add_columns(metrics, diagnostic.training_metrics(self.predictor, self._monitored_rows), diagnostic)
        # Accuracy on held-out rows is logged at a few epochs, and nothing reads it but the report.
        epoch = len(trainer.state.history) + 1
        is_due = (trainer.config.epochs - epoch) % math.ceil(trainer.config.epochs / _WATCHED_EPOCHS) == 0
        if is_due or epoch == trainer.last_epoch:
            for name, rows in self._watched.items():
                metrics[WATCHED_COLUMN + name] = accuracy_of(self.predictor.score(rows))
        return metrics

    def on_step(self, trainer: Trainer) -> None:
        if time.monotonic() - self._step_event_at > _STEP_EVENT_SECONDS:
            self._step_event_at = time.monotonic()
            self.attempt.emit("step", step=trainer.state.step, steps=trainer.steps_per_epoch * trainer.last_epoch)

    def on_epoch(self, trainer: Trainer) -> None:
        history = trainer.state.history
        _write_history(self.folder.path / HISTORY, history)
        seconds_per_epoch = history[-1]["seconds"] / len(history) / trainer.time_share
        seconds_left = seconds_per_epoch * (trainer.last_epoch - len(history))
        self.attempt.emit("epoch", row=history[-1], epochs=trainer.last_epoch, seconds_left=seconds_left)
        metrics = {name: value for name, value in history[-1].items() if name != "epoch" and value is not None}
        self.attempt.tracking.log(metrics, len(history))

    def _begin(self, run: RunSpec) -> None:
        model = self.predictor.model
        libraries = {"torch": torch.__version__, "numpy": numpy.__version__}
        parameters = sum(parameter.numel() for parameter in model.parameters())
        self.attempt.save(
            parameters=parameters, versions=versions() | libraries, hardware=describe_hardware(self.device)
        )
        if run.origin:
            origin = self._origin(run)
            record = origin.read_if_valid()
            if not (record and record.is_trained) or origin.damaged_files(record, TRAINING_FILES):
                raise InputError(f"it starts from {run.origin}, which has not finished training")
            self._load_weights(origin, record)

    def _load_weights(self, folder: RunFolder, record: RunRecord) -> None:
        file = folder.weights_file(record)
        if file:
            self.predictor.model.load_state_dict(self._renamed(load_tensors(file)[0]))

    def _renamed(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        return upgrade_weights(weights, self.predictor.model.state_dict())

    def _make_trainer(self, run: RunSpec) -> Trainer:
        splits = self.splits
        config = run.recipe.train
        dataset = training_dataset(run, splits, self.device, loss_reads_facts(self.predictor.model))
        trainer = trainer_class(config)(
            self.predictor.model,
            dataset,
            config,
            run.seed,
            checkpoint=self.folder.path / RESUME,
            callbacks=self,
            resample=EpochResampler(run, splits, dataset) if run.fresh_from else None,
        )
        self._resume(trainer)
        if not trainer.state.step:
            self._continue_shorter_run(trainer, run)
        self._validation = None
        if VALIDATION in splits.hashes:
            problems = list(splits.problems(VALIDATION))
            self._validation = Validation(self.predictor, problems, self.attempt.diagnostics, splits.manifest["data"])
        diagnostics = self.attempt.diagnostics
        self._monitors = [each for each in diagnostics if overrides(each, "training_metrics")]
        self._monitored_rows = all_training_rows(splits, config, run.seed) if self._monitors else []
        self._watched = {}
        for name in splits.held_out:
            if config.watched_rows and name != VALIDATION:
                self._watched[name] = sample(list(splits.problems(name)), config.watched_rows)
        validators = [each for each in diagnostics if overrides(each, "validation_metrics")]
        validated_by = self.attempt.record.validated_by or describe_code(validators)
        # A split that changes between two attempts has no one curve.
        earlier = self.attempt.record.watched if trainer.state.history else splits.hashes
        watched = {name: sha for name, sha in splits.hashes.items() if earlier.get(name) == sha}
        self.attempt.save(training_tokens=dataset.tokens, watched=watched, validated_by=validated_by)
        return trainer

    def _keep_trained(self, trainer: Trainer) -> None:
        save_tensors(self.folder.path / WEIGHTS["best"], trainer.best_weights)
        save_tensors(self.folder.path / WEIGHTS["last"], trainer.model.state_dict())
        if trainer.config.horizon:
            trainer.checkpoint = self.folder.path / CONTINUE
            trainer.save()
        self._record_training(trainer.state)

    def _keep_untrained(self, model: SequenceModel, run: RunSpec) -> None:
        """Write no second copy of weights that the Hub, a model's folder or another run already has."""
        best = self.folder.path / WEIGHTS["best"]
        fitted = type(model).fit_closed_form is not SequenceModel.fit_closed_form
        inherited = self._origin(run).weights_file(self._origin(run).read()) if run.origin else None
        if not fitted and not inherited and run.recipe.model.builds_fixed_weights():
            self._record_training(TrainState(), has_weights=False)
            return
        if inherited and not fitted:
            share_file(inherited, best)
        else:
            save_tensors(best, model.state_dict())
        share_file(best, self.folder.path / WEIGHTS["last"])
        self._record_training(TrainState())

    def _record_training(self, state: TrainState, has_weights: bool = True) -> None:
        history = state.history
        _write_history(self.folder.path / HISTORY, history)
        self.attempt.save(
            has_weights=has_weights,
            epochs=len(history),
            best_epoch=state.best_epoch,
            seconds=history[-1]["seconds"] if history else 0,
            files=self.folder.hashes(*TRAINING_FILES) if has_weights else self.folder.hashes(HISTORY),
        )

    def _resume(self, trainer: Trainer) -> None:
        if not (self.folder.path / RESUME).exists():
            return
        try:
            trainer.restore(self.folder.path / RESUME, self._renamed)
        except DamagedCheckpoint as damage:
            self.attempt.set_aside(f"the checkpoint {damage}", RESUME)
        else:
            self.attempt.note(f"resuming from step {trainer.state.step}")

    def _continue_shorter_run(self, trainer: Trainer, run: RunSpec) -> None:
        shorter = run_to_continue(run, self.folder.path.parent)
        if shorter is None:
            return
        try:
            trainer.restore(shorter.path / CONTINUE, self._renamed)
        except DamagedCheckpoint as damage:
            self.attempt.note(f"{damage}, so this run trains from the start")
        else:
            self.attempt.save(watched=shorter.read().watched)
            self.attempt.note(f"continuing {shorter.path.name} after epoch {len(trainer.state.history)}")

    def _facts(self) -> dict[str, Any]:
        """Return what the report and `eval` must know of the training rows and the model."""
        run = self.attempt.run
        rows = self._trained_on[TRAIN]
        origin = self._origin(run).read_if_valid() if run.origin else None
        cells = {}
        for grid in GRIDS:
            name = " ".join(grid)
            own = {grid_cell(row.facts, grid) for part in self._trained_on.values() for row in part}
            earlier = origin.trained_cells.get(name, []) if origin else []
            cells[name] = sorted({*filter(None, own), *earlier})
        data = self.splits.manifest["data"]
        task = TASKS.parts.get(data["task"])
        return {
            "breaches": check_invariances(self.predictor, rows),
            "spelling": spelling_of(sample(rows, _SPELLING_ROWS)),
            "arithmetic": self.splits.is_arithmetic,
            "modulus": data.get("modulus") if task and is_built_in(task) else None,
            "task_normalizes": task and can_normalize(task),
            "columns": data.get("columns", {}) if data["task"] == "files" else {},
            "trained_cells": cells,
        }

    def _origin(self, run: RunSpec) -> RunFolder:
        return RunFolder(self.folder.path.parent / str(run.origin))


def sample(problems: list[Problem], count: int) -> list[Problem]:
    """The same rows for every run, in their order."""
    rng = torch.Generator().manual_seed(derive_seed(0, "scored training rows"))
    rows = torch.randperm(len(problems), generator=rng)[:count]
    return [problems[row] for row in sorted(rows.tolist())]


def _write_history(path: Path, history: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    columns = dict.fromkeys(column for row in history for column in row)
    writer = csv.DictWriter(text, list(columns or ["epoch"]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(history)
    write_file(path, text.getvalue())
