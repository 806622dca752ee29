"""Register compgen's own models, position schemes and diagnostics. A registry imports this on first use."""

import pkgutil
from importlib import import_module
from pathlib import Path

import compgen.external.api.config
import compgen.external.predictions.config
import compgen.models.gpt.config
import compgen.models.lstm.config
import compgen.models.ndr.config
import compgen.models.pretrained.config
import compgen.models.stack_rnn.config
import compgen.models.transformer.config
import compgen.report.sections.diagnostics  # noqa: F401

# A paper registers its parts as a user's plugin does, so its folder can be added or removed with no other change.
for paper in pkgutil.iter_modules([str(Path(__file__).parent / "papers")]):
    import_module(f"compgen.papers.{paper.name}")
