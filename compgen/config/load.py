"""From a path, a bundled name or a mapping to a checked Study."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from compgen.config.overrides import (
    Overrides,
    assign,
    drop_from_style,
    merge,
    names_in,
    read_overrides,
    yield_to_shared,
)
from compgen.config.plugins import anchor_plugin, load_plugin, prepare_imports
from compgen.config.study import Study
from compgen.config.yaml_reader import Document, read_yaml
from compgen.migrate import upgrade_study_file
from generator.common import limits
from generator.common.errors import InputError, SettingError, suggest
from generator.common.paths import stated_in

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


def study_groups() -> tuple[dict[str, str], dict[str, str]]:
    """Return a phrase for each study to start from, and the title of each folder of bundled studies."""
    layout = read_yaml(_ROOT / _GROUPS).values
    return layout["first"], layout["folders"]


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
    return f"{hint} `python -m compgen list --all` shows them all."


def bundled_paths() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _ROOT.glob("*/*.yaml")))


StudySource = str | Path | Mapping[str, Any]
_NOT_INHERITED = ("name", "description", "cost", "published_curves", "format_version")


def load_study(study: StudySource, overrides: Overrides = (), limit: int | None = None) -> Study:
    source = None if isinstance(study, Mapping) else find_study(study)
    document = Document(_plain(study)) if source is None else _read(source)
    document = _extend(document, source, [])
    if document.values.get("name") is None:
        document.values["name"] = source.stem if source else "study"
    try:
        changes = read_overrides(overrides)
        if limit is not None:
            changes.append(("limit", limit))
        _check_curves(document.values)
        for key, value in changes:
            if key.partition(".")[0] == "data":  # they were published for the data as it stood
                document.values.pop("published_curves", None)
            _override(document, key, _plain(value))
        sweep = document.values.get("sweep")
        for key, _ in changes:
            if isinstance(sweep, dict) and any(f"{key}.".startswith(f"{swept}.") for swept in sweep):
                raise InputError(f"--set {key}: the sweep would overrule it; drop that key with --set sweep.KEY=null")
        prepare_imports([str(plugin) for plugin in _plugins(document.values)])
        for index, plugin in enumerate(_plugins(document.values)):
            try:
                load_plugin(str(plugin))
            except InputError as error:
                raise SettingError(("plugins", index), str(error)) from error
        return Study.of(document, source)
    except SettingError as error:
        raise document.explain(error) from None


def _check_curves(values: dict[str, Any]) -> None:
    """Before any override, which may drop a model that has one."""
    curves = values.get("published_curves")
    models = values.get("models")
    named = curves.get("accuracy") if isinstance(curves, dict) else None
    if isinstance(named, dict) and isinstance(models, dict):
        for name in named:
            if name not in (models or ()):
                where = ("published_curves", "accuracy", name)
                raise SettingError(where, f"there is no such model. {suggest(str(name), models or ())}")


def _read(path: Path) -> Document:
    document = read_yaml(path)
    if not isinstance(document.values, dict):
        raise InputError(f"{path} is not a study: it needs keys such as `data:` and `models:`; `init` writes one")
    document.values = upgrade_study_file(document.values, path, is_archived=_start_of_paths(path) != path.parent)
    return document


def _start_of_paths(study: Path) -> Path:
    """A study file's folder or, for one that `run` has moved to previous/, the output folder that it was written in."""
    place = study.resolve()
    if place.match("previous/[0-9]*/study.yaml") and (place.parent / "index.json").is_file():
        return place.parents[2]
    return study.parent


def _extend(document: Document, source: Path | None, descendants: list[Path]) -> Document:
    folder = _start_of_paths(source) if source else Path()
    document.values = {key: _stated(key, value, folder) for key, value in document.values.items()}
    parent = document.values.pop("extends", None)
    if parent is None:
        return document
    chain = [*descendants, source.resolve()] if source else descendants
    try:
        try:
            path = find_study(str(parent), folder, extending=chain[-1] if source else None)
        except InputError as error:
            raise SettingError(("extends",), str(error)) from None
        if path.resolve() in chain or len(chain) > limits.EXTENDS_CHAIN:
            raise SettingError(
                ("extends",), f"the files extend one another in a circle, or more than {limits.EXTENDS_CHAIN} deep"
            )
        base = _extend(_read(path), path, chain)
        inherited = {key: value for key, value in base.values.items() if key not in _NOT_INHERITED}
        if inherited.get("example_models") is True:
            _drop_examples(inherited, document.values.get("models"))
        yield_to_shared(inherited, document.values)
        merged = merge(inherited, document.values)
        drop_from_style(merged, names_in(base.values))
        return Document(merged, {**base.origins, **document.origins})
    except SettingError as error:
        raise document.explain(error) from None


def _drop_examples(inherited: dict[str, Any], listed: Any) -> None:
    """Keep only the inherited models that the extending study lists. One that it gives an `arch` is its own."""
    if not isinstance(listed, dict) or all(model is None for model in listed.values()):
        return
    named = [name for name, own in listed.items() if own is None or (isinstance(own, dict) and "arch" not in own)]
    inherited["models"] = {name: model for name, model in (inherited.get("models") or {}).items() if name in named}
    del inherited["example_models"]


def _override(document: Document, key: str, value: Any) -> None:
    origin = f"--set {key}"
    sections = set(document.values)
    names = names_in(document.values)
    try:
        path = assign(document.values, key, _stated(key, value, Path()))
    except SettingError as error:
        raise InputError(f"{origin}: {error}") from None
    drop_from_style(document.values, names)
    document.origins = {known: place for known, place in document.origins.items() if known[: len(path)] != path}
    document.origins[path if path[0] in sections else path[:1]] = origin


def _stated(key: str, value: Any, folder: Path) -> Any:
    """Tie a value to the folder of the file that states it, since its paths start there."""
    if key == "plugins" and value is not None:
        return [anchor_plugin(str(plugin), folder) for plugin in _plugins({key: value})]
    return stated_in(value, folder)


def _plugins(values: dict[str, Any]) -> list[Any]:
    plugins = values.get("plugins") or []
    return plugins if isinstance(plugins, list) else [plugins]


def _plain(value: Any) -> Any:
    """A copy of Python values as YAML would give them."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, range) and value[limits.YAML_VALUES :]:
        raise InputError(f"{value} passes the limit of {limits.YAML_VALUES:,} values in a study; shorten it")
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):  # numpy
        return value.tolist()
    return str(value) if isinstance(value, Path) else value
