"""compgen: do small sequence models learn arithmetic, or only memorise it?

The names in `__all__` are the whole public Python interface. They are imported on first use, so
that `import compgen` costs nothing and torch loads only when a model does.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "run_study": "compgen.study.runner",
    "plan_study": "compgen.study.estimate",
    "study_status": "compgen.study.status",
    "list_studies": "compgen.study.bundled",
    "init_study": "compgen.study.bundled",
    "generate": "compgen.study.data",
    "export": "compgen.study.data",
    "build_report": "compgen.report.build",
    "compare_studies": "compgen.report.merging",
    "analyze": "compgen.analysis.analyze",
    "load_results": "compgen.report.results",
    "load_run": "compgen.evaluation.trained",
    "import_checkpoint": "compgen.models.importing",
    "verify": "generator.checksums",
    "audit": "generator.audit",
    "solve": "generator.typed",
    "InputError": "generator.errors",
    "Problem": "generator.problem",
    "Split": "generator.problem",
    "Task": "generator.tasks",
    "TASKS": "generator.tasks",
    "Format": "generator.formats",
    "FORMATS": "generator.formats",
    "Architecture": "compgen.models",
    "MODELS": "compgen.models",
    "SequenceModel": "compgen.models.base",
    "Decoder": "compgen.evaluation.decoders",
    "DECODERS": "compgen.evaluation.decoders",
    "Output": "compgen.evaluation.decoders",
    "Scorer": "compgen.evaluation.scorers",
    "SCORERS": "compgen.evaluation.scorers",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'compgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
