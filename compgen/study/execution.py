"""Carry out one run: train or resume, then score every split."""

import csv
import io
import json
import math
import os
import platform
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor

import compgen
from compgen.evaluation.predictor import Predictor, build_model
from compgen.evaluation.validation import Validation, Watch
from compgen.models.base import SequenceModel
from compgen.study.fresh import FreshRows
from compgen.study.job import Emit, Job, describe_os_error
from compgen.study.material import all_training_rows
from compgen.study.run import (
    ERROR_LOG,
    HISTORY,
    PREDICTIONS,
    RECORD,
    RESUME,
    TRAINING_FILES,
    WEIGHTS,
    Run,
    RunFolder,
    locked,
)
from compgen.study.scoring import Scoring, watched_rows
from compgen.study.teaching import training_batches
from compgen.study.tracking import Tracking
from compgen.training.checkpoint import DamagedCheckpoint, load_tensors, save_tensors
from compgen.training.devices import describe_hardware
from compgen.training.loop import Diverged, Interrupted, Lesson, Position, Trainer
from generator.errors import InputError
from generator.problem import VALIDATION
from generator.splits import SplitSet
from generator.storage import atomic_file, remove_partial_files, write_file

# A final loss this many times that of guessing is divergence, though it never overflowed.
DIVERGED_LOSS_RATIO = 10
_LOCK_WAIT_SECONDS = 60  # the worker of a killed command may still be saving
_STEP_EVENT_SECONDS = 0.2


class Context(NamedTuple):
    """What a run is told by the process that it is in."""

    emit: Emit
    should_stop: Callable[[], bool]
    clock: Callable[[], float]  # a run's own share of the time
    sharers: Callable[[], int]  # the runs under way in the process


def attempt(job: Job, context: Context) -> Generator[Lesson, None, str]:
    """Yields each step to be taken; a step's fault is thrown back in. Emits `end`, and returns its status."""
    try:
        with locked(Path(job.folder), _LOCK_WAIT_SECONDS):
            status, error = yield from _Execution(job, context).attempt()
    except InputError as fault:
        status, error = "failed", str(fault)
    except OSError as fault:
        status, error = "failed", describe_os_error(fault)
    context.emit({"run": job.name, "kind": "end", "status": status, "error": error})
    return status


