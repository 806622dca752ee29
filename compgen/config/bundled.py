"""Finding a study by its path or name, and listing those that ship with compgen."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from compgen.config.yaml_reader import read_yaml
from generator.common.errors import InputError

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package; a checkout, beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "studies"
_GROUPS = "groups.yaml"
_MOST_SUGGESTIONS = 3
STUDY_SUFFIXES = (".yaml", ".yml")


class BundledStudy(NamedTuple):
    """A study that ships with compgen: its name, the question that it asks, and how long it takes."""

    name: str
    description: str
    cost: str

    @property
    def fits_a_laptop(self) -> bool:
        """Whether it takes minutes on a CPU, rather than hours or a GPU."""
        return not any(word in self.cost for word in ("hour", "for a GPU"))


def list_studies() -> list[BundledStudy]:
    """List the studies that ship with compgen. `run_study` takes any of their names.

    Returns:
        The `name`, `description` and `cost` of each, and whether it `fits_a_laptop`, in the order of their names.
    """
    studies = {name: read_yaml(path).values for name, path in bundled_paths().items()}
    return [BundledStudy(name, values["description"], values["cost"]) for name, values in studies.items()]


def grouped_studies() -> dict[str, list[BundledStudy]]:
    """Return the bundled studies by heading, each once. Those to try first come first."""
    layout = read_yaml(_ROOT / _GROUPS).values
    studies = {study.name: study for study in list_studies()}
    groups = {"Try these first": [studies.pop(name) for name in layout["first"]]}
    groups |= {heading: [] for heading in layout["headings"].values()}
    paths = bundled_paths()
    for name, study in studies.items():
        folder = paths[name].parent.name
        groups.setdefault(layout["headings"].get(folder, folder), []).append(study)
    return {heading: members for heading, members in groups.items() if members}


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
    raise InputError(f"{study} is neither a file nor a bundled study. {_suggestions(Path(study).stem, list(bundled))}")


def _suggestions(wrong: str, names: list[str]) -> str:
    close = get_close_matches(wrong.lower(), names, n=_MOST_SUGGESTIONS)
    close += [name for name in names if wrong and wrong.lower() in name and name not in close]
    guesses = " or ".join(map(repr, close[:_MOST_SUGGESTIONS]))
    hint = f"Did you mean {guesses}?" if close else "A first one to try is 'quick'."
    return f"{hint} `python -m compgen list` shows them all."


def bundled_paths() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _ROOT.glob("*/*.yaml")))
