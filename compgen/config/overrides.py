"""Changing a study's values: `extends`, `--set` and `sweep`."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from compgen.config.yaml_reader import parse_yaml
from generator.common.errors import InputError, KeyPath, SettingError, suggest

Overrides = Mapping[str, Any] | Iterable[str]
RECIPE_SECTIONS = ("train", "format", "decoder", "scorer")  # a model may carry its own of each
_COLLECTIONS = (
    ("models",),
    ("data", "splits"),
    ("sweep",),
    ("tune",),
    ("figures",),
    ("tables",),
)  # where null drops an entry
_NEEDED_SECTIONS = ("data", "models", *RECIPE_SECTIONS)  # null drops any other section that is inherited
_PART_NAMES = ("arch", "task", "name")


def merge(base: Any, change: Any, path: KeyPath = ()) -> Any:
    """Mappings merge key by key, unless they name different parts; anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    if path and any(key in base and change.get(key, base[key]) != base[key] for key in _PART_NAMES):
        return change
    merged = dict(base)
    for key, value in change.items():
        if value is None and path in _COLLECTIONS:
            _drop(merged, key, path)
        elif value is None and not path and key in _NEEDED_SECTIONS and key in base:
            continue  # a section heading with nothing under it
        else:
            merged[key] = merge(base.get(key), value, (*path, key))
    return merged


def yield_to_shared(base: dict[str, Any], change: dict[str, Any]) -> None:
    """Make the shared settings of an extending file reach the models that it inherits, in place."""
    for section in (*RECIPE_SECTIONS, "seeds"):
        given = change.get(section)
        if isinstance(given, dict) and (section == "train" or "name" not in given):
            for key, value in given.items():
                assign(base, f"{section}.{key}", value)
        elif given is not None:
            assign(base, section, given)


def names_in(values: dict[str, Any]) -> set[str]:
    """Return the names of a study's models and splits."""
    data = values.get("data")
    splits = [data.get("splits"), data.get("extra_splits")] if isinstance(data, dict) else []
    return {name for named in (values.get("models"), *splits) if isinstance(named, dict) for name in named}


def drop_from_style(values: dict[str, Any], earlier_names: set[str]) -> None:
    """Take the models and splits that a change has dropped out of the study's `style:` too, in place."""
    dropped = earlier_names - names_in(values)
    style = values.get("style")
    for key, given in style.items() if isinstance(style, dict) else ():
        if key in ("models", "splits") and isinstance(given, dict):
            values["style"][key] = {name: shown for name, shown in given.items() if name not in dropped}
        elif key in ("model_order", "split_order") and isinstance(given, list):
            values["style"][key] = [name for name in given if str(name) not in dropped]


def read_overrides(overrides: Overrides) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    pairs = []
    for text in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {text}: write key=value, as in --set train.epochs=5")
        pairs.append((key.strip(), parse_yaml(value, f"--set {key}", tuple(key.strip().split("."))).values))
    return pairs


def assign(values: dict[str, Any], key: str, value: Any) -> KeyPath:
    """Set a dotted key in place, and return its path."""
    node: Any = values
    path: KeyPath = ()
    rest = key
    while True:
        step, rest = _next_step(node, rest, path)
        if not rest:
            break
        child = node[step] if isinstance(node, list) else node.get(step)
        if step == "tune" and not isinstance(child, dict):  # a grid takes the place of `auto`
            child = None
        if isinstance(child, str) and (step in RECIPE_SECTIONS or path == ("models",)):
            child = {"arch" if path == ("models",) else "name": child}
        if child is None and path == ("models",) and rest != "arch":
            raise SettingError((*path, step), f"there is no such model. {suggest(str(step), node)}")
        if not isinstance(child, dict | list | None):
            raise SettingError((*path, step), f"holds one value, so it has no key {rest!r}")
        node[step] = {} if child is None else child
        node = node[step]
        path = (*path, step)
    if value is None and path in _COLLECTIONS:
        _drop(node, str(step), path)
    else:
        node[step] = deepcopy(value)
    _reach_every_model(values, (*path, step))
    return (*path, step)


def _next_step(node: Any, key: str, path: KeyPath) -> tuple[Any, str]:
    if path == ("sweep",) or path[-1:] == ("tune",):
        return key, ""
    head, _, rest = key.partition(".")
    if isinstance(node, list):
        if not (head.isdecimal() and int(head) < len(node)):
            raise SettingError(path, f"is a list of {len(node)}; pick an item by its number from 0, not by {head!r}")
        return int(head), rest
    # The name of a model or a split may itself hold dots.
    names = [name for name in node if f"{key}.".startswith(f"{name}.")]
    step = max(names, key=len, default=head)
    return step, key[len(step) + 1 :]


def _reach_every_model(values: dict[str, Any], path: KeyPath) -> None:
    """A shared setting that is set or swept must not be hidden by a model's own."""
    section = path[0]
    models = values.get("models")
    if section not in (*RECIPE_SECTIONS, "seeds") or not isinstance(models, dict):
        return
    for name, model in models.items():
        if not isinstance(model, dict) or (own := model.get(section)) is None:
            continue
        shared = values[str(section)]
        if section == "train" and isinstance(own, dict) and isinstance(shared, dict):
            for key in path[1:2] or shared:
                if (key, own.get(key)) != ("epochs", 0):  # a model that is only scored stays so
                    own.pop(key, None)
        elif len(path) == 1 and isinstance(own, dict) and "name" not in own:  # it only adds to the shared part
            model[section] = {
                key: value for key, value in own.items() if not (isinstance(shared, dict) and key in shared)
            }
        elif len(path) == 1 or section == "seeds":
            del model[section]
        else:
            assign(values, f"models.{name}.{section}.{path[1]}", values[str(section)][path[1]])


def _drop(collection: dict[str, Any], key: str, path: KeyPath) -> None:
    if key not in collection:
        raise SettingError((*path, key), f"there is nothing of that name to drop. {suggest(key, collection)}")
    del collection[key]
