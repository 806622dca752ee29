"""The notes under the tables of accuracy, and a methods paragraph for an author to start from."""

import re
from collections.abc import Container, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from compgen.config.yaml_reader import as_text
from compgen.decoding.decoders import DECODERS
from compgen.metrics.scorers import SCORERS
from compgen.metrics.slices import ALL
from compgen.metrics.statistics import SOLVED
from compgen.models.architecture import MODELS
from compgen.report.names import Names, describe_supervision, grouped, listed
from compgen.report.prose.data import contents, size
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.sections.fairness import describe_search
from compgen.report.tables import PUBLISHED_NOTE
from compgen.train_config import TrainConfig
from generator.common.errors import excerpt
from generator.common.settings import Settings
from generator.formats import FORMATS
from generator.tasks import TASKS


def legend(results: StudyResults, summary: pd.DataFrame, names: Names | None = None) -> list[str]:
    """Return what the columns of an accuracy table mean. Without `names`, models go by the study's own names."""
    if not results.finished:
        return []

    def shown(arm: str) -> str:
        return names.model(arm) if names else arm

    lines = _seeds_note({shown(arm): list(runs) for arm, runs in results.arms.items()})
    if "solved" in summary and summary.loc[summary["slice"] == ALL, "solved"].notna().any():
        lines.append(f"Where some seeds solve the task ({SOLVED:.0%} or more) and others fail, no interval is given.")
    constants = [run.record.constant_answer for run in results.finished]
    if answers := ", ".join(dict.fromkeys(excerpt(answer, 40) for answer in constants if answer is not None)):
        lines.append(f"Majority: always giving the commonest training answer ({answers}).")
    aids = {shown(run.entry.arm): ", ".join(run.extra_supervision) for run in results.finished}
    lines += describe_supervision(aids)
    if hidden := dict.fromkeys(run.entry.model for run in results.hidden):
        lines.append(f"Not shown: {', '.join(hidden)}, whose scores are in results.csv.")
    if summary["published"].notna().any():
        published = (dataset["published"] for dataset in results.index.datasets.values())
        sources = "; ".join(dict.fromkeys(figures["source"] for figures in published if figures))
        lines.append(
            f"{PUBLISHED_NOTE} the full-size model of that architecture in {sources}. Only their settings replicate it."
        )
    return lines


def _seeds_note(finished: Mapping[str, list[int]]) -> list[str]:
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


_PATH = re.compile(r"(\.|\.\.|~|/\w[^/]*)/.+")
_OPTIMIZERS = {"adamw": "AdamW", "muon": "Muon"}
_IN_WORDS = {
    "epochs",
    "until_fit",
    "epoch_steps",
    "batch_size",
    "optimizer",
    "lr",
    "warmup_steps",
    "schedule",
    "select",
}
_SHAPING_NO_MODEL = {"scored_rows", "watched_rows"}
_ALWAYS_STATED = ("seed", "dropout", "weight_decay", "min_lr")  # a reader wants to know even that these are 0
_REGISTRIES: dict[str, Any] = {"format": FORMATS, "decoder": DECODERS, "scorer": SCORERS}


def methods(results: StudyResults, summary: pd.DataFrame, names: Names) -> list[str]:
    """Return paragraphs on the data, the models, their training and the statistics, for a study with finished runs."""
    # A hidden stage of a curriculum is not shown, but it is part of how the later ones were trained.
    runs: dict[str, list[FinishedRun]] = {}
    for run in (*results.hidden, *results.finished):
        runs.setdefault(names.model(run.entry.arm), []).append(run)
    # A model whose answers came from elsewhere has a description in place of an architecture and training.
    trained = {model: own[0] for model, own in runs.items() if not own[0].record.external}
    seeds = {model: _seeds([run.entry.seed for run in runs[model]]) for model in trained}
    descriptions = {
        model: listed(run.record.description for run in own) for model, own in runs.items() if model not in trained
    }
    paragraphs = [list(_data(results, summary, names))]
    for told in (
        {model: f"the architecture was {_model(run)}" for model, run in trained.items()},
        {model: describe_search(results, run.entry.arm) for model, run in trained.items()},
        {model: f"training {_training(run)}" for model, run in trained.items()},
        {model: _parts(run.record.config) + _chosen_format(run, results) for model, run in trained.items()},
        seeds,
        descriptions,
    ):
        paragraphs.append([])
        for text, models in grouped(told).items():
            is_shared = len(set(told.values())) == 1 and len(told) == len(runs) > 1
            if text:
                paragraphs[-1].append(f"For {'every model' if is_shared else models}, {text}.")
    sentences = [*paragraphs.pop(-2), *paragraphs.pop()]  # the seeds and any descriptions open the last paragraph
    for study in results.studies.values():
        if budget := study.get("parameters"):
            target = f"{budget:,} parameters" if isinstance(budget, int) else f"the parameters of {names.model(budget)}"
            sentences.append(f"Each model's width was fitted to {target}.")
    has_seeds = (summary["seeds"] > 1).any()
    sentences.append(
        "Accuracy is from each model's own output. Its 95% confidence intervals are Wilson intervals over rows"
        + (", combined in quadrature with t intervals over seeds." if has_seeds else ".")
    )
    if len(results.arms) > 1:
        test = "a test that counts both rows and seeds as noise" if has_seeds else "McNemar's exact test"
        subject = "Models" if has_seeds else "With one seed, runs rather than models"
        sentences.append(f"{subject} were compared on the same rows by {test}, with Holm's correction.")
    versions = listed(run.record.versions["compgen"] for run in results.finished)
    paragraphs.append([*sentences, f"The runs were made with compgen {versions}."])
    return [" ".join(dict.fromkeys(paragraph)) for paragraph in paragraphs if paragraph]


