import json
from collections import Counter
from itertools import product
from math import comb

import pytest
from helpers import PythonTree, generate, read_jsonl
from scipy.stats import chisquare

import compgen
from generator.common.errors import InputError
from generator.common.storage import read_checksums
from generator.expressions.rules import count_shapes, family_for, shape_at


def rows_of(bucket, **rules):
    return read_jsonl(generate({"train": [bucket]}, **rules) / "train.jsonl")


def size(outline):
    return 0 if outline is None else 1 + size(outline[0]) + size(outline[1])


def nodes(outline):
    return [] if outline is None else [outline, *nodes(outline[0]), *nodes(outline[1])]


@pytest.mark.parametrize(
    "bucket",
    [
        {"ops": 1},
        {"ops": 5, "depth": 4},
        {"ops": 50, "depth": 12},
        {"ops": 4, "operands": [-9, 9]},
        {"ops": 3, "operands": [100, 999], "max_result": 10**6},
        {"ops": 6, "max_result": 30, "max_intermediate": 200},
        {"ops": 3, "operators": "*/", "min_divisor": 3},
        {"ops": 5, "operators": ["*"], "operands": [10**11, 10**12], "max_result": 10**80},
    ],
)
def test_rows_obey_their_bucket_and_pythons_arithmetic(bucket):
    rows = rows_of({**bucket, "count": 100})
    low, high = bucket.get("operands", (1, 20))
    assert len({row["input"] for row in rows}) == 100
    for row in rows:
        tree = PythonTree(row["input"])
        assert row["output"] == str(tree.value) == str(row["result"])
        assert row["num_operations"] == row["facts"]["ops"] == len(tree.steps) == bucket["ops"]
        assert row["depth"] == row["facts"]["depth"] == tree.depth == bucket.get("depth", tree.depth)
        assert row["intermediate_max"] == max(map(abs, tree.values))
        assert row["intermediate_max"] <= bucket.get("max_intermediate", bucket.get("max_result", 10_000))
        assert abs(tree.value) <= bucket.get("max_result", 10_000)
        assert +Counter(row["operator_counts"]) == Counter(sign for _, sign, _ in tree.steps)
        assert set(row["facts"]["operator"]) <= set(bucket.get("operators", "+-*/"))
        assert all(value.denominator == 1 for value in tree.values)
        assert all(abs(right) >= bucket.get("min_divisor", 2) for _, sign, right in tree.steps if sign == "/")
        assert all(low <= int(word.strip("()")) <= high for word in row["input"].split()[::2])


@pytest.mark.parametrize(
    ("shape", "holds", "variants"),
    [
        ("balanced", lambda node: abs(size(node[0]) - size(node[1])) <= 1, 4),
        ("chain-left", lambda node: node[1] is None, 1),
        ("chain-right", lambda node: node[0] is None, 1),
        ("chain", lambda node: None in node, 2),
    ],
)
def test_shapes(shape, holds, variants):
    rows = rows_of({"ops": 4, "shape": shape, "count": 100})
    outlines = {PythonTree(row["input"]).outline for row in rows}
    assert len(outlines) == variants
    assert all(holds(node) for outline in outlines for node in nodes(outline))
    assert all(row["facts"]["shape"].startswith(shape) for row in rows)


@pytest.mark.parametrize("ops", range(1, 9))
def test_depths_partition_the_catalan_number_of_shapes(ops):
    families = [family_for("any", ops, depth) for depth in range(ops + 1)]
    shapes = [shape_at(family, rank) for family in families for rank in range(count_shapes(family))]
    assert len(shapes) == len(set(shapes)) == comb(2 * ops, ops) // (ops + 1)


def test_shapes_are_uniform_despite_rejection():
    rows = rows_of({"ops": 5, "depth": 4, "count": 4000}, max_result=500)
    seen = Counter(PythonTree(row["input"]).outline for row in rows)
    assert len(seen) == 20
    assert chisquare(list(seen.values())).pvalue > 0.001


@pytest.mark.parametrize(
    ("bucket", "mix"),
    [
        ({"ops": 2, "count": 3000}, None),
        ({"ops": 7, "shape": "balanced", "count": 300}, None),
        ({"ops": 12, "shape": "chain-right", "count": 200}, None),
        ({"ops": 50, "depth": 12, "count": 100}, None),
        ({"ops": 4, "count": 500}, {"+": 1, "-": 1, "*": 3, "/": 5}),
    ],
)
def test_the_mix_is_what_was_asked_for(bucket, mix):
    used = Counter(sign for row in rows_of(bucket, mix=mix) for _, sign, _ in PythonTree(row["input"]).steps)
    weights = mix or dict.fromkeys("+-*/", 1)
    for sign, weight in weights.items():
        assert used[sign] / used.total() == pytest.approx(weight / sum(weights.values()), abs=0.015)


def test_a_mix_that_cannot_be_met_is_never_silent():
    manifest = json.loads((generate({"train": [{"ops": 1, "count": 600}]}) / "manifest.json").read_text())
    assert "'/' makes up 7.7%" in manifest["splits"]["train"]["warnings"][0]  # all 46 divisions
    with pytest.raises(InputError, match="'/' makes up"):
        generate({"train": [{"ops": 1, "count": 600}]}, "other", mix=dict.fromkeys("+-*/", 1))


