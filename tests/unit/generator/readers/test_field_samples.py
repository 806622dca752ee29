"""Samples of public data sets, against what their own documentation and plain Python say they hold."""

import json

import pytest
from helpers import read_jsonl
from reading import pairs_of

import compgen


def cells(inputs, output):
    return lambda path: [(row[inputs].strip(), row[output]) for row in split_lines(path, "\t")]


def split_lines(path, separator):
    return [line.split(separator) for line in path.read_text().splitlines()]


def keys(inputs, output):
    return lambda path: [(row[inputs].removesuffix(" ="), row[output]) for row in read_jsonl(path)]


def beside(suffix):
    return lambda path: list(
        zip(*(each.read_text().splitlines() for each in (path, path.with_suffix(suffix))), strict=True)
    )


def equations(path):
    return [(text.strip("$"), answer.strip("$")) for text, answer in split_lines(path, "=")]


def scan(path):
    return [(text.removeprefix("IN: "), answer) for text, answer in split_lines(path, " OUT: ")]


def alternating(path):
    lines = path.read_text().splitlines()
    return list(zip(lines[::2], lines[1::2], strict=True))


def bbh(path):
    return [(row["input"].removesuffix(" ="), row["target"]) for row in json.loads(path.read_text())["examples"]]


def svamp(path):
    rows = json.loads(path.read_text())
    return [(f"{row['Body'].strip()} {row['Question'].strip()}", str(int(row["Answer"]))) for row in rows]


SAMPLES = {
    "bbh/multistep_arithmetic_two.json": (bbh, {}),
    "bigbench-mistake/multistep_arithmetic.jsonl": (keys("input", "target"), {"output": "target"}),
    "cogs/train.tsv": (cells(0, 1), {}),
    "cogs/test.tsv": (cells(0, 1), {}),
    "gsm8k/test.jsonl": (keys("question", "answer"), {}),
    "joeynmt-reverse/dev.src": (beside(".trg"), {}),
    "lee-addition/dollar.txt": (equations, {}),
    "lee-addition/padded.txt": (equations, {}),
    "lee-addition/plain.txt": (equations, {}),
    "listops/test_d20s.tsv": (cells(1, 0), {}),
    "mathematics-dataset/arithmetic__mixed.txt": (alternating, {}),
    "pcfg-set/test.src": (beside(".tgt"), {}),
    "pcfg-set/unrolled_test.tsv": (cells(1, 2), {"input": 2, "output": 3}),
    "reasoning-gym/basic_arithmetic.jsonl": (keys("question", "answer"), {}),
    "recogs/dev.tsv": (cells(0, 1), {}),
    "recogs/variable_free_gen.tsv": (cells(0, 1), {}),
    "scan-mcd1/tasks_train_mcd1.txt": (scan, {}),
    "scan-mcd1/tasks_test_mcd1.txt": (scan, {}),
    "slog/dev.tsv": (cells(0, 1), {}),
    "svamp/SVAMP.json": (svamp, {"input": ["Body", "Question"]}),
    "yoyodyne-reverse/dev.tsv": (cells(0, 1), {"input": 1, "output": 2}),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_read_with_the_right_rows(reference, name):
    expected, columns = SAMPLES[name]
    path = reference / "field" / name
    assert pairs_of(path, **columns) == expected(path)


def test_worded_samples_are_checked(reference):
    names = ["mathematics-dataset/arithmetic__mixed.txt", "reasoning-gym/basic_arithmetic.jsonl"]
    files = compgen.audit([reference / "field" / name for name in names])["files"]
    # Three of Reasoning Gym's divisions leave a remainder, which its answers drop.
    assert [(file["checked_answers"], file["wrong_answers"]) for file in files] == [(100, 0), (200, 3)]
