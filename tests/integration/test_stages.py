"""A study of digits in stages: runs that start from others, on other rows, with text and shots."""

import json
import shutil

import pandas as pd
import pytest
import torch
from helpers import cli, read_jsonl, run_folder, write
from safetensors.torch import load_file

import compgen
from generator.common.errors import InputError

GPT = {"arch": "gpt", "width": 32, "heads": 2, "layers": 1, "dropout": 0}
STUDY = {
    "data": {
        "task": "digits",
        "digits": 1,
        "text": "stand-in",
        "splits": {
            "train": {"count": 60},
            "train_2": {"digits": 2, "min_digits": 2, "count": 40},
            "test": {"digits": 2, "count": 40, "sampling": "grid"},
        },
    },
    "format": "reverse",
    "models": {
        "third": {**GPT, "train": {"start_from": "second", "epochs": 0}, "decoder": {"shots": 2, "wrong_shots": True}},
        "first": {**GPT, "train": {"epochs": 120, "rows": 10, "lr": 1e-2}},
        "second": {**GPT, "format": "simplified", "train": {"start_from": "first", "split": "train_2", "rows": 30}},
        "stream": {**GPT, "train": {"windows": 200, "epoch_steps": 1, "text": True, "also": {"detailed": 5}}},
    },
    "train": {"epochs": 1, "lr": 1e-9, "batch_size": 20, "warmup_steps": 0, "select": "last", "subset": "first"},
    "seeds": [0],
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return compgen.run_study(STUDY, tmp_path_factory.mktemp("stages") / "out", device="cpu", quiet=True)


def record(report, model):
    return json.loads((run_folder(report.folder, model) / "run.json").read_text())


@pytest.mark.slow
def test_each_stage_begins_with_the_weights_of_the_last(report):
    first, second, third = (
        load_file(run_folder(report.folder, name) / "last.safetensors") for name in ("first", "second", "third")
    )
    assert not report.unfinished
    assert report.summary.query("model == 'first'")["accuracy"].iloc[0] > 0.9
    torch.testing.assert_close(second, first, atol=1e-6, rtol=0)
    torch.testing.assert_close(third, second, atol=0, rtol=0)
    assert "second had extra supervision: step labels, the weights of first." in report.text


@pytest.mark.slow
def test_a_run_is_scored_on_its_own_training_rows(report):
    rows = read_jsonl(run_folder(report.folder, "second") / "predictions.jsonl")
    stored = read_jsonl(report.folder / "data/train_2.jsonl")[:30]
    assert [row["input"] for row in rows if row["split"] != "test"] == [row["input"] for row in stored]
    assert {row["split"] for row in rows} == {"train", "test"}


@pytest.mark.slow
def test_wrong_shots_are_training_prompts_with_other_answers(report):
    trained = {row["input"]: row["output"] for row in read_jsonl(report.folder / "data/train.jsonl")}
    shots = [shot.split("\x02") for shot in record(report, "third")["preamble"].split("\x03")[:-1]]
    assert len(shots) == 2
    assert all(trained[prompt[1:-1]] != target[-2::-1] for prompt, target in shots)


@pytest.mark.slow
def test_the_stream_holds_rows_scratchpads_and_nine_tenths_of_the_text(report):
    problems = [compgen.solve(row["input"]) for row in read_jsonl(report.folder / "data/train.jsonl")]
    texts = [
        *map(compgen.FORMATS.parse("reverse").text, problems),
        *map(compgen.FORMATS.parse("detailed").text, problems[:5]),
    ]
    expected = sum(len(text) + 2 for text in texts) + 0.9 * len((report.folder / "data/text.txt").read_text())
    assert record(report, "stream")["training_tokens"] == pytest.approx(expected, abs=3)


@pytest.mark.slow
def test_a_change_to_a_stage_renews_those_after_it(report):
    folder = shutil.copytree(report.folder, "copy")
    plan = compgen.plan_study(STUDY, folder, overrides={"models.second.train.rows": 20, "models.stream": None})
    assert {run.model: run.state for run in plan.runs} == {"first": "finished", "second": "pending", "third": "pending"}


@pytest.mark.slow
def test_the_heat_map_is_by_both_lengths(report):
    cells = pd.read_csv(report.folder / "figures/accuracy_by_digits_a_and_digits_b.csv").query("model == 'first'")
    assert sorted(zip(cells["digits_a"], cells["digits_b"], cells["n"], strict=True)) == [
        (a, b, 10) for a in (1, 2) for b in (1, 2)
    ]


@pytest.mark.slow
def test_eval_and_predict_spell_a_problem_as_the_task_does(report):
    first = read_jsonl(report.folder / "data/train.jsonl")[0]
    folder = run_folder(report.folder, "first")
    spaced = first["input"].replace("+", " + ")
    (row,) = compgen.load_run(folder).evaluate(write("a.txt", f"{spaced}={first['output']}")).to_dict("records")
    assert (row["input"], row["correct"]) == (first["input"], True)
    assert row["facts"].items() >= first["facts"].items()
    assert cli("predict", folder, spaced).stdout == first["output"] + "\n"


def test_a_swept_number_is_drawn_beside_the_published_curve():
    study = {
        "data": {
            "task": "digits",
            "digits": 1,
            "either_order": False,
            "splits": {"train": {"count": 70}, "test": {"count": 30}},
        },
        "models": {"table": {"arch": "matrix-completion", "size": 10}},
        "train": {"epochs": 0},
        "seeds": [0],
        "sweep": {"train.rows": [2, 70]},
        "published_curves": {"source": "them", "accuracy": {"table": {50: 0.5}}},
    }
    report = compgen.run_study(study, "out", device="cpu", quiet=True)
    numbers = pd.read_csv("out/figures/accuracy_by_sweep.csv").set_index("swept")
    assert (numbers.at[2, "accuracy"], numbers.at[70, "accuracy"], numbers.at[50, "published"]) == (0, 1, 0.5)
    assert "Dashed lines are from them" in report.html.read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models.second.train.start_from": "frist"}, "Did you mean 'first'"),
        ({"models.first.train.start_from": "third"}, "circle"),
        ({"models.second.width": 16}, "same `arch` and settings"),
        ({"sweep": {"models.first.train.lr": [0.1, 0.2]}}, "several models 'first'"),
        ({"models.second.train.split": "test"}, "not a split for training"),
        ({"models.second.train.rows": 41}, "has only 40"),
        ({"models.second.format": {"name": "reverse", "extra_characters": "é"}}, "lacks some of its tokens"),
        ({"data.text": None}, "no text"),
        ({"models.stream.train.windows": 20}, "train.windows is 20"),
        ({"models.stream": {"arch": "lstm", "train": {"loss": "all"}}}, "causal models"),
        ({"models.stream": {"arch": "lstm", "decoder": {"shots": 1}}}, "causal models"),
        ({"models.stream": {**GPT, "positions": "learned", "max_positions": 20, "decoder": {"shots": 3}}}, "preamble"),
        (
            {"models.stream": {**GPT, "positions": "abacus", "max_positions": 3, "format": "abacus"}},
            "3 tokens of one number",
        ),
        ({"models.stream": {**GPT, "decoder": {"shots": 1, "shots_of": "sin"}}}, "too few training rows"),
        ({"models.stream": {"arch": "transformer", "positions": "coupled"}}, "for gpt, nanogpt and microgpt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_work_is_refused_before_training(changes, message):
    with pytest.raises(InputError, match=message):
        compgen.run_study(STUDY, "out", overrides=changes, device="cpu", quiet=True)
