"""A study's `defaults:`, which stand in for compgen's own wherever a part leaves a setting unstated.

`run` writes them into the folder's study.yaml for whatever it cannot spell out in place, such as a swept decoder.
They are by kind of part and then by name, as in {"decoder": {"sample": {"top_k": 200}}}. `train` has no names, and
`bucket` goes by the name of its task.
"""

from collections.abc import Mapping
from typing import Any

from compgen.decoding.decoders import DECODERS
from compgen.metrics.scorers import SCORERS
from compgen.models.architecture import MODELS
from generator.common.registry import Part, Registry
from generator.common.settings import Settings
from generator.extra_splits import EXTRA_SPLITS
from generator.formats import FORMATS
from generator.readers.source import is_location
from generator.tasks import TASKS

Defaults = Mapping[str, Mapping[str, Any]]
EVERY_PART = "*"
REGISTRIES: dict[str, Registry[Any]] = {"model": MODELS, "format": FORMATS, "decoder": DECODERS, "scorer": SCORERS}


def filled_part(spec: Any, registry: Registry[Any], defaults: Defaults) -> Any:
    """Return a part's name or mapping, with what it leaves unstated. Anything else is left for the parser to refuse."""
    given = {registry.name_key: spec} if isinstance(spec, str) else spec
    by_name = defaults.get(registry.kind)
    if not (by_name and isinstance(given, dict)):
        return spec
    name = str(given.get(registry.name_key, registry.default))
    unstated = {**by_name.get(EVERY_PART, {}), **by_name.get(name, {})}
    if name in registry.parts:  # it may be a user's part that has taken the name
        unstated = {key: value for key, value in unstated.items() if key in registry.parts[name].model_fields}
    return _completed(given, unstated)


def filled_recipe(config: Mapping[str, Any], defaults: Defaults) -> dict[str, Any]:
    """Return any of a run's `model`, `format`, `decoder`, `scorer` and `train`, with what they leave unstated."""
    filled = dict(config)
    for role in config.keys() & REGISTRIES.keys():
        filled[role] = filled_part(config[role], REGISTRIES[role], defaults)
    if isinstance(config.get("train"), dict):
        filled["train"] = _completed(config["train"], defaults.get("train", {}))
    return filled


def filled_data(data: dict[str, Any], defaults: Defaults) -> dict[str, Any]:
    """Return a study's `data:`, with what its task and its buckets leave unstated."""
    filled = dict(filled_part(data, TASKS, defaults))
    of_buckets = defaults.get("bucket", {}).get(str(data.get(TASKS.name_key)))
    if not of_buckets:
        return filled

    def buckets(source: Any) -> Any:
        if is_location(source) or not isinstance(source, dict | list):
            return source
        return list(map(buckets, source)) if isinstance(source, list) else _completed(source, of_buckets)

    for key in ("splits", EXTRA_SPLITS):
        if isinstance(data.get(key), dict):
            filled[key] = {name: buckets(source) for name, source in data[key].items()}
    if "pool" in data:
        filled["pool"] = buckets(data["pool"])
    return filled


def at_their_defaults(settings: Settings) -> dict[str, Any]:
    """Return the settings that have their default values."""
    changed = settings.changed()
    return {key: value for key, value in settings.model_dump(mode="json").items() if key not in changed}


def add_defaults_of(part: Part, defaults: dict[str, Any]) -> None:
    """Add, in place, the defaults that a part and its buckets rely on."""
    if type(part).model_fields:
        defaults.setdefault(part.part_kind, {}).setdefault(part.part_name, {}).update(at_their_defaults(part))
    splits = getattr(part, "splits", None)
    for source in [getattr(part, "pool", None), *(splits.values() if isinstance(splits, dict) else ())]:
        for bucket in source if isinstance(source, list) else ():
            if isinstance(bucket, Settings):
                # A bucket's other defaults are its task's settings.
                own = {key: value for key, value in at_their_defaults(bucket).items() if not hasattr(part, key)}
                defaults.setdefault("bucket", {}).setdefault(part.part_name, {}).update(own)


def _completed(given: dict[str, Any], unstated: Mapping[str, Any]) -> dict[str, Any]:
    return given | {key: value for key, value in unstated.items() if key not in given}
