"""Parallel files, alternating lines, row numbers, encodings, and rows that must not vanish or shift."""

import json
from pathlib import Path

import pytest
from helpers import cli_here, write
from reading import generated, notes_on, pairs_of

import compgen
from generator.common.errors import InputError
from generator.common.textfile import decode

INPUTS = "1 2 3\n4 5\n6 7\n"
ANSWERS = "3 2 1\n5 4\n7 6\n"
PAIRS = list(zip(INPUTS.splitlines(), ANSWERS.splitlines(), strict=True))
QUESTIONS = ["Calculate (1 - 7)/2.", "-3", "What is 2*(-4)?", "-8", "(1/2)/(3/4)", "2/3", "Solve 2*x = 8 for x.", "4"]
COMMANDS = "IN: a OUT: A\nIN: a twice OUT: A A\nIN: b OUT: B\nIN: b twice OUT: B B\n"


@pytest.mark.parametrize("names", [("dev.src", "dev.trg"), ("src-dev.txt", "tgt-dev.txt"), ("a.source", "a.target")])
def test_parallel_files_are_paired_by_their_names(names):
    write(names[0], INPUTS)
    write(names[1], ANSWERS)
    assert [pairs_of(name) for name in names] == [PAIRS, PAIRS]


def test_two_whole_data_sets_are_not_paired():
    write("target.txt", "5+5=10\n")
    assert pairs_of(write("source.txt", "1+1=2\n")) == [("1+1", "2")]


@pytest.mark.parametrize("split", [{"input": "dev.de", "output": "dev.en"}, ["dev.de", "dev.en"]])
def test_parallel_files_may_have_any_names(split):
    write("dev.de", INPUTS)
    write("dev.en", ANSWERS)
    assert "'{input: dev.de, output: dev.en}'" in cli_here("audit", "dev.de").stderr
    assert pairs_of("{input: dev.de, output: dev.en}") == PAIRS
    assert [(row["input"], row["output"]) for row in generated({"train": split})] == PAIRS
    assert len(json.loads(Path("data/manifest.json").read_text())["sources"]) == 2


def test_digits_and_extra_splits_take_parallel_files_from_the_studys_folder():
    write("study/q", "12+3\n")
    write("study/a", "15\n")
    split = "{input: q, output: a}"
    study = write("study/s.yaml", f"data: {{task: digits, splits: {{train: {split}}}, extra_splits: {{far: {split}}}}}")
    folder = compgen.generate(study, "data", overrides={"data.count_trained_rows": True})
    assert [pairs_of(folder / name) for name in ("train.jsonl", "far.jsonl")] == [[("12+3", "15")]] * 2


@pytest.mark.parametrize("answers", [ANSWERS, ANSWERS.replace("7 6", "7\r6"), ANSWERS.replace("\n", "\r")])
def test_a_carriage_return_inside_a_line_shifts_no_row(answers):
    write("a.tgt", answers)
    assert "a.src, line 1" in notes_on("a.src", INPUTS.replace("2 3", "2\r3"))
    assert pairs_of("a.src") == PAIRS


def test_a_carriage_return_that_may_end_a_line_is_named():
    write("a.tgt", ANSWERS.replace("5 4", "5\r4"))
    with pytest.raises(InputError, match=r"a\.src, line 2.*carriage return"):
        pairs_of(write("a.src", INPUTS.replace("4 5", "4\r5")))
    with pytest.raises(InputError, match="line 2 has a carriage return"):
        pairs_of(write("a.csv", "input,output\na\rb,c\n"))


def test_question_and_answer_lines_alternate():
    path = write("mixed.txt", "\n".join(QUESTIONS))
    assert pairs_of(path) == list(zip(QUESTIONS[::2], QUESTIONS[1::2], strict=True))
    (file,) = compgen.audit([path])["files"]
    assert (file["wrong_answers"], file["checked_answers"], file["ops"]) == (0, 3, {"1": 1, "2": 1, "3": 1})


@pytest.mark.parametrize("missing", range(len(QUESTIONS)))
def test_a_missing_line_never_shifts_the_pairs(missing):
    with pytest.raises(InputError, match="each question needs one line"):
        pairs_of(write("mixed.txt", "\n".join(QUESTIONS[:missing] + QUESTIONS[missing + 1 :] + QUESTIONS)))


