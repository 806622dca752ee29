"""Settings that name files. A relative path starts at the folder of the study file that states it."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, SerializationInfo

from generator.common.checksums import sha256_of
from generator.common.settings import FOR_IDENTITY


class StudyText(str):
    """Text from a study file. Only the part that it is given to knows whether it is a path."""

    folder: Path
    absolute: str | None = None  # set once a part has taken it for a path

    def __deepcopy__(self, memo: object) -> Self:
        # A sweep parses copies of the study, and the original must learn what they found.
        return self


def stated_in(value: Any, folder: Path) -> Any:
    """Return a copy of YAML values in which every text remembers `folder`."""
    if isinstance(value, dict):
        return {key: stated_in(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [stated_in(item, folder) for item in value]
    if isinstance(value, str):
        value = StudyText(value)
        value.folder = folder
    return value


def with_absolute_paths(value: Any) -> Any:
    """Return plain YAML values again, with each text that a part took for a path made absolute."""
    if isinstance(value, dict):
        return {key: with_absolute_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_absolute_paths(item) for item in value]
    if isinstance(value, StudyText):
        return value.absolute or str(value)
    return value


def as_path(value: Any) -> Any:
    """Make a text from a study file an absolute path. Any other value is returned as it is."""
    if not isinstance(value, StudyText):
        return value
    value.absolute = str((value.folder / os.path.expanduser(value)).resolve())
    return value.absolute


def as_path_if_present(value: Any) -> Any:
    """As `as_path`, but only if there is such a file or folder."""
    if isinstance(value, StudyText) and value and os.path.exists(value.folder / os.path.expanduser(value)):
        return as_path(value)
    return value


def as_path_if_spelled_so(value: Any) -> Any:
    """As `as_path`, but only for text that starts with `.`, `/` or `~`."""
    return as_path(value) if str(value).startswith((".", "/", "~")) else value


def _require_file(path: str) -> str:
    if not os.path.isfile(path):
        raise ValueError(f"there is no file {path}; a relative path starts at the study file's folder")
    return path


def _by_content(path: str, info: SerializationInfo) -> Any:
    """An identity holds a file's name and hash, so a project can be moved and an edit is noticed."""
    if info.context != FOR_IDENTITY:
        return path
    status = os.stat(path)
    return {"name": Path(path).name, "sha256": _hash_of_version(path, status.st_mtime_ns, status.st_size)}


@lru_cache
def _hash_of_version(path: str, modified: int, size: int) -> str:
    return sha256_of(Path(path))


# For the built-in tasks, which hash their files in `sources`.
StudyPath = Annotated[str, BeforeValidator(as_path)]

FilePath = Annotated[StudyPath, AfterValidator(_require_file), PlainSerializer(_by_content)]
"""The type of a setting that names a file. The part gets an absolute path, and the file's hash joins its identity."""
