"""Asking finished runs about other data, with other decoders."""

import json
import shutil

import pandas as pd
import pytest
from helpers import assert_refused, cli_here, read_jsonl, without_figures, write
from small_models import SMALL_GPT, SMALL_LSTM

import compgen
from compgen.decoding.generation import TextGenerator
from generator.common.errors import DataWarning

SPLITS = {name: {"ops": 1, "count": count} for name, count in (("train", 24), ("val", 4), ("test", 12))}
STUDY = {
    "data": {"task": "expressions", "operands": [1, 4], "operators": "+-*", "splits": SPLITS},
    "models": {"lstm": SMALL_LSTM, "gpt": {**SMALL_GPT, "layers": 1, "seeds": [0], "decoder": {"shots": 1}}},
    "train": {"epochs": 6, "batch_size": 4, "lr": 0.03, "select": "last", "warmup_steps": 0, "watched_rows": 0},
    "seeds": [0, 1],
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, without_figures():
        patch.setenv("COMPGEN_EXECUTOR", "inline")
        return compgen.run_study(STUDY, tmp_path_factory.mktemp("finished") / "out", device="cpu", quiet=True)


@pytest.fixture(scope="module")
def lstm(report):
    return compgen.load_run(report.folder, model="lstm", seed=1, device="cpu")


def test_a_splits_name_gives_the_stored_predictions(lstm):
    stored = [row for row in read_jsonl(lstm.path / "predictions.jsonl") if row["split"] == "test"]
    found = lstm.evaluate("test").to_dict("records")
    assert (lstm.record["model"], lstm.record["seed"]) == ("lstm", 1)
    assert found == [{key: row[key] for key in found[0]} for row in stored]


def test_a_file_comes_before_a_split_of_its_name(lstm):
    write("test", "(1 + 1) = 2\n")
    assert list(lstm.evaluate("test")["input"]) == ["(1 + 1)"]


def test_a_dataframe_scores_as_its_csv_does(lstm):
    frame = pd.DataFrame({"Question": ["(1 + 2)", "(2 - 4)"], "gold": [3, -2], "kind": ["a", "b"]}, index=[7, 3])
    frame.to_csv("rows.csv", index=False)
    found, expected = (lstm.evaluate(each, columns={"output": "gold"}) for each in (frame, "rows.csv"))
    pd.testing.assert_frame_equal(found.drop(columns="split"), expected.drop(columns="split"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"input": ["(1 + 2)", "(2 + 2)"], "output": [3, None]}), "DataFrame, row 2"),
        (pd.DataFrame({"input": [], "output": []}), "holds no rows"),
        (pd.DataFrame([["1", "2"]], columns=["input", "input"]), "same name"),
        (pd.DataFrame({"a": ["(1 + 2)"], "b": [3]}), "DataFrame"),
        ("tset", "neither a file nor a split.*test"),
        ([1], "not a list"),
    ],
)
def test_bad_data_is_explained(data, message, lstm):
    with pytest.raises(compgen.InputError, match=message):
        lstm.evaluate(data)


def test_a_whole_study_scores_on_its_own_split_as_its_report_says(report):
    found = compgen.evaluate_study(report.folder, ["train", "test"], device="cpu").summary
    expected = report.summary.query("split != 'val' and slice in @found.slice").reset_index(drop=True)
    columns = ["model", "slice", "value", "n", "seeds", "accuracy", "low", "high", "by_seed", "constant"]
    assert {"all", "ops", "operator"} <= set(found["slice"])
    assert found["accuracy"].max() > 0
    pd.testing.assert_frame_equal(found[columns], expected[columns], check_dtype=False)


def test_eval_takes_a_study_and_keeps_each_prediction(report):
    write("rows.csv", "input,output\n(1 + 22),23\n(1 + x),3\n")
    result = cli_here("eval", report.folder, "rows.csv", "--json", "--out", "rows.jsonl", "--device", "cpu")
    totals = [cell for cell in map(json.loads, result.stdout.splitlines()) if cell["slice"] == "all"]
    assert [(cell["model"], cell["seeds"], cell["n"]) for cell in totals] == [("lstm", 2, 2), ("gpt", 1, 2)]
    assert [(row["model"], row["seed"]) for row in read_jsonl("rows.jsonl")[::2]] == [
        ("lstm", 0),
        ("lstm", 1),
        ("gpt", 0),
    ]


def test_eval_of_one_chosen_run_is_eval_of_its_folder(report, lstm):
    chosen = cli_here("eval", report.folder, "test", "--model", "lstm", "--seed", 1, "--device", "cpu")
    assert chosen.returncode == 0
    assert chosen.stdout == cli_here("eval", lstm.path, "test", "--device", "cpu").stdout


def test_a_run_that_is_not_trained_is_left_out_with_a_warning(report, lstm, tmp_path):
    copy = shutil.copytree(report.folder, tmp_path / "copy")
    shutil.rmtree(copy / "runs" / lstm.path.name)
    with pytest.warns(DataWarning, match="lstm, seed 1, is left out"):
        summary = compgen.evaluate_study(copy, "val", models="lstm", device="cpu").summary
    assert set(summary["seeds"]) == {1}


def test_another_decoder_is_used_and_keeps_the_runs_shots(report):
    run = compgen.load_run(report.folder, model="gpt", decoder={"name": "sample", "temperature": 5}, device="cpu")
    inputs = list(run.evaluate("test")["input"])
    writer = TextGenerator(run.model, run.vocabulary, 2 * run.record["longest_target"] + 8, 1)
    prompts = [run.record["preamble"] + text for text in inputs]
    expected = compgen.DECODERS.parse({"name": "sample", "temperature": 5}).decode(writer, prompts)
    assert [row["output"] for row in run.explain(inputs)] == [output.text for output in expected]


def test_other_shots_are_those_that_a_study_would_draw(report):
    run = compgen.load_run(report.folder, model="gpt", decoder={"shots": 2}, device="cpu")
    assert run._run.preamble.startswith(run.record["preamble"])
    assert run._run.preamble.count("\x03") == 2


@pytest.mark.parametrize(
    ("arguments", "fragment"),
    [
        ((), "--model 'lstm' --seed 0"),
        (("--model", "lstn"), "Did you mean"),
        (("--model", "gpt", "--seed", 1), "Choose from: 0."),
        (("--model", "gpt", "--decoder", "{name: beam, width: 0}"), "decoder.width"),
        (("--model", "gpt", "--decoder", "rewriting"), "works only with"),
        (("--model", "gpt", "--decoder", "5"), "the decoder's name"),
    ],
)
def test_a_bad_choice_is_explained(arguments, fragment, report):
    assert_refused(cli_here("predict", report.folder, "(1 + 2)", *arguments), fragment)
