"""What a task must provide."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from inspect import getattr_static
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from generator.common.errors import SettingError
from generator.common.registry import Part, Registry
from generator.common.settings import Settings
from generator.problem import Problem, Split, is_for_training
from generator.readers.location import is_location


class Task(Part):
    """Makes a study's problems. Subclass it, provide `make_splits`, and register it with `TASKS`.

    Its annotated fields are the keys that it takes under `data:`.
    """

    # Whether a file's padded, spaced, reversed or worded sums reach this task as plain ones, such as 88+907.
    reads_plain_spelling: ClassVar[bool] = False
    shared_rules: ClassVar[type[Settings]] = Settings  # the settings that it passes on to each of its buckets
    renamed_hooks: ClassVar[dict[str, str]] = {
        **Part.renamed_hooks,
        "fresh_problems": "resample_train",
        "adopt": "normalize_problem",
    }

    count_trained_rows: bool = Field(
        default=False,
        description="true leaves held-out rows that are also training rows in their split, as a benchmark's scores do",
    )

    @abstractmethod
    def make_splits(self) -> Iterable[Split]:
        """Yield the same splits every time. Each is consumed whole before the next is asked for."""

    def resample_train(self, seed: int, taken: set[str]) -> Iterable[Problem]:
        """Draw the training split again, for `train.fresh`.

        Args:
            seed: decides the draw.
            taken: inputs that must not be drawn. The task may add to this set.
        """
        raise NotImplementedError

    def decides_overlap(self, split: str) -> bool:
        """Whether the task's own rules say which training rows may stand in a held-out split.

        Otherwise any that do, as they are or with sides swapped, are moved to a split of their own.
        """
        return False

    def sources(self) -> dict[str, str]:
        """Return the SHA-256 of each outside file that the splits are made from, by a name for messages."""
        return {}

    def corpus(self) -> str | None:
        """Return ordinary text to keep with the splits, for `train.text` and for prompts."""
        return None

    @classmethod
    def normalize_problem(cls, problem: Problem) -> Problem:
        """Return a typed or read problem with the spelling and facts that this task would give it."""
        return problem

    def published_accuracy(self) -> dict[str, Any] | None:
        """Return figures from the literature for these very splits, to show beside ours.

        The form is {"source": citation, "accuracy": {architecture: {split: mean accuracy}}}.
        """
        return None


def can_resample(task: Task) -> bool:
    """Whether the task can draw rows for `train.fresh`."""
    return type(task).resample_train is not Task.resample_train


def can_normalize(kind: type[Task]) -> bool:
    """Whether a task has its own `normalize_problem`."""
    return getattr_static(kind, "normalize_problem") is not getattr_static(Task, "normalize_problem")


TASKS: Registry[Task] = Registry("task", name_key="task")


def drawn_in_an_order_that_fits(draw: Callable[[list[str]], Iterable[Split]], names: list[str]) -> list[Split]:
    """Return the splits that `draw` makes in the order of `names`, or else with the held-out ones drawn first.

    Each row also takes its swapped twins out of the pool, so a large training split can leave a small pool too few.
    """

    def whole(order: list[str]) -> list[Split]:
        splits = [replace(split, problems=list(split.problems)) for split in draw(order)]
        return sorted(splits, key=lambda split: names.index(split.name))

    try:
        return whole(names)
    except SettingError as error:
        held_out_first = sorted(names, key=is_for_training)
        if held_out_first == names or error.path[2:3] == (names[0],):
            raise
        try:
            return whole(held_out_first)
        except SettingError:
            raise error from None


def check_split_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise ValueError(
            f"the split name {name!r} cannot name a file; use up to 64 letters, digits, '_', '.', '+' and '-'"
        )
    return name


SplitName = Annotated[str, AfterValidator(check_split_name)]


def with_shared_rules(values: Any, rules: type[Settings]) -> Any:
    """A task's settings as given, with the `rules` that stand beside its splits passed to each of their buckets."""
    if not isinstance(values, dict) or not isinstance(values.get("splits"), dict):
        return values
    shared = {key: value for key, value in values.items() if key in rules.model_fields}

    def completed(source: Any) -> Any:
        buckets = [source] if isinstance(source, dict) else source
        if not isinstance(buckets, list) or is_location(source):
            return source
        return [{**shared, **bucket} if isinstance(bucket, dict) else bucket for bucket in buckets]

    return {**values, "splits": {name: completed(source) for name, source in values["splits"].items()}}


def without_shared_rules(resolved: dict[str, Any], rules: type[Settings]) -> dict[str, Any]:
    """Buckets show only what they override, so that editing a shared rule still reaches them."""
    for buckets in resolved["splits"].values():
        if isinstance(buckets, list):
            for bucket in buckets:
                for key in rules.model_fields:
                    if bucket[key] == resolved[key]:
                        del bucket[key]
    return resolved


def unused_rules(task: Task, splits: Mapping[str, Any], rules: type[Settings]) -> dict[str, str]:
    """Return the task's shared `rules` that reach no row of its `splits`, each with the reason."""
    buckets = [bucket for source in splits.values() if isinstance(source, list) for bucket in source]
    if not buckets:
        return dict.fromkeys(rules.model_fields, "every split is read from a file")
    unused = {}
    for key in rules.model_fields:
        reached = [bucket for bucket in buckets if getattr(bucket, key) == getattr(task, key)]
        if not reached:
            unused[key] = "every bucket has its own"
        elif all(key in bucket.unused_settings() for bucket in reached):
            unused[key] = reached[0].unused_settings()[key]
    return unused
