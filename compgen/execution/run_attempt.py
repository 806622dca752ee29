"""One attempt at a run: its set-up, its scoring, and what it writes to its folder."""

import csv
import io
import json
import math
import os
import platform
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy
import torch

import compgen
from compgen.evaluation.evaluate import Evaluator, watched_rows
from compgen.evaluation.model_checks import check_shapes
from compgen.evaluation.predictor import Predictor, build_model
from compgen.evaluation.validation import HeldOutMonitor, TrainingMonitor, Validation
from compgen.execution.job import Emit, Job, describe_os_error
from compgen.execution.tracking import Tracking
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, diagnostics_for
from compgen.nn.base import SequenceModel
from compgen.store.checkpoint import DamagedCheckpoint, named_for, save_tensors
from compgen.store.code_record import describe_code, edited_code
from compgen.store.matching import run_to_continue
from compgen.store.record import RunRecord
from compgen.store.run_folder import (
    CONTINUE,
    ERROR_LOG,
    HISTORY,
    PREDICTIONS,
    RECORD,
    RESUME,
    TRAINING_FILES,
    WEIGHTS,
    RunFolder,
)
from compgen.store.run_spec import RunSpec
from compgen.store.weights import share_file, stored_weights, weights_file
from compgen.training.build import trainer_class
from compgen.training.data import EpochResampler, training_dataset
from compgen.training.devices import describe_hardware, is_out_of_memory
from compgen.training.loss import loss_reads_facts
from compgen.training.rows import all_training_rows
from compgen.training.trainer import Callbacks, Diverged, Interrupted, Trainer, TrainState
from generator.common.errors import InputError
from generator.common.storage import atomic_file, remove_partial_files, write_file
from generator.problem import VALIDATION
from generator.splits import SplitSet

# A final loss this many times that of guessing is divergence, though it never overflowed.
DIVERGED_LOSS_RATIO = 10
_STEP_EVENT_SECONDS = 0.2