def _data(results: StudyResults, summary: pd.DataFrame, names: Names) -> Iterator[str]:
    for study in results.studies.values():
        task = study["data"].get("task")
        settings = _settings(study["data"], TASKS.parts.get(task), {"task", "splits", "extra_splits"})
        yield f"The data of {study['name']} came from the task {task}{settings}."
        if swept := ", ".join(f"{key} {as_text(_with_file_names(values))}" for key, values in study["sweep"].items()):
            yield f"The sweep covered {swept}."
    is_one = len(results.index.datasets) == 1
    # With one dataset, the study's own description of each split is exact. A sweep changes it.
    data = next(iter(results.studies.values()))["data"] if is_one else {}
    specified = {**(data.get("splits") or {}), **(data.get("extra_splits") or {})}
    for home, dataset in results.index.datasets.items():
        for file in dataset["audit"]["files"]:
            split = file["path"]
            rows, _, draws = size(dataset, file).partition(" ")
            sentence = f"The split {names.split(split)}{'' if is_one else f' of {home}'} had {rows} problems"
            sentence += f" {draws}" if draws else ""
            sentence += f", with {listed(contents(dataset, split, summary if is_one else None))}"
            yield f"{sentence}{_origin(specified.get(split))}."


def _origin(specification: Any) -> str:
    """A split's file, or its buckets without the settings that are not set."""
    if not specification:
        return ""
    if not isinstance(specification, list) or not all(isinstance(bucket, dict) for bucket in specification):
        return f" (from {as_text(_with_file_names(specification))})"
    buckets = [
        ", ".join(f"{key} {as_text(value)}" for key, value in bucket.items() if value not in (None, [], {}))
        for bucket in specification
    ]
    return f" ({'; '.join(buckets)})"


def _with_file_names(value: Any) -> Any:
    """A stored path also says how to get there from the output folder, which is nothing for a paper."""
    if isinstance(value, dict):
        return {key: _with_file_names(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_file_names, value))
    return PurePosixPath(value).name if isinstance(value, str) and _PATH.fullmatch(value) else value


def _seeds(seeds: list[int]) -> str:
    return f"the seed was {seeds[0]}" if len(seeds) == 1 else f"the seeds were {listed(map(str, seeds))}"


def _model(run: FinishedRun) -> str:
    model = run.record.config["model"]
    parameters = f", with {run.record.parameters:,} parameters" if run.record.parameters else ""
    return model["arch"] + parameters + _settings(model, MODELS.parts.get(model["arch"]), {"arch"})


def _training(run: FinishedRun) -> str:
    train = run.record.train
    if not train.epochs:
        return "took no steps" + (f" from the weights of {train.start_from}" if train.start_from else "")
    epochs = "1 epoch" if train.epochs == 1 else f"{train.epochs} epochs"
    steps = f" of {train.epoch_steps:,} steps" if train.epoch_steps else ""
    until = ""
    if train.until_fit:
        until = f" (until {100 * train.until_fit:g}% of an epoch's rows were right, and a quarter as long again)"
    warmup = train.warmup(int(run.history["step"].iloc[0]))
    schedule = f"at a peak learning rate of {train.lr:g} with {warmup} warm-up steps and {train.schedule} decay"
    if warmup > run.history["step"].iloc[-1]:
        schedule = f"at a learning rate that rose towards {train.lr:g} but stopped short of its {warmup} warm-up steps"
    scored = "the weights that were best on the validation split" if train.select == "best" else "the last weights"
    left_out = {*_IN_WORDS, *_SHAPING_NO_MODEL, *train.unused_settings()}
    epochs = f"up to {epochs}" if train.patience or train.until_fit else epochs
    return (
        f"used {_OPTIMIZERS[train.optimizer]} for {epochs}{steps}{until} in batches of "
        f"{train.batch_size}, {schedule}{_settings(run.record.config['train'], TrainConfig, left_out)}, "
        f"and {scored} were scored"
    )


def _parts(config: Mapping[str, Any]) -> str:
    return listed(
        f"the {role} was {config[role]['name']}"
        + _settings(config[role], registry.parts.get(config[role]["name"]), {"name"})
        for role, registry in _REGISTRIES.items()
    )


def _chosen_format(run: FinishedRun, results: StudyResults) -> str:
    """An architecture may write its answers in another format than the one that the study states."""
    study = results.studies.get(run.path.parent.parent, {})
    own = study.get("models", {}).get(run.entry.model) or {}
    stated = own.get("format") or study.get("format")
    name = stated.get("name") if isinstance(stated, dict) else stated
    is_other = name and name != run.record.config["format"]["name"] and not run.entry.swept
    return f"; the architecture takes that format in place of {name}" if is_other else ""


def _settings(values: Mapping[str, Any], kind: type[Settings] | None, left_out: Container[str]) -> str:
    """The settings in brackets, but for those that are off and are off by default.

    `kind` is their class, or None if its plugin is not loaded. Then no default is known, and all are stated.
    """
    fields = kind.model_fields if kind else {}
    stated = []
    for key, value in values.items():
        is_unused = key in fields and not value and fields[key].get_default(call_default_factory=True) == value
        if key not in left_out and (key in _ALWAYS_STATED or not is_unused):
            stated.append(_in_words(key, value))
    return f" ({', '.join(stated)})" if stated else ""


def _in_words(key: str, value: Any) -> str:
    name = key.replace("_", " ")
    if value is None or isinstance(value, bool):
        return f"with {name}" if value else f"no {name}"
    return f"{name} {as_text(_with_file_names(value))}"
