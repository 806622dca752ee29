import sys

import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st

import compgen
from compgen.config.load import load_study
from compgen.config.study import annotated
from compgen.config.yaml_reader import flow_yaml, parse_yaml
from compgen.train_config import TrainConfig
from generator.common.errors import InputError

STUDY = """\
name: mine
data:
  task: expressions
  splits:
    train: [{ops: 2, count: 100}]
    val:
      - ops: 2
        count: 10
models:
  a: {arch: lstm, train: {lr: 0.01}}
  b.1: transformer
train:
  lr: 0.0001
seeds: [0, 10]
"""


def arms_of(study):
    return [(arm.model, arm.swept, arm.seeds, arm.task.identity(), arm.recipe.identity()) for arm in study.arms]


def load(text, *overrides):
    return load_study(write("study.yaml", text), overrides)


@pytest.mark.parametrize(
    "text",
    [
        STUDY.replace("0.0001", "1e-4").replace("count: 100", "count: 1e2").replace("[0, 10]", "[0, 010]"),
        STUDY.replace("0.0001", '"1.0E-4"'),
        STUDY.replace("\n", "\r\n").encode("utf-8-sig"),
        STUDY.encode("utf-16"),
        STUDY.replace("  ", "\t"),
        STUDY.replace(": ", ":\t"),
        STUDY.replace("  ", "\u00a0\u00a0"),
        "---\n" + STUDY + "sweep:\nplugins:\n",
        STUDY.replace("[{ops: 2, count: 100}]", "[&one {ops: 2, count: 100}]").replace("- ops: 2", "- <<: *one"),
    ],
)
def test_study_files_as_people_type_them(text):
    assert load(text).resolved == load(STUDY).resolved


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  lr: 0.0001", "  epoch: 3", "line 13: train.epoch: unknown key. Did you mean 'epochs'"),
        ("models:", "modles:", "line 9: modles: unknown key. Did you mean 'models'"),
        ("count: 10\n", "cuont: 10\n", "line 8: data.splits.val.0.cuont: unknown key. Did you mean 'count'"),
        ("{lr: 0.01}", "{rate: 1}", "line 10: models.a.train.rate: unknown key"),
        ("arch: lstm", "arch: lstm, width: 3", "line 10: models.a.width: unknown key"),
        ("arch: lstm", "arch: lsmt", "line 10.*Did you mean 'lstm'"),
        ("b.1: transformer", "b: {arch: transformer, heads: 7}", "line 11.*multiple of heads"),
        ("count: 100", "count: 8,000", "line 5.*without a comma"),
        ("count: 100", "count: 2.5", "line 5.*integer"),
        ("count: 100", "count: true", "line 5.*true and false"),
        ("0.0001", "-1", "line 13.*greater than 0"),
        ("0.0001", "nan", "line 13.*finite"),
        ("[0, 10]", "[1, 1]", "line 14.*repeated"),
        ("seeds:", "train: {}\nseeds:", "line 14: the key 'train' is repeated \\(first on line 12"),
        ("  lr: 0.0001", "\tlr: 0.0001", "line 13.*mixes tabs and spaces"),
        ("  splits:", "  operators: [+, *]\n  splits:", "line 4.*quotes"),
        ("    val:", "    ../val:", "line 6.*cannot name a file"),
        ("mine", "!!python/object/apply:os.getcwd []", "line 1: tags"),
        ("name: mine", "extends: study.yaml", "line 1.*circle"),
        ("name: mine", "extends: quikc", "line 1.*Did you mean 'quick'"),
        ("name: mine", "plugins: [gone.py]", "line 1.*gone.py failed to load"),
        ("name: mine", "sweep: {train.rl: [1, 2]}", "line 1: train.rl: unknown key"),
        ("name: mine", "sweep: {train.lr: [1e-3, 0.001]}", "line 1.*repeated"),
        ("name: mine", 'slurm: {partition: "a\\nrm x"}', "line 1: slurm.partition: must be one line"),
        ("name: mine", "slurm: {options: {array: 1-3}}", "line 1.*sets --array itself"),
        ("name: mine", "sweep: {models.a.train.lr: [0.3], train.lr: [0.1]}", "line 1.*sets the same thing"),
        ("name: mine", "extends: ~nobody/a.yaml", "line 1.*neither a file"),
        ("mine", '"\\U99999999"', "names no character"),
        ("name: mine", LAUGHS, "limit of 100,000 values"),
        ("mine", "&x [*x]", "alias holds itself"),
        ("mine", "[" * 5000 + "]" * 5000, "limit of 32 levels"),
        ("mine", "x" * (1 << 20), "limit of 1 MiB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=f"study.yaml.*{message}"):
        load(STUDY.replace(old, new))


def test_set_reaches_every_model_lists_and_dotted_names():
    study = load(
        STUDY, "train.lr=3e-3", "data.splits.train.0.count=7", "models.b.1.width=32", "models.a.source_width=null"
    )
    a, b = (arm.recipe for arm in study.arms)
    assert (a.train.lr, b.train.lr, b.model.width, a.model.source_width) == (0.003, 0.003, 32, None)
    assert study.tasks[0].splits["train"][0].count == 7
    assert [arm.recipe.train.lr for arm in load(STUDY).arms] == [0.01, 0.0001]
    assert [arm.model for arm in load(STUDY, "models.a=null").arms] == ["b.1"]


@pytest.mark.parametrize(
    "override",
    ["train.epoch=1", "trian.epochs=1", "models.c=null", "models.c.hidden=1", "seeds.5=1", "train.lr.x=1", "epochs"],
)
def test_a_mistaken_set_is_blamed_on_itself(override):
    with pytest.raises(InputError, match=f"^--set {override.partition('=')[0]}"):
        load(STUDY, override)


def test_no_change_is_overruled_in_silence():
    assert [arm.recipe.train.lr for arm in load("extends: study1-small\ntrain: {lr: 0.1}").arms] == [0.1, 0.1]
    assert [arm.recipe.decoder.max_tokens for arm in load(STUDY, "decoder.max_tokens=9").arms] == [9, 9]
    assert "unused" in annotated(load_study("study1-small").resolved)
    with pytest.raises(InputError, match="the sweep would overrule it"):
        load(STUDY + "sweep: {train.lr: [0.1, 0.2]}", "train.lr=0.3")


def test_a_sweep_is_a_grid_that_repeats_no_unaffected_model():
    study = load(STUDY + "sweep: {train.lr: [1e-3, 2e-3], models.a.hidden: [4, 8]}")
    assert sorted((arm.model, arm.recipe.train.lr, getattr(arm.recipe.model, "hidden", 0)) for arm in study.arms) == [
        *(("a", rate, hidden) for rate in (0.001, 0.002) for hidden in (4, 8)),
        *(("b.1", rate, 0) for rate in (0.001, 0.002)),
    ]


def test_extends_merges_and_paths_follow_the_file_that_states_them(tmp_path):
    write(
        "base/base.yaml", "data: {task: files, splits: {train: a.txt}}\nmodels: {m: {arch: lstm, hidden: 4}, n: lstm}"
    )
    study = load("extends: base/base.yaml\ndata: {splits: {val: b.txt}}\nmodels: {m: {arch: transformer}, n: null}")
    assert study.tasks[0].splits == {"train": str(tmp_path / "base/a.txt"), "val": str(tmp_path / "b.txt")}
    assert [arm.recipe.model for arm in study.arms] == [compgen.MODELS.parse("transformer")]
    assert study.config.name == "study"


@pytest.mark.parametrize("name", [study.name for study in compgen.list_studies()])
def test_init_reproduces_each_bundled_study(name):
    expected = arms_of(load_study(name))
    assert arms_of(load_study(compgen.init_study("mine", name))) == expected
    assert arms_of(load_study(compgen.init_study("all", name, all_keys=True))) == expected
    with pytest.raises(InputError, match="exists already"):
        compgen.init_study("mine")


def test_reading_a_study_needs_no_extra(monkeypatch):
    for extra in ("transformers", "huggingface_hub", "submitit", "tensorboard", "wandb"):
        monkeypatch.setitem(sys.modules, extra, None)
    study = load_study("model-size", {"track": ["tensorboard", "wandb"]})
    assert "pretrained" in {arm.recipe.model.part_name for arm in study.arms}


def test_the_resolved_form_of_a_sweep_means_the_same():
    study = load(STUDY + "sweep: {train.lr: [1e-3, 2e-3], data.operands: [[1, 9], [1, 20]], models.b.1.width: [8, 16]}")
    assert arms_of(load(annotated(study.resolved))) == arms_of(study)


def test_study1_is_the_published_recipe():
    lstm, transformer = (arm.recipe.resolved() for arm in load_study("study1").arms)
    shared = {"epochs": 200, "horizon": 200, "patience": 50, "warmup_steps": 400, "min_lr": 1e-5}
    shared |= {"weight_decay": 0, "clip": None, "tie_break": "first"}
    assert lstm["train"] == TrainConfig(lr=1e-3, **shared).model_dump(mode="json")
    assert transformer["train"] == TrainConfig(lr=3e-4, **shared).model_dump(mode="json")


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(st.recursive(scalars | st.sampled_from(["1e-4", "010", "no", "null", "*"]), st.lists, max_leaves=4))
def test_values_survive_being_written(value):
    assert parse_yaml(f"key: {flow_yaml(value)}", "text").values == {"key": value}
