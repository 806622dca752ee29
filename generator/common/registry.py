"""Registries of the interchangeable parts, such as tasks, formats and models."""

import sys
import warnings
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from generator.common.errors import DataWarning, InputError, KeyPath, SettingError, suggest
from generator.common.seeding import stable_hash
from generator.common.settings import FOR_IDENTITY, Settings
from generator.common.user_code import read_source, source_files, source_hashes


class Part(Settings):
    """A part is its own settings: the fields are the keys that a study file may give it."""

    part_name: ClassVar[str]
    name_key: ClassVar[str]
    part_kind: ClassVar[str]
    # Of a user's part: the file that registers it, and then the others that it needs.
    part_files: ClassVar[list[tuple[str, Path]]]  # their names and paths
    part_sources: ClassVar[list[tuple[str, str]]]  # their names and hashes
    renamed_hooks: ClassVar[dict[str, str]] = {"aids": "extra_supervision"}
    required_parts: ClassVar[dict[str, str]] = {}  # by role, the only parts that it works with

    def extra_supervision(self) -> list[str]:
        """Phrases for any help that the part gives a model beyond inputs and answers, such as "step labels".

        The report shows them beside the model's scores.
        """
        return []

    @classmethod
    def is_kind_of(cls, name: str) -> bool:
        """Whether it is the part that was registered under `name`, or a subclass of that part."""
        return any(vars(parent).get("part_name") == name for parent in cls.__mro__)

    def resolved(self) -> dict[str, Any]:
        """Every setting, as a study file would spell it."""
        return {self.name_key: self.part_name, **self.model_dump(mode="json")}

    def identity(self) -> dict[str, Any]:
        """What must stay the same for stored work to be reused; an edited plugin is another part."""
        settings = self.model_dump(mode="json", context=FOR_IDENTITY)
        code = {"source_code": stable_hash(self.part_sources)} if self.part_sources else {}
        return {self.name_key: self.part_name, **settings, **code}


P = TypeVar("P", bound=Part)
C = TypeVar("C", bound=type[Part])


class Registry(Generic[P]):
    """The parts of one kind, by the name that study files give them.

    Args:
        kind: what error messages call such a part.
        name_key: the key that holds a part's name in a study file.
        default: the part that is meant by a mapping with no name.
        built_ins: a module that registers compgen's own parts. It is imported on first use.
    """

    def __init__(
        self, kind: str, name_key: str = "name", default: str | None = None, built_ins: str | None = None
    ) -> None:
        self.kind = kind
        self.name_key = name_key
        self.default = default
        self._built_ins = built_ins
        self._parts: dict[str, Any] = {}

    @property
    def parts(self) -> dict[str, Any]:
        """Every registered class, by name."""
        if self._built_ins:
            import_module(self._built_ins)
        return self._parts

    def register(self, name: str) -> Callable[[C], C]:
        """Return a class decorator that lets study files use the class under `name`.

        A user's part may take a built-in one's name, since a later release may add a part of any name.
        """

        def add(part: C) -> C:
            # Built-in parts register while `parts` is importing them, so they must not ask for it.
            taken = (self._parts if is_built_in(part) else self.parts).get(name)
            if taken and is_built_in(taken) and not is_built_in(part):
                message = f"your {self.kind} {name!r} is used in place of the built-in one of that name"
                warnings.warn(message, DataWarning, stacklevel=2)
            # Running a notebook cell again, or reloading an edited plugin, redefines the same class.
            elif taken and _definition(taken) != _definition(part):
                raise InputError(f"the {self.kind} {name!r} is already registered; choose another name")
            refuse_renamed_hooks(part, part.renamed_hooks)
            part.part_name = name
            part.name_key = self.name_key
            part.part_kind = self.kind
            part.part_files = []
            part.part_sources = []
            if not is_built_in(part):
                part.part_files = source_files(part, sys._getframe(1))
                part.part_sources = source_hashes((file, read_source(path)) for file, path in part.part_files)
            self._parts[name] = part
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
            hint = suggest(name, self.parts)
            raise SettingError((*path, self.name_key), f"unknown {self.kind} {name!r}. {hint}")
        return self.parts[name].from_values(settings, path)


def refuse_renamed_hooks(kind: type, renamed: Mapping[str, str]) -> None:
    """Refuse a class that defines a hook under a name that nothing calls, as it would be ignored in silence."""
    for old, new in renamed.items():
        if callable(getattr(kind, old, None)):
            raise InputError(f"{kind.__name__} defines `{old}`, which compgen does not call; rename it to `{new}`")


def is_built_in(part: type) -> bool:
    return part.__module__.partition(".")[0] in ("generator", "compgen")


def _definition(part: type) -> tuple[str, str]:
    return part.__module__.rpartition(".")[2], part.__qualname__
