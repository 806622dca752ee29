"""Bring what earlier releases stored up to today's format, in memory. No other module knows of an earlier format.

migrate.yaml has the value of each setting that a stored file may lack.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic_core import to_jsonable_python

from compgen.defaults import EVERY_PART, Defaults, filled_data, filled_part, filled_recipe
from compgen.metrics.diagnostic import DIAGNOSTICS
from compgen.metrics.slices import LENGTHS, with_size_facts
from compgen.models.architecture import Architecture
from compgen.train_config import TrainConfig
from generator.common.errors import InputError, listed
from generator.common.paths import portable_path, short_names, with_texts_replaced
from generator.common.registry import Part, Registry, is_built_in
from generator.common.seeding import stable_hash
from generator.common.settings import FOR_IDENTITY
from generator.common.storage import check_version
from generator.common.user_code import read_source, source_hashes
from generator.extra_splits import EXTRA_SPLITS, ExtraSplits
from generator.formats import FORMATS
from generator.problem import Problem
from generator.readers.source import is_location
from generator.tasks import TASKS, Task
from generator.tasks.adoption import spelling_of

Json = dict[str, Any]
T = TypeVar("T")

_VERSION = "format_version"
_OLD_HASH = "version_1_hash"
_CODE_KEYS = ("source_sha256", "further_code")
_ABSOLUTE_PATH = re.compile(r"(/|[A-Za-z]:\\)\w[^\n]*[/\\][^\n]+")
_OLD_WEIGHT_NAMES = {
    "around_self": "self_attention_residual",
    "around_cross": "cross_attention_residual",
    "around_feedforward": "feedforward_residual",
    "expand": "feedforward_in",
    "contract": "feedforward_out",
    "digit_bias": "attention_bias",
}
# Patterns for today's names in a plugin, and the earlier names that they may have replaced.
_OLD_HOOK_NAMES = {
    rb"\bextra_supervision\b": b"aids",
    rb"\bresample_train\b": b"fresh_problems",
    rb"\bnormalize_problem\b": b"adopt",
    rb"\bclassify_error\b": b"first_fault",
    rb"\bcompute_loss\b": b"own_loss",
    rb"\.generate\(": b".write(",
    rb"\blogits_processor=": b"rescore=",
}


@cache
def stored_defaults(version: int) -> Defaults:
    """Return the value of each setting that a file of this format version may leave out."""
    tables = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    added = tables["added_since_version_2"]
    return _merged(tables["version_1"], added) if version == 1 else added


# Study files and indexes


def upgrade_study_file(values: Json, file: Path, is_archived: bool) -> Json:
    """Return a study file's values. One that `run` wrote keeps the settings that its runs had."""
    if _VERSION in values:
        check_version(values[_VERSION], file)
        return _upgraded_study(values, values[_VERSION])
    with file.open("rb") as content:
        has_heading = content.readline().startswith(b"# Written by compgen (")
    return _upgraded_study(values, 1) if has_heading or is_archived else values


def upgrade_index(index: Json, folder: Path) -> Json:
    """Return the content of the index.json of the study whose output folder is `folder`."""
    if index[_VERSION] > 1:
        return index
    study = upgrade_recorded_study(index["study"], folder)
    names = short_names(_paths_in(index["study"]["sweep"]))
    runs = [run | {"swept": with_texts_replaced(run["swept"], names)} for run in index["runs"]]
    return {"warnings": [], **index, "study": study, "runs": runs}


def upgrade_recorded_study(study: Json, folder: Path) -> Json:
    """Return a filled-in study as the output folder `folder` would store it today."""
    if _VERSION in study:
        return study
    of_data = short_names(_paths_in(study["data"])) if not study.get("plugins") else {}
    portable = {path: portable_path(path, folder, of_data.get(path)) for path in _paths_in(study)}
    return with_texts_replaced(study, portable)


def _upgraded_study(values: Json, version: int) -> Json:
    upgraded = values | {_VERSION: 2, "defaults": _merged(stored_defaults(version), values.get("defaults") or {})}
    if version == 1 and isinstance(values.get("models"), dict):
        upgraded["models"] = {name: _without_openai_key(model) for name, model in values["models"].items()}
    return upgraded


