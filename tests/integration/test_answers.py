"""Outside predictions as people really save them, the cures that errors suggest, and `--limit`."""

import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_refused, cli_here, read_jsonl, run_folder, write
from outside import table, value, without_report

import compgen

CASES = Path(__file__).with_name("answers")
LAST = {"extract": "last-number"}
pytestmark = pytest.mark.usefixtures("no_figures")


def score(case, file, **options):
    with without_report():
        compgen.score(CASES / case / "study.yaml", CASES / case / file, "out", quiet=True, **options)
    return compgen.load_predictions("out")


@pytest.mark.parametrize("options", [{}, LAST])
@pytest.mark.parametrize(
    ("case", "file", "answers", "right"),
    [
        ("latex-fraction", "replies.jsonl", ["5/8", "-7/12", "3/5", "1/3"], 3),
        ("latex-thousands", "replies.jsonl", ["7250", "13000", "31418", "6000", "1250"], 4),
        ("sign-after-chinese", "replies.jsonl", ["-26", "-34", "-19"], 2),
        ("think-block-scored", "replies.jsonl", ["84", "61", ""], 1),
    ],
)
def test_numbers_are_read_whole(case, file, answers, right, options):
    rows = score(case, file, **options)
    assert list(rows["prediction"].fillna("")) == answers
    assert rows["correct"].sum() == right


@pytest.mark.parametrize(
    ("case", "file", "options", "right", "rows"),
    [
        ("advice-counts-cut-off", "results.jsonl", {}, 1, 2),
        ("fairseq-hypothesis-lines", "hypotheses.txt", {}, 4, 4),
        ("fairseq-hypothesis-lines", "generate-test.txt", {}, 4, 4),
        ("gsm8k-default-scorer", "mine.csv", {}, None, None),
        ("inspect-log-cure-fails", "log.json", {}, 3, 4),
        ("inspect-log-cure-fails", "log.json", {"columns": {"prediction": "output.completion"}}, 3, 4),
        ("reply-with-comma-and-line-break", "replies.csv", {}, 2, 2),
        ("responses-batch-missing", "results.jsonl", {}, 4, 4),
        ("rows-keyed-by-number", "sums.json", {}, 4, 4),
        ("rows-keyed-by-number", "sums.json", {"columns": {"input": "origin_prompt"}}, 4, 4),
        ("score-missing-rows-count-wrong", "limit.csv", {"missing": "skip"}, 5, 5),
        ("score-missing-rows-count-wrong", "limit.csv", {"missing": "wrong"}, 5, 20),
        ("score-right-number-other-spelling", "latex.csv", LAST, None, None),
        ("score-right-number-other-spelling", "sheet.csv", {}, None, None),
        ("score-takes-gold-column", "mine.csv", {"columns": {"prediction": "model_answer"}}, 0, None),
        ("think-block-scored", "replies.jsonl", {"extract": r"\\boxed\{([^}]*)\}"}, 1, 3),
    ],
)
def test_a_file_gets_its_known_score(case, file, options, right, rows):
    """None stands for every row of the file."""
    scored = score(case, file, **options)
    assert len(scored) == (rows or len(scored))
    assert scored["correct"].sum() == (len(scored) if right is None else right)


@pytest.mark.parametrize(
    ("case", "file", "message"),
    [
        ("score-missing-rows-count-wrong", "limit.csv", "of 20, 15 missing"),
        ("score-missing-rows-count-wrong", "from1.csv", "count the rows from 0"),
        ("score-takes-gold-column", "mine.csv", "'response' or 'model_answer'"),
        ("score-takes-gold-column", "test.csv", "may be the data's own"),
    ],
)
def test_a_file_that_would_get_a_false_score_is_refused(case, file, message):
    with pytest.raises(compgen.InputError, match=message):
        score(case, file)


def test_the_data_itself_is_no_prediction():
    write("test.txt", "1+1=2\n1+2=3\n")
    with pytest.raises(compgen.InputError, match="the study's own data"):
        compgen.score({"data": {"task": "files", "splits": {"test": "test.txt"}}}, "test.txt", "out", quiet=True)


