"""Choosing columns, finding rows in JSON, and tables with no header."""

import json
from itertools import permutations

import pytest
from helpers import cli_here, write
from reading import generated, pairs_of, suggested_columns

import compgen
from generator.common.errors import InputError
from generator.readers import read_problems, read_table
from generator.readers.columns import PreferredColumns

SUMS = [{"input": "(2 + 3) * -4 =", "target": "-20"}, {"input": "8 - 1 =", "target": "7"}]
READ_SUMS = [("(2 + 3) * -4", "-20"), ("8 - 1", "7")]
LOGGED = "".join(
    json.dumps({"doc_id": number, "doc": row, "target": row["target"], "resps": [["1"]]}) + "\n"
    for number, row in enumerate(SUMS)
)
STORIES = [
    {"Body": "A box has 4 pens and gains 1.", "Question": "How many now?", "Answer": 5.0},
    {"Body": "A bag has 9 nuts and loses 2.", "Question": "How many now?", "Answer": 7.0},
]


@pytest.mark.parametrize(
    "document",
    [{"canary": "x", "examples": SUMS}, {"keywords": ["a"], "items": SUMS}, {"name": "x", "data": {"rows": SUMS}}],
)
def test_rows_are_taken_from_a_json_files_only_list_of_them(document):
    assert pairs_of(write("task.json", json.dumps(document))) == READ_SUMS


def test_one_of_several_lists_is_chosen_as_the_refusal_says():
    write("all.json", json.dumps({"train": SUMS[:1], "test": SUMS[1:]}))
    assert "'{file: all.json, key: train}'" in cli_here("audit", "all.json").stderr
    assert pairs_of("{file: all.json, key: test}") == READ_SUMS[1:]


def test_a_dotted_path_reaches_into_objects_and_lists():
    path = write("samples.jsonl", LOGGED)
    assert pairs_of(path, input="doc.input") == READ_SUMS
    assert pairs_of(path, input="doc.input", output="resps.0.0") == [(text, "1") for text, _ in READ_SUMS]
    with pytest.raises(InputError, match="line 1: the input is missing"):
        pairs_of(path, input="doc.absent")


def test_query_and_response_are_usual_names():
    path = write("sums.json", '{"query": "2+9=", "response": "11"}\n{"query": "8÷4=", "response": "2.0000"}')
    assert pairs_of(path) == [("2+9", "11"), ("8/4", "2")]


def test_several_columns_join_into_the_input():
    write("stories.json", json.dumps(STORIES))
    rows = generated({"train": "stories.json"}, columns={"input": ["Body", "Question"]})
    assert [row["input"] for row in rows] == [f"{row['Body']} {row['Question']}" for row in STORIES]
    assert rows[0]["facts"] == {}


@pytest.mark.parametrize("flags", [["Body,Question"], ["[Body, Question]"], ["1", "--input-column", "2"]])
def test_the_command_line_joins_columns_too(flags):
    result = cli_here("audit", write("stories.json", json.dumps(STORIES)), "--json", "--input-column", *flags)
    assert json.loads(result.stdout)["files"][0]["duplicates"] == 0


def test_a_column_that_may_belong_to_the_input_must_be_taken_or_left():
    with pytest.raises(InputError, match="--input-column body,question"):
        pairs_of(write("stories.json", json.dumps(STORIES)))
    verbs = write("verbs.csv", "input,output,tense\ngo,went,past\ngo,goes,now\n")
    with pytest.raises(InputError, match=r"--input-column input,tense.*To leave it out, give --input-column input\b"):
        pairs_of(verbs)
    assert pairs_of(verbs, input="input") == [("go", "went"), ("go", "goes")]


@pytest.mark.parametrize("header", ["", "Source\tTarget\n", "mark\tsum\n"])
def test_positions_skip_a_header_if_there_is_one(header):
    assert pairs_of(write("a.tsv", header + "3\t1+2\n9\t4+5\n"), input=2, output=1) == [("1+2", "3"), ("4+5", "9")]


def test_positions_count_an_unnamed_column_and_yield_to_the_names_that_pandas_gives():
    assert pairs_of(write("a.csv", ",q,a\n0,1+2,3\n1,2+2,4\n"), input=2, output=3) == [("1+2", "3"), ("2+2", "4")]
    assert pairs_of(write("b.csv", "0,1\n1+2,3\n"), input="0", output="1") == [("1+2", "3")]
    assert pairs_of(write("c.csv", "12,21\n2,1\n"), input=2, output=1) == [("21", "12"), ("1", "2")]


def test_a_header_that_looks_like_a_row_can_be_declared():
    write("a.tsv", "left\tright\nab\tba\n")
    assert pairs_of("{file: a.tsv, header: true}", input=1, output=2) == [("ab", "ba")]


