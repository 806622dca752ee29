"""Carry out a batch of jobs in this process: one run, or a stack of them stepping together."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Sequence

from compgen.study.execution import Shared, attempt
from compgen.study.job import Emit, Job
from compgen.training.devices import choose_device, controlled_torch
from compgen.training.loop import Lesson, take_steps
from generator.errors import InputError

Course = Generator[Lesson, None, str]


class _SharedClock:
    """Each moment is split among the runs under way, so their recorded times add up to the time spent."""

    def __init__(self) -> None:
        self.sharers, self._seconds, self._read_at = 1, 0.0, time.monotonic()

    def __call__(self) -> float:
        now = time.monotonic()
        self._seconds += (now - self._read_at) / self.sharers
        self._read_at = now
        return self._seconds


def execute(jobs: Sequence[Job], emit: Emit, should_stop: Callable[[], bool]) -> list[str]:
    """Each job ends with one `end` event, whatever goes wrong. Returns their statuses."""
    try:
        device = choose_device(jobs[0].device)
    except InputError as error:
        for job in jobs:
            emit({"run": job.name, "kind": "end", "status": "failed", "error": str(error)})
        return ["failed"] * len(jobs)
    clock = _SharedClock()
    shared = Shared(emit, should_stop, clock, lambda: clock.sharers)
    courses = [attempt(job, shared) for job in jobs]
    statuses: dict[Course, str] = {}
    faults: dict[Course, Exception | None] = dict.fromkeys(courses)
    with controlled_torch(device):
        while faults:
            clock.sharers = len(faults)
            stacks: dict[Hashable, dict[Course, Lesson]] = defaultdict(dict)
            for course, fault in faults.items():
                try:
                    lesson = course.throw(fault) if fault else next(course)
                    stacks[lesson.stack_shape][course] = lesson
                except StopIteration as end:
                    statuses[course] = end.value
            faults = {}
            for stack in stacks.values():
                faults |= dict.fromkeys(stack, _fault_in(list(stack.values())))
    return [statuses[course] for course in courses]


def _fault_in(lessons: list[Lesson]) -> Exception | None:
    try:
        take_steps(lessons)
    except Exception as fault:
        return fault
    return None
