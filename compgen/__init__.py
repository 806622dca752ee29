"""compgen: do small sequence models learn arithmetic, or only memorise it?

The names in `__all__` are the whole public Python interface. They are imported on first use, so
that `import compgen` costs nothing and torch loads only when a model does.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "make_data": "compgen.study.data",
    "ProblemDataset": "compgen.data.datasets",
    "build_model": "compgen.library",
    "fit": "compgen.library",
    "evaluate": "compgen.library",
    "accuracy": "compgen.metrics.slices",
    "run_study": "compgen.study.run_study",
    "plan_study": "compgen.study.dry_run",
    "study_status": "compgen.study.status",
    "list_studies": "compgen.config.load",
    "init_study": "compgen.study.data",
    "generate": "compgen.study.data",
    "export": "compgen.study.export",
    "score": "compgen.study.score",
    "build_report": "compgen.study.run_study",
    "compare_studies": "compgen.report.build",
    "analyze": "compgen.analysis.analyze",
    "load_figure": "compgen.report.build",
    "load_results": "compgen.report.results_file",
    "load_predictions": "compgen.report.results_file",
    "load_run": "compgen.study.trained_run",
    "evaluate_study": "compgen.study.evaluate",
    "import_checkpoint": "compgen.papers.partial_competence.checkpoint",
    "check": "compgen.study.check",
    "bundle": "compgen.study.bundle",
    "verify": "compgen.study.verify",
    "audit": "generator.audit",
    "solve": "generator.solve",
    "InputError": "generator.common.errors",
    "Problem": "generator.problem",
    "Split": "generator.problem",
    "Task": "generator.tasks",
    "TASKS": "generator.tasks",
    "Format": "generator.formats",
    "FORMATS": "generator.formats",
    "Architecture": "compgen.models.architecture",
    "MODELS": "compgen.models.architecture",
    "SequenceModel": "compgen.models.base",
    "Vocabulary": "compgen.data.vocabulary",
    "Decoder": "compgen.decoding.decoders",
    "DECODERS": "compgen.decoding.decoders",
    "Output": "compgen.decoding",
    "Scorer": "compgen.metrics.scorers",
    "SCORERS": "compgen.metrics.scorers",
    "PositionScheme": "compgen.models.position_config",
    "POSITIONS": "compgen.models.position_config",
    "PositionEncoding": "compgen.models.positions",
    "Diagnostic": "compgen.metrics.diagnostic",
    "DIAGNOSTICS": "compgen.metrics.diagnostic",
    "Section": "compgen.report.writer",
    "Table": "compgen.report.tables",
    "Chart": "compgen.report.plots.style",
    "Mixer": "compgen.models.causal_config",
    "MIXERS": "compgen.models.causal_config",
    "CausalModel": "compgen.models.causal",
    "OPERATORS": "generator.operators",
    "FilePath": "generator.common.paths",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'compgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
