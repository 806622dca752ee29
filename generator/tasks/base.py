"""What a task must provide."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, model_validator

from generator.common.paths import as_path_if_present
from generator.common.registry import Part, Registry, is_built_in
from generator.common.settings import Settings
from generator.problem import Problem, Split
from generator.readers.location import is_location


class Task(Part):
    """Makes a study's problems. Subclass it, provide `make_splits`, and register it with `TASKS`.

    Its annotated fields are the keys that it takes under `data:`.
    """

    # Whether a file's padded, spaced, reversed or worded sums reach this task as plain ones, such as 88+907.
    reads_plain_spelling: ClassVar[bool] = False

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

    def fresh_problems(self, seed: int, taken: set[str]) -> Iterable[Problem]:
        """The earlier name of `resample_train`. compgen calls this one, so a task may override either."""
        return self.resample_train(seed, taken)

    @classmethod
    def adopt(cls, problem: Problem) -> Problem:
        """The earlier name of `normalize_problem`. compgen calls this one, so a task may override either."""
        return cls.normalize_problem(problem)

    @model_validator(mode="before")
    @classmethod
    def _find_undeclared_files(cls, values: Any) -> Any:
        """The first release made these keys absolute for every task, and plugins without `FilePath` rely on it."""
        if is_built_in(cls) or not isinstance(values, dict):
            return values
        found = {key: as_path_if_present(values[key]) for key in ("text", "checksums") if key in values}
        if isinstance(values.get("splits"), dict):
            found["splits"] = {name: as_path_if_present(source) for name, source in values["splits"].items()}
        return values | found


def can_resample(task: Task) -> bool:
    """Whether the task can draw rows for `train.fresh`."""
    return any(getattr(type(task), name) is not getattr(Task, name) for name in ("resample_train", "fresh_problems"))


TASKS: Registry[Task] = Registry("task", name_key="task")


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
