"""A bundled study keeps its name, its data and its models' names, and a recipe keeps the names of its runs."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from compgen.config.load import load_study
from compgen.store.study_folder import StudyFolder
from compgen.study.plan import make_plan
from generator.splits import SplitSet

PINNED = json.loads((Path(__file__).parent / "v1/studies.json").read_text())
QUICK = ("smoke", "starter", "lee-small")


@pytest.fixture
def load_released(stored, monkeypatch):
    """Loads a study as the release wrote it, since a bundled study's recipes may improve."""

    def load(name):
        with monkeypatch.context() as patch:
            patch.setattr("compgen.config.bundled._ROOT", stored / "studies")
            return load_study(name)

    return load


@pytest.mark.parametrize("name", PINNED)
def test_a_study_keeps_its_models_and_the_settings_of_its_data(name, load_released):
    study = load_study(name)
    assert set(PINNED[name]["models"]) <= set(study.config.models)
    assert [task.identity() for task in study.tasks] == [task.identity() for task in load_released(name).tasks]


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in PINNED]
)
def test_a_released_study_gives_the_same_bytes_and_run_names(name, load_released, tmp_path):
    study = load_released(name)
    # The name of a pretrained model's run holds the Hub's commit, which is not ours to pin.
    own_arms = [arm for arm in study.arms if arm.recipe.model.part_name != "pretrained"]
    if own_arms:
        plan = make_plan(replace(study, arms=own_arms), StudyFolder("out"), tmp_path, print)
        datasets = plan.datasets.values()
        assert [entry.run for entry, _ in plan.runs] == PINNED[name]["runs"]
    else:
        datasets = [SplitSet.write(task, tmp_path) for task in study.tasks]
    assert [splits.hashes for splits in datasets] == PINNED[name]["data"]
