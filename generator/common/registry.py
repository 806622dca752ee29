"""Registries of the interchangeable parts, such as tasks, formats and models."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, ClassVar, Generic, TypeVar

from generator.common.errors import InputError, KeyPath, SettingError, suggest
from generator.common.seeding import stable_hash
from generator.common.settings import Settings
from generator.common.user_code import FURTHER_CODE, source_hashes


class Part(Settings):
    """A part is its own settings: the fields are the keys that a study file may give it."""

    part_name: ClassVar[str]
    name_key: ClassVar[str]
    part_kind: ClassVar[str]
    source_hash: ClassVar[str | None]  # of the file that registers a user's part
    part_sources: ClassVar[list[tuple[str, str]]]  # the name and hash of that file, and of the others that it needs
    required_parts: ClassVar[dict[str, str]] = {}  # by role, the only parts that it works with

    def extra_supervision(self) -> list[str]:
        """Phrases for any help that the part gives a model beyond inputs and answers, such as "step labels".

        The report shows them beside the model's scores.
        """
        return []

    def aids(self) -> list[str]:
        """The earlier name of `extra_supervision`. compgen calls this one, so a part may override either."""
        return self.extra_supervision()

    @classmethod
    def is_kind_of(cls, name: str) -> bool:
        """Whether it is the part that was registered under `name`, or a subclass of that part."""
        return any(vars(parent).get("part_name") == name for parent in cls.__mro__)

    def resolved(self) -> dict[str, Any]:
        """Every setting, as a study file would spell it."""
        return {self.name_key: self.part_name, **self.model_dump(mode="json")}

    def identity(self) -> dict[str, Any]:
        """What must stay the same for stored work to be reused; an edited plugin is another part."""
        source: dict[str, Any] = {"source_sha256": self.source_hash} if self.source_hash else {}
        if further := self.part_sources[1:]:
            source[FURTHER_CODE] = stable_hash(further)
        return {self.name_key: self.part_name, **self.changed(), **source}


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
        self._replaceable: set[str] = set()

    @property
    def parts(self) -> dict[str, Any]:
        """Every registered class, by name."""
        if self._built_ins:
            import_module(self._built_ins)
        return self._parts

    def register(self, name: str, *, replaceable: bool = False) -> Callable[[C], C]:
        """Return a class decorator that lets study files use the class under `name`.

        A built-in part that is added to a released registry must be `replaceable`. A plugin may
        already use its name, and that plugin must go on getting its own part.
        """

        def add(part: C) -> C:
            # Built-in parts register while `parts` is importing them, so they must not ask for it.
            taken = (self._parts if is_built_in(part) else self.parts).get(name)
            if taken and not self._may_replace(name, taken, part):
                raise InputError(f"the {self.kind} {name!r} is already registered; choose another name")
            part.part_name = name
            part.name_key = self.name_key
            part.part_kind = self.kind
            part.part_sources = [] if is_built_in(part) else source_hashes(part, sys._getframe(1))
            part.source_hash = part.part_sources[0][1] if part.part_sources else None
            self._parts[name] = part
            if replaceable:
                self._replaceable.add(name)
            return part

        return add

    def _may_replace(self, name: str, taken: type, part: type) -> bool:
        if is_built_in(taken):
            return name in self._replaceable and not is_built_in(part)
        # Running a notebook cell again, or reloading an edited plugin, redefines the same class.
        return _definition(taken) == _definition(part)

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
        return self.parts[name].parse(settings, path)


def is_built_in(part: type) -> bool:
    return part.__module__.partition(".")[0] in ("generator", "compgen")


def _definition(part: type) -> tuple[str, str]:
    return part.__module__.rpartition(".")[2], part.__qualname__
