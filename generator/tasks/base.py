"""What a task must provide."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator

from generator.parts import Part, Registry
from generator.problem import Problem, Split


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
