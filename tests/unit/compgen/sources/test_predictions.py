"""`arch: predictions` and `score`: every layout, the join, and what is refused."""

import gzip
import html
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_refused, cli_here, read_jsonl, run_folder, write
from outside import INPUTS, TEST, scored, study, table, value, without_report

import compgen

ANSWERS = ["-7", "1201", "20"]  # the second is wrong
PAIRS = list(zip(TEST, ANSWERS, strict=True))
SHUFFLED = PAIRS[::-1]
CSV = table([("input", "prediction"), *SHUFFLED])
LINES = "-7\n1201\n20\n"


@pytest.fixture
def trained(stored):
    return stored / "finished/architectures"


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def sample(text, raw, filtered):
    return {
        "doc_id": 0,
        "doc": {"question": text, "answer": value(text)},
        "resps": [[raw]],
        "filtered_resps": [filtered],
    }


def result(name, text, finish_reason="stop"):
    choice = {"message": {"content": text}, "finish_reason": finish_reason}
    return {"custom_id": name, "response": {"status_code": 200, "body": {"choices": [choice]}}, "error": None}


def parquet():
    file = io.BytesIO()
    pd.DataFrame({"input": TEST, "prediction": list(map(int, ANSWERS))}).to_parquet(file)
    return file.getvalue()


LAYOUTS = {
    "plain.csv": CSV,
    "excel.csv": b"\xef\xbb\xbf" + table([("Input", "Prediction"), *SHUFFLED], ";").replace("\n", "\r\n").encode(),
    "with-gold.csv": table([("input", "output", "pred"), *((text, value(text), answer) for text, answer in SHUFFLED)]),
    "other-name.csv": table([("sum", "prediction"), *SHUFFLED]),
    "pandas.csv": table([("", "input", "prediction"), *((0, text, f"{answer}.0") for text, answer in SHUFFLED)]),
    "respelled.csv": table([("input", "prediction"), *((text.replace(" ", "") + "=", it) for text, it in SHUFFLED)]),
    "headerless.tsv": table(SHUFFLED, "\t"),
    "equations.txt": "".join(f"{text}={answer}\n" for text, answer in SHUFFLED),
    "by-id.csv": table([("id", "prediction"), ("test-2", "20"), ("test-1", "1201"), ("test-0", "-7")]),
    "rows.jsonl.gz": gzip.compress(
        json_lines({"input": text, "prediction": int(it)} for text, it in SHUFFLED).encode()
    ),
    "rows.json": json.dumps([{"input": text, "prediction": answer} for text, answer in SHUFFLED]),
    "rows.parquet": parquet(),
    "lines.txt": LINES,
    "lines-and-blanks.txt": LINES + "\n\n",
    "one-column.csv": "prediction\n" + LINES,
    "tokens.tgt": "- 7\n1 2 0 1\n2 0\n",
    "samples.jsonl": json_lines(sample(text, f"It is {answer}.", answer) for text, answer in SHUFFLED),
    "batch.jsonl": json_lines(result(f"test-{row}", ANSWERS[row]) for row in (2, 0, 1)),
    "generate-test.txt": "".join(
        f"S-{row}\t{TEST[row]}\nH-{row}\t-0.1\t{' '.join(ANSWERS[row])}\nH-{row}\t-2.5\t0\n" for row in (2, 0, 1)
    ),
    "hypotheses.txt": "".join(f"H-{row}\t-0.1\t{' '.join(ANSWERS[row])}\n" for row in (2, 0, 1)),
    "list.json": json.dumps([-7, "1201", 20], indent=1),
    "tokens.tsv": table([(" ".join(text.replace(" ", "")), " ".join(answer)) for text, answer in SHUFFLED], "\t"),
    "keyed.json": json.dumps({str(row): {"prompt": text, "pred": it} for row, (text, it) in enumerate(SHUFFLED)}),
    "keyed-by-id.json": json.dumps({f"test-{row}": {"pred": ANSWERS[row]} for row in (2, 0, 1)}),
    "input-to-answer.json": json.dumps(dict(SHUFFLED)),
    "id-to-answer.json": json.dumps({f"test-{row}": ANSWERS[row] for row in (2, 0, 1)}),
    "two-lists.json": json.dumps(
        {name: [{"input": text, "pred": it}] for name, (text, it) in zip("abc", PAIRS, strict=True)}
    ),
    "inspect.json": json.dumps(
        {
            "plan": {"steps": [{"solver": "generate"}]},
            "samples": [
                {"id": 1, "input": text, "output": {"choices": [{"message": {"content": it}, "stop_reason": "stop"}]}}
                for text, it in SHUFFLED
            ],
        }
    ),
    "responses.jsonl": json_lines(
        {
            "custom_id": f"test-{row}",
            "response": {
                "body": {
                    "status": "completed",
                    "output": [{"type": "reasoning"}, {"type": "message", "content": [{"text": answer}]}],
                }
            },
        }
        for row, answer in enumerate(ANSWERS)
    ),
    "working.csv": table(
        [("input", "response"), *((text, f"First, think.\nSo, it is {it}.") for text, it in SHUFFLED)]
    ),
    "repeated.csv": table([("input", "prediction"), *SHUFFLED, *PAIRS]),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_rows(name):
    rows = scored(name, LAYOUTS[name])
    assert rows[["split", "input", "prediction", "correct"]].to_numpy().tolist() == [
        ["test", text, answer, answer == value(text)] for text, answer in PAIRS
    ]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (table([(2, answer, text) for text, answer in SHUFFLED]), {"input": 3, "prediction": 2}),
        (table([("input", "output"), *SHUFFLED]), {"prediction": "output"}),
        (
            json_lines({"q": {"text": text}, "out": [it]} for text, it in SHUFFLED),
            {"input": "q.text", "prediction": "out.0"},
        ),
        (
            table([("a", "b", "prediction"), *((*text.split(" ", 1), it) for text, it in SHUFFLED)]),
            {"input": ["a", "b"]},
        ),
    ],
)
def test_columns_are_chosen_by_position_name_or_path(content, columns):
    assert list(scored("model.txt", content, columns=columns)["prediction"]) == ANSWERS