class _Execution:
    def __init__(self, job: Job, context: Context) -> None:
        self.job, self.context = job, context
        self.folder, self.device = RunFolder(Path(job.folder)), torch.device(job.device)
        self.record = {**self.folder.read_if_sound(), **job.record}
        self.record.pop("error", None)
        self._step_event_at = 0.0
        self._tracking = Tracking(job.track, job.record, self.folder.path, lambda text: self._emit("note", text=text))

    def attempt(self) -> Generator[Lesson, None, tuple[str, str]]:
        try:
            yield from self._train_and_score()
            return "finished", ""
        except Interrupted:
            self._save_record(status="interrupted")
            return "interrupted", ""
        except Exception as fault:
            error = self._describe(fault)
            with suppress(OSError):  # on a full disk, the message still reaches the terminal
                self._save_record(status="failed", error=error)
                write_file(self.folder.path / ERROR_LOG, traceback.format_exc())
            return "failed", error
        finally:
            self._tracking.close()

    def _train_and_score(self) -> Iterator[Lesson]:
        path = self.folder.path
        remove_partial_files(path)
        if (path / RECORD).exists() and "status" not in self.record:
            self._set_aside(f"{path / RECORD} is damaged", RECORD, *TRAINING_FILES)
        self._save_record(status="running")
        run, splits = Run.from_record(self.record), SplitSet(Path(self.job.data_folder))
        if run.identity != self.record["identity"] or splits.hashes != run.data:
            raise InputError("a plugin or the data changed while the study was running; run it again")
        if "files" in self.record and (damaged := self.folder.damaged_files(self.record, TRAINING_FILES)):
            del self.record["files"]
            self._set_aside(f"{path / damaged[0]} is missing or damaged", *TRAINING_FILES)
        predictor = Predictor(run, build_model(run, self.device))
        if "files" not in self.record:
            self._begin(predictor)
            if run.recipe.train.epochs:
                yield from self._train(predictor, splits)
            else:
                predictor.model.absorb(all_training_rows(splits, run.recipe.train, run.seed))
                self._keep(predictor.model, predictor.model.state_dict(), Position())
        (path / RESUME).unlink(missing_ok=True)
        predictor.model.load_state_dict(load_tensors(path / WEIGHTS[run.recipe.train.select])[0])
        self._score(predictor, splits)
        (path / ERROR_LOG).unlink(missing_ok=True)
        self._save_record(status="finished", files={**self.record["files"], **self.folder.hashes(PREDICTIONS)})

    def _begin(self, predictor: Predictor) -> None:
        model = predictor.model
        parameters = sum(parameter.numel() for parameter in model.parameters())
        self._save_record(parameters=parameters, versions=versions(), hardware=describe_hardware(self.device))
        if name := predictor.run.origin.get("run"):
            origin = self._origin(predictor.run)
            record = origin.read_if_sound()
            if "files" not in record or origin.damaged_files(record, TRAINING_FILES):
                raise InputError(f"it starts from {name}, which has not finished training")
            model.load_state_dict(load_tensors(origin.path / WEIGHTS[record["config"]["train"]["select"]])[0])

    def _train(self, predictor: Predictor, splits: SplitSet) -> Iterator[Lesson]:
        run, model, path = predictor.run, predictor.model, self.folder.path
        examples = training_batches(run, splits, self.device)
        fresh = FreshRows(run, splits, examples) if run.fresh_from else None
        trainer = Trainer(model, examples, run.recipe.train, run.seed, fresh)
        self._resume(trainer)
        self.record["training_tokens"] = examples.tokens
        history = trainer.position.history

        def on_epoch() -> None:
            _write_history(path / HISTORY, history)
            epochs_left = run.recipe.train.epochs - len(history)
            left = history[-1]["seconds"] / len(history) * epochs_left * self.context.sharers()
            self._emit("epoch", row=history[-1], epochs=run.recipe.train.epochs, seconds_left=left)
            metrics = {name: value for name, value in history[-1].items() if name != "epoch" and value is not None}
            self._tracking.log(metrics, len(history))

        validation: Callable[[], dict[str, float]] = dict
        if VALIDATION in splits.hashes:
            naming = splits.manifest["data"].get("naming", "card")
            validation = Validation(predictor, list(splits.problems(VALIDATION)), naming)
        # A split that changes between two attempts has no one curve.
        earlier = self.record.get("watched", {}) if history else splits.hashes
        self._save_record(watched={name: sha for name, sha in splits.hashes.items() if earlier.get(name) == sha})
        watch = Watch(predictor, watched_rows(splits, run.recipe.train.watched_rows))

        def validate() -> dict[str, float]:
            return validation() | watch(len(history) + 1)

        for lesson in trainer.course(path / RESUME, validate, self.context.should_stop, on_epoch, self.context.clock):
            yield lesson
            self._on_step(trainer)
        if (loss := history[-1]["train_loss"]) > DIVERGED_LOSS_RATIO * math.log(len(run.vocabulary)):
            raise Diverged(f"the training loss ended at {loss:.3g}, far above that of guessing; lower train.lr")
        self._keep(model, trainer.best_weights, trainer.position)

    def _keep(self, model: SequenceModel, best_weights: dict[str, Tensor], position: Position) -> None:
        path, history = self.folder.path, position.history
        _write_history(path / HISTORY, history)
        save_tensors(path / WEIGHTS["best"], best_weights)
        save_tensors(path / WEIGHTS["last"], model.state_dict())
        self._save_record(
            epochs=len(history),
            best_epoch=position.best_epoch,
            seconds=history[-1]["seconds"] if history else 0,
            files=self.folder.hashes(*TRAINING_FILES),
        )

    def _resume(self, trainer: Trainer) -> None:
        if not (self.folder.path / RESUME).exists():
            return
        try:
            trainer.restore(self.folder.path / RESUME)
        except DamagedCheckpoint as damage:
            self._set_aside(f"the checkpoint {damage}", RESUME)
        else:
            self._emit("note", text=f"resuming from step {trainer.position.step}")

    def _score(self, predictor: Predictor, splits: SplitSet) -> None:
        scoring = Scoring(predictor, splits)
        self.record.update(scoring.facts(self._origin(predictor.run).read_if_sound() if predictor.run.origin else {}))
        with atomic_file(self.folder.path / PREDICTIONS) as file:
            for name in scoring.split_names:
                if self.context.should_stop():
                    raise Interrupted
                rows = scoring.rows(name)
                accuracy = sum(row["correct"] for row in rows) / len(rows)
                self._tracking.log({f"final/{name}": accuracy}, self.record["epochs"], is_new_epoch=False)
                file.writelines(json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows)

    def _origin(self, run: Run) -> RunFolder:
        return RunFolder(self.folder.path.parent / run.origin["run"])

    def _on_step(self, trainer: Trainer) -> None:
        if time.monotonic() - self._step_event_at > _STEP_EVENT_SECONDS:
            self._step_event_at = time.monotonic()
            self._emit("step", step=trainer.position.step, steps=trainer.steps_per_epoch * trainer.settings.epochs)

    def _set_aside(self, reason: str, *names: str) -> None:
        for path in (self.folder.path / name for name in names if (self.folder.path / name).exists()):
            free_names = (path.with_name(f"{path.name}.old{number}") for number in count(1))
            os.replace(path, next(free for free in free_names if not free.exists()))
        self._emit("note", text=f"{reason}. The old files are set aside as *.old1, and the run trains again")

    def _describe(self, fault: Exception) -> str:
        if isinstance(fault, Diverged):
            return f"diverged: {fault}"
        if isinstance(fault, InputError):
            return str(fault)
        if isinstance(fault, OSError):
            return describe_os_error(fault)
        if isinstance(fault, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(fault):
            return f"out of memory; {self.job.memory_advice}"
        summary = traceback.format_exception_only(fault)[0].strip().splitlines()[0]
        return f"crashed: {summary} (the traceback is in the run's {ERROR_LOG})"

    def _save_record(self, **changes: Any) -> None:
        self.record.update(changes)
        self.folder.write(self.record)

    def _emit(self, kind: str, **details: Any) -> None:
        self.context.emit({"run": self.job.name, "kind": kind, **details})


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