@pytest.mark.parametrize("columns", [{"input": 0, "output": 1}, {"input": 1, "output": 3}, {"input": 1, "output": 1}])
def test_impossible_positions_are_refused(columns):
    with pytest.raises(InputError, match="has 2 columns, counted from 1"):
        pairs_of(write("a.tsv", "ab\tba\ncd\tdc\n"), **columns)


def test_positions_are_refused_where_json_keys_move():
    with pytest.raises(InputError, match=r"line 2.*choose columns by name"):
        pairs_of(write("a.jsonl", '{"q": "a", "r": "b"}\n{"r": "d", "q": "c"}\n'), input=1, output=2)


def test_a_runs_positions_do_not_turn_round_a_file_in_our_own_layout():
    (problem,) = read_problems(write("a.csv", "input,output\nab,c\n"), PreferredColumns(input=2, output=1)).problems
    assert problem.input == "ab"


GUESSED = {
    "labels first": (["7\t[MAX 2 7 ]", "1\t( ( ( [MIN 1 ) 4 ) ] )"], {("[MAX 2 7 ]", "7")}),
    "features": (["dax\tdaxed\tV;PST", "dax\twill dax\tV;FUT", "fep\tfeps\tN;PL"], {("dax V;PST", "daxed")}),
    "features second": (["dax\tV;PST\tdaxed", "dax\tV;FUT\twill dax"], {("dax V;PST", "daxed")}),
    "primitives": (["Ava\tAva\tprim", "Ava ran .\trun ( Ava )\tin", "A cat ate .\teat ( cat )\tin"], {("Ava", "Ava")}),
    "sounds": (["a\ta", "cab\tk a b", "bad\tb a d"], {("cab", "k a b")}),
    "a number among sums": (["5,5", "1+2,3", "2*2,4"], {("5", "5"), ("1+2", "3")}),
}


@pytest.mark.parametrize("name", GUESSED)
def test_a_guessed_layout_does_not_depend_on_the_first_row(name):
    lines, expected = GUESSED[name]
    readings = {frozenset(pairs_of(write("a.txt", "\n".join(order)))) for order in permutations(lines)}
    (reading,) = readings
    assert len(reading) == len(lines)
    assert expected <= reading


AMBIGUOUS = {
    "words.tsv": ("abc\tcba\nde\ted\n", ("abc", "cba")),
    "tenses.tsv": ("go\twill go\tfuture\ngo\twent\tpast\n", ("go future", "will go")),
    "tagged.tsv": ("step\tcopy A B\tA B\nstep\tswap A B\tB A\n", ("copy A B", "A B")),
    "ids.tsv": ("1\twalk twice\tW W\n2\trun\tR\n", ("walk twice", "W W")),
    "numbers.csv": ("1+2,1,3\n4+4,1,8\n", ("1+2", "3")),
    "odd-header.csv": ("Sums\nid,my sum,its value\n1,1+2,3\n2,2+2,4\n", ("1+2", "3")),
    "unknown-header.tsv": ("spelling\tsounds\ncab\tk a b\nbad\tb a d\ndab\td a b\n", ("cab", "k a b")),
    "two-answers.csv": ("input,answer,target\n1+1,2,3\n", ("1+1", "2")),
    "nested.jsonl": (LOGGED, READ_SUMS[0]),
    "pairs.json": ('[["1+2", "3"]]', ("1+2", "3")),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_a_refusal_prints_the_option_that_reads_the_file(name):
    content, first = AMBIGUOUS[name]
    path = write(name, content)
    assert pairs_of(path, **suggested_columns(path))[0] == first


def test_a_table_needs_no_column_of_answers():
    table = read_table(write("a.csv", "Title\nID,My Guess\n1,\n2,5\n"), ["id"])
    assert table.rows == [(3, {"id": "1", "my_guess": ""}), (4, {"id": "2", "my_guess": "5"})]


@pytest.mark.parametrize("name", ["ops", "depth", "shape", "operator", "answer_digits", "labels", "facts", "modulus"])
def test_a_column_named_like_one_of_ours_changes_nothing_for_word_data(name):
    rows = "hop twice,H H,1.0\nspin twice,S S,2\nhop and spin,H S,many\n"
    ours, other = (compgen.audit([write("a.csv", f"input,output,{each}\n{rows}")]) for each in (name, "count"))
    assert ours["files"][0]["tokens"] == "words"
    assert ours == other


def test_a_column_named_modulus_counts_only_if_the_answers_are_reduced():
    for rows in ("5+6,4,7\n3*4,5,7\n", "5+6,11,7\n8/2,4,7\n"):
        (file,) = compgen.audit([write("a.csv", "input,output,modulus\n" + rows)])["files"]
        assert (file["checked_answers"], file["wrong_answers"]) == (2, 0)
