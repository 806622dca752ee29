"""Registries of the interchangeable parts: tasks, formats, models, decoders and scorers."""

import hashlib
import linecache
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from generator.errors import InputError, KeyPath, SettingError, suggest
from generator.settings import Settings


class Part(Settings):
    """A part is its own settings: the fields are the keys that a study file may give it."""

    part_name: ClassVar[str]
    name_key: ClassVar[str]
    source_hash: ClassVar[str | None]  # of the file that defines a user's part
    partners: ClassVar[dict[str, str]] = {}  # by role, the only parts that it works with

    def aids(self) -> list[str]:
        """The help that it gives a model beyond inputs and answers, for the report to say."""
        return []

    def resolved(self) -> dict[str, Any]:
        """Every setting, as a study file would spell it."""
        return {self.name_key: self.part_name, **self.model_dump(mode="json")}

    def identity(self) -> dict[str, Any]:
        """What must stay the same for stored work to be reused; an edited plugin is another part."""
        source = {"source_sha256": self.source_hash} if self.source_hash else {}
        return {self.name_key: self.part_name, **self.changed(), **source}


P = TypeVar("P", bound=Part)
C = TypeVar("C", bound=type[Part])


class Registry(Generic[P]):
    def __init__(self, kind: str, name_key: str = "name", default: str | None = None) -> None:
        self.kind = kind
        self.name_key = name_key
        self.default = default
        self.parts: dict[str, Any] = {}

    def register(self, name: str) -> Callable[[C], C]:
        """A class decorator that lets study files use the class under `name`."""

        def add(part: C) -> C:
            taken = self.parts.get(name)
            # Running a notebook cell again, or reloading an edited plugin, redefines the same class.
            if taken and (is_built_in(taken) or _definition(taken) != _definition(part)):
                raise InputError(f"the {self.kind} {name!r} is already registered; choose another name")
            part.part_name, part.name_key = name, self.name_key
            part.source_hash = None if is_built_in(part) else _source_hash(sys._getframe(1).f_code.co_filename)
            self.parts[name] = part
            return part

        return add

    def parse(self, spec: Any, path: KeyPath = ()) -> P:
        """Make a part from a bare name, or from a mapping of its name and settings."""
        if isinstance(spec, str):
            spec = {self.name_key: spec}
        elif isinstance(spec, Mapping) and self.default:
            spec = {self.name_key: self.default, **spec}
        if not isinstance(spec, Mapping) or self.name_key not in spec:
            found = f" (found: {', '.join(map(str, spec))})" if isinstance(spec, Mapping) and spec else ""
            raise SettingError(path, f"needs the key {self.name_key!r}{found}. {suggest('', self.parts)}")
        settings = dict(spec)
        name = str(settings.pop(self.name_key))
        if name not in self.parts:
            cure = suggest(name, self.parts)
            raise SettingError((*path, self.name_key), f"unknown {self.kind} {name!r}. {cure}")
        return self.parts[name].parse(settings, path)


def is_built_in(part: type) -> bool:
    return part.__module__.partition(".")[0] in ("generator", "compgen")


def _definition(part: type) -> tuple[str, str]:
    return part.__module__.rpartition(".")[2], part.__qualname__


def _source_hash(filename: str) -> str:
    """linecache knows the text of notebook cells as well as that of files."""
    path = Path(filename)
    source = path.read_bytes() if path.is_file() else "".join(linecache.getlines(filename)).encode()
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()
