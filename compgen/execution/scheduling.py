"""Which jobs go to a worker together, and in what order. On a CPU this changes speed, never a result."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from compgen.config.recipe import Recipe
from compgen.execution.job import Job
from compgen.models.architecture import MODELS
from generator.common.registry import is_built_in
from generator.common.seeding import stable_hash

_LARGEST_STACK = 16  # by then the shared overhead is a small part of a step
_SMALL_MODEL = 32
_MANY_RUNS = 8
_WIDTHS = {"lstm": "hidden", "transformer": "width", "gpt": "width"}
_SHARING_WIDTH = 256
_SHARING_BATCH = 256
_MOST_SUGGESTED_THREADS = 4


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


def would_gain_from_stacking(jobs: Sequence[Job]) -> bool:
    models = [job.record.config["model"] for job in jobs if not job.record.train.stack]
    small = [model for model in models if model["arch"] in _WIDTHS and model[_WIDTHS[model["arch"]]] <= _SMALL_MODEL]
    small = [model for model in small if isinstance(model.get("positions", ""), str)]  # a user's may name files
    small = [model for model in small if MODELS.parse(model).supports_stacking()]
    return max(Counter(map(stable_hash, small)).values(), default=0) >= _MANY_RUNS


def can_share_a_gpu(recipe: Recipe) -> bool:
    """Whether several such runs fit on one GPU. The size of a user's model or a pretrained one is not known."""
    model = recipe.model
    if not is_built_in(type(model)) or model.largest_batch:
        return False
    width = max(getattr(model, "width", 0), getattr(model, "hidden", 0))
    return width <= _SHARING_WIDTH and recipe.train.batch_size <= _SHARING_BATCH and not recipe.train.windows


def idle_cores_hint(jobs: Sequence[Job], cores: int) -> str | None:
    """Suggest `train.threads` if the jobs would leave at least half of the cores idle."""
    trains = [job.record.train for job in jobs]
    if not jobs or any(train.threads > 1 or train.stack or not train.epochs for train in trains):
        return None
    threads = min(cores // len(jobs), _MOST_SUGGESTED_THREADS)
    if threads < 2:
        return None
    return f"Only {len(jobs)} of {cores} cores will be used. For a large model, try --set train.threads={threads}"


def in_stages(jobs: Sequence[Job]) -> list[list[Job]]:
    """A job's parent, if it is among them, is in an earlier list."""
    stages = []
    left = list(jobs)
    while left:
        names = {job.name for job in left}
        stages.append([job for job in left if job.record.origin not in names])
        left = [job for job in left if job.record.origin in names]
    return stages
