"""Find and hash the source files behind a user's part, so that editing any of them makes it another part.

Imports are read from the source and not from what has been run, so one inside a function counts too.
"""

import ast
import hashlib
import linecache
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

_LIBRARIES = {"compgen", "generator", "torch", *sys.stdlib_module_names}  # even when run from a checkout
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_CELL = "a notebook cell"


def source_files(part: type, frame: FrameType) -> list[tuple[str, Path]]:
    """Return a name and the path of each file of the user's code behind `part`.

    Args:
        part: the class that is being registered.
        frame: the code that registers it. Its file comes first in the list.
    """
    first = Path(frame.f_code.co_filename)
    packages = {name.partition(".")[0] for name in (part.__module__, frame.f_globals.get("__name__", ""))}
    search = _Search(packages)
    search.add_source(first, frame.f_globals)
    for base in part.__mro__:
        search.add_definition(base)
    for package in packages:
        search.add_package(package)
    others = search.files - {first, first.resolve()}
    return [(_name(file, first.parent), file) for file in (first, *others)]


def source_hashes(files: Iterable[tuple[str, bytes]]) -> list[tuple[str, str]]:
    """Return the name and SHA-256 of each of these named contents. The first stays first, and the others are sorted."""
    first, *others = [(name, hashlib.sha256(content).hexdigest()) for name, content in files]
    return [first, *sorted(set(others))]


def files_imported_by(file: Path) -> set[Path]:
    """Return a file, and the user's own files that it imports, directly or through others."""
    search = _Search(set())
    search.add_source(file, {})
    return search.files


def packages_imported_by(file: Path) -> set[str]:
    """Return the top-level names that a file imports, without running it."""
    return {name.partition(".")[0] for name, dots in _imports(_parse(file.read_bytes())) if not dots}


def file_hash(file: Path) -> str:
    return hashlib.sha256(read_source(file)).hexdigest()


def read_source(file: Path) -> bytes:
    """Return a file's or a notebook cell's content, with the same line ends on every system."""
    return _content(file).replace(b"\r\n", b"\n")


class _Search:
    """Collects `files`. An installed package is a library, unless it is one of `own_packages`."""

    def __init__(self, own_packages: set[str]) -> None:
        self.files: set[Path] = set()
        self._own_packages = own_packages

    def add_source(self, file: Path, namespace: dict[str, Any]) -> None:
        """Add a file or cell, what it imports, and whatever it names in the `namespace` that it ran in."""
        file = file.resolve() if file.is_file() else file
        if file in self.files:
            return
        self.files.add(file)
        tree = _parse(_content(file))
        for name, level in _imports(tree):
            for imported in self._files_of(name, level, file):
                self.add_source(imported, {})
        # This finds what other cells define, and modules that were loaded by path or by a computed name.
        for name in _free_names(tree) & namespace.keys():
            self.add_definition(namespace[name])

    def add_definition(self, value: Any) -> None:
        if isinstance(value, ModuleType):
            file = vars(value).get("__file__")
            if file and self._is_own(value.__name__, Path(file)):
                self.add_source(Path(file), {})
        elif isinstance(value, FunctionType):
            file = Path(value.__code__.co_filename)
            if self._is_own(value.__globals__.get("__name__", ""), file) and _content(file):
                self.add_source(file, {} if file.is_file() else value.__globals__)
        elif isinstance(value, type) and value.__module__.partition(".")[0] not in _LIBRARIES:
            module = sys.modules.get(value.__module__)
            # A class from a notebook has no file, but its methods know their cell.
            for each in [module] if getattr(module, "__file__", None) else vars(value).values():
                if not isinstance(each, type):
                    self.add_definition(each)

    def add_package(self, name: str) -> None:
        """Add all of a plugin that is a folder: its Python files, and the other files that they name."""
        start = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if start.name != "__init__.py" or name in _LIBRARIES:
            return
        files = list(_files_under(start.parent.resolve()))
        sources = [file for file in files if file.suffix == ".py"]
        named = {Path(text).name for file in sources for text in _texts(_parse(_content(file)))}
        for file in sources:
            self.add_source(file, {})
        self.files.update(file for file in files if file.name in named and file.suffix != ".log")

    def _files_of(self, name: str, level: int, importer: Path) -> Iterator[Path]:
        """The files that an import would run, found without running any."""
        steps = name.split(".")
        if level:
            places = list(importer.parents[level - 1 : level])
            if len(steps) == 1:  # `from . import name` may take the name from the package itself
                yield from filter(Path.is_file, (place / "__init__.py" for place in places))
        else:
            package = steps.pop(0)
            if package in _LIBRARIES or not (spec := _find_spec(package)):
                return
            origin = [Path(spec.origin)] if spec.has_location and spec.origin else []
            places = [Path(place) for place in spec.submodule_search_locations or ()]
            if not all(self._is_own(package, path) for path in (*origin, *places)):
                return
            yield from origin
        for step in steps:
            yield from filter(Path.is_file, (place / f"{step}.py" for place in places))
            places = [place / step for place in places]
            yield from filter(Path.is_file, (place / "__init__.py" for place in places))

    def _is_own(self, module: str, file: Path) -> bool:
        package = module.partition(".")[0]
        return package not in _LIBRARIES and (package in self._own_packages or not _INSTALL_FOLDERS & {*file.parts})


def _find_spec(package: str) -> ModuleSpec | None:
    try:
        return find_spec(package)
    except (ImportError, ValueError):  # a module that was made by hand, such as __main__
        return None


def _content(file: Path) -> bytes:
    """linecache knows the text of notebook cells."""
    return file.read_bytes() if file.is_file() else "".join(linecache.getlines(str(file))).encode()


@lru_cache(maxsize=256)
def _parse(source: bytes) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # a compiled module, or a file that Python could not import either
        return []


def _imports(tree: Iterable[ast.AST]) -> Iterator[tuple[str, int]]:
    """Each dotted name that may be a module, and its number of leading dots."""
    for node in tree:
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ".".join(filter(None, [node.module, alias.name])), node.level
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            for name in _texts(node.args[:1]):
                yield name.lstrip("."), len(name) - len(name.lstrip("."))


def _free_names(tree: list[ast.AST]) -> set[str]:
    """A name that the source itself defines may still hold what an earlier version of it defined."""
    defined = {node.name for node in tree if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return {node.id for node in tree if isinstance(node, ast.Name)} - defined


def _texts(tree: Iterable[ast.AST]) -> list[str]:
    return [node.value for node in tree if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _files_under(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        # A folder of results or an environment may lie inside a plugin's.
        is_foreign = any((path / mark).exists() for mark in (".lock", "index.json", "pyvenv.cfg"))
        if path.name.startswith((".", "__pycache__")) or is_foreign:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files_under(path)


def _name(file: Path, folder: Path) -> str:
    """No absolute path, so that a project can be moved."""
    if not file.is_file():
        return _CELL
    file = file.resolve()
    return file.relative_to(folder.resolve()).as_posix() if file.is_relative_to(folder.resolve()) else file.name