def test_every_row_that_exists_can_be_had_and_no_more():
    valid = set()
    for a, b, c, first, second in product(*[range(1, 5)] * 3, "+-*/", "+-*/"):
        for text in (f"(({a} {first} {b}) {second} {c})", f"({a} {first} ({b} {second} {c}))"):
            try:
                steps = PythonTree(text).steps
            except ZeroDivisionError:
                continue
            if all(sign != "/" or (abs(right) > 1 and left % right == 0) for left, sign, right in steps):
                valid.add(text)
    assert {row["input"] for row in rows_of({"ops": 2, "count": len(valid)}, operands=[1, 4])} == valid
    with pytest.raises(InputError, match=f"only {len(valid):,} distinct rows exist, and earlier buckets use 1"):
        generate({"train": [{"ops": 2, "count": 1}], "val": [{"ops": 2, "count": len(valid)}]}, "x", operands=[1, 4])


@pytest.mark.parametrize(
    ("bucket", "message"),
    [
        ({"ops": 4, "depth": 2}, "has depth 3 to 4, not 2"),
        ({"ops": 3, "depth": 2, "shape": "chain"}, "has depth 3, not 2"),
        ({"ops": 2, "operands": [1, 99999]}, "past the cap"),
        ({"ops": 2, "operators": "+", "max_result": 2}, "no expression meets these rules"),
        ({"ops": 9, "operators": "/", "shape": "chain-left"}, "no expression meets these rules"),
        ({"ops": 2, "operators": "+^"}, "unknown operator '\\^'"),
        ({"ops": 3, "depth": 2, "count": 9_000_000}, "distinct rows exist"),
    ],
)
def test_impossible_buckets_are_named(bucket, message):
    with pytest.raises(InputError, match=f"data.splits.train.0.*{message}"):
        rows_of({"count": 5, **bucket})


def test_splits_share_nothing_and_a_new_one_changes_none():
    crowded = [{"ops": 1, "count": 150}]
    before = generate({"train": crowded, "val": crowded, "test": crowded, "ood": [{"ops": 2, "count": 50}]}, "a")
    after = generate(
        {"aaa": crowded, "ood": [{"ops": 2, "count": 50}], "test": crowded, "val": crowded, "train": crowded}, "b"
    )
    inputs = [row["input"] for path in after.glob("*.jsonl") for row in read_jsonl(path)]
    assert len(inputs) == len(set(inputs)) == 650
    assert all(path.read_bytes() == (after / path.name).read_bytes() for path in before.glob("*.jsonl"))


def test_rejections_are_recorded():
    folder = generate({"train": [{"ops": 3, "count": 200}]}, max_result=20)
    (bucket,) = json.loads((folder / "manifest.json").read_text())["splits"]["train"]["buckets"]
    assert bucket["attempts"] == 200 + sum(bucket["rejections"].values())
    assert bucket["rejection_rate"] == pytest.approx(1 - 200 / bucket["attempts"])
    assert bucket["rejections"]["result_too_large"] > 50
    assert bucket["subtrees"]["rejections"]["inexact_division"] > 50


def test_the_bytes_are_pinned():
    """A change here breaks the promise that a study and seed always give the same data."""
    splits = {
        "train": [{"ops": 1, "count": 400}, {"ops": 3, "shape": "chain", "count": 200}],
        "deep": [{"ops": 50, "depth": 12, "count": 20}, {"ops": 7, "shape": "balanced", "count": 100}],
        "signed": [{"ops": 4, "count": 200, "operands": [-30, 30], "max_result": 50}],
        "mixed": [{"ops": 5, "count": 100, "operators": "*/", "mix": {"*": 0.7, "/": 0.3}}],
    }
    hashes = read_checksums(generate(splits, seed=7) / "CHECKSUMS.txt")
    assert {name: digest[:16] for name, digest in hashes.items() if name.endswith(".jsonl")} == {
        "train.jsonl": "d12b874486d05146",
        "deep.jsonl": "5a6313a556eb5db0",
        "signed.jsonl": "86e69db989ef2a86",
        "mixed.jsonl": "4ecafe9b7b5475a1",
    }
    assert read_checksums(generate(splits, "other", seed=8) / "CHECKSUMS.txt")["train.jsonl"] != hashes["train.jsonl"]


def test_generate_never_overwrites_other_content(tmp_path):
    first = (generate({"train": [{"ops": 2, "count": 9}]}) / "train.jsonl").read_bytes()
    grown = generate({"train": [{"ops": 2, "count": 9}], "val": [{"ops": 2, "count": 9}]})
    assert [check.fault for check in compgen.verify(grown)] == [None] * 3
    with pytest.raises(InputError, match="exists with other content"):
        generate({"train": [{"ops": 3, "count": 9}], "val": [{"ops": 2, "count": 9}]})
    assert (grown / "train.jsonl").read_bytes() == first
    (tmp_path / "CHECKSUMS.txt").write_text("mine")
    with pytest.raises(InputError, match="exists with other content"):
        generate({"train": [{"ops": 2, "count": 9}]}, ".")
