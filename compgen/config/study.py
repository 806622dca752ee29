"""A checked study: its tasks, its arms, and its settings with every default filled in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compgen.config.arms.expansion import Arm, expand, own_sections, own_seeds, shared_sections
from compgen.config.arms.parents import check_parents
from compgen.config.comparisons import check_model_names
from compgen.config.schema import StudyConfig
from compgen.config.sections import (
    check_figures,
    check_tables,
)
from compgen.config.unused import SettingUse
from compgen.config.yaml_reader import Document
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic
from generator.common import limits
from generator.common.errors import SettingError
from generator.common.paths import with_absolute_paths
from generator.extra_splits import EXTRA_SPLITS, ExtraSplits
from generator.tasks import Task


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

    @classmethod
    def of(cls, document: Document, source: Path | None) -> "Study":
        config = StudyConfig.of(document.values)
        use = SettingUse(document, source, config.sweep)
        tasks, arms, extra_splits = expand(config, document, use)
        check_parents(arms)
        check_model_names(config.comparisons, config.hidden_models, config.models)
        check_figures(config.figures, list(config.sweep))
        check_tables(config.tables, list(config.sweep))
        if (runs := sum(len(arm.seeds) for arm in arms)) > limits.RUNS:
            raise SettingError(("models",), f"{runs:,} runs pass the limit of {limits.RUNS:,}; split the study")
        diagnostics = _diagnostics(config)
        resolved = with_absolute_paths(_resolve(config, tasks[0], arms))
        use.add(("slurm",), document.values.get("slurm"), config.slurm)
        for index, spec in enumerate(config.diagnostics):
            use.add(("diagnostics", index), spec, DIAGNOSTICS.parse(spec))
        return cls(config, tasks, arms, diagnostics, resolved, document, source, use.unused(), extra_splits)


def _diagnostics(config: StudyConfig) -> list[Diagnostic]:
    by_name: dict[str, Diagnostic] = {}
    for index, spec in enumerate(config.diagnostics):
        diagnostic = DIAGNOSTICS.parse(spec, ("diagnostics", index))
        if by_name.setdefault(diagnostic.part_name, diagnostic) != diagnostic:
            raise SettingError(("diagnostics", index), "it is listed twice with different settings; keep one")
    return list(by_name.values())


def _resolve(config: StudyConfig, task: Task, arms: list[Arm]) -> dict[str, Any]:
    """Every default filled in. A section that the sweep reshapes stays as the user wrote it."""
    recipes = {arm.model: arm.recipe for arm in arms}
    models = {
        name: {**recipes[name].model.resolved(), **own_sections(model), **own_seeds(model)}
        if name in recipes
        else model
        for name, model in config.models.items()
    }
    data = task.resolved()
    if config.data.get(EXTRA_SPLITS):
        data.setdefault(EXTRA_SPLITS, config.data[EXTRA_SPLITS])
    sections = {"data": data, "models": models, **shared_sections(config)}
    for section in {key.partition(".")[0] for key in config.sweep} - {"train"}:
        sections[section] = getattr(config, section)
    heading = {"name": config.name, "description": config.description, "plugins": config.plugins}
    closing: dict[str, Any] = {
        "seeds": config.seeds,
        "sweep": config.sweep,
        "track": config.track,
        "slurm": config.slurm.changed(),
    }
    presentation = {"published_curves", "diagnostics", "fit_threshold", "figures", "heat_maps", "tables", "style"}
    presentation |= {"hidden_models", "comparisons"}
    closing |= {key: value for key, value in config.changed().items() if key in presentation}
    if config.diagnostics:
        closing["diagnostics"] = config.diagnostics  # as it was given, so that its paths are made absolute
    return {**heading, **sections, **closing}
