import hashlib
import os
import subprocess
import sys

import pandas as pd
import pytest
from helpers import read_jsonl, write

import compgen
from generator.common.errors import InputError
from generator.readers import read_problems

SUMS = "".join(f"{a:02}+{b}={a + b:03}\n" for a in range(10) for b in range(10))


def files_study(**settings):
    return {"data": {"task": "files", "splits": {"train": "train.txt"}, **settings}}


def test_validation_is_carved_from_rows_that_occur_once():
    write("train.txt", SUMS + "00+0=000\n" * 50)
    folder = compgen.generate(files_study(validation=0.5), "out")
    train, val = ([row["input"] for row in read_jsonl(folder / f"{name}.jsonl")] for name in ("train", "val"))
    assert len(val) in (75, 76)
    assert len(train) + len(val) == 150
    assert train.count("00+0") == 51
    in_train, in_val = ({frozenset(map(int, text.split("+"))) for text in split} for split in (train, val))
    assert not in_train & in_val


def test_the_users_checksums_are_checked():
    write("train.txt", SUMS)
    write("sums", f"{hashlib.sha256(SUMS.encode()).hexdigest()}  train.txt\n")
    assert len(read_jsonl(compgen.generate(files_study(checksums="sums"), "out") / "val.jsonl")) in (10, 11)
    write("train.txt", SUMS.replace("\n", "\r\n"))
    with pytest.raises(InputError, match=r"train\.txt fails its checksum.*CRLF"):
        compgen.generate(files_study(checksums="sums"), "other")


@pytest.mark.parametrize(
    ("kind", "load"),
    [
        ("csv", lambda path: pd.read_csv(path, dtype=str)),
        ("jsonl", lambda path: pd.read_json(path, lines=True, dtype=False)),
        ("parquet", pd.read_parquet),
    ],
)
def test_exports_load_in_pandas_and_read_back_unchanged(kind, load):
    original = read_jsonl(compgen.generate("smoke", "data") / "train.jsonl")
    compgen.export("smoke", "out", kind=kind)
    assert list(load(f"out/train.{kind}")["output"]) == [row["output"] for row in original]
    assert [problem.facts for problem in read_problems(f"out/train.{kind}").problems] == [
        row["facts"] for row in original
    ]
    assert compgen.audit([f"out/train.{kind}"])["files"][0]["false_facts"] == {}
    assert all(check.fault is None for check in compgen.verify("out"))


def test_exports_load_in_hugging_face_datasets(tmp_path):
    """With leading zeros, a column that only one split has, and a split name that `datasets` forbids."""
    write("train.txt", SUMS)
    write("far.csv", "input,output,level,year\n10+10,020,hard,2024\n")
    study = files_study(splits={"train": "train.txt", "far-out": "far.csv"})
    kinds = ["parquet", "csv", "jsonl", "prompt-completion"]
    for kind in kinds:
        compgen.export(study, f"as-{kind}", kind=kind)
    script = (
        "import sys, datasets\nfor kind in sys.argv[1:]:\n"
        "    data = datasets.load_dataset(f'./as-{kind}'); row = data['far_out'][0]\n"
        "    print(len(data['train']) + len(data['val']), row.get('output') or row['completion'], row.get('level'))"
    )
    environment = {**os.environ, "HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    result = subprocess.run([sys.executable, "-c", script, *kinds], env=environment, capture_output=True, text=True)
    assert result.stdout.splitlines() == ["100 020 hard"] * 3 + ["100 020 None"], result.stderr
    assert read_jsonl("as-prompt-completion/far-out.jsonl") == [{"prompt": "10+10=", "completion": "020"}]


def test_export_keeps_a_users_readme():
    readme = write("out/README.md", "mine")
    with pytest.raises(InputError, match="exists with other content"):
        compgen.export("smoke", "out", kind="csv")
    assert readme.read_text() == "mine"


def test_a_respaced_repeat_is_not_carved_and_one_phrase_does_not_make_words():
    write("train.txt", SUMS + SUMS.replace("+", " + ")[:-11] + "2 apples=two of them\n")
    folder = compgen.generate(files_study(validation=2), "out")
    assert [row["input"] for row in read_jsonl(folder / "val.jsonl")] == ["09+9", "2 apples"]
    assert '"tokens": "characters"' in (folder / "manifest.json").read_text()


def test_export_loses_no_column_to_a_clash_of_names():
    write("train.txt", "input,output,gold,depth\n2+3,7,5,4\n")
    compgen.export(files_study(validation=0, columns={"output": "gold"}), "out", kind="jsonl")
    (row,) = read_jsonl("out/train.jsonl")
    assert [row[name] for name in ("output", "output_column", "depth", "recorded_depth")] == ["5", "7", 1, "4"]
