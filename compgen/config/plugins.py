"""Load the user's own modules, which register parts as they run."""

import os
import sys
import traceback
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

from generator.common.errors import InputError
from generator.common.seeding import stable_hash


def anchor_plugin(plugin: str, folder: Path) -> str:
    """Return the absolute path of the file to run, or the name of a module that does not lie in `folder`."""
    path = folder / os.path.expanduser(plugin)
    if plugin.endswith(".py"):
        return str(path.resolve())
    for file in (folder / f"{plugin.replace('.', '/')}.py", path / "__init__.py"):
        if file.is_file():
            return str(file.resolve())
    return plugin


def load_plugins(plugins: str | Path | Iterable[str | Path]) -> None:
    for plugin in [plugins] if isinstance(plugins, str | Path) else plugins:
        load_plugin(anchor_plugin(str(plugin), Path()))


def load_plugin(plugin: str) -> None:
    try:
        if plugin.endswith(".py"):
            _run_file(Path(plugin))
        else:
            import_module(plugin)
    except InputError:
        raise
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == plugin]
        line = f" at line {frames[-1].lineno}" if frames else ""
        raise InputError(f"the plugin {plugin} failed to load{line}: {type(error).__name__}: {error}") from error


def _run_file(path: Path) -> None:
    """Run the source afresh each time, so that a long-lived notebook sees edits."""
    code = compile(path.read_bytes(), str(path), "exec")
    package = _package_for(path.parent)
    if path.stem == "__init__":
        module = package
        search_path = path.parent.parent
        for name in [name for name in sys.modules if name.startswith(f"{package.__name__}.")]:
            del sys.modules[name]
    else:
        module = ModuleType(f"{package.__name__}.{path.stem}")
        search_path = path.parent
    if str(search_path) not in sys.path:
        sys.path.append(str(search_path))
    module.__file__ = str(path)
    module.__package__ = package.__name__
    sys.modules[module.__name__] = module
    exec(code, module.__dict__)


def _package_for(folder: Path) -> ModuleType:
    """An empty package over a plugin's folder, through which its relative imports work."""
    package = ModuleType(f"compgen_plugins_{stable_hash(str(folder))[:8]}")
    package.__path__ = [str(folder)]
    sys.modules[package.__name__] = package
    return package