def _without_openai_key(model: Any) -> Any:
    """Version 1 wrote this variable for every server, whether or not the user had asked for it."""
    if isinstance(model, dict) and (model.get("arch"), model.get("key_variable")) == ("api", "OPENAI_API_KEY"):
        return model | {"key_variable": "auto"}
    return model


def _paths_in(value: Any) -> set[str]:
    if isinstance(value, dict) and value.get("arch") != "api":  # a server's name for a model may look like a path
        return _paths_in(list(value.values()))
    if isinstance(value, list):
        return {path for item in value for path in _paths_in(item)}
    return {value} if isinstance(value, str) and _ABSOLUTE_PATH.fullmatch(value) else set()


def upgrade_written_files(record: Json) -> dict[str, str | None]:
    """Return the hash of each file of the last report, or None where it is not known."""
    return dict.fromkeys(record["files"]) if record[_VERSION] == 1 else record["files"]


# Data


def upgrade_task_identity(manifest: Json) -> Json:
    """Return the identity of the task that made a stored set of splits."""
    return _task_identity(manifest["data"], manifest[_VERSION])


def upgrade_extra_identity(manifest: Json, task: Task) -> list[Any]:
    """Return the identity of the extra splits of a stored set, which `task` made."""
    extra = manifest.get(EXTRA_SPLITS, [])
    if manifest[_VERSION] > 1:
        return extra
    # Buckets were stored as the user wrote them. A file is a name, or a mapping of names.
    drawn = {name: source for name, source in extra if not is_location(source)}
    resolved = dict(ExtraSplits.parse(drawn, task).identity())
    return [[name, resolved.get(name, source)] for name, source in extra]


def _task_identity(stored: Json, version: int) -> Json:
    defaults = stored_defaults(version)
    identity = _part_identity(deepcopy(stored), TASKS, version)
    if "source_code" in identity:
        return identity
    identity = filled_data(identity, defaults)
    kind = TASKS.parts.get(identity[TASKS.name_key])
    # Each bucket holds its own copy of the rules that its task shares out.
    rules = defaults.get("task", {}).get(identity[TASKS.name_key], {})
    shared = rules.keys() & kind.shared_rules.model_fields.keys() if kind else ()
    for buckets in [identity.get("pool"), *identity.get("splits", {}).values()]:
        for bucket in buckets if isinstance(buckets, list) else ():
            bucket.update({key: rules[key] for key in shared if key not in bucket})
    return identity


def _part_identity(stored: Json, registry: Registry[Any], version: int) -> Json:
    """Version 1 left out the settings at their defaults. A user's part still has the same, unless it is edited."""
    kind = registry.parts.get(stored[registry.name_key])
    if version > 1 or kind is None:
        return filled_part(stored, registry, stored_defaults(version))
    identity = {key: value for key, value in stored.items() if key not in _CODE_KEYS}
    unstated = {key: field.get_default(call_default_factory=True) for key, field in kind.model_fields.items()}
    unstated = to_jsonable_python(unstated, serialize_unknown=True) | _version_1_defaults(kind)
    for key, default in unstated.items():
        if isinstance(default, dict) and key == "columns":
            identity[key] = default | identity.get(key, {})
        identity.setdefault(key, default)
    if "source_sha256" in stored:
        code = {key: stored[key] for key in _CODE_KEYS if key in stored}
        is_same = any(code in (old, _registering_file(old)) for old in _code_spellings(kind))
        identity["source_code"] = stable_hash(kind.part_sources if is_same else code)
    return identity


# Runs


