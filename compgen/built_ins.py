"""Register compgen's own models, position schemes and diagnostics. A registry imports this on first use."""

import pkgutil
from importlib import import_module
from pathlib import Path

import compgen.battery
import compgen.models.causal_config
import compgen.models.pretrained_config
import compgen.models.recurrent_config
import compgen.models.transformer_config
import compgen.report.sections
import compgen.sources.files
import compgen.sources.server  # noqa: F401

# A paper or a method registers its parts as a user's plugin does, so it can be added or removed with no other change.
for package in ("methods", "papers"):
    for module in pkgutil.iter_modules([str(Path(__file__).parent / package)]):
        import_module(f"compgen.{package}.{module.name}")
