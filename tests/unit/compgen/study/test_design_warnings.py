"""Settings with no effect, and sizes of the training set that change its mix."""

from collections import Counter

import pytest
from helpers import cli_here, write
from plans import TINY, plan_of

import compgen
from compgen.config.load import load_study
from compgen.config.study import annotated
from compgen.store.training_rows import training_rows
from compgen.train_config import TrainConfig
from generator.splits import SplitSet

OWN_OPERANDS = {
    name: [{"ops": 1, "count": count, "operands": [1, 9]}] for name, count in (("train", 30), ("val", 5), ("test", 5))
}
TWO_BUCKETS = {"data.splits.train": [{"ops": 2, "count": 50}, {"ops": 3, "count": 150}]}


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"data.splits": OWN_OPERANDS, "sweep": {"data.operands": [[1, 20], [1, 999]]}}, "data.operands"),
        ({"data.splits": OWN_OPERANDS, "data.operands": [1, 50]}, "data.operands"),
        ({"data.min_divisor": 3}, "data.min_divisor"),
        ({"sweep": {"data.max_result": [500, 600]}}, "data.max_result"),
        ({"models.m.max_positions": 256}, "models.m.max_positions"),
        ({"models.m.positions": "rope", "sweep": {"models.m.max_positions": [32, 64]}}, "models.m.max_positions"),
        ({"models.m.positions": "learned", "models.m.position_range": 99}, "models.m.position_range"),
        ({"models.m.init_std": 0.02}, "models.m.init_std"),
        ({"train.decay_on": "matrices", "train.weight_decay": 0}, "train.decay_on"),
        ({"train.epochs": 5, "train.patience": 4}, "train.patience"),
        ({"train.epochs": 5, "sweep": {"train.patience": [1, 10, 20]}}, "train.patience"),
        ({"train.epochs": 0, "sweep": {"train.lr": [0.1, 0.2]}}, "train.lr"),
        ({"train": {"epochs": 2, "epoch_steps": 10, "warmup_steps": 20, "schedule": "linear"}}, "train.schedule"),
        ({"train.subset": "stratified"}, "train.subset"),
        ({"sweep": {"models.m.train.lr": [0.1, 0.2]}, "train.lr": 0.1}, "train.lr"),
        ({"format": "postfix", "models.m.format": "plain"}, "format"),
        ({"seeds": [4], "models.m.seeds": [5]}, "seeds"),
        ({"decoder": {"name": "sample", "top_k": 1, "temperature": 2}}, "decoder.temperature"),
        ({"slurm": {"minutes": 60, "options": {"time": "2:00:00"}}}, "slurm.minutes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_setting_with_no_effect_is_named_once(changes, key):
    (warning,) = plan_of(TINY, changes).warnings
    assert f"{key} has no effect" in warning


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"models.m.positions": "learned", "sweep": {"models.m.max_positions": [32, 64]}},
        {"models.m.max_positions": 32, "sweep": {"models.m.positions": ["rope", "learned"]}},
        {"models.m.init": "normal", "models.m.init_std": 0.1},
        {"train": {"epochs": 5, "patience": 3, "weight_decay": 0.1, "decay_on": "matrices"}},
        {"sweep": {"data.operands": [[1, 20], [1, 99]]}},
        {"sweep": {"train.rows": [10, 40]}},
        {
            "models.later": {**TINY["models"]["m"], "train": {"start_from": "m", "epochs": 0}},
            "sweep": {"train.lr": [0.1, 0.2]},
        },
    ],
)
def test_settings_that_have_an_effect_get_no_warning(changes):
    assert plan_of(TINY, changes).warnings == []


def test_a_swept_key_that_misses_one_model_names_it():
    changes = {"models.idle": {"arch": "lstm", "train": {"epochs": 0}}, "sweep": {"train.lr": [0.1, 0.2]}}
    (warning,) = plan_of(TINY, changes).warnings
    assert "train.lr has no effect on idle:" in warning


def test_a_study_with_every_default_spelled_out_gets_no_warning():
    assert load_study(write("full.yaml", annotated(load_study(TINY).resolved))).unused == {}


def test_a_plugin_can_name_its_unused_settings():
    @compgen.SCORERS.register("lenient")
    class Lenient(compgen.Scorer):
        strict: bool = True
        slack: int = 0

        def is_correct(self, answer, problem):
            return answer == problem.answer

        def unused_settings(self):
            return {"slack": "strict is true"} if self.strict else {}

    assert load_study(TINY, {"scorer": {"name": "lenient", "slack": 2}}).unused == {"scorer.slack": "strict is true"}


@pytest.mark.slow
def test_the_warning_is_in_the_dry_run_once_in_the_terminal_and_in_the_report(no_figures):
    study = write("study.yaml", annotated(load_study(TINY, {"train.epochs": 0, "models.m.init_std": 0.5}).resolved))
    warning = "models.m.init_std has no effect, since init is xavier"
    assert warning in cli_here("run", study, "--dry-run", "--device", "cpu").stderr
    result = cli_here("run", study, "--out", "out", "--device", "cpu")
    assert (result.stdout + result.stderr).count(warning) == 1
    assert warning in open("out/report.html", encoding="utf-8").read()  # noqa: SIM115


@pytest.mark.slow
@pytest.mark.parametrize("name", [study.name for study in compgen.list_studies()])
def test_a_bundled_study_uses_its_settings_and_keeps_its_mix(name):
    study = load_study(name)
    assert study.unused == {}
    for arm in study.arms:
        train = arm.recipe.train
        # These take only the short rows on purpose, and their page says so.
        is_meant = name == "modular" and arm.model in ("tree", "beam-tree")
        if (train.rows or train.also) and train.subset == "first" and not is_meant:
            assert len(arm.task.splits[train.split]) == 1


def test_a_stratified_subset_keeps_the_mix_and_holds_every_smaller_one():
    splits = SplitSet(compgen.generate(TINY, "data", overrides=TWO_BUCKETS))
    smaller = set()
    for count in (4, 20, 100, 200):
        rows = list(training_rows(splits, TrainConfig(rows=count)))
        assert Counter(row.facts["ops"] for row in rows) == {2: count // 4, 3: 3 * count // 4}
        assert smaller < {row.input for row in rows}
        smaller = {row.input for row in rows}
    assert plan_of(TINY, {**TWO_BUCKETS, "train.subset": "stratified", "train.rows": 20}).warnings == []
