"""Every bundled study, shrunk, from its data to its report."""

from functools import cache

import pytest

import compgen
from compgen.config.load import load_study

ROWS = 12
SIZES = {"width": 8, "heads": 2, "layers": 1, "feedforward": 8, "hidden": 8, "embedding": 8, "steps": 1}


def shrunk_training(train):
    limits = {"epochs": 1, "epoch_steps": 1, "batch_size": 2, "rows": ROWS, "scored_rows": 2, "watched_rows": 1}
    changes = {key: min(train[key], limit) for key, limit in limits.items() if train.get(key)}
    return {**train, **changes, **({"also": dict.fromkeys(train["also"], 2)} if train.get("also") else {})}


def shrunk(name, pretrained):
    """The first point of its sweep, with few rows, tiny models and one step each."""
    study = load_study(name)
    task = study.tasks[0].resolved()
    models = {}
    for arm in study.arms:
        if arm.model not in models:
            recipe = arm.recipe.resolved()
            model = recipe.pop("model")
            train = shrunk_training({**recipe["train"], "epoch_steps": 1})
            model |= {key: size for key, size in SIZES.items() if key in model}
            model |= {"abstractions": min(model["abstractions"], 2)} if "abstractions" in model else {}
            model |= {"model": str(pretrained())} if "model" in model else {}
            if recipe["decoder"].get("shots"):  # the tiny pretrained model reads a character a token
                recipe["decoder"]["shots"] = min(recipe["decoder"]["shots"], 2)
            models[arm.model] = {**model, **recipe, "train": train}
    for split, buckets in task.get("splits", {}).items():
        for bucket in buckets:
            # A stream must fill a window.
            bucket["count"] = min(bucket["count"], 300 if split.startswith("train") else 4)
            bucket.pop("trained_steps", None)  # so few training rows have too few steps
    for model in models.values():
        model["train"]["rows"] = None if model["train"]["windows"] else model["train"]["rows"]
    if task["task"] == "published":
        task = {
            "task": "expressions",
            "splits": {split: {"ops": 3, "count": ROWS} for split in ("train", "val", "test")},
        }
    if any(model.get("abstractions") for model in models.values()):
        task["evaluation"] = False  # trying every swap on those splits takes minutes
    task |= {"published": []} if "published" in task else {}
    task |= {"suite_rows": 3, "pack_rows": 3, "draws": 1} if task["task"] == "ladder" else {}
    return {"data": task, "models": models, "diagnostics": study.config.diagnostics, "seeds": [0]}


def distinct_studies():
    """Once shrunk, a study and its -small sibling differ only in sizes, so the sibling stands for both."""
    names = [study.name for study in compgen.list_studies()]
    return [name for name in names if f"{name}-small" not in names and name != "battery-hard"]  # which trains nothing


@pytest.fixture(scope="module")
def tiny_gpt2(request):
    """Made only for a study that needs it, so that the others run without transformers."""
    return cache(lambda: request.getfixturevalue("tiny_pretrained")("gpt2"))


@pytest.mark.slow
@pytest.mark.parametrize("name", distinct_studies())
def test_a_bundled_study_runs(name, tiny_gpt2, in_process, monkeypatch):
    # Its figures are drawn, but not laid out or saved, which is the slow part.
    monkeypatch.setattr("compgen.report.plots.style.Chart.render", lambda chart, kind: chart.draw() and b"")
    study = shrunk(name, tiny_gpt2)
    report = compgen.run_study(study, "out", device="cpu", quiet=True)
    assert not report.unfinished
    assert set(report.results["model"]) >= set(study["models"])
