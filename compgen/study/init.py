"""`init_study`: a new study file, with a comment on each setting."""

from pathlib import Path

from compgen.config.bundled import STUDY_SUFFIXES, bundled_paths
from compgen.config.load import load_study
from compgen.config.template import annotated
from generator.common.errors import InputError
from generator.common.storage import write_file

_STARTER = "starter"


def init_study(name: str | Path, source: str | Path | None = None) -> Path:
    """Write NAME.yaml: the commented starter study, or every setting of `source`."""
    path = Path(name) if Path(name).suffix in STUDY_SUFFIXES else Path(f"{name}.yaml")
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    resolved = load_study(source or bundled_paths()[_STARTER]).resolved
    settings = {**resolved, "name": path.stem, "description": ""}
    heading = "# Run with: python -m compgen run THIS_FILE    (add --dry-run to see the cost first)\n"
    write_file(path, heading + annotated(settings))
    return path
