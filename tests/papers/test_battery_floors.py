"""The battery's trivial baselines and slices, against ones that are written with Python's own parser."""

import ast
import shutil
from collections import Counter, defaultdict
from contextlib import suppress
from fractions import Fraction

import pandas as pd
import pytest
from helpers import run_without_figures

import compgen
from compgen.battery.floors import up_to_regrouping
from generator.arithmetic import parse

DATA = {
    "task": "expressions",
    "operands": [1, 6],
    "splits": {
        "train": [{"ops": 1, "count": 60}, {"ops": 2, "count": 500}],
        "test": [{"ops": 2, "count": 120}],
        "known": [{"ops": 3, "count": 40, "trained_steps": True}],
        "new": [{"ops": 3, "count": 40, "with_untrained": "*"}],
    },
}


def root(text):
    node = ast.parse(text, mode="eval").body
    sides = [type(side.op) if isinstance(side, ast.BinOp) else ast.unparse(side) for side in (node.left, node.right)]
    return type(node.op), *sides


def steps(text):
    nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.BinOp)]
    return {(eval(ast.unparse(node.left)), type(node.op), eval(ast.unparse(node.right))) for node in nodes}


def look_up(train):
    answers = defaultdict(Counter)
    for row in train:
        for size in (3, 1):
            answers[root(row.input)[:size]][row.answer] += 1

    def answer(text):
        counts = answers[root(text)]
        return (counts if counts.total() >= 5 else answers[root(text)[:1]]).most_common(1)[0][0]

    return answer


def without_brackets(text):
    with suppress(ZeroDivisionError):
        return str(Fraction(eval(text.replace("(", "").replace(")", ""))).limit_denominator(10_000))


@pytest.fixture(scope="module")
def data():
    return compgen.make_data(DATA)


@pytest.fixture(scope="module")
def report(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("floors")
    inputs = [row.input for split in ("test", "known", "new") for row in data[split]]
    answers = {"look-up": look_up(data["train"]), "flat": without_brackets, "oracle": lambda text: round(eval(text))}
    for name, answer in answers.items():
        pd.DataFrame({"input": inputs, "prediction": list(map(answer, inputs))}).to_csv(folder / name, index=False)
    models = {name: {"arch": "predictions", "files": str(folder / name)} for name in answers}
    return run_without_figures({"data": DATA, "models": models, "diagnostics": ["profile"]}, folder / "out")


def test_a_trivial_baseline_passes_no_test_and_an_oracle_every_one(report):
    passed = report.tables["profile"].groupby("model")["above_floor"].sum()
    assert passed.to_dict() == {"look-up": 0, "flat": 0, "oracle": 3}


def test_the_floor_is_the_best_of_them(report):
    for _, line in report.tables["profile"].groupby("test"):
        trivial = line[line["model"] != "oracle"]
        assert set(line["floor"]) == {max(*trivial["mean"], *line["constant"])}


def test_the_slices_have_the_rows_that_they_name(report, data):
    slices = report.tables["profile_slices"].query("model == 'flat'").set_index(["split", "value"])
    trained = set().union(*(steps(row.input) for row in data["train"]))
    assert slices.loc[("test", "brackets matter"), "accuracy"] == 0
    assert slices.loc[("test", "brackets do not matter"), "accuracy"] == 1
    assert slices.loc[("test", "every step trained"), "n"] == sum(steps(row.input) <= trained for row in data["test"])


def test_a_bucket_can_ask_for_trained_steps_or_for_new_ones(data):
    trained = set().union(*(steps(row.input) for row in data["train"]))
    assert all(steps(row.input) <= trained for row in data["known"])
    assert all(ast.Mult in {step[1] for step in steps(row.input) - trained} for row in data["new"])


@pytest.mark.parametrize("split", ["train", "test"])
def test_such_a_bucket_needs_training_rows_to_look_at(split):
    with pytest.raises(compgen.InputError, match="for a held-out split"):
        compgen.make_data({"task": "expressions", "splits": {split: {"ops": 2, "count": 5, "trained_steps": True}}})


@pytest.mark.parametrize(
    ("first", "second", "is_copy"),
    [
        ("((1 + 2) + 3)", "(2 + (3 + 1))", True),
        ("((2 * (3 + 4)) * 5)", "((4 + 3) * (5 * 2))", True),
        ("((1 + 2) * 3)", "(1 + (2 * 3))", False),
        ("((5 - 2) - 1)", "(5 - (2 - 1))", False),
        ("((5 - 2) + 1)", "(5 - (2 - 1))", True),
        ("((8 / 4) * 2)", "(8 / (4 / 2))", True),
        ("(8 / 2)", "(2 / 8)", False),
    ],
)
def test_regrouping(first, second, is_copy):
    assert (up_to_regrouping(parse(first)) == up_to_regrouping(parse(second))) == is_copy


def test_without_the_training_rows_nothing_is_said_to_pass(report, tmp_path, no_figures):
    out = shutil.copytree(report.folder, tmp_path / "out")
    (out / "data/train.jsonl").unlink()
    again = compgen.build_report(out)
    assert again.tables["profile"]["above_floor"].isna().all()
    assert "no cell is tested" in again.html.read_text()