def upgrade_record(record: Json) -> Json:
    """Return the content of a run.json. A version 1 run keeps its old hash as its identity; see `is_earlier_run`."""
    version = record[_VERSION]
    defaults = stored_defaults(version)
    config = record["config"] if "imported" in record else filled_recipe(record["config"], defaults)
    upgraded: Json = {key: value for key, value in record.items() if key != _VERSION} | {"config": config}
    annotators = record.get("annotated_by", {})
    upgraded["annotated_by"] = {name: _part_identity(each, DIAGNOSTICS, version) for name, each in annotators.items()}
    if version > 1:
        return upgraded | {"identity": _with_added_settings(record["identity"], config)}
    origin = upgraded.pop("origin", None) or {}
    fresh = upgraded.pop("fresh_from", None) or {}
    upgraded.pop("full_identity", None)
    upgraded.pop("example_input", None)
    upgraded["identity"] = {
        _OLD_HASH: record.get("full_identity", record["identity"]),
        "origin": origin.get("identity"),
        "task": fresh.get("identity"),
        "has_all_code": "code" in record,
    }
    upgraded["origin"] = origin.get("run")
    upgraded["extra_supervision"] = upgraded.pop("aids", [])
    upgraded["annotated_by"].setdefault("ladder", {"name": "ladder"})  # which annotated every run, unrecorded
    task = TASKS.parts.get(record.get("task", ""))
    if task and is_built_in(task) and task.part_name != "files":  # in the others, one row does not show the spelling
        upgraded["spelling"] = spelling_of([Problem(record.get("example_input", ""), "")])
    if fresh:
        upgraded["fresh_from"] = {
            "settings": filled_data(fresh["settings"], defaults),
            "identity": _task_identity(fresh["identity"], 1),
            "avoids": [name for name in record["data"] if name not in fresh.get("extra_splits", ())],
        }
    return upgraded


def _with_added_settings(identity: Json, config: Json) -> Json:
    added = stored_defaults(2)
    if "settings" not in identity:
        return identity
    settings = filled_recipe(identity["settings"], added)
    # A training setting is part of the identity only where it has an effect.
    in_use = TrainConfig.from_values(config["train"]).identity()
    new = {key: in_use[key] for key in added.get("train", ()) if key in in_use}
    settings["train"] = new | identity["settings"]["train"]
    task = identity["fresh_from"] and _task_identity(identity["fresh_from"], 2)
    return identity | {"settings": settings, "fresh_from": task}


def is_earlier_run(run: Any, record: Any) -> bool:
    """Whether a `RunRecord` is a version 1 record of this `RunSpec`.

    Such a record lacks the hashes of the files that its settings name, and may lack those of its code. They went
    into its identity, so that is worked out again for the run.
    """
    stored = record.identity
    if _OLD_HASH not in stored or (run.seed, run.origin) != (record.seed, record.origin):
        return False
    identity = run.identity
    if run.recipe.train.identity() != record.train.identity():
        return False
    data: Any = identity["data"]
    if run.fresh_from:
        if not record.fresh_from or record.fresh_from.rules() != identity["fresh_from"]:
            return False
        data = [data, stored["task"]]
    if run.preamble or run.text or run.origin:
        data = [data, run.preamble, run.text, stored["origin"]]
    old_train = stored_defaults(1)["train"]
    train = {key: value for key, value in record.config["train"].items() if value != old_train[key]}
    for renames in _hook_spellings(run.recipe.user_parts()):
        settings: Json = {role: _version_1_identity(part, renames, stored) for role, part in run.recipe.parts.items()}
        own = [form for form in map(FORMATS.parse, run.recipe.train.also) if not is_built_in(type(form))]
        if own and stored["has_all_code"]:
            settings["further_code"] = {form.part_name: _version_1_identity(form, renames, stored) for form in own}
        decisive = [settings | {"train": train}, run.seed, run.vocabulary.unit, run.vocabulary.tokens, data]
        if stable_hash(decisive) == stored[_OLD_HASH]:
            return True
    return False


def warnings_about_reuse(reused: Sequence[tuple[Any, Any]]) -> list[str]:
    """Return a warning if any of these pairs of a `RunSpec` and its `RunRecord` is kept on trust."""
    runs = [run for run, record in reused if run.code and not record.identity.get("has_all_code", True)]
    files = {file for run in runs for parts in run.code.values() for each in parts.values() for file, _ in each[1:]}
    if not files:
        return []
    return [
        f"{listed(run.name for run in runs)} came from an earlier compgen, which did not record "
        f"{listed(sorted(files))}. If you have edited those files since, delete these runs to train them again"
    ]


