"""Write settings.md from the settings' own descriptions. Run this after you add or change a setting."""

from collections import defaultdict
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

Each key has its default in brackets, and is described once. [Study files](studies.md) explains how they work together.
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

# The parts under which shared settings are described.
FIRST = ("expressions", "gpt", "lstm", "plain", "greedy")

# These fields have no default of their own, but a study may leave them out.
FILLED_IN = {
    (StudyConfig, "name"): "the file's name",
    (ListOps, "splits"): "90,000, 1,000 and 10,000 rows",
    (MaximumCompoundDivergence, "pool"): "20,000 rows of 4 operators",
}


def chapters() -> dict[str, dict[str, type[Settings]]]:
    """Return each class of settings by its heading, under the title of its chapter."""
    found = {"The study": STUDY_SECTIONS}
    for title, (key, registry) in REGISTRIES.items():
        parts = sorted(registry.parts.items(), key=lambda item: (item[0] not in FIRST, item[0]))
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


def section(heading: str, settings: type[Settings], described: dict[tuple[str, str], tuple[str, str]]) -> list[str]:
    """Return the lines on a class of settings.

    `described` has the heading and the default of each key and meaning so far, and gains this class's.
    """
    lines = []
    shared: dict[str, list[str]] = defaultdict(list)  # by the heading that describes them
    changed = []
    for key, field in settings.model_fields.items():
        meaning = " ".join((settings.description_of(key) or "").split()).replace("<", "&lt;").replace("*", r"\*")
        default = FILLED_IN.get((settings, key)) or default_of(field)
        if (key, meaning) not in described:
            described[key, meaning] = heading, default
            lines.append(f"- `{key}` ({default}): {meaning}")
            continue
        first, usual = described[key, meaning]
        shared[first].append(f"`{key}`")
        if default != usual:
            changed.append(f"`{key}` ({default})")
    sentences = []
    for first, keys in shared.items():
        others = [f"`{key}`" for (key, _), (place, _) in described.items() if place == first and f"`{key}`" not in keys]
        if len(keys) <= len(others):
            sentences.append(f"Takes {', '.join(keys)} as {first} does.")
        else:
            sentences.append(f"Takes the settings of {first}{', except ' if others else ''}{', '.join(others)}.")
    if changed:
        sentences.append(f"Its own defaults are {', '.join(changed)}.")
    paragraphs = [f"### {heading}", " ".join(sentences), "\n".join(lines)]
    return [f"{paragraph}\n" for paragraph in paragraphs if paragraph]


def page() -> str:
    """Return the text of settings.md."""
    lines = [INTRODUCTION]
    described: dict[tuple[str, str], tuple[str, str]] = {}
    for title, sections in chapters().items():
        lines.append(f"## {title}\n")
        bare = [heading for heading, settings in sections.items() if not settings.model_fields]
        if bare:
            lines.append(f"These have no settings: {', '.join(bare)}.\n")
        for heading, settings in sections.items():
            if settings.model_fields:
                lines += section(heading, settings, described)
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
