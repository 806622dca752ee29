"""Training and scoring on users' files: tokens for each side, unknown words, final answers and derived facts."""

import json
from pathlib import Path

import pytest
from helpers import read_jsonl, run_folder, write

import compgen
from compgen.metrics.scorers import SCORERS
from generator.common.errors import DataWarning, InputError
from generator.problem import Problem
from generator.readers import read_problems

pytestmark = pytest.mark.usefixtures("no_figures")


def trained(train, **more):
    study = {
        "data": {"task": "files", "splits": {"train": train, "val": train, **more}, "count_trained_rows": True},
        "models": {"m": {"arch": "lstm", "embedding": 8, "hidden": 8, "source_width": None}},
        "seeds": [0],
        "train": {"epochs": 1},
    }
    compgen.run_study(study, "out", device="cpu", quiet=True)
    return compgen.load_run(run_folder("out", "m"), device="cpu")


def test_an_unknown_word_costs_only_its_row():
    write("train.tsv", "A cat sat .\tsit ( cat )\nA dog ran .\trun ( dog )\n")
    run = trained("train.tsv")
    test = write("test.csv", "input,output\nA yak sat .,sit ( yak )\nA cat ran .,run ( cat )\n")
    with pytest.warns(DataWarning, match="1 of 2 rows have an unknown token.*row 1: unknown word 'yak'"):
        rows = run.evaluate(test)
    assert list(rows["input"]) == ["A yak sat .", "A cat ran ."]
    assert list(rows.loc[0, ["prediction", "correct", "fault"]]) == [None, False, "unknown word"]
    assert rows.loc[1, "output"] == run.explain("A cat ran .")[0]["output"]
    with pytest.raises(InputError, match="unknown word 'yak'"):
        run.evaluate(write("other.csv", "input,output\nA yak sat .,sit ( yak )\n"))


def test_one_word_inputs_are_spelled_while_their_answers_stay_words():
    write("train.tsv", "cab\tK AE B\nbad\tB AE D\n")
    write("test.tsv", "dab\tD AE B\n")
    assert compgen.audit(["train.tsv", "test.tsv"])["files"][1]["unseen_tokens"] == []
    vocabulary = trained("train.tsv", test="test.tsv").record["vocabulary"]
    assert vocabulary == {"unit": "characters-to-words", "tokens": ["AE", "B", "D", "K", "a", "b", "c", "d"]}


def test_worded_rows_are_sliced_by_facts_that_are_not_stored():
    rows = [{"question": f"Calculate {text}.", "answer": "6", "metadata": {"level": 2}} for text in ("2*3", "1+2+3")]
    write("train.json", json.dumps(rows))
    run = trained("train.json")
    predictions = [row for row in read_jsonl(run.path / "predictions.jsonl") if row["split"] == "val"]
    assert [(row["facts"]["ops"], row["facts"]["level"]) for row in predictions] == [(1, "2"), (2, "2")]
    assert "ops" not in Path("out/data/train.jsonl").read_text()


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [("40*30=1200 #### 1200", True), ("####1,200", True), ("1200", True), ("1200 #### 120", False), ("so 1200", False)],
)
def test_the_final_answer_is_judged_alone(answer, is_right):
    assert SCORERS.parse("final-answer").is_correct(answer, Problem("q", "30*40=1200\n#### 1,200")) is is_right


def test_the_reader_names_that_scorer():
    (note,) = read_problems(write("a.jsonl", json.dumps({"question": "two twos", "answer": "2*2=4\n#### 4"}))).notes
    assert "scorer: final-answer" in note
