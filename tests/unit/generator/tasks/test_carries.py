import json
from collections import Counter
from pathlib import Path

import pyarrow.parquet
import pytest
from helpers import cli, read_jsonl
from hypothesis import given
from hypothesis import strategies as st

import compgen
from generator.common.errors import InputError
from generator.digits.columns import digits_right, try_column_problem


def generate(out="data", **settings):
    return compgen.generate({"data": {"task": "carries", **settings}}, out)


def carried(left, sign, right):
    """Out of each column, by Python's arithmetic."""
    sizes = [10**place for place in range(1, len(left) + 1)]
    return [not 0 <= int(left) % size + int(sign + "1") * (int(right) % size) < size for size in sizes]


def test_labels_and_depths_are_the_references(reference):
    rows = read_jsonl(reference / "sorl/labels.jsonl")
    typed = [f"{row['x']:0{row['n_digits']}}{'+-'[row['op'] == 'sub']}{row['y']:0{row['n_digits']}}" for row in rows]
    shown = map(json.loads, cli("show", "--json", "-", stdin="\n".join(typed)).stdout.splitlines())
    keys = "labels", "labels_later", "cascade_depth", "chain_depth"
    assert len(rows) == 300
    assert [[row[key] for key in keys] for row in shown] == [[row[key] for key in keys] for row in rows]


@pytest.mark.parametrize(
    ("text", "labels", "depths"),
    [
        ("123456+654321", "BA BA BA BA BA BA BA", [0, 0]),
        ("949844+050259", "UC1 US9 US9 US9 UC1 US9 MC1", [4, 6]),
        ("454233-174533", "BS UB1 UB1 UD9 MB1 MD9 MD9", [2, 3]),
        ("1000-0001", "BS UB1 UD9 UD9 MB1", [3, 3]),
    ],
)
def test_worked_labels(text, labels, depths):
    question = try_column_problem(text)
    assert " ".join(question.labels()) == labels
    assert list(question.depths().values()) == depths


@given(st.integers(0, 99999), st.sampled_from("+-"), st.integers(0, 99999))
def test_carries_are_pythons(a, sign, b):
    question = try_column_problem(f"{max(a, b):05}{sign}{min(a, b):05}")
    outs = carried(*question)
    assert question.carries_in() == [0, *outs]
    assert [label[0] == "U" for label in question.labels()[::-1]] == [False, *outs]
    assert question.depths()["chain_depth"] == max(map(len, "".join("-x"[out] for out in outs).split("-")))


def test_digits_line_up_at_the_units():
    assert digits_right("0629", "639") == [True, True, False, True]
    assert digits_right("0629", "10629") == [False, True, True, True]
    assert not any(digits_right("0629", None) + digits_right("0629", "-629"))


def test_enrichment_gives_the_logged_shares():
    rows = read_jsonl(generate(splits={"train": {"count": 30000}}) / "train.jsonl")
    depths = Counter(row["facts"]["cascade_depth"] for row in rows)
    assert [depths[depth] / 300 for depth in range(7)] == pytest.approx([10.2, 49.5, 26.1, 9.4, 3.3, 1.1, 0.3], abs=1)


def test_the_24_splits_have_their_depths_and_change_no_other():
    settings = {"operation": "add_sub", "splits": {"train": {"count": 500}}}
    splits = {path.stem: read_jsonl(path) for path in generate(evaluation=True, **settings).glob("*.jsonl")}
    train = splits.pop("train")
    assert train == read_jsonl(generate("plain", **settings) / "train.jsonl")
    assert len(splits) == 24
    assert sum(map(len, splits.values())) == 2600
    assert len({row["input"] for rows in (train, *splits.values()) for row in rows}) == 3100
    for name, rows in splits.items():
        fact = "cascade_depth" if name[4] in "SM" else "chain_depth"
        for row in rows:
            left = row["input"][:6]
            sign = row["input"][6]
            right = row["input"][7:]
            assert sign == "+-"[name.startswith("sub")]
            assert row["output"] == f"{int(left) + int(sign + right):07}"
            assert name.endswith("random") or row["facts"][fact] == int(name[-1])


