"""A run's folder: the names of its files, its record, its lock and its state."""

import csv
import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from compgen.migrate import upgrade_record
from compgen.store.record import RunRecord
from generator.common.errors import InputError, excerpt
from generator.common.paths import without_folders
from generator.common.storage import NewerFormatError, read_record, sha256_of, write_file, write_record

RECORD = "run.json"
HISTORY = "history.csv"
WATCHED_COLUMN = "watched_"  # how the history's columns of held-out accuracy begin
PREDICTIONS = "predictions.jsonl"
RESUME = "resume.safetensors"
CONTINUE = "continue.safetensors"  # with `train.horizon`, the checkpoint after the last step
ERROR_LOG = "error.log"
WEIGHTS = {"best": "best.safetensors", "last": "last.safetensors"}
TRAINING_FILES = (*WEIGHTS.values(), HISTORY)
ANALYSIS = "analysis"
ANALYSIS_RECORD = "analysis.json"
LOCK = ".lock"
# By suffix, what reads a checkpoint that other code wrote, as a record and its weights. A paper adds its own.
CHECKPOINT_READERS: dict[str, Callable[[Path], tuple[RunRecord, dict[str, Any]]]] = {}


class ValidationScore(NamedTuple):
    accuracy: float  # minus infinity for a run that diverged
    loss: float


def best_of(scores: Sequence[ValidationScore | None]) -> int | None:
    """Return the place of the highest accuracy, then the lowest loss, then the first. None if every run diverged."""
    ranks = [
        (-score.accuracy, score.loss, place) for place, score in enumerate(scores) if score and score.accuracy >= 0
    ]
    return min(ranks)[-1] if ranks else None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> RunRecord:
        path = self.path / RECORD
        content = read_record(path, "run", "model", "seed", "config", "data", "status")
        try:
            return RunRecord.model_validate(upgrade_record(content))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            reason = excerpt(" ".join(str(error).split()), 200)
            raise InputError(f"{path} is damaged ({reason}); restore it from a copy") from None

    def read_if_valid(self) -> RunRecord | None:
        """The record, or None if it is absent or damaged."""
        try:
            return self.read()
        except NewerFormatError:
            raise
        except InputError:
            return None

    def write(self, record: RunRecord) -> None:
        write_record(self.path / RECORD, record.model_dump(mode="json"))

    def weights_file(self, record: RunRecord, which: str | None = None) -> Path | None:
        """Return the file of the "best" or "last" weights, by default those that the run is scored with.

        None means that the model is used as its architecture builds it.
        """
        return self.path / WEIGHTS[which or record.train.select] if record.has_weights else None

    def write_failure(self, record: RunRecord, message: str, error: Exception | None = None) -> None:
        """Mark the run as failed, and keep the traceback of any `error`. Neither says where the user's files are."""
        study = self.path.parent.parent
        with suppress(OSError):  # on a full disk, the message still reaches the terminal
            self.write(record.updated(status="failed", error=without_folders(message, study)))
            if error:
                log = "".join(traceback.format_exception(error))
                write_file(self.path / ERROR_LOG, without_folders(log, study))

    def is_trained(self) -> bool:
        record = self.read_if_valid()
        return record is not None and record.is_trained

    def validation_score(self) -> ValidationScore | None:
        """Return the score of the weights that the run is scored with, or None if it is not trained."""
        record = self.read_if_valid()
        if record and record.has_diverged:
            return ValidationScore(-math.inf, math.inf)
        if not (record and record.is_trained) or self.damaged_files(record, (HISTORY,)):
            return None
        history = list(csv.DictReader((self.path / HISTORY).read_text(encoding="utf-8").splitlines()))
        if not history or "val_accuracy" not in history[0]:
            return None
        row = history[(record.best_epoch or 0) - 1 if record.train.select == "best" else -1]
        return ValidationScore(float(row["val_accuracy"]), float(row["val_loss"]))

    def hashes(self, *names: str) -> dict[str, str]:
        return {name: sha256_of(self.path / name) for name in names}

    def damaged_files(self, record: RunRecord, names: tuple[str, ...]) -> list[str]:
        """Those of `names` that are not as the record describes them."""
        if not record.has_weights:
            names = tuple(name for name in names if name not in WEIGHTS.values())
        return [
            name
            for name in names
            if not (self.path / name).is_file() or sha256_of(self.path / name) != record.files.get(name)
        ]

    def state(self, data: dict[str, str], needed: tuple[str, ...] = (*TRAINING_FILES, PREDICTIONS)) -> tuple[str, str]:
        """Where the run stands with respect to these splits, and why. `needed` are the files to check."""
        if is_locked(self.path):
            return "running", ""
        record = self.read_if_valid()
        if not record:
            return ("damaged", f"{RECORD} cannot be read") if (self.path / RECORD).exists() else ("pending", "")
        if record.status == "failed":
            return "failed", record.error
        if record.status != "finished":
            return "interrupted", ""
        if damaged := self.damaged_files(record, needed):
            return "damaged", f"{damaged[0]} is missing or has changed"
        return ("finished", "") if record.data == data else ("pending", "trained; other splits are to be scored")


@contextmanager
def locked(folder: Path, wait_seconds: float) -> Iterator[None]:
    """Hold a folder against other processes. The system lets go when this one ends, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout:
        raise InputError(f"{folder} is in use by another compgen process; wait for it, or use another --out") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(folder: Path) -> bool:
    if not (folder / LOCK).exists() or (folder / LOCK).is_symlink():
        return False
    try:
        # Not at once: another process may only be asking the same question.
        with FileLock(folder / LOCK).acquire(timeout=0.05, poll_interval=0.01):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy
        return False
