"""Write settings.md from the settings' own descriptions. Run this after you add or change a setting."""

from collections.abc import Iterator
from pathlib import Path

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

import compgen
from compgen.config.schema import (
    DeclaredFigure,
    DeclaredTable,
    PlannedComparison,
    PublishedCurves,
    Slurm,
    StudyConfig,
    Style,
)
from compgen.config.yaml_reader import flow_yaml
from compgen.sources.files import PredictionColumns
from compgen.train_config import TrainConfig
from generator.common.registry import is_built_in
from generator.common.settings import Settings
from generator.digits.sampler import DigitBucket, ExcludedDigit
from generator.expressions.rules import Bucket
from generator.readers.columns import Columns
from generator.readers.source import Location
from generator.tasks.carries import CarryBucket
from generator.tasks.listops import ListBucket, ListOps
from generator.tasks.mcd import MaximumCompoundDivergence

PAGE = Path(__file__).with_name("settings.md")

INTRODUCTION = """\
# Every setting

<!-- Do not edit this page. It is written by write_settings.py from the descriptions in the source. -->

These are the keys of a study file, with their defaults. [Study files](../study-files.md) and
[models and formats](../models.md) explain how they work together. Any task also takes
[`extra_splits`](../study-files.md#extra-splits).
"""

STUDY_SECTIONS = {
    "The top level": StudyConfig,
    "`train`": TrainConfig,
    "`style`": Style,
    "An entry of `figures`": DeclaredFigure,
    "An entry of `tables`": DeclaredTable,
    "An entry of `comparisons`": PlannedComparison,
    "`published_curves`": PublishedCurves,
    "`slurm`": Slurm,
}

NESTED_SECTIONS = {
    "A bucket of `expressions`": Bucket,
    "A bucket of `digits`": DigitBucket,
    "A bucket of `carries`": CarryBucket,
    "A bucket of `listops`": ListBucket,
    "`excluded_digit`": ExcludedDigit,
    "A split that is a file": Location,
    "`columns` of a data file": Columns,
    "`columns` of a file of predictions": PredictionColumns,
}

REGISTRIES = {
    "Tasks": ("task", compgen.TASKS),
    "Models": ("arch", compgen.MODELS),
    "Position schemes": ("positions", compgen.POSITIONS),
    "Mixers": ("mixer", compgen.MIXERS),
    "Formats": ("format", compgen.FORMATS),
    "Decoders": ("decoder", compgen.DECODERS),
    "Scorers": ("scorer", compgen.SCORERS),
    "Diagnostics": ("diagnostics", compgen.DIAGNOSTICS),
}


# These fields have no default of their own, but a study may leave them out.
FILLED_IN = {
    (StudyConfig, "name"): "the file's name",
    (ListOps, "splits"): "[see ListOps](../listops.md#generating-it)",
    (MaximumCompoundDivergence, "pool"): "[see compound divergence](../divergence.md#splitting-to-a-target)",
}


def chapters() -> dict[str, dict[str, type[Settings]]]:
    """Return each class of settings by its heading, under the title of its chapter."""
    found = {"The study": STUDY_SECTIONS}
    for title, (key, registry) in REGISTRIES.items():
        parts = sorted(registry.parts.items())
        found[title] = {f"`{key}: {name}`": part for name, part in parts if is_built_in(part)}
    found["Buckets and files"] = NESTED_SECTIONS
    return found


def default_of(field: FieldInfo) -> str:
    """Return a setting's default as a study file would spell it."""
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, Settings):
        return "`{}`"
    return f"`{flow_yaml(to_jsonable_python(value))}`"


def table_of(settings: type[Settings]) -> Iterator[str]:
    """Yield the lines of a Markdown table with a row for each setting."""
    yield "| Key | Default | Meaning |"
    yield "|---|---|---|"
    for key, field in settings.model_fields.items():
        meaning = " ".join((settings.description_of(key) or "").split())
        meaning = meaning.replace("|", r"\|").replace("<", "&lt;").replace("*", r"\*")
        default = FILLED_IN.get((settings, key)) or default_of(field)
        yield f"| `{key}` | {default} | {meaning} |"


def page() -> str:
    """Return the text of settings.md."""
    lines = [INTRODUCTION]
    for title, sections in chapters().items():
        lines += [f"## {title}", ""]
        bare = [heading for heading, settings in sections.items() if not settings.model_fields]
        if bare:
            lines += [f"These have no settings: {', '.join(bare)}.", ""]
        for heading, settings in sections.items():
            if settings.model_fields:
                lines += [f"### {heading}", "", *table_of(settings), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
