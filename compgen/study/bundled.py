"""The studies that ship with compgen, and new study files made from them."""

import os
from pathlib import Path
from typing import NamedTuple

from compgen.study.yaml_reader import read_yaml
from generator.errors import InputError, suggest
from generator.storage import write_file

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package; a checkout, beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "studies"
_SUFFIXES = (".yaml", ".yml")
_STARTER = "starter"


class BundledStudy(NamedTuple):
    name: str
    description: str
    cost: str


def list_studies() -> list[BundledStudy]:
    studies = {name: read_yaml(path).values for name, path in _bundled_paths().items()}
    return [BundledStudy(name, values["description"], values["cost"]) for name, values in studies.items()]


def find_study(study: str | Path, folder: Path = Path(), extending: Path | None = None) -> Path:
    """A file relative to `folder`, a bundled study of that name, or a file that lacks only its suffix.

    `extending` is passed over, so that a user's quick.yaml can extend the bundled `quick`.
    """
    path, bundled = folder / os.path.expanduser(study), _bundled_paths()
    own = [Path(f"{path}{suffix}") for suffix in _SUFFIXES]
    found = [candidate for candidate in own if candidate.is_file() and candidate.resolve() != extending]
    if path.is_file():
        return path
    if str(study) in bundled:
        return bundled[str(study)]
    if found:
        return found[0]
    if (path / "study.yaml").is_file():
        raise InputError(f"{path} is a folder; give its study file, {path / 'study.yaml'}")
    raise InputError(f"{study} is neither a file nor a bundled study. {suggest(Path(study).stem, bundled)}")


def init_study(name: str | Path, source: str | Path | None = None) -> Path:
    """Write NAME.yaml: the commented starter study, or every setting of `source`."""
    from compgen.study.annotate import annotated
    from compgen.study.loading import load_study

    path = Path(name) if Path(name).suffix in _SUFFIXES else Path(f"{name}.yaml")
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    resolved = load_study(source or _bundled_paths()[_STARTER]).resolved
    settings = {**resolved, "name": path.stem, "description": ""}
    heading = "# Run with: python -m compgen run THIS_FILE    (add --dry-run to see the cost first)\n"
    write_file(path, heading + annotated(settings))
    return path


def _bundled_paths() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _ROOT.glob("*/*.yaml")))