def test_any_lines_can_be_declared_to_alternate():
    write("a.txt", "abc\ncba\n")
    assert "'{file: a.txt, alternating: true}'" in cli_here("audit", "a.txt").stderr
    assert pairs_of("{file: a.txt, alternating: true}") == [("abc", "cba")]


def test_a_split_may_be_row_numbers_into_another_file():
    write("all.txt", COMMANDS)
    write("mcd.json", '{"trainIdxs": [3, 0], "testIdxs": [2]}')
    assert "'{file: DATA, rows: mcd.json, key: trainIdxs}'" in cli_here("audit", "all.txt", "mcd.json").stderr
    rows = generated({"train": {"file": "all.txt", "rows": "mcd.json", "key": "trainIdxs"}})
    assert [row["input"] for row in rows] == ["b twice", "a"]
    with pytest.raises(InputError, match="key: trainIdxs or key: testIdxs"):
        pairs_of("{file: all.txt, rows: mcd.json}")


def test_row_numbers_are_never_misapplied():
    write("all.txt", COMMANDS)
    write("rows.txt", "1\n4\n")
    with pytest.raises(InputError, match=r"rows\.txt, line 2: there is no row 4.*first_row: 1"):
        pairs_of("{file: all.txt, rows: rows.txt}")
    assert pairs_of("{file: all.txt, rows: rows.txt, first_row: 1}") == [("a", "A"), ("b twice", "B B")]
    write("gaps.jsonl", '{"input": "a", "output": "A"}\n{}\n' * 5)
    with pytest.raises(InputError, match="row numbers are ambiguous"):
        pairs_of("{file: gaps.jsonl, rows: rows.txt}")


def test_a_row_of_dashes_is_kept_or_noted():
    rows = ["+-,-+", "---,---", "--+,+--"]
    for order in (rows, rows[1:] + rows[:1]):
        assert len(pairs_of(write("a.csv", "\n".join(["input,output", *order])))) == 3
    assert "rows of dashes passed over: 1" in notes_on("b.csv", "input,output\n-----,------\n1+1,2\n")
    with pytest.raises(InputError, match="line 2: the answer is missing"):
        pairs_of(write("c.csv", "input,output\n---,\n"))


@pytest.mark.parametrize(
    ("rows", "cell"),
    [
        ("cube 2,8,1\ncube 99999,9.9997E+14,2\n", "line 3, '9.9997E+14'"),
        ("cube 2,8,1\ncube 3,#NUM!,2\n", "line 3, '#NUM!'"),
        ("12,21,1\n1.11111E+11,7,2\n", "line 3, '1.11111E+11'"),
        ("1+1,2,#REF!\n1+2,3,2\n", "line 2, '#REF!'"),
        ("1+1,2,1\n4,4,1\n1+2,3,1\n", "line 3, '4'"),
        ("1+1,2,1\n3-Apr,-1,1\n1+2,3,1\n", "line 3, '3-Apr'"),
        ("2/4,2-Jan,1\n", "line 2, '2-Jan'"),
    ],
)
def test_spreadsheet_damage_is_reported_in_any_column(rows, cell):
    findings = compgen.audit([write("a.csv", "input,output,level\n" + rows)])["findings"]
    (damage,) = [finding for finding in findings if "spreadsheet" in finding["message"]]
    assert cell in damage["message"]
    assert damage["severity"] == "warning"


def test_a_column_of_dates_is_no_damage():
    assert notes_on("a.csv", "input,output,day\n1+1,2,2026-03-04\n") == ""


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding_gives_the_same_text(encoding, mark):
    assert decode(f"{mark}6 × 7,é 五\r\n".encode(encoding), "a") == "6 × 7,é 五\n"


def test_an_older_encoding_is_never_guessed():
    for content in (
        "a\n6 × 7".encode("cp1252"),
        "a\nдом".encode("cp1251"),
        "a\n五".encode("shift_jis"),
        "é\n".encode() + b"\x81",
    ):
        with pytest.raises(InputError, match="line 2: not valid UTF-8 text; save the file as UTF-8"):
            decode(content, "a")
