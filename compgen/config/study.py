"""A checked study, and its YAML with every default filled in."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compgen.config.arms import (
    Arm,
    SettingUse,
    check_parents,
    expand,
    own_sections,
    own_seeds,
    own_tune,
    shared_sections,
)
from compgen.config.plugins import import_root
from compgen.config.schema import (
    Slurm,
    StudyConfig,
    check_figures,
    check_model_names,
    check_tables,
)
from compgen.config.yaml_reader import Document, flow_yaml
from compgen.defaults import EVERY_PART, add_defaults_of, at_their_defaults, filled_part
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic
from compgen.models.architecture import MODELS
from compgen.train_config import TrainConfig
from generator.common import limits
from generator.common.errors import KeyPath, SettingError
from generator.common.paths import paths_in, portable_path, short_names, with_absolute_paths
from generator.common.registry import Registry, is_built_in
from generator.common.seeding import stable_hash
from generator.common.storage import sha256_of
from generator.common.user_code import files_imported_by
from generator.extra_splits import DESCRIPTION, EXTRA_SPLITS, ExtraSplits
from generator.sequences import KINDS
from generator.tasks import Task
from generator.tasks.base import TASKS

INPUTS = "inputs"  # in an output folder


@dataclass(frozen=True)
class Study:
    config: StudyConfig
    tasks: list[Task]  # more than one when the sweep moves the data
    arms: list[Arm]
    diagnostics: list[Diagnostic]
    resolved: dict[str, Any]
    document: Document
    source: Path | None
    unused: dict[str, str]  # the dotted keys that it states to no effect, and why
    extra_splits: list[tuple[Task, ExtraSplits]]  # of each task that has any

    def extra_splits_of(self, task: Task) -> ExtraSplits:
        return next((extra for owner, extra in self.extra_splits if owner == task), ExtraSplits())

    def data_paths(self) -> set[str]:
        """Return the absolute path of each file that the data's settings name."""
        swept = [values for key, values in self.config.sweep.items() if key.partition(".")[0] == "data"]
        return paths_in([self.config.data, swept])

    def portable_paths(self, folder: Path) -> dict[str, str]:
        """Return, for each absolute path in the study, what the output folder `folder` stores in its place."""
        names = short_names(self._paths_of_stored_rows())
        copies = self.files_to_copy(folder)
        return {
            path: f"./{copies[path]}" if path in copies else portable_path(path, folder, names.get(path))
            for path in self._paths()
        }

    def files_to_copy(self, folder: Path) -> dict[str, str]:
        """Return the plugins and other files that `folder` needs if it is moved, each with its place in it.

        A folder of predictions is among them, and so is each of its files. A pretrained model's is too large.
        """
        models = {getattr(arm.recipe.model, "model", None) for arm in self.arms if not arm.recipe.model.is_external}
        copies: dict[str, str] = {}
        for path in sorted(self._paths() - self._paths_of_stored_rows()):
            file = Path(path)
            is_copy = file.is_relative_to(folder.resolve() / INPUTS)
            if (
                is_copy
                or not file.exists()
                or (file.is_dir() and (path in models or folder.resolve().is_relative_to(file)))
            ):
                continue
            root = import_root(file)
            # A folder of predictions may have a subfolder for each kind of task.
            files = {each for part in ("", *KINDS) for each in (file / part).glob("*")} if file.is_dir() else {file}
            if path in self.config.plugins:
                parts = [part for arm in self.arms for part in (arm.task, *arm.recipe.user_parts())]
                files |= files_imported_by(file) | {each for part in parts for _, each in part.part_files}
            inside = sorted(each for each in files if each.is_relative_to(root) and each.is_file())
            version = stable_hash([sha256_of(each) for each in inside])[:10]
            for each in (file, *inside):
                copies.setdefault(str(each), f"{INPUTS}/{version}/{each.relative_to(root).as_posix()}")
        return copies

    def _paths(self) -> set[str]:
        return paths_in(self.document.values) | set(filter(os.path.isabs, self.config.plugins))

    def _paths_of_stored_rows(self) -> set[str]:
        """An output folder has its own copy of a built-in task's rows. A user's task may read its files at any time."""
        return self.data_paths() if all(is_built_in(type(task)) for task in self.tasks) else set()

    @classmethod
    def of(cls, document: Document, source: Path | None) -> "Study":
        config = StudyConfig.of(document.values)
        use = SettingUse(document, source, config.sweep)
        tasks, arms, extra_splits = expand(config, document, use)
        check_parents(arms)
        check_model_names(config.comparisons, config.hidden_models, config.models)
        check_figures(config.figures, list(config.sweep))
        check_tables(config.tables, list(config.sweep))
        if (runs := sum(len(arm.seeds) + len(arm.search.trials if arm.search else ()) for arm in arms)) > limits.RUNS:
            raise SettingError(("models",), f"{runs:,} runs pass the limit of {limits.RUNS:,}; split the study")
        diagnostics = _diagnostics(config)
        resolved = with_absolute_paths(_resolve(config, tasks, arms, diagnostics, extra_splits))
        use.add(("slurm",), document.values.get("slurm"), config.slurm)
        for index, spec in enumerate(config.diagnostics):
            use.add(("diagnostics", index), spec, DIAGNOSTICS.parse(spec))
        return cls(config, tasks, arms, diagnostics, resolved, document, source, use.unused(), extra_splits)


