"""From `check`, through `tune`, `parameters` and `until_fit`, to a bundle that `verify` accepts."""

import hashlib
import html
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from guides import follow
from helpers import assert_refused, cli_here, read_jsonl, run_folder, without_figures, write
from outside import table

import compgen
from compgen.config.load import load_study
from compgen.models.sizing import count_parameters, fitted

pytestmark = pytest.mark.usefixtures("no_figures")
PLUGIN = """
import torch
from torch import nn

import compgen


class Bag(compgen.SequenceModel):
    def __init__(self, size, width, fault):
        super().__init__()
        self.fault = fault
        self.source = nn.Embedding(size, width)
        self.prefix = nn.Embedding(size, width)
        self.output = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, size))

    def forward(self, source, prefix):
        is_token = (source != 0) | (self.fault == "padding")
        places = torch.arange(1, source.shape[1] + 1)[:, None]
        read = (torch.sin(self.source(source) * places) * is_token[..., None]).sum(1, keepdim=True)
        written = self.prefix(prefix).cumsum(1)
        if self.fault == "future":
            written = written + self.prefix(prefix).mean(1, keepdim=True)
        if self.fault == "shape":
            written = written @ torch.ones(3, 3)
        if self.fault == "debug":
            breakpoint()
        return self.output(written + (0 if self.fault == "deaf" else read))


@compgen.MODELS.register("bag")
class BagConfig(compgen.Architecture):
    width: int = 16
    fault: str = ""

    def build(self, vocabulary_size):
        return Bag(vocabulary_size, self.width, self.fault)
"""
SUMS = [(f"{a}+{b}", a + b) for a in range(1, 13) for b in range(a, 13)]
SPLITS = {"train": SUMS[::2], "val": SUMS[1::4], "test": SUMS[3::4]}
LSTM = {"arch": "lstm", "embedding": 8, "hidden": 8}
GRID = {"train.lr": [1e-4, 3e-2, 1e-2]}


def project(folder=".", splits=SPLITS, **keys):
    write(f"{folder}/bag.py", PLUGIN)
    for name, rows in splits.items():
        write(f"{folder}/{name}.csv", table([("input", "output"), *rows]))
    study = {
        "plugins": ["bag.py"],
        "data": {"task": "files", "splits": {name: f"{name}.csv" for name in splits}},
        "models": {"bag": {"arch": "bag"}, "lstm": LSTM},
        "train": {"epochs": 3},
        "seeds": [0, 1],
    }
    return write(f"{folder}/study.yaml", json.dumps(study | keys))


def run(study, out="out", **overrides):
    return compgen.run_study(study, out, overrides=overrides, device="cpu", executor="inline", quiet=True)