class RunAttempt(Callbacks):
    """Call `set_up`, fit the trainer that it returns, and call `evaluate`. After an error, call `record_error`."""

    def __init__(self, job: Job, emit: Emit, should_stop: Callable[[], bool]) -> None:
        self.job = job
        self.folder = RunFolder(Path(job.folder))
        self.device = torch.device(job.device)
        self.record = job.record.over(self.folder.read_if_valid()).updated(error="")
        self.tracking = Tracking(job.track, job.record, self.folder.path, lambda text: self._emit("note", text=text))
        self._send = emit
        self._should_stop = should_stop
        self._step_event_at = 0.0

    def set_up(self) -> Trainer | None:
        """Build the model, and return its trainer, restored from any checkpoint. None if there is nothing to train."""
        path = self.folder.path
        remove_partial_files(path)
        if (path / RECORD).exists() and self.record.status == "pending":
            self._set_aside(f"{path / RECORD} is damaged", RECORD, *TRAINING_FILES)
        self._save_record(status="running")
        run = RunSpec.from_record(self.record, path)
        torch.set_num_threads(run.recipe.train.threads)
        self.splits = SplitSet(Path(self.job.data_folder))
        if not run.is_described_by(self.record) or edited_code(run.code) or self.splits.hashes != run.data:
            raise InputError("a plugin or the data changed while the study was running; run it again")
        if self.record.is_trained and (damaged := self.folder.damaged_files(self.record, TRAINING_FILES)):
            self.record = self.record.updated(files={})
            self._set_aside(f"{path / damaged[0]} is missing or damaged", *TRAINING_FILES)
        listed = map(DIAGNOSTICS.parse, self.job.diagnostics)
        self.diagnostics = diagnostics_for(self.record.config, listed)
        model = build_model(run, self.device)
        self.predictor = Predictor(run, model)
        if run.recipe.train.epochs:
            check_shapes(model, run, self.splits, self.device)
            if loss_reads_facts(model):
                supervision = [*self.record.extra_supervision, "the rows' facts in its loss"]
                self.record = self.record.updated(extra_supervision=supervision)
        if self.record.is_trained:
            return None
        self._begin(self.predictor)
        if run.recipe.train.epochs:
            return self._make_trainer(run)
        model.fit_closed_form(all_training_rows(self.splits, run.recipe.train, run.seed))
        check_shapes(model, run, self.splits, self.device)
        self._keep_untrained(model, run)
        return None

    def evaluate(self, trainer: Trainer | None) -> None:
        """Store what the trainer learned, and score the chosen weights on every split."""
        path = self.folder.path
        run = self.predictor.run
        if trainer:
            loss = trainer.state.history[-1]["train_loss"]
            if loss > DIVERGED_LOSS_RATIO * math.log(len(run.vocabulary)):
                raise Diverged(f"the training loss ended at {loss:.3g}, far above that of guessing; lower train.lr")
            self._keep_trained(trainer)
        (path / RESUME).unlink(missing_ok=True)
        self._load_weights(self.folder, self.record)
        self._score()
        (path / ERROR_LOG).unlink(missing_ok=True)
        self._save_record(status="finished", files={**self.record.files, **self.folder.hashes(PREDICTIONS)})

    def record_error(self, error: Exception) -> tuple[str, str]:
        """Write down why the attempt ended early. Returns its status, and a message for the user."""
        if isinstance(error, Interrupted):
            with suppress(OSError):  # a run that is left "running" counts as interrupted too
                self._save_record(status="interrupted")
            return "interrupted", ""
        message = self._describe(error)
        self.folder.write_failure(self.record, message, error)
        return "failed", message

    def should_stop(self) -> bool:
        return self._should_stop()

    def validate(self, trainer: Trainer) -> dict[str, float]:
        metrics = self._validation() if self._validation else {}
        self._training_monitor.add_to(metrics)
        return metrics | self._monitor(len(trainer.state.history) + 1)

    def on_step(self, trainer: Trainer) -> None:
        if time.monotonic() - self._step_event_at > _STEP_EVENT_SECONDS:
            self._step_event_at = time.monotonic()
            self._emit("step", step=trainer.state.step, steps=trainer.steps_per_epoch * trainer.config.epochs)

    def on_epoch(self, trainer: Trainer) -> None:
        history = trainer.state.history
        _write_history(self.folder.path / HISTORY, history)
        seconds_per_epoch = history[-1]["seconds"] / len(history) / trainer.time_share
        seconds_left = seconds_per_epoch * (trainer.config.epochs - len(history))
        self._emit("epoch", row=history[-1], epochs=trainer.config.epochs, seconds_left=seconds_left)
        metrics = {name: value for name, value in history[-1].items() if name != "epoch" and value is not None}
        self.tracking.log(metrics, len(history))

    def _begin(self, predictor: Predictor) -> None:
        model = predictor.model
        parameters = sum(parameter.numel() for parameter in model.parameters())
        self._save_record(parameters=parameters, versions=versions(), hardware=describe_hardware(self.device))
        if name := predictor.run.origin:
            origin = self._origin(predictor.run)
            record = origin.read_if_valid()
            if not (record and record.is_trained) or origin.damaged_files(record, TRAINING_FILES):
                raise InputError(f"it starts from {name}, which has not finished training")
            self._load_weights(origin, record)

    def _load_weights(self, folder: RunFolder, record: RunRecord) -> None:
        if (weights := stored_weights(folder, record)) is not None:
            self.predictor.model.load_state_dict(named_for(self.predictor.model, weights))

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
            self._validation = Validation(self.predictor, problems, self.diagnostics, splits.manifest["data"])
        self._training_monitor = TrainingMonitor(self.predictor, splits, self.diagnostics)
        validators = [
            each for each in self.diagnostics if type(each).validation_metrics is not Diagnostic.validation_metrics
        ]
        self.record = self.record.updated(validated_by=self.record.validated_by or describe_code(validators))
        self._monitor = HeldOutMonitor(self.predictor, watched_rows(splits, config.watched_rows))
        # A split that changes between two attempts has no one curve.
        earlier = self.record.watched if trainer.state.history else splits.hashes
        watched = {name: sha for name, sha in splits.hashes.items() if earlier.get(name) == sha}
        self._save_record(training_tokens=dataset.tokens, watched=watched)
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
        inherited = weights_file(self._origin(run), self._origin(run).read()) if run.origin else None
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
        self._save_record(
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
            trainer.restore(self.folder.path / RESUME)
        except DamagedCheckpoint as damage:
            self._set_aside(f"the checkpoint {damage}", RESUME)
        else:
            self._emit("note", text=f"resuming from step {trainer.state.step}")

    def _continue_shorter_run(self, trainer: Trainer, run: RunSpec) -> None:
        shorter = run_to_continue(run, self.folder.path.parent)
        if shorter is None:
            return
        try:
            trainer.restore(shorter.path / CONTINUE)
        except DamagedCheckpoint as damage:
            self._emit("note", text=f"{damage}, so this run trains from the start")
        else:
            self.record = self.record.updated(watched=shorter.read().watched)
            self._emit("note", text=f"continuing {shorter.path.name} after epoch {len(trainer.state.history)}")

    def _score(self) -> None:
        run = self.predictor.run
        evaluator = Evaluator(self.predictor, self.splits, self.diagnostics)
        facts = evaluator.facts(self._origin(run).read_if_valid() if run.origin else None)
        with atomic_file(self.folder.path / PREDICTIONS) as file:
            for done, name in enumerate(evaluator.split_names):
                if self.should_stop():
                    raise Interrupted
                self._emit("score", split=name, done=done, splits=len(evaluator.split_names))
                rows = evaluator.rows(name)
                accuracy = sum(row["correct"] for row in rows) / len(rows)
                self.tracking.log({f"final/{name}": accuracy}, self.record.epochs or 0, is_new_epoch=False)
                file.writelines(json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows)
        self.record = self.record.updated(**facts)

    def _origin(self, run: RunSpec) -> RunFolder:
        return RunFolder(self.folder.path.parent / str(run.origin))

    def _set_aside(self, reason: str, *names: str) -> None:
        for path in (self.folder.path / name for name in names if (self.folder.path / name).exists()):
            free_names = (path.with_name(f"{path.name}.old{number}") for number in count(1))
            os.replace(path, next(free for free in free_names if not free.exists()))
        self._emit("note", text=f"{reason}. The old files are set aside as *.old1, and the run trains again")

    def _describe(self, error: Exception) -> str:
        if isinstance(error, Diverged):
            return f"diverged: {error}"
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, OSError):
            return describe_os_error(error)
        if is_out_of_memory(error):
            return f"out of memory; {self.job.memory_advice}"
        summary = traceback.format_exception_only(error)[0].strip().splitlines()[0]
        return f"crashed: {summary} (the traceback is in the run's {ERROR_LOG})"

    def _save_record(self, **changes: Any) -> None:
        self.record = self.record.updated(**changes)
        self.folder.write(self.record)

    def _emit(self, kind: str, **details: Any) -> None:
        self._send({"run": self.job.name, "kind": kind, **details})


def versions() -> dict[str, str]:
    python = platform.python_version()
    return {"compgen": compgen.__version__, "python": python, "torch": torch.__version__, "numpy": numpy.__version__}


def _write_history(path: Path, history: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    columns = dict.fromkeys(column for row in history for column in row)
    writer = csv.DictWriter(text, list(columns or ["epoch"]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(history)
    write_file(path, text.getvalue())