def test_a_valid_csv_is_read_by_audit_too():
    path = write("a.csv", table([("input", "output"), ("Two, and\nthree?", "First, add.\nSo, 1,200"), ("b", "c")]))
    assert compgen.audit([path])["files"][0]["rows"] == 2


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("input,prediction\n1+1,2\n", ""),
        ("input,prediction\n1+1,2\n2+2,\n", ""),
        ("input,prediction\n1+1,2\n2+2,0E+01\n", ""),
        ("input,mine\n1+1,2\n2+2,4\n", "mine"),
        ("input,response\n1+1,2\n2+2,4\n", "response"),
        ("input,pred,hypothesis\n1+1,2,0\n2+2,4,0\n", "pred"),
        ("a,b,prediction\n1+1,2+2,2\n2+2,1+1,4\n", "a"),
        ('{"x": [{"q": "1+1", "said": {"text": "2"}}], "y": [{"q": "2+2", "said": {"text": "4"}}]}', "said.text"),
        ("2\n4\n", "test"),
    ],
)
def test_every_option_that_an_error_suggests_works(content, name):
    write("test.csv", "input,output\n1+1,2\n2+2,4\n")
    write("val.csv", "input,output\n3+1,4\n3+2,5\n")
    write("study.yaml", "data: {task: files, splits: {val: val.csv, test: test.csv}}")
    command = ["score", "study.yaml", write("model.txt", content)]
    refusal = cli_here(*command, "--out", "out")
    assert_refused(refusal)
    cures = re.findall(r"--missing \w+|--[a-z-]+", refusal.stderr)
    assert cures
    for number, cure in enumerate(cures):
        done = cli_here(*command, *shlex.split(cure if " " in cure else f"{cure} {name}"), "--out", f"out{number}")
        assert done.returncode == 0, done.stderr
        assert compgen.load_predictions(f"out{number}")["correct"][0]


SPLITS = {"train": [{"ops": 1, "count": 20}], "test": [{"ops": 2, "count": 60}, {"ops": 3, "count": 20}]}
STUDY = {"data": {"task": "expressions", "splits": SPLITS}, "seeds": [0]}


def test_a_limit_takes_the_same_rows_in_every_command_and_keeps_the_mix():
    compgen.export(STUDY, "table", kind="jsonl", limit=8)
    compgen.export(STUDY, "lines", kind="tsv", limit=8)
    exported = read_jsonl("table/test.jsonl")
    inputs = [row["input"] for row in exported]
    assert Counter(row["ops"] for row in exported) == {2: 6, 3: 2}
    assert len(read_jsonl("table/train.jsonl")) == 20
    assert list(pd.read_csv("lines/test.tsv", sep="\t", header=None)[0]) == inputs

    write("study.yaml", json.dumps(STUDY))
    write("model.txt", "\n".join(map(value, inputs)))
    done = cli_here("score", "study.yaml", "model.txt", "--limit", 8, "--out", "scored")
    assert "8 of the 80 rows of test" in done.stdout
    rows = compgen.load_predictions("scored")
    assert list(rows["input"]) == inputs
    assert rows["correct"].all()
    for path in Path("scored/tables").glob("*.tex"):
        assert "8 of the 80 rows" in path.read_text().partition(r"\begingroup")[2], path
    assert list(pd.read_csv("scored/tables/main_results.csv")["rows_in_split"]) == [80]


def test_a_limit_trains_nothing_again_and_loses_no_prediction():
    study = STUDY | {
        "models": {"m": {"arch": "lstm", "embedding": 8, "hidden": 8}},
        "train": {"epochs": 1, "select": "last"},
    }

    def run(limit):
        report = compgen.run_study(study, "out", limit=limit, device="cpu", quiet=True)
        return list(report.tables["main_results"]["n"])

    assert run(None) == [80]
    folder = run_folder("out", "m")
    whole = shutil.copy(folder / "predictions.jsonl", "whole.jsonl")
    trained_at = (folder / "best.safetensors").stat().st_mtime_ns
    assert run(8) == [8]
    assert [read_jsonl(path) for path in Path("out/previous").glob("*/*.jsonl")] == [read_jsonl(whole)]
    assert run(None) == [80]
    assert (folder / "best.safetensors").stat().st_mtime_ns == trained_at