def test_rows_without_an_answer_are_refused_unless_missing_says_what_to_do():
    inputs = {**INPUTS, "test": [*TEST, "(5 + 5)", "(6 + 6)"]}
    results = [
        result("test-0", "-7", "length"),
        result("test-1", None),
        {"custom_id": "test-2", "response": None, "error": {"code": "server_error"}},
        {"custom_id": "test-4", "response": {"status_code": 500, "body": None}, "error": None},
        {"custom_id": "test-4", "response": {"choices": [{"text": "12\n(1 + 1)=", "finish_reason": "length"}]}},
    ]
    with pytest.raises(compgen.InputError, match="of 5, 1 failed and 1 missing"):
        scored("batch.jsonl", json_lines(results), study(inputs=inputs))
    rows = scored("batch.jsonl", json_lines(results), study(inputs=inputs), missing="skip")
    assert list(rows["input"]) == [*TEST[:2], "(6 + 6)"]
    rows = scored("batch.jsonl", json_lines(results), study(inputs=inputs), missing="wrong")
    assert list(rows["unanswered"].fillna("")) == ["cut off", "unreadable", "failed", "missing", ""]
    assert list(rows["correct"]) == [False, False, False, False, True]


def test_a_spreadsheets_way_of_showing_a_number_is_no_mistake():
    shown = table([("input", "prediction"), *zip(TEST, ["(7)", "1.2E+03", "(20)"], strict=True)])
    assert list(scored("model.csv", shown)["correct"]) == [True, True, False]


def test_an_unknown_token_spoils_only_its_own_row():
    assert list(scored("model.txt", "- 7\n<unk>\n2 0\n")["correct"]) == [True, False, True]
    assert list(scored("model.txt", "- 7\n1 2 0 0\n2 <unk> 0\n")["correct"]) == [True, True, False]


def test_a_perfect_response_is_scored_beside_the_true_answers():
    rows = [(text, value(text), value(text)) for text in TEST]
    assert scored("model.csv", table([("input", "output", "response"), *rows]))["correct"].all()


def test_a_split_that_only_shares_an_input_is_not_scored():
    overlapping = study(inputs={**INPUTS, "train": [*INPUTS["train"], TEST[0]], "val": [*INPUTS["val"], TEST[1]]})
    assert set(scored("model.csv", CSV, overlapping)["split"]) == {"test", "test_in_train"}


def test_a_rule_reads_the_raw_output_of_lm_eval_whatever_its_filters_found():
    samples = [
        sample(text, f"{text} is {value(text)}.", found) | {"filter": name}
        for text in TEST
        for name, found in (("strict", "[invalid]"), ("flexible", "1"))
    ]
    assert scored("samples.jsonl", json_lines(samples), extract="last-number")["correct"].all()
    assert scored("samples.jsonl", json_lines(samples))["correct"].all()


