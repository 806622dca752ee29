"""A run: one recipe, seed and training set, and the folder that holds its files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from compgen.study.recipe import Recipe
from compgen.vocabulary import Vocabulary
from generator.checksums import sha256_of
from generator.errors import InputError
from generator.problem import TRAIN, VALIDATION
from generator.seeding import digest
from generator.storage import NewerFormatError, read_record, write_record

RECORD = "run.json"
HISTORY = "history.csv"
LABEL_COLUMN, WATCHED_COLUMN = "val_label_", "watched_"  # how those of the history begin
PREDICTIONS = "predictions.jsonl"
RESUME = "resume.safetensors"
ERROR_LOG = "error.log"
WEIGHTS = {"best": "best.safetensors", "last": "last.safetensors"}
TRAINING_FILES = (*WEIGHTS.values(), HISTORY)
ANALYSIS, ANALYSIS_RECORD = "analysis", "analysis.json"
LOCK = ".lock"
Row = dict[str, Any]  # of the predictions
_OPTIONAL = ("fresh_from", "preamble", "text", "origin")


@dataclass(frozen=True)
class Run:
    model: str
    seed: int
    recipe: Recipe
    vocabulary: Vocabulary
    longest_target: int  # in the training split, END included
    data: dict[str, str]  # split name to SHA-256
    suffix: str = ""  # tells apart runs that a sweep trains alike but scores on different splits
    fresh_from: dict[str, Any] | None = None  # with `train.fresh`, the task's `settings` and `identity`
    preamble: str = ""  # before every prompt
    text: str | None = None  # with `train.text`, its SHA-256
    origin: dict[str, str] = field(default_factory=dict)  # with `train.start_from`, that `run` and its `identity`

    @property
    def identity(self) -> str:
        """Splits that are only scored are left out: adding one retrains nothing, unless fresh rows must avoid it."""
        data: Any = {TRAIN: self.data.get(self.recipe.train.split), VALIDATION: self.data.get(VALIDATION)}
        data |= {name: self.data[name] for name in self.recipe.train.further_splits}
        if self.fresh_from:
            data = [self.data, self.fresh_from["identity"]]
        if any(further := [self.preamble, self.text, self.origin.get("identity")]):
            data = [data, *further]
        return digest([self.recipe.identity(), self.seed, self.vocabulary.unit, self.vocabulary.tokens, data])

    @property
    def name(self) -> str:
        return f"{slug(self.model)}-seed{self.seed}-{self.identity[:10]}{self.suffix}"

    def record(self) -> dict[str, Any]:
        return {
            "run": self.name,
            "identity": self.identity,
            "model": self.model,
            "seed": self.seed,
            "config": self.recipe.resolved(),
            "vocabulary": {"unit": self.vocabulary.unit, "tokens": list(self.vocabulary.tokens)},
            "longest_target": self.longest_target,
            "data": self.data,
            **{name: getattr(self, name) for name in _OPTIONAL},
            "aids": self.recipe.aids(),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Run":
        vocabulary = Vocabulary(record["vocabulary"]["unit"], tuple(record["vocabulary"]["tokens"]))
        recipe = Recipe.parse(record["config"])
        if own := recipe.model.own_vocabulary(recipe.format.joint):
            if own.tokens != vocabulary.tokens:
                raise InputError(f"the pretrained model has changed since {record['run']} was made from it; restore it")
            vocabulary = own
        run = cls(record["model"], record["seed"], recipe, vocabulary, record["longest_target"], record["data"])
        return replace(run, **{name: record[name] for name in _OPTIONAL if name in record})


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[str, Any]:
        return read_record(self.path / RECORD, "run", "model", "seed", "config", "data", "status")

    def read_if_sound(self) -> dict[str, Any]:
        """The record, or nothing if it is absent or damaged."""
        try:
            return self.read()
        except NewerFormatError:
            raise
        except InputError:
            return {}

    def write(self, record: dict[str, Any]) -> None:
        write_record(self.path / RECORD, record)

    def hashes(self, *names: str) -> dict[str, str]:
        return {name: sha256_of(self.path / name) for name in names}

    def damaged_files(self, record: dict[str, Any], names: tuple[str, ...]) -> list[str]:
        """Those of `names` that are not as the record describes them."""
        recorded = record.get("files", {})
        return [
            name
            for name in names
            if not (self.path / name).is_file() or sha256_of(self.path / name) != recorded.get(name)
        ]

    def state(self, data: dict[str, str], needed: tuple[str, ...] = (*TRAINING_FILES, PREDICTIONS)) -> tuple[str, str]:
        """Where the run stands with respect to these splits, and why. `needed` are the files to check."""
        if is_locked(self.path):
            return "running", ""
        record = self.read_if_sound()
        if not record:
            return ("damaged", f"{RECORD} cannot be read") if (self.path / RECORD).exists() else ("pending", "")
        if record["status"] == "failed":
            return "failed", record.get("error", "")
        if record["status"] != "finished":
            return "interrupted", ""
        if damaged := self.damaged_files(record, needed):
            return "damaged", f"{damaged[0]} is missing or has changed"
        return ("finished", "") if record["data"] == data else ("pending", "trained; other splits are to be scored")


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


def slug(name: str) -> str:
    """A user's name, reduced to what is safe in a path."""
    return re.sub(r"[^\w.+-]+", "_", name, flags=re.ASCII).strip("._-+")[:48] or "unnamed"
