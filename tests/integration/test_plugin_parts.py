"""Position schemes, diagnostics and settings from a user's plugin, using the manual's own examples."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from helpers import COMMAND, ROOT, manual_example, read_jsonl, run_folder, write
from matplotlib.image import imread
from small_models import BATCH, EXAMPLES, SMALL_GPT, SMALL_TRANSFORMER, assert_each_row_decodes_alone_to, build

import compgen
from compgen.config.load import load_study
from compgen.config.plugins import load_plugins
from compgen.config.study import annotated
from generator.common.errors import InputError

SCHEME, SCHEME_STUDY = manual_example("log_positions")
MEASURE, MEASURE_STUDY = manual_example("last_digit")
WORDS = """
from pathlib import Path

from pydantic import Field

import compgen


@compgen.TASKS.register("words")
class Words(compgen.Task):
    lexicon: compgen.FilePath = Field(description="a file with one word on each line")
    splits: dict[str, str] = {}
    rows: int = 5

    def make_splits(self):
        words = Path(self.lexicon).read_text().split()
        yield compgen.Split("train", [compgen.Problem(word, word[::-1]) for word in words])
"""
LENGTHS = """
import compgen


@compgen.DIAGNOSTICS.register("lengths")
class Lengths(compgen.Diagnostic):
    def annotate(self, predictor, split, problems, rows):
        for row, again in zip(rows, predictor.score(problems)):
            row["length"] = len(again["output"])

    def measure(self, split, rows, measures, data):
        measures.amount((split, "length", ""), sum(row["length"] for row in rows), len(rows))
