"""Load the user's own modules, which register parts as they run."""

import os
import sys
import traceback
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType

from generator.common.errors import InputError
from generator.common.seeding import stable_hash
from generator.common.user_code import file_hash, files_imported_by

# What earlier calls did, since a notebook loads plugins many times, edited or from other projects.
_added_folders: list[str] = []
_loaded_hashes: dict[Path, str] = {}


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
    listed = [plugins] if isinstance(plugins, str | Path) else plugins
    anchored = [anchor_plugin(str(plugin), Path()) for plugin in listed]
    prepare_imports(anchored)
    for plugin in anchored:
        load_plugin(plugin)


def prepare_imports(plugins: list[str]) -> None:
    """Make the plugins' imports find the files beside them as they are now, and not modules loaded earlier."""
    if not plugins:
        return
    files = [Path(plugin) for plugin in plugins if plugin.endswith(".py")]
    folders = list(dict.fromkeys(str(import_root(file)) for file in files))
    others = [folder for folder in _added_folders if folder not in folders and folder in sys.path]
    _added_folders.extend(folder for folder in folders if folder not in sys.path)
    sys.path[:] = [place for place in sys.path if place not in others]
    sys.path += [folder for folder in folders if folder not in sys.path] + others
    invalidate_caches()
    beside = {path.stem for folder in folders for path in Path(folder).glob("*")}
    for name, file in _module_files().items():
        package = name.partition(".")[0]
        if package in beside and file.startswith(tuple(os.path.join(folder, package) for folder in others)):
            del sys.modules[name]
    files += [Path(file) for name, file in _module_files().items() if name in plugins]
    hashes = {found: file_hash(found) for file in files for found in files_imported_by(file)}
    if any(_loaded_hashes.get(file, now) != now for file, now in hashes.items()):
        # All of them, since a module that is unchanged may hold names from one that has changed.
        for name, file in _module_files().items():
            if Path(file).resolve() in hashes and name != "__main__":
                del sys.modules[name]
    _loaded_hashes.update(hashes)


def import_root(file: Path) -> Path:
    """Return the folder from which a plugin's file is imported."""
    return file.parent.parent if file.stem == "__init__" else file.parent


def _module_files() -> dict[str, str]:
    modules = [(name, module) for name, module in list(sys.modules.items()) if isinstance(module, ModuleType)]
    return {name: file for name, module in modules if isinstance(file := vars(module).get("__file__"), str)}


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
        for name in [name for name in sys.modules if name.startswith(f"{package.__name__}.")]:
            del sys.modules[name]
    else:
        module = ModuleType(f"{package.__name__}.{path.stem}")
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
