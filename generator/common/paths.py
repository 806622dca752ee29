"""Settings that name files. A relative path starts at the folder of the study file that states it."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, SerializationInfo

from generator.common.settings import FOR_IDENTITY
from generator.common.storage import sha256_of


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


def paths_in(value: Any) -> set[str]:
    """Return the absolute path of each text in these YAML values that a part took for a path."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return {path for item in items for path in paths_in(item)}
    return {value.absolute} if isinstance(value, StudyText) and value.absolute else set()


def with_texts_replaced(value: Any, replacements: Mapping[str, str]) -> Any:
    """Return a copy of YAML values in which each whole text among `replacements` is replaced."""
    if isinstance(value, dict):
        return {key: with_texts_replaced(item, replacements) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts_replaced(item, replacements) for item in value]
    return replacements.get(value, value) if isinstance(value, str) else value


def short_names(paths: Collection[str]) -> dict[str, str]:
    """Return, for each path, the fewest of its last parts that tell it from the others."""
    names: dict[str, str] = {}
    for count in range(1, max((len(Path(path).parts) for path in paths), default=0) + 1):
        tails = {path: Path(*Path(path).parts[-count:]).as_posix() for path in paths}
        uses = Counter(tails.values())
        names = {path: tail for path, tail in tails.items() if uses[tail] == 1} | names
    return names


def is_far(path: str, folder: Path) -> bool:
    """Whether a relative path from `folder` would spell out all of this one, which `~` cannot shorten."""
    return Path(path).parts[:2] != folder.resolve().parts[:2] and not _is_in_home(Path(path))


def portable_path(path: str, folder: Path, name: str | None = None) -> str:
    """Return an absolute path as the files in `folder` store it, which is without the folders above both.

    Args:
        path: the absolute path.
        folder: where the stored path starts.
        name: is stored in place of a path that `is_far`. Give it for a file that the folder can do without.
    """
    folder = folder.resolve()
    if _is_in_home(Path(path)) and not _is_in_home(folder):
        return f"~/{Path(path).relative_to(Path.home().resolve()).as_posix()}"
    if name and is_far(path, folder):
        return f"./{name}"
    if Path(path).drive != folder.drive:  # Windows has no relative path between drives
        return path
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return relative if relative.startswith("../") else f"./{relative}"


def _is_in_home(path: Path) -> bool:
    home = Path.home().resolve()
    return bool(home.name) and path.is_relative_to(home)


def without_folders(text: str, *folders: Path) -> str:
    """Return a message or a traceback whose paths start within these folders, the working one or Python's."""
    known = {os.path.abspath(folder) for folder in (*folders, *map(Path, sys.path), Path.cwd(), Path.home())}
    for folder in sorted(known, key=len, reverse=True):
        if Path(folder).name:
            text = text.replace(folder + os.sep, "")
    return text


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
