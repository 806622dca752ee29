"""Carry out a batch of jobs in this process: one run, or a stack of them stepping together."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from compgen.study.execution import Context, attempt
from compgen.study.job import Emit, Job
from compgen.training.devices import choose_device, controlled_torch
from compgen.training.loop import Lesson, take_steps
from generator.errors import InputError


class _Member:
    """A job under way. Its clock counts its own work, and its share of the steps taken together."""

    def __init__(self, job: Job, emit: Emit, should_stop: Callable[[], bool]) -> None:
        self.status = ""  # until it ends
        self.fault: Exception | None = None
        self.seconds, self.sharers, self._resumed_at = 0.0, 1, 0.0
        self._course = attempt(job, Context(emit, should_stop, self._clock, lambda: self.sharers))

    def next_lesson(self) -> Lesson | None:
        self._resumed_at = time.monotonic()
        try:
            return self._course.throw(self.fault) if self.fault else next(self._course)
        except StopIteration as end:
            self.status = end.value
            return None
        finally:
            self.seconds = self._clock()

    def _clock(self) -> float:
        return self.seconds + time.monotonic() - self._resumed_at


def execute(jobs: Sequence[Job], emit: Emit, should_stop: Callable[[], bool]) -> list[str]:
    """Each job ends with one `end` event, whatever goes wrong. Returns their statuses."""
    try:
        device = choose_device(jobs[0].device)
    except InputError as error:
        for job in jobs:
            emit({"run": job.name, "kind": "end", "status": "failed", "error": str(error)})
        return ["failed"] * len(jobs)
    members = [_Member(job, emit, should_stop) for job in jobs]
    with controlled_torch(device):
        while under_way := [member for member in members if not member.status]:
            stacks: dict[Hashable, dict[_Member, Lesson]] = defaultdict(dict)
            for member in under_way:
                member.sharers = len(under_way)
                if lesson := member.next_lesson():
                    stacks[lesson.stack_shape][member] = lesson
            for stack in stacks.values():
                _step(stack)
    return [member.status for member in members]


def _step(stack: dict[_Member, Lesson]) -> None:
    began, fault = time.monotonic(), None
    try:
        take_steps(list(stack.values()))
    except Exception as error:
        fault = error
    share = (time.monotonic() - began) / len(stack)
    for member in stack:
        member.seconds += share
        member.fault = fault
