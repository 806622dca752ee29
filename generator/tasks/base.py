"""What a task must provide, and what the built-in ones share."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from inspect import getattr_static
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, WrapSerializer, WrapValidator

from generator.common.errors import InputError, SettingError
from generator.common.registry import Part, Registry
from generator.common.settings import Settings
from generator.common.storage import sha256_of
from generator.problem import TRAIN, Problem, Split, is_for_training
from generator.readers import files_behind, read_problems
from generator.readers.source import Location, dump_location, is_location, parse_location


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

    def labels_every_token(self) -> bool:
        """Whether an answer is a label for each word of its input. Causal models then get the format `aligned`."""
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


# Tasks whose splits are each drawn from buckets or read from a file.


def _path_or_buckets(value: Any, buckets: Callable[[Any], Any]) -> Any:
    """Not a union, whose errors would name its members."""
    return parse_location(value) if is_location(value) else buckets(value)


def _dump(value: Any, buckets: Callable[[Any], Any]) -> Any:
    return dump_location(value) if isinstance(value, str | Location) else buckets(value)


# Lets a list of buckets be a path or a `Location` instead.
OR_PATH = (
    Field(min_length=1),
    WrapValidator(_path_or_buckets),
    WrapSerializer(_dump),
)


class SourcedTask(Task):
    """A subclass has the field `splits`."""

    @property
    def files(self) -> dict[str, Location]:
        return {name: Location.of(source) for name, source in vars(self)["splits"].items() if is_location(source)}

    def identity(self) -> dict[str, Any]:
        """Files count by name and content, not by place, so a project can be moved."""
        identity = super().identity()
        identity["splits"] |= {name: location.identity() for name, location in self.files.items()}
        return identity

    def sources(self) -> dict[str, str]:
        return {
            f"{path.name} (split {name})": sha256_of(path)
            for name, location in self.files.items()
            for path in files_behind(location)
            if path.is_file()
        }

    def decides_overlap(self, split: str) -> bool:
        """Drawn rows avoid all others, but two files may share rows."""
        return split not in self.files or not any(map(is_for_training, self.files))

    def require_drawn_training(self) -> None:
        if TRAIN in self.files:
            raise InputError("train.fresh cannot draw new rows for a split that is read from a file")

    def read_split(self, name: str, normalize: Callable[[Problem], Problem]) -> Split:
        """`normalize` raises InputError for a row that is not of this task."""
        location = self.files[name]
        problems = []
        try:
            file = read_problems(location, plain=self.reads_plain_spelling)
            for row, problem in enumerate(file.problems, 1):
                try:
                    problems.append(normalize(problem))
                except InputError as error:
                    raise InputError(f"{location.path}, row {row}: {error}") from None
        except InputError as error:
            raise SettingError(("data", "splits", name), str(error)) from None
        return Split(name, problems, {"warnings": file.notes})