def _diagnostics(config: StudyConfig) -> list[Diagnostic]:
    by_name: dict[str, Diagnostic] = {}
    for index, spec in enumerate(config.diagnostics):
        diagnostic = DIAGNOSTICS.parse(filled_part(spec, DIAGNOSTICS, config.defaults), ("diagnostics", index))
        if by_name.setdefault(diagnostic.part_name, diagnostic) != diagnostic:
            raise SettingError(("diagnostics", index), "it is listed twice with different settings; keep one")
    return list(by_name.values())


def _resolve(
    config: StudyConfig,
    tasks: list[Task],
    arms: list[Arm],
    diagnostics: list[Diagnostic],
    extra_splits: list[tuple[Task, ExtraSplits]],
) -> dict[str, Any]:
    """Every default filled in. What a sweep reshapes stays as the user wrote it, and has its defaults apart."""
    recipes = {arm.model: arm.recipe for arm in arms}
    models = {
        name: {**recipes[name].model.resolved(), **own_sections(model), **own_seeds(model), **own_tune(model)}
        if name in recipes
        else model
        for name, model in config.models.items()
    }
    data = tasks[0].resolved()
    if extra_splits:
        data[EXTRA_SPLITS] = extra_splits[0][1].resolved()
    sections = {"data": data, "models": models, **shared_sections(config)}
    for section in {key.partition(".")[0] for key in config.sweep} - {"train", "parameters"}:
        sections[section] = getattr(config, section)
    heading = {"name": config.name, "description": config.description, "plugins": config.plugins}
    closing: dict[str, Any] = {
        "seeds": config.seeds,
        "sweep": config.sweep,
        "track": config.track,
        "slurm": config.slurm.changed(),
    }
    presentation = {"published_curves", "diagnostics", "fit_threshold", "figures", "heat_maps", "tables", "style"}
    presentation |= {"hidden_models", "comparisons", "limit", "parameters", "tune"}
    closing |= {key: value for key, value in config.changed().items() if key in presentation}
    if diagnostics:
        closing["diagnostics"] = [diagnostic.resolved() for diagnostic in diagnostics]
    if defaults := _defaults(config, tasks, arms):
        closing["defaults"] = defaults
    return {**heading, **sections, **closing}


def _defaults(config: StudyConfig, tasks: list[Task], arms: list[Arm]) -> dict[str, Any]:
    """Those of what `_resolve` does not spell out: swept parts, and a model's own format, decoder or scorer."""
    swept = {key.partition(".")[0] for key in config.sweep}
    defaults: dict[str, Any] = {}
    for task in tasks if "data" in swept else ():
        add_defaults_of(task, defaults)
    for arm in arms:
        own = own_sections(config.models.get(arm.model))
        for role, part in arm.recipe.parts.items():
            if role in own or role in swept or "models" in swept:
                add_defaults_of(part, defaults)
            for trial in arm.search.trials if arm.search else ():
                if type(trial.recipe.parts[role]) is not type(part):
                    add_defaults_of(trial.recipe.parts[role], defaults)
        if "train" in config.sweep:
            defaults.setdefault("train", {}).update(at_their_defaults(arm.recipe.train))
    # Where these came from an earlier study.yaml, they may differ from today's.
    for kind, by_name in config.defaults.items():
        if kind == "train" and kind in defaults:
            defaults[kind] |= by_name
            continue
        for name, unstated in defaults.get(kind, {}).items():
            unstated |= by_name.get(EVERY_PART, {}) | by_name.get(name, {})
    return defaults


# Write a study as YAML, with a comment on each setting.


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
