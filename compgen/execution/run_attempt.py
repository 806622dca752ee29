"""The life of a run: lock its folder, train if there is something to train, score, and record how it ended."""

import json
import os
import platform
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import compgen
from compgen.data.replies import ReplyCounts
from compgen.evaluation.scoring import Source
from compgen.execution.job import Emit, Job
from compgen.execution.tracking import Tracking
from compgen.metrics.diagnostic import DIAGNOSTICS, annotators, diagnostics_for
from compgen.sources.base import ReplySource
from compgen.sources.client import ServerError
from compgen.store.record import DIVERGED, RunSpec, edited_code
from compgen.store.run_folder import ERROR_LOG, HISTORY, PREDICTIONS, RECORD, TRAINING_FILES, RunFolder, locked
from compgen.training import Diverged, Interrupted
from generator.common.errors import InputError, describe_os_error, place_in_user_code
from generator.common.storage import atomic_file, remove_partial_files, write_file
from generator.problem import Problem, is_for_training
from generator.splits import SplitSet

_LOCK_WAIT_SECONDS = 60  # the worker of a killed command may still be saving
_encode = json.JSONEncoder(ensure_ascii=False).encode


class RunAttempt:
    """One try at a run. Call `begin` and then `finish`, within `ending_on_error`.

    Attributes:
        record: the run's record as it stands. `save` changes and stores it.
        status: how the attempt ended, once it has.
    """

    def __init__(self, job: Job, emit: Emit, should_stop: Callable[[], bool]) -> None:
        self.job = job
        self.folder = RunFolder(Path(job.folder))
        self.record = job.record
        self.should_stop = should_stop
        self.status = "pending"
        self._send = emit
        self._held = ExitStack()
        self._has_lock = False

    def begin(self) -> None:
        """Take the run's folder, and check that the run and its data are still those that were planned."""
        job = self.job
        path = self.folder.path
        self._held.enter_context(locked(path, _LOCK_WAIT_SECONDS))
        self._has_lock = True
        self.record = job.record.over(self.folder.read_if_valid()).updated(error="")
        self.tracking = Tracking(job.track, job.record, path, self.note)
        self._held.callback(self.tracking.close)
        remove_partial_files(path)
        if (path / RECORD).exists() and self.record.status == "pending":
            self.set_aside(f"{path / RECORD} is damaged", RECORD, *TRAINING_FILES)
        self.save(status="running")
        self.run = RunSpec.from_record(self.record, path)
        self.splits = SplitSet(Path(job.data_folder))
        self.splits.limit = self.record.limit
        is_same_run = self.run.is_described_by(self.record) and not edited_code(self.run.code)
        if not is_same_run or self.splits.hashes != self.run.data:
            raise InputError("a plugin, a file or the data changed while the study was running; run it again")
        self.diagnostics = diagnostics_for(self.record.config, map(DIAGNOSTICS.parse, job.diagnostics))

    def finish(
        self, source: Source, problems: Mapping[str, Sequence[Problem]], facts: Callable[[], dict[str, Any]]
    ) -> None:
        """Write predictions.jsonl, and end the run as finished.

        Args:
            source: gives the replies.
            problems: the rows to score, by split.
            facts: returns further fields of the record, once they are scored.
        """
        if (self.folder.path / PREDICTIONS).exists() and self.folder.damaged_files(self.record, (PREDICTIONS,)):
            self.set_aside(f"{self.folder.path / PREDICTIONS} is not as this run wrote it", PREDICTIONS)
        counts = ReplyCounts()
        sampled = {}
        with atomic_file(self.folder.path / PREDICTIONS) as file:
            for done, name in enumerate(problems):
                if self.should_stop():
                    raise Interrupted
                self.emit("score", split=name, done=done, splits=len(problems))
                rows = source.score_split(name, problems[name], self.diagnostics, not is_for_training(name))
                if source.judge.rule:
                    counts.add(name, rows)
                if (self.record.external or not is_for_training(name)) and len(rows) < self.splits.rows(name):
                    sampled[name] = len(rows), self.splits.rows(name)
                accuracy = sum(row["correct"] for row in rows) / len(rows)
                self.tracking.log({f"final/{name}": accuracy}, self.record.epochs or 0, is_new_epoch=False)
                # Half of a surrogate pair, which a cut-off output can end in, stays a JSON escape.
                file.writelines((_encode(row) + "\n").encode(errors="backslashreplace") for row in rows)
        (self.folder.path / ERROR_LOG).unlink(missing_ok=True)
        own = facts()
        self.save(
            **own | vars(counts) | {"cautions": [*own.get("cautions", ()), *counts.cautions]},
            sampled=sampled,
            task=self.splits.manifest["data"]["task"],
            constant_answer=source.judge.constant,
            annotated_by=annotators(self.diagnostics),
            not_annotated=[each.part_name for each in self.diagnostics if not source.supports(each)],
            files=self.record.files | self.folder.hashes(HISTORY, PREDICTIONS),
            status="finished",
        )
        self.end()

    @contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """End the attempt if the block raises, so that its failure stops no other run."""
        try:
            yield
        except Exception as error:
            self.end(error)

    def end(self, error: Exception | None = None) -> None:
        """Record why the attempt ended early, if it did, let go of the folder, and send the run's `end` event."""
        message = ""
        if error is None:
            self.status = "finished"
        elif isinstance(error, Interrupted):
            self.status = "interrupted"
            with suppress(OSError):  # a run that is left "running" counts as interrupted too
                self.save(status="interrupted")
        else:
            self.status = "failed"
            message = self._describe(error)
            if self._has_lock:
                self.folder.write_failure(self.record, message, error)
        self.close()
        self.emit("end", status=self.status, error=message)

    def close(self) -> None:
        """Close the trackers and unlock the folder."""
        self._held.close()

    def save(self, **changes: Any) -> None:
        self.record = self.record.updated(**changes)
        self.folder.write(self.record)

    def emit(self, kind: str, **details: Any) -> None:
        self._send({"run": self.job.name, "kind": kind, **details})

    def note(self, text: str) -> None:
        self.emit("note", text=text)

    def set_aside(self, reason: str, *names: str) -> None:
        """Rename those of the run's files that exist, so that nothing is lost when it starts again."""
        for name in names:
            path = self.folder.path / name
            if path.exists():
                free_names = (path.with_name(f"{name}.old{number}") for number in count(1))
                os.replace(path, next(free for free in free_names if not free.exists()))
        self.note(f"{reason}. What was there is set aside as *.old1, and is made again")

    def _describe(self, error: Exception) -> str:
        if isinstance(error, Diverged):
            return f"{DIVERGED}: {error}"
        if isinstance(error, InputError | ServerError):
            return str(error)
        if isinstance(error, OSError):
            return describe_os_error(error)
        if not self.record.external:
            from compgen.training.devices import is_out_of_memory

            if is_out_of_memory(error):
                return f"out of memory; {self.job.memory_advice}"
        summary = traceback.format_exception_only(error)[0].strip().splitlines()[0]
        if isinstance(error, BdbQuit):
            return "the debugger was left, or could not read the terminal; to use it, give --jobs 1"
        return f"crashed: {summary}{place_in_user_code(error)}; the traceback is in {self.folder.path / ERROR_LOG}"


def versions() -> dict[str, str]:
    """Return the versions that every run records."""
    return {"compgen": compgen.__version__, "python": platform.python_version()}


def score_replies(attempt: RunAttempt, source: ReplySource) -> None:
    """Carry out a run that has nothing to train. It waits on files or a server, so it needs no worker."""

    def on_progress(done: int, total: int) -> None:
        if not done:
            attempt.note(f"sending {total:,} requests")
        attempt.emit("step", step=done, steps=total)

    source.on_progress = on_progress
    with closing(attempt), attempt.ending_on_error():
        attempt.begin()
        attempt.save(external=True, has_weights=False, versions=versions(), epochs=0)
        write_file(attempt.folder.path / HISTORY, "epoch\n")
        attempt.finish(source, source.begin(attempt.splits), source.facts)
