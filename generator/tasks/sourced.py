"""Tasks whose splits are each drawn from buckets or read from a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BeforeValidator, Field, WrapSerializer, WrapValidator

from generator.common.checksums import sha256_of
from generator.common.errors import InputError, SettingError
from generator.common.paths import as_path
from generator.problem import TRAIN, Problem, Split
from generator.readers import read_problems
from generator.tasks.base import Task


def _path_or_buckets(value: Any, buckets: Callable[[Any], Any]) -> Any:
    """Not a union, whose errors would name its members."""
    return value if isinstance(value, str) else buckets(value)


# Lets a list of buckets be a path instead.
OR_PATH = (
    Field(min_length=1),
    WrapValidator(_path_or_buckets),
    BeforeValidator(as_path),
    WrapSerializer(_path_or_buckets),
)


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
        path = self.files[name]
        problems = []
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
