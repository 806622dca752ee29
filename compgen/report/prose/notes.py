"""The notes under the tables of accuracy."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from compgen.report.names import Names, listed
from compgen.report.results import StudyResults
from generator.common.errors import excerpt


def legend(results: StudyResults, summary: pd.DataFrame, names: Names | None = None) -> list[str]:
    """Return what the columns of an accuracy table mean. Without `names`, models go by the study's own names."""
    if not results.finished:
        return []

    def shown(arm: str) -> str:
        return names.model(arm) if names else arm

    lines = _seeds({shown(arm): list(runs) for arm, runs in results.arms.items()})
    constants = [run.record.constant_answer for run in results.finished]
    if answers := ", ".join(dict.fromkeys(excerpt(answer, 40) for answer in constants if answer is not None)):
        lines.append(f"Constant: always giving the commonest training answer ({answers}).")
    aids = {shown(run.entry.arm): ", ".join(run.extra_supervision) for run in results.finished}
    lines += [f"Help that {models} had: {given}." for given, models in grouped(aids).items() if given]
    if hidden := dict.fromkeys(run.entry.model for run in results.hidden):
        lines.append(f"Not shown: {', '.join(hidden)}, whose scores are in results.csv.")
    if summary["published"].notna().any():
        published = (dataset["published"] for dataset in results.index.datasets.values())
        sources = "; ".join(dict.fromkeys(figures["source"] for figures in published if figures))
        lines.append(
            f"Published: the full-size model of that architecture in {sources}. Only their settings replicate it."
        )
    return lines


def grouped(told: Mapping[str, str]) -> dict[str, str]:
    """Turn a text for each model into a phrase that lists, for each text, the models of which it is true."""
    groups = defaultdict(list)
    for model, text in told.items():
        groups[text].append(model)
    return {text: listed(models) for text, models in groups.items()}


def _seeds(finished: Mapping[str, list[int]]) -> list[str]:
    """`finished` has the seeds that are really in each model's mean."""
    told = {model: f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}" for model, seeds in finished.items()}
    groups = grouped(told)
    first = next(iter(finished.values()))
    if len(groups) == 1 and len(first) == 1:
        return [f"One seed ({first[0]}): the interval covers the choice of rows, not the spread between seeds."]
    if len(groups) == 1:
        return [f"Accuracy is the mean of {next(iter(groups))}; the interval covers seeds and rows."]
    named = "; ".join(f"{seeds} for {models}" for seeds, models in groups.items())
    lines = [f"Accuracy is the mean of each model's finished runs: {named}. The interval covers seeds and rows."]
    if any(len(seeds) == 1 for seeds in finished.values()):
        lines.append("Where only one seed finished, the interval covers rows alone.")
    return lines
