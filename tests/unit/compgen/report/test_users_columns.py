"""A user's column may have one of our names, and any values."""

import csv

import pytest

import compgen

OURS = [
    *("ops", "depth", "shape", "operator", "operator_set", "answer_digits", "digits", "digits_a", "digits_b"),
    *("carries", "cascade_depth", "c1", "modulus", "labels", "all", "split", "model", "seed", "n", "value", "slice"),
    *("epoch", "correct", "prediction", "accuracy", "mean", "y", "sweep", "fault"),
]
VALUES = ["deep", "-1", "9" * 400, "1.5"]


def run_with(columns, out):
    for split, first in (("train", 10), ("test", 50)):
        with open(f"{out}-{split}.csv", "w", newline="", encoding="utf-8") as file:
            rows = [["input", "output", *columns]]
            for n in range(first, first + 18):
                own = [VALUES[(n // (1 + place % 3)) % len(VALUES)] for place in range(len(columns))]
                rows.append([f"w{n} 0123456789", f"x{n % 3}", *own])
            csv.writer(file).writerows(rows)
    study = {
        "data": {"task": "files", "splits": {split: f"{out}-{split}.csv" for split in ("train", "test")}},
        "models": {"m": {"arch": "gpt", "width": 8, "heads": 1, "layers": 1}},
        "train": {"epochs": 0},
        "seeds": [0],
    }
    return compgen.run_study(study, out, device="cpu", quiet=True)


@pytest.mark.slow
def test_columns_with_our_names_change_no_result_and_break_no_figure(in_process, blank_figures):
    ours = run_with(OURS, "ours")
    plain = run_with([f"my_{name}" for name in OURS], "plain")
    counts = ["split", "n", "correct"]
    assert ours.results.query("slice == 'all'")[counts].to_numpy().tolist() == (
        plain.results.query("slice == 'all'")[counts].to_numpy().tolist()
    )
    assert len(ours.results) == len(plain.results)
    assert "digits in the longer operand" not in ours.html.read_text()
