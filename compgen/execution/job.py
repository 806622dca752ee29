"""What an executor is given and what it reports, as plain data that can cross a pipe."""

import errno
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from compgen.store.record import RunRecord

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
        # Otherwise glibc hands each step's activations back to the system, and faults them in again.
        **dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(1 << 30)),
    }


def describe_os_error(error: OSError) -> str:
    place = f" while writing {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"the disk is full ({error.strerror}){place}. What was saved before is intact: "
            "free some space and run the same command again"
        )
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
