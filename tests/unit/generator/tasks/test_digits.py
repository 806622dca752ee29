"""`task: digits`: what each way of sampling draws."""

import hashlib
import json
import re
from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

import pytest
from helpers import read_jsonl, write
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import compgen
from generator.common.errors import InputError
from generator.digits.questions import Pair
from generator.digits.sampler import count_pairs, draw_pair
from generator.tasks import TASKS


def draw(splits, **settings):
    task = TASKS.parse({"task": "digits", "splits": splits, **settings})
    return {split.name: list(split.problems) for split in task.make_splits()}


def operands(problem):
    return tuple(map(int, re.split(r"[-+*]", problem.input)))


def tally(problems, *facts):
    return Counter(tuple(problem.facts[name] for name in facts) for problem in problems)


def school_carries(a, b, sign=1):
    carry = count = 0
    while a or b:
        carry = (a % 10 + sign * (b % 10) + carry) // 10
        a = a // 10
        b = b // 10
        count = count + abs(carry)
    return count


@given(st.integers(0, 10**30), st.integers(0, 10**30))
def test_carries_and_borrows_are_the_school_methods(a, b):
    assert Pair(a, "+", b).carries() == school_carries(a, b)
    assert Pair(a, "-", b).carries() == school_carries(max(a, b), min(a, b), -1)


@pytest.mark.parametrize("carries", [0, 1, 2])
def test_pairs_of_a_carry_count_are_drawn_uniformly(carries):
    every = [pair for pair in product(range(100), repeat=2) if school_carries(*pair) == carries]
    stream = Random(0)
    drawn = Counter(draw_pair(stream, 2, carries) for _ in range(20_000))
    assert count_pairs(2, carries) == len(every)
    assert set(drawn) <= set(every)
    assert stats.chisquare([drawn[pair] for pair in every]).pvalue > 0.001


def test_a_balanced_set_has_the_make_up_of_the_authors_own(reference):
    ours = draw({"train": {"count": 10_000, "sampling": "balanced"}})["train"]
    theirs = draw({"train": str(reference / "lee2023/add3_train_original.txt")})["train"]
    assert tally(ours, "digits") == tally(theirs, "digits")
    assert tally(ours, "carries") == tally(theirs, "carries")


def test_splits_are_disjoint_right_and_pinned():
    splits = {"test": {"count": 500}, "train": {"count": 2000, "sampling": "balanced"}}
    sums = draw(splits, either_order=False)
    differences = draw(splits, operation="sub", either_order=False)
    rows = sums["train"] + sums["test"]
    assert len({row.input for row in rows}) == 2500
    assert all(int(row.answer) == sum(operands(row)) for row in rows)
    assert list(map(operands, differences["train"])) == list(map(operands, sums["train"]))
    assert tally(sums["train"][:100], "digits") == {(1,): 100}
    assert tally(sums["train"], "carries") == {(count,): 500 for count in range(4)}
    assert hashlib.sha256(json.dumps([row.row() for row in rows]).encode()).hexdigest()[:12] == "2e643369470e"


def test_any_length_is_drawn_without_listing_pairs():
    rows = draw({"train": {"count": 202, "sampling": "balanced-carries"}}, digits=100)["train"]
    assert Counter(school_carries(*operands(row)) for row in rows) == dict.fromkeys(range(101), 2)


def test_rising_lengths_follow_the_published_rule():
    rows = draw({"train": {"count": 1505, "sampling": "rising"}}, digits=5)["train"]
    assert tally(rows, "digits") == {(1,): 100, (2,): 205, (3,): 300, (4,): 400, (5,): 500}
    assert len(tally(rows, "digits_a", "digits_b")) == 25


def test_a_grid_shares_out_what_a_small_cell_lacks():
    cells = tally(draw({"train": {"count": 1700, "sampling": "grid"}})["train"], "digits_a", "digits_b")
    assert cells.pop((1, 1)) == 100
    assert set(cells.values()) <= {199, 200, 201}
    assert cells.total() == 1600


