"""The report's sentences: the legend, what was found, and the methods paragraph."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from compgen.config.yaml_reader import as_text
from compgen.metrics.slices import ALL
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.sections.comparisons import ALPHA
from compgen.report.tables import held_out, percent, percent_range
from generator.common.errors import excerpt

_MOST_FINDINGS = 10
_OPTIMIZERS = {"adamw": "AdamW", "muon": "Muon"}
_TOLD = {
    *("epochs", "epoch_steps", "batch_size", "optimizer", "lr", "warmup_steps", "schedule", "select"),
    *("scored_rows", "watched_rows"),  # these shape no model
}


def legend(results: StudyResults, summary: pd.DataFrame) -> list[str]:
    seeds, *others = {tuple(seeds) for seeds in results.seeds.values()}
    if len(seeds) == 1 and not others:
        lines = [f"One seed ({seeds[0]}): the interval covers the choice of rows, not the spread between seeds."]
    else:
        named = "each model's seeds" if others else f"seeds {', '.join(map(str, seeds))}"
        lines = [f"Accuracy is the mean of {named}; the interval covers seeds and rows."]
        if (summary["seeds"] == 1).any():
            lines.append("Where only one seed finished, the interval covers rows alone.")
    answers = ", ".join(dict.fromkeys(excerpt(run.record["constant_answer"], 40) for run in results.finished))
    lines.append(f"Constant: always giving the commonest training answer{f' ({answers})' if answers else ''}.")
    aids = {run.entry.arm: ", ".join(run.record["aids"]) for run in results.finished if run.record.get("aids")}
    lines += [f"Help that {models} had: {given}." for given, models in _grouped(aids).items()]
    if hidden := dict.fromkeys(run.entry.model for run in results.hidden):
        lines.append(f"Not shown: {', '.join(hidden)}, whose scores are in results.csv.")
    if summary["published"].notna().any():
        published = (dataset["published"] for dataset in results.index.datasets.values())
        sources = "; ".join(dict.fromkeys(figures["source"] for figures in published if figures))
        lines.append(
            f"Published: the full-size model of that architecture in {sources}. Only their settings replicate it."
        )
    return lines


def findings(results: StudyResults, summary: pd.DataFrame, compared: pd.DataFrame) -> list[str]:
    """A line per held-out split: the highest mean, and whether its lead can be told from noise."""
    firsts = {arm: next(iter(runs.values())) for arm, runs in results.arms.items()}
    lines = []
    splits = list(held_out(summary[summary["slice"] == ALL]).groupby("split", sort=False))
    for split, rows in splits[:_MOST_FINDINGS]:
        if len({firsts[arm].summary.fingerprints.get(split) for arm in rows["model"]}) > 1:
            lines.append(f"On {split}, the models were scored on different rows, and so are not ranked.")
            continue
        best, *rest = rows.sort_values("accuracy", ascending=False, kind="stable").itertuples()
        line = (
            f"On {split}, {best.model} {'is highest, at' if rest else 'scores'} {percent(best.accuracy)}% "
            f"({percent_range(best.low, best.high)}); the constant answer scores {percent(best.constant)}%."
        )
        if len(compared) and rest:
            for pair in compared[compared["split"] == split].itertuples():
                if {pair.model, pair.against} == {best.model, rest[0].model}:
                    line += _lead(best, rest[0], pair, len(compared))
        aids = firsts[best.model].record.get("aids")
        lines.append(f"{line} It had help: {', '.join(aids)}." if aids else line)
    if len(splits) > len(lines):
        lines.append(f"The table has {len(splits) - len(lines)} more splits.")
    return lines


def _lead(best: Any, second: Any, pair: Any, comparisons: int) -> str:
    """The first two are rows of the summary, and `pair` is their comparison."""
    if percent(best.accuracy) == percent(second.accuracy) and pair.p_corrected >= ALPHA:
        return f" It is level with {second.model}."
    verdict = "cannot be told from noise" if pair.p_corrected >= ALPHA else "holds"
    corrected = f", after correcting for {comparisons} comparisons" if comparisons > 1 else ""
    alone = " That leaves out the spread of any model with one seed." if pair.seeds == 1 else ""
    return f" Its lead over {second.model} ({percent(second.accuracy)}%) {verdict}{corrected}.{alone}"


def methods(results: StudyResults) -> str:
    sentences = []
    for study in results.studies.values():
        data = {key: value for key, value in study["data"].items() if key not in ("task", "splits", "extra_splits")}
        settings = f" ({_settings(data, keep_zeros=True)})" if _settings(data, keep_zeros=True) else ""
        sweep = f" The sweep covered {_settings(study['sweep'])}." if study["sweep"] else ""
        sentences.append(
            f"The data of {study['name']} came from the task {study['data'].get('task')}{settings}.{sweep}"
        )
    for home, dataset in results.index.datasets.items():
        sizes = _listed(
            _size(file, dataset.get("draws", {}).get(file["path"], 1)) for file in dataset["audit"]["files"]
        )
        where = f" in {home}" if len(results.index.datasets) > 1 else ""
        sentences.append(f"The splits{where}, with their rows, were {sizes}.")
    firsts = {arm: next(iter(runs.values())) for arm, runs in results.arms.items()}
    seeds = {arm: ", ".join(map(str, runs)) for arm, runs in results.arms.items()}
    for template, told in (
        ("For {}, the architecture was {}.", {arm: _model(run) for arm, run in firsts.items()}),
        ("For {}, training {}.", {arm: _training(run.record["config"]["train"]) for arm, run in firsts.items()}),
        ("For {}, {}.", {arm: _parts(run.record["config"]) for arm, run in firsts.items()}),
        ("For {}, the seeds were {}.", seeds),
    ):
        groups = _grouped(told)
        sentences += [
            template.format("every model" if len(groups) == 1 < len(told) else models, text)
            for text, models in groups.items()
        ]
    sentences.append(
        "Accuracy is from each model's own decoding. Its 95% intervals are Wilson's over rows, added in quadrature "
        "to Student's over seeds where there are several."
    )
    if len(firsts) > 1:
        sentences.append(
            "Models were compared on the same rows, by a test that counts both rows and seeds as noise (with one seed, "
            "McNemar's exact test), and with Holm's correction."
        )
    versions = _listed(run.record["versions"]["compgen"] for run in results.finished)
    return " ".join(dict.fromkeys([*sentences, f"The runs were made with compgen {versions}."]))


def _size(file: Mapping[str, Any], draws: int) -> str:
    each = f" in each of {draws} draws" if draws > 1 else ""
    return f"{file['path']} ({file['rows'] // draws:,}{each})"


def _model(run: FinishedRun) -> str:
    model = dict(run.record["config"]["model"])
    return f"{model.pop('arch')}, with {run.record['parameters']:,} parameters ({_settings(model, keep_zeros=True)})"


def _training(train: Mapping[str, Any]) -> str:
    rest = _settings({key: value for key, value in train.items() if key not in _TOLD})
    if not train["epochs"]:
        return "took no steps"
    steps = f" of {train['epoch_steps']:,} steps" if train.get("epoch_steps") else ""
    scored = "the weights that were best on val" if train["select"] == "best" else "the last weights"
    return (
        f"used {_OPTIMIZERS[train.get('optimizer', 'adamw')]} for {'up to ' if train.get('patience') else ''}"
        f"{train['epochs']} epochs{steps} in batches of {train['batch_size']}, at a peak rate of {train['lr']:g} with "
        f"{train['warmup_steps']} warm-up steps and a {train.get('schedule', 'cosine')} fall ({rest}), "
        f"and {scored} were scored"
    )


def _parts(config: Mapping[str, Any]) -> str:
    def part(role: str) -> str:
        settings = _settings({key: value for key, value in config[role].items() if key != "name"})
        return f"the {role} was {config[role]['name']}" + (f" ({settings})" if settings else "")

    return _listed(map(part, ("format", "decoder", "scorer")))


def _settings(values: Mapping[str, Any], keep_zeros: bool = False) -> str:
    """List the settings that are not switched off. In data and models a zero is a choice, so those keep theirs."""
    stated = []
    for key, value in values.items():
        is_zero = value == 0 and not isinstance(value, bool)
        if value or (is_zero and (keep_zeros or key in ("seed", "weight_decay", "min_lr"))):
            stated.append(f"{key} {as_text(value)}")
    return ", ".join(stated)


def _grouped(told: Mapping[str, str]) -> dict[str, str]:
    """By text, the models of which it is true."""
    groups = defaultdict(list)
    for model, text in told.items():
        groups[text].append(model)
    return {text: _listed(models) for text, models in groups.items()}


def _listed(items: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(items)) or [""]
    return f"{', '.join(first)} and {last}" if first else last
