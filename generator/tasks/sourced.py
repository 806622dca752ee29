"""Tasks whose splits are each drawn from buckets or read from a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field, WrapSerializer, WrapValidator

from generator.checksums import sha256_of
from generator.errors import InputError, SettingError
from generator.problem import TRAIN, Problem, Split
from generator.readers import read_problems
from generator.tasks.base import Task


def _path_or_buckets(value: Any, buckets: Callable[[Any], Any]) -> Any:
    """Not a union, whose errors would name its members."""
    return value if isinstance(value, str) else buckets(value)


OR_PATH = Field(min_length=1), WrapValidator(_path_or_buckets), WrapSerializer(_path_or_buckets)  # of a bucket list


class SourcedTask(Task):
    """A subclass has the field `splits`."""

    @property
    def files(self) -> dict[str, Path]:
        return {name: Path(source) for name, source in vars(self)["splits"].items() if isinstance(source, str)}

    def identity(self) -> dict[str, Any]:
        """Files count by name and content, not by place, so a project can be moved."""
        identity = super().identity()
        identity["splits"] |= {name: path.name for name, path in self.files.items()}
        return identity

    def sources(self) -> dict[str, str]:
        return {f"{path.name} (split {name})": sha256_of(path) for name, path in self.files.items() if path.is_file()}

    def require_drawn_training(self) -> None:
        if TRAIN in self.files:
            raise InputError("train.fresh cannot draw new rows for a split that is read from a file")

    def read_split(self, name: str, adopt: Callable[[Problem], Problem]) -> Split:
        """`adopt` raises InputError for a row that is not of this task."""
        path, problems = self.files[name], []
        try:
            file = read_problems(path)
            for row, problem in enumerate(file.problems, 1):
                try:
                    problems.append(adopt(problem))
                except InputError as error:
                    raise InputError(f"{path}, row {row}: {error}") from None
        except InputError as error:
            raise SettingError(("data", "splits", name), str(error)) from None
        return Split(name, problems, {"warnings": file.notes})
