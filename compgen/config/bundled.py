"""Finding a study by its path or name, and listing those that ship with compgen."""

import os
from pathlib import Path
from typing import NamedTuple

from compgen.config.yaml_reader import read_yaml
from generator.common.errors import InputError, suggest

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package; a checkout, beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "studies"
STUDY_SUFFIXES = (".yaml", ".yml")


class BundledStudy(NamedTuple):
    name: str
    description: str
    cost: str


def list_studies() -> list[BundledStudy]:
    studies = {name: read_yaml(path).values for name, path in bundled_paths().items()}
    return [BundledStudy(name, values["description"], values["cost"]) for name, values in studies.items()]


def find_study(study: str | Path, folder: Path = Path(), extending: Path | None = None) -> Path:
    """A file relative to `folder`, a bundled study of that name, or a file that lacks only its suffix.

    `extending` is passed over, so that a user's quick.yaml can extend the bundled `quick`.
    """
    path = folder / os.path.expanduser(study)
    bundled = bundled_paths()
    own = [Path(f"{path}{suffix}") for suffix in STUDY_SUFFIXES]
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


def bundled_paths() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _ROOT.glob("*/*.yaml")))
