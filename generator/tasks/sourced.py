"""Tasks whose splits are each drawn from buckets or read from a file."""

from collections.abc import Callable
from typing import Any

from pydantic import Field, WrapSerializer, WrapValidator

from generator.common.checksums import sha256_of
from generator.common.errors import InputError, SettingError
from generator.problem import TRAIN, Problem, Split, is_for_training
from generator.readers import files_behind, read_problems
from generator.readers.location import Location, dump_location, is_location, parse_location
from generator.tasks.base import Task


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
