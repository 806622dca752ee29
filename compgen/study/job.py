"""What an executor is given and what it reports, as plain data that can cross a pipe."""

import errno
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Every event has "run" and "kind". The kinds, and their further keys:
#   step: step, steps    epoch: row, epochs    note: text    end: status, error
Event = dict[str, Any]
Emit = Callable[[Event], None]


@dataclass(frozen=True)
class Job:
    record: dict[str, Any]  # Run.record()
    folder: str
    data_folder: str
    device: str

    @property
    def name(self) -> str:
        return self.record["run"]


def describe_os_error(error: OSError) -> str:
    place = f" while writing {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"the disk is full ({error.strerror}){place}. What was saved before is intact: "
            "free some space and run the same command again"
        )
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
