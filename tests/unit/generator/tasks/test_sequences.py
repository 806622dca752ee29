"""`task: sequences`, against solvers that are written another way."""

import json
import re
import statistics
from collections import Counter
from itertools import permutations
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
from helpers import cli_here, read_jsonl, write
from hypothesis import given, settings
from hypothesis import strategies as st

import compgen
from generator.audit import audit_splits
from generator.common.errors import InputError
from generator.common.seeding import stable_hash
from generator.sequences import KINDS
from generator.splits import SplitSet


def products(degree, is_alternating, words):
    matrices = [np.eye(degree)[list(order)] for order in permutations(range(degree))]
    matrices = [matrix for matrix in matrices if not is_alternating or np.linalg.det(matrix) > 0]
    keys = [matrix.tobytes() for matrix in matrices]
    product = np.eye(degree)
    for word in words:
        product = product @ matrices[int(word)]
        yield keys.index(product.tobytes())


def stack(words):
    text = "".join(words).replace("push", "").replace("pop", "x")
    while "x" in text:
        text = re.sub("(^|[01])x", "", text, count=1)
    return text[::-1] or ["empty"]


def dyck(words):
    text = "".join(words)
    for _ in range(3):  # each pass takes off one level
        text = re.sub(r"\((.)\)\1", "", text)
    return [int(not text)]


def recall(words):
    return [words[words.index(key) + 1] for key in words[2 * len(words) // 3 :]]


SOLVERS = {
    "parity": lambda words: [words[: end + 1].count("1") % 2 for end in range(len(words))],
    "cycle": lambda words: [(words[:end].count("2") - words[:end].count("0")) % 5 for end in range(1, len(words) + 1)],
    "s3": lambda words: products(3, False, words),
    "a5": lambda words: products(5, True, words),
    "s5": lambda words: products(5, False, words),
    "majority": statistics.multimode,
    "copy": lambda words: words,
    "reverse": reversed,
    "sort": lambda words: np.sort(np.array(words, int)),
    "stack": stack,
    "dyck": dyck,
    "recall": recall,
    "arithmetic": lambda words: [eval("".join(words)) % 5],
}
SPLITS = {
    "train": {"length": [1, 12], "count": 150},
    "val": {"length": [1, 12], "count": 12},
    "test": {"length": [1, 12], "count": 20},
    "long": {"length": [13, 30], "count": 20},
}


def data_of(kind, **changes):
    return {"task": "sequences", "kind": kind, "splits": SPLITS, **changes}


@pytest.mark.parametrize("name", KINDS)
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), steps=st.integers(0, 25), further_symbols=st.integers(0, 12))
def test_answers_agree_with_another_solver(name, seed, steps, further_symbols):
    kind = KINDS[name]
    length = kind.shortest + steps * kind.step
    symbols = kind.symbols + further_symbols
    words, answer = kind.draw(Random(seed), length, symbols)
    assert len(words) == length
    assert answer == list(map(str, SOLVERS[name](words)))
    assert {*words, *answer} <= set(kind.words(symbols))


@pytest.mark.parametrize("kind", ["parity", "dyck", "arithmetic"])
def test_held_out_rows_are_distinct_and_never_trained_on(kind):
    made = compgen.make_data(data_of(kind))
    held_out = [row.input for name in ("val", "test", "long") for row in made[name]]
    fresh = compgen.TASKS.parse(data_of(kind)).resample_train(7, set())
    assert len(set(held_out)) == len(held_out)
    assert not set(held_out) & {row.input for row in (*made["train"], *fresh)}
    assert all(13 <= row.facts["length"] == len(row.input.split()) <= 30 for row in made["long"])
    assert compgen.make_data(data_of(kind, splits={"train": SPLITS["train"]}))["train"] == made["train"]


def test_half_of_dycks_rows_are_balanced():
    assert Counter(row.answer for row in compgen.make_data(data_of("dyck"))["test"]) == {"0": 10, "1": 10}


def test_targets_are_the_last_state_or_every_one():
    last, every = (compgen.make_data(data_of("parity", targets=targets))["test"] for targets in ("last", "every"))
    assert [row.answer for row in last] == [row.answer.split()[-1] for row in every]
    assert all(len(row.answer) == len(row.input) for row in every)


@pytest.mark.parametrize(
    ("kind", "length", "message"),
    [
        ("pariti", 5, "Did you mean 'parity'"),
        ("dyck", 5, "go up by 2"),
        ("copy", [9, 3], "lowest first"),
        ("recall", 300, "raise symbols"),
        ("parity", [1, 4], "lower the count"),
    ],
)
def test_rows_that_cannot_be_made_are_refused(kind, length, message):
    with pytest.raises(InputError, match=message):
        compgen.make_data(data_of(kind, splits={name: {"length": length, "count": 20} for name in ("train", "test")}))


