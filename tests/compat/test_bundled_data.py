"""A bundled study keeps its name, its data and its settings, whatever has become of the defaults."""

import json
from pathlib import Path

import pytest

from compgen.config.load import load_study
from compgen.migrate import stored_defaults
from compgen.train_config import TrainConfig
from generator.splits import SplitSet

FIRST_RELEASE = json.loads((Path(__file__).parent / "v1/studies.json").read_text())
FOLLOW_THE_DEFAULTS = ("smoke", "starter")
# The changelog names these.
DELETED = ("calculon-small", "study1-fast")
GPT2 = ("baseline", "spaced", "decomposition")
CHANGED_MODELS = {
    "battery": ("transformer", "lstm"),
    "overgeneralisation": ("lstm",),
    "joint-small": ("plain", "detailed", "plain-after-a-sum", "plain-after-a-sine"),
    "sine-small": ("reverse", "plain", "detailed", "plain-exact", "plain-loose", "detailed-loose"),
    "stream-small": ("stream", "stream-1-shot", "stream-wrapped", "separate", "separate-answer"),
    "calculon-subtraction-small": GPT2,
    "calculon-multiplication-small": GPT2,
}
# One for each task and sampler.
HASHED = [
    "battery",
    "overgeneralisation",
    "modular",
    "grid",
    "rewriting-fresh",
    "study1",
    "study2",
    "lee-small",
    "long-addition-small",
    "excluded-digits-small",
    "excluded-operands-small",
    "sine-small",
    "calculon-subtraction-small",
    "sampling-small",
    "subtasks-small",
    "ladder",
]


@pytest.fixture(scope="module")
def released(stored):
    studies = json.loads((stored / "studies.json").read_text())
    return {name: study for name, study in studies.items() if name not in (*FOLLOW_THE_DEFAULTS, *DELETED)}


def in_version_1(task):
    """A task's released settings, with those that it then lacked."""
    return stored_defaults(1)["task"].get(task["task"], {}) | task


def without_later_splits(data):
    """The battery has gained a control, after its other splits."""
    if "splits" not in data:
        return data
    return data | {"splits": {name: split for name, split in data["splits"].items() if name != "operands_trained"}}


def test_every_study_keeps_its_settings(released):
    for name, earlier in released.items():
        study = load_study(name)
        for task, settings in zip(study.tasks, earlier["tasks"], strict=True):
            expected = type(task).from_values({k: v for k, v in in_version_1(settings).items() if k != "task"})
            assert without_later_splits(task.resolved()) == expected.resolved(), name
        changed = CHANGED_MODELS.get(name, ())
        arms = [arm for arm in study.arms if arm.model not in changed]
        earlier_arms = [arm for arm in earlier["arms"] if arm[0] not in changed]
        for arm, (model, swept, seeds, recipe) in zip(arms, earlier_arms, strict=True):
            assert (arm.model, arm.swept, arm.seeds) == (model, swept, seeds), name
            train = TrainConfig.from_values(stored_defaults(1)["train"] | recipe.pop("train"))
            assert arm.recipe.train.identity() == train.identity(), (name, model)
            for role, part in arm.recipe.parts.items():
                assert {key: part.resolved()[key] for key in recipe[role]} == recipe[role], (name, model)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "lee-small" else pytest.mark.slow) for name in HASHED]
)
def test_a_study_gives_the_same_bytes(name, released, tmp_path):
    study = load_study(name)
    datasets = [SplitSet.write(task, tmp_path, study.extra_splits_of(task)) for task in study.tasks]
    hashes = [without_later_splits({"splits": splits.hashes})["splits"] for splits in datasets]
    assert hashes == (released[name].get("data") or FIRST_RELEASE[name]["data"])