def test_lines_are_in_the_studys_format_and_a_prediction_is_an_answer():
    backwards = study(format="reversed-answer")
    texts = [compgen.FORMATS.parse("reversed-answer").target(compgen.solve(text)) for text in TEST]
    assert texts[1] == "0021"
    assert scored("lines.txt", "\n".join(texts), backwards)["correct"].all()
    assert list(scored("table.csv", CSV, backwards)["prediction"]) == ANSWERS
    raw = table([("input", "prediction"), *zip(TEST, texts, strict=True)])
    assert scored("raw.csv", raw, backwards, extract="format")["correct"].all()


def test_gold_answers_with_working_are_read_as_replies_are(no_figures):
    gold = {"How many eggs?": "3 * 400 = <<3*400=1200>>1200\n#### 1,200", "How many hens?": "2 + 1 = 3\n#### 3"}
    write("test.jsonl", json_lines({"question": text, "answer": answer} for text, answer in gold.items()))
    only_a_test = {"data": {"task": "files", "splits": {"test": "test.jsonl"}}}
    write(
        "llm.csv", table([("question", "response"), ("How many eggs?", "So $1200.00."), ("How many hens?", "3? No, 4")])
    )
    report = compgen.score(only_a_test, "llm.csv", "out", quiet=True)
    assert list(report.summary.query("slice == 'all'")["accuracy"]) == [0.5]
    assert list(compgen.load_predictions("out")["target"]) == ["1200", "3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "(1 - 8),7\n", r"line 5 answers '\(1 - 8\)' with '7', which conflicts with '-7' at .*line 4"),
        (table([("input", "output"), *PAIRS]), "no column 'prediction'.*--prediction-column"),
        (table([(text, value(text), answer) for text, answer in PAIRS]), "no header.*--prediction-column"),
        ("input,prediction\n(5 + 6),11\n", "none of the study's problems"),
        (json_lines([result("test-0_0123abcd", "-7")]), "none of the study's problems"),
        ("number,prediction\n1,-7\n2,5\n3,20\n", "no column holds the study's inputs"),
        ("1\n2\n3\n4\n5\n", "has 5 lines, but train has 4 rows, val has 2 rows, test has 3 rows"),
        (json_lines([{"custom_id": "test-0", "method": "POST", "body": {}}]), "requests; give the file of its results"),
        (json_lines([{**sample(TEST[0], "", ""), "resps": [[[-1.5, False]]]}]), "generate_until"),
        (CSV.replace("1201", ""), "1 missing"),
        (json_lines({"input": text, "pred": None if it == "20" else it} for text, it in PAIRS), "1 missing"),
        ("H-0\t-0.1\t- 7\nH-2\t-0.1\t2 0\n", "1 missing"),
        ("id,prediction\ntest-1,-7\ntest-2,1200\ntest-3,20\n", "count the rows from 0"),
        ("-0.1\t-7\n-0.3\t1200\n-0.2\t20\n", "more than an answer on each line"),
        ("3: 15\n0: 2\n2: 6\n1: 2\n", "more than an answer on each line"),
        (table([("input", "response"), *((text, value(text)) for text in TEST)]), "may be the data's own"),
        (table([("input", "response", "model_answer"), *((text, value(text), 0) for text in TEST)]), "could be"),
        (CSV.replace("1201", "1E+03"), "lost digits"),
        *((CSV.replace("1201", gap), "1 missing") for gap in ("NA", "NaN", "#DIV/0!")),
        ("input,prediction\n", "holds no rows"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(content, message):
    with pytest.raises(compgen.InputError, match=f"model.txt.*{message}"):
        compgen.score(study(), write("model.txt", content), "out", quiet=True)
    assert not Path("out").exists()


def test_lines_must_say_which_of_two_equal_splits_they_answer():
    equal = study(inputs={**INPUTS, "val": [*INPUTS["val"], "(7 * 7)"]})
    with pytest.raises(compgen.InputError, match=r"val or test.*--split"):
        scored("model.txt", LINES, equal)
    assert set(scored("model.txt", LINES, equal, splits="test")["split"]) == {"test"}
    assert set(scored("model.val.txt", LINES, equal)["split"]) == {"val"}
    write("both/val.txt", "1\n2\n3\n")
    write("both/test.txt", LINES)
    with without_report():
        compgen.score(equal, "both", "out", splits="test", quiet=True)
    assert list(compgen.load_predictions("out")["prediction"]) == ANSWERS


def test_each_file_is_a_seed_and_an_edit_makes_a_new_run():
    write("first/test.txt", LINES)
    write("first/val.txt", "9\n0\n")
    write("second.csv", CSV + "(3 * 3),9\n(4 - 9),5\n")
    two_seeds = study({"mine": {"arch": "predictions", "files": ["first", "second.csv"]}}, seeds=[7])

    def run(**overrides):
        with without_report():
            compgen.run_study(two_seeds, "out", overrides=overrides, quiet=True)
        return {run.seed: run.run for run in compgen.study_status("out").runs if run.state == "finished"}

    before = run()
    assert list(before) == [7, 0]
    assert run(train={"lr": 0.5, "stack": True}, decoder="sample") == before
    write("second.csv", CSV + "(3 * 3),8\n(4 - 9),5\n")
    after = run()
    assert after[7] == before[7]
    assert after[0] != before[0]
    write("second.csv", CSV)
    with pytest.raises(compgen.InputError, match="seed 7 answers val, test, but that of seed 0 answers test"):
        run()


def test_a_trained_runs_own_predictions_score_as_the_run_did(trained):
    own = run_folder(trained, "lstm") / "predictions.jsonl"
    data = json.loads((trained / "index.json").read_text())["study"]["data"]
    rows = scored("again.jsonl", own.read_bytes(), {"data": data}, splits=["val", "test"])
    columns = ["split", "input", "target", "correct", "constant_correct"]
    expected = [{key: row[key] for key in columns} for row in read_jsonl(own) if row["split"] in ("val", "test")]
    assert rows[columns].to_dict("records") == expected


def test_the_command_compares_files_and_the_report_outlives_them(no_figures):
    write("study.yaml", json.dumps(study({"lstm": "lstm"}, sweep={"train.lr": [0.1, 0.2]})))
    write("good.csv", CSV + "(100 + 1),101\n")
    write("poor.csv", table([("input", "prediction"), (TEST[0], "It is 7")]))
    done = cli_here("score", "study.yaml", "good.csv", "poor.csv", "--missing", "wrong", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert "of the 3 rows of test, those with no answer count as wrong: 2 missing" in done.stdout
    assert "1 rows of good.csv are in no split" in done.stdout
    assert "read from good.csv (the column 'prediction'" in done.stdout
    Path("good.csv").unlink()
    report = compgen.build_report("out")
    assert report.tables["comparisons"]["difference"].tolist() == [pytest.approx(2 / 3)]
    assert report.tables["error_kinds"].query("model == 'poor' and value == 'missing'")["mean"].tolist() == [
        pytest.approx(2 / 3)
    ]
    assert "read from good.csv (the column 'prediction', joined" in html.unescape(report.html.read_text())
    assert "AdamW" not in report.html.read_text().partition("<pre")[0]
    assert_refused(cli_here("predict", run_folder("out", "poor"), "1+1"), "not trained here")


def test_score_leaves_a_trained_study_alone(trained):
    assert_refused(cli_here("score", "smoke", write("a.csv", CSV), "--out", trained), "other models")


@pytest.mark.parametrize("header", [("input", "prediction"), ("input", "output", "prediction")])
def test_eval_refuses_a_file_of_predictions(trained, header):
    write("preds.csv", table([header, ["(1 - 8)", "-7", "5"][: len(header)]]))
    assert_refused(cli_here("eval", run_folder(trained, "lstm"), "preds.csv"), "preds.csv", "score STUDY")


def test_load_predictions_agrees_with_the_results(trained):
    rows = compgen.load_predictions(trained)
    by_ops = compgen.load_results(trained).query("slice == 'ops'")
    expected = {(row.model, row.seed, row.split, int(row.value)): row.correct for row in by_ops.itertuples()}
    assert rows.groupby(["model", "seed", "split", "ops"])["correct"].sum().to_dict() == expected


def test_load_predictions_warns_of_a_cut_off_file(trained):
    copy = shutil.copytree(trained, "copy")
    path = run_folder(copy, "lstm") / "predictions.jsonl"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.warns(UserWarning, match="left out; it is damaged"):
        assert path.parent.name not in set(compgen.load_predictions(copy)["run"])


def test_a_fact_never_replaces_one_of_our_columns():
    write("test.csv", "input,output,model,correct\n1+1,2,mine,no\n")
    rows = scored("a.txt", "2\n", {"data": {"task": "files", "splits": {"test": "test.csv"}}})
    assert rows[["model", "correct", "model (fact)", "correct (fact)"]].to_numpy().tolist() == [
        ["a", True, "mine", "no"]
    ]
