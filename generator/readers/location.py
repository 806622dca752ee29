"""Where a split's rows are, for when a path alone does not say."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from generator.common.errors import InputError, excerpt
from generator.common.paths import StudyPath, as_path
from generator.common.settings import Settings
from generator.readers.columns import Columns, yaml_text

_PATHS = ("file", "input", "output", "rows")


class Location(Settings):
    """One file or two parallel ones, with what is needed to read them."""

    file: StudyPath | None = Field(default=None, description="the data file")
    input: StudyPath | None = Field(default=None, description="in place of `file`, a file with one input a line")
    output: StudyPath | None = Field(default=None, description="the file with the answers to `input`, line by line")
    rows: StudyPath | None = Field(default=None, description="a file of row numbers; only those rows are taken")
    first_row: Annotated[int, Field(ge=0, le=1)] = Field(default=0, description="the number of the first row")
    key: str | None = Field(default=None, description="which JSON list to take: in `rows` if given, else in `file`")
    header: bool | None = Field(default=None, description="whether a table starts with a header; null is to guess")
    alternating: bool = Field(default=False, description="the lines are a question, its answer, a question, ...")
    columns: Columns | None = Field(default=None, description="this file's own columns")

    @model_validator(mode="before")
    @classmethod
    def _name_two_files(cls, values: Any) -> Any:
        if isinstance(values, list | tuple) and len(values) == 2:
            return {"input": values[0], "output": values[1]}
        return values

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if not (bool(self.input) == bool(self.output) != bool(self.file)):
            raise ValueError("give either `file`, or both `input` and `output`")
        return self

    @classmethod
    def of(cls, given: "Path | str | Location") -> "Location":
        """Return the location that a path stands for, or a mapping that was typed in place of one."""
        if isinstance(given, Location):
            return given
        if not isinstance(given, str | os.PathLike):
            return cls.parse(given)
        text = os.fspath(given)
        if not text.startswith("{") or os.path.exists(text):
            return cls(file=text or ".")
        try:
            return cls.parse(yaml.load(text, yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            raise InputError(f"{excerpt(text)} is neither a file nor like {{input: a.txt, output: b.txt}}") from None
        except InputError as error:
            raise InputError(f"{text}: {error}") from None

    @property
    def path(self) -> Path:
        """The file that messages name."""
        return Path(self.file or self.input or "")

    def identity(self) -> str | dict[str, Any]:
        """Files count by name and content, not by place, so a project can be moved."""
        values = {key: Path(value).name if key in _PATHS else value for key, value in self.changed().items()}
        return values["file"] if list(values) == ["file"] else values


def is_location(value: Any) -> bool:
    """Whether a split's setting names files, as opposed to buckets."""
    if isinstance(value, list):
        return len(value) == 2 and all(isinstance(item, str) for item in value)
    return isinstance(value, str | Location) or (isinstance(value, dict) and bool(value.keys() & {"file", "input"}))


def parse_location(value: Any) -> str | Location:
    """Validate a split's setting. A path stays text."""
    if isinstance(value, str):
        return as_path(value)
    if not isinstance(value, dict | Location) and not is_location(value):
        raise ValueError("should be a path, or a mapping such as {input: a.txt, output: b.txt}")
    return Location.model_validate(value)


def dump_location(value: str | Location) -> Any:
    """Return a split's setting as a study file would spell it."""
    return value if isinstance(value, str) else value.changed()


# Not a plain union, whose errors would name its members.
PathOrLocation = Annotated[str | Location, PlainValidator(parse_location), PlainSerializer(dump_location)]


def location_option(**settings: object) -> str:
    """Return a location as it is typed in place of a file's name."""
    pairs = ", ".join(f"{key}: {yaml_text(str(value))}" for key, value in settings.items())
    return f"{shlex.quote(f'{{{pairs}}}')} in place of the file's name (in a study, without the quotes)"