"""


def run(study, out="out", **overrides):
    return compgen.run_study(study, out, overrides=overrides, device="cpu", quiet=True)


def test_a_position_scheme_trains_and_its_code_is_in_the_runs_identity(no_figures):
    study = write("log_positions.yaml", SCHEME_STUDY)
    write("log_positions.py", SCHEME)
    report = run(study, **{"models.lstm": None, "models.transformer": None, "train.epochs": 2})
    assert not report.unfinished
    assert "the logits of" not in report.text
    slopes = compgen.load_run(run_folder("out", "log"), device="cpu").model.stack.positions.slopes
    assert not torch.equal(slopes, torch.full_like(slopes, 0.5))
    before = load_study(study).arms[-1].recipe.identity()
    write("log_positions.py", SCHEME.replace("log1p", "sqrt"))
    assert load_study(study).arms[-1].recipe.identity() != before


@pytest.mark.parametrize("model", [SMALL_GPT, SMALL_TRANSFORMER], ids=["gpt", "transformer"])
def test_a_schemes_own_position_ids_are_used(model):
    own_ids = (
        "    def position_ids(self, tokens):\n        return 3 * (tokens != 0).cumsum(1)\n\n    def attention_bias"
    )
    settings = {**model, "positions": "log-distance"}
    load_plugins(write("scheme.py", SCHEME))
    counted = build(settings)(*BATCH[:2])
    load_plugins(write("scheme.py", SCHEME.replace("    def attention_bias", own_ids)))
    spread = build(settings)
    assert not torch.allclose(spread(*BATCH[:2]), counted, atol=1e-3)
    assert_each_row_decodes_alone_to(spread(*BATCH[:2]), spread, EXAMPLES)


def test_a_measure_gets_its_table_and_figure_without_training(smoke_copy, monkeypatch):
    write("last_digit.py", MEASURE)
    monkeypatch.setattr("compgen.report.build.build_charts", lambda *_, **__: [])
    report = run(write("last_digit.yaml", MEASURE_STUDY), smoke_copy)
    rows = [row for row in read_jsonl(run_folder(smoke_copy, "lstm") / "predictions.jsonl") if row["split"] == "test"]
    expected = sum(str(row["prediction"]).endswith(row["target"][-1]) for row in rows) / len(rows)
    assert report.tables["last_digit"].query("model == 'lstm' and split == 'test'")["mean"].item() == expected
    assert f"| LSTM | Test | {100 * expected:.1f} |" in (smoke_copy / "tables/last_digit.md").read_text()
    assert imread(smoke_copy / "figures/last_digit.png").shape[:2] == (660, 990)


def test_a_diagnostic_that_needs_the_model_scores_again_and_is_never_reported_stale(smoke_copy, no_figures):
    weights = run_folder(smoke_copy, "lstm") / "best.safetensors"
    trained_at = weights.stat().st_mtime_ns
    plugin = write("lengths.py", LENGTHS)
    report = run("smoke", smoke_copy, plugins=[plugin], diagnostics=["lengths"])
    rows = [row for row in read_jsonl(weights.with_name("predictions.jsonl")) if row["split"] == "ood"]
    found = report.tables["lengths"].query("model == 'lstm' and split == 'ood'")["mean"].item()
    assert found == sum(len(row["output"]) for row in rows) / len(rows)
    assert weights.stat().st_mtime_ns == trained_at

    del compgen.DIAGNOSTICS.parts["lengths"]
    assert "'lengths' is left out, as its plugin is not loaded" in compgen.build_report(smoke_copy).text
    write("lengths.py", LENGTHS.replace('len(again["output"])', "0"))
    assert "'lengths' is left out, as it has changed" in compgen.build_report(smoke_copy, plugins=[plugin]).text


def test_a_diagnostic_cannot_change_a_verdict(smoke_copy, no_figures):
    plugin = write("lengths.py", LENGTHS.replace('row["length"] = len(again["output"])', 'row["correct"] = True'))
    report = run("smoke", smoke_copy, plugins=[plugin], diagnostics=["lengths"])
    assert ["may only add columns" in reason for reason in report.unfinished.values()] == [True, True]


def words_study(folder, more=""):
    write(f"{folder}/words.py", WORDS)
    write(f"{folder}/words.txt", "ab cd")
    data = "data: {task: words, lexicon: words.txt, splits: {train: easy}}"
    return write(f"{folder}/study.yaml", f"plugins: [words.py]\n{data}\n{more}")


def test_only_a_declared_path_is_made_absolute_and_from_the_file_that_states_it():
    words_study("project")
    (task,) = load_study(write("other/child.yaml", "extends: ../project/study.yaml\ndata: {rows: 3}")).tasks
    assert task.lexicon == str(Path("project/words.txt").resolve())
    assert task.splits == {"train": "easy"}


def test_swept_paths_are_absolute_in_the_resolved_study():
    files = [str(write(f"project/{name}.txt", name)) for name in "ab"]
    study = load_study(words_study("project", "sweep: {data.lexicon: [a.txt, b.txt]}"))
    assert [task.lexicon for task in study.tasks] == files
    assert study.resolved["sweep"] == {"data.lexicon": files}


def test_a_declared_file_counts_by_its_content_and_must_exist():
    identity = load_study(words_study("here")).tasks[0].identity()
    moved = words_study("there")
    assert load_study(moved).tasks[0].identity() == identity
    write("there/words.txt", "other words")
    assert load_study(moved).tasks[0].identity() != identity
    Path("there/words.txt").unlink()
    with pytest.raises(InputError, match=r"line 2: data\.lexicon: there is no file"):
        load_study(moved)


def test_a_setting_is_commented_by_its_own_part_alone():
    lines = annotated(load_study(words_study("project")).resolved).splitlines()
    assert next(line for line in lines if "lexicon:" in line).endswith("# a file with one word on each line")
    assert "  rows: 5" in lines


def test_a_run_of_a_users_part_never_opens_with_a_built_in_of_its_name(smoke_copy):
    path = run_folder(smoke_copy, "lstm") / "run.json"
    path.write_text(
        json.dumps(
            {
                **json.loads(path.read_text()),
                "code": {"architecture": {"lstm": [["mine.py", "0"]]}},
                "identity": {"of": "a plugin"},
            }
        )
    )
    with pytest.raises(InputError, match="--plugin"):
        compgen.load_run(path.parent, device="cpu")


@pytest.mark.slow
def test_the_core_runs_without_the_papers():
    for name in ("compgen", "generator", "studies"):
        shutil.copytree(ROOT / name, f"core/{name}", ignore=shutil.ignore_patterns("papers", "__pycache__"))
    environment = {**os.environ, "PYTHONPATH": str(Path("core").resolve())}

    def run_core(*arguments):
        return subprocess.run([*COMMAND, "run", "smoke", *arguments], capture_output=True, text=True, env=environment)

    assert "unknown architecture 'sorl'" in run_core("--set", "models.lstm=sorl").stderr
    result = run_core("--device", "cpu")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["my_lm", "gcd"])
def test_a_short_example_of_the_manual_runs(name, no_figures):
    plugin, study = manual_example(name)
    write(f"{name}.py", plugin)
    changes = {"seeds": [0], "train.epochs": 1}
    report = compgen.run_study(write("study.yaml", study), "out", overrides=changes, quiet=True)
    assert "test" in set(report.results["split"])
    assert {json.loads(path.read_text())["status"] for path in Path("out").glob("runs/*/run.json")} == {"finished"}
