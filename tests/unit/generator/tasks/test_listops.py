"""ListOps against the real rows, and against Python's own evaluation."""

import statistics
from collections import Counter

import pytest
from helpers import read_jsonl, write

import compgen
from compgen import InputError
from generator.derived_facts import with_derived_facts
from generator.listops import try_listops
from generator.tasks import TASKS

FUNCTIONS = {"MIN": min, "MAX": max, "MED": lambda xs: int(statistics.median(xs)), "SM": lambda xs: sum(xs) % 10}


def by_python(text):
    code = text.replace(" ", ",").replace("]", "])")
    for name in FUNCTIONS:
        code = code.replace(f"[{name},", f"{name}([")
    return eval(code, dict(FUNCTIONS))


def draw(**settings):
    task = TASKS.parse({"task": "listops", **settings})
    return {split.name: list(split.problems) for split in task.make_splits()}


def test_answers_agree_with_all_the_real_rows(reference):
    rows = [line.split("\t") for line in (reference / "field/listops/test_d20s.tsv").read_text().splitlines()]
    assert len(rows) == 300
    assert [str(try_listops(text).value) for _, text in rows] == [label for label, _ in rows]


def test_a_row_with_its_parse_gets_plain_tokens_and_facts():
    expression = try_listops("( ( ( [MIN 6 ) ( ( ( [SM 9 ) 4 ) ] ) ) ] )")
    assert expression.text == "[MIN 6 [SM 9 4 ] ]"
    assert expression.value == 3
    assert expression.facts() == {"ops": 2, "depth": 2, "operator": ["MIN", "SM"]}


@pytest.mark.parametrize("text", ["7", "[MAX ]", "[MAX 1 2", "[MAX 1 ] ]", "[MAX 1 ] 2", "[SUM 1 2 ]", "[MAX 12 3 ]"])
def test_other_text_is_not_listops(text):
    assert try_listops(text) is None


ROWS = [
    ("( ( ( [MAX 2 ) 8 ) ] )", "8"),
    ("( ( ( [MIN 6 ) ( ( ( [SM 9 ) 4 ) ] ) ) ] )", "3"),
    ("( ( ( [MAX 1 ) 6 ) ] )", "2"),
]
LAYOUTS = {
    "original": "".join(f"{label}\t{text}\n" for text, label in ROWS),
    "long range arena": "Source\tTarget\r\n" + "".join(f"{text}\t{label}\r\n" for text, label in ROWS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_real_file_is_read_without_its_parse(layout):
    write("rows.tsv", LAYOUTS[layout])
    compgen.generate({"data": {"task": "listops", "splits": {"train": "rows.tsv"}}}, "data")
    rows = read_jsonl("data/train.jsonl")
    assert [row["input"] for row in rows] == ["[MAX 2 8 ]", "[MIN 6 [SM 9 4 ] ]", "[MAX 1 6 ]"]
    assert [row["facts"]["depth"] for row in rows] == [1, 2, 1]
    assert [row["output"] for row in rows] == ["8", "3", "2"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_audit_checks_a_real_files_answers(layout):
    audit = compgen.audit([write("rows.tsv", LAYOUTS[layout])])
    (file,) = audit["files"]
    assert (file["checked_answers"], file["wrong_answers"], file["tokens"]) == (3, 1, "words")
    assert file["ops"] == {"1": 2, "2": 1}
    assert {"wrong_answers", "listops_parse"} <= {finding["kind"] for finding in audit["findings"]}


def test_the_audit_finds_no_wrong_answer_among_the_real_rows(reference):
    (file,) = compgen.audit([reference / "field/listops/test_d20s.tsv"])["files"]
    assert (file["checked_answers"], file["wrong_answers"]) == (300, 0)


def test_a_row_that_was_stored_as_plain_text_gains_its_facts():
    assert with_derived_facts(ROWS[1][0], {}) == {"ops": 2, "depth": 2, "operator": ["MIN", "SM"]}


def test_a_file_of_another_task_is_refused():
    write("rows.tsv", "input\toutput\n[MAX 1 2 ]\t2\n[MAX 1\t1\n")
    with pytest.raises(InputError, match=r"row 2: .* is not ListOps"):
        compgen.generate({"data": {"task": "listops", "splits": {"train": "rows.tsv"}}}, "data")


def test_drawn_rows_are_right_and_distinct():
    splits = draw(splits={"train": {"count": 200}, "test": {"count": 50}})
    rows = splits["train"] + splits["test"]
    assert len({row.input for row in rows}) == 250
    assert [row.answer for row in rows] == [str(by_python(row.input)) for row in rows]


def test_a_quarter_of_the_arguments_are_lists_and_there_are_two_to_five():
    rows = draw(splits={"train": {"count": 400}})["train"]
    tokens = Counter(token[0] for row in rows for token in row.input.split())
    arguments = tokens.total() - tokens["]"] - len(rows)
    assert (tokens["["] - len(rows)) / arguments == pytest.approx(0.25, abs=0.02)
    assert arguments / tokens["["] == pytest.approx(3.5, abs=0.1)


def test_a_bucket_keeps_to_its_depth_and_length():
    rows = draw(length=[20, 30], splits={"train": {"count": 50, "depth": [3, 4]}})["train"]
    assert {row.facts["depth"] for row in rows} == {3, 4}
    assert all(20 <= len(row.input.split()) <= 30 for row in rows)


def test_a_bucket_that_runs_dry_is_named(monkeypatch):
    monkeypatch.setattr("generator.tasks.listops._PATIENCE", 2000)
    with pytest.raises(InputError, match=r"data\.splits\.train\.0: only \d+ of 500 rows"):
        draw(depth=[1, 1], max_arguments=2, splits={"train": {"count": 500}})


def test_a_depth_that_cannot_fit_the_length_is_refused():
    with pytest.raises(InputError, match="needs 16 tokens"):
        draw(depth=[5, 9], length=[1, 15])