def test_lengths_can_be_held_exactly():
    rows = draw({"train": {"count": 50, "min_digits": 4, "equal_lengths": True}}, digits=4)["train"]
    assert all(1000 <= number <= 9999 for row in rows for number in operands(row))


def test_excluded_operands_are_never_trained_on_and_always_tested():
    splits = {"train": {"count": 8000}, "val": {"count": 100}, "test": {"count": 500, "excluded": "always"}}
    rows = draw(splits, excluded_operands=200)
    unseen = set(range(1000)) - {number for row in rows["train"] + rows["val"] for number in operands(row)}
    assert len(unseen) == 200
    assert min(unseen) >= 100
    assert all(unseen & set(operands(row)) for row in rows["test"])


def test_an_excluded_digit_is_absent_from_its_place_alone():
    splits = {"train": {"count": 2000, "sampling": "balanced"}, "test": {"count": 200, "excluded": "always"}}
    rows = draw(splits, excluded_digit={"digit": 5, "place": 1})
    assert {f"{number:03}".index("5") for row in rows["train"] for number in operands(row) if "5" in str(number)} == {
        0,
        2,
    }
    assert all("5" in [f"{number:03}"[1] for number in operands(row)] for row in rows["test"])


def test_a_file_is_respelled_and_kept_out_of_training_in_either_order():
    asked = [{"context": f"\n\nQ: What is {a} plus 0?\n\nA:", "completion": f" {a}"} for a in range(1, 10)]
    file = write("gpt3.jsonl", "\n".join(map(json.dumps, asked)))
    rows = draw({"train": {"count": 82}, "test": str(file)}, digits=1, either_order=True)
    assert (rows["test"][0].input, rows["test"][0].facts["carries"]) == ("1+0", 0)
    assert [row.input for row in rows["train"] if 0 in operands(row)] == ["0+0"]


def test_arguments_of_functions_never_recur():
    rows = draw({"train": {"count": 3000}, "test": {"count": 3000}}, operation="sin")
    assert len({row.input for split in rows.values() for row in split}) == 6000


def test_a_corpus_is_stored_checksummed_and_labelled():
    data = {"task": "digits", "text": "stand-in", "splits": {"train": {"count": 5, "stands_in_for": "theirs"}}}
    folder = compgen.generate({"data": data}, "out")
    assert "text.txt" in (folder / "CHECKSUMS.txt").read_text()
    assert len(read_jsonl(folder / "train.jsonl")) == 5
    assert all(check.fault is None for check in compgen.verify(folder / "CHECKSUMS.txt"))
    assert (folder / "manifest.json").read_text().count("generated stand-in") == 2


def test_export_gives_prompts_and_completions_with_a_stop():
    study = {"data": {"task": "digits", "splits": {"train": str(write("a.txt", "86+957=1043"))}}, "format": "spaced"}
    compgen.export(study, "out", kind="prompt-completion", stop="###")
    assert read_jsonl(Path("out/train.jsonl")) == [{"prompt": "8 6 + 9 5 7 =", "completion": " 1 0 4 3###"}]


@pytest.mark.parametrize(
    ("bucket", "settings", "message"),
    [
        ({"count": 101}, {"digits": 1}, "train.0: only 100 of 101"),
        ({"count": 1, "cuont": 1}, {}, "train.0.cuont: unknown key"),
        ({"count": 1, "min_digits": 4}, {}, "above digits"),
        ({"count": 1, "sampling": "grid"}, {"operation": "sin"}, "not for sin"),
        ({"count": 1, "excluded": "always"}, {}, "nothing is excluded"),
        ({"count": 1}, {"excluded_operands": 900}, "leave no number"),
        ({"count": 1}, {"text": "gone.txt"}, "gone.txt does not exist"),
        ("other.txt", {}, "row 2: .* is not digit arithmetic"),
    ],
)
def test_what_cannot_be_drawn_is_refused(bucket, settings, message):
    write("other.txt", "1+2=3\n1+2+3=6")
    with pytest.raises(InputError, match=message):
        compgen.generate({"data": {"task": "digits", "splits": {"train": bucket}, **settings}}, "out")
