"""What a task must provide."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator

from generator.parts import Part, Registry
from generator.problem import Problem, Split
from generator.settings import Settings


class Task(Part):
    @abstractmethod
    def make_splits(self) -> Iterable[Split]:
        """The same splits every time. Each is consumed whole before the next is asked for."""

    def fresh_problems(self, seed: int, taken: set[str]) -> Iterable[Problem]:
        """For `train.fresh`: another draw of the training split, with no input in `taken`, which it may change."""
        raise NotImplementedError

    def sources(self) -> dict[str, str]:
        """The SHA-256 of each outside file that the splits are made from."""
        return {}

    def corpus(self) -> str | None:
        """Running text to keep with the splits, for `train.text` and for prompts."""
        return None

    @classmethod
    def adopt(cls, problem: Problem) -> Problem:
        """A problem that was typed or read from a file, with the spelling and facts that this task would give it."""
        return problem

    def published_accuracy(self) -> dict[str, Any] | None:
        """Figures from the literature for these very splits, to show beside ours.

        {"source": citation, "accuracy": {architecture: {split: mean accuracy}}}
        """
        return None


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
        if not isinstance(buckets, list):
            return source
        return [{**shared, **bucket} if isinstance(bucket, dict) else bucket for bucket in buckets]

    return {**values, "splits": {name: completed(source) for name, source in values["splits"].items()}}


def without_shared_rules(resolved: dict[str, Any], rules: type[Settings]) -> dict[str, Any]:
    """Buckets show only what they override, so that editing a shared rule still reaches them."""
    for buckets in resolved["splits"].values():
        for bucket in buckets if isinstance(buckets, list) else ():
            for key in rules.model_fields:
                if bucket[key] == resolved[key]:
                    del bucket[key]
    return resolved