SUITE = {"extends": "length-suite", "data": {"splits": SPLITS | {"longer": None}}}
SUITE["sweep"] = {"data.kind": ["parity", "majority", "s3", "stack"]}


@pytest.mark.parametrize("layout", ["mine/{kind}/test.jsonl", "mine/{kind}.jsonl", "mine.jsonl"])
def test_a_suite_is_exported_and_scored_task_by_task(layout, no_figures):
    """Parity and majority share inputs. Stack's replies have one symbol too many."""
    compgen.export(SUITE, "data", kind="jsonl")
    files = {}
    for kind in SUITE["sweep"]["data.kind"]:
        for row in read_jsonl(Path("data", kind, "test.jsonl")):
            prediction = f"1 {row['output']}" if kind == "stack" else row["output"]
            reply = {"input": row["input"], "prediction": prediction} | ({} if "{" in layout else {"kind": row["kind"]})
            files.setdefault(layout.format(kind=kind), []).append(json.dumps(reply) + "\n")
    for name, lines in files.items():
        write(name, "".join(lines))
    table = compgen.score(SUITE, layout.partition("/")[0], "out", quiet=True).folder / "tables/tasks.csv"
    found = pd.read_csv(table)
    assert dict(zip(found["task"], found["accuracy"], strict=True)) == {"parity": 1, "majority": 1, "s3": 1, "stack": 0}


def test_a_task_without_predictions_is_named():
    write("mine/parity.txt", "0\n" * 12)
    with pytest.raises(InputError, match="no predictions for majority"):
        compgen.score(SUITE, "mine", "out", quiet=True)


HASHES = {
    "parity": "02d8f969810f658c",
    "cycle": "76301cc8188eb152",
    "s3": "74592be278e36391",
    "a5": "bad0801b2aefe91e",
    "majority": "9440820aadda9e00",
    "copy": "83bdeee433d875d4",
    "reverse": "749d61f3d9d85d53",
    "sort": "972b8c57694db3cc",
    "stack": "e9bab804d98bc4d0",
    "dyck": "3fde8d360d9286df",
    "recall": "6a2504cacaddfc80",
    "arithmetic": "5b10a451e9715c20",
}


@pytest.mark.slow
def test_the_suite_keeps_its_bytes(tmp_path):
    compgen.generate("length-suite", tmp_path)
    made = {folder.name: SplitSet(folder) for folder in tmp_path.iterdir()}
    assert {kind: stable_hash(splits.hashes)[:16] for kind, splits in made.items()} == HASHES
    findings = [finding for splits in made.values() for finding in audit_splits(splits)["findings"]]
    assert {finding["kind"] for finding in findings if finding["severity"] != "note"} == {"confounded_factors"}


def test_generate_writes_a_folder_for_each_task():
    assert cli_here("generate", write("suite.yaml", json.dumps(SUITE)), "--out", "data").returncode == 0
    assert {path.parent.name for path in Path("data").glob("*/test.jsonl")} == set(SUITE["sweep"]["data.kind"])


@pytest.mark.parametrize(
    ("kind", "reply", "accuracy"),
    [
        ("parity", "The answer is {} 1.", 0),
        ("parity", "\\boxed{{{} 1}}", 0),
        ("parity", "The answer is {}.", 1),
        ("copy", "{}", 1),
        ("copy", "The answer is {}.", 1),
    ],
)
def test_a_reply_is_read_as_a_list_of_symbols(kind, reply, accuracy, no_figures):
    study = {"data": data_of(kind)}
    rows = compgen.make_data(study)["test"]
    lines = [
        json.dumps({"input": row.input, "model_output": reply.format(row.answer.replace(" ", "  "))}) for row in rows
    ]
    results = compgen.score(study, write("mine.jsonl", "\n".join(lines)), "out", quiet=True).results
    assert list(results.query("slice == 'all'")["accuracy"]) == [accuracy]


def test_the_report_says_if_only_some_models_label_in_place(no_figures):
    models = {name: {"arch": name, "width": 16, "layers": 1} for name in ("causal", "transformer")}
    study = {"data": data_of("s3"), "models": models, "train": {"epochs": 1}, "seeds": [0]}
    compgen.run_study(study, "out", quiet=True)
    assert "some label each token" in Path("out/tables/main_results.md").read_text()


def test_a_sweep_over_a_users_own_kind_is_not_taken_for_a_suite():
    """Its predictions would not be told apart by kind, and its values need not be names of folders."""

    @compgen.TASKS.register("mine")
    class Mine(compgen.Task):
        kind: int = 1

        def make_splits(self):
            yield compgen.Split("train", [compgen.Problem("a", str(self.kind))])

    with pytest.raises(InputError, match="several sets of data"):
        compgen.export({"data": {"task": "mine"}, "sweep": {"data.kind": [1, 2]}}, "data", kind="csv")
