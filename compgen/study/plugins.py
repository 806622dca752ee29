"""Load the user's own modules, which register parts as they run."""

import os
import sys
import traceback
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

from generator.errors import InputError


def anchor_plugin(plugin: str, folder: Path) -> str:
    """An absolute path for a file, or for a module that lies in `folder`; other module names stay."""
    path = folder / (os.path.expanduser(plugin) if plugin.endswith(".py") else f"{plugin.replace('.', '/')}.py")
    return str(path.resolve()) if plugin.endswith(".py") or path.is_file() else plugin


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
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = ModuleType(f"compgen_plugins.{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(code, module.__dict__)