def record_of(out, name):
    return json.loads(Path(out, "runs", name, "run.json").read_text())


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A finished study with a plugin. Tests only read it."""
    folder = tmp_path_factory.mktemp("alice")
    with without_figures():
        return run(project(folder, tune=GRID, parameters=3000, slurm={"partition": "alices-lab"}), folder / "out")


def test_each_model_is_trained_with_its_best_trial_on_val(tuned):
    trials = pd.read_csv(tuned.folder / "tables/tuning.csv")
    assert list(trials["train.lr"]) == 2 * GRID["train.lr"]
    for model, own in trials.groupby("model"):
        for trial in own.itertuples():
            rows = read_jsonl(tuned.folder / "runs" / trial.run / "predictions.jsonl")
            assert {row["split"] for row in rows} == {"val"}
            assert trial.val_accuracy == pytest.approx(sum(row["correct"] for row in rows) / len(rows))
            assert record_of(tuned.folder, trial.run)["seed"] not in (0, 1)
        best = own.sort_values(["val_accuracy", "val_loss"], ascending=[False, True]).iloc[0]
        assert list(own["chosen"]) == [run == best["run"] for run in own["run"]]
        finals = tuned.results.query("model == @model")["run"].unique()
        assert [record_of(tuned.folder, name)["config"]["train"]["lr"] for name in finals] == [best["train.lr"]] * 2
        assert model in set(tuned.tables["main_results"]["model"])
    assert "tuning chose train.lr among [0.0001, 0.03, 0.01] in 3 trials" in tuned.html.read_text()


def test_the_main_table_gives_equal_sizes_and_the_steps(tuned):
    main = pd.read_csv(tuned.folder / "tables/main_results.csv")
    assert list(main["model"]) == ["bag", "lstm"]
    assert list(main["parameters"]) == pytest.approx([3000, 3000], rel=0.05)
    assert list(main["steps"]) == [3, 3]
    assert "not treated alike" not in (tuned.folder / "tables/main_results.tex").read_text()


def test_other_answers_in_test_change_no_choice(tuned):
    wrong = [(text, answer + 1) for text, answer in SPLITS["test"]]
    again = run(project(splits=SPLITS | {"test": wrong}, tune=GRID, parameters=3000))
    pd.testing.assert_frame_equal(again.tables["tuning"], tuned.tables["tuning"])
    for name in set(tuned.results["run"]):
        weights = [(report.folder / "runs" / name / "best.safetensors").read_bytes() for report in (tuned, again)]
        assert weights[0] == weights[1]


def test_auto_extends_its_grid_for_every_model_and_a_users_grid_is_only_flagged():
    report = run(project(tune="auto", seeds=[0]))
    rates = report.tables["tuning"].groupby("model")["train.lr"].apply(list)
    assert rates["bag"] == rates["lstm"]
    assert len(rates["bag"]) > 5
    chosen = report.tables["tuning"].query("chosen")["train.lr"]
    assert all(min(rates["bag"]) < rate < max(rates["bag"]) or rate == 0.3 for rate in chosen)
    report = run(project(tune={"train.lr": [3e-4, 1e-3]}, seeds=[0]))
    assert "for bag and lstm, the best train.lr (0.001) is the highest that was tried" in report.text


def test_a_trial_that_diverges_only_loses_and_nothing_is_done_twice(capsys):
    study = project(tune={"train.lr": [1e-2, 1e6]}, models={"bag": {"arch": "bag"}}, seeds=[0])
    planned = compgen.plan_study(study, "out", device="cpu").runs
    assert [each.state for each in planned] == ["pending", "pending", "waits for tuning"]
    assert all(each.seconds > 0 for each in planned)
    report = run(study)
    assert report.unfinished == {}
    assert list(report.tables["tuning"]["state"]) == ["finished", "diverged"]
    assert cli_here("status", "out").returncode == 0
    assert "3 already finished, 0 to do" in cli_here("run", "out/study.yaml", "--out", "out").stderr


def test_a_model_that_crashes_holds_up_no_other():
    report = run(project(tune=GRID, models={"bag": {"arch": "bag", "fault": "shape"}, "lstm": LSTM}, seeds=[0]))
    assert set(report.results["model"]) == {"lstm"}
    assert len(report.unfinished) == 3
    assert all("at bag.py, line" in state for state in report.unfinished.values())


def test_each_point_of_a_sweep_is_tuned_apart_and_so_is_a_later_stage():
    models = {"lstm": LSTM | {"tune": False}, "later": LSTM | {"train": {"start_from": "lstm"}}}
    report = run(project(tune=GRID, models=models, sweep={"train.batch_size": [16, 64]}, seeds=[0]))
    assert report.unfinished == {}
    assert report.tables["tuning"].groupby(["model", "train.batch_size"])["chosen"].agg(["size", "sum"]).to_dict(
        "index"
    ) == {("later", size): {"size": 3, "sum": 1} for size in ("16", "64")}
    assert "they differ in the steps allowed and tuning" in report.text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tune": {"train.lr": 0.1}}, "lists of values"),
        ({"tune": {"train.lrr": [0.1]}}, "Did you mean 'lr'"),
        ({"tune": {"data.seed": [1, 2]}}, "cannot be tuned"),
        ({"tune": GRID, "sweep": GRID}, "keep one of them"),
        ({"tune": "yes"}, "give `auto`"),
        ({"parameters": "lsmt"}, "Did you mean 'lstm'"),
        ({"parameters": 3000, "sweep": {"models.bag.width": [8, 16]}}, "do not sweep or tune that"),
        ({"parameters": 10}, "no width gives it about 10 parameters"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(keys, message):
    with pytest.raises(compgen.InputError, match=message):
        run(project(**keys))
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "arch", ["lstm", "transformer", "gpt", {"arch": "gpt", "positions": "rope"}, "ndr", "stack-rnn"]
)
@pytest.mark.parametrize("budget", [20_000, 150_000])
def test_a_width_is_fitted_closely(arch, budget):
    vocabulary = compgen.ProblemDataset([compgen.solve("1+2")]).vocabulary
    settings = fitted(compgen.MODELS.parse(arch), vocabulary, budget)
    model = compgen.build_model(settings.resolved(), vocabulary)
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(budget, rel=0.03)


def test_a_model_can_set_the_size_and_unequal_treatment_is_typeset():
    models = {"bag": {"arch": "bag", "width": 40}, "lstm": LSTM | {"train": {"epochs": 2}}}
    report = run(project(parameters="bag", models=models, seeds=[0]))
    own, other = report.tables["main_results"]["parameters"]
    loaded = compgen.load_run(run_folder("out", "bag"), plugins=["bag.py"])
    assert own == count_parameters(compgen.MODELS.parse(models["bag"]), loaded.vocabulary)
    assert other == pytest.approx(own, rel=0.03)
    assert (
        "they differ in the steps allowed."
        in Path("out/tables/main_results.tex").read_text().partition("\\begingroup")[2]
    )


def test_training_ends_soon_after_it_fits_or_says_that_it_did_not():
    train = {"epochs": 400, "until_fit": True, "lr": 0.03, "select": "last"}
    splits = {"train": SUMS[:8], "test": SUMS[20:24]}
    models = {"fits": {"arch": "bag"}, "capped": {"arch": "bag", "train": {"epochs": 2}}}
    study = project(splits=splits, models=models, train=train, seeds=[0])
    report = run(study, **{"data.validation": 0})
    history = pd.read_csv(run_folder("out", "fits") / "history.csv")
    fit_at = history.query("train_accuracy >= 0.99")["epoch"].iloc[0]
    assert len(history) == fit_at + -(-fit_at // 4) < 400
    assert history["lr"].iloc[-1] < history["lr"].max() / 2
    assert "for capped (seed 0), training reached its cap" in report.text


def test_a_sweeps_headline_and_bold_type_follow_val():
    """The first file is better on val, and the second on test."""
    for name, right in (("first", "val"), ("second", "test")):
        rows = [(text, answer + (split != right)) for split in ("val", "test") for text, answer in SPLITS[split][1:]]
        write(f"{name}.csv", table([("input", "prediction"), *rows, SPLITS["val"][0], SPLITS["test"][0]]))
    models = {"m": {"arch": "predictions", "files": ["first.csv"]}}
    report = run(project(models=models, sweep={"models.m.files": ["first.csv", "second.csv"]}))
    lines = Path("out/tables/main_results.md").read_text().splitlines()
    assert ["first" in line for line in lines if line.startswith("|") and "**" in line] == [True]
    headline = re.search(r'id="headline".*?</p>', report.html.read_text(), re.DOTALL)[0]
    assert "100.0" not in headline
    assert "second" not in headline


def test_init_writes_a_fair_study():
    study = load_study(compgen.init_study("mine"))
    assert len({arm.parameters for arm in study.arms}) == 1 < len(study.arms)
    for arm in study.arms:
        assert arm.search.is_auto
        assert arm.recipe.train.until_fit
        assert len(arm.seeds) == 3


@pytest.mark.parametrize(
    ("fault", "found"), [("", []), ("padding", ["padding"]), ("future", ["causality"]), ("deaf", ["overfitting"])]
)
def test_check_finds_each_fault(fault, found):
    result = compgen.check(project(), "bag", overrides={"models.bag.fault": fault})
    faults = [each.name for each in result.findings if each.state == "fault"]
    assert faults == found or (fault == "future" and faults == ["padding", "causality"])
    assert fault or all(row["correct"] for row in result.samples)


def test_a_crash_names_the_users_line_and_check_gives_the_whole_traceback():
    study = project(models={"bag": {"arch": "bag", "fault": "shape"}})
    done = cli_here("check", study, "--model", "bag")
    assert done.returncode == 1
    assert "written = written @ torch.ones(3, 3)" in done.stdout
    assert_refused(cli_here("run", study, "--dry-run"), "at bag.py, line 24, in forward")
    assert_refused(cli_here("check", study, "--model", "bga"), "Did you mean 'bag'")


@pytest.mark.parametrize("fault", ["padding", "future"])
def test_run_trains_no_model_that_breaks_the_rules(fault):
    report = run(project(models={"bag": {"arch": "bag", "fault": fault}}, seeds=[0]))
    (state,) = report.unfinished.values()
    assert "it is not trained, as its logits depend on" in state
    assert not list(Path("out").glob("runs/*/history.csv"))


@pytest.mark.slow
@pytest.mark.parametrize("command", [["check"], ["run", "--jobs", "1"]])
def test_a_breakpoint_can_be_used(command):
    study = project(models={"bag": {"arch": "bag", "fault": "debug"}}, seeds=[0])
    typed = "p 'width', written.shape[-1]\nself.fault = ''\nq\n"
    done = subprocess.run(
        [sys.executable, "-m", "compgen", *command, study], input=typed, capture_output=True, text=True
    )
    assert "('width', 16)" in done.stdout


def unpacked(tuned, **options):
    compgen.bundle(tuned.folder, "supplement.zip", **options)
    zipfile.ZipFile("supplement.zip").extractall("reviewer")
    return Path("reviewer")


def faults(folder):
    return {check.name: check.fault for check in compgen.verify(folder) if check.fault}


def test_a_bundle_is_anonymous_and_repeats_its_study(tuned):
    folder = unpacked(tuned)
    assert faults(tuned.folder) == faults(folder) == {}
    for path in filter(Path.is_file, folder.rglob("*")):
        assert b"alice" not in path.read_bytes(), path
        assert b"../" not in path.read_bytes(), path
    assert not list(folder.rglob("*.safetensors"))
    assert re.search(r"^torch==[\d.]+$", (folder / "requirements.txt").read_text(), re.MULTILINE)
    assert "run study.yaml --out again" in html.unescape((folder / "report.html").read_text())
    again = run(folder / "study.yaml", "again")
    pd.testing.assert_frame_equal(again.results, tuned.results)


def test_a_bundle_with_weights_trains_nothing(tuned):
    folder = unpacked(tuned, weights=True)
    (plugin,) = folder.glob("inputs/*/bag.py")
    assert compgen.load_run(folder, model="bag", seed=0, plugins=[plugin]).predict(["1+1"])


def test_verify_runs_no_code_and_names_an_edited_digit_even_behind_a_new_hash(tuned):
    folder = unpacked(tuned)
    names = ["results.csv", "tables/main_results.tex", "tables/tuning.csv", "tables/summary.csv", "data/test.jsonl"]
    names += [
        next(folder.glob(pattern)).relative_to(folder).as_posix() for pattern in ("runs/*0-*/pred*", "runs/*/hist*")
    ]
    sums = (folder / "CHECKSUMS.txt").read_text()
    for name in names:
        original = (folder / name).read_bytes()
        place = list(re.finditer(rb'(?<=\d\.)\d|(?<=")\d', original))[-1].start()
        digit = b"7" if original[place : place + 1] != b"7" else b"8"
        edited = original[:place] + digit + original[place + 1 :]
        (folder / name).write_bytes(edited)
        assert "CHANGED" in faults(folder)[name]
        write(
            folder / "CHECKSUMS.txt", sums.replace(*(hashlib.sha256(each).hexdigest() for each in (original, edited)))
        )
        assert re.search("where the predictions give|CHANGED", faults(folder)[name])
        (folder / name).write_bytes(original)
        write(folder / "CHECKSUMS.txt", sums)
    write(next(folder.glob("inputs/*/bag.py")), "open('ran', 'w')")
    assert cli_here("verify", folder).returncode == 1
    assert not Path("ran").exists()


def test_a_plugin_that_names_its_authors_folder_is_not_bundled():
    study = project("alice", seeds=[0], models={"bag": {"arch": "bag"}})
    write("alice/bag.py", f"{PLUGIN}\n# from {Path('alice').resolve()}/notes.txt\n")
    run(study, "alice/out")
    with pytest.raises(compgen.InputError, match=r"bag\.py holds your path"):
        compgen.bundle("alice/out", "supplement.zip")


def test_a_moved_folder_runs_as_it_is():
    before = run(project("author", seeds=[0]), "author/out")
    shutil.copytree("author/out", "elsewhere/moved")
    shutil.rmtree("author")
    for out in ("elsewhere/moved", "elsewhere/moved/again"):
        pd.testing.assert_frame_equal(run("elsewhere/moved/study.yaml", out).results, before.results)


@pytest.mark.slow
def test_the_manuals_page_leads_from_check_to_a_verified_bundle():
    *_, verified = follow("docs/fair-comparison.md", {"epochs: 100": "epochs: 2"})
    assert re.search(r"(\d+) of \1 files match", verified.stdout)
    assert len(Path("compare.yaml").read_text().splitlines()) < 20


def test_an_edited_plugin_or_record_is_neither_verified_nor_bundled(tuned):
    copy = Path(shutil.copytree(tuned.folder, "copy"))
    (plugin,) = copy.glob("inputs/*/bag.py")
    record = next(copy.glob("runs/bag-seed0-*/run.json"))
    stated = json.loads(record.read_text())
    stated["config"]["train"]["lr"] = 0.77
    for path, text in ((plugin, f"{plugin.read_text()}\nEDITED = 1\n"), (record, json.dumps(stated))):
        original = path.read_text()
        path.write_text(text)
        assert path.relative_to(copy).as_posix() in faults(copy)
        with pytest.raises(compgen.InputError, match="Restore that file"):
            compgen.bundle(copy, "supplement.zip")
        path.write_text(original)


def test_check_tries_every_tuned_setting_of_the_model():
    result = compgen.check(project(tune={"models.bag.fault": ["", "padding"]}), "bag")
    (fault,) = [finding for finding in result.findings if finding.state == "fault"]
    assert "padding" in fault.name


def test_a_size_that_tuning_would_change_cannot_be_matched():
    with pytest.raises(compgen.InputError, match="several sizes"):
        run(project(tune={"models.lstm.layers": [1, 2]}, parameters="lstm"))
