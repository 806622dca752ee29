"""The rules that hold one factor still while another moves, and the studies made of them."""

import re
from collections import Counter

import pytest
from helpers import PythonTree, generate, read_jsonl, write

import compgen
from compgen.config.load import load_study
from generator.common.errors import InputError


def pairs_in(text):
    pairs = set()
    stack = []
    for token in re.findall(r"\d+|\S", text):
        if token == ")":
            *stack, _, left, operator, right = stack
            pairs |= {operator + side for side in (left, right) if not side.isdigit()}
            token = operator
        stack.append(token)
    return pairs


def test_a_modulus_reduces_every_step_and_the_audit_knows_it():
    folder = generate({"train": [{"ops": 5, "count": 200}]}, operands=[0, 9], operators="+-*", modulus=10)
    rows = read_jsonl(folder / "train.jsonl")
    assert all(row["output"] == str(PythonTree(row["input"]).value % 10) for row in rows)
    assert max(row["intermediate_max"] for row in rows) == 9
    assert not [found for found in compgen.audit([folder / "train.jsonl"])["findings"] if found["severity"] == "fault"]
    own = write("own.csv", "input,output,modulus\n(7 * 8),6,10\n(7 * 8),0,7\n(7 * 9),63,10\n(7 * 7),49,\n")
    assert compgen.audit([own])["files"][0]["wrong_answers"] == 1


def test_answer_sizes_come_in_the_shares_asked_for():
    rows = read_jsonl(generate({"train": [{"ops": 3, "count": 400}]}, answer_digits=[1, 3, 3, 2]) / "train.jsonl")
    assert Counter(len(str(abs(PythonTree(row["input"]).value))) for row in rows) == {1: 100, 2: 100, 3: 200}


def test_a_pair_can_be_held_out_or_required():
    held_out = {"ops": 3, "count": 200, "with_pairs": "* +", "without_pairs": []}
    folder = generate({"train": [{"ops": 3, "count": 400}], "ood": [held_out]}, without_pairs=["*+"])
    train, ood = ([pairs_in(row["input"]) for row in read_jsonl(folder / f"{name}.jsonl")] for name in ("train", "ood"))
    assert all("*+" in pairs for pairs in ood)
    assert "*+" not in set().union(*train) >= {"+*", "*-"}


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"modulus": 10}, "rules out division"),
        ({"answer_digits": 6}, "no answer is above 10,000"),
        ({"answer_digits": 2, "modulus": 10, "operators": "+"}, "no answer is above 9"),
        ({"with_pairs": "+*-"}, "a pair is two operators"),
        ({"with_pairs": "+*", "without_pairs": "+*"}, "without_pairs"),
        ({"with_pairs": "+*", "operators": "+"}, "impossible bucket"),
        ({"published": ["study1/train"]}, "not a published split"),
        ({"published": ["study1/test", "study2/test"]}, "second split named 'test'"),
    ],
)
def test_rules_that_cannot_hold_are_refused(rules, cause):
    with pytest.raises(InputError, match=cause):
        generate({"train": [{"ops": 2, "count": 5}]}, **rules)


def test_drawn_rows_avoid_the_published_splits_beside_them(published):
    folder = generate({"train": [{"ops": 2, "count": 6000}]}, published=["study1/test"], min_divisor=1)
    train, test = ([row["input"] for row in read_jsonl(folder / f"{name}.jsonl")] for name in ("train", "test"))
    assert test == re.findall(r'"input": "(.*)"', (published / "study1/test.json").read_text())
    assert not set(train) & set(test)


@pytest.mark.parametrize(
    ("study", "factor"),
    [
        ("depth", "depth"),
        ("length", "operator count"),
        ("shape", "shape"),
        ("magnitude", "operand size"),
        ("operator-pairs", "operator pairs"),
    ],
)
def test_the_audit_finds_that_one_factor_moves(study, factor):
    splits = load_study(study).resolved["data"]["splits"]
    fewer = {f"data.splits.ood.{index}.count": 400 for index in range(len(splits["ood"]))}
    fewer |= {"data.splits.train.0.count": 1500, "data.splits.val": None, "data.splits.test": None}
    folder = compgen.generate(study, "data", overrides=fewer)
    findings = compgen.audit([folder / "train.jsonl", folder / "ood.jsonl"])["findings"]
    (shift,) = [found for found in findings if "factor" in found["kind"] or found["severity"] == "fault"]
    assert shift["kind"] == "shifted_factor"
    assert f": {factor} (" in shift["message"]
