"""What an executor is given, how jobs are grouped and ordered, and how they are asked to stop."""

import math
import os
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from compgen.recipe import Recipe
from compgen.store.record import RunRecord
from generator.common.registry import is_built_in
from generator.common.seeding import stable_hash

# Every event has "run" and "kind". The kinds, and their further keys:
#   step: step, steps    epoch: row, epochs, seconds_left    note: text
#   score: split, done, splits    end: status, error
Event = dict[str, Any]
Emit = Callable[[Event], None]


@dataclass(frozen=True)
class Job:
    record: RunRecord  # as it is planned
    folder: str
    data_folder: str
    device: str
    track: list[str]
    diagnostics: list[dict[str, Any]] = field(default_factory=list)  # those that the study lists, resolved

    @property
    def name(self) -> str:
        return self.record.run

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"record": self.record.model_dump(mode="json", exclude_unset=True)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Job":
        others = {name: value for name, value in fields.items() if name != "record"}
        return cls(RunRecord.model_validate(fields["record"]), **others)

    @property
    def memory_advice(self) -> str:
        if self.record.train.stack:
            return "a stack holds many runs at once, so set train.stack to false"
        if self.device != "cpu":
            return "the GPU is full, so lower --jobs, train.batch_size or the model's size, or use --device cpu"
        return "lower train.batch_size, the model's size or --jobs"


def worker_environment() -> dict[str, str]:
    """The variables that a process needs to carry out jobs as this one would."""
    return {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(place) for place in sys.path),
        **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
        # A thread that spins while it waits takes the core from the one that it waits for, on a busy machine.
        "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "PASSIVE"),
        # Otherwise glibc hands each step's activations back to the system, and faults them in again.
        **dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(1 << 30)),
    }


# Which jobs go to a worker together, and in what order. On a CPU this changes speed, never a result.


_LARGEST_STACK = 16  # by then the shared overhead is a small part of a step
_SHARING_WIDTH = 256
_SHARING_BATCH = 256


def largest_stack(runs: int, workers: int) -> int:
    return min(_LARGEST_STACK, math.ceil(runs / workers))


def in_stacks(jobs: Sequence[Job], workers: int) -> list[list[Job]]:
    """Runs with `train.stack` are grouped by architecture, but never so far that a worker would stand idle."""
    groups: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        train = job.record.train
        shared = [job.record.config["model"], train.batch_size, train.precision]
        groups[stable_hash(shared) if train.stack else job.name].append(job)
    largest = largest_stack(len(jobs), workers)
    stacks = []
    for group in groups.values():
        # Runs on the same data have the same widths, which a shared pass needs.
        group.sort(key=lambda job: job.data_folder)
        count = math.ceil(len(group) / largest)
        stacks += [group[len(group) * part // count : len(group) * (part + 1) // count] for part in range(count)]
    return stacks


def can_share_a_gpu(recipe: Recipe) -> bool:
    """Whether several such runs fit on one GPU. The size of a user's model or a pretrained one is not known."""
    model = recipe.model
    if not is_built_in(type(model)) or model.largest_batch:
        return False
    width = max(getattr(model, "width", 0), getattr(model, "hidden", 0))
    return width <= _SHARING_WIDTH and recipe.train.batch_size <= _SHARING_BATCH and not recipe.train.windows


def in_stages(jobs: Sequence[Job]) -> list[list[Job]]:
    """A job's parent, if it is among them, is in an earlier list."""
    stages = []
    left = list(jobs)
    while left:
        names = {job.name for job in left}
        stages.append([job for job in left if job.record.origin not in names])
        left = [job for job in left if job.record.origin in names]
    return stages


# Turn Ctrl-C and SIGTERM into a request to stop, so that work can be saved first.


STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(KeyboardInterrupt):
    """Work was saved and then stopped."""

    def __init__(self, signal_number: int = signal.SIGINT) -> None:
        self.signal_number = signal_number


class StopRequest:
    def __init__(self) -> None:
        self.signals: list[int] = []

    def ask(self, signal_number: int = signal.SIGINT, _frame: object = None) -> None:
        self.signals.append(signal_number)

    def asked(self) -> bool:
        return bool(self.signals)


@contextmanager
def deferred_signals(signals: Iterable[int] = STOP_SIGNALS) -> Iterator[StopRequest]:
    request = StopRequest()
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, request.ask) for number in signals if on_main_thread}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
