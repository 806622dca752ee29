"""Write a study as YAML, with a comment on each setting."""

from collections.abc import Iterator
from typing import Any

from compgen.config.schema import StudyConfig
from compgen.config.sections import Slurm
from compgen.config.yaml_reader import flow_yaml
from compgen.models.architecture import MODELS
from compgen.train_config import TrainConfig
from generator.common.errors import KeyPath
from generator.common.registry import Registry, is_built_in
from generator.extra_splits import DESCRIPTION, EXTRA_SPLITS
from generator.tasks.base import TASKS

_COMMENT_COLUMN = 32


def annotated(study: dict[str, Any]) -> str:
    """Return a study as YAML, with each setting's own description as its comment."""
    return "".join(f"{line}\n" for line in _lines(study, (), _overruled(study)))


def _overruled(study: dict[str, Any]) -> set[KeyPath]:
    """The shared training settings that no model uses."""
    models = study.get("models", {}).values()
    own = [set(model.get("train") or ()) if isinstance(model, dict) else set() for model in models]
    return {("train", key) for key in set.intersection(*own)} if own else set()


def _lines(values: dict[str, Any], path: KeyPath, overruled: set[KeyPath]) -> Iterator[str]:
    indent = "  " * len(path)
    for key, value in values.items():
        is_block = isinstance(value, dict) and bool(value) and key not in ("format", "decoder", "scorer", "mix")
        is_buckets = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
        line = f"{indent}{flow_yaml(key)}:" + ("" if is_block or is_buckets else f" {flow_yaml(value)}")
        comment = _comment(key, values, path)
        if (*path, key) in overruled:
            comment = "unused: every model has its own, above"
        if not path and key in ("data", "models", "format", "train", "seeds"):
            yield ""
        yield f"{line:<{_COMMENT_COLUMN}}  # {comment}" if comment else line
        if is_block:
            yield from _lines(value, (*path, key), overruled)
        elif is_buckets:
            yield from (f"{indent}  - {flow_yaml(item)}" for item in value)


def _comment(key: str, section: dict[str, Any], path: KeyPath) -> str | None:
    in_models = path[:1] == ("models",)
    if not path:
        return StudyConfig.description_of(key)
    if path == ("train",) or (in_models and path[2:] == ("train",)):
        return TrainConfig.description_of(key)
    if path == ("slurm",):
        return Slurm.description_of(key)
    if (*path, key) == ("data", EXTRA_SPLITS):
        return _comment_in_part(key, section, TASKS) or DESCRIPTION
    if path == ("data",):
        return _comment_in_part(key, section, TASKS)
    if in_models and len(path) == 2:
        return _comment_in_part(key, section, MODELS)
    return None


def _comment_in_part(key: str, section: dict[str, Any], registry: Registry[Any]) -> str | None:
    if key == registry.name_key:
        return "one of " + ", ".join(sorted(name for name, part in registry.parts.items() if is_built_in(part)))
    part = registry.parts.get(str(section.get(registry.name_key)))  # a report does not load plugins
    description = part and part.description_of(key)
    return description and " ".join(description.split())
