import csv
import gzip
import io
import json
from contextlib import suppress

import pandas as pd
import pytest
from helpers import write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from generator.common import limits
from generator.common.errors import InputError
from generator.readers import read_problems
from generator.readers.columns import Columns

PAIRS = [("(19 * 19) + 1", "362"), ("007 - 9", "-2"), ("84 / 2", "042"), ("84 / 2", "042"), ("50 * 25", "1250")]
CSV = "input,output\n" + "".join(f"{text},{answer}\n" for text, answer in PAIRS)
ROWS = [{"input": text, "output": answer} for text, answer in PAIRS]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
LINES = "".join(f"{text}={answer}\n" for text, answer in PAIRS)
reuses_its_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def pairs_in(name, content, **options):
    return [(problem.input, problem.answer) for problem in read_problems(write(name, content), **options).problems]


SAME_DATA = {
    "clean.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16-no-mark.txt": LINES.encode("utf-16-be"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + CSV.replace(",", ";"),
    "tabs.tsv": CSV.replace(",", "\t"),
    "header-case.csv": CSV.replace("input,output", " Expression , ANSWER"),
    "blank-rows.csv": "\n" + CSV.replace("\n", "\n,\n\n"),
    "title.csv": "My sums, March 2026\n,\n" + CSV,
    "joined.csv": CSV.replace("50 *", "input,output\n50 *"),
    "signs.csv": CSV.replace("*", "×").replace("/", "÷").replace("-", "−"),
    "floats.csv": CSV.replace("362", "362.0").replace("-2", "-2.00"),
    "german.csv": CSV.replace(",", ";").replace("362", "362,0").replace("1250", "1.250"),
    "thousands.csv": CSV.replace("1250", '"1,250"').replace("-2", "(2)"),
    "kept-as-text.csv": CSV.replace("042", "'042"),
    "pandas.csv": pd.DataFrame(ROWS).to_csv(),
    "no-header.csv": CSV.partition("\n")[2],
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "rows.jsonl": JSONL,
    "rows.txt": JSONL.replace('"362"', "362.0").replace('"-2"', "-2"),
    "list.json": json.dumps(ROWS, indent=2),
    "published.json": json.dumps({"study": "x", "data": ROWS}, indent=2),
    "rows.parquet": pd.DataFrame(ROWS).to_parquet(),
    "rows.parquet.gz": gzip.compress(pd.DataFrame(ROWS).to_parquet()),
    "equation-title.txt": "Addition set 2, range = 0 to 9\nseed=42\n" + LINES,
    "one-column.csv": "".join(f'"{line}",\n' for line in LINES.splitlines()),
    "prompts.csv": LINES.replace("=", "=,"),
    "markdown.md": "".join(
        f"| {row.replace(',', ' | ')} |\n" for row in CSV.replace("\n", "\n---,---\n", 1).splitlines()
    ),
    "data-column.jsonl": JSONL.replace("}", ', "data": []}'),
    "sums.txt": LINES,
    "typed.txt": "Homework 3\n# mine\n" + LINES.replace("=", " = ").rstrip(),
}


@pytest.mark.parametrize("name", SAME_DATA)
def test_files_as_people_save_them(name):
    assert pairs_in(name, SAME_DATA[name]) == PAIRS


BAD_DATA = {
    "empty.csv": ("", "holds no rows"),
    "header-only.csv": ("input,output\n", "holds no rows"),
    "odd-header.csv": (CSV.replace("input,output", "foo,bar"), "no columns named 'input' and 'output'"),
    "odd-header.tsv": ("my sum\tits value\n1+1\t2\n", "no columns named"),
    "two-answers.csv": ("input,answer,target\n1+1,2,2\n", "both 'answer' and 'target'"),
    "twice.csv": ("input,output,Output\n1+1,2,3\n", "line 1.*repeated"),
    "no-answer.csv": (CSV.replace("-2", ""), "line 3: the answer is missing"),
    "total.csv": (CSV + "Total,1694\n", "line 7.*total"),
    "subtotal.csv": (CSV.replace("007", "Subtotal,362\n007"), "line 3.*total"),
    "run-together.txt": (LINES.replace("\n", ",easy\n"), "line 1.*further cell"),
    "wordy-header.tsv": ("input text\ttarget text\nwalk twice\tW W\n", "no columns named"),
    "ids.tsv": ("1\twalk twice\tW W\n", "no columns named"),
    "splits.json": (json.dumps({"train": ROWS, "data": ROWS}), "rows under 'train'"),
    "nan.csv": (CSV.replace("-2", "NaN"), "line 3: the answer is missing"),
    "bare-comma.csv": (CSV.replace("1250", "1,250"), "line 6: there are more cells"),
    "ambiguous.csv": (CSV.replace("1250", "1.251"), "line 6.*could mean 1.251 or 1251"),
    "rounded.csv": (CSV.replace("1250", "1.3E+03"), "line 6.*lost digits"),
    "open-quote.csv": (CSV.replace("007", '"007'), "line 3.*quotation"),
    "two-quotes.csv": (CSV.replace("007", '"007').replace("* 25", '* 25"'), "line 3.*swallows"),
    "sorted.csv": ("1+1,2\n" + CSV, "line 1.*above the header"),
    "latin.csv": ((CSV + "é,1\n").encode("latin-1"), "line 7.*UTF-8"),
    "book.xlsx": (b"PK\x03\x04abc", "spreadsheet"),
    "cut.gz": (gzip.compress(CSV.encode())[:-9], "damaged gzip"),
    "cut.parquet": (pd.DataFrame(ROWS).to_parquet()[:-9], "not a readable Parquet"),
    "cut.jsonl": (JSONL[:-9], "line 5: not valid JSON"),
    "twice.jsonl": ('{"input": "1", "output": "1", "output": "2"}', "repeated"),
    "deep.json": ("[" * 100_000, "nests past"),
    "cut.txt": (LINES + "3 + 4\n", "line 6"),
    "cut-first.txt": ("3 + 4\n" + LINES, "line 1"),
    "long.txt": (LINES + "a" * 100_001 + "=b", "line 6.*limit of 100,000"),
}


@pytest.mark.parametrize("name", BAD_DATA)
def test_a_bad_file_gets_its_cause_and_place(name):
    content, message = BAD_DATA[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        pairs_in(name, content)


def test_the_size_limit_counts_unpacked_bytes(monkeypatch):
    monkeypatch.setattr(limits, "DATA_FILE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        pairs_in("big.gz", gzip.compress(b"1+1=2\n" * 200_000))


def test_a_wrong_answer_is_not_mended_and_what_is_skipped_is_noted():
    file = read_problems(write("a.csv", "Title\ninput,output\n1+1,3.0\n1.5+0.5,2.0\n"))
    assert [problem.answer for problem in file.problems] == ["3", "2.0"]
    assert "'Title'" in file.notes[0]
    assert "'3.0'" in file.notes[1]


def test_answers_are_tidied_only_where_they_are_numbers():
    assert pairs_in("a.csv", "input,output\n0/-5,-0.0\n1/40000,2.5e-05\n") == [("0/-5", "0"), ("1/40000", "0.000025")]
    assert pairs_in("b.csv", 'input,output\n10,"1,0"\n12,"1,2"\n') == [("10", "1,0"), ("12", "1,2")]
    assert pairs_in("c.tsv", '" Hi " said Emma .\tsay ( x )\n') == [('" Hi " said Emma .', "say ( x )")]


def test_extra_columns_become_facts_but_recorded_ones_do_not_replace_the_truth():
    (problem,) = read_problems(
        write("a.csv", "Q,A,Level,depth,operator\n-3 + 4*2,5,2.0,9,add\n"), Columns(input="q", output="a")
    ).problems
    assert problem.facts == {
        "ops": 2,
        "depth": 2,
        "shape": "balanced",
        "operator": ["+", "*"],
        "answer_digits": 1,
        "level": "2",
        "operator_column": "add",
    }
    assert problem.fields == {"depth": "9"}


def test_scan_cogs_pcfg_and_gpt3():
    assert pairs_in("scan.txt", "IN: jump  twice OUT: I_JUMP I_JUMP\r\n") == [("jump twice", "I_JUMP I_JUMP")]
    (cogs,) = read_problems(
        write("gen.tsv", "A box burned .\tbox ( x _ 1 ) AND f ( x _ 2 , x _ 1 ) ; g\tsome_case\n")
    ).problems
    assert (cogs.answer, cogs.facts) == ("box ( x _ 1 ) AND f ( x _ 2 , x _ 1 ) ; g", {"category": "some_case"})
    write("train.tgt.gz", gzip.compress(b"B2 A1\nA1 B2\n"))
    write("train.src", "reverse A1 B2\nappend A1 , B2\n")
    for name in ("train", "train.src", "train.tgt.gz"):
        assert [problem.answer for problem in read_problems(name).problems] == ["B2 A1", "A1 B2"]
    with pytest.raises(InputError, match="has 1 lines but"):
        pairs_in("train.src", "reverse A1 B2\n")
    question = {"context": "\n\nQ: What is 17 minus 24?\n\nA:", "completion": " -7"}
    assert pairs_in("gpt3.jsonl", json.dumps(question)) == [("17 - 24", "-7")]


def test_the_real_files(reference):
    for path in (reference / "gpt3-arithmetic").glob("*.jsonl"):
        problems = read_problems(path).problems
        assert len(problems) == 2000
        assert all(problem.facts["ops"] for problem in problems)
    jump = read_problems(reference / "scan/tasks_train_addprim_jump.txt").problems
    assert (len(jump), sum(problem.input == "jump" for problem in jump)) == (14_670, 1_467)
    assert len(read_problems(reference / "lee2023/add3_test_original.txt").problems) == 9_900


words = st.text("abé,;\"'| =", max_size=8).map(lambda text: f"w{text}w")


@reuses_its_folder
@given(
    st.lists(st.tuples(words, words), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_pythons_writers_write_is_read_back(pairs, delimiter, ending, encoding, quoting):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(
        [("input", "output"), *pairs]
    )
    assert pairs_in("table", table.getvalue().encode(encoding)) == pairs
    lines = ending.join(json.dumps({"input": text, "output": answer}, ensure_ascii=False) for text, answer in pairs)
    assert pairs_in("lines", lines.encode(encoding)) == pairs


@reuses_its_folder
@given(st.sampled_from(sorted(SAME_DATA)), st.integers(0, 10**6), st.binary(max_size=3), st.integers(0, 3))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(name, place, inserted, removed):
    content = SAME_DATA[name] if isinstance(SAME_DATA[name], bytes) else SAME_DATA[name].encode()
    place %= len(content)
    with suppress(InputError):
        pairs = pairs_in(name, content[:place] + inserted + content[place + removed :])
        assert all(text and answer for text, answer in pairs)