def _version_1_identity(part: Part, renames: Sequence[bytes], stored: Json) -> Json:
    old = _version_1_defaults(type(part))
    every = part.model_dump(mode="json", context=FOR_IDENTITY)
    changed = part.model_dump(mode="json", context=FOR_IDENTITY, exclude_defaults=True)
    identity = {}
    for key, value in part.identity().items():
        is_stated = value != old[key] if key in old else key in changed or key == part.name_key
        if is_stated:
            identity[key] = changed.get(key, value) if value == every.get(key) else value
    if isinstance(part, Architecture) and isinstance(identity.get("positions"), list):
        identity["positions"] = [_version_1_identity(each, renames, stored) for each in part.position_schemes()]
    code = _code(type(part), renames)
    return identity | (code if stored["has_all_code"] else _registering_file(code))


def _version_1_defaults(kind: Any) -> Json:
    """Those of a built-in part, or those that a user's part inherits from one."""
    by_name = stored_defaults(1).get(kind.part_kind, {})
    redefined: set[str] = set()
    for parent in kind.__mro__:
        if is_built_in(parent):
            inherited = by_name.get(EVERY_PART, {}) | by_name.get(getattr(parent, "part_name", ""), {})
            return {key: value for key, value in inherited.items() if key not in redefined}
        redefined.update(vars(parent).get("__annotations__", ()))
    return {}


def _hook_spellings(parts: Sequence[Any]) -> Iterator[Sequence[bytes]]:
    """Each set of hooks that the user may have renamed, as the changelog asks. That alone starts no new run."""
    sources = b"".join(read_source(path) for part in parts for _, path in part.part_files)
    used = [pattern for pattern in _OLD_HOOK_NAMES if re.search(pattern, sources)]
    for count in range(len(used) + 1):
        yield from combinations(used, count)


def _code_spellings(kind: Any) -> Iterator[Json]:
    return (_code(kind, renames) for renames in _hook_spellings([kind]))


def _code(kind: Any, renames: Sequence[bytes]) -> Json:
    """A part's code as version 1 recorded it, before these hooks were renamed."""
    contents = []
    for name, path in kind.part_files:
        content = read_source(path)
        for pattern in renames:
            content = re.sub(pattern, _OLD_HOOK_NAMES[pattern], content)
        contents.append((name, content))
    if not contents:
        return {}
    first, *others = source_hashes(contents)
    return {"source_sha256": first[1]} | ({"further_code": stable_hash(others)} if others else {})


def _registering_file(code: Json) -> Json:
    """The first release hashed no other file."""
    return {key: value for key, value in code.items() if key != "further_code"}


def earlier_request(body: Json, target: str) -> Json:
    """Return a served model's request as version 1 sent it, which always had a token limit."""
    return {"max_tokens": max(256, 2 * len(target))} | body


# Weights


def upgrade_weights(weights: Mapping[str, T], expected: Mapping[str, Any]) -> dict[str, T]:
    """Return stored weights under the names that a model has today, which are the keys of `expected`."""
    upgraded = {}
    for name, weight in weights.items():
        renamed = ".".join(_OLD_WEIGHT_NAMES.get(step, step) for step in name.split("."))
        upgraded[name if name in expected else renamed] = weight
    return upgraded


def _merged(base: Mapping[str, Any], change: Any) -> Json:
    if not isinstance(change, Mapping):
        raise InputError("`defaults` is damaged; restore it from a copy, or remove it")
    merged = dict(base)
    for key, value in change.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if is_nested else value
    return merged


def upgrade_prediction(row: dict[str, Any], unit: str) -> dict[str, Any]:
    """Return a line of predictions.jsonl with the lengths and sizes that version 1 did not store."""
    if all(name in row["facts"] for name in LENGTHS):
        return row
    return row | {"facts": with_size_facts(row["input"], row["target"], row["facts"], unit)}
