"""The bundled study `battery`: its pinned data, what moves in each split, and extending it."""

import hashlib

import pytest

from compgen.config.load import load_study
from compgen.study.tuning import RunMaker
from generator.audit import audit_splits
from generator.splits import SplitSet

HASHES = {
    "train": "ac983cf50b18e268b743347446c02081e67d209c249912032a142457b5197061",
    "val": "bbfa973fea1cf66123f2d196f61076df8ac2cb451a038bfde227056c60034189",
    "test": "c0b65af784fb4d6a6bdebdb6bce64111c0ba5cae1bde8515ce5b5655fb990b0f",
    "length": "af529c4ca7195466391c1189485b53bb74cf38676e44874301b628ceb1c68a8b",
    "depth": "7d64c99c50b8f22e09e80902fea8e83176b9587bc2908563437421a24f1a1ad3",
    "shape": "2f8708dbee47497976ab6d479b0062974282e6c90cbb9ac1d177c0c0e0c07fcb",
    "operands": "20629997c0401d64ad2d2882430eab641407adfd572d0d2eb59e76609769fd53",
    "sum_in_product": "0cfb966d0082529c76f4975755bec12370c56b4f1911172583b68bb4e644d9f1",
    "product_in_difference": "5e7a326945c10a20936c408220eb2be00e64020fc007e916dbf1c0d62b8f5e3a",
    "commutativity": "556aa082a0e0fbb3d5872cfea0769afb6098a5155deb85137ba3534792ec5843",
    "operands_trained": "43380dd3017d185d3f3d60b16c2090dfc1fe8cca15c7909f151263d9a72849e9",
}
HARD_HASH = "d5f94c4bfde657cf9ef27a64b21d950fe0e290327912d8379c65b5a671bbd771"  # of its splits' hashes, in order
# As the battery's results page names them.
SHIFTS = {
    "length": ["operator count"],
    "depth": ["depth", "shape"],
    "operands": ["operand size"],
    "operands_trained": ["operand size"],
    "sum_in_product": ["operator pairs"],
    "product_in_difference": ["operator pairs"],
}
FACTORS = ("operator count", "depth", "shape", "operator mix", "operator pairs", "answer size", "operand size")
MINE = {"arch": "gpt", "width": 8, "heads": 2}


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    return SplitSet.write(load_study("battery").tasks[0], tmp_path_factory.mktemp("battery"))


@pytest.fixture(scope="module")
def audit(splits):
    return audit_splits(splits)


@pytest.mark.slow
def test_the_data_is_pinned(splits):
    assert splits.hashes == HASHES
    assert splits.warnings() == []


@pytest.mark.slow
def test_the_hard_battery_is_pinned(tmp_path):
    hard = SplitSet.write(load_study("battery-hard").tasks[0], tmp_path)
    assert hashlib.sha256("".join(hard.hashes.values()).encode()).hexdigest() == HARD_HASH
    assert hard.warnings() == []


@pytest.mark.slow
def test_the_audit_finds_no_overlap_and_no_trivial_step(audit):
    assert [finding for finding in audit["findings"] if "overlap" in finding["kind"]] == []
    assert [finding for finding in audit["findings"] if finding["severity"] == "fault"] == []
    assert {file["trivial_steps"] for file in audit["files"]} == {0}


@pytest.mark.slow
def test_the_audit_finds_only_the_shifts_that_the_page_names(audit):
    found = {
        finding["file"]: [factor for factor in FACTORS if f"{factor} (" in finding["message"]]
        for finding in audit["findings"]
        if finding["kind"] in ("shifted_factor", "confounded_factors")
    }
    assert found == SHIFTS


@pytest.mark.parametrize(
    ("models", "trained"),
    [
        ({"mine": MINE}, ["mine"]),
        ({"mine": MINE, "lstm": {}}, ["lstm", "mine"]),
        ({"mine": MINE, "lstm": None, "rewriting": None}, ["mine"]),
        ({"rewriting": None}, ["transformer", "lstm"]),
        (None, ["transformer", "lstm", "rewriting"]),
    ],
)
def test_extending_it_trains_the_models_that_are_listed(models, trained):
    assert [arm.model for arm in load_study({"extends": "battery", "models": models}).arms] == trained


def test_a_listed_example_keeps_its_settings():
    (arm,) = load_study({"extends": "battery", "models": {"lstm": {"embedding": 8}}}).arms
    assert (arm.recipe.model.embedding, arm.recipe.model.hidden) == (8, 54)


def test_a_users_model_with_an_examples_name_takes_nothing_from_it():
    (arm,) = load_study({"extends": "battery", "models": {"transformer": {"arch": "transformer"}}}).arms
    assert arm.recipe.model.changed() == {}
    assert arm.recipe.train.optimizer == "adamw"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_the_short_study_trains_the_references_model(model, splits):
    recipes = []
    for study in map(load_study, ("battery", "battery-reference")):
        arm = next(arm for arm in study.arms if arm.model == model)
        recipes.append(RunMaker(study.arms, splits).runs(arm)[0].recipe.resolved())
    assert recipes[0] == recipes[1]
