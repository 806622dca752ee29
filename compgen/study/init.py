"""`init_study`: a new study file, with a comment on each setting."""

from pathlib import Path

from compgen.config.bundled import STUDY_SUFFIXES, bundled_paths
from compgen.config.load import load_study
from compgen.config.schema import StudyConfig
from compgen.config.template import annotated
from generator.common.errors import InputError
from generator.common.paths import with_absolute_paths
from generator.common.storage import write_file

_STARTER = "starter"


def init_study(name: str | Path, source: str | Path | None = None, *, all_keys: bool = False) -> Path:
    """Write a new study file to edit, with a comment on each setting.

    Args:
        name: the file is NAME.yaml, which must not exist yet.
        source: the path or bundled name of the study to start from. By default it is `starter`.
        all_keys: whether to write every setting, as `init --all` does, or only those that the study states.

    Returns:
        The new file's path.
    """
    path = Path(name) if Path(name).suffix in STUDY_SUFFIXES else Path(f"{name}.yaml")
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    study = load_study(source or bundled_paths()[_STARTER])
    heading = "# Run with: python -m compgen run THIS_FILE    (add --dry-run to see the cost first)\n"
    if all_keys:
        settings = {**study.resolved, "name": path.stem, "description": ""}
    else:
        heading += "# For every other setting and its default, use `init --all`.\n"
        stated = with_absolute_paths({**study.document.values, "name": path.stem, "description": None, "cost": None})
        stated["defaults"] = study.resolved.get("defaults")  # only those that it needs
        settings = {key: stated[key] for key in StudyConfig.model_fields if stated.get(key) is not None}
    write_file(path, heading + annotated(settings))
    return path
