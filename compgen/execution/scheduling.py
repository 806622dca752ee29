"""Which jobs go to a worker together, and in what order. On a CPU this changes speed, never a result."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from compgen.execution.job import Job
from compgen.models.architecture import MODELS
from generator.common.seeding import stable_hash

_LARGEST_STACK = 16  # by then the shared overhead is a small part of a step
_SMALL_MODEL = 32
_MANY_RUNS = 8
_WIDTHS = {"lstm": "hidden", "transformer": "width", "gpt": "width"}
_SHARED_SETTINGS = ("batch_size", "precision")


def largest_stack(runs: int, workers: int) -> int:
    return min(_LARGEST_STACK, math.ceil(runs / workers))


def in_stacks(jobs: Sequence[Job], workers: int) -> list[list[Job]]:
    """Runs with `train.stack` are grouped by architecture, but never so far that a worker would stand idle."""
    groups: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        config = job.record["config"]
        shared = [config["model"], *(config["train"][name] for name in _SHARED_SETTINGS)]
        groups[stable_hash(shared) if config["train"]["stack"] else job.name].append(job)
    largest = largest_stack(len(jobs), workers)
    stacks = []
    for group in groups.values():
        # Runs on the same data have the same widths, which a shared pass needs.
        group.sort(key=lambda job: job.data_folder)
        count = math.ceil(len(group) / largest)
        stacks += [group[len(group) * part // count : len(group) * (part + 1) // count] for part in range(count)]
    return stacks


def would_gain_from_stacking(jobs: Sequence[Job]) -> bool:
    models = [job.record["config"]["model"] for job in jobs if not job.record["config"]["train"]["stack"]]
    small = [model for model in models if model["arch"] in _WIDTHS and model[_WIDTHS[model["arch"]]] <= _SMALL_MODEL]
    small = [model for model in small if MODELS.parse(model).supports_stacking()]
    return max(Counter(map(stable_hash, small)).values(), default=0) >= _MANY_RUNS


def in_stages(jobs: Sequence[Job]) -> list[list[Job]]:
    """A job's parent, if it is among them, is in an earlier list."""
    stages = []
    left = list(jobs)
    while left:
        names = {job.name for job in left}
        stages.append([job for job in left if job.record["origin"].get("run") not in names])
        left = [job for job in left if job.record["origin"].get("run") in names]
    return stages
