"""From a study's `style:` key to its look, and figures that are drawn for a caller in Python."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from compgen.config.overrides import merge
from compgen.config.schema import Style
from compgen.report.names import Names
from compgen.report.plots.style import Chart, Look, current_look, is_installed, paper_style
from compgen.report.results import StudyResults
from generator.common.errors import InputError, suggest
from generator.common.registry import is_built_in
from generator.tasks import TASKS

_MATPLOTLIB_KEYS = {"font": "font.family", "font_size": "font.size"}


def study_look(results: StudyResults, changes: Mapping[str, Any] | None = None) -> Look:
    """Return the look that a study asks for, with `changes` to the keys of its `style:`."""
    style = Style.from_values(merge(results.index.study.get("style", {}), dict(changes or {})), ("style",))
    splits = [split for dataset in results.index.datasets.values() for split in dataset["splits"]]
    tasks = [study["data"].get("task") for study in results.studies.values()]
    knows_facts = all(task != "files" and task in TASKS.parts and is_built_in(TASKS.parts[task]) for task in tasks)
    return Look(style, Names(style, [*results.index.runs, *(run.entry for run in results.hidden)], splits, knows_facts))


def style_look(style: Mapping[str, Any]) -> Look:
    """Return the look of a `style:` key, for figures that show no model or split."""
    unnamed = {key: value for key, value in style.items() if not key.startswith(("model", "split"))}
    parsed = Style.from_values(unnamed, ("style",))
    return Look(parsed, Names(parsed))


def callers_style(look: Look, changes: Collection[str] = ()) -> AbstractContextManager[None]:
    """As `paper_style`, but keep whatever the caller has changed in matplotlib's settings.

    `changes` are the keys of `style:` that the caller gave as arguments. Those overrule matplotlib's settings.
    """
    left_out = {"backend", *(_MATPLOTLIB_KEYS[key] for key in changes if key in _MATPLOTLIB_KEYS)}
    changed: dict[str, Any] = {
        key: matplotlib.rcParams[key]
        for key in matplotlib.rcParams
        if key not in left_out and matplotlib.rcParams[key] != matplotlib.rcParamsDefault[key]
    }
    if "font.sans-serif" in changed and "font.family" not in left_out:
        # This is how seaborn's themes choose a font, as sans-serif is matplotlib's default family.
        changed["font.family"] = matplotlib.rcParams["font.family"]
    return paper_style(look, changed)


def draw_for_caller(charts: Iterable[Chart], name: str) -> Figure:
    """Return the figure of this name, and warn of any name or font that it lacks. Call it within `callers_style`."""
    passed = []
    for chart in charts:
        if chart.name == name:
            figure = chart.draw()
            figure.draw_without_rendering()  # ticks are made when first drawn, in the style of that moment
            look = current_look()
            for remark in (*look.names.unmatched(), *font_cautions(look, chart.missing)):
                warnings.warn(remark, stacklevel=2)
            return figure
        passed.append(chart.name)
    raise InputError(f"there is no figure {name!r}. {suggest(name, passed)}")


def font_cautions(look: Look, missing: Collection[str]) -> list[str]:
    """Return a sentence if the study's font is not installed, and one if characters are `missing` from every font."""
    cautions = []
    if look.style.font and not is_installed(look.style.font):
        cautions.append(
            f"The font {look.style.font!r} is not installed, so the figures use the default, which looks like Times. "
            "Install it and delete matplotlib's font cache, or set style.font to serif or sans-serif."
        )
    if missing:
        cautions.append(
            f"The figures' fonts lack the characters {' '.join(sorted(missing)[:20])}, so the figures show boxes for "
            "them. Set style.font to a font that has them, or give other display names under `style:`."
        )
    return cautions