def test_the_cards_layout_loads_and_reads_back(monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    small = {"data.splits.train.0.count": 50, "data.splits.val.0.count": 10}
    compgen.export("add_sub_4digit", "card", kind="parquet", overrides=small)
    config = json.loads(Path("card/config.json").read_text())
    assert config.items() >= {"n_digits": 4, "ops": "add_sub", "train_size": 50, "val_size": 10}.items()
    loaded = datasets.load_dataset("card", cache_dir="cache")
    assert sorted(map(len, loaded.values())) == [10, 50]
    for row in loaded["train"]:
        x, y, z = (int("".join(map(str, row[f"{name}_digits"]))) for name in "xyz")
        assert z == (x + y if row["op"] == "add" else x - y)
        assert row["tokens"] == [
            *row["x_digits"],
            {"add": 10, "sub": 12}[row["op"]],
            *row["y_digits"],
            11,
            *row["z_digits"],
        ]
    drawn = compgen.generate("add_sub_4digit", "drawn", overrides=small)
    read = generate(splits={"train": "card/train.parquet"})
    assert [[row[key] for key in ("input", "output", "labels")] for row in read_jsonl(read / "train.jsonl")] == [
        [row[key] for key in ("input", "output", "labels")] for row in read_jsonl(drawn / "train.jsonl")
    ]
    rows = pyarrow.parquet.read_table("card/val.parquet").to_pylist()
    rows[3]["z_digits"][0] += 1
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "bad.parquet")
    with pytest.raises(InputError, match="z_digits disagrees"):
        generate("bad", splits={"train": "bad.parquet"})


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    folder = compgen.generate({"data": {"task": "ladder", "draws": 2}}, tmp_path_factory.mktemp("ladder"))
    return {
        path.stem: [tuple(map(int, row["input"].split("+"))) for row in read_jsonl(path)]
        for path in folder.glob("*.jsonl")
    }


def carries(a, b):
    return tuple(carried(f"{a:03}", "+", f"{b:03}"))


def test_the_suites_keep_their_rules_and_no_pack_has_their_pairs(ladder):
    assert len(set(ladder["train"])) == 10000
    rules = {
        "layout_only": lambda a, b: max(a, b) < 100,
        "no_carry_in": lambda a, b: min(a, b) >= 100 and carries(a, b)[1:] == (False, False),
        "carry_in": lambda a, b: min(a, b) >= 100 and carries(a, b)[1:] == (True, False),
        "thousands_carry": lambda a, b: min(a, b) >= 100 and a + b >= 1000,
    }
    for name, rule in rules.items():
        assert len(set(ladder[name])) == 2000
        assert all(rule(*pair) for pair in ladder[name])
    held_out = {pair for name in rules for a, b in ladder[name] for pair in ((a, b), (b, a))}
    assert not held_out & {pair for name, pairs in ladder.items() if name.startswith("train_") for pair in pairs}
    assert set(ladder["train_mixed"]) == set(ladder["train"]) - held_out


def test_the_packs_fill_their_cells_evenly(ladder):
    def cells(name, key):
        return Counter(key(a, b) for a, b in ladder[f"train_{name}"][:2000])

    assert cells("probe", lambda a, b: (a % 10, a % 100 + b % 100)) == {(0, 0): 1000, (0, 100): 1000}
    assert cells("highonly", lambda a, b: a % 100 + b % 100) == {0: 1000, 100: 1000}
    assert list(cells("tail", carries).values()) == [500] * 4
    assert list(cells("tailhigh", carries).values()) == [250] * 8
    polar = cells("tenspolarity", lambda a, b: (carries(a, b)[1], (a + b) // 10 % 10))
    assert set(polar) == {(False, 7), (False, 8), (False, 9), (True, 0), (True, 1), (True, 2)}
    assert list(cells("tensblind", lambda a, b: (a + b) // 10 % 10).values()) == [200] * 10
    assert ladder["train_tailhigh"][:2000] != ladder["train_tailhigh"][2000:]


def test_the_bytes_are_pinned():
    def pin(folder):
        return {
            name: split["sha256"][:12]
            for name, split in json.loads((folder / "manifest.json").read_text())["splits"].items()
        }

    drawn = pin(generate(operation="add_sub", evaluation=True, splits={"train": {"count": 100}}))
    packs = pin(compgen.generate({"data": {"task": "ladder", "suite_rows": 9, "pack_rows": 9, "draws": 2}}, "ladder"))
    assert [drawn["train"], drawn["sub_B5"], packs["carry_in"], packs["train_tensblind"]] == [
        "7c89e1235030",
        "4246727c1473",
        "07092f4052e0",
        "16c7712dec8e",
    ]
